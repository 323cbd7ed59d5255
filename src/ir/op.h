#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace lanecast::ir {

/// Every operation is total and works lane by lane, in its operands' own width, with the meaning that the
/// language gives it; all operands are evaluated. Unless noted, operands and result have one type.
enum class Op : std::uint8_t {
  // clang-format off
  Constant,  ///< `bits` in every lane.
  Variable,
  LocalId,  ///< `i32`: the thread's place in its workgroup, along axis `bits`.
  GroupId,  ///< `i32`: the workgroup's place in the grid, along axis `bits`.
  Load,     ///< From a read-only `buffer`; the operands are an `Access`'s index and predicate.

  Broadcast,  ///< A scalar in every lane.
  Ramp,       ///< base, base + stride, … from two scalar integers.
  Concat,     ///< The lanes of its operands, in order.
  Slice,      ///< The result's count of lanes, from lane `bits` on.

  Cast,     ///< Between any scalar types, keeping the lanes.
  Bitcast,  ///< The same bytes, little-endian, as another type without `bool`; the lanes may differ.

  /// Conditions are `bool` or integers of any type, each its own; non-zero is true. The result is `bool`.
  LogicalAnd, LogicalOr, LogicalNot,
  Select,  ///< A condition, scalar or lane by lane, then two values.
  /// Two integers of any types, by value; two floats of any types; or two `bool`s. The result is `bool`.
  Equal, NotEqual, Less, LessEqual,

  BitAnd, BitOr, BitXor, BitNot,  ///< Integers or `bool`s.
  ShiftLeft, ShiftRight,          ///< The count has any integer type.
  Popcount, Clz,
  Negate, Abs, Sign, Add, Sub, Mul, FloorDiv, Mod, Min, Max,
  Div,  ///< Floats only.
  Fma,  ///< Floats: a * b + c, rounded once where the target can. Nothing else is ever fused.
  Round, Floor, Ceil, Trunc,
  IsNan, IsInf, IsFinite,  ///< The result is `bool`.
  Sqrt, Rsqrt, Exp, Exp2, Expm1, Log, Log2, Log1p, Sin, Cos, Tan, Asin, Acos, Atan, Atan2, Tanh, Sigmoid, Erf, Pow,

  // What the APIs offer directly. Passes make these, and only on operands for which they are defined.
  NativeDiv, NativeRem,  ///< Integers, with a >= 0 and b > 0.
  NativeShiftLeft, NativeShiftRight,  ///< A count of the value's type, below its width.
  NativeMin, NativeMax,               ///< Floats; the result is unspecified if either is NaN.
  NativeFloatToInt,                   ///< Toward zero; an unspecified value if out of range.
  NativeExp2, NativeLog2, NativeSqrt, NativeRsqrt, NativeReciprocal,  ///< `f32`, at the driver's fast accuracy.
  UnpackF16,  ///< `u32` × n to `f32` × 2n, exactly.
  PackF16,    ///< `f32` × 2n to `u32` × n; needs `Target::exact_f16_conversion`.
  PackBf16,   ///< The same for `bf16`, where a NaN may become any other; needs PTX from sm_80 on.
  MulSubF16, MulSubBf16,  ///< a * b - c, rounded once, on the pair in each `u32`; see `computes_in_pairs`.

  // Masks stand for `bool` vectors where a target has none: signed integer vectors with all bits set for true.
  MaskEqual, MaskNotEqual, MaskLess, MaskLessEqual,  ///< Vectors of one type, to a mask as wide.
  MaskSelect,                                        ///< A mask as wide as the two values.
  // clang-format on
};

/// The operands that an operation takes, and the type that it gives them.
enum class Typing : std::uint8_t {
  Stated,  ///< The operands do not decide the type: leaves, loads, casts, `Broadcast`, `Ramp`, `Slice`.
  Concat,
  Logical,
  Select,
  Comparison,
  Bitwise,
  Shift,
  Integer,
  Number,
  Float,
  FloatTest,
  F32,
  Words,
  UnpackF16,
  PackF16,
  MaskComparison,
  MaskSelect,
};

struct OpInfo {
  Op op;
  std::string_view name;
  int arity;  ///< -1 for any count above 0.
  Typing typing;
};

constexpr int op_count = static_cast<int>(Op::MaskSelect) + 1;

const OpInfo& info_of(Op op);

/// Lane i of the result depends on lane i of the operands alone, or on a scalar condition.
bool is_lanewise(Op op);

/// As the text form spells it: the enumerator in snake case ("floor_div").
std::string_view name_of(Op op);
std::optional<Op> parse_op(std::string_view name);

}  // namespace lanecast::ir
