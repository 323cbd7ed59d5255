// The stored form of executables and declarations.

#include <algorithm>

#include "runtime/store/archive.h"

namespace lanecast::runtime {
namespace {

constexpr std::uint32_t kMaxBlockBytes = 1 << 24;

template <typename T>
bool within(int index, const std::vector<T>& list) {
  return index >= 0 && static_cast<std::size_t>(index) < list.size();
}

bool is_input(int index, ParameterKind kind, const Signature& signature) {
  return within(index, signature.inputs) && signature.inputs[index].kind == kind;
}

bool exists(const BufferRef& buffer, const Signature& signature, const Variant& variant) {
  switch (buffer.kind) {
    case BufferRef::Kind::Input: return is_input(buffer.index, ParameterKind::Tensor, signature);
    case BufferRef::Kind::Output: return within(buffer.index, signature.outputs);
    case BufferRef::Kind::Scratch: return within(buffer.index, variant.scratch);
    default: return true;
  }
}

bool is_sound(const KernelCode& kernel) {
  const ArgumentLayout& layout = kernel.arguments;
  if (layout.block_bytes > kMaxBlockBytes || layout.constant_offsets.size() != layout.constant_bytes.size())
    return false;
  if (layout.by_address && kernel.writes.size() * sizeof(std::uint64_t) > layout.block_bytes) return false;
  for (std::size_t i = 0; i < layout.constant_bytes.size(); ++i) {
    const std::uint64_t bytes = layout.constant_bytes[i];
    if ((bytes != 4 && bytes != 8) || layout.constant_offsets[i] + bytes > layout.block_bytes) return false;
  }
  return std::all_of(kernel.workgroup.begin(), kernel.workgroup.end(), [](int threads) { return threads > 0; });
}

bool is_sound(const Launch& launch, const Variant& variant, const Executable& executable) {
  const Signature& signature = executable.plan.signature;
  if (!within(launch.kernel, executable.kernels)) return false;
  const KernelCode& kernel = executable.kernels[launch.kernel];
  if (launch.buffers.size() != kernel.writes.size()) return false;
  if (launch.constants.size() != kernel.arguments.constant_bytes.size()) return false;
  for (const BufferRef& buffer : launch.buffers) {
    if (!exists(buffer, signature, variant)) return false;
  }
  for (const ConstantRef& constant : launch.constants) {
    if (constant.input && !is_input(*constant.input, ParameterKind::Scalar, signature)) return false;
  }
  return !launch.initialises_output || within(*launch.initialises_output, signature.outputs);
}

}  // namespace

void fields(Archive& archive, Parameter& parameter) {
  archive.enumerator(parameter.kind, ParameterKind::Size);
  archive(parameter.name, parameter.type, parameter.shape, parameter.default_bits, parameter.in_place_of);
  archive.expect(parameter.kind != ParameterKind::Size || parameter.shape.size() == 1, "a size without a value");
}

void fields(Archive& archive, Requirement& requirement) { archive(requirement.condition, requirement.message); }

void fields(Archive& archive, Signature& signature) {
  archive.symbols(signature.sizes);
  archive(signature.name, signature.inputs, signature.outputs, signature.requirements);
  for (const Parameter& output : signature.outputs) {
    archive.expect(!output.in_place_of || is_input(*output.in_place_of, ParameterKind::Tensor, signature),
                   "an output that starts from no input");
  }
}

void fields(Archive& archive, BufferRef& buffer) {
  archive.enumerator(buffer.kind, BufferRef::Kind::Fault);
  archive(buffer.index);
}

void fields(Archive& archive, ConstantRef& constant) { archive(constant.input, constant.size); }

void fields(Archive& archive, Launch& launch) {
  archive(launch.kernel, launch.groups, launch.buffers, launch.constants, launch.initialises_output, launch.operations,
          launch.bytes);
}

void fields(Archive& archive, Scratch& scratch) {
  archive(scratch.name, scratch.type, scratch.elements, scratch.contents);
  archive.expect(scratch.is_whole(), "a table of the wrong length");
}

void fields(Archive& archive, LaunchLoop& loop) { archive(loop.first, loop.end, loop.count, loop.progress); }

void fields(Archive& archive, Alias& alias) { archive(alias.output, alias.input); }

void fields(Archive& archive, Variant& variant) {
  archive(variant.condition, variant.scratch);
  archive.with_step(variant.launches);
  if (archive.version() >= 2) archive(variant.loops, variant.aliases);
}

void fields(Archive& archive, KernelCode& kernel) {
  ArgumentLayout& layout = kernel.arguments;
  archive(kernel.entry, kernel.code, kernel.workgroup, kernel.writes, kernel.subgroup_size, kernel.needs_ptx_retarget);
  archive(layout.by_address, layout.spilled, layout.constant_offsets, layout.constant_bytes, layout.block_bytes);
  archive.expect(is_sound(kernel), "a kernel whose arguments make no sense");
}

void fields(Archive& archive, Executable& executable) {
  archive.enumerator(executable.format, CodeFormat::SpirV);
  archive(executable.plan.signature, executable.plan.variants, executable.plan.faults, executable.kernels);
  const Signature& signature = executable.plan.signature;
  for (const Variant& variant : executable.plan.variants) {
    archive.expect(has_sound_loops(variant, signature), "a loop that does not fit its launches");
    for (const Alias& alias : variant.aliases) {
      archive.expect(within(alias.output, signature.outputs) && is_input(alias.input, ParameterKind::Tensor, signature),
                     "an alias of no tensor");
    }
    for (const Launch& launch : variant.launches) {
      archive.expect(is_sound(launch, variant, executable), "a launch that does not fit its kernel");
    }
  }
}

void fields(Archive& archive, DeclaredParameter& parameter) {
  archive.enumerator(parameter.kind, ParameterKind::Size);
  archive(parameter.name, parameter.type, parameter.type_variable, parameter.shape, parameter.has_default,
          parameter.default_size);
  const bool has_symbol = parameter.shape.size() == 1 && parameter.shape[0].op() == SizeOp::Symbol;
  archive.expect(parameter.kind != ParameterKind::Size || has_symbol, "a size without a name");
}

void fields(Archive& archive, Declaration& kernel) {
  archive.symbols(kernel.sizes);
  archive(kernel.name, kernel.type_variables, kernel.inputs, kernel.outputs);
  for (const auto* parameters : {&kernel.inputs, &kernel.outputs}) {
    for (const DeclaredParameter& parameter : *parameters) {
      archive.expect(!parameter.type_variable || within(*parameter.type_variable, kernel.type_variables),
                     "an unknown type variable");
    }
  }
}

void fields(Archive& archive, Bindings& bindings) { archive(bindings.types, bindings.sizes); }

}  // namespace lanecast::runtime
