#include "driver/calls/invocation.h"

#include <algorithm>

#include "driver/calls/binding.h"
#include "support/fail.h"
#include "support/platform/deep_stack.h"
#include "support/scalar.h"
#include "support/stopwatch.h"

namespace lanecast::detail {

namespace {

bool kernels_can_take(const Tensor& tensor, bool written) {
  const Storage& storage = storage_of(tensor);
  return storage.buffer ? storage.buffer->for_launch(written) != nullptr : tensor.is_dense();
}

/// A device that binds few buffers works on copies of them, and writes back all that lies around a placed output.
bool lies_among_others(const Tensor& output, Tensors outputs) {
  const Storage around = storage_of(output).view(storage_of(output).buffer->with_surroundings()->bound());
  return std::any_of(outputs.begin(), outputs.end(),
                     [&](const Tensor& other) { return &other != &output && around.overlaps(storage_of(other)); });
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

void require_outputs(const BoundCall& call, std::size_t count) {
  if (count == call.outputs.size()) return;
  fail(ErrorKind::Usage, "kernel '{}' has {} outputs, but got {}", call.code->signature.name, call.outputs.size(),
       count);
}

Invocation::Invocation(const BoundCall& call, Arguments inputs, Tensors outputs, KernelState* kernel)
    : call_(call),
      signature_(call.code->signature),
      can_place_(kernel != nullptr && call.code->loaded && kernel->definition()->takes_placements()) {
  check_outputs(outputs);
  arrange(inputs, outputs, kernel);
  const auto is_refused = [&](const Placement& output) {
    return output.updated_input >= 0 && !code_->loaded->may_alias(sizes_, {output.parameter, output.updated_input});
  };
  if (std::any_of(placements_.begin(), placements_.end(), is_refused)) {
    can_place_updates_ = false;
    arrange(inputs, outputs, kernel);
  }
  // Only the code that runs can say which of its outputs may be inputs.
  for (int i = 0; i < std::ssize(input_tensors_); ++i) {
    if (input_tensors_[i] != nullptr && must_copy(i)) copy_input(i);
  }
}

void Invocation::arrange(Arguments inputs, Tensors outputs, KernelState* kernel) {
  const auto count = static_cast<int>(signature_.inputs.size());
  sizes_.assign(call_.sizes.begin(), call_.sizes.end());
  inputs_.assign(count, {});
  input_tensors_.assign(count, nullptr);
  [](auto&... lists) { (lists.clear(), ...); }(outputs_, output_tensors_, updated_, placements_, copies_before_,
                                               copies_after_);
  for (int i = 0; i < count; ++i) {
    const Parameter& parameter = signature_.inputs[i];
    if (parameter.kind == ParameterKind::Size) continue;
    if (!is_given(inputs, i)) {
      inputs_[i].bits = call_.defaults[i];
    } else if (parameter.kind == ParameterKind::Scalar && !reads_on_device(inputs[i], parameter.type)) {
      inputs_[i].bits = scalar_bits(inputs[i], parameter.name, parameter.type);
    } else {
      input_tensors_[i] = &tensor_of(inputs[i]);
    }
  }
  for (int i = 0; i < std::ssize(outputs); ++i) add_output(i, outputs);
  for (int i = 0; i < count; ++i) {
    if (input_tensors_[i] != nullptr && inputs_[i].buffer == nullptr) add_input(i);
  }
  placed_code_ = placements_.empty() ? nullptr : kernel->placed_code(call_, placements_, sizes_);
  code_ = placed_code_ ? placed_code_.get() : call_.code.get();
}

void Invocation::check_outputs(Tensors outputs) const {
  require_outputs(call_, outputs.size());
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

/// Reading a scalar on the host would wait for it. The device makes the conversions that it can check.
bool Invocation::reads_on_device(const Argument& scalar, ScalarType declared) const {
  const auto* tensor = std::get_if<Tensor>(&scalar.value);
  if (!can_place_ || tensor == nullptr || !tensor->shape().empty()) return false;
  const ScalarType type = tensor->type();
  return type == declared || (is_integer(type) && type != ScalarType::U64 && is_integer(declared)) ||
         (is_float(type) && is_float(declared) && size_of(type) < size_of(declared));
}

void Invocation::add_output(int output, Tensors outputs) {
  const Tensor* tensor = &outputs[output];
  const Storage& storage = storage_of(*tensor);
  bool updated = std::any_of(input_tensors_.begin(), input_tensors_.end(), [&](const Tensor* input) {
    return input != nullptr && storage_of(*input).overlaps(storage);
  });
  runtime::Buffer* buffer = storage.buffer.get();
  // An interpreter stops at a fault or an interrupt, which must not leave an update half done.
  if (!kernels_can_take(*tensor, true) || (updated && buffer == nullptr)) {
    const int input = updated ? input_updated_by(output, *tensor) : -1;
    const bool placeable = can_place_ && (!updated || input >= 0) && !lies_among_others(*tensor, outputs);
    buffer = placeable ? place(*tensor, true, output) : nullptr;
    if (buffer != nullptr) {
      placements_.back().updated_input = input;
      (input >= 0 ? inputs_[input] : inputs_.emplace_back()).buffer = buffer;
    } else {
      const Parameter& parameter = signature_.outputs[output];
      tensor = &stand_in_for(*tensor, parameter, !call_.code->writes_every_element);
      copies_after_.push_back({parameter, *tensor, outputs[output]});
      buffer = storage_of(*tensor).buffer.get();
      updated = false;
    }
  }
  output_tensors_.push_back(tensor);
  outputs_.push_back(buffer);
  updated_.push_back(updated ? 1 : 0);
}

/// The input that can be placed with the output, as it is the same elements and no other input meets them, or -1.
int Invocation::input_updated_by(int output, const Tensor& tensor) const {
  const Parameter& written = signature_.outputs[output];
  // A scatter into its input would go through a whole temporary all the same.
  if (!can_place_ || !can_place_updates_ || written.in_place_of) return -1;
  int found = -1;
  for (int i = 0; i < std::ssize(input_tensors_); ++i) {
    if (input_tensors_[i] == nullptr || !storage_of(*input_tensors_[i]).overlaps(storage_of(tensor))) continue;
    const Parameter& read = signature_.inputs[i];
    if (found >= 0 || read.kind != ParameterKind::Tensor || read.type != written.type || read.shape != written.shape ||
        !storage_of(*input_tensors_[i]).buffer->has_same_bytes(*storage_of(tensor).buffer)) {
      return -1;
    }
    found = i;
  }
  return found;
}

void Invocation::add_input(int input) {
  const Tensor& tensor = *input_tensors_[input];
  const bool is_scalar = signature_.inputs[input].kind == ParameterKind::Scalar;
  runtime::Buffer*& buffer = inputs_[input].buffer;
  buffer = storage_of(tensor).buffer.get();
  if (!is_scalar && kernels_can_take(tensor, false)) return;
  // Once it is placed, a copy could no longer stand in for it.
  buffer = can_place_ && !overlaps_output(buffer) ? place(tensor, false, input) : nullptr;
  if (buffer != nullptr) return;
  copy_input(input);
  if (is_scalar) buffer = place(*input_tensors_[input], false, input);
}

void Invocation::copy_input(int input) {
  input_tensors_[input] = &stand_in_for(*input_tensors_[input], signature_.inputs[input], true);
  inputs_[input].buffer = storage_of(*input_tensors_[input]).buffer.get();
}

bool Invocation::overlaps_output(const runtime::Buffer* buffer) const {
  return std::any_of(outputs_.begin(), outputs_.end(), [&](const auto* output) { return buffer->overlaps(*output); });
}

bool Invocation::must_copy(int input) const {
  const runtime::Buffer* buffer = inputs_[input].buffer;
  for (int output = 0; output < std::ssize(outputs_); ++output) {
    if (updated_[output] == 0 || !buffer->overlaps(*outputs_[output])) continue;
    if (!buffer->has_same_bytes(*outputs_[output]) || !code_->loaded->may_alias(sizes_, {output, input})) return true;
  }
  return false;
}

runtime::Buffer* Invocation::place(const Tensor& tensor, bool is_output, int parameter) {
  const std::shared_ptr<runtime::Buffer> buffer = storage_of(tensor).buffer->with_surroundings();
  const runtime::Extent& extent = buffer->extent();
  const auto element = static_cast<std::int64_t>(size_of(tensor.type()));
  if ((extent.offset | extent.pitch) % element != 0 || buffer->for_launch(is_output) == nullptr) return nullptr;

  const std::int64_t start = extent.offset - buffer->bound().offset;
  Placement placement{is_output, parameter, tensor.type(), static_cast<int>(start % kBufferAlignment / element)};
  sizes_.push_back(start / kBufferAlignment);
  const std::vector<SizeExpr>& shape = (is_output ? signature_.outputs : signature_.inputs)[parameter].shape;
  if (!extent.is_dense() && product(std::span(shape).subspan(1)).constant()) {
    placement.pitch = extent.pitch / element;
  } else if (!extent.is_dense()) {
    placement.pitch = Placement::kDynamicPitch;
    sizes_.push_back(extent.pitch / element);
  }
  placements_.push_back(placement);
  return placed_buffers_.emplace_back(buffer).get();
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
    code_->loaded->run(device_call());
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
  for (const runtime::LaunchTime& time : code_->loaded->profile(device_call())) {
    times.push_back({time.name, time.seconds, time.operations, time.bytes});
  }
  time_copies(copies_after_, "to");
  return times;
}

}  // namespace lanecast::detail
