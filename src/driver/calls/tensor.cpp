#include "lanecast/tensor.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <utility>

#include "driver/calls/handles.h"
#include "runtime/execute/allocation.h"
#include "support/fail.h"
#include "support/scalar.h"

namespace lanecast {

using detail::Access;
using detail::bytes_of;
using detail::make_event;
using detail::Storage;

namespace {

void check_range(const Tensor& tensor, std::size_t bytes, std::int64_t offset) {
  if (offset < 0 || offset > tensor.bytes() || bytes > static_cast<std::size_t>(tensor.bytes() - offset)) {
    fail(ErrorKind::Usage, "{} bytes at offset {} do not lie within the {} bytes of a tensor {}", bytes, offset,
         tensor.bytes(), to_string(tensor.type(), tensor.shape()));
  }
}

/// Calls `use` with the tensor's elements in host memory, which are a copy only where they must be.
void with_elements(const Tensor& tensor, const std::function<void(const HostArray&)>& use) {
  HostArray values{tensor.type(), tensor.shape(), tensor.host_data()};
  std::vector<std::byte> copy;
  if (values.data == nullptr) {
    copy.resize(static_cast<std::size_t>(tensor.bytes()));
    tensor.read(copy);
    values.data = copy.data();
  }
  use(values);
}

Storage borrowed(const Device& device, const HostArray& values) {
  detail::check_fits(device, "the tensor", values);
  const std::span<const std::byte> bytes = bytes_of(values);
  auto* memory = const_cast<std::byte*>(bytes.data());
  if (const auto& opened = detail::opened(device)) return {opened->borrow({memory, bytes.size()})};
  return {.memory = memory, .place = {0, std::ssize(bytes)}};
}

/// One of them is dense, and they are apart.
void copy_rows(const Storage& from, const Storage& to) {
  if (to.buffer) return to.buffer->copy_from(*from.buffer);
  const runtime::RowCopy copy(from.place, to.place);
  for (std::int64_t row = 0; row < copy.rows; ++row) {
    std::copy_n(from.memory + from.place.offset + row * copy.from_pitch, copy.row_bytes,
                to.memory + to.place.offset + row * copy.to_pitch);
  }
}

/// The rows of a tensor with gaps that hold these bytes, and where the bytes start in them.
std::pair<Tensor, std::int64_t> rows_around(const Tensor& tensor, std::size_t bytes, std::int64_t offset) {
  const std::int64_t row_bytes = detail::storage_of(tensor).extent().row_bytes;
  const std::int64_t end = ceil_div(offset + static_cast<std::int64_t>(bytes), row_bytes);
  return {tensor.slice(offset / row_bytes, end), offset % row_bytes};
}

/// Has `write` change a dense copy of the rows that hold these bytes, and starts to copy them back.
void write_through_copy(const Tensor& tensor, std::size_t bytes, std::int64_t offset,
                        const std::function<void(const Tensor&, std::int64_t)>& write) {
  const auto [rows, start] = rows_around(tensor, bytes, offset);
  const Tensor dense = Tensor::empty(rows.device(), rows.type(), rows.shape());
  if (static_cast<std::int64_t>(bytes) < rows.bytes()) dense.copy_from(rows);
  write(dense, start);
  rows.copy_from(dense);
}

}  // namespace

Tensor detail::make_tensor(const Device& device, HostArray layout, Storage storage) {
  layout.data = nullptr;
  return Access::make<Tensor>(
      std::make_shared<TensorState>(TensorState{device, std::move(layout), std::move(storage)}));
}

void detail::check_fits(const Device& device, std::string_view what, const HostArray& layout) {
  const DeviceInfo& info = device.info();
  if (layout.bytes() <= info.max_tensor_bytes) return;
  fail(ErrorKind::Data, "{} is too large: {} takes {} bytes, and the limit for one tensor on {} ({}) is {} bytes", what,
       to_string(layout.type, layout.shape), layout.bytes(), info.id, info.name, info.max_tensor_bytes);
}

Tensor detail::duplicate(const Tensor& tensor) {
  Tensor copy = Tensor::empty(tensor.device(), tensor.type(), tensor.shape());
  copy_rows(storage_of(tensor), storage_of(copy));
  return copy;
}

Tensor detail::borrow_or_copy(const Device& device, const HostArray& values) {
  Storage storage = borrowed(device, values);
  return opened(device) && !storage.buffer ? Tensor(device, values) : make_tensor(device, values, std::move(storage));
}

Tensor Tensor::empty(const Device& device, ScalarType type, Shape shape) {
  HostArray layout{type, std::move(shape)};
  detail::check_fits(device, "the tensor", layout);
  Storage storage;
  if (const auto& opened = detail::opened(device)) {
    storage.buffer = opened->allocate(layout.bytes());
  } else {
    const std::shared_ptr<std::byte[]> memory = std::make_unique_for_overwrite<std::byte[]>(layout.bytes());
    storage = {.owner = memory, .memory = memory.get(), .place = {0, layout.bytes()}};
  }
  return detail::make_tensor(device, std::move(layout), std::move(storage));
}

Tensor Tensor::zeros(const Device& device, ScalarType type, Shape shape) {
  constexpr std::int64_t kMostUploaded = std::int64_t{1} << 20;
  Tensor tensor = empty(device, type, std::move(shape));
  const Storage& storage = detail::storage_of(tensor);
  std::int64_t done = std::min(tensor.bytes(), kMostUploaded);
  tensor.write(std::vector<std::byte>(done));
  for (; done < tensor.bytes(); done *= 2) {
    const std::int64_t bytes = std::min(done, tensor.bytes() - done);
    copy_rows(storage.view({0, bytes}), storage.view({done, bytes}));
  }
  return tensor;
}

Tensor::Tensor(const Device& device, const HostArray& values) : Tensor(empty(device, values.type, values.shape)) {
  write(bytes_of(values));
}

Tensor Tensor::borrow(const Device& device, const HostArray& values, std::shared_ptr<const void> owner) {
  Storage storage = borrowed(device, values);
  if (const auto& opened = detail::opened(device)) {
    const std::span<const std::byte> bytes = bytes_of(values);
    if (!storage.buffer) storage.buffer = opened->mirror({const_cast<std::byte*>(bytes.data()), bytes.size()});
    storage.buffer->allocation().owner = std::move(owner);
  } else {
    storage.owner = std::move(owner);
  }
  return detail::make_tensor(device, values, std::move(storage));
}

const Device& Tensor::device() const { return state_->device; }
ScalarType Tensor::type() const { return state_->layout.type; }
const Shape& Tensor::shape() const { return state_->layout.shape; }
std::int64_t Tensor::elements() const { return state_->layout.elements(); }
std::int64_t Tensor::bytes() const { return state_->layout.bytes(); }

Tensor Tensor::to(const Device& device) const {
  if (device == state_->device) return *this;
  Tensor copy = empty(device, type(), shape());
  copy.copy_from(*this);
  return copy;
}

void Tensor::copy_from(const Tensor& source) const {
  if (source.type() != type() || source.shape() != shape()) {
    fail(ErrorKind::Data, "a tensor {} cannot take the elements of one that is {}", to_string(type(), shape()),
         to_string(source.type(), source.shape()));
  }
  if (!(source.device() == device())) {
    return with_elements(source, [&](const HostArray& values) { write(bytes_of(values)); });
  }
  const Storage& from = detail::storage_of(source);
  const Storage& to = state_->storage;
  // OpenCL copies rows within one buffer only at one pitch.
  const bool share_a_buffer =
      to.buffer && to.buffer->allocation().memory->handle == from.buffer->allocation().memory->handle;
  const int with_gaps = !is_dense() + !source.is_dense();
  if (from.overlaps(to) || with_gaps + share_a_buffer > 1)
    return copy_rows(detail::storage_of(detail::duplicate(source)), to);
  copy_rows(from, to);
}

void Tensor::read(std::span<std::byte> to, std::int64_t offset) const {
  check_range(*this, to.size(), offset);
  if (!is_dense()) {
    const auto [rows, start] = rows_around(*this, to.size(), offset);
    return detail::duplicate(rows).read(to, start);
  }
  const Storage& storage = state_->storage;
  if (storage.buffer) return storage.buffer->download(to, offset);
  if (!to.empty()) std::memmove(to.data(), storage.host().data() + offset, to.size());
}

void Tensor::write(std::span<const std::byte> from, std::int64_t offset) const {
  check_range(*this, from.size(), offset);
  if (!is_dense()) {
    return write_through_copy(*this, from.size(), offset,
                              [&](const Tensor& dense, std::int64_t start) { dense.write(from, start); });
  }
  const Storage& storage = state_->storage;
  if (storage.buffer) return storage.buffer->upload(from, offset);
  if (!from.empty()) std::memmove(storage.host().data() + offset, from.data(), from.size());
}

Event Tensor::read_async(std::span<std::byte> to, std::int64_t offset) const {
  check_range(*this, to.size(), offset);
  if (!state_->storage.buffer) {
    read(to, offset);
    return make_event(nullptr);
  }
  if (is_dense()) return make_event(state_->storage.buffer->start_download(to, offset));
  const auto [rows, start] = rows_around(*this, to.size(), offset);
  return detail::duplicate(rows).read_async(to, start);
}

Event Tensor::write_async(std::span<const std::byte> from, std::int64_t offset) const {
  check_range(*this, from.size(), offset);
  if (!state_->storage.buffer) {
    write(from, offset);
  } else if (is_dense()) {
    state_->storage.buffer->start_upload(from, offset);
  } else {
    write_through_copy(*this, from.size(), offset,
                       [&](const Tensor& dense, std::int64_t start) { dense.write_async(from, start); });
  }
  return device().record();
}

void* Tensor::host_data() const {
  const Storage& storage = state_->storage;
  if (!is_dense()) return nullptr;
  return storage.buffer ? storage.buffer->host_view() : storage.host().data();
}

void Tensor::read_as(ScalarType wanted, void* to) const {
  if (wanted == type() || (type() == ScalarType::Bool && wanted == ScalarType::U8)) {
    return read({static_cast<std::byte*>(to), static_cast<std::size_t>(bytes())});
  }
  with_elements(*this, [&](const HostArray& values) { convert(values, wanted, to); });
}

}  // namespace lanecast
