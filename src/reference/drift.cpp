#include "reference/drift.h"

#include <algorithm>
#include <cmath>

#include "support/scalar.h"

namespace lanecast::frontend {
namespace {

/// One element's few reruns may cancel by chance, so its radius stays this many times their size. Sums, which can
/// pool their terms' reruns, go lower.
constexpr double kChainMargin = 512;
constexpr double kLikelyMargin = 4;

/// From 0.5 to 1.5, of either sign: an error on its own is never small in every rerun.
constexpr std::array<double, 256> kDraws = [] {
  std::array<double, 256> draws{};
  for (int i = 0; i < 256; ++i) draws[i] = (i % 2 == 0 ? 1 : -1) * (0.5 + i / 255.0);
  return draws;
}();

struct Slopes {
  double a = 0;
  double b = 0;
  double unlikely = 0;  ///< The part of the radius that is a product of errors which are not likely to be so large.
};

/// Of an operation that is smooth between `x - reach` and `x + reach`.
template <typename Function>
double secant(double x, double reach, const Function& function) {
  if (reach == 0) return 0;
  const double step = std::max(reach, 1e-7 * std::abs(x));
  return (function(x + step) - function(x - step)) / (2 * step);
}

Slopes slopes_of(Op op, const Element& left, const Element& right, double radius) {
  const double a = real_of(left.value);
  const double b = real_of(right.value);
  const auto exactly = [op](double x, double y) {
    constexpr ScalarType kF64 = ScalarType::F64;
    return real_of(compute({op, kF64, kF64, kF64}, cell_of(x), cell_of(y)));
  };
  switch (op) {
    case Op::Cast: return {1};
    case Op::Negate: return {-1};
    case Op::Abs: return {a < 0 ? -1.0 : 1.0};
    case Op::Add: return {1, 1};
    case Op::Sub: return {1, -1};
    case Op::Mul:
      return {b, a, left.radius * right.radius * (1 - likely_share(left.drift) * likely_share(right.drift))};
    case Op::Div: {
      const double curve =
          (left.radius + std::abs(a / b) * right.radius) / (std::abs(b) - right.radius) * right.radius / std::abs(b);
      const double share = likely_share(right.drift);
      const double likely = share * (left.radius > 0 ? std::max(share, likely_share(left.drift)) : share);
      return {1 / b, -a / b / b, std::isfinite(curve) ? curve * (1 - likely) : 0};
    }
    case Op::Mod: return {1, -std::floor(a / b)};
    case Op::Min:
    case Op::Max: {
      const bool is_open = std::abs(a - b) <= left.radius + right.radius;
      const bool takes_a = is_open ? left.radius >= right.radius : (a < b) == (op == Op::Min);
      const double slope = std::min(1.0, radius / (takes_a ? left : right).radius);
      return takes_a ? Slopes{slope, 0} : Slopes{0, slope};
    }
    case Op::Atan2:
    case Op::Pow:
      return {secant(a, left.radius, [&](double x) { return exactly(x, b); }),
              secant(b, right.radius, [&](double y) { return exactly(a, y); })};
    default: break;
  }
  return {is_maths_function(op) ? secant(a, left.radius, [&](double x) { return exactly(x, x); }) : 0};
}

/// What the slopes do not explain of the radius (a rounding, a jump or a curve) is a new error.
void follow(NodeId node, const Element& a, const Element& b, Slopes slopes, bool biased, Element& result) {
  Deviation deviation;
  double unexplained = result.radius - slopes.unlikely;
  const auto carry = [&](const Element& operand, double slope) {
    const double reach = slope * operand.radius;
    if (!is_known(operand.drift) || !std::isfinite(reach)) return;
    deviation.add(operand.drift, reach);
    unexplained -= std::abs(reach);
  };
  carry(a, slopes.a);
  carry(b, slopes.b);
  if (unexplained > 0)
    deviation.add_error(error_key(node, result.value), kUsualShare * unexplained, real_of(result.value), biased);
  if (const double size = deviation.size(); size > 0) result.radius = std::min(result.radius, kChainMargin * size);
  result.drift = deviation.relative_to(result.radius);
}

bool can_drift(double radius) { return radius > 0 && radius < kUnbounded; }

}  // namespace

double likely_share(const Drift& drift) {
  return is_known(drift) ? std::min(1.0, kLikelyMargin * Deviation(drift, 1).size()) : 1;
}

Cell error_key(NodeId node, Cell value) {
  Cell key = value + (static_cast<Cell>(node) + 1) * 0x9E3779B97F4A7C15;
  key = (key ^ key >> 30) * 0xBF58476D1CE4E5B9;
  key = (key ^ key >> 27) * 0x94D049BB133111EB;
  return key ^ key >> 31;
}

void Deviation::add_error(Cell key, double size, double value, bool biased) {
  for (std::size_t run = biased ? 2 : 0; run < kReruns; ++run) parts_[run] += size * kDraws[key >> 8 * run & 0xFF];
  if (!biased) return;
  parts_[0] += size;
  parts_[1] += std::copysign(size, value);
}

double Deviation::size() const {
  double squares = 0;
  for (const double part : parts_) squares += part * part;
  return std::sqrt(squares / kReruns);
}

Drift Deviation::relative_to(double radius) const {
  Drift drift{};
  const double scale = 1 / radius;
  if (!can_drift(radius) || !std::isfinite(scale)) return drift;
  for (std::size_t run = 0; run < kReruns; ++run) drift[run] = static_cast<float>(parts_[run] * scale);
  return drift;
}

void SampledError::add(const Element& element) {
  if (element.radius == kUnbounded || !std::isfinite(real_of(element.value))) return;
  largest = std::max(largest, std::abs(real_of(element.value)));
  radius = std::max(radius, element.radius);
  const double size = is_known(element.drift) ? Deviation(element.drift, 1).size() : kUsualShare;
  squares += size * element.radius * size * element.radius;
  ++count;
}

void SampledError::repeat(double times) {
  radius *= std::sqrt(times);
  squares *= times;
}

void SampledError::apply(NodeId node, Column& column) const {
  for (std::size_t lane = 0; lane < column.size() && radius > 0; ++lane) {
    const Cell cell = column.values[lane];
    const double value = real_of(cell);
    if (!std::isfinite(value)) continue;
    Deviation deviation;
    deviation.add_error(error_key(node, cell), std::sqrt(squares / count), value, false);
    const double scale = largest > 0 ? std::max(1.0, std::abs(value) / largest) : 1;
    column.set(lane, {cell, scale * radius, {}, deviation.relative_to(radius)});
  }
}

void follow_operation(NodeId node, const Operation& operation, const Column& a, const Column& b, Column& result) {
  if (!is_float(operation.type) || result.radii.empty()) return;
  // Rounding to 16 bits has no bias, and is too coarse to be given one.
  const bool biased = !is_half(operation.type);
  result.drifts.resize(result.size());
  for (std::size_t lane = 0; lane < result.size(); ++lane) {
    if (!can_drift(result.radii[lane])) continue;
    const Element left = a.at(lane);
    const Element right = b.at(lane);
    Element made{result.values[lane], result.radii[lane]};
    const Slopes slopes = is_float(operation.a_type) ? slopes_of(operation.op, left, right, made.radius) : Slopes();
    follow(node, left, right, slopes, biased, made);
    result.radii[lane] = made.radius;
    result.drifts[lane] = made.drift;
  }
}

void follow_either(NodeId node, const Element& chosen, const Element& other, Element& result) {
  if (!can_drift(result.radius)) return;
  const double radius = result.radius;
  follow(node, chosen, other, chosen.radius >= other.radius ? Slopes{1, 0} : Slopes{0, 1}, true, result);
  result.radius = radius;
}

}  // namespace lanecast::frontend
