#include "codegen_spirv/builder.h"

#include <cstring>

#include "support/fail.h"

namespace lanecast::codegen_spirv {
namespace {

constexpr std::size_t kMaxInstructionWords = 0xffff;
constexpr std::size_t kMaxNameBytes = 255;

Words joined(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

void append(Words& section, spv::Op op, const Words& operands) {
  const std::size_t length = operands.size() + 1;
  if (length > kMaxInstructionWords) bug("a SPIR-V instruction of {} words", length);
  section.push_back(word(length) << spv::WordCountShift | word(op));
  section.insert(section.end(), operands.begin(), operands.end());
}

Words literal(std::string_view text) {
  Words words(text.size() / 4 + 1);
  for (std::size_t i = 0; i < text.size(); ++i) words[i / 4] |= word(static_cast<unsigned char>(text[i])) << i % 4 * 8;
  return words;
}

/// A name is only a hint, so one that an instruction could not hold is cut, between characters.
Words name_literal(std::string_view text) {
  text = text.substr(0, text.find('\0'));
  if (text.size() <= kMaxNameBytes) return literal(text);
  std::size_t end = kMaxNameBytes;
  while (end > 0 && (static_cast<unsigned char>(text[end]) & 0xc0) == 0x80) --end;
  return literal(text.substr(0, end));
}

}  // namespace

ir::Type spelled_type(ir::Type type) {
  if (type.lanes <= kMaxLanes) return type;
  const int words = type.lanes * bit_width(type.scalar) / 32;
  if (words > kMaxLanes || type.scalar == ScalarType::Bool) bug("SPIR-V has no {}", to_string(type));
  return {ScalarType::U32, words};
}

void Builder::require(spv::Capability capability, std::string_view extension) {
  capabilities_.insert(capability);
  if (!extension.empty()) extensions_.emplace(extension);
}

void Builder::execution_mode(spv::ExecutionMode mode, const Words& operands) {
  execution_modes_.insert(joined({function_, word(mode)}, operands));
}

void Builder::execution_mode_of_ids(spv::ExecutionMode mode, const Words& ids) {
  execution_modes_of_ids_.insert(joined({function_, word(mode)}, ids));
}

void Builder::name(Id id, std::string_view text) {
  if (!text.empty() && named_.insert(id).second) append(names_, spv::OpName, joined({id}, name_literal(text)));
}

void Builder::name_member(Id structure, std::uint32_t member, std::string_view text) {
  append(names_, spv::OpMemberName, joined({structure, member}, name_literal(text)));
}

void Builder::decorate(Id id, spv::Decoration decoration, const Words& operands) {
  append(decorations_, spv::OpDecorate, joined({id, word(decoration)}, operands));
}

void Builder::decorate_member(Id structure, std::uint32_t member, spv::Decoration decoration, const Words& operands) {
  append(decorations_, spv::OpMemberDecorate, joined({structure, member, word(decoration)}, operands));
}

Id Builder::declare(spv::Op op, Id result_type, const Words& operands) {
  const auto [place, is_new] = declared_.try_emplace(joined({word(op), result_type}, operands), next_id_);
  if (is_new) {
    const Id id = new_id();
    append(declarations_, op, joined(result_type != 0 ? Words{result_type, id} : Words{id}, operands));
  }
  return place->second;
}

Id Builder::type(spv::Op op, const Words& operands) { return declare(op, 0, operands); }

Id Builder::distinct_type(spv::Op op, const Words& operands) {
  const Id id = new_id();
  append(declarations_, op, joined({id}, operands));
  return id;
}

Id Builder::scalar_type(ScalarType scalar) {
  if (scalar == ScalarType::Bool) return type(spv::OpTypeBool, {});
  if (scalar == ScalarType::BF16) bug("SPIR-V has no bf16 values");
  const int bits = bit_width(scalar);
  if (is_float(scalar)) {
    if (bits != 32) require(bits == 16 ? spv::CapabilityFloat16 : spv::CapabilityFloat64);
    return type(spv::OpTypeFloat, {word(bits)});
  }
  if (bits == 8) require(spv::CapabilityInt8);
  if (bits == 16) require(spv::CapabilityInt16);
  if (bits == 64) require(spv::CapabilityInt64);
  return type(spv::OpTypeInt, {word(bits), word(is_signed(scalar))});
}

Id Builder::type_of(ir::Type value_type) {
  const ir::Type spelled = spelled_type(value_type);
  const Id scalar = scalar_type(spelled.scalar);
  return spelled.lanes == 1 ? scalar : type(spv::OpTypeVector, {scalar, word(spelled.lanes)});
}

Id Builder::pointer_type(spv::StorageClass storage, Id pointee) {
  return type(spv::OpTypePointer, {word(storage), pointee});
}

Id Builder::array_type(Id element, std::int64_t count) { return type(spv::OpTypeArray, {element, u32(word(count))}); }

Id Builder::constant(ir::Type value_type, std::uint64_t bits) {
  const ScalarType scalar = value_type.scalar;
  if (value_type.lanes > kMaxLanes) {
    for (int filled = bit_width(scalar); filled < 32; filled *= 2) bits |= bits << filled;
    return constant(spelled_type(value_type), bits);
  }
  const Id result_type = type_of(value_type);
  if (value_type.lanes > 1) return composite_constant(result_type, Words(value_type.lanes, constant({scalar}, bits)));
  if (scalar == ScalarType::Bool)
    return declare(bits != 0 ? spv::OpConstantTrue : spv::OpConstantFalse, result_type, {});
  if (bit_width(scalar) == 64) return declare(spv::OpConstant, result_type, {word(bits), word(bits >> 32)});
  // The word of a narrow signed constant repeats its sign.
  return declare(spv::OpConstant, result_type, {is_signed(scalar) ? word(integer_value(scalar, bits)) : word(bits)});
}

Id Builder::composite_constant(Id composite_type, const Words& parts) {
  return declare(spv::OpConstantComposite, composite_type, parts);
}

Id Builder::variable(spv::StorageClass storage, Id pointee, std::string_view text, Id initialiser) {
  const Id pointer = pointer_type(storage, pointee);
  const Id id = new_id();
  Words operands = {pointer, id, word(storage)};
  if (initialiser != 0) operands.push_back(initialiser);
  const bool is_local = storage == spv::StorageClassFunction;
  append(is_local ? function_variables_ : declarations_, spv::OpVariable, operands);
  if (storage == spv::StorageClassInput || (!is_local && version_ >= 14)) interface_.push_back(id);
  name(id, text);
  return id;
}

Id Builder::emit(spv::Op op, Id result_type, const Words& operands) {
  const Id result = new_id();
  emit_as(result, op, result_type, operands);
  return result;
}

void Builder::emit_as(Id result, spv::Op op, Id result_type, const Words& operands) {
  append(body_, op, joined({result_type, result}, operands));
}

void Builder::emit_void(spv::Op op, const Words& operands) { append(body_, op, operands); }

Id Builder::glsl(GLSLstd450 function, Id result_type, Words operands) {
  if (glsl_ == 0) glsl_ = new_id();
  operands.insert(operands.begin(), {glsl_, word(function)});
  return emit(spv::OpExtInst, result_type, operands);
}

void Builder::mark_line(std::string_view file, int line, int column) {
  if (file_ == 0) append(strings_, spv::OpString, joined({file_ = new_id()}, name_literal(file)));
  emit_void(spv::OpLine, {file_, word(line), word(column)});
}

void Builder::begin_block(Id label) {
  emit_void(spv::OpLabel, {label});
  present_block_ = label;
}

void Builder::when(Id condition, const std::function<void()>& then, const std::function<void()>& otherwise) {
  const Id then_block = new_id();
  const Id merge = new_id();
  const Id otherwise_block = otherwise ? new_id() : merge;
  emit_void(spv::OpSelectionMerge, {merge, spv::SelectionControlMaskNone});
  emit_void(spv::OpBranchConditional, {condition, then_block, otherwise_block});
  begin_block(then_block);
  then();
  emit_void(spv::OpBranch, {merge});
  if (otherwise) {
    begin_block(otherwise_block);
    otherwise();
    emit_void(spv::OpBranch, {merge});
  }
  begin_block(merge);
}

Id Builder::value_when(Id condition, Id result_type, const std::function<Id()>& then, Id otherwise) {
  const Id skipping_block = present_block_;
  Id value = 0;
  Id value_block = 0;
  when(condition, [&] {
    value = then();
    value_block = present_block_;
  });
  return emit(spv::OpPhi, result_type, {value, value_block, otherwise, skipping_block});
}

std::string Builder::finish(std::string_view entry, const std::array<int, 3>& workgroup) {
  const Id nothing = type(spv::OpTypeVoid, {});
  const Id signature = type(spv::OpTypeFunction, {nothing});
  name(function_, entry);
  execution_mode(spv::ExecutionModeLocalSize, {word(workgroup[0]), word(workgroup[1]), word(workgroup[2])});
  const auto addressing = capabilities_.contains(spv::CapabilityPhysicalStorageBufferAddresses)
                              ? spv::AddressingModelPhysicalStorageBuffer64
                              : spv::AddressingModelLogical;
  const auto memory_model =
      capabilities_.contains(spv::CapabilityVulkanMemoryModel) ? spv::MemoryModelVulkan : spv::MemoryModelGLSL450;

  Words module = {spv::MagicNumber, word(version_ / 10 << 16 | version_ % 10 << 8), 0, next_id_, 0};
  for (const spv::Capability capability : capabilities_) append(module, spv::OpCapability, {word(capability)});
  for (const std::string& extension : extensions_) append(module, spv::OpExtension, literal(extension));
  if (glsl_ != 0) append(module, spv::OpExtInstImport, joined({glsl_}, literal("GLSL.std.450")));
  append(module, spv::OpMemoryModel, {word(addressing), word(memory_model)});
  append(module, spv::OpEntryPoint,
         joined(joined({spv::ExecutionModelGLCompute, function_}, literal(entry)), interface_));
  for (const Words& mode : execution_modes_) append(module, spv::OpExecutionMode, mode);
  for (const Words& mode : execution_modes_of_ids_) append(module, spv::OpExecutionModeId, mode);
  for (const Words* section : {&strings_, &names_, &decorations_, &declarations_})
    module = joined(std::move(module), *section);

  append(module, spv::OpFunction, {nothing, function_, spv::FunctionControlMaskNone, signature});
  append(module, spv::OpLabel, {first_block_});
  for (const Words* section : {&function_variables_, &body_}) module = joined(std::move(module), *section);
  append(module, spv::OpReturn, {});
  append(module, spv::OpFunctionEnd, {});

  std::string bytes(module.size() * sizeof(std::uint32_t), '\0');
  std::memcpy(bytes.data(), module.data(), bytes.size());
  return bytes;
}

}  // namespace lanecast::codegen_spirv
