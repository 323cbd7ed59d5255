#include "driver/calls/invocation.h"

#include "driver/calls/binding.h"
#include "support/fail.h"
#include "support/platform/deep_stack.h"
#include "support/stopwatch.h"

namespace lanecast::detail {

void require_inputs(const Declaration& kernel, Arguments inputs) {
  for (std::size_t i = 0; i < kernel.inputs.size(); ++i) {
    const DeclaredParameter& parameter = kernel.inputs[i];
    const bool has_default = parameter.kind == ParameterKind::Scalar && parameter.has_default;
    if (is_given(inputs, i) || has_default || parameter.kind == ParameterKind::Size) continue;
    fail(ErrorKind::Usage, "kernel '{}' needs a value for '{}'", kernel.name, describe_parameter(kernel, parameter));
  }
}

Invocation::Invocation(const BoundCall& call, Arguments inputs, Tensors outputs)
    : call_(call), signature_(call.code->signature) {
  add_outputs(outputs);
  inputs_.resize(signature_.inputs.size());
  input_storage_.resize(signature_.inputs.size());
  for (std::size_t i = 0; i < signature_.inputs.size(); ++i) {
    const Parameter& parameter = signature_.inputs[i];
    if (parameter.kind == ParameterKind::Size) continue;
    if (!is_given(inputs, i)) {
      inputs_[i].bits = call.defaults[i];
    } else if (parameter.kind == ParameterKind::Scalar) {
      inputs_[i].bits = scalar_bits(inputs[i], parameter.name, parameter.type);
    } else {
      add_tensor(i, inputs[i]);
    }
  }
}

void Invocation::add_outputs(Tensors outputs) {
  if (outputs.size() != call_.outputs.size()) {
    fail(ErrorKind::Usage, "kernel '{}' has {} outputs, but got {}", signature_.name, call_.outputs.size(),
         outputs.size());
  }
  outputs_.reserve(outputs.size());
  output_storage_.reserve(outputs.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const HostArray& wanted = call_.outputs[i];
    if (outputs[i].type() != wanted.type || outputs[i].shape() != wanted.shape) {
      fail(ErrorKind::Data, "output '{}' is {}, but got a tensor {}", signature_.outputs[i].name,
           to_string(wanted.type, wanted.shape), to_string(outputs[i].type(), outputs[i].shape()));
    }
    const Storage& storage = storage_of(outputs[i]);
    for (std::size_t earlier = 0; earlier < i; ++earlier) {
      if (!storage.overlaps(*output_storage_[earlier])) continue;
      fail(ErrorKind::Usage, "outputs '{}' and '{}' overlap; each needs a tensor of its own",
           signature_.outputs[earlier].name, signature_.outputs[i].name);
    }
    output_storage_.push_back(&storage);
    outputs_.push_back(storage.buffer.get());
  }
}

void Invocation::add_tensor(std::size_t input, const Argument& argument) {
  const Tensor* tensor = std::get_if<Tensor>(&argument.value);
  if (tensor == nullptr) {
    tensor = &temporaries_.emplace_back(Tensor::borrow(call_.device, std::get<HostArray>(argument.value)));
  }
  const Storage* storage = &storage_of(*tensor);
  if (must_copy(input, *storage)) storage = &storage_of(temporaries_.emplace_back(duplicate(*tensor)));
  input_storage_[input] = storage;
  inputs_[input].buffer = storage->buffer.get();
}

bool Invocation::must_copy(std::size_t input, const Storage& storage) const {
  for (std::size_t i = 0; i < output_storage_.size(); ++i) {
    const bool in_place =
        output_storage_[i] == &storage && signature_.outputs[i].in_place_of == static_cast<int>(input);
    if (!in_place && storage.overlaps(*output_storage_[i])) return true;
  }
  return false;
}

HostCall Invocation::host_call() const {
  HostCall call{.sizes = call_.sizes};
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    const Parameter& parameter = signature_.inputs[i];
    std::span<const std::byte>& bytes = call.inputs.emplace_back();
    if (parameter.kind == ParameterKind::Tensor) bytes = input_storage_[i]->host;
    if (parameter.kind == ParameterKind::Scalar) {
      bytes = std::as_bytes(std::span(&inputs_[i].bits, 1)).first(size_of(parameter.type));
    }
  }
  for (const Storage* storage : output_storage_) call.outputs.push_back(storage->host);
  return call;
}

void Invocation::run() {
  if (!call_.code->loaded) return run_interruptibly([this] { call_.code->interpret(host_call()); });
  call_.code->loaded->run({call_.sizes, inputs_, outputs_});
}

std::vector<LaunchTime> Invocation::profile() {
  if (!call_.code->loaded) {
    const Stopwatch watch;
    run();
    return {{signature_.name, watch.seconds()}};
  }
  std::vector<LaunchTime> times;
  for (const runtime::LaunchTime& time : call_.code->loaded->profile({call_.sizes, inputs_, outputs_})) {
    times.push_back({time.name, time.seconds, time.operations, time.bytes});
  }
  return times;
}

}  // namespace lanecast::detail
