#include "driver/compiler/reference_check.h"

#include <algorithm>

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

}  // namespace

std::vector<Comparison> driver::compare_outputs(const Kernel& kernel, Arguments inputs, Tensors outputs,
                                                std::int64_t effort) {
  const Compilable& definition = Compilable::of(kernel, "checking against the reference");
  detail::require_inputs(definition.declaration(), inputs);
  detail::BoundCall call = *detail::Access::state(kernel).bind(inputs, outputs);
  call.device = Device("host");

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
  return definition.instantiate(call.fixed)->compare(invocation.host_call(), effort);
}

std::vector<Comparison> compare_with_reference(const Kernel& kernel, Arguments inputs, Tensors outputs) {
  return driver::compare_outputs(kernel, inputs, outputs, frontend::kUsualEffort);
}

}  // namespace lanecast
