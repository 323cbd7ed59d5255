#include "lanecast/tensor.h"

#include <algorithm>
#include <functional>

#include "driver/calls/handles.h"
#include "support/fail.h"
#include "support/plan.h"
#include "support/scalar.h"

namespace lanecast {

using detail::Access;
using detail::bytes_of;
using detail::Storage;

namespace {

Tensor make_tensor(const Device& device, ScalarType type, Shape shape, std::shared_ptr<const Storage> storage) {
  return Access::make<Tensor>(
      std::make_shared<detail::TensorState>(detail::TensorState{device, {type, std::move(shape)}, std::move(storage)}));
}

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

}  // namespace

bool Storage::overlaps(const Storage& other) const {
  if (this == &other) return true;
  if (buffer && other.buffer) return buffer->overlaps(*other.buffer);
  if (host.empty() || other.host.empty()) return false;
  const std::less<const std::byte*> before;
  return before(host.data(), other.host.data() + other.host.size()) &&
         before(other.host.data(), host.data() + host.size());
}

void detail::check_fits(const Device& device, std::string_view what, const HostArray& layout) {
  const DeviceInfo& info = device.info();
  if (layout.bytes() <= info.max_tensor_bytes) return;
  fail(ErrorKind::Data, "{} is too large: {} takes {} bytes, and the limit for one tensor on {} ({}) is {} bytes", what,
       to_string(layout.type, layout.shape), layout.bytes(), info.id, info.name, info.max_tensor_bytes);
}

Tensor detail::duplicate(const Tensor& tensor) {
  Tensor copy = Tensor::empty(tensor.device(), tensor.type(), tensor.shape());
  const Storage& from = storage_of(tensor);
  if (from.buffer) {
    storage_of(copy).buffer->copy_from(*from.buffer);
  } else {
    copy.write(from.host);
  }
  return copy;
}

Tensor Tensor::empty(const Device& device, ScalarType type, Shape shape) {
  HostArray layout{type, std::move(shape)};
  detail::check_fits(device, "the tensor", layout);
  auto storage = std::make_shared<Storage>();
  if (const auto& opened = detail::opened(device)) {
    storage->buffer = opened->allocate(layout.bytes());
  } else {
    const auto size = static_cast<std::size_t>(layout.bytes());
    const std::shared_ptr<std::byte[]> memory = std::make_unique_for_overwrite<std::byte[]>(size);
    storage->owner = memory;
    storage->host = {memory.get(), size};
  }
  return make_tensor(device, type, std::move(layout.shape), std::move(storage));
}

Tensor::Tensor(const Device& device, const HostArray& values) : Tensor(empty(device, values.type, values.shape)) {
  write(bytes_of(values));
}

Tensor Tensor::borrow(const Device& device, const HostArray& values, std::shared_ptr<const void> owner) {
  detail::check_fits(device, "the tensor", values);
  const std::span<const std::byte> bytes = bytes_of(values);
  Storage storage{.owner = std::move(owner), .host = {const_cast<std::byte*>(bytes.data()), bytes.size()}};
  const auto address = reinterpret_cast<std::uintptr_t>(values.data);
  const bool suits = !storage.host.empty() && (address | storage.host.size()) % kBufferAlignment == 0;
  const auto& opened = detail::opened(device);
  if (suits && opened) storage.buffer = opened->borrow(storage.host);
  if (!suits || (opened && !storage.buffer)) return Tensor(device, values);
  return make_tensor(device, values.type, values.shape, std::make_shared<Storage>(std::move(storage)));
}

const Device& Tensor::device() const { return state_->device; }
ScalarType Tensor::type() const { return state_->layout.type; }
const Shape& Tensor::shape() const { return state_->layout.shape; }
std::int64_t Tensor::elements() const { return state_->layout.elements(); }
std::int64_t Tensor::bytes() const { return state_->layout.bytes(); }

Tensor Tensor::reshape(Shape shape) const {
  HostArray layout = view(type(), nullptr, static_cast<std::size_t>(elements()), std::move(shape));
  return make_tensor(device(), type(), std::move(layout.shape), state_->storage);
}

Tensor Tensor::to(const Device& device) const {
  if (device == state_->device) return *this;
  Tensor copy = empty(device, type(), shape());
  with_elements(*this, [&](const HostArray& values) { copy.write(bytes_of(values)); });
  return copy;
}

void Tensor::read(std::span<std::byte> to, std::int64_t offset) const {
  check_range(*this, to.size(), offset);
  const Storage& storage = *state_->storage;
  if (storage.buffer) return storage.buffer->download(to, offset);
  std::copy_n(storage.host.begin() + offset, to.size(), to.begin());
}

void Tensor::write(std::span<const std::byte> from, std::int64_t offset) const {
  check_range(*this, from.size(), offset);
  const Storage& storage = *state_->storage;
  if (storage.buffer) return storage.buffer->upload(from, offset);
  std::copy(from.begin(), from.end(), storage.host.begin() + offset);
}

void* Tensor::host_data() const {
  const Storage& storage = *state_->storage;
  return storage.buffer ? storage.buffer->host_view() : storage.host.data();
}

void Tensor::read_as(ScalarType wanted, void* to) const {
  if (wanted == type() || (type() == ScalarType::Bool && wanted == ScalarType::U8)) {
    return read({static_cast<std::byte*>(to), static_cast<std::size_t>(bytes())});
  }
  with_elements(*this, [&](const HostArray& values) { convert(values, wanted, to); });
}

}  // namespace lanecast
