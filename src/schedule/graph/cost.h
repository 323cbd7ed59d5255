#pragma once

// How much work terms are. These figures steer choices, and never decide what is correct.

#include <span>

#include "schedule/graph/graph.h"

namespace lanecast::schedule {

/// Instructions for this one term, its operands apart.
double own_cost(Term term);
/// Instructions to evaluate the terms once, with each reduction's body counted once.
double cost_of(std::span<const Term> roots);
inline double cost_of(Term root) { return cost_of({&root, 1}); }
/// The same for one element of a tile, but for its subscripts and their tests, which neighbouring elements share.
double element_cost(Term value);
/// What its `Read`s take from memory, where each is made at every point of its axes.
double bytes_read(const Graph& graph, Term term);

/// The loops around some terms.
struct Loops {
  std::vector<Term> outer = {};   ///< Each of their points evaluates everything.
  std::vector<Term> inner = {};   ///< What does not depend on them is evaluated before their loop.
  std::vector<Term> shared = {};  ///< Unrolled, so that their points share what does not depend on them.
};

struct Work {
  Term operations = nullptr;  ///< Arithmetic on data, as a term of sizes.
  double instructions = 0;    ///< At typical sizes, with loads and subscripts.
};

/// Counts each term as often as the loops around it really evaluate it.
Work work_of(Terms& terms, const Loops& loops, std::span<const Term> roots);

/// Of a window that is written out.
constexpr double kMostUnrolledTaps = 64;

/// Whether a `Reduce` can be unrolled, has at most `most_steps` steps, and would stay of a modest size.
bool suits_unrolling(Term reduce, double most_steps);
/// Such a reduction, written out step by step.
Term unroll(Terms& terms, Term reduce);

}  // namespace lanecast::schedule
