#pragma once

#include <vector>

#include "ir/writer.h"
#include "schedule/terms/term.h"

namespace lanecast::schedule {

/// A reduction's result so far.
struct Partial {
  ir::Expr value;
  ir::Expr position = {};  ///< For `argmax` and `argmin`, where `value` was found.
};

Partial lanes_of(const Partial& vector, int first, int lanes);
/// Its value now, whatever is assigned later.
Partial named(ir::Writer& code, const Partial& partial);

ir::Expr identity_of(ir::Pool& pool, Reduction reduction, ir::Type type);
/// Gives the same bits whichever comes first.
Partial merge(Reduction reduction, const Partial& a, const Partial& b);
Partial merge_lanes(Reduction reduction, Partial vector);

/// A running reduction in mutable variables.
class Accumulator {
 public:
  /// `first_position` is where this thread starts, for `argmax` and `argmin`. A float sum of more than a few
  /// hundred `steps` is kept in tiers, so that its error stays within the language's bound.
  Accumulator(ir::Writer& code, Reduction reduction, ir::Type type, double steps, ir::Expr first_position = {},
              const std::string& prefix = {});

  /// Positions must grow from one call to the next. A vector given to a scalar accumulator goes in lane by lane.
  void add(const Partial& next);
  /// Call it after each round of the loop, with the round's number and how many steps a round adds.
  void end_round(ir::Expr round, int steps);
  Partial result() const;
  /// The parts of the result, in the order in which `result` adds them.
  const std::vector<ir::Expr>& tiers() const { return tiers_; }

 private:
  ir::Writer& code_;
  Reduction reduction_;
  std::vector<ir::Expr> tiers_;
  ir::Expr position_;
};

}  // namespace lanecast::schedule
