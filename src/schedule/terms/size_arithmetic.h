#pragma once

// The algebra and the host take it that a formula of sizes never wraps, as an extent never does. A program's own
// arithmetic on dynamic sizes may, as in a hash of a seed, and must then be kept from both.

#include <vector>

#include "schedule/terms/term.h"

namespace lanecast::schedule {

class SizeArithmetic {
 public:
  explicit SizeArithmetic(Terms& terms) : terms_(terms) {}

  /// The shape of an input or output. It is in memory, so no product of its extents can wrap.
  void note_shape(std::span<const Term> shape);
  /// As `Terms::apply`, but what may wrap is left to the device.
  Term apply(Op op, ScalarType type, std::vector<Term> operands);

 private:
  bool divides_a_tensor(std::span<const Term> atoms) const;
  bool may_wrap_in_sizes(Term term) const;

  Terms& terms_;
  std::vector<std::vector<Term>> shapes_;  ///< The atoms of each one's extents.
};

}  // namespace lanecast::schedule
