#include "reference/accumulator.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "reference/bounds.h"
#include "support/scalar.h"

namespace lanecast::frontend {
namespace {

struct Products {
  long double total = 0;
  double magnitude = 0;
};

/// Four chains of additions keep the processor busy.
template <typename Wide>
Products multiply_rows(std::span<const double> left, std::span<const double> right) {
  Wide totals[4] = {};
  double magnitudes[4] = {};
  const auto add = [&](std::size_t chain, std::size_t place) {
    const double product = left[place] * right[place];
    totals[chain] += product;
    magnitudes[chain] += std::abs(product);
  };
  std::size_t place = 0;
  for (; place + 4 <= left.size(); place += 4) {
    add(0, place);
    add(1, place + 1);
    add(2, place + 2);
    add(3, place + 3);
  }
  for (; place < left.size(); ++place) add(0, place);
  return {totals[0] + totals[1] + totals[2] + totals[3], magnitudes[0] + magnitudes[1] + magnitudes[2] + magnitudes[3]};
}

}  // namespace

Row::Row(const Column& from, std::size_t first, std::size_t count, Tracking tracking) : values(count) {
  std::memcpy(values.data(), &from.values[first], count * sizeof(double));
  for (std::size_t place = 0; place < count && !from.faults.empty() && !fault; ++place)
    fault = from.faults[first + place];
  if (tracking == Tracking::Values) return;
  whole = std::all_of(values.begin(), values.end(), [](double value) { return value == std::floor(value); });
  if (from.radii.empty()) return;
  radii.assign(&from.radii[first], &from.radii[first] + count);
  inexact.reserve(count - std::count(radii.begin(), radii.end(), 0.0));
  for (std::size_t place = 0; place < count; ++place) {
    if (radii[place] == 0) continue;
    const Drift drift = from.drift(first + place);
    inexact.push_back({place, {drift, radii[place]}, is_known(drift)});
    radii[place] *= likely_share(drift);
  }
}

std::size_t Row::bytes() const {
  return sizeof(Row) + (values.size() + radii.size()) * sizeof(double) + inexact.size() * sizeof(Inexact);
}

Accumulator::Accumulator(Reduction reduction, ScalarType type, Tracking tracking)
    : reduction_(reduction), type_(type), tracking_(tracking) {
  if (reduction == Reduction::Product) {
    real_ = size_.magnitude = 1;
    best_.value = 1;
  } else if (reduction != Reduction::Sum && is_float(type)) {
    best_.value = cell_of(wants_greatest() ? -kUnbounded : kUnbounded);
  } else if (reduction != Reduction::Sum) {
    best_.value = static_cast<Cell>(wants_greatest() ? lowest_value(type) : highest_value(type));
  }
}

void Accumulator::add(const Column& terms, std::size_t begin, std::size_t end) {
  for (std::size_t lane = begin; lane < end && !terms.is_plain(); ++lane) {
    if (!fault_) fault_ = terms.fault(lane);
    unbounded_ = unbounded_ || terms.radius(lane) == kUnbounded;
  }
  if (reduction_ != Reduction::Sum && reduction_ != Reduction::Product) return add_extreme(terms, begin, end);
  add_arithmetic(std::span(terms.values).subspan(begin, end - begin));
  if (bounded() && (is_float(type_) || !terms.radii.empty())) bound_terms(terms, begin, end);
}

void Accumulator::add_products(const Row& left, const Row& right) {
  if (!fault_) fault_ = left.fault ? left.fault : right.fault;
  Products products = type_ == ScalarType::F32 ? multiply_rows<double>(left.values, right.values)
                                               : multiply_rows<long double>(left.values, right.values);
  real_ += products.total;
  if (!bounded()) return;
  if (!std::isfinite(products.magnitude)) {
    products.magnitude = 0;
    for (std::size_t place = 0; place < left.values.size(); ++place) {
      const double a = left.values[place];
      const double b = right.values[place];
      if (std::isfinite(a) && std::isfinite(b)) products.magnitude += std::abs(a * b);
    }
  }
  size_.magnitude += products.magnitude;
  size_.count += std::ssize(left.values);
  size_.whole = size_.whole && left.whole && right.whole;
  size_.note_partial_sum(static_cast<double>(real_));

  // Locals, which the compiler can keep in registers.
  SumDrift drift = drift_;
  double inherited = 0;
  for (const auto& [row, other] : {std::pair(&left, &right), std::pair(&right, &left)}) {
    for (const Row::Inexact& term : row->inexact) {
      const double factor = other->values[term.place];
      inherited += term.error.radius * std::abs(factor);
      if (term.is_followed) drift.add(term.error, factor);
    }
  }
  if (!right.radii.empty()) {
    for (const Row::Inexact& term : left.inexact) inherited += left.radii[term.place] * right.radii[term.place];
  }
  drift_ = drift;
  size_.inherited += inherited;
}

void Accumulator::add_extent(const Element& extent) {
  if (!fault_) fault_ = extent.fault;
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

void Accumulator::bound_terms(const Column& terms, std::size_t begin, std::size_t end) {
  SumSize size = size_;
  for (std::size_t lane = begin; lane < end; ++lane) {
    const double term = is_float(type_) ? real_of(terms.values[lane]) : number_of(type_, terms.values[lane]);
    if (reduction_ == Reduction::Product) {
      bound_factor(term, terms.radius(lane));
      continue;
    }
    size.add(term, terms.radius(lane));
    if (!terms.drifts.empty() && is_known(terms.drifts[lane])) drift_.add({terms.drifts[lane], terms.radius(lane)}, 1);
  }
  if (reduction_ == Reduction::Product) return;
  size.count += static_cast<std::int64_t>(end - begin);
  size.note_partial_sum(static_cast<double>(real_));
  size_ = size;
}

void Accumulator::bound_factor(double factor, double radius) {
  const double size = std::abs(factor);
  size_.whole = size_.whole && radius == 0 && factor == std::floor(factor);
  unbounded_ = unbounded_ || (radius >= size && radius > 0 && !is_float(type_));
  size_.inherited = size_.inherited * (size + radius) + size_.magnitude * radius;
  size_.magnitude *= size;
  if (std::isfinite(size) && size > 0 && size < 1) small_factors_ *= size;
  if (std::isfinite(size) && size + radius > 1) large_factors_ *= size + radius;
}

double Accumulator::product_radius(double value) const {
  if (!is_float(type_)) return size_.whole ? size_.inherited : kUnbounded;
  // In some order, the partial results overflow or underflow.
  const double largest = largest_of(type_);
  if (large_factors_ > largest || small_factors_ < 4 / largest) return kUnbounded;
  if (!std::isfinite(value)) return std::isfinite(size_.inherited) || std::isnan(value) ? 0 : kUnbounded;
  const double epsilon = epsilon_of(type_);
  if (size_.whole && size_.magnitude * epsilon <= 1) return 0;
  return size_.inherited + 2 * epsilon * static_cast<double>(count_) * (size_.magnitude + size_.inherited);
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
    if (bounded() && count_ > 0) bound_extreme(terms.at(lane), wins);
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
  const bool is_contested = (best_.radius > 0 ? rival_reach_ : inexact_rival_reach_) >= best - best_.radius;
  if (is_arg(reduction_)) return is_contested ? kUnbounded : 0;
  // Only a clear winner hands on its very radius, by which `settle_winners` knows it.
  const double radius = std::max(best_.radius, inexact_rival_reach_ - best);
  return is_contested && radius > 0 ? std::nextafter(radius, kUnbounded) : radius;
}

Element Accumulator::result(NodeId node) const {
  Element result{best_.value, 0, fault_};
  const bool is_arithmetic = reduction_ == Reduction::Sum || reduction_ == Reduction::Product;
  if (is_arithmetic) {
    const Operation wrap{Op::Cast, type_, ScalarType::I64, ScalarType::I64};
    result.value = is_float(type_) ? round_to(type_, static_cast<double>(real_)) : compute(wrap, best_.value, 0);
  } else if (is_arg(reduction_)) {
    result.value = best_place_;
    if (count_ == 0 && !fault_ && !unbounded_) result.fault = Fault::at(node);
  }
  if (!bounded()) return result;
  if (unbounded_) {
    result.radius = kUnbounded;
  } else if (reduction_ == Reduction::Sum && is_float(type_)) {
    bound_sum(type_, kReductionError, size_, tracking_ == Tracking::Drifts ? &drift_ : nullptr, node, result);
  } else if (is_arithmetic) {
    result.radius = reduction_ == Reduction::Sum ? size_.inherited : product_radius(real_of(result.value));
  } else {
    result.radius = extreme_radius();
    if (!is_arg(reduction_)) result.drift = best_.drift;
  }
  if (type_ == ScalarType::Bool) result.radius = std::min(result.radius, 1.0);
  return result;
}

}  // namespace lanecast::frontend
