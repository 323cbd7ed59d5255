#include "driver/compiler/reference_check.h"

#include <algorithm>
#include <utility>

#include "driver/calls/invocation.h"
#include "driver/compiler/pipeline.h"
#include "reference/reference.h"
#include "support/fail.h"

namespace lanecast {
namespace {

Tensor on_host(const Device& host, const Tensor& tensor) {
  const void* data = tensor.host_data();
  return data != nullptr ? Tensor::borrow(host, {tensor.type(), tensor.shape(), data}) : tensor.to(host);
}

/// The kernel of an `Instance::stages`, for one call.
class StagesKernel final : public driver::Compilable {
 public:
  StagesKernel(const Compilable& whole, std::shared_ptr<const driver::Instance> stages,
               std::span<const std::int64_t> sizes)
      : Compilable(declare(whole.declaration(), *stages, sizes), whole.source_digest() + stages->identity()),
        whole_(whole),
        stages_(std::move(stages)) {}

  KernelInfo::Origin origin() const override { return whole_.origin(); }
  Bindings fixed_bindings(Bindings call, const Options& options, const Device* device) const override {
    return whole_.fixed_bindings(std::move(call), options, device);
  }
  std::optional<std::uint64_t> default_for(const Bindings& call, std::size_t input) const override {
    return whole_.default_for(call, input);
  }
  std::shared_ptr<const driver::Instance> instantiate(const Bindings& /*fixed*/) const override { return stages_; }

 private:
  static Declaration declare(Declaration kernel, const driver::Instance& stages, std::span<const std::int64_t> sizes) {
    kernel.outputs.clear();
    for (Parameter& output : stages.host_signature().outputs) {
      for (SizeExpr& extent : output.shape) extent = extent.evaluate(sizes);
      kernel.outputs.push_back({.name = output.name, .type = output.type, .shape = output.shape});
    }
    return kernel;
  }

  const Compilable& whole_;
  std::shared_ptr<const driver::Instance> stages_;
};

}  // namespace

std::vector<Comparison> driver::compare_outputs(const Kernel& kernel, Arguments inputs, Tensors outputs,
                                                std::int64_t effort) {
  const Compilable& definition = Compilable::of(kernel, "checking against the reference");
  detail::require_inputs(definition.declaration(), inputs);
  detail::BoundCall call = *detail::Access::state(kernel).bind(inputs, outputs);
  const Device device = std::exchange(call.device, Device("host"));

  std::vector<Argument> host_inputs(inputs.begin(), inputs.end());
  for (Argument& input : host_inputs) {
    const auto* tensor = std::get_if<Tensor>(&input.value);
    if (tensor == nullptr) continue;
    const auto overwrote = [&](const Tensor& output) {
      return detail::storage_of(output).overlaps(detail::storage_of(*tensor));
    };
    if (std::any_of(outputs.begin(), outputs.end(), overwrote)) {
      fail(ErrorKind::Usage, "the reference needs the inputs of kernel '{}', but an output has overwritten one",
           kernel.info().name);
    }
    input = on_host(call.device, *tensor);
  }
  std::vector<Tensor> host_outputs;
  for (const Tensor& output : outputs) host_outputs.push_back(on_host(call.device, output));
  const detail::Invocation invocation(call, host_inputs, host_outputs);
  detail::HostCall host_call = invocation.host_call();
  const std::shared_ptr<const Instance> instance = definition.instantiate(call.fixed);
  std::vector<Tensor> stored;
  if (auto stages = instance->stages(host_call.sizes, effort)) {
    Options options = detail::Access::state(kernel).options();
    options.device = device;
    options.knobs.clear();
    stored = detail::make_kernel(std::make_shared<const StagesKernel>(definition, std::move(stages), host_call.sizes),
                                 options)
                 .call(inputs);
    for (Tensor& stage : stored) {
      stage = stage.to(call.device);
      host_call.outputs.push_back(detail::storage_of(stage).host());
    }
  }
  return instance->compare(host_call, effort);
}

std::vector<Comparison> compare_with_reference(const Kernel& kernel, Arguments inputs, Tensors outputs) {
  return driver::compare_outputs(kernel, inputs, outputs, frontend::kUsualEffort);
}

}  // namespace lanecast
