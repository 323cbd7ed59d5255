#include "frontend/literal.h"

#include <algorithm>
#include <functional>

#include "support/fail.h"

namespace lanecast::frontend {
namespace {

constexpr int kBits = 128;

/// The low 128 bits of the two's complement. The sign stands for all the bits above.
Magnitude low_bits(const Literal& a) { return a.is_negative() ? -a.magnitude() : a.magnitude(); }

Literal negate(const Literal& a) { return Literal::integer(a.magnitude(), !a.is_negative()); }

bool less(const Literal& a, const Literal& b) {
  if (a.is_negative() != b.is_negative()) return a.is_negative();
  return a.is_negative() ? b.magnitude() < a.magnitude() : a.magnitude() < b.magnitude();
}

std::optional<Literal> add(const Literal& a, const Literal& b) {
  if (a.is_negative() != b.is_negative()) {
    return a.magnitude() >= b.magnitude() ? Literal::integer(a.magnitude() - b.magnitude(), a.is_negative())
                                          : Literal::integer(b.magnitude() - a.magnitude(), b.is_negative());
  }
  if (a.magnitude() > ~b.magnitude()) return std::nullopt;
  return Literal::integer(a.magnitude() + b.magnitude(), a.is_negative());
}

std::optional<Literal> multiply(const Literal& a, const Literal& b) {
  if (!a.is_zero() && b.magnitude() > ~Magnitude{0} / a.magnitude()) return std::nullopt;
  return Literal::integer(a.magnitude() * b.magnitude(), a.is_negative() != b.is_negative());
}

Literal floor_divide(const Literal& a, const Literal& b) {
  if (b.is_zero()) return {};
  const bool negative = a.is_negative() != b.is_negative();
  const bool rounds = negative && a.magnitude() % b.magnitude() != 0;
  return Literal::integer(a.magnitude() / b.magnitude() + (rounds ? 1 : 0), negative);
}

Literal floor_modulo(const Literal& a, const Literal& b) {
  if (b.is_zero()) return {};
  const Magnitude rest = a.magnitude() % b.magnitude();
  const bool flips = rest != 0 && a.is_negative() != b.is_negative();
  return Literal::integer(flips ? b.magnitude() - rest : rest, b.is_negative());
}

template <typename Combine>
std::optional<Literal> bitwise(const Literal& a, const Literal& b, Combine combine) {
  const Magnitude bits = combine(low_bits(a), low_bits(b));
  if (combine(int{a.is_negative()}, int{b.is_negative()}) == 0) return Literal::integer(bits);
  return bits == 0 ? std::nullopt : std::optional(Literal::integer(-bits, true));
}

std::optional<Literal> shift(Op op, const Literal& a, const Literal& count) {
  if (count.is_negative() || count.magnitude() >= kBits) {
    if (op == Op::ShiftRight) return Literal::integer(a.is_negative() ? 1 : 0, true);
    return count.is_negative() || a.is_zero() ? std::optional(Literal()) : std::nullopt;
  }
  const Literal scale = Literal::integer(Magnitude{1} << count.magnitude());
  return op == Op::ShiftLeft ? multiply(a, scale) : floor_divide(a, scale);
}

}  // namespace

Literal Literal::integer(Magnitude magnitude, bool negative) {
  Literal result;
  result.magnitude_ = magnitude;
  result.negative_ = negative && magnitude != 0;
  return result;
}

Literal Literal::real(double value) {
  Literal result;
  result.real_ = value;
  result.is_real_ = true;
  return result;
}

Literal Literal::from_bits(ScalarType type, std::uint64_t bits) {
  if (is_float(type)) return real(float_value(type, bits));
  const WideInt value = integer_value(type, bits);
  return integer(value < 0 ? -value : value, value < 0);
}

double Literal::to_real() const { return is_real_ ? real_ : static_cast<double>(magnitude_) * (negative_ ? -1 : 1); }

WideInt Literal::saturated() const {
  const auto held = static_cast<WideInt>(std::min(magnitude_, Magnitude{1} << 64));
  return negative_ ? -held : held;
}

std::uint64_t Literal::cast_to(ScalarType type) const {
  if (is_real_) return convert_bits(ScalarType::F64, type, float_bits(ScalarType::F64, real_));
  if (type == ScalarType::Bool) return is_zero() ? 0 : 1;
  if (is_integer(type)) return integer_bits(type, static_cast<std::uint64_t>(low_bits(*this)));
  if (type != ScalarType::F32) return float_bits(type, to_real());
  return float_bits(type, static_cast<float>(magnitude_) * (negative_ ? -1.0F : 1.0F));
}

std::string Literal::to_string() const {
  if (is_real_) return format_scalar(ScalarType::F64, cast_to(ScalarType::F64));
  return fmt::format("{}{}", negative_ ? "-" : "", magnitude_);
}

std::optional<Literal> fold_integers(Op op, const Literal& a, const Literal& b) {
  const auto truth = [](bool value) { return Literal::integer(value ? 1 : 0); };
  switch (op) {
    case Op::Negate: return negate(a);
    case Op::Abs: return Literal::integer(a.magnitude());
    case Op::Sign: return Literal::integer(a.is_zero() ? 0 : 1, a.is_negative());
    case Op::Not: return add(negate(a), Literal::integer(1, true));
    case Op::Add: return add(a, b);
    case Op::Sub: return add(a, negate(b));
    case Op::Mul: return multiply(a, b);
    case Op::FloorDiv: return floor_divide(a, b);
    case Op::Mod: return floor_modulo(a, b);
    case Op::Min: return less(b, a) ? b : a;
    case Op::Max: return less(a, b) ? b : a;
    case Op::BitAnd: return bitwise(a, b, std::bit_and<>());
    case Op::BitOr: return bitwise(a, b, std::bit_or<>());
    case Op::BitXor: return bitwise(a, b, std::bit_xor<>());
    case Op::ShiftLeft:
    case Op::ShiftRight: return shift(op, a, b);
    case Op::Equal: return truth(!less(a, b) && !less(b, a));
    case Op::NotEqual: return truth(less(a, b) || less(b, a));
    case Op::Less: return truth(less(a, b));
    case Op::LessEqual: return truth(!less(b, a));
    default: bug("an operation does not fold on integers");
  }
}

}  // namespace lanecast::frontend
