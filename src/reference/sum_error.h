#pragma once

// How far a float sum may be off: a reduction, a scan, a product of matrices or a scatter's `+=`.

#include <algorithm>
#include <cmath>

#include "reference/drift.h"

namespace lanecast::frontend {

/// The language's bounds, as shares of the sum of magnitudes.
constexpr double kReductionError = 1e-4;
constexpr double kScatterError = 1e-3;

/// What the terms so far come to.
struct SumSize {
  double magnitude = 0;  ///< Of the finite terms.
  double inherited = 0;  ///< The sum of their radii.
  double peak = 0;       ///< The largest partial sum.
  std::int64_t count : 63 = 0;
  bool whole : 1 = true;  ///< Every term is a whole number.

  void add(double term, double radius) {
    magnitude += std::isfinite(term) ? std::abs(term) : 0;
    inherited += radius;
    whole = whole && term == std::floor(term);
  }
  void note_partial_sum(double total) { peak = std::max(peak, std::abs(total)); }
};

/// A term's error, ready to be scaled.
struct TermDrift {
  TermDrift(const Drift& drift, double term_radius) : deviation(drift, term_radius), radius(term_radius) {
    square = deviation.size() * deviation.size();
  }

  Deviation deviation;
  double radius;
  double square;
};

/// Of the terms that have a drift.
struct SumDrift {
  Deviation deviation;
  double squares = 0;
  double radii = 0;

  void add(const TermDrift& term, double factor) {
    deviation.add(term.deviation, factor);
    squares += term.square * factor * factor;
    radii += term.radius * std::abs(factor);
  }
};

/// Gives `total` its radius and, if the terms' `drift` is followed, its own.
void bound_sum(ScalarType type, double stated_error, const SumSize& size, const SumDrift* drift, NodeId node,
               Element& total);

}  // namespace lanecast::frontend
