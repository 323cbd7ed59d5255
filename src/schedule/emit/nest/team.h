#pragma once

#include <map>
#include <tuple>

#include "schedule/emit/accumulator.h"
#include "schedule/emit/lowering.h"

namespace lanecast::schedule {

/// The threads of a workgroup that share one row. All of the workgroup must reach each collective operation.
class Team {
 public:
  /// Members are neighbours if `adjacent`; otherwise neighbours have the same place in different teams.
  Team(Lowering& lowering, int size, bool adjacent);

  int size() const { return size_; }
  /// This thread's place in its team.
  Term member() const { return member_; }
  /// The team's place in its workgroup.
  ir::Expr slot() const { return slot_; }

  /// What follows may run again, while others still read its last exchange.
  void enter_loop() { is_exchanging_ = true; }
  /// Turns each of every member's partial results into the same merge of them all.
  void reduce(std::span<const Reduction> kinds, std::span<Partial> partials);

  struct Prefixes {
    /// The totals of the earlier members, to be added in this order: those nearest first.
    std::vector<ir::Expr> before;
    ir::Expr total;
  };
  /// A Sklansky network, so that a member's last value is, to the bit, what the next one's would be if that had only
  /// zeros.
  Prefixes scan(Reduction reduction, ir::Expr own);

 private:
  int shuffle_width() const;
  ir::Expr shuffle(ir::Expr value, ir::Expr source, int width);
  /// Each group of threads that can shuffle publishes `own`, which they agree on. For each of those, gives the values
  /// of `count` threads, `stride` apart, from thread `first` on.
  std::vector<std::vector<Partial>> exchange(std::span<const Partial> own, ir::Expr first, int stride, int count);

  LaunchWriter& launch_;
  int size_;
  int stride_;
  Term member_;
  ir::Expr slot_;
  std::map<std::tuple<ScalarType, int, int>, const ir::Buffer*> exchanges_;
  bool is_exchanging_ = false;
};

}  // namespace lanecast::schedule
