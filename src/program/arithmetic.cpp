#include "program/arithmetic.h"

#include <algorithm>
#include <cmath>

#include "support/fail.h"
#include "support/scalar.h"

namespace lanecast::frontend {
namespace {

constexpr int kF64Mantissa = 52;

int mantissa_bits(ScalarType type) { return type == ScalarType::F32 ? 23 : type == ScalarType::F16 ? 10 : 7; }

struct Runs {
  std::span<const Cell> a;
  std::span<const Cell> b;
  std::span<Cell> result;

  template <typename Function>
  void map(Function function) const {
    for (std::size_t i = 0; i < result.size(); ++i) result[i] = function(a[i], b[i]);
  }
  template <typename Function>
  void map_signed(Function function) const {
    map([=](Cell x, Cell y) {
      return static_cast<Cell>(function(static_cast<std::int64_t>(x), static_cast<std::int64_t>(y)));
    });
  }
  template <typename Function>
  void map_reals(Function function) const {
    map([=](Cell x, Cell y) { return cell_of(function(real_of(x), real_of(y))); });
  }
  template <typename Function>
  void test_reals(Function function) const {
    map([=](Cell x, Cell y) { return Cell{function(real_of(x), real_of(y))}; });
  }
};

void wrap_all(ScalarType type, std::span<Cell> cells) {
  const int unused = 64 - bit_width(type);
  if (unused == 0) return;
  if (is_signed(type)) {
    for (Cell& cell : cells) cell = static_cast<Cell>(static_cast<std::int64_t>(cell << unused) >> unused);
  } else {
    for (Cell& cell : cells) cell = cell << unused >> unused;
  }
}

Cell floor_divide(std::int64_t a, std::int64_t b) {
  if (b == 0) return 0;
  if (b == -1) return -static_cast<Cell>(a);
  return static_cast<Cell>(a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0));
}

/// The operations whose result depends on the sign. False for the others.
bool compute_signed(Op op, const Runs& runs) {
  using Int = std::int64_t;
  switch (op) {
    case Op::Abs: runs.map([](Cell a, Cell) { return static_cast<Int>(a) < 0 ? -a : a; }); return true;
    case Op::Sign: runs.map_signed([](Int a, Int) { return std::clamp<Int>(a, -1, 1); }); return true;
    case Op::FloorDiv: runs.map_signed([](Int a, Int b) { return floor_divide(a, b); }); return true;
    case Op::Mod: runs.map_signed([](Int a, Int b) { return floor_mod(a, b); }); return true;
    case Op::Min: runs.map_signed([](Int a, Int b) { return std::min(a, b); }); return true;
    case Op::Max: runs.map_signed([](Int a, Int b) { return std::max(a, b); }); return true;
    case Op::ShiftRight: runs.map_signed([](Int a, Int b) { return a >> (b >= 0 && b < 64 ? b : 63); }); return true;
    default: return false;
  }
}

void compute_integers(Op op, ScalarType type, const Runs& runs) {
  if (is_signed(type) && compute_signed(op, runs)) return;
  const int unused = 64 - bit_width(type);
  switch (op) {
    case Op::Not: return runs.map([=](Cell a, Cell) { return type == ScalarType::Bool ? a ^ 1 : ~a; });
    case Op::BitAnd: return runs.map([](Cell a, Cell b) { return a & b; });
    case Op::BitOr: return runs.map([](Cell a, Cell b) { return a | b; });
    case Op::BitXor: return runs.map([](Cell a, Cell b) { return a ^ b; });
    case Op::Negate: return runs.map([](Cell a, Cell) { return -a; });
    case Op::Abs: return runs.map([](Cell a, Cell) { return a; });
    case Op::Sign: return runs.map([](Cell a, Cell) { return Cell{a != 0}; });
    case Op::Add: return runs.map([](Cell a, Cell b) { return a + b; });
    case Op::Sub: return runs.map([](Cell a, Cell b) { return a - b; });
    case Op::Mul: return runs.map([](Cell a, Cell b) { return a * b; });
    case Op::FloorDiv: return runs.map([](Cell a, Cell b) { return b == 0 ? 0 : a / b; });
    case Op::Mod: return runs.map([](Cell a, Cell b) { return b == 0 ? 0 : a % b; });
    case Op::Min: return runs.map([](Cell a, Cell b) { return std::min(a, b); });
    case Op::Max: return runs.map([](Cell a, Cell b) { return std::max(a, b); });
    case Op::ShiftLeft: return runs.map([](Cell a, Cell b) { return b < 64 ? a << b : 0; });
    case Op::ShiftRight: return runs.map([](Cell a, Cell b) { return b < 64 ? a >> b : 0; });
    case Op::Popcount: return runs.map([=](Cell a, Cell) { return std::popcount(a << unused); });
    case Op::Clz: return runs.map([=](Cell a, Cell) { return std::countl_zero(a << unused >> unused) - unused; });
    default: bug("operation {} is not one on integers", static_cast<int>(op));
  }
}

/// Python's `divmod`, in the operands' own type.
template <typename Real>
double divide_reals(Op op, Real a, Real b) {
  const Real rest = std::fmod(a, b);
  if (b == 0) return op == Op::Mod ? rest : a / b;
  const bool crosses = rest != 0 && (rest < 0) != (b < 0);
  if (op == Op::Mod) return crosses ? rest + b : rest == 0 ? std::copysign(Real{0}, b) : rest;
  const Real quotient = (a - rest) / b - (crosses ? 1 : 0);
  if (quotient == 0) return std::copysign(Real{0}, a / b);
  const Real whole = std::floor(quotient);
  return quotient - whole > Real{0.5} ? whole + 1 : whole;
}

void compute_reals(Op op, ScalarType type, const Runs& runs) {
  switch (op) {
    case Op::Negate: return runs.map_reals([](double a, double) { return -a; });
    case Op::Abs: return runs.map_reals([](double a, double) { return std::abs(a); });
    case Op::Sign: return runs.map_reals([](double a, double) { return a > 0 ? 1 : a < 0 ? -1 : a; });
    case Op::Add: return runs.map_reals([](double a, double b) { return a + b; });
    case Op::Sub: return runs.map_reals([](double a, double b) { return a - b; });
    case Op::Mul: return runs.map_reals([](double a, double b) { return a * b; });
    case Op::Div: return runs.map_reals([](double a, double b) { return a / b; });
    case Op::FloorDiv:
    case Op::Mod:
      return runs.map_reals([=](double a, double b) {
        return type == ScalarType::F64 ? divide_reals(op, a, b)
                                       : divide_reals(op, static_cast<float>(a), static_cast<float>(b));
      });
    case Op::Min: return runs.map_reals([](double a, double b) { return std::isnan(a) || a < b ? a : b; });
    case Op::Max: return runs.map_reals([](double a, double b) { return std::isnan(a) || a > b ? a : b; });
    case Op::Round: return runs.map_reals([](double a, double) { return std::nearbyint(a); });
    case Op::Floor: return runs.map_reals([](double a, double) { return std::floor(a); });
    case Op::Ceil: return runs.map_reals([](double a, double) { return std::ceil(a); });
    case Op::Trunc: return runs.map_reals([](double a, double) { return std::trunc(a); });
    case Op::Sqrt: return runs.map_reals([](double a, double) { return std::sqrt(a); });
    case Op::Rsqrt: return runs.map_reals([](double a, double) { return 1 / std::sqrt(a); });
    case Op::Exp: return runs.map_reals([](double a, double) { return std::exp(a); });
    case Op::Exp2: return runs.map_reals([](double a, double) { return std::exp2(a); });
    case Op::Expm1: return runs.map_reals([](double a, double) { return std::expm1(a); });
    case Op::Log: return runs.map_reals([](double a, double) { return std::log(a); });
    case Op::Log2: return runs.map_reals([](double a, double) { return std::log2(a); });
    case Op::Log1p: return runs.map_reals([](double a, double) { return std::log1p(a); });
    case Op::Sin: return runs.map_reals([](double a, double) { return std::sin(a); });
    case Op::Cos: return runs.map_reals([](double a, double) { return std::cos(a); });
    case Op::Tan: return runs.map_reals([](double a, double) { return std::tan(a); });
    case Op::Asin: return runs.map_reals([](double a, double) { return std::asin(a); });
    case Op::Acos: return runs.map_reals([](double a, double) { return std::acos(a); });
    case Op::Atan: return runs.map_reals([](double a, double) { return std::atan(a); });
    case Op::Atan2: return runs.map_reals([](double a, double b) { return std::atan2(a, b); });
    case Op::Tanh: return runs.map_reals([](double a, double) { return std::tanh(a); });
    case Op::Sigmoid: return runs.map_reals([](double a, double) { return 1 / (1 + std::exp(-a)); });
    case Op::Erf: return runs.map_reals([](double a, double) { return std::erf(a); });
    case Op::Pow: return runs.map_reals([](double a, double b) { return a == 1 || b == 0 ? 1 : std::pow(a, b); });
    default: bug("operation {} is not one on floats", static_cast<int>(op));
  }
}

void test_reals(Op op, const Runs& runs) {
  switch (op) {
    case Op::Equal: return runs.test_reals([](double a, double b) { return a == b; });
    case Op::NotEqual: return runs.test_reals([](double a, double b) { return a != b; });
    case Op::Less: return runs.test_reals([](double a, double b) { return a < b; });
    case Op::LessEqual: return runs.test_reals([](double a, double b) { return a <= b; });
    case Op::IsNan: return runs.test_reals([](double a, double) { return std::isnan(a); });
    case Op::IsInf: return runs.test_reals([](double a, double) { return std::isinf(a); });
    case Op::IsFinite: return runs.test_reals([](double a, double) { return std::isfinite(a); });
    default: bug("operation {} is not a test of floats", static_cast<int>(op));
  }
}

WideInt wide_value(ScalarType type, Cell cell) {
  return type == ScalarType::U64 ? WideInt{cell} : WideInt{static_cast<std::int64_t>(cell)};
}

void compare_integers(const Operation& operation, const Runs& runs) {
  const Op op = operation.op;
  const bool if_less = op != Op::Equal;
  const bool if_equal = op == Op::Equal || op == Op::LessEqual;
  const bool if_greater = op == Op::NotEqual;
  runs.map([&](Cell a, Cell b) {
    const WideInt x = wide_value(operation.a_type, a);
    const WideInt y = wide_value(operation.b_type, b);
    return Cell{x < y ? if_less : x == y ? if_equal : if_greater};
  });
}

void cast(ScalarType from, ScalarType to, const Runs& runs) {
  if (is_float(from) && is_float(to)) return runs.map([=](Cell a, Cell) { return round_to(to, real_of(a)); });
  if (is_float(from)) return runs.map([=](Cell a, Cell) { return to_cell(to, convert_bits(ScalarType::F64, to, a)); });
  if (to == ScalarType::Bool) return runs.map([](Cell a, Cell) { return Cell{a != 0}; });
  if (to == ScalarType::F64) return runs.map([=](Cell a, Cell) { return cell_of(number_of(from, a)); });
  if (is_half(to)) return runs.map([=](Cell a, Cell) { return to_cell(to, convert_bits(from, to, to_bits(from, a))); });
  if (is_float(to)) {
    return runs.map([=](Cell a, Cell) {
      return round_to(
          to, from == ScalarType::U64 ? static_cast<float>(a) : static_cast<float>(static_cast<std::int64_t>(a)));
    });
  }
  std::copy(runs.a.begin(), runs.a.end(), runs.result.begin());
  wrap_all(to, runs.result);
}

}  // namespace

Cell to_cell(ScalarType type, std::uint64_t bits) {
  if (type == ScalarType::F64) return bits;
  if (!is_float(type)) return static_cast<Cell>(integer_value(type, bits));
  const double value = float_value(type, bits);
  if (!std::isnan(value)) return cell_of(value);
  const int mantissa = mantissa_bits(type);
  const Cell payload = (bits & ((Cell{1} << mantissa) - 1)) << (kF64Mantissa - mantissa);
  return (bits >> (bit_width(type) - 1)) << 63 | cell_of(INFINITY) | payload;
}

std::uint64_t to_bits(ScalarType type, Cell cell) {
  if (type == ScalarType::F64) return cell;
  if (!is_float(type)) return integer_bits(type, cell);
  if (!std::isnan(real_of(cell))) return float_bits(type, real_of(cell));
  const int mantissa = mantissa_bits(type);
  const Cell payload = (cell >> (kF64Mantissa - mantissa)) & ((Cell{1} << mantissa) - 1);
  return (cell >> 63) << (bit_width(type) - 1) | float_bits(type, INFINITY) | std::max<Cell>(payload, 1);
}

double number_of(ScalarType type, Cell cell) {
  if (is_float(type)) return real_of(cell);
  return type == ScalarType::U64 ? static_cast<double>(cell) : static_cast<double>(static_cast<std::int64_t>(cell));
}

Cell round_to(ScalarType type, double value) {
  if (type == ScalarType::F64) return cell_of(value);
  return cell_of(type == ScalarType::F32 ? static_cast<float>(value) : float_value(type, float_bits(type, value)));
}

void compute(const Operation& operation, std::span<const Cell> a, std::span<const Cell> b, std::span<Cell> result) {
  const Runs runs{a, b, result};
  const ScalarType type = operation.type;
  if (operation.op == Op::Cast) {
    cast(operation.a_type, type, runs);
  } else if (operation.op == Op::Bitcast) {
    runs.map([&](Cell x, Cell) { return to_cell(type, to_bits(operation.a_type, x)); });
  } else if (is_float(type)) {
    compute_reals(operation.op, type, runs);
    if (type == ScalarType::F64) return;
    for (Cell& cell : result) cell = cell_of(static_cast<float>(real_of(cell)));
  } else if (is_float(operation.a_type)) {
    test_reals(operation.op, runs);
  } else if (is_comparison(operation.op)) {
    compare_integers(operation, runs);
  } else {
    compute_integers(operation.op, type, runs);
    wrap_all(type, result);
  }
}

Cell compute(const Operation& operation, Cell a, Cell b) {
  Cell result = 0;
  compute(operation, {&a, 1}, {&b, 1}, {&result, 1});
  return result;
}

}  // namespace lanecast::frontend
