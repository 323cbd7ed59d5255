// Kernels whose code was compiled ahead of time.

#include <algorithm>
#include <tuple>

#include "driver/calls/binding.h"
#include "driver/calls/definition.h"
#include "driver/calls/handles.h"
#include "lanecast/runtime.h"
#include "runtime/select/discovery.h"
#include "runtime/store/bundle.h"
#include "support/fail.h"
#include "support/platform/read_file.h"

namespace lanecast {
namespace {

using runtime::BundledVariant;

bool serves(const Bindings& fixed, const Bindings& call) {
  for (std::size_t i = 0; i < fixed.sizes.size(); ++i) {
    if (fixed.sizes[i] && fixed.sizes[i] != call.sizes[i]) return false;
  }
  return fixed.types == call.types;
}

template <typename T>
void keep_equal(std::vector<std::optional<T>>& values, const std::vector<std::optional<T>>& others) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (values[i] != others[i]) values[i].reset();
  }
}

/// Of the variants that can run, the greatest should be the fastest.
auto merit(const BundledVariant& variant, const Target& target) {
  const auto& sizes = variant.bindings.sizes;
  const auto static_sizes = std::count_if(sizes.begin(), sizes.end(), [](auto size) { return size.has_value(); });
  return std::tuple(variant.target == target.name, variant.cpu == target.cpu, static_sizes, variant.needs.size());
}

std::string describe(const Declaration& kernel, const Bindings& bindings) {
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < bindings.types.size(); ++i) {
    parts.push_back(fmt::format("{}={}", kernel.type_variables[i], name_of(*bindings.types[i])));
  }
  for (std::size_t i = 0; i < bindings.sizes.size(); ++i) {
    if (bindings.sizes[i]) parts.push_back(fmt::format("{}={}", kernel.sizes[i], *bindings.sizes[i]));
  }
  return parts.empty() ? "any sizes" : detail::list_names(parts);
}

class BundledKernel final : public detail::Definition {
 public:
  explicit BundledKernel(runtime::BundledKernel kernel)
      : Definition(std::move(kernel.declaration)), variants_(std::move(kernel.variants)) {}

  KernelInfo::Origin origin() const override { return KernelInfo::Origin::Bundle; }

  Device default_device() const override {
    const auto supported = [this](const runtime::DeviceRecord& record) -> std::optional<double> {
      const auto runs = [&](const BundledVariant& variant) { return !runtime::unmet_need(variant, record.target); };
      if (record.api == runtime::Api::Host || std::none_of(variants_.begin(), variants_.end(), runs)) return {};
      return 0;
    };
    try {
      const runtime::Choice choice = runtime::choose_device("", supported);
      return detail::open_device(choice.device, choice.reason);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Device) throw;
      return Device();  // A call on it says what each variant lacks.
    }
  }

  Bindings implied_bindings() const override {
    Bindings shared = variants_.front().bindings;
    for (const BundledVariant& variant : variants_) {
      keep_equal(shared.types, variant.bindings.types);
      keep_equal(shared.sizes, variant.bindings.sizes);
    }
    return shared;
  }

  Bindings fixed_bindings(Bindings call, const Options& /*options*/, const Device* device) const override {
    return choose(call, *device).bindings;
  }

  detail::Specialisation specialise(const Bindings& fixed, const Device& device,
                                    const Options& /*options*/) const override {
    return detail::load_on(device, std::make_shared<const Executable>(choose(fixed, device).executable));
  }

 private:
  const BundledVariant& choose(const Bindings& call, const Device& device) const {
    if (!detail::opened(device)) {
      fail(ErrorKind::Device, "kernel '{}' comes from a bundle, which the host device cannot run", declaration().name);
    }
    const Target& target = detail::opened(device)->target();
    const BundledVariant* best = nullptr;
    for (const BundledVariant& variant : variants_) {
      if (!serves(variant.bindings, call) || runtime::unmet_need(variant, target)) continue;
      if (best == nullptr || merit(variant, target) > merit(*best, target)) best = &variant;
    }
    if (best == nullptr) refuse(call, device.info(), target);
    return *best;
  }

  [[noreturn]] void refuse(const Bindings& call, const DeviceInfo& device, const Target& target) const {
    ErrorKind kind = ErrorKind::Device;
    std::string held;
    for (const BundledVariant& variant : variants_) {
      const std::optional<std::string> need = runtime::unmet_need(variant, target);
      if (!need) kind = ErrorKind::Data;
      held += fmt::format("\n  {}, for {}{}", variant.target, describe(declaration(), variant.bindings),
                          need ? ": needs " + *need : "");
    }
    fail(kind, "the bundle has no variant of kernel '{}' for {} on {} ({}). It holds:{}", declaration().name,
         describe(declaration(), call), device.id, device.name, held);
  }

  std::vector<BundledVariant> variants_;
};

}  // namespace

Program load_bundle(std::span<const std::byte> bytes, std::string_view name) {
  std::vector<std::shared_ptr<const detail::Definition>> kernels;
  for (auto& kernel : runtime::read_bundle({reinterpret_cast<const char*>(bytes.data()), bytes.size()}, name)) {
    kernels.push_back(std::make_shared<const BundledKernel>(std::move(kernel)));
  }
  return detail::make_program(std::move(kernels));
}

Program load_bundle_file(const std::string& path) {
  const std::string bytes = read_file(path, runtime::kMaxBundleBytes + 1);
  return load_bundle(std::as_bytes(std::span(bytes)), path);
}

}  // namespace lanecast
