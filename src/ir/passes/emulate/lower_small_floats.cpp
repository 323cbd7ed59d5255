#include <algorithm>
#include <array>
#include <unordered_map>

#include "ir/passes/emulate.h"
#include "ir/passes/emulate/lowering.h"
#include "ir/passes/emulate/words.h"
#include "ir/passes/flow.h"
#include "support/driver_faults.h"

namespace lanecast::ir {
namespace {

constexpr std::uint32_t kMagnitude = 0x7fffffff;
constexpr std::uint32_t kInfinity = 0x7f800000;
/// The difference between the exponent biases of `f32` and `f16`, in the place of an `f32`'s exponent.
constexpr std::uint32_t kRebias = 112 << 23;

bool is_small(Type type) { return is_half(type.scalar); }
Expr bits_as(ScalarType scalar, Expr value) { return bitcast(value->type.with_scalar(scalar), value); }

/// `value >> count`, rounded to nearest even.
Expr shift_rounding(Expr value, Expr count) {
  const Expr below_half = (1 << (count - 1)) - 1;
  const Expr is_odd = (value >> count) & 1;
  return (value + below_half + is_odd) >> count;
}

/// Half a unit is added unless the number is a tie, or exact, and even already.
Expr round_to_bf16(Expr value) {
  constexpr std::uint32_t kHalfUnit = 0x8000;
  constexpr std::uint32_t kOddOrNoTie = 0x17fff;
  constexpr std::uint32_t kQuietNan = 0x7fc00000;
  const Expr bits = bits_as(kWord, value);
  const Expr rounded = bits + min(bits & kOddOrNoTie, 1) * kHalfUnit;
  return cast(ScalarType::U16, select(call(Op::IsNan, {value}), typed_as(bits, kQuietNan), rounded) >> 16);
}

Expr round_to_f16_by_integers(Expr value) {
  const Expr bits = bits_as(kWord, value);
  const Expr magnitude = bits & kMagnitude;
  const Expr normal = min(shift_rounding(magnitude - kRebias, typed_as(bits, 13)), 0x7c00);
  const Expr significand = (magnitude & 0x7fffff) | 0x800000;
  const Expr subnormal = shift_rounding(significand, 126 - min(max(magnitude >> 23, 101), 112));
  const Expr number = select(magnitude < kRebias + (1 << 23), subnormal, normal);
  const Expr is_nan = magnitude > kInfinity;
  const Expr positive = select(is_nan, typed_as(bits, 0x7e00), number);
  return cast(ScalarType::U16, positive | ((bits >> 16) & 0x8000));
}

Expr widen_f16_by_integers(Expr half) {
  const Expr bits = cast(kWord, half);
  const Expr magnitude = bits & 0x7fff;
  const Expr subnormal = bits_as(kWord, cast(ScalarType::F32, cast(ScalarType::I32, magnitude)) * 0x1p-24);
  const Expr normal = (magnitude << 13) + kRebias;
  const Expr special = (magnitude << 13) | kInfinity;
  const Expr large = select(magnitude < 0x7c00, normal, special);
  const Expr positive = select(magnitude < 0x400, subnormal, large);
  return bits_as(ScalarType::F32, positive | ((bits & 0x8000) << 16));
}

Expr pack_halves(Op op, Expr value) {
  const int lanes = value->type.lanes;
  if (lanes == 3) return concat({pack_halves(op, slice(value, 0, 2)), pack_halves(op, lane(value, 2))});
  if (lanes == 1) return cast(ScalarType::U16, call(op, {concat({value, typed_as(value, 0)})}));
  return bitcast({ScalarType::U16, lanes}, call(op, {value}));
}

/// NVIDIA's Vulkan driver cancels a widening against the rounding before it, whatever it is told. It cannot see
/// through the `min`, which changes nothing but the payload of one NaN.
Expr unpack_f16(Expr half, bool hide_rounding) {
  const int lanes = half->type.lanes;
  if (lanes == 3)
    return concat({unpack_f16(slice(half, 0, 2), hide_rounding), unpack_f16(lane(half, 2), hide_rounding)});
  Expr words = lanes == 1 ? cast(kWord, half) : bitcast({kWord, lanes / 2}, half);
  if (hide_rounding) words = min(words, lanes == 1 ? 0xfffeU : 0xfffffffeU);
  return slice(call(Op::UnpackF16, {words}), 0, lanes);
}

class SmallFloats : public Lowering {
 public:
  SmallFloats(Kernel& kernel, Pool& pool, const Target& target) : Lowering(kernel, pool), target_(target) {
    for (const Buffer* buffer : all_buffers()) {
      if (is_small({buffer->element})) reinterpret_buffer(buffer, ScalarType::U16);
    }
    const auto loads_alias = [](Expr node) { return node->op == Op::Load && node->buffer->may_alias; };
    pinned_ = downstream(kernel.body, loads_alias, [](Expr node) { return node->op != Op::Variable; });
    if (target.faults.has(DriverFault::Bf16Choices)) {
      float_conditions_ =
          downstream(kernel.body, compares_floats, [](Expr node) { return node->type.scalar == ScalarType::Bool; });
    }
  }

 private:
  Parts held(const Variable* old, Expr value) override {
    if (!old->is_mutable && !value->is_volatile) definitions_[old] = value;
    return parts(value);
  }

  Parts lower(Expr node) override {
    const bool gives_small = is_small(node->type);
    const bool takes_small = std::ranges::any_of(node->operands, [](Expr operand) { return is_small(operand->type); });
    if ((!gives_small && !takes_small) || node->op == Op::Load || node->op == Op::Variable)
      return Lowering::lower(node);
    if (node->op == Op::Constant || node->op == Op::Bitcast || only_moves(node->op)) {
      std::vector<Expr> operands = first_parts(node->operands);
      return {gives_small ? moved_bits(node, node->type.scalar, std::move(operands))
                          : with_type(node, node->type, std::move(operands))};
    }
    if (gives_small && node->op == Op::Cast) {
      if (const Expr bits = unconverted(node->operands[0], node->type.scalar)) return {bits};
    }
    std::vector<Expr> operands;
    for (const Expr operand : node->operands)
      operands.push_back(is_small(operand->type) ? widen(operand) : one(operand));
    if (!gives_small) return {rebuild(node, std::move(operands))};
    return {round_to(node->type.scalar, with_type(node, node->type.with_scalar(ScalarType::F32), std::move(operands)))};
  }

  /// NVIDIA's compilers may choose between `bf16` bits as between the `f32` values that were compared, and a NaN then
  /// spills into the other half of its word. The `min` hides the likeness, and changes only the payload of one NaN.
  Expr moved_bits(Expr old, ScalarType small, std::vector<Expr> operands) const {
    const Expr bits = with_type(old, old->type.with_scalar(ScalarType::U16), std::move(operands));
    const bool may_spill =
        small == ScalarType::BF16 && old->op == Op::Select && float_conditions_.contains(old->operands[0]);
    return may_spill ? min(bits, 0xfffe) : bits;
  }

  Expr widen(Expr old) {
    if (old->op == Op::Constant)
      return real(pool(), old->type.with_scalar(ScalarType::F32), float_value(old->type.scalar, old->bits));
    if (old->type.scalar == ScalarType::BF16) return bits_as(ScalarType::F32, cast(kWord, one(old)) << 16);
    if (!target_.exact_f16_conversion) return widen_f16_by_integers(one(old));
    return unpack_f16(one(old), target_.quirks.inline_ptx == 0 && !is_from_inputs(old));
  }

  /// Whether a value only moves constants and the elements of read-only buffers.
  bool is_from_inputs(Expr old) {
    if (old->op == Op::Load || old->op == Op::Constant) return true;
    if (const auto defined = definitions_.find(old->variable); defined != definitions_.end()) {
      return is_from_inputs(defined->second);
    }
    if (!only_moves(old->op)) return false;
    if (const auto known = from_inputs_.find(old); known != from_inputs_.end()) return known->second;
    const bool result = std::ranges::all_of(
        old->operands, [&](Expr operand) { return !is_small(operand->type) || is_from_inputs(operand); });
    return from_inputs_[old] = result;
  }

  Expr round_to(ScalarType small, Expr value) const {
    if (small == ScalarType::BF16)
      return target_.quirks.inline_ptx >= kFirstPtxWithPackedConversion ? pack_halves(Op::PackBf16, value)
                                                                        : round_to_bf16(value);
    return target_.exact_f16_conversion ? pack_halves(Op::PackF16, value) : round_to_f16_by_integers(value);
  }

  /// The bits of `old` rounded to `small`, if it only chooses among constants and values widened from that type.
  Expr unconverted(Expr old, ScalarType small) {
    auto& known = unconverted_[small == ScalarType::F16 ? 0 : 1];
    if (const auto place = known.find(old); place != known.end()) return place->second;
    const Expr bits = find_unconverted(old, small);
    return known[old] = bits;
  }

  Expr find_unconverted(Expr old, ScalarType small) {
    if (old->type.scalar == small) return one(old);
    if (old->type.scalar != ScalarType::F32) return {};
    const Type type = old->type.with_scalar(ScalarType::U16);
    if (old->op == Op::Constant) return constant_bits(pool(), type, convert_bits(ScalarType::F32, small, old->bits));
    if (old->op == Op::Cast) return old->operands[0]->type.scalar == small ? one(old->operands[0]) : Expr();
    if (const auto defined = definitions_.find(old->variable); defined != definitions_.end()) {
      return pinned_.contains(defined->second) ? Expr() : unconverted(defined->second, small);
    }
    if (!only_moves(old->op)) return {};
    std::vector<Expr> operands;
    for (const Expr operand : old->operands) {
      operands.push_back(is_float(operand->type.scalar) ? unconverted(operand, small) : one(operand));
      if (!operands.back()) return {};
    }
    return moved_bits(old, small, std::move(operands));
  }

  const Target& target_;
  NodeSet float_conditions_;
  NodeSet pinned_;  ///< What loads from memory that a store may change, and so cannot be evaluated later.
  std::unordered_map<const Variable*, Expr> definitions_;
  std::unordered_map<Expr, bool> from_inputs_;
  std::array<std::unordered_map<Expr, Expr>, 2> unconverted_;
};

}  // namespace

void lower_small_floats(Module& module, const Target& target) {
  for (Kernel& kernel : module.kernels) {
    if (uses_type(kernel, is_small)) SmallFloats(kernel, *module.pool, target).run();
  }
}

}  // namespace lanecast::ir
