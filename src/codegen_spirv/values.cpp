#include "codegen_spirv/values.h"

#include <limits>
#include <optional>

#include "support/driver_faults.h"
#include "support/fail.h"

namespace lanecast::codegen_spirv {
namespace {

using ir::Expr;
using ir::Op;
using ir::Type;

// Newer than Debian 12's headers.
constexpr auto kCapabilityFloatControls2 = static_cast<spv::Capability>(6029);
constexpr auto kExecutionModeFPFastMathDefault = static_cast<spv::ExecutionMode>(6028);

/// The core instruction for `op` on operands of type `operand`, if there is one.
std::optional<spv::Op> instruction_for(Op op, ScalarType operand) {
  const auto by_kind = [&](spv::Op floats, spv::Op signed_integers, spv::Op unsigned_integers) {
    if (is_float(operand)) return floats;
    return is_signed(operand) ? signed_integers : unsigned_integers;
  };
  const bool is_bool = operand == ScalarType::Bool;
  switch (op) {
    case Op::LogicalAnd: return spv::OpLogicalAnd;
    case Op::LogicalOr: return spv::OpLogicalOr;
    case Op::LogicalNot: return spv::OpLogicalNot;
    case Op::Select: return spv::OpSelect;
    case Op::Equal: return is_bool ? spv::OpLogicalEqual : by_kind(spv::OpFOrdEqual, spv::OpIEqual, spv::OpIEqual);
    case Op::NotEqual:
      return is_bool ? spv::OpLogicalNotEqual : by_kind(spv::OpFUnordNotEqual, spv::OpINotEqual, spv::OpINotEqual);
    case Op::Less: return by_kind(spv::OpFOrdLessThan, spv::OpSLessThan, spv::OpULessThan);
    case Op::LessEqual: return by_kind(spv::OpFOrdLessThanEqual, spv::OpSLessThanEqual, spv::OpULessThanEqual);
    case Op::BitAnd: return spv::OpBitwiseAnd;
    case Op::BitOr: return spv::OpBitwiseOr;
    case Op::BitXor: return spv::OpBitwiseXor;
    case Op::BitNot: return spv::OpNot;
    case Op::Popcount: return spv::OpBitCount;
    case Op::NativeShiftLeft: return spv::OpShiftLeftLogical;
    case Op::NativeShiftRight: return is_signed(operand) ? spv::OpShiftRightArithmetic : spv::OpShiftRightLogical;
    case Op::Negate: return by_kind(spv::OpFNegate, spv::OpSNegate, spv::OpSNegate);
    case Op::Add: return by_kind(spv::OpFAdd, spv::OpIAdd, spv::OpIAdd);
    case Op::Sub: return by_kind(spv::OpFSub, spv::OpISub, spv::OpISub);
    case Op::Mul: return by_kind(spv::OpFMul, spv::OpIMul, spv::OpIMul);
    case Op::Div: return spv::OpFDiv;
    default: return std::nullopt;
  }
}

/// The GLSL.std.450 function for `op` on operands of type `operand`, if there is one.
std::optional<GLSLstd450> function_for(Op op, ScalarType operand) {
  switch (op) {
    case Op::Abs: return is_float(operand) ? GLSLstd450FAbs : GLSLstd450SAbs;
    case Op::Min: return is_signed(operand) ? GLSLstd450SMin : GLSLstd450UMin;
    case Op::Max: return is_signed(operand) ? GLSLstd450SMax : GLSLstd450UMax;
    case Op::NativeMin: return GLSLstd450FMin;
    case Op::NativeMax: return GLSLstd450FMax;
    case Op::Fma: return GLSLstd450Fma;
    case Op::Round: return GLSLstd450RoundEven;
    case Op::Floor: return GLSLstd450Floor;
    case Op::Ceil: return GLSLstd450Ceil;
    case Op::Trunc: return GLSLstd450Trunc;
    case Op::Sqrt:
    case Op::NativeSqrt: return GLSLstd450Sqrt;
    case Op::NativeRsqrt: return GLSLstd450InverseSqrt;
    case Op::NativeExp2: return GLSLstd450Exp2;
    case Op::NativeLog2: return GLSLstd450Log2;
    default: return std::nullopt;
  }
}

/// Unless it is told not to, a driver may fuse and regroup these.
bool rounds(Expr expr) {
  const Op op = expr->op;
  return is_float(expr->type.scalar) && (op == Op::Add || op == Op::Sub || op == Op::Mul || op == Op::Fma);
}

bool needs_subgroups(const ir::Kernel& kernel) {
  bool needed = false;
  for_each_stmt(kernel.body, [&](const ir::Stmt& stmt) {
    needed = needed || stmt.as<ir::Shuffle>() != nullptr || stmt.as<ir::MatrixStmt>() != nullptr;
  });
  return needed;
}

}  // namespace

Values::Values(Builder& builder, const ir::Kernel& kernel, const Target& target) : builder_(builder), target_(target) {
  if (needs_subgroups(kernel)) {
    builder_.require(spv::CapabilityGroupNonUniform);
    subgroup_lane_ = read_builtin(spv::BuiltInSubgroupLocalInvocationId, 1, "gl_SubgroupInvocationID");
  }
  read_ids(kernel);
}

Id Values::read_builtin(spv::BuiltIn builtin, int lanes, std::string_view name) {
  Id& value = builtins_[builtin];
  if (value != 0) return value;
  const Id type = builder_.type_of(kU32.with_lanes(lanes));
  const Id variable = builder_.variable(spv::StorageClassInput, type, name);
  builder_.decorate(variable, spv::DecorationBuiltIn, {word(builtin)});
  value = builder_.emit(spv::OpLoad, type, {variable});
  return value;
}

Words Values::as_varying(Words addresses) {
  if (addresses.empty() || !target_.faults.has(DriverFault::UniformLoads)) return addresses;
  builder_.require(spv::CapabilityGroupNonUniform);
  const Id type = builder_.type_of(kAddress);
  const Id lane = read_builtin(spv::BuiltInSubgroupLocalInvocationId, 1, "gl_SubgroupInvocationID");
  // The top bit of a process's address is clear.
  const Id top = builder_.emit(spv::OpShiftRightLogical, type, {addresses[0], builder_.u32(63)});
  const Id zero = builder_.emit(spv::OpBitwiseAnd, type, {top, convert(lane, kU32, kAddress.scalar)});
  for (Id& address : addresses) address = builder_.emit(spv::OpIAdd, type, {address, zero});
  return addresses;
}

void Values::read_ids(const ir::Kernel& kernel) {
  for_each_node(kernel.body, [&](Expr node) {
    if (node->op == Op::LocalId || node->op == Op::GroupId) ids_.try_emplace({node->op, node->bits}, 0);
  });
  for (auto& [key, id] : ids_) {
    const bool is_local = key.first == Op::LocalId;
    const int axis = static_cast<int>(key.second);
    Id value = 0;
    if (is_local && uses_subgroups()) {
      value = id_in_subgroup_order(kernel, axis);
    } else {
      const Id all = is_local ? read_builtin(spv::BuiltInLocalInvocationId, 3, "gl_LocalInvocationID")
                              : read_builtin(spv::BuiltInWorkgroupId, 3, "gl_WorkGroupID");
      value = slice(all, kU32.with_lanes(3), axis, 1);
    }
    id = convert(value, kU32, ScalarType::I32);
    builder_.name(id, fmt::format("{}_id_{}", is_local ? "local" : "group", "xyz"[axis]));
  }
}

// Vulkan does not say which local ids share a subgroup, so they are derived from the subgroup's own.
Id Values::id_in_subgroup_order(const ir::Kernel& kernel, int axis) {
  const Id type = builder_.type_of(kU32);
  const auto apply = [&](spv::Op op, Id value, int number) {
    return builder_.emit(op, type, {value, builder_.u32(word(number))});
  };
  const Id first = apply(spv::OpIMul, read_builtin(spv::BuiltInSubgroupId, 1, "gl_SubgroupID"), target_.subgroup_size);
  Id id = builder_.emit(spv::OpIAdd, type, {first, subgroup_lane_});
  int inner = 1;
  int outer = 1;
  for (int other = 0; other < 3; ++other) {
    if (other != axis) (other < axis ? inner : outer) *= kernel.workgroup[other];
  }
  if (inner > 1) id = apply(spv::OpUDiv, id, inner);
  return outer > 1 ? apply(spv::OpUMod, id, kernel.workgroup[axis]) : id;
}

void Values::bind(const ir::Variable* variable, Id value) {
  if (variable->is_mutable) {
    variables_[variable] =
        builder_.variable(spv::StorageClassFunction, builder_.type_of(variable->type), variable->name);
    assign(variable, value);
  } else {
    variables_[variable] = value;
    builder_.name(value, variable->name);
  }
}

void Values::assign(const ir::Variable* variable, Id value) {
  builder_.emit_void(spv::OpStore, {variables_.at(variable), value});
}

Id Values::emit(Expr expr) {
  if (preserves_special_values(expr->type.scalar)) keep_special_values(expr->type.scalar);
  if (expr->type.scalar == ScalarType::F64 && (target_.preserves_subnormals & 64) != 0) ask_for_float_modes();
  switch (expr->op) {
    case Op::Constant: return builder_.constant(expr->type, expr->bits);
    case Op::LocalId:
    case Op::GroupId: return ids_.at({expr->op, expr->bits});
    case Op::Variable: {
      const Id bound = variables_.at(expr->variable);
      return expr->variable->is_mutable ? builder_.emit(spv::OpLoad, builder_.type_of(expr->type), {bound}) : bound;
    }
    default: break;
  }
  Words operands;
  for (const Expr operand : expr->operands) operands.push_back(emit(operand));
  const Id result = emit_on(expr, operands);
  // Unless it is told to keep NaN, a driver takes `x / x` for 1.
  const bool may_cancel = expr->op == Op::Div && !preserves_special_values(expr->type.scalar);
  return rounds(expr) || may_cancel ? exact(result) : result;
}

Id Values::emit_on(Expr expr, const Words& operands) {
  const Type type = expr->type;
  const Type from = expr->operands[0]->type;
  const Id result_type = builder_.type_of(type);
  switch (expr->op) {
    case Op::Broadcast: return concat(type, Words(type.lanes, operands[0]));
    case Op::Concat: return concat(type, operands);
    case Op::Slice: return slice(operands[0], from, static_cast<int>(expr->bits), type.lanes);
    case Op::Cast: return convert(operands[0], from, type.scalar);
    case Op::Bitcast: return bitcast(operands[0], from, type);
    case Op::IsNan:
    case Op::IsInf: return emit_float_test(expr, operands[0]);
    case Op::UnpackF16:
    case Op::PackF16: return emit_f16_conversion(expr, operands[0]);
    case Op::MulSubF16: return multiply_subtract_pairs(type, operands);
    case Op::NativeFloatToInt:
      return builder_.emit(is_signed(type.scalar) ? spv::OpConvertFToS : spv::OpConvertFToU, result_type, operands);
    case Op::NativeReciprocal:
      return builder_.emit(spv::OpFDiv, result_type,
                           {builder_.constant(type, float_bits(type.scalar, 1)), operands[0]});
    case Op::Clz: {
      const Id highest_bit = builder_.glsl(GLSLstd450FindUMsb, result_type, operands);  // -1 for 0.
      return builder_.emit(spv::OpISub, result_type, {builder_.constant(type, 31), highest_bit});
    }
    case Op::NativeDiv:
    case Op::NativeRem: {
      // Neither operand is negative, and unsigned division is the cheaper.
      const Type natural = type.with_scalar(unsigned_type(bit_width(type.scalar)));
      const Words naturals = {bitcast(operands[0], type, natural), bitcast(operands[1], type, natural)};
      const spv::Op op = expr->op == Op::NativeDiv ? spv::OpUDiv : spv::OpUMod;
      return bitcast(builder_.emit(op, builder_.type_of(natural), naturals), natural, type);
    }
    default: break;
  }
  if (expr->op == Op::Abs && is_unsigned(type.scalar)) return operands[0];
  if (const auto op = instruction_for(expr->op, from.scalar)) return builder_.emit(*op, result_type, operands);
  if (const auto function = function_for(expr->op, from.scalar)) return builder_.glsl(*function, result_type, operands);
  bug("'{}' reached the SPIR-V emitter", name_of(expr->op));
}

Id Values::emit_float_test(Expr test, Id operand) {
  const Type type = test->operands[0]->type;
  const Id result_type = builder_.type_of(test->type);
  const bool is_nan = test->op == Op::IsNan;
  if (preserves_special_values(type.scalar) || (type.scalar == ScalarType::F64 && !target_.int64)) {
    return builder_.emit(is_nan ? spv::OpIsNan : spv::OpIsInf, result_type, {operand});
  }
  // This driver may take both tests for false, so they are made on the bits.
  const int width = bit_width(type.scalar);
  const Type bits = type.with_scalar(unsigned_type(width));
  const Words masking = {bitcast(operand, type, bits), builder_.constant(bits, ~std::uint64_t{0} >> (65 - width))};
  const Id magnitude = builder_.emit(spv::OpBitwiseAnd, builder_.type_of(bits), masking);
  const Id infinity = builder_.constant(bits, float_bits(type.scalar, std::numeric_limits<double>::infinity()));
  return builder_.emit(is_nan ? spv::OpUGreaterThan : spv::OpIEqual, result_type, {magnitude, infinity});
}

Id Values::emit_f16_conversion(Expr expr, Id operand) {
  const Type from = expr->operands[0]->type;
  const bool packs = expr->op == Op::PackF16;
  if (target_.float16 && target_.exact_f16_conversion) {
    ask_for_exact_halves();
    const Type halves = (packs ? from : expr->type).with_scalar(ScalarType::F16);
    if (packs) return bitcast(convert(operand, from, ScalarType::F16), halves, expr->type);
    return convert(bitcast(operand, from, halves), halves, ScalarType::F32);
  }
  const int step = packs ? 2 : 1;
  const Id part_type = builder_.type_of(expr->type.with_lanes(packs ? 1 : 2));
  Words parts;
  for (int first = 0; first < from.lanes; first += step) {
    const GLSLstd450 function = packs ? GLSLstd450PackHalf2x16 : GLSLstd450UnpackHalf2x16;
    parts.push_back(exact(builder_.glsl(function, part_type, {slice(operand, from, first, step)})));
  }
  return concat(expr->type, parts);
}

Id Values::multiply_subtract_pairs(Type words, const Words& operands) {
  ask_for_exact_halves();
  constexpr Type kPair = {ScalarType::F16, 2};
  Words results;
  for (int lane = 0; lane < words.lanes; ++lane) {
    Words pairs;
    for (const Id operand : operands) pairs.push_back(bitcast(slice(operand, words, lane, 1), kU32, kPair));
    pairs[2] = exact(builder_.emit(spv::OpFNegate, builder_.type_of(kPair), {pairs[2]}));
    results.push_back(bitcast(exact(builder_.glsl(GLSLstd450Fma, builder_.type_of(kPair), pairs)), kPair, kU32));
  }
  return concat(words, results);
}

Id Values::convert(Id value, Type from, ScalarType to) {
  const Type type = from.with_scalar(to);
  if (is_float(to)) {
    if (from == type) return value;
    if (is_float(from.scalar)) return exact(builder_.emit(spv::OpFConvert, builder_.type_of(type), {value}));
    const spv::Op op = is_signed(from.scalar) ? spv::OpConvertSToF : spv::OpConvertUToF;
    return exact(builder_.emit(op, builder_.type_of(type), {value}));
  }
  if (bit_width(from.scalar) == bit_width(to)) return bitcast(value, from, type);
  const bool narrows = bit_width(to) < bit_width(from.scalar);
  if (is_signed(from.scalar) || narrows) return builder_.emit(spv::OpSConvert, builder_.type_of(type), {value});
  // The result of OpUConvert must be unsigned.
  const Type extended = from.with_scalar(unsigned_type(bit_width(to)));
  return bitcast(builder_.emit(spv::OpUConvert, builder_.type_of(extended), {value}), extended, type);
}

Id Values::bitcast(Id value, Type from, Type to) {
  if (spelled_type(from) == spelled_type(to)) return value;
  return builder_.emit(spv::OpBitcast, builder_.type_of(to), {value});
}

Id Values::slice(Id vector, Type type, int first, int lanes) {
  if (lanes == type.lanes) return vector;
  const Id result_type = builder_.type_of(type.with_lanes(lanes));
  if (lanes == 1) return builder_.emit(spv::OpCompositeExtract, result_type, {vector, word(first)});
  Words operands = {vector, vector};
  for (int i = 0; i < lanes; ++i) operands.push_back(word(first + i));
  return builder_.emit(spv::OpVectorShuffle, result_type, operands);
}

Id Values::concat(Type type, const Words& parts) {
  return parts.size() == 1 ? parts[0] : builder_.emit(spv::OpCompositeConstruct, builder_.type_of(type), parts);
}

Id Values::exact(Id result) {
  if (!target_.float_controls2) builder_.decorate(result, spv::DecorationNoContraction);
  return result;
}

bool Values::preserves_special_values(ScalarType type) const {
  return is_float(type) && (target_.preserves_special_floats & bit_width(type)) != 0;
}

void Values::keep_special_values(ScalarType type) {
  if (target_.float_controls2) {
    // Under this default nothing is contracted either, and the older forms of both requests are forbidden.
    builder_.require(kCapabilityFloatControls2, "SPV_KHR_float_controls2");
    builder_.execution_mode_of_ids(kExecutionModeFPFastMathDefault,
                                   {builder_.type_of({type}), builder_.u32(spv::FPFastMathModeMaskNone)});
    return;
  }
  builder_.require(spv::CapabilitySignedZeroInfNanPreserve, "SPV_KHR_float_controls");
  builder_.execution_mode(spv::ExecutionModeSignedZeroInfNanPreserve, {word(bit_width(type))});
}

void Values::ask_for_exact_halves() {
  if (!target_.exact_f16_conversion) return;
  ask_for_float_modes();
  keep_special_values(ScalarType::F16);
}

void Values::ask_for_float_modes() {
  for (const int width : {16, 32, 64}) {
    if ((target_.rounds_to_nearest & width) != 0) {
      builder_.require(spv::CapabilityRoundingModeRTE, "SPV_KHR_float_controls");
      builder_.execution_mode(spv::ExecutionModeRoundingModeRTE, {word(width)});
    }
    if ((target_.preserves_subnormals & width) != 0) {
      builder_.require(spv::CapabilityDenormPreserve, "SPV_KHR_float_controls");
      builder_.execution_mode(spv::ExecutionModeDenormPreserve, {word(width)});
    }
  }
}

}  // namespace lanecast::codegen_spirv
