#pragma once

// Takes reductions and scans out of the formulas that they were written in, so that each is computed once.

#include <map>
#include <unordered_map>
#include <utility>
#include <vector>

#include "schedule/graph/graph.h"
#include "schedule/graph/masks.h"

namespace lanecast::schedule {

/// Where in the program a term is being made.
struct Scope {
  const frontend::Tensor* statement = nullptr;
  int step_loop = -1;
  std::vector<Term> varying = {};  ///< The axes and variables around it that no stage can have.
};

class Hoister {
 public:
  Hoister(Graph& graph, const Scope& scope) : graph_(graph), terms_(graph.terms), scope_(scope) {}

  /// Unrolls a reduction, makes it a stage, or leaves it in its loop.
  Term settle(Term term);
  /// Adds a map, unless an earlier one has its shape and its formula, as where a kernel is called twice.
  StageId add_map(Stage stage);

 private:
  /// With those inside it, which a varying extent had kept there.
  Term settle_all(Term reduce);
  /// Stored, so that the mask holds no check.
  Term checked_count(Term count, const WholeAxis& whole);
  /// The read of a stage that has `value`. Those that are known by the same `term` share one.
  Term hoist(Term term, Term value);
  /// The same term for any two that differ only in their axes' names and order.
  Term renamed(Term term, const std::vector<Term>& axes);

  Graph& graph_;
  Terms& terms_;
  const Scope& scope_;
  std::unordered_map<Term, std::pair<Term, std::vector<Term>>> hoisted_;  ///< Each stage's read, and its axes.
  std::map<std::vector<Term>, StageId> maps_;                             ///< By their shapes and renamed values.
  std::map<std::pair<std::size_t, Term>, Term> standard_axes_;
};

}  // namespace lanecast::schedule
