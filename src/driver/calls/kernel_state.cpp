#include "driver/calls/kernel_state.h"

#include <algorithm>
#include <array>
#include <memory_resource>
#include <utility>

#include "driver/calls/binding.h"
#include "driver/calls/handles.h"
#include "runtime/execute/engine.h"
#include "runtime/log.h"
#include "support/fail.h"

namespace lanecast::detail {
namespace {

// Under dynamic sizes there is no end to the shapes, and binding one again takes only microseconds.
constexpr std::size_t kMostRecentCalls = 1024;
// Each holds about 0.2 MiB, most of it in the driver, and comes back from the disk cache in milliseconds.
constexpr std::size_t kMostSpecialisations = 64;
constexpr std::size_t kUsualKeyWords = 64;

void write_call_key(std::pmr::vector<std::int64_t>& key, const Declaration& kernel, const Device& device,
                    Arguments inputs) {
  constexpr std::int64_t kEmpty = -1;
  constexpr std::int64_t kNumber = -2;
  key.reserve(kUsualKeyWords);
  key.push_back(reinterpret_cast<std::intptr_t>(opened(device).get()));
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!is_given(inputs, i)) {
      key.push_back(kEmpty);
    } else if (i < kernel.inputs.size() && kernel.inputs[i].kind == ParameterKind::Size) {
      key.push_back(kNumber);
      key.push_back(static_cast<std::int64_t>(scalar_bits(inputs[i], kernel.inputs[i].name, ScalarType::I64)));
    } else if (const HostArray* layout = layout_of(inputs[i])) {
      key.push_back(static_cast<std::int64_t>(layout->shape.size()) << 8 | static_cast<int>(layout->type));
      key.insert(key.end(), layout->shape.begin(), layout->shape.end());
    } else {
      key.push_back(kNumber);
    }
  }
}

bool is_lost(const Device& device) { return opened(device) && opened(device)->engine().is_lost(); }

void check_all_fit(const Device& device, const std::vector<DeclaredParameter>& parameters,
                   const std::vector<HostArray>& layouts) {
  for (std::size_t i = 0; i < layouts.size(); ++i) {
    check_fits(device, "'" + parameters[i].name + "'", layouts[i]);
  }
}

std::vector<std::uint64_t> scalar_defaults(const Definition& definition, const Bindings& bindings,
                                           const Signature& signature, Arguments inputs) {
  std::vector<std::uint64_t> all(signature.inputs.size());
  for (std::size_t i = 0; i < all.size(); ++i) {
    const DeclaredParameter& declared = definition.declaration().inputs[i];
    if (declared.kind != ParameterKind::Scalar || !declared.has_default || is_given(inputs, i)) continue;
    std::optional<std::uint64_t> bits = signature.inputs[i].default_bits;
    if (!bits) bits = definition.default_for(bindings, i);
    if (!bits) {
      fail(ErrorKind::Usage, "kernel '{}' needs a value for '{}': compiled code holds only defaults that are constants",
           signature.name, declared.name);
    }
    all[i] = *bits;
  }
  return all;
}

/// OpenCL tells only once it has built a kernel how many threads that may have.
std::shared_ptr<const Specialisation> accepted_by_driver(std::shared_ptr<const Specialisation> code,
                                                         std::span<const std::int64_t> sizes) {
  while (code->with_fewer_threads) {
    try {
      code->loaded->prepare(sizes);
      break;
    } catch (const runtime::WorkgroupRefused& refusal) {
      code = std::make_shared<const Specialisation>(code->with_fewer_threads(refusal.allowed));
    }
  }
  return code;
}

}  // namespace

Specialisation load_on(const Device& device, std::shared_ptr<const Executable> executable) {
  Specialisation code{.signature = executable->plan.signature};
  code.loaded = std::make_shared<runtime::LoadedExecutable>(opened(device), std::move(executable));
  return code;
}

Bindings Definition::fixed_bindings(Bindings call, const Options& /*options*/, const Device* /*device*/) const {
  std::fill(call.sizes.begin(), call.sizes.end(), std::nullopt);
  return call;
}

KernelState::KernelState(std::shared_ptr<const Definition> definition, Options options)
    : definition_(std::move(definition)),
      options_(std::move(options)),
      info_(describe_kernel(declaration(), definition_->origin())) {
  for (const std::string& name : options_.dynamic) find_size(declaration(), name);
}

Device KernelState::default_device() {
  if (options_.device) return *options_.device;
  const std::lock_guard lock(device_mutex_);
  if (!default_device_ || is_lost(*default_device_)) default_device_ = definition_->default_device();
  return *default_device_;
}

Device KernelState::device_of(Arguments inputs, Tensors outputs) {
  const Device* device = options_.device ? &*options_.device : nullptr;
  const auto meet = [&](const Tensor& tensor) {
    if (device == nullptr) device = &tensor.device();
    if (*device == tensor.device()) return;
    fail(ErrorKind::Usage, "a call of kernel '{}' on {} got a tensor that is on {}; copy it to that device first",
         info_.name, device->info().id, tensor.device().info().id);
  };
  for (const Argument& input : inputs) {
    if (const auto* tensor = std::get_if<Tensor>(&input.value)) meet(*tensor);
  }
  for (const Tensor& output : outputs) meet(output);
  return device != nullptr ? *device : default_device();
}

std::shared_ptr<const BoundCall> KernelState::bind(Arguments inputs, Tensors outputs) {
  const Device device = device_of(inputs, outputs);
  std::array<std::int64_t, kUsualKeyWords> stack;
  std::pmr::monotonic_buffer_resource memory(stack.data(), sizeof stack);
  std::pmr::vector<std::int64_t> words(&memory);
  write_call_key(words, declaration(), device, inputs);
  const std::string_view key(reinterpret_cast<const char*>(words.data()), words.size() * sizeof(std::int64_t));
  {
    const std::lock_guard lock(mutex_);
    if (const auto found = recent_calls_.find(key); found != recent_calls_.end()) {
      found->second.slot->last_use = ++clock_;
      return found->second.call;
    }
  }
  const RecentCall fresh = bind_afresh(device, inputs);
  const std::lock_guard lock(mutex_);
  if (recent_calls_.size() >= kMostRecentCalls) recent_calls_.clear();
  recent_calls_.emplace(key, fresh);
  return fresh.call;
}

KernelState::RecentCall KernelState::bind_afresh(const Device& device, Arguments inputs) {
  const Declaration& kernel = declaration();
  const Bindings bindings = bind_arguments(*definition_, options_, inputs);
  CallShapes shapes = shapes_of(kernel, bindings);
  check_all_fit(device, kernel.inputs, shapes.inputs);
  check_all_fit(device, kernel.outputs, shapes.outputs);

  Bindings fixed = definition_->fixed_bindings(bindings, options_, &device);
  std::shared_ptr<Slot> slot = slot_for(device, fixed);
  std::unique_lock lock(slot->mutex);
  if (!slot->code) {
    slot->code = std::make_shared<const Specialisation>(definition_->specialise(fixed, device, options_));
  }
  std::vector<std::int64_t> sizes = dynamic_sizes(kernel, bindings, slot->code->signature);
  auto code = slot->code = accepted_by_driver(slot->code, sizes);
  lock.unlock();
  std::vector<std::uint64_t> defaults = scalar_defaults(*definition_, bindings, code->signature, inputs);
  return {std::make_shared<const BoundCall>(BoundCall{device, std::move(fixed), std::move(code), std::move(sizes),
                                                      std::move(shapes.outputs), std::move(defaults)}),
          std::move(slot)};
}

std::shared_ptr<const Specialisation> KernelState::placed_code(const BoundCall& call, const Placements& placements,
                                                               std::span<const std::int64_t> sizes) {
  const std::shared_ptr<Slot> slot = slot_for(call.device, call.fixed, placements);
  const std::lock_guard lock(slot->mutex);
  if (!slot->code) {
    slot->code = std::make_shared<const Specialisation>(
        definition_->with_placements(placements)->specialise(call.fixed, call.device, options_));
  }
  return slot->code = accepted_by_driver(slot->code, sizes);
}

std::shared_ptr<KernelState::Slot> KernelState::slot_for(const Device& device, const Bindings& fixed,
                                                         const Placements& placements) {
  std::shared_ptr<Slot> removed;  // Outlives the lock, since unloading code may wait for its device.
  const std::lock_guard lock(mutex_);
  std::shared_ptr<Slot>& slot = slots_[{opened(device).get(), fixed.types, fixed.sizes, placements}];
  if (!slot) slot = std::make_shared<Slot>();
  slot->last_use = ++clock_;
  if (slots_.size() > kMostSpecialisations) {
    if (!std::exchange(has_warned_, true)) {
      runtime::log(LogLevel::Warning,
                   fmt::format("kernel '{}' has been compiled for more than {} sets of sizes and types, and keeps only "
                               "that many{}",
                               info_.name, kMostSpecialisations, advice_on_sizes()));
    }
    removed = remove_stalest_slot();
  }
  return slot;
}

std::shared_ptr<KernelState::Slot> KernelState::remove_stalest_slot() {
  const auto stalest = std::min_element(slots_.begin(), slots_.end(), [](const auto& a, const auto& b) {
    return a.second->last_use < b.second->last_use;
  });
  std::shared_ptr<Slot> slot = std::move(slots_.extract(stalest).mapped());
  std::erase_if(recent_calls_, [&](const auto& recent) { return recent.second.slot == slot; });
  return slot;
}

std::string KernelState::advice_on_sizes() const {
  std::vector<std::string> varying;
  for (std::size_t i = 0; i < info_.sizes.size(); ++i) {
    const auto differs = [&](const auto& slot) {
      return std::get<2>(slot.first)[i] != std::get<2>(slots_.begin()->first)[i];
    };
    if (std::any_of(slots_.begin(), slots_.end(), differs)) varying.push_back(info_.sizes[i]);
  }
  if (varying.empty()) return {};
  return fmt::format("; name {} in the option `dynamic`, and one compilation serves every value", list_names(varying));
}

void KernelState::forget_specialisations() {
  const std::lock_guard lock(mutex_);
  recent_calls_.clear();
  slots_.clear();
}

Kernel make_kernel(std::shared_ptr<const Definition> definition, Options options) {
  return Access::make<Kernel>(std::make_shared<KernelState>(std::move(definition), std::move(options)));
}

}  // namespace lanecast::detail
