#pragma once

// A variant indexes in 32 bits by assuming that its counts fit. This gathers those assumptions as they are made.

#include <map>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "schedule/graph/assumptions.h"
#include "schedule/terms/term.h"

namespace lanecast::schedule {

class IndexLimits {
 public:
  IndexLimits(Terms& terms, const Signature& signature, Assumptions assumptions)
      : terms_(terms), assumptions_(std::move(assumptions)), conditions_(conditions_for(signature, assumptions_)) {}

  const Assumptions& assumptions() const { return assumptions_; }
  /// All that has been assumed so far.
  SizeExpr condition() const;

  /// Makes `count`, a term of sizes, one of those that the variant assumes to be within `index_limit`.
  void limit(Term count);
  /// Leaves to later variants the sizes for which `count` is above `most`.
  void require_at_most(Term count, std::int64_t most);
  /// Leaves to later variants the sizes for which `count` is below 1. Gives false if this variant is the last.
  bool assume_positive(Term count);
  /// `count`, which is at most the granules in `length`, as a leaf: the algebra would multiply its long formula out.
  Term as_one_size(const std::string& name, Term count, Term length, std::int64_t granule);
  /// A new axis for the vectors of `lanes` lanes in a loop of `count` of them.
  Term chunk_axis(std::string name, Term count, int lanes);
  /// The integer type for positions up to `count`.
  ScalarType index_type(Term count);

 private:
  Terms& terms_;
  Assumptions assumptions_;
  std::vector<SizeExpr> conditions_;
  std::set<std::pair<Term, std::int64_t>> bounded_;
  std::map<std::tuple<std::string, Term, std::int64_t>, Term> leaves_;
  std::unordered_set<Term> limited_;
};

}  // namespace lanecast::schedule
