#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <memory>
#include <system_error>
#include <vector>

#include "lanecast/error.h"
#include "npy/npy.h"

namespace lanecast::npy {
namespace {

constexpr std::uint32_t kMaxHeaderBytes = 1 << 20;

[[noreturn]] void refuse(const std::string& name, std::string_view why) {
  throw Error(ErrorKind::Data, fmt::format("{} {}", name, why));
}

/// `from` has its first axis fastest, and `to` gets the last.
void reverse_axes(std::span<const std::byte> from, std::byte* to, const Shape& shape, std::size_t element_bytes) {
  std::vector<std::size_t> strides = {element_bytes};
  for (const std::int64_t extent : shape) strides.push_back(strides.back() * static_cast<std::size_t>(extent));
  Shape index(shape.size());
  std::size_t source = 0;
  for (std::size_t done = 0; done < from.size(); done += element_bytes) {
    std::memcpy(to + done, &from[source], element_bytes);
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      source += strides[axis];
      if (++index[axis] < shape[axis]) break;
      source -= strides[axis + 1];
      index[axis] = 0;
    }
  }
}

}  // namespace

Reader::Reader(Stream stream, std::string name) : stream_(std::move(stream)), name_(std::move(name)) {
  std::array<char, kMagic.size() + 2> start{};
  const std::string_view got(start.data(), stream_.read(std::as_writable_bytes(std::span(start))));
  if (got.empty()) refuse(name_, "is empty");
  if (got.starts_with("PK")) refuse(name_, "is an archive, not one array; give an .npz file with --inputs");
  if (got.size() < start.size() || !got.starts_with(kMagic)) refuse(name_, "is not a .npy file; numpy.save writes one");
  const int version = static_cast<unsigned char>(start[kMagic.size()]);
  if (version < 1 || version > 3) refuse(name_, fmt::format("has format version {}, and 1 to 3 are known", version));

  std::uint32_t length = 0;
  const std::size_t length_bytes = version == 1 ? 2 : 4;
  read_exactly(std::as_writable_bytes(std::span(&length, 1)).first(length_bytes), "header");
  if (length > kMaxHeaderBytes) refuse(name_, "has a header past the limit of 1 MiB");
  std::string text(length, ' ');
  read_exactly(std::as_writable_bytes(std::span(text)), "header");
  header_ = parse_header(text, name_);
  if (!header_.type) return;

  std::uint64_t needed = 0;
  try {
    needed = static_cast<std::uint64_t>(layout().bytes());
  } catch (const Error& error) {
    refuse(name_, fmt::format("has a damaged header: {}", error.what()));
  }
  if (!stream_.size) return;
  const std::uint64_t held =
      *stream_.size - std::min(*stream_.size, std::uint64_t{start.size() + length_bytes + length});
  if (held < needed) {
    refuse(name_, fmt::format("is cut short: {} takes {} bytes, but it holds {}",
                              to_string(*header_.type, header_.shape), needed, held));
  }
}

void Reader::read_exactly(std::span<std::byte> to, std::string_view what) {
  if (!to.empty() && stream_.read(to) < to.size()) refuse(name_, fmt::format("is cut short within its {}", what));
}

void Reader::read(void* to) {
  const std::span elements(static_cast<std::byte*>(to), static_cast<std::size_t>(layout().bytes()));
  const std::size_t size = size_of(*header_.type);
  if (header_.fortran_order && header_.shape.size() > 1) {
    const auto memory = std::make_unique_for_overwrite<std::byte[]>(elements.size());
    const std::span stored(memory.get(), elements.size());
    read_exactly(stored, "elements");
    reverse_axes(stored, elements.data(), header_.shape, size);
  } else {
    read_exactly(elements, "elements");
  }
  // An archive checks its checksum on reaching the end.
  std::array<std::byte, 1> beyond{};
  stream_.read(beyond);
  if (!header_.big_endian) return;
  for (std::size_t at = 0; at < elements.size(); at += size) std::reverse(&elements[at], &elements[at] + size);
}

Reader open_file(const std::string& path) {
  const auto cannot_read = [path] {
    return Error(ErrorKind::Data, fmt::format("cannot read {}: {}", path, std::generic_category().message(errno)));
  };
  std::FILE* opened = std::fopen(path.c_str(), "rb");
  if (opened == nullptr) throw cannot_read();
  const std::shared_ptr<std::FILE> file(opened, [](std::FILE* handle) { std::fclose(handle); });
  Stream stream;
  stream.read = [file, cannot_read](std::span<std::byte> to) {
    const std::size_t count = std::fread(to.data(), 1, to.size(), file.get());
    if (std::ferror(file.get()) != 0) throw cannot_read();
    return count;
  };
  std::error_code no_size;
  if (const auto size = std::filesystem::file_size(path, no_size); !no_size) stream.size = size;
  return {std::move(stream), path};
}

}  // namespace lanecast::npy
