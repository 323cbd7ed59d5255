#include "ir/evaluate.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "ir/facts.h"

namespace lanecast::ir {
namespace {

using Bits = std::uint64_t;

/// What a `Native` operation gives outside its domain, cut to the width of the type.
Bits rubbish(ScalarType type) { return Bits{0x5a5a5a5a5a5a5a5a} >> (64 - bit_width(type)); }

/// Processors disagree about the sign and payload of a NaN that they make, and folded constants must not.
Bits rounded(ScalarType type, double value) {
  return float_bits(type, std::isnan(value) ? std::numeric_limits<double>::quiet_NaN() : value);
}

template <typename Number>
bool compare(Op op, Number a, Number b) {
  switch (op) {
    case Op::Equal:
    case Op::MaskEqual: return a == b;
    case Op::NotEqual:
    case Op::MaskNotEqual: return a != b;
    case Op::Less:
    case Op::MaskLess: return a < b;
    default: return a <= b;
  }
}

WideInt integer_result(Op op, ScalarType type, WideInt a, WideInt b) {
  const int width = bit_width(type);
  const bool valid_count = b >= 0 && b < width;
  const auto outside = static_cast<WideInt>(rubbish(type));
  switch (op) {
    case Op::LogicalAnd: return a != 0 && b != 0;
    case Op::LogicalOr: return a != 0 || b != 0;
    case Op::LogicalNot: return a == 0;
    case Op::BitAnd: return a & b;
    case Op::BitOr: return a | b;
    case Op::BitXor: return a ^ b;
    case Op::BitNot: return type == ScalarType::Bool ? 1 - a : ~a;
    case Op::ShiftLeft: return valid_count ? a << b : 0;
    case Op::ShiftRight: return a >> (valid_count ? b : width);
    case Op::NativeShiftLeft: return valid_count ? a << b : outside;
    case Op::NativeShiftRight: return valid_count ? a >> b : outside;
    case Op::Popcount: return std::popcount(integer_bits(type, a));
    case Op::Clz: return std::countl_zero(integer_bits(type, a)) - (64 - width);
    case Op::Negate: return -a;
    case Op::Abs: return a < 0 ? -a : a;
    case Op::Sign: return std::clamp<WideInt>(a, -1, 1);
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return static_cast<Bits>(a) * static_cast<Bits>(b);
    case Op::FloorDiv: return floor_divide(a, b);
    case Op::Mod: return b == 0 ? 0 : a - b * floor_divide(a, b);
    case Op::NativeDiv: return a >= 0 && b > 0 ? a / b : outside;
    case Op::NativeRem: return a >= 0 && b > 0 ? a % b : outside;
    case Op::Min: return std::min(a, b);
    case Op::Max: return std::max(a, b);
    default: return outside;
  }
}

template <typename Real>
Real floor_remainder(Real a, Real b) {
  const Real remainder = std::fmod(a, b);
  if (remainder == 0) return std::copysign(Real{0}, b);
  return (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

/// The quotient that goes with that remainder. It is nearly whole, but for the roundings on the way.
template <typename Real>
Real floor_quotient(Real a, Real b) {
  if (b == 0) return a / b;
  const Real remainder = std::fmod(a, b);
  const Real quotient = (a - remainder) / b - (remainder != 0 && (remainder < 0) != (b < 0) ? 1 : 0);
  if (quotient == 0) return std::copysign(Real{0}, a / b);
  const Real floor = std::floor(quotient);
  return quotient - floor > Real{0.5} ? floor + 1 : floor;
}

/// Rounding the `f64` result of one basic operation again, to a narrower type, gives the correctly rounded one.
double float_result(Op op, ScalarType type, double a, double b, double c) {
  const bool wide = type == ScalarType::F64;
  switch (op) {
    case Op::Sign: return a > 0 ? 1 : a < 0 ? -1 : a;
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::Div: return a / b;
    case Op::FloorDiv:
      return wide ? floor_quotient(a, b) : floor_quotient(static_cast<float>(a), static_cast<float>(b));
    case Op::Mod: return wide ? floor_remainder(a, b) : floor_remainder(static_cast<float>(a), static_cast<float>(b));
    case Op::Min: return a < b || std::isnan(a) || (a == b && std::signbit(a)) ? a : b;
    case Op::Max: return a > b || std::isnan(a) || (a == b && std::signbit(b)) ? a : b;
    case Op::NativeMin: return std::isunordered(a, b) ? 90 : std::min(a, b);
    case Op::NativeMax: return std::isunordered(a, b) ? 90 : std::max(a, b);
    case Op::Fma:
      return wide ? std::fma(a, b, c) : std::fma(static_cast<float>(a), static_cast<float>(b), static_cast<float>(c));
    case Op::Round: return std::nearbyint(a);
    case Op::Floor: return std::floor(a);
    case Op::Ceil: return std::ceil(a);
    case Op::Trunc: return std::trunc(a);
    case Op::Sqrt:
    case Op::NativeSqrt: return std::sqrt(a);
    case Op::Rsqrt:
    case Op::NativeRsqrt: return 1 / std::sqrt(a);
    case Op::NativeReciprocal: return 1 / a;
    case Op::Exp: return std::exp(a);
    case Op::Exp2:
    case Op::NativeExp2: return std::exp2(a);
    case Op::Expm1: return std::expm1(a);
    case Op::Log: return std::log(a);
    case Op::Log2:
    case Op::NativeLog2: return std::log2(a);
    case Op::Log1p: return std::log1p(a);
    case Op::Sin: return std::sin(a);
    case Op::Cos: return std::cos(a);
    case Op::Tan: return std::tan(a);
    case Op::Asin: return std::asin(a);
    case Op::Acos: return std::acos(a);
    case Op::Atan: return std::atan(a);
    case Op::Atan2: return std::atan2(a, b);
    case Op::Tanh: return std::tanh(a);
    case Op::Sigmoid: return 1 / (1 + std::exp(-a));
    case Op::Erf: return std::erf(a);
    default: return a == 1 || b == 0 ? 1 : std::pow(a, b);  // Also beside a signalling NaN.
  }
}

Bits float_lane(Op op, ScalarType from, ScalarType to, Bits a, Bits b, Bits c) {
  const Bits sign = Bits{1} << (bit_width(from) - 1);
  const double value = float_value(from, a);
  switch (op) {
    case Op::Negate: return a ^ sign;
    case Op::Abs: return a & ~sign;
    case Op::IsNan: return std::isnan(value) ? 1 : 0;
    case Op::IsInf: return std::isinf(value) ? 1 : 0;
    case Op::IsFinite: return std::isfinite(value) ? 1 : 0;
    case Op::NativeFloatToInt: {
      const bool fits = std::trunc(value) >= static_cast<double>(lowest_value(to)) &&
                        std::trunc(value) < static_cast<double>(highest_value(to) + 1);
      return fits ? convert_bits(from, to, a) : rubbish(to);
    }
    default: return rounded(to, float_result(op, to, value, float_value(from, b), float_value(from, c)));
  }
}

Bits multiply_subtract_pairs(ScalarType half, Bits a, Bits b, Bits c) {
  Bits word = 0;
  for (const int shift : {0, 16}) {
    const auto value = [&](Bits pair) { return float_value(half, pair >> shift & 0xffff); };
    word |= rounded(half, std::fma(value(a), value(b), -value(c))) << shift;
  }
  return word;
}

Bits evaluate_lane(const NodeKey& node, std::span<const Lanes> operands, int lane) {
  const ScalarType type = node.type.scalar;
  const ScalarType first = node.operands.front()->type.scalar;
  const ScalarType last = node.operands.back()->type.scalar;
  const std::size_t count = node.operands.size();
  const Bits a = operands[0][node.operands[0]->type.lanes == 1 ? 0 : lane];
  const Bits b = count > 1 ? operands[1][lane] : 0;
  const Bits c = count > 2 ? operands[2][lane] : 0;
  switch (info_of(node.op).typing) {
    case Typing::Select: return a != 0 ? b : c;
    case Typing::MaskSelect: return integer_value(first, a) < 0 ? b : c;
    case Typing::Words:
      return multiply_subtract_pairs(node.op == Op::MulSubF16 ? ScalarType::F16 : ScalarType::BF16, a, b, c);
    case Typing::Comparison:
    case Typing::MaskComparison: {
      const bool holds = is_float(first) ? compare(node.op, float_value(first, a), float_value(last, b))
                                         : compare(node.op, integer_value(first, a), integer_value(last, b));
      return integer_bits(type, holds ? -1 : 0);
    }
    default: break;
  }
  if (node.op == Op::Cast) return first == type ? a : convert_bits(first, type, a);
  if (is_float(first)) return float_lane(node.op, first, type, a, b, c);
  return integer_bits(type, integer_result(node.op, type, integer_value(first, a), integer_value(last, b)));
}

/// The same bytes, cut into lanes of another size.
Lanes regroup(const Lanes& value, std::size_t from_size, std::size_t to_size, int to_lanes) {
  Lanes result = {};
  for (std::size_t byte = 0; byte < to_size * to_lanes; ++byte) {
    result[byte / to_size] |= (value[byte / from_size] >> byte % from_size * 8 & 0xff) << byte % to_size * 8;
  }
  return result;
}

Lanes convert(Lanes value, ScalarType from, ScalarType to, int lanes) {
  for (int lane = 0; lane < lanes; ++lane) value[lane] = convert_bits(from, to, value[lane]);
  return value;
}

}  // namespace

Lanes evaluate(const NodeKey& node, std::span<const Lanes> operands) {
  const auto [type, lanes] = node.type;
  Lanes result = {};
  switch (node.op) {
    case Op::Constant: std::fill_n(result.begin(), lanes, node.bits); break;
    case Op::Broadcast: std::fill_n(result.begin(), lanes, operands[0][0]); break;
    case Op::Slice: std::copy_n(operands[0].begin() + node.bits, lanes, result.begin()); break;
    case Op::Ramp:
      for (int lane = 0; lane < lanes; ++lane)
        result[lane] = integer_bits(type, operands[0][0] + operands[1][0] * lane);
      break;
    case Op::Concat: {
      auto end = result.begin();
      for (std::size_t part = 0; part < node.operands.size(); ++part) {
        end = std::copy_n(operands[part].begin(), node.operands[part]->type.lanes, end);
      }
      break;
    }
    case Op::Bitcast: return regroup(operands[0], size_of(node.operands[0]->type.scalar), size_of(type), lanes);
    case Op::UnpackF16: return convert(regroup(operands[0], 4, 2, lanes), ScalarType::F16, ScalarType::F32, lanes);
    case Op::PackF16: return regroup(convert(operands[0], ScalarType::F32, ScalarType::F16, 2 * lanes), 2, 4, lanes);
    case Op::PackBf16: return regroup(convert(operands[0], ScalarType::F32, ScalarType::BF16, 2 * lanes), 2, 4, lanes);
    default:
      for (int lane = 0; lane < lanes; ++lane) result[lane] = evaluate_lane(node, operands, lane);
  }
  return result;
}

}  // namespace lanecast::ir
