#include "driver/calls/invocation.h"

#include <algorithm>

#include "driver/calls/binding.h"
#include "support/fail.h"
#include "support/platform/deep_stack.h"
#include "support/stopwatch.h"

namespace lanecast::detail {

namespace {

bool kernels_can_take(const Tensor& tensor, bool written) {
  const Storage& storage = storage_of(tensor);
  return storage.buffer ? storage.buffer->for_launch(written) != nullptr : tensor.is_dense();
}

}  // namespace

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
  check_outputs(outputs);
  inputs_.resize(signature_.inputs.size());
  input_tensors_.resize(signature_.inputs.size());
  for (std::size_t i = 0; i < signature_.inputs.size(); ++i) {
    const Parameter& parameter = signature_.inputs[i];
    if (parameter.kind == ParameterKind::Size) continue;
    if (!is_given(inputs, i)) {
      inputs_[i].bits = call.defaults[i];
    } else if (parameter.kind == ParameterKind::Scalar) {
      inputs_[i].bits = scalar_bits(inputs[i], parameter.name, parameter.type);
    } else {
      input_tensors_[i] = &tensor_of(inputs[i]);
    }
  }
  for (const Tensor& output : outputs) add_output(output);
  for (int i = 0; i < std::ssize(input_tensors_); ++i) {
    if (input_tensors_[i] != nullptr) add_input(i);
  }
}

void Invocation::check_outputs(Tensors outputs) const {
  if (outputs.size() != call_.outputs.size()) {
    fail(ErrorKind::Usage, "kernel '{}' has {} outputs, but got {}", signature_.name, call_.outputs.size(),
         outputs.size());
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const HostArray& wanted = call_.outputs[i];
    if (outputs[i].type() != wanted.type || outputs[i].shape() != wanted.shape) {
      fail(ErrorKind::Data, "output '{}' is {}, but got a tensor {}", signature_.outputs[i].name,
           to_string(wanted.type, wanted.shape), to_string(outputs[i].type(), outputs[i].shape()));
    }
    for (std::size_t earlier = 0; earlier < i; ++earlier) {
      if (!storage_of(outputs[i]).overlaps(storage_of(outputs[earlier]))) continue;
      fail(ErrorKind::Usage, "outputs '{}' and '{}' overlap; each needs a tensor of its own",
           signature_.outputs[earlier].name, signature_.outputs[i].name);
    }
  }
}

const Tensor& Invocation::tensor_of(const Argument& argument) {
  if (const auto* tensor = std::get_if<Tensor>(&argument.value)) return *tensor;
  return temporaries_.emplace_back(borrow_or_copy(call_.device, std::get<HostArray>(argument.value)));
}

void Invocation::add_output(const Tensor& output) {
  const Storage& storage = storage_of(output);
  const bool updated = std::any_of(input_tensors_.begin(), input_tensors_.end(), [&](const Tensor* input) {
    return input != nullptr && storage_of(*input).overlaps(storage);
  });
  const Tensor* taken = &output;
  // An interpreter stops at a fault or an interrupt, which must not leave an update half done.
  if (!kernels_can_take(output, true) || (updated && !storage.buffer)) {
    const Parameter& parameter = signature_.outputs[outputs_.size()];
    taken = &stand_in_for(output, parameter, !call_.code->writes_every_element);
    copies_after_.push_back({parameter, *taken, output});
  }
  output_tensors_.push_back(taken);
  outputs_.push_back(storage_of(*taken).buffer.get());
  updated_.push_back(updated && taken == &output ? 1 : 0);
}

void Invocation::add_input(int input) {
  const Tensor*& tensor = input_tensors_[input];
  if (must_copy(input)) tensor = &stand_in_for(*tensor, signature_.inputs[input], true);
  inputs_[input].buffer = storage_of(*tensor).buffer.get();
}

bool Invocation::must_copy(int input) const {
  if (!kernels_can_take(*input_tensors_[input], false)) return true;
  const runtime::Buffer* buffer = storage_of(*input_tensors_[input]).buffer.get();
  for (int output = 0; output < std::ssize(outputs_); ++output) {
    if (updated_[output] == 0 || !buffer->overlaps(*outputs_[output])) continue;
    if (!buffer->has_same_bytes(*outputs_[output]) || !call_.code->loaded->may_alias(call_.sizes, {output, input})) {
      return true;
    }
  }
  return false;
}

const Tensor& Invocation::stand_in_for(const Tensor& tensor, const Parameter& parameter, bool filled) {
  const Tensor& copy = temporaries_.emplace_back(Tensor::empty(tensor.device(), tensor.type(), tensor.shape()));
  if (filled) {
    copy.copy_from(tensor);
    copies_before_.push_back({parameter, tensor, copy});
  }
  return copy;
}

HostCall Invocation::host_call() const {
  HostCall call{.sizes = call_.sizes};
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    const Parameter& parameter = signature_.inputs[i];
    std::span<const std::byte>& bytes = call.inputs.emplace_back();
    if (parameter.kind == ParameterKind::Tensor) bytes = storage_of(*input_tensors_[i]).host();
    if (parameter.kind == ParameterKind::Scalar) {
      bytes = std::as_bytes(std::span(&inputs_[i].bits, 1)).first(size_of(parameter.type));
    }
  }
  for (const Tensor* output : output_tensors_) call.outputs.push_back(storage_of(*output).host());
  return call;
}

void Invocation::run() {
  if (call_.code->loaded) {
    call_.code->loaded->run(device_call());
  } else {
    run_interruptibly([this] { call_.code->interpret(host_call()); });
  }
  for (const Copy& copy : copies_after_) copy.to.copy_from(copy.from);
}

std::vector<LaunchTime> Invocation::profile() {
  if (!call_.code->loaded) {
    const Stopwatch watch;
    run();
    return {{signature_.name, watch.seconds()}};
  }
  std::vector<LaunchTime> times;
  const auto time_copies = [&](const std::vector<Copy>& copies, std::string_view direction) {
    for (const Copy& copy : copies) {
      call_.device.wait();
      const Stopwatch watch;
      copy.to.copy_from(copy.from);
      call_.device.wait();
      times.push_back(
          {fmt::format("copy {} {}", direction, copy.parameter.name), watch.seconds(), 0, 2 * copy.to.bytes()});
    }
  };
  time_copies(copies_before_, "of");
  for (const runtime::LaunchTime& time : call_.code->loaded->profile(device_call())) {
    times.push_back({time.name, time.seconds, time.operations, time.bytes});
  }
  time_copies(copies_after_, "to");
  return times;
}

}  // namespace lanecast::detail
