#include "lanecast/kernel.h"

#include <algorithm>

#include "driver/calls/binding.h"
#include "driver/calls/invocation.h"
#include "support/characters.h"
#include "support/fail.h"
#include "support/stopwatch.h"

namespace lanecast {

using detail::BoundCall;
using detail::Invocation;

namespace {

constexpr double kBatchSeconds = 0.02;
constexpr double kMostCallsInBatch = 1000;

std::shared_ptr<const BoundCall> bind_whole_call(detail::KernelState& kernel, Arguments inputs, Tensors outputs = {}) {
  detail::require_inputs(kernel.declaration(), inputs);
  return kernel.bind(inputs, outputs);
}

}  // namespace

std::string canonical_name(std::string_view name) { return composed(name); }

const KernelInfo& Kernel::info() const { return state_->info(); }

Kernel Kernel::vjp() const {
  std::shared_ptr<const detail::Definition> gradient = state_->definition()->vjp();
  if (!gradient) fail(ErrorKind::Usage, "a gradient needs the source of kernel '{}' in the language", info().name);
  Options options = state_->options();
  options.knobs.clear();
  return detail::make_kernel(std::move(gradient), std::move(options));
}

Device Kernel::device() const { return state_->default_device(); }

Tensor Kernel::call_for_one(Arguments inputs) const {
  if (info().outputs.size() != 1) {
    fail(ErrorKind::Usage, "kernel '{}' has {} outputs; use call() for them", info().name, info().outputs.size());
  }
  return std::move(call(inputs).front());
}

std::vector<Tensor> Kernel::call(Arguments inputs) const {
  const auto bound = bind_whole_call(*state_, inputs);
  std::vector<Tensor> outputs;
  outputs.reserve(bound->outputs.size());
  for (const HostArray& layout : bound->outputs) {
    outputs.push_back(Tensor::empty(bound->device, layout.type, layout.shape));
  }
  Invocation(*bound, inputs, outputs, state_.get()).run();
  return outputs;
}

std::vector<Tensor> Kernel::call(Arguments inputs, List<std::optional<Tensor>> outputs) const {
  std::vector<Tensor> tensors;
  for (const std::optional<Tensor>& output : outputs) {
    if (output) tensors.push_back(*output);
  }
  const auto bound = bind_whole_call(*state_, inputs, tensors);
  tensors.clear();
  detail::require_outputs(*bound, outputs.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const HostArray& layout = bound->outputs[i];
    tensors.push_back(outputs[i] ? *outputs[i] : Tensor::empty(bound->device, layout.type, layout.shape));
  }
  Invocation(*bound, inputs, tensors, state_.get()).run();
  return tensors;
}

void Kernel::run(Arguments inputs, Tensors outputs) const {
  Invocation(*bind_whole_call(*state_, inputs, outputs), inputs, outputs, state_.get()).run();
}

CallShapes Kernel::shapes(Arguments inputs) const {
  const Bindings bindings = detail::bind_arguments(*state_->definition(), state_->options(), inputs);
  return detail::shapes_of(state_->declaration(), bindings);
}

Preparation Kernel::prepare(Arguments inputs) const {
  const auto bound = state_->bind(inputs);
  const auto& loaded = bound->code->loaded;
  if (!loaded) return {};
  loaded->prepare(bound->sizes);
  return {loaded->launch_count(bound->sizes), loaded->driver_seconds()};
}

std::vector<LaunchTime> Kernel::profile(Arguments inputs, Tensors outputs) const {
  return Invocation(*bind_whole_call(*state_, inputs, outputs), inputs, outputs, state_.get()).profile();
}

double Kernel::time(Arguments inputs, Tensors outputs) const {
  const Device device = state_->device_of(inputs, outputs);
  const auto batch = [&](int calls) {
    const Stopwatch watch;
    for (int i = 0; i < calls; ++i) run(inputs, outputs);
    device.wait();
    return watch.seconds() / calls;
  };
  batch(1);
  double estimate = batch(1);
  if (estimate < kBatchSeconds / 4) estimate = batch(4);
  const auto calls = static_cast<int>(std::clamp(kBatchSeconds / estimate, 1.0, kMostCallsInBatch));
  std::array<double, 5> times{};
  for (double& seconds : times) seconds = batch(calls);
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

Program detail::make_program(std::vector<std::shared_ptr<const Definition>> kernels) {
  return Access::make<Program>(std::make_shared<ProgramState>(ProgramState{std::move(kernels)}));
}

std::vector<std::string> Program::kernel_names() const {
  std::vector<std::string> names;
  for (const auto& kernel : state_->kernels) names.push_back(kernel->declaration().name);
  return names;
}

Kernel Program::kernel(std::string_view name, const Options& options) const {
  if (name.empty()) return detail::make_kernel(state_->kernels.back(), options);
  for (const auto& kernel : state_->kernels) {
    if (kernel->declaration().name == composed(name)) return detail::make_kernel(kernel, options);
  }
  fail(ErrorKind::Usage, "there is no kernel '{}'; the kernels are {}", name, detail::list_names(kernel_names()));
}

}  // namespace lanecast
