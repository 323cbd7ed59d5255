// Operands are spelled in statements of their own, left to right: spelling defines helpers, whose order must not
// depend on the C++ compiler.

#include <string>
#include <string_view>
#include <vector>

#include "codegen_opencl/printer.h"
#include "ir/build.h"
#include "ir/needs.h"
#include "support/driver_faults.h"
#include "support/fail.h"

namespace lanecast::codegen_opencl {
namespace {

using ir::Expr;
using ir::Op;
using ir::Type;

Type unsigned_form(Type type) { return type.with_scalar(unsigned_type(bit_width(type.scalar))); }

bool is_ring_arithmetic(Op op) { return op == Op::Add || op == Op::Sub || op == Op::Mul || op == Op::Negate; }

/// Signed overflow is undefined in OpenCL C, so this must be done unsigned. Narrow scalars are computed as `int`.
bool overflows(Expr expr) {
  return is_ring_arithmetic(expr->op) && expr->may_wrap && is_signed(expr->type.scalar) &&
         !is_narrow_scalar(expr->type);
}

bool is_computed_unsigned(Expr expr) {
  return overflows(expr) || (expr->op == Op::Abs && is_signed(expr->type.scalar));
}

/// A cast reads better than `as_int`, but only scalars have one.
Text with_other_sign(Type from, Type to, const Text& value) {
  return to.lanes == 1 && from != to ? cast_scalar(to.scalar, value) : reinterpret(from, to, value);
}

class ExpressionPrinter {
 public:
  explicit ExpressionPrinter(Printer& printer) : printer_(printer) {}

  Text spell(Expr expr) {
    const Type type = expr->type;
    switch (expr->op) {
      case Op::Constant: return literal(type, expr->bits);
      case Op::Variable: return {printer_.name(expr->variable)};
      case Op::LocalId: return {fmt::format("(int)get_local_id({})", expr->bits), Precedence::Unary};
      case Op::GroupId: return group_id(expr->bits);
      case Op::Load: return load(expr, type);

      case Op::Broadcast:
      case Op::Concat: return vector_literal(expr);
      case Op::Slice: return slice(expr);
      case Op::Cast:
      case Op::NativeFloatToInt:
      case Op::Bitcast: return conversion(expr);

      case Op::LogicalAnd: return binary(expr, "&&", Precedence::Logical);
      case Op::LogicalOr: return binary(expr, "||", Precedence::Logical);
      case Op::LogicalNot: return prefix("!", spell(expr->operands[0]));
      case Op::Select: return choice(expr);
      case Op::MaskSelect: return choice_by_mask(expr);
      case Op::Equal:
      case Op::MaskEqual: return comparison(expr, "==", "==");
      case Op::NotEqual:
      case Op::MaskNotEqual: return comparison(expr, "!=", "!=");
      case Op::Less:
      case Op::MaskLess: return comparison(expr, "<", ">");
      case Op::LessEqual:
      case Op::MaskLessEqual: return comparison(expr, "<=", ">=");

      case Op::BitAnd: return binary(expr, "&", Precedence::Bitwise);
      case Op::BitOr: return binary(expr, "|", Precedence::Bitwise);
      case Op::BitXor: return binary(expr, "^", Precedence::Bitwise);
      case Op::BitNot: return narrowed(type, prefix("~", spell(expr->operands[0])), is_unsigned(type.scalar));
      case Op::NativeShiftLeft: return narrowed(type, shift(expr, "<<"), true);
      case Op::NativeShiftRight: return narrowed(type, shift(expr, ">>"), false);
      case Op::Negate:
      case Op::Add:
      case Op::Sub:
      case Op::Mul: return ring_arithmetic(expr);
      case Op::Div:
      case Op::NativeDiv: return binary(expr, "/", Precedence::Product);
      case Op::NativeRem: return binary(expr, "%", Precedence::Product);
      case Op::Abs: return magnitude(expr);
      case Op::Fma: return call(printer_.target().fused_multiply_add ? "fma" : "mad", expr->operands);

      case Op::Popcount:
      case Op::Clz:
      case Op::Floor:
      case Op::Ceil:
      case Op::Trunc:
      case Op::Sqrt: return call(name_of(expr->op), expr->operands);
      case Op::Min:
      case Op::Max: return call(min_max_function(printer_, expr->op, type), expr->operands);
      case Op::Round: return call("rint", expr->operands);
      case Op::IsNan: return call("isnan", expr->operands);
      case Op::IsInf: return call("isinf", expr->operands);
      case Op::NativeMin: return call("fmin", expr->operands);
      case Op::NativeMax: return call("fmax", expr->operands);
      case Op::NativeExp2:
      case Op::NativeLog2:
      case Op::NativeSqrt:
      case Op::NativeRsqrt:
      case Op::NativeReciprocal: return call(native_maths_function(printer_, expr->op, type.lanes), expr->operands);
      case Op::UnpackF16: return call(unpack_f16_function(printer_, type.lanes / 2), expr->operands);
      case Op::PackF16: return call(pack_halves_function(printer_, ScalarType::F16, type.lanes), expr->operands);
      case Op::PackBf16: return call(pack_halves_function(printer_, ScalarType::BF16, type.lanes), expr->operands);
      case Op::MulSubF16:
        return call(multiply_subtract_function(printer_, ScalarType::F16, type.lanes), expr->operands);
      case Op::MulSubBf16:
        return call(multiply_subtract_function(printer_, ScalarType::BF16, type.lanes), expr->operands);
      default: break;
    }
    const ir::Routine* routine = find_routine(printer_.module(), expr);
    if (routine == nullptr) bug("{} reached the OpenCL C emitter", name_of(expr->op));
    return call(routine_function(printer_, *routine), expr->operands);
  }

 private:
  /// The runtime cuts a long launch into pieces, each with a global offset, which `get_group_id` ignores.
  Text group_id(std::uint64_t axis) const {
    const int threads = printer_.kernel().workgroup[axis];
    if (threads == 1) return {fmt::format("(int)get_global_id({})", axis), Precedence::Unary};
    return {fmt::format("(int)(get_group_id({0}) + get_global_offset({0}) / {1})", axis, threads), Precedence::Unary};
  }

  Text load(Expr node, Type wanted) {
    return spell_load(printer_, {node->buffer, node->operands[0], node->operands[1]}, node->type.lanes, wanted);
  }

  Text call(std::string_view function, const std::vector<Expr>& arguments) {
    std::string list;
    for (const Expr argument : arguments) {
      list += (list.empty() ? "" : ", ") + exactly(argument->type, spell(argument)).code;
    }
    return {fmt::format("{}({})", function, list)};
  }

  Text vector_literal(Expr expr) {
    const Expr first = expr->operands[0];
    if (expr->type == first->type) return spell(first);
    std::string list;
    for (const Expr part : expr->operands) {
      // NVIDIA's compiler merges such a bare swizzle into the vector before it, and crashes if that is a constant.
      const bool is_merged = part->op == Op::Slice && part->operands[0]->type == expr->type && first->type.lanes > 1;
      const std::string code = spell(part).code;
      list += list.empty() ? code : is_merged ? ", (" + code + ")" : ", " + code;
    }
    return {fmt::format("({})({})", type_name(expr->type), list), Precedence::Unary};
  }

  Text slice(Expr expr) {
    const Text whole = spell(expr->operands[0]);
    if (expr->type == expr->operands[0]->type) return whole;
    return swizzle(whole, static_cast<int>(expr->bits), expr->type.lanes);
  }

  Text conversion(Expr expr) {
    const Expr operand = expr->operands[0];
    const Type to = expr->type;
    if (is_computed_unsigned(operand) && to == unsigned_form(operand->type)) return unsigned_view(operand);
    if (expr->op == Op::Bitcast) {
      return operand->op == Op::Load ? load(operand, to) : reinterpret(operand->type, to, spell(operand));
    }
    return to == operand->type ? spell(operand) : convert(to, spell(operand));
  }

  Text choice(Expr expr) {
    const Text condition = spell(expr->operands[0]);
    const Text if_true = spell(expr->operands[1]);
    return narrowed(expr->type, conditional(condition, if_true, spell(expr->operands[2])), false);
  }

  Text choice_by_mask(Expr expr) {
    const Expr mask = expr->operands[0];
    if (!printer_.target().faults.has(DriverFault::ConvertedMasks))
      return call("select", {expr->operands[2], expr->operands[1], mask});
    const Text if_false = spell(expr->operands[2]);
    const Text if_true = spell(expr->operands[1]);
    return {fmt::format("bitselect({}, {}, {})", if_false.code, if_true.code,
                        reinterpret(mask->type, expr->type, spell(mask)).code)};
  }

  /// The result of a C operator, which on narrow scalars is an `int` that may have to be cut back.
  static Text narrowed(Type type, Text value, bool may_exceed) {
    if (!is_narrow_scalar(type)) return value;
    if (may_exceed) return cast_scalar(type.scalar, value);
    value.promoted = true;
    return value;
  }

  /// One side of an operator. A scalar stands for its broadcast if the other side is a real vector.
  Text side(Expr expr, bool beside_vector, bool as_unsigned = false) {
    if (!beside_vector || !is_uniform(expr)) return as_unsigned ? unsigned_view(expr) : spell(expr);
    const Type scalar = (as_unsigned ? unsigned_form(expr->type) : expr->type).with_lanes(1);
    if (expr->op == Op::Constant) return exactly(scalar, literal(scalar, expr->bits));
    return exactly(scalar, side(expr->operands[0], false, as_unsigned));
  }

  Text infix_of(Expr a, std::string_view symbol, Precedence precedence, Expr b, bool as_unsigned = false) {
    const bool vectors = a->type.lanes > 1;
    const Text left = side(a, vectors && !is_uniform(b), as_unsigned);
    // C makes a scalar unsigned beside one that is.
    const bool follows = !vectors && !is_computed_unsigned(b) && b->op != Op::Constant;
    return infix(left, symbol, precedence, side(b, vectors, as_unsigned && !follows));
  }

  Text binary(Expr expr, std::string_view symbol, Precedence precedence) {
    return narrowed(expr->type, infix_of(expr->operands[0], symbol, precedence, expr->operands[1]), false);
  }

  Text comparison(Expr expr, std::string_view symbol, std::string_view mirrored) {
    const Expr a = expr->operands[0];
    const Expr b = expr->operands[1];
    if (a->op == Op::Constant) return infix_of(b, mirrored, Precedence::Comparison, a);
    return infix_of(a, symbol, Precedence::Comparison, b);
  }

  Text shift(Expr expr, std::string_view symbol) {
    const Text value = spell(expr->operands[0]);
    return infix(value, symbol, Precedence::Bitwise, side(expr->operands[1], expr->type.lanes > 1));
  }

  Text ring_operator(Expr expr, bool as_unsigned) {
    const Expr a = expr->operands[0];
    if (expr->op == Op::Negate) return prefix("-", side(a, false, as_unsigned));
    const Expr b = expr->operands[1];
    if (expr->op == Op::Mul) return infix_of(a, "*", Precedence::Product, b, as_unsigned);
    if (expr->op == Op::Sub) return infix_of(a, "-", Precedence::Sum, b, as_unsigned);

    const ScalarType scalar = b->type.scalar;
    const WideInt addend = b->op == Op::Constant && is_signed(scalar) ? integer_value(scalar, b->bits) : 0;
    if (addend >= 0 || addend == lowest_value(scalar)) return infix_of(a, "+", Precedence::Sum, b, as_unsigned);
    const Type type = (as_unsigned ? unsigned_form(b->type) : b->type).with_lanes(1);
    const Text subtrahend = literal(type, integer_bits(type.scalar, -addend));
    return infix(side(a, false, as_unsigned), "-", Precedence::Sum,
                 b->type.lanes > 1 ? exactly(type, subtrahend) : subtrahend);
  }

  Text ring_arithmetic(Expr expr) {
    const Type type = expr->type;
    if (overflows(expr)) return with_other_sign(unsigned_form(type), type, ring_operator(expr, true));
    // The product of two promoted `ushort`s may not fit an `int`.
    if (type == Type{ScalarType::U16} && expr->op == Op::Mul && expr->may_wrap) {
      const Text left = cast_scalar(ScalarType::U32, spell(expr->operands[0]));
      return cast_scalar(type.scalar, infix(left, "*", Precedence::Product, spell(expr->operands[1])));
    }
    return narrowed(type, ring_operator(expr, false), expr->may_wrap);
  }

  /// A signed value's bits as an unsigned one. A chain of wrapping arithmetic stays unsigned throughout.
  Text unsigned_view(Expr expr) {
    const Type type = unsigned_form(expr->type);
    if (overflows(expr)) return ring_operator(expr, true);
    if (expr->op == Op::Abs) return unsigned_magnitude(expr->operands[0]);
    if (expr->op == Op::Constant) return literal(type, expr->bits);
    const bool converts = expr->op == Op::Cast || expr->op == Op::Bitcast;
    if (converts && expr->operands[0]->type == type) return spell(expr->operands[0]);
    return with_other_sign(expr->type, type, spell(expr));
  }

  Text magnitude(Expr expr) {
    if (is_float(expr->type.scalar)) return call("fabs", expr->operands);
    if (is_unsigned(expr->type.scalar)) return spell(expr->operands[0]);
    return reinterpret(unsigned_form(expr->type), expr->type, unsigned_magnitude(expr->operands[0]));
  }

  /// NVIDIA's `abs` of the lowest `short` does not compare equal to 32768, so narrow values are widened first.
  Text unsigned_magnitude(Expr value) {
    if (bit_width(value->type.scalar) >= 32 || value->facts.low > lowest_value(value->type.scalar))
      return call("abs", {value});
    const Text wide = convert(value->type.with_scalar(ScalarType::I32), spell(value));
    return convert(unsigned_form(value->type), {fmt::format("abs({})", wide.code)});
  }

  Printer& printer_;
};

}  // namespace

Text spell(Printer& printer, Expr expr) { return ExpressionPrinter(printer).spell(expr); }

}  // namespace lanecast::codegen_opencl
