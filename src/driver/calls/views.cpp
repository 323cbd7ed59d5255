// Tensors that share the elements of others.

#include <algorithm>
#include <cstdint>
#include <utility>

#include "driver/calls/handles.h"
#include "runtime/backend.h"
#include "support/fail.h"

namespace lanecast {

using detail::Storage;
using runtime::Extent;

namespace {

/// The bytes under one index of an axis.
std::int64_t bytes_after(const HostArray& layout, std::size_t axis) {
  return HostArray{layout.type, Shape(layout.shape.begin() + static_cast<std::ptrdiff_t>(axis) + 1, layout.shape.end())}
      .bytes();
}

void infer_extent(Shape& shape, const Tensor& tensor) {
  const auto open = std::find(shape.begin(), shape.end(), -1);
  if (open == shape.end()) return;
  const std::string asked = to_string(tensor.type(), shape);
  *open = 1;
  const bool is_only = std::find(open, shape.end(), -1) == shape.end();
  const std::int64_t others = is_only ? HostArray{tensor.type(), shape}.elements() : 0;
  if (others == 0 || tensor.elements() % others != 0) {
    fail(ErrorKind::Data, "no one extent in place of -1 gives {} the {} elements of {}", asked, tensor.elements(),
         to_string(tensor.type(), tensor.shape()));
  }
  *open = tensor.elements() / others;
}

}  // namespace

Storage Storage::view(const Extent& other) const {
  return buffer ? Storage{buffer->view(other)} : Storage{nullptr, owner, memory, other};
}

bool Storage::overlaps(const Storage& other) const {
  if (buffer && other.buffer) return buffer->overlaps(*other.buffer);
  if (buffer || other.buffer) return false;
  return place.overlaps(
      other.place.shifted(reinterpret_cast<std::intptr_t>(other.memory) - reinterpret_cast<std::intptr_t>(memory)));
}

bool Tensor::is_dense() const { return state_->storage.extent().is_dense(); }

std::int64_t Tensor::row_pitch() const {
  if (!is_dense()) return state_->storage.extent().pitch;
  return shape().empty() ? bytes() : bytes_after(state_->layout, 0);
}

Tensor Tensor::reshape(Shape shape) const {
  infer_extent(shape, *this);
  HostArray layout = view(type(), nullptr, static_cast<std::size_t>(elements()), std::move(shape));
  if (!is_dense() && layout.shape[0] != this->shape()[0]) {
    fail(ErrorKind::Usage, "the rows of {} have gaps between them, so it has no view as {}; copy it first",
         to_string(type(), this->shape()), to_string(type(), layout.shape));
  }
  return detail::make_tensor(device(), std::move(layout), state_->storage);
}

Tensor Tensor::slice(std::int64_t begin, std::int64_t end, int axis) const {
  if (axis < 0 || axis > 1 || axis >= std::ssize(shape())) {
    fail(ErrorKind::Usage, "{} cannot be sliced along axis {}: a view cuts only the first two axes that there are",
         to_string(type(), shape()), axis);
  }
  if (begin < 0 || end < begin || end > shape()[axis]) {
    fail(ErrorKind::Data, "the indices from {} to before {} are not within axis {} of {}", begin, end, axis,
         to_string(type(), shape()));
  }
  HostArray layout = state_->layout;
  layout.shape[axis] = end - begin;
  const std::int64_t skipped = layout.bytes() == 0 ? 0 : begin * (axis == 0 ? row_pitch() : bytes_after(layout, 1));
  const Extent extent =
      Extent::of_rows(state_->storage.extent().offset + skipped, bytes_after(layout, 0), layout.shape[0], row_pitch());
  return detail::make_tensor(device(), std::move(layout), state_->storage.view(extent));
}

Tensor Tensor::operator[](std::int64_t index) const {
  if (shape().empty() || index < 0 || index >= shape()[0]) {
    fail(ErrorKind::Data, "the index {} is out of range for the first axis of {}", index, to_string(type(), shape()));
  }
  return slice(index, index + 1).reshape({shape().begin() + 1, shape().end()});
}

Tensor detail::wrap_memory(const Device& device, std::unique_ptr<runtime::Memory> memory, const HostArray& layout,
                           std::int64_t offset, std::int64_t row_pitch) {
  check_fits(device, "the tensor", layout);
  const std::int64_t rows = layout.shape.empty() ? 1 : layout.shape[0];
  const std::int64_t row_bytes = layout.shape.empty() ? layout.bytes() : bytes_after(layout, 0);
  const std::int64_t pitch = row_pitch == 0 ? row_bytes : row_pitch;
  const std::int64_t room = memory->capacity - std::max<std::int64_t>(offset, 0);
  if (pitch < row_bytes) {
    fail(ErrorKind::Usage, "a row of {} takes {} bytes, which is more than the pitch, {}",
         to_string(layout.type, layout.shape), row_bytes, pitch);
  }
  if (offset < 0 || room < 0 || (layout.bytes() > 0 && (row_bytes > room || rows - 1 > (room - row_bytes) / pitch))) {
    fail(ErrorKind::Usage, "{} at offset {}, with rows {} bytes apart, does not fit a buffer of {} bytes",
         to_string(layout.type, layout.shape), offset, pitch, memory->capacity);
  }
  const Storage whole{opened(device)->wrap(std::move(memory))};
  return make_tensor(device, layout, whole.view(Extent::of_rows(offset, row_bytes, rows, pitch)));
}

}  // namespace lanecast
