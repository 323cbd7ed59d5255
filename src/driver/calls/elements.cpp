// Counting, converting and printing the elements of tensors.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "driver/calls/handles.h"
#include "lanecast/tensor.h"
#include "support/fail.h"
#include "support/scalar.h"

namespace lanecast {
namespace {

constexpr std::int64_t kWhollyShownElements = 64;
constexpr std::int64_t kMostShownElements = 256;

bool holds_exactly(ScalarType type, std::uint64_t bits, WideInt value) {
  if (!is_float(type)) return integer_value(type, bits) == value;
  const double held = float_value(type, bits);
  return std::isfinite(held) && static_cast<WideInt>(held) == value;
}

class Printer {
 public:
  explicit Printer(const Tensor& tensor) : tensor_(tensor) {
    if (tensor.elements() <= kWhollyShownElements) return;
    edge_ = 3;
    while (edge_ > 1 && shown_elements() > kMostShownElements) --edge_;
  }

  std::string print(std::size_t axis, std::int64_t first) const {
    const Shape& shape = tensor_.shape();
    if (axis == shape.size()) return element(first);
    const std::string separator = axis + 1 == shape.size() ? ", " : ",\n" + std::string(axis + 1, ' ');
    std::string text = "[";
    for (std::int64_t i = 0; i < shape[axis]; ++i) {
      if (i > 0) text += separator;
      if (i == edge_ && shape[axis] > 2 * edge_) {
        text += "..." + separator;
        i = shape[axis] - edge_;
      }
      text += print(axis + 1, first * shape[axis] + i);
    }
    return text + "]";
  }

 private:
  std::int64_t shown_elements() const {
    std::int64_t count = 1;
    for (const std::int64_t extent : tensor_.shape()) count *= std::min(extent, 2 * edge_);
    return count;
  }

  std::string element(std::int64_t index) const {
    const std::size_t size = size_of(tensor_.type());
    std::uint64_t bits = 0;
    tensor_.read({reinterpret_cast<std::byte*>(&bits), size}, index * static_cast<std::int64_t>(size));
    return format_scalar(tensor_.type(), bits);
  }

  const Tensor& tensor_;
  std::int64_t edge_ = kWhollyShownElements;
};

}  // namespace

std::int64_t HostArray::elements() const { return bytes() / static_cast<std::int64_t>(size_of(type)); }

std::int64_t HostArray::bytes() const {
  for (const std::int64_t extent : shape) {
    if (extent < 0) fail(ErrorKind::Data, "the tensor {} has a negative extent", to_string(type, shape));
  }
  if (const std::optional<std::int64_t> total = count_bytes(type, shape)) return *total;
  fail(ErrorKind::Data, "the tensor {} is too large: its size is past the limit of 2^63 bytes", to_string(type, shape));
}

std::span<const std::byte> detail::bytes_of(const HostArray& values) {
  const auto size = static_cast<std::size_t>(values.bytes());
  if (values.data == nullptr && size > 0) {
    fail(ErrorKind::Usage, "the host array {} has no data", to_string(values.type, values.shape));
  }
  return {static_cast<const std::byte*>(values.data), size};
}

std::uint64_t detail::rounded_bits(ScalarType from, ScalarType to, std::uint64_t bits) {
  const std::uint64_t rounded = convert_bits(from, to, bits);
  if (std::isinf(float_value(to, rounded)) && !(is_float(from) && std::isinf(float_value(from, bits)))) {
    fail(ErrorKind::Data, "the {} value {} would become infinite in {}", name_of(from), format_scalar(from, bits),
         name_of(to));
  }
  return rounded;
}

HostArray view(ScalarType type, const void* data, std::size_t elements, Shape shape) {
  HostArray array{type, std::move(shape), data};
  if (static_cast<std::size_t>(array.elements()) != elements) {
    fail(ErrorKind::Data, "{} has {} elements, not {}", to_string(type, array.shape), array.elements(), elements);
  }
  return array;
}

void convert(const HostArray& from, ScalarType type, void* to) {
  const std::byte* source = detail::bytes_of(from).data();
  auto* destination = static_cast<std::byte*>(to);
  if (from.type == type) {
    std::copy_n(source, from.bytes(), destination);
    return;
  }
  const bool integers = is_integer(from.type);
  if (!integers && !(is_float(from.type) && is_float(type))) {
    fail(ErrorKind::Data, "{} does not convert to {}", name_of(from.type), name_of(type));
  }
  const std::size_t from_size = size_of(from.type);
  const std::size_t to_size = size_of(type);
  const auto count = static_cast<std::size_t>(from.elements());
  for (std::size_t i = 0; i < count; ++i) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, source + i * from_size, from_size);
    const std::uint64_t converted =
        integers ? convert_bits(from.type, type, bits) : detail::rounded_bits(from.type, type, bits);
    if (integers && !holds_exactly(type, converted, integer_value(from.type, bits))) {
      fail(ErrorKind::Data, "{} does not hold the {} value {} exactly", name_of(type), name_of(from.type),
           format_scalar(from.type, bits));
    }
    std::memcpy(destination + i * to_size, &converted, to_size);
  }
}

std::string to_string(ScalarType type, const Shape& shape) {
  return shape.empty() ? std::string(name_of(type)) : fmt::format("{}[{}]", name_of(type), fmt::join(shape, ", "));
}

std::string to_string(const Tensor& tensor) { return tensor.elements() == 0 ? "[]" : Printer(tensor).print(0, 0); }

}  // namespace lanecast
