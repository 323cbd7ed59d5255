#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "lanecast/device.h"
#include "lanecast/export.h"
#include "lanecast/scalar_type.h"

namespace lanecast {

namespace detail {
struct TensorState;
}

using Shape = std::vector<std::int64_t>;

/// A C++ type that has a `ScalarType`. Elements of `f16` and `bf16` go as bytes, or through `convert`.
template <typename T>
concept Element = std::is_arithmetic_v<T> && sizeof(T) <= 8;

template <Element T>
constexpr ScalarType scalar_type_of() {
  using enum ScalarType;
  constexpr ScalarType kIntegers[2][4] = {{U8, U16, U32, U64}, {I8, I16, I32, I64}};
  if (std::is_same_v<std::remove_cv_t<T>, bool>) return Bool;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? F32 : F64;
  return kIntegers[std::is_signed_v<T>][std::countr_zero(sizeof(T))];
}

/// Dense row-major elements in the caller's memory.
struct LANECAST_API HostArray {
  ScalarType type = ScalarType::F32;
  Shape shape = {};
  const void* data = nullptr;  ///< May be null where only the type and the shape are asked for.

  /// Throws if an extent is negative, or if the bytes do not fit 64 bits.
  std::int64_t elements() const;
  std::int64_t bytes() const;
};

/// Throws unless `shape` has that many elements.
LANECAST_API HostArray view(ScalarType type, const void* data, std::size_t elements, Shape shape);

/// A span, vector or array under a shape: `view(values, {rows, columns})`.
template <typename Range>
HostArray view(const Range& values, Shape shape) {
  using T = std::remove_cvref_t<decltype(*std::data(values))>;
  return view(scalar_type_of<T>(), std::data(values), std::size(values), std::move(shape));
}

/// Writes the elements of `from` to `to` as `type`. Floats round to any float type in which finite ones stay finite,
/// and integers go to any type that holds their values exactly. Anything else is an `ErrorKind::Data`.
LANECAST_API void convert(const HostArray& from, ScalarType type, void* to);

/// A handle to a row-major tensor on a device. Copies of the handle, and views, share the elements.
class LANECAST_API Tensor {
 public:
  /// Copies `values` to the device.
  Tensor(const Device& device, const HostArray& values);
  /// With arbitrary contents.
  static Tensor empty(const Device& device, ScalarType type, Shape shape);
  static Tensor zeros(const Device& device, ScalarType type, Shape shape);
  /// A tensor that stands for the memory of `values`, and holds `owner` meanwhile. What calls write to it is there
  /// once a wait or a read has seen them end, or the tensor is dropped. A CPU works in that memory, if its address and
  /// size are multiples of 16, and otherwise keeps a copy in step. A GPU reads it only once, now.
  static Tensor borrow(const Device& device, const HostArray& values, std::shared_ptr<const void> owner = {});

  const Device& device() const;
  ScalarType type() const;
  const Shape& shape() const;
  std::int64_t elements() const;
  std::int64_t bytes() const;

  /// The bytes from one index of the first axis to the next.
  std::int64_t row_pitch() const;
  /// Whether its rows have no gaps between them.
  bool is_dense() const;

  /// A view under another shape, in which one extent may be -1 for what is left. Rows with gaps must stay rows.
  Tensor reshape(Shape shape) const;
  /// A view of the indices from `begin` to before `end`, along axis 0 or 1. The two together give a region of an image.
  Tensor slice(std::int64_t begin, std::int64_t end, int axis = 0) const;
  /// A view of what is under one index of the first axis.
  Tensor operator[](std::int64_t index) const;
  /// This tensor if it is on `device`, or else a copy.
  Tensor to(const Device& device) const;

  /// Starts a copy from a tensor of the same type and shape, which may overlap this one or be on another device.
  void copy_from(const Tensor& source) const;

  /// Reading waits for the calls that the elements come from, and throws their faults. Offsets are in bytes, and do
  /// not count gaps.
  void read(std::span<std::byte> to, std::int64_t offset = 0) const;
  void write(std::span<const std::byte> from, std::int64_t offset = 0) const;
  /// These wait for no earlier work. `to` is filled by the event's `wait`, and `from` is free again at once.
  [[nodiscard]] Event read_async(std::span<std::byte> to, std::int64_t offset = 0) const;
  Event write_async(std::span<const std::byte> from, std::int64_t offset = 0) const;
  /// On a CPU, waits for the calls that use a dense tensor, throws as `read` does, and gives the elements in place.
  /// Otherwise it gives null.
  void* host_data() const;

  /// Converts as `convert` does, so `to_vector<float>()` reads an `f16` tensor. Read `bool`s as `std::uint8_t`.
  template <Element T>
  std::vector<T> to_vector() const {
    std::vector<T> values(static_cast<std::size_t>(elements()));
    read_as(scalar_type_of<T>(), values.data());
    return values;
  }

 private:
  friend struct detail::Access;
  explicit Tensor(std::shared_ptr<const detail::TensorState> state) : state_(std::move(state)) {}
  void read_as(ScalarType type, void* to) const;
  std::shared_ptr<const detail::TensorState> state_;
};

/// "f32[2, 3]"
LANECAST_API std::string to_string(ScalarType type, const Shape& shape);
/// The elements, nested in brackets; of a large tensor, those at its edges.
LANECAST_API std::string to_string(const Tensor& tensor);

}  // namespace lanecast
