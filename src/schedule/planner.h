#pragma once

#include <map>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "schedule/graph.h"
#include "schedule/schedule.h"

namespace lanecast::schedule {

/// What the schedules share while they fill one variant of the plan.
class Planner {
 public:
  Planner(const frontend::Program& program, const Target& target, const Options& options, Assumptions assumptions,
          Scheduled& result);

  const Target& target() const { return target_; }
  const Assumptions& assumptions() const { return assumptions_; }
  bool plain() const { return options_.plain; }
  /// Threads run one at a time, and all their speed comes from wide vectors.
  bool serial_threads() const { return target_.cpu && target_.max_lanes >= 8; }
  /// The largest power of two that a workgroup's threads may number.
  int most_threads() const;
  Graph& graph() { return graph_; }
  Terms& terms() { return graph_.terms; }
  ir::Module& module() { return result_.module; }
  std::vector<Launch>& launches() { return variant_.launches; }
  /// Once every group is scheduled.
  Variant take_variant();

  /// Knobs are named GROUP.KNOB, after the group that is being scheduled.
  void start_group(const std::string& name);
  const std::string& group_name() const { return group_name_; }
  /// Offers a knob, and gives the caller's choice if it is among `values`, or else `preferred`.
  std::int64_t choose(const std::string& knob, std::int64_t preferred, std::vector<std::int64_t> values);

  /// A stage for a schedule's own partial results.
  StageId add_scratch(std::string name, ScalarType type, std::vector<Term> shape);
  BufferRef home_of(StageId stage);
  /// Makes `count`, a term of sizes, one of those that the variant assumes to be within `index_limit`.
  void limit(Term count);
  /// Leaves to later variants the sizes for which `count` is above `most`.
  void require_at_most(Term count, std::int64_t most);
  /// `count`, which is at most the granules in `length`, as a leaf: the algebra would multiply its long formula out.
  Term as_one_size(const std::string& name, Term count, Term length, std::int64_t granule);
  /// A new axis for the vectors of `lanes` lanes in a loop of `count` of them.
  Term chunk_axis(std::string name, Term count, int lanes);
  /// The integer type for positions up to `count`.
  ScalarType index_type(Term count);

 private:
  const Target& target_;
  const Options& options_;
  Assumptions assumptions_;
  Scheduled& result_;
  Graph graph_;
  Variant variant_;
  std::vector<SizeExpr> conditions_;
  std::set<std::pair<Term, std::int64_t>> bounded_;
  std::map<std::tuple<std::string, Term, std::int64_t>, Term> leaves_;
  std::string group_name_;
  std::unordered_map<std::string, int> group_names_;
  std::unordered_set<Term> limited_;
  std::unordered_set<std::string> offered_;
};

}  // namespace lanecast::schedule
