#pragma once

// NumPy's .npy and .npz files. Every fault is an `ErrorKind::Data` that starts with the file's name.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "lanecast/tensor.h"

namespace lanecast::npy {

inline constexpr std::string_view kMagic = "\x93NUMPY";

struct Header {
  std::optional<ScalarType> type;  ///< Unless Lanecast has no such type.
  std::string type_name;           ///< "f32", "complex64"
  Shape shape;
  bool big_endian = false;
  bool fortran_order = false;
};

/// Reads the Python dictionary of a header.
Header parse_header(std::string_view text, const std::string& name);

/// All that comes before the elements in a file of little-endian, row-major elements.
std::string format_header(ScalarType type, const Shape& shape);

struct Stream {
  /// Fills the span, unless the bytes end first, and gives how many it read.
  std::function<std::size_t(std::span<std::byte>)> read;
  std::optional<std::uint64_t> size;  ///< A pipe has none.
};

/// One array. Its header is read first, so that a caller can refuse it before any memory is spent on it.
class Reader {
 public:
  Reader(Stream stream, std::string name);

  const std::string& name() const { return name_; }
  const Header& header() const { return header_; }
  /// Without data. The header must have a type.
  HostArray layout() const { return {*header_.type, header_.shape}; }

  /// Writes `layout().bytes()` bytes, row-major and in the host's byte order. Call it once.
  void read(void* to);

 private:
  void read_exactly(std::span<std::byte> to, std::string_view what);

  Stream stream_;
  std::string name_;
  Header header_;
};

Reader open_file(const std::string& path);

/// For each array of an .npz file, by name, a function that opens it.
std::map<std::string, std::function<Reader()>> open_archive(const std::string& path);

}  // namespace lanecast::npy
