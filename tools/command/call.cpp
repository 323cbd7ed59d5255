#include "command/call.h"

#include <algorithm>
#include <functional>

#include "command/bindings.h"
#include "command/reports.h"
#include "command/values.h"

namespace lanecast::command {
namespace {

using Kind = ParameterInfo::Kind;

constexpr std::size_t kPartBytes = std::size_t{64} << 20;

void require_bindings(const KernelInfo& kernel, const KernelBindings& bound, bool random) {
  for (std::size_t i = 0; i < kernel.inputs.size(); ++i) {
    const ParameterInfo& input = kernel.inputs[i];
    const InputBinding& binding = bound.inputs[i];
    if (binding.random || !std::holds_alternative<std::monostate>(binding.argument.value)) continue;
    if (input.kind == Kind::Tensor && !random) {
      refuse(ErrorKind::Usage, "kernel '{0}' needs the tensor '{1}': give {1}=FILE.npy, or --random SEED", kernel.name,
             input.name);
    }
    if (input.kind == Kind::Scalar && !input.has_default) {
      refuse(ErrorKind::Usage, "kernel '{0}' needs the scalar '{1}': give {1}=NUMBER", kernel.name, input.name);
    }
  }
}

/// Drivers for CPUs hand out more memory than there is, and the system then kills the process.
void refuse_too_much_memory(const CallShapes& shapes, const DeviceInfo& device) {
  const std::int64_t limit = device.type == "cpu" ? Device("host").info().memory_bytes : device.memory_bytes;
  Integer total = 0;
  for (const HostArray& layout : shapes.inputs) total += layout.bytes();
  for (const HostArray& layout : shapes.outputs) total += layout.bytes();
  if (total <= limit) return;
  refuse(ErrorKind::Data,
         "the tensors are too large: together they take {} bytes, and the limit on {} ({}) is {} bytes",
         static_cast<std::int64_t>(total), device.id, device.name, limit);
}

/// Has `make` write the tensor's bytes, in place where it can, and otherwise in parts of at most `part` bytes.
void produce(const Tensor& tensor, std::size_t part,
             const std::function<void(std::span<std::byte>, std::size_t)>& make) {
  const auto size = static_cast<std::size_t>(tensor.bytes());
  if (size == 0) return;
  if (void* data = tensor.host_data()) return make({static_cast<std::byte*>(data), size}, 0);
  const auto memory = std::make_unique_for_overwrite<std::byte[]>(std::min(part, size));
  for (std::size_t at = 0; at < size; at += part) {
    const std::span bytes(memory.get(), std::min(part, size - at));
    make(bytes, at);
    tensor.write(bytes, static_cast<std::int64_t>(at));
  }
}

Tensor make_input(const Device& device, const std::string& name, const HostArray& layout, const InputBinding& binding,
                  std::uint64_t seed) {
  Tensor tensor = Tensor::empty(device, layout.type, layout.shape);
  if (binding.file) {
    produce(tensor, static_cast<std::size_t>(tensor.bytes()),
            [&](std::span<std::byte> to, std::size_t) { read_elements(*binding.file, name, layout.type, to.data()); });
  } else {
    const RandomFill random(layout.type, binding.range, seed, name);
    produce(tensor, kPartBytes,
            [&](std::span<std::byte> to, std::size_t offset) { random.fill(to, offset / size_of(layout.type)); });
  }
  return tensor;
}

void refuse_ignored_knobs(const Call& call, const Knobs& asked) {
  if (asked.empty()) return;
  const std::vector<KnobInfo> offered = knobs(call.kernel, call.inputs);
  std::vector<std::string> described;
  for (const KnobInfo& knob : offered) described.push_back(describe_knob(knob));
  for (const auto& choice : asked) {
    const auto taken = [&](const KnobInfo& knob) { return knob.name == choice.first && knob.chosen == choice.second; };
    if (std::any_of(offered.begin(), offered.end(), taken)) continue;
    refuse(ErrorKind::Usage, "the schedule does not offer {}={}; its knobs are {}", choice.first, choice.second,
           offered.empty() ? "none" : join(described));
  }
}

}  // namespace

Call set_up_call(const Request& request, const Program& program, std::optional<std::uint64_t> seed) {
  const KernelInfo info = chosen_kernel(request, program);
  const bool bundled = info.origin == KernelInfo::Origin::Bundle;
  if (bundled && request.check) refuse(ErrorKind::Usage, "--check needs the source, which a bundle does not hold");
  if (bundled && (request.plain || !request.dynamic.empty())) {
    note(fmt::format("{} has no effect on a bundle; give it to 'compile'", request.plain ? "--plain" : "--dynamic"));
  }
  check_names(request, {info});
  KernelBindings bound = read_bindings(request, info);
  require_bindings(info, bound, seed.has_value());
  const CallShapes shapes = program.kernel(info.name, bound.options).shapes(bound.arguments());

  // A bundle knows which devices it has code for.
  if (!bundled || !request.device.empty()) bound.options.device = Device(request.device);
  const Kernel kernel = program.kernel(info.name, bound.options);
  Call call{kernel, kernel.device(), bound.arguments()};
  call.preparation = kernel.prepare(call.inputs);
  refuse_too_much_memory(shapes, call.device.info());
  refuse_ignored_knobs(call, bound.options.knobs);

  // Kernel IR need not write every element.
  const auto make_output = info.origin == KernelInfo::Origin::Language ? Tensor::empty : Tensor::zeros;
  for (const HostArray& layout : shapes.outputs)
    call.outputs.push_back(make_output(call.device, layout.type, layout.shape));
  for (std::size_t i = 0; i < info.inputs.size(); ++i) {
    if (info.inputs[i].kind != Kind::Tensor) continue;
    call.inputs[i] = make_input(call.device, info.inputs[i].name, shapes.inputs[i], bound.inputs[i], seed.value_or(0));
  }
  return call;
}

void check_outputs(const Call& call, std::FILE* out) {
  const std::vector<Comparison> comparisons = compare_with_reference(call.kernel, call.inputs, call.outputs);
  std::vector<std::string> failures;
  for (std::size_t i = 0; i < comparisons.size(); ++i) {
    const Comparison& found = comparisons[i];
    const std::string& name = call.kernel.info().outputs[i].name;
    if (found.wrong > 0) {
      failures.push_back(fmt::format("{} of {} compared elements of {} are wrong; {}", found.wrong, found.compared,
                                     name, found.first_wrong));
    } else if (!found.passed()) {
      failures.push_back(fmt::format("it could decide nothing about {}: {}", name, found.undecided));
    } else {
      fmt::print(out, "check passed: {} agrees with the reference on {} of its {} elements\n", name, found.compared,
                 found.elements);
    }
  }
  if (!failures.empty()) refuse(ErrorKind::Data, "the check failed: {}", join(failures, "\n  "));
}

}  // namespace lanecast::command
