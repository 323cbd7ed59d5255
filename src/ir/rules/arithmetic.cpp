// Identities, and the usual form of an index: terms first, and one constant added last, where an address can hold it.

#include <cmath>

#include "ir/facts.h"
#include "ir/rules/rule.h"

namespace lanecast::ir::rules {
namespace {

/// Wrapping arithmetic may always be regrouped, but a new partial sum that wraps would lose what is known.
Expr if_as_tight(Expr node, Expr regrouped) {
  return regrouped->facts.within(low(node), high(node)) ? regrouped : Expr();
}

bool divides(Expr divisor, Expr constant) { return value(divisor) > 0 && value(constant) % value(divisor) == 0; }

/// Of two positive constants.
bool product_fits(Expr a, Expr b) {
  return value(a) > 0 && value(b) > 0 && value(a) <= highest_value(a->type.scalar) / value(b);
}

/// A sum, taken apart as quotient * divisor + rest.
class Division {
 public:
  Division(Expr sum, Expr divisor) : sum_(sum), divisor_(divisor), quotient_(like(sum, 0)), rest_(quotient_) {
    if (value(divisor) > 1) add(sum, false);
  }

  Expr quotient() const { return worthwhile() ? quotient_ + rest_ / divisor_ : Expr(); }
  Expr remainder() const { return worthwhile() ? rest_ % divisor_ : Expr(); }

 private:
  void add(Expr term, bool subtract) {
    const Op op = subtract ? Op::Sub : Op::Add;
    if ((term->op == Op::Add || term->op == Op::Sub) && !term->may_wrap && --budget_ >= 0) {
      add(term->operands[0], subtract);
      add(term->operands[1], subtract != (term->op == Op::Sub));
    } else if (const Expr part = divided(term)) {
      quotient_ = binary(op, quotient_, part);
      found_ = true;
    } else {
      rest_ = binary(op, rest_, term);
      rest_range_.low += subtract ? -high(term) : low(term);
      rest_range_.high += subtract ? -low(term) : high(term);
    }
  }

  Expr divided(Expr term) const {
    if (is_constant(term)) return divides(divisor_, term) ? term / divisor_ : Expr();
    if (term->op != Op::Mul || term->may_wrap || !is_constant(term->operands[1])) return {};
    return divides(divisor_, term->operands[1]) ? term->operands[0] * (term->operands[1] / divisor_) : Expr();
  }

  /// A rest that may be negative, where the sum is not, would need a dearer division.
  bool worthwhile() const {
    return found_ && rest_range_.fits(sum_->type.scalar) && (rest_range_.low >= 0 || low(sum_) < 0);
  }

  Expr sum_;
  Expr divisor_;
  Expr quotient_;
  Expr rest_;
  Facts rest_range_;
  bool found_ = false;
  int budget_ = 16;  ///< Keeps the cost of one rewrite constant.
};

/// The quotient is the same for all values.
bool in_one_period(Expr dividend, Expr divisor) {
  return value(divisor) > 0 &&
         floor_divide(low(dividend), value(divisor)) == floor_divide(high(dividend), value(divisor));
}

/// The mask has every bit that the value can have.
bool covers(Expr mask, Expr operand) {
  if (low(operand) < 0) return false;
  const WideInt ones = value(mask) | ((WideInt{1} << operand->facts.zero_bits) - 1);
  return high(operand) <= (ones & ~(ones + 1));
}

/// Of a power of two, if it is a normal number too; and of 0, by which lavapipe cannot divide as a constant.
Expr exact_reciprocal(Expr dividend, Expr divisor) {
  const double number = float_value(divisor->type.scalar, divisor->bits);
  if (number == 0) return dividend * std::copysign(HUGE_VAL, number);
  const int limit = divisor->type.scalar == ScalarType::F16 ? 14 : 126;
  int exponent = 0;
  if (std::abs(std::frexp(number, &exponent)) != 0.5 || std::abs(exponent - 1) > limit) return {};
  return dividend * (1 / number);
}

bool is_infinity(Expr constant, int sign) {
  return constant->bits == float_bits(constant->type.scalar, sign * HUGE_VAL);
}

constexpr Rule arithmetic_table[] = {
    LANECAST_RULE(Integers, x + 0, x),
    LANECAST_RULE(Integers, (x + c) + d, x + (c + d)),
    LANECAST_RULE(Integers, (c - x) + d, (c + d) - x),
    LANECAST_RULE(Integers, (x - y) + y, x),
    LANECAST_RULE(All, x + -y, x - y),
    LANECAST_RULE_IF(Integers, (x + c) + y, if_as_tight(node, (x + y) + c), !is_constant(y)),
    LANECAST_RULE_IF(Integers, (c - x) + y, if_as_tight(node, (y - x) + c), !is_constant(y)),
    LANECAST_RULE(Integers, (x * c) + (x * d), x*(c + d)),
    LANECAST_RULE_IF(Integers, (x / c) * c + x % c, x, value(c) != 0),
    LANECAST_RULE_IF(Integers, (x / c) * d + (x % c) * e, (x * e), value(c) != 0 && c * e == d),
    LANECAST_RULE_IF(Integers, (y + (x / c) * c) + x % c, y + x, value(c) != 0),

    LANECAST_RULE(All, x - 0, x),
    LANECAST_RULE(Integers, 0 - x, -x),
    LANECAST_RULE(Integers, x - x, 0),
    LANECAST_RULE(Integers, (x + y) - y, x),
    LANECAST_RULE(Integers, x - (x + y), -y),
    LANECAST_RULE(Integers, x - (x - y), y),
    LANECAST_RULE(Integers, (x + y) - (x + z), y - z),
    LANECAST_RULE(All, x - -y, x + y),
    LANECAST_RULE_IF(Integers, x - c, x + -c, is_signed(c->type.scalar) && holds(c, -value(c))),
    LANECAST_RULE_IF(Integers, (x + c) - d, x + (c - d), value(c) >= value(d)),
    LANECAST_RULE(Integers, c - (x + d), (c - d) - x),
    LANECAST_RULE_IF(Integers, (x + c) - y, if_as_tight(node, (x - y) + c), !is_constant(y)),
    LANECAST_RULE_IF(Integers, x - (y + c), if_as_tight(node, (x - y) - c), !is_constant(x)),
    LANECAST_RULE(All, -(-x), x),

    LANECAST_RULE(All, x * 1, x),
    LANECAST_RULE(All, x * -1, -x),
    LANECAST_RULE(Integers, (x * c) * d, x*(c* d)),
    LANECAST_RULE(Integers, (x + c) * d, if_as_tight(node, (x * d) + (c * d))),
    LANECAST_RULE(Floats, call(Op::Div, {x, c}), exact_reciprocal(x, c)),

    LANECAST_RULE(Integers, x / 0, 0),
    LANECAST_RULE(Integers, x / 1, x),
    LANECAST_RULE_IF(Integers, x / y, 0, low(x) >= 0 && high(x) < low(y)),
    LANECAST_RULE(Integers, x / c, Division(x, c).quotient()),
    LANECAST_RULE_IF(Integers, (x / c) / d, x / (c * d), product_fits(c, d)),
    LANECAST_RULE_IF(Integers, exact(x* c) / d, x / (d / c), value(d) > 0 && divides(c, d)),
    LANECAST_RULE_IF(Integers, exact(x* y) / y, x, low(y) > 0),
    LANECAST_RULE_IF(Integers, exact(x + y) / z, x / z, low(z) > 0 && in_one_block(y->facts, x, z)),

    LANECAST_RULE_IF(Integers, x % y, x, low(x) >= 0 && high(x) < low(y)),
    LANECAST_RULE_IF(Integers, x % c, x - like(x, floor_divide(low(x), value(c)) * value(c)), in_one_period(x, c)),
    LANECAST_RULE(Integers, x % c, Division(x, c).remainder()),
    LANECAST_RULE_IF(Integers, (x % c) % d, x % d, value(c) > 0 && divides(d, c)),
    LANECAST_RULE_IF(Integers, exact(x* c) % d, (x % (d / c)) * c, value(d) > 0 && divides(c, d)),
    LANECAST_RULE(Integers, exact(x* y) % y, 0),
    LANECAST_RULE_IF(Integers, exact(x + y) % z, x % z + y, low(z) > 0 && in_one_block(y->facts, x, z)),

    LANECAST_RULE(All, min(x, x), x),
    LANECAST_RULE(All, max(x, x), x),
    LANECAST_RULE_IF(Integers, min(x, y), x, high(x) <= low(y)),
    LANECAST_RULE_IF(Integers, max(x, y), x, low(x) >= high(y)),
    LANECAST_RULE(Integers, min(min(x, c), d), min(x, min(c, d))),
    LANECAST_RULE(Integers, max(max(x, c), d), max(x, max(c, d))),
    LANECAST_RULE_IF(Floats, min(x, c), x, is_infinity(c, 1)),
    LANECAST_RULE_IF(Floats, max(x, c), x, is_infinity(c, -1)),
    LANECAST_RULE_IF(Integers, call(Op::Abs, {x}), x, low(x) >= 0),
    LANECAST_RULE_IF(All, call(Op::Abs, {-x}), call(Op::Abs, {x}), !is_unsigned(x->type.scalar)),
    LANECAST_RULE(All, call(Op::Abs, {call(Op::Abs, {x})}), call(Op::Abs, {x})),

    LANECAST_RULE(All, x& x, x),
    LANECAST_RULE(All, x & -1, x),
    LANECAST_RULE_IF(Integers, x& c, x, covers(c, x)),
    LANECAST_RULE(All, (x & c) & d, x&(c& d)),
    LANECAST_RULE(All, x | x, x),
    LANECAST_RULE(All, x | 0, x),
    LANECAST_RULE(All, x | -1, -1),
    LANECAST_RULE(All, x ^ x, 0),
    LANECAST_RULE(All, x ^ 0, x),
    LANECAST_RULE(All, ~~x, x),
    LANECAST_RULE(All, x << 0, x),
    LANECAST_RULE(All, x >> 0, x),
    LANECAST_RULE(All, call(Op::NativeShiftLeft, {x, 0}), x),
    LANECAST_RULE(All, call(Op::NativeShiftRight, {x, 0}), x),
};

}  // namespace

std::span<const Rule> arithmetic_rules() { return arithmetic_table; }

}  // namespace lanecast::ir::rules
