#include "ir/op.h"

#include <array>

namespace lanecast::ir {
namespace {

constexpr std::array<OpInfo, op_count> table = {{
    {Op::Constant, "constant", 0, Typing::Stated},
    {Op::Variable, "variable", 0, Typing::Stated},
    {Op::LocalId, "local_id", 0, Typing::Stated},
    {Op::GroupId, "group_id", 0, Typing::Stated},
    {Op::Load, "load", 2, Typing::Stated},
    {Op::Broadcast, "broadcast", 1, Typing::Stated},
    {Op::Ramp, "ramp", 2, Typing::Stated},
    {Op::Concat, "concat", -1, Typing::Concat},
    {Op::Slice, "slice", 1, Typing::Stated},
    {Op::Cast, "cast", 1, Typing::Stated},
    {Op::Bitcast, "bitcast", 1, Typing::Stated},
    {Op::LogicalAnd, "logical_and", 2, Typing::Logical},
    {Op::LogicalOr, "logical_or", 2, Typing::Logical},
    {Op::LogicalNot, "logical_not", 1, Typing::Logical},
    {Op::Select, "select", 3, Typing::Select},
    {Op::Equal, "equal", 2, Typing::Comparison},
    {Op::NotEqual, "not_equal", 2, Typing::Comparison},
    {Op::Less, "less", 2, Typing::Comparison},
    {Op::LessEqual, "less_equal", 2, Typing::Comparison},
    {Op::BitAnd, "bit_and", 2, Typing::Bitwise},
    {Op::BitOr, "bit_or", 2, Typing::Bitwise},
    {Op::BitXor, "bit_xor", 2, Typing::Bitwise},
    {Op::BitNot, "bit_not", 1, Typing::Bitwise},
    {Op::ShiftLeft, "shift_left", 2, Typing::Shift},
    {Op::ShiftRight, "shift_right", 2, Typing::Shift},
    {Op::Popcount, "popcount", 1, Typing::Integer},
    {Op::Clz, "clz", 1, Typing::Integer},
    {Op::Negate, "negate", 1, Typing::Number},
    {Op::Abs, "abs", 1, Typing::Number},
    {Op::Sign, "sign", 1, Typing::Number},
    {Op::Add, "add", 2, Typing::Number},
    {Op::Sub, "sub", 2, Typing::Number},
    {Op::Mul, "mul", 2, Typing::Number},
    {Op::FloorDiv, "floor_div", 2, Typing::Number},
    {Op::Mod, "mod", 2, Typing::Number},
    {Op::Min, "min", 2, Typing::Number},
    {Op::Max, "max", 2, Typing::Number},
    {Op::Div, "div", 2, Typing::Float},
    {Op::Fma, "fma", 3, Typing::Float},
    {Op::Round, "round", 1, Typing::Float},
    {Op::Floor, "floor", 1, Typing::Float},
    {Op::Ceil, "ceil", 1, Typing::Float},
    {Op::Trunc, "trunc", 1, Typing::Float},
    {Op::IsNan, "is_nan", 1, Typing::FloatTest},
    {Op::IsInf, "is_inf", 1, Typing::FloatTest},
    {Op::IsFinite, "is_finite", 1, Typing::FloatTest},
    {Op::Sqrt, "sqrt", 1, Typing::Float},
    {Op::Rsqrt, "rsqrt", 1, Typing::Float},
    {Op::Exp, "exp", 1, Typing::Float},
    {Op::Exp2, "exp2", 1, Typing::Float},
    {Op::Expm1, "expm1", 1, Typing::Float},
    {Op::Log, "log", 1, Typing::Float},
    {Op::Log2, "log2", 1, Typing::Float},
    {Op::Log1p, "log1p", 1, Typing::Float},
    {Op::Sin, "sin", 1, Typing::Float},
    {Op::Cos, "cos", 1, Typing::Float},
    {Op::Tan, "tan", 1, Typing::Float},
    {Op::Asin, "asin", 1, Typing::Float},
    {Op::Acos, "acos", 1, Typing::Float},
    {Op::Atan, "atan", 1, Typing::Float},
    {Op::Atan2, "atan2", 2, Typing::Float},
    {Op::Tanh, "tanh", 1, Typing::Float},
    {Op::Sigmoid, "sigmoid", 1, Typing::Float},
    {Op::Erf, "erf", 1, Typing::Float},
    {Op::Pow, "pow", 2, Typing::Float},
    {Op::NativeDiv, "native_div", 2, Typing::Integer},
    {Op::NativeRem, "native_rem", 2, Typing::Integer},
    {Op::NativeShiftLeft, "native_shift_left", 2, Typing::Integer},
    {Op::NativeShiftRight, "native_shift_right", 2, Typing::Integer},
    {Op::NativeMin, "native_min", 2, Typing::Float},
    {Op::NativeMax, "native_max", 2, Typing::Float},
    {Op::NativeFloatToInt, "native_float_to_int", 1, Typing::Stated},
    {Op::NativeExp2, "native_exp2", 1, Typing::F32},
    {Op::NativeLog2, "native_log2", 1, Typing::F32},
    {Op::NativeSqrt, "native_sqrt", 1, Typing::F32},
    {Op::NativeRsqrt, "native_rsqrt", 1, Typing::F32},
    {Op::NativeReciprocal, "native_reciprocal", 1, Typing::F32},
    {Op::UnpackF16, "unpack_f16", 1, Typing::UnpackF16},
    {Op::PackF16, "pack_f16", 1, Typing::PackF16},
    {Op::PackBf16, "pack_bf16", 1, Typing::PackF16},
    {Op::MulSubF16, "mul_sub_f16", 3, Typing::Words},
    {Op::MulSubBf16, "mul_sub_bf16", 3, Typing::Words},
    {Op::MaskEqual, "mask_equal", 2, Typing::MaskComparison},
    {Op::MaskNotEqual, "mask_not_equal", 2, Typing::MaskComparison},
    {Op::MaskLess, "mask_less", 2, Typing::MaskComparison},
    {Op::MaskLessEqual, "mask_less_equal", 2, Typing::MaskComparison},
    {Op::MaskSelect, "mask_select", 3, Typing::MaskSelect},
}};

constexpr bool in_order() {
  for (int place = 0; place < op_count; ++place) {
    if (table[place].op != static_cast<Op>(place)) return false;
  }
  return true;
}
static_assert(in_order(), "the table lists every operation, in the order of the enumeration");

}  // namespace

const OpInfo& info_of(Op op) { return table[static_cast<int>(op)]; }

bool is_lanewise(Op op) {
  switch (info_of(op).typing) {
    case Typing::Stated: return op == Op::Cast || op == Op::NativeFloatToInt;
    case Typing::Concat:
    case Typing::UnpackF16:
    case Typing::PackF16: return false;
    default: return true;
  }
}

std::string_view name_of(Op op) { return info_of(op).name; }

std::optional<Op> parse_op(std::string_view name) {
  for (const OpInfo& info : table) {
    if (info.name == name) return info.op;
  }
  return std::nullopt;
}

}  // namespace lanecast::ir
