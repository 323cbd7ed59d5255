#pragma once

// Several workgroups may share a long reduction, each taking a slice of its steps. They then store partial results,
// which a nest merges. With dynamic sizes the launch itself finds whether there is more than one slice.

#include <string>

#include "schedule/contraction/cells.h"

namespace lanecast::schedule::contraction {

/// Gives each count's place in a workgroup's number, the first count's changing fastest.
std::vector<ir::Expr> grid_position(Lowering& lowering, const std::vector<Term>& counts);
/// Binds the span's axes.
void place_span(Lowering& lowering, const Span& span, ir::Expr position);

class Slices {
 public:
  /// `tiles` workgroups have `steps` each. `most_steps` limits a slice, and 0 forbids slicing. Offers the knob
  /// "slices", unless sizes are dynamic: then there are enough to fill the device.
  Slices(Planner& planner, Term tiles, Term steps, int preferred, Term most_steps);

  Term count() const { return count_; }
  Term length() const { return length_; }
  bool may_be_several() const { return count_->high > 1; }

  struct Steps {
    ir::Expr first;
    ir::Expr end;
  };
  /// Binds the slice, and gives its steps.
  Steps place(Lowering& lowering, ir::Expr slice) const;
  /// Writes the code for a lone slice, for one of several, or for both.
  void branch(Lowering& lowering, const std::function<void()>& lone, const std::function<void()>& several) const;

  struct Partials {
    Store store;  ///< Of `value`, by the present slice.
    Term read;    ///< At `axes` and any slice.
  };
  Partials add_partials(const std::string& name, const std::vector<Term>& axes, Term value) const;
  /// Reduces a formula of partials' reads over the slices.
  Term merged(Reduction reduction, Term partial) const;
  /// Such a formula at one slice.
  Term at_slice(Term partial, Term slice) const;
  /// Launches the nest that makes `write`, whose value holds such reductions, if there are several slices.
  void finish(const std::vector<Term>& axes, const Write& write) const;

 private:
  Planner& planner_;
  Term steps_;
  Term length_;
  Term count_;
  Term several_;  ///< 0 or 1.
  Term slice_;
};

}  // namespace lanecast::schedule::contraction
