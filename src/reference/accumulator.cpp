#include "reference/accumulator.h"

#include <algorithm>
#include <cmath>

#include "reference/bounds.h"
#include "support/scalar.h"

namespace lanecast::frontend {
namespace {

/// The language's bound on an `f32` sum, as a share of the sum of magnitudes.
constexpr double kF32SumError = 1e-4;
/// Matrix units cut their partial sums short, which costs more than rounding.
constexpr double kUlpsPerTerm = 2;

}  // namespace

Accumulator::Accumulator(Reduction reduction, ScalarType type, bool bounded)
    : reduction_(reduction), type_(type), bounded_(bounded) {
  if (reduction == Reduction::Product) {
    real_ = magnitude_ = 1;
    best_.value = 1;
  } else if (reduction != Reduction::Sum && is_float(type)) {
    best_.value = cell_of(wants_greatest() ? -kUnbounded : kUnbounded);
  } else if (reduction != Reduction::Sum) {
    best_.value = static_cast<Cell>(wants_greatest() ? lowest_value(type) : highest_value(type));
  }
}

void Accumulator::add(const Column& terms, std::size_t begin, std::size_t end) {
  for (std::size_t lane = begin; lane < end && !terms.is_plain(); ++lane) {
    if (fault_ == 0) fault_ = terms.fault(lane);
    unbounded_ = unbounded_ || terms.radius(lane) == kUnbounded;
  }
  if (reduction_ != Reduction::Sum && reduction_ != Reduction::Product) return add_extreme(terms, begin, end);
  add_arithmetic(std::span(terms.values).subspan(begin, end - begin));
  if (!bounded_ || (!is_float(type_) && terms.radii.empty())) return;
  for (std::size_t lane = begin; lane < end; ++lane)
    bound_arithmetic(number_of(type_, terms.values[lane]), terms.radius(lane));
}

void Accumulator::add_extent(const Element& extent) {
  if (fault_ == 0) fault_ = extent.fault;
  unbounded_ = unbounded_ || extent.radius > 0;
}

void Accumulator::add_arithmetic(std::span<const Cell> terms) {
  const bool is_sum = reduction_ == Reduction::Sum;
  count_ += std::ssize(terms);
  if (!is_float(type_)) {
    Cell total = best_.value;
    for (const Cell term : terms) total = is_sum ? total + term : total * term;
    best_.value = total;
  } else if (type_ == ScalarType::F32 && is_sum) {
    double total = 0;
    for (const Cell term : terms) total += real_of(term);
    real_ += total;
  } else {
    for (const Cell term : terms) real_ = is_sum ? real_ + real_of(term) : real_ * real_of(term);
  }
}

void Accumulator::bound_arithmetic(double term, double radius) {
  const double size = std::abs(term);
  exact_ = exact_ && radius == 0 && term == std::floor(term);
  if (reduction_ == Reduction::Sum) {
    magnitude_ += std::isfinite(size) ? size : 0;
    inherited_ += radius;
    return;
  }
  unbounded_ = unbounded_ || (radius >= size && radius > 0 && !is_float(type_));
  inherited_ = inherited_ * (size + radius) + magnitude_ * radius;
  magnitude_ *= size;
  if (std::isfinite(size) && size > 0 && size < 1) small_factors_ *= size;
  if (std::isfinite(size) && size + radius > 1) large_factors_ *= size + radius;
}

double Accumulator::arithmetic_radius(double value) const {
  const bool is_sum = reduction_ == Reduction::Sum;
  if (!is_float(type_)) return is_sum || exact_ ? inherited_ : kUnbounded;
  // In some order, the partial results overflow or underflow.
  const double largest = largest_of(type_);
  if (is_sum ? magnitude_ + inherited_ > largest : large_factors_ > largest || small_factors_ < 4 / largest)
    return kUnbounded;
  if (!std::isfinite(value)) return is_sum || std::isfinite(inherited_) || std::isnan(value) ? 0 : kUnbounded;
  const double epsilon = epsilon_of(type_);
  if (exact_ && magnitude_ * epsilon <= 1) return 0;
  double share = kUlpsPerTerm * epsilon * static_cast<double>(count_);
  if (is_sum) share = std::min(share, kF32SumError);
  return inherited_ + share * (magnitude_ + inherited_);
}

bool Accumulator::beats_best(Cell value) const {
  const Cell low = wants_greatest() ? best_.value : value;
  const Cell high = wants_greatest() ? value : best_.value;
  if (is_float(type_))
    return real_of(low) < real_of(high) || (std::isnan(real_of(value)) && !std::isnan(real_of(best_.value)));
  return type_ == ScalarType::U64 ? low < high : static_cast<std::int64_t>(low) < static_cast<std::int64_t>(high);
}

void Accumulator::add_extreme(const Column& terms, std::size_t begin, std::size_t end) {
  for (std::size_t lane = begin; lane < end; ++lane, ++count_) {
    const bool wins = count_ == 0 || beats_best(terms.values[lane]);
    if (bounded_ && count_ > 0) bound_extreme(terms.at(lane), wins);
    if (!wins) continue;
    best_ = terms.at(lane);
    best_place_ = count_;
  }
}

void Accumulator::bound_extreme(const Element& term, bool wins) {
  const Element& loser = wins ? best_ : term;
  const double reach = number_of(type_, loser.value) * (wants_greatest() ? 1 : -1) + loser.radius;
  rival_reach_ = std::max(rival_reach_, reach);
  if (loser.radius > 0) inexact_rival_reach_ = std::max(inexact_rival_reach_, reach);
}

double Accumulator::extreme_radius() const {
  const double best = number_of(type_, best_.value) * (wants_greatest() ? 1 : -1);
  if (!std::isfinite(best)) return 0;
  if (!is_arg(reduction_)) return std::max(best_.radius, inexact_rival_reach_ - best);
  const double threat = best_.radius > 0 ? rival_reach_ : inexact_rival_reach_;
  return threat >= best - best_.radius ? kUnbounded : 0;
}

Element Accumulator::result(Fault empty) const {
  Element result{best_.value, 0, fault_};
  const bool is_arithmetic = reduction_ == Reduction::Sum || reduction_ == Reduction::Product;
  if (is_arithmetic) {
    const Operation wrap{Op::Cast, type_, ScalarType::I64, ScalarType::I64};
    result.value = is_float(type_) ? round_to(type_, static_cast<double>(real_)) : compute(wrap, best_.value, 0);
  } else if (is_arg(reduction_)) {
    result.value = best_place_;
    if (count_ == 0 && fault_ == 0 && !unbounded_) result.fault = empty;
  }
  if (!bounded_) return result;
  result.radius = unbounded_ ? kUnbounded : is_arithmetic ? arithmetic_radius(real_of(result.value)) : extreme_radius();
  if (type_ == ScalarType::Bool) result.radius = std::min(result.radius, 1.0);
  return result;
}

}  // namespace lanecast::frontend
