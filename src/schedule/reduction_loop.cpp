#include "schedule/reduction_loop.h"

#include <algorithm>

#include "schedule/team.h"

namespace lanecast::schedule {
namespace {

/// Beyond this many accumulators a GPU thread adds a vector's lanes to a scalar one.
constexpr int kMostVectorAccumulators = 8;

/// One loop for reductions of the same extents.
class SharedLoop {
 public:
  SharedLoop(Lowering& lowering, std::vector<Term> reductions)
      : lowering_(lowering),
        terms_(lowering.terms()),
        reductions_(std::move(reductions)),
        extents_(bounds_of(reductions_.front())),
        length_(terms_.product(extents_)) {}

  void run(const Gait& gait) {
    lowering_.hoist(bodies());
    std::vector<Partial> results;
    sweep_with_tail(terms_, gait, length_, [&](const Gait& pace, Term first, Term length) {
      std::vector<Partial> part = accumulate(pace, first, length);
      for (std::size_t n = 0; n < results.size(); ++n) part[n] = merge(reductions_[n]->reduction, results[n], part[n]);
      results = std::move(part);
    });
    for (std::size_t n = 0; n < results.size(); ++n) {
      const Reduction kind = reductions_[n]->reduction;
      const Partial total = gait.team ? gait.team->reduce(kind, results[n]) : results[n];
      lowering_.bind(reductions_[n], lowering_.code().let("reduced", is_arg(kind) ? total.position : total.value));
    }
  }

 private:
  std::vector<Term> bodies() const {
    std::vector<Term> all;
    for (Term reduce : reductions_) all.push_back(reduce->operands[0]);
    return all;
  }

  std::vector<Accumulator> start(const Gait& gait, Term first, Term length, int own_lanes) {
    Planner& planner = lowering_.launch().planner();
    const bool is_bounded = gait.longest > 0 && length->sizes_only;
    const double most = is_bounded ? static_cast<double>(gait.longest) : static_cast<double>(length->high);
    std::vector<Accumulator> accumulators;
    for (Term reduce : reductions_) {
      const Term outer_lane = lane_of(reduce);
      const int lanes = outer_lane ? lanes_in(outer_lane) : own_lanes;
      ir::Expr position;
      if (is_arg(reduce->reduction)) {
        const Term member = gait.team ? gait.team->member() : terms_.number(0);
        const Term own_first = terms_.add(terms_.add(first, terms_.mul(member, gait.lanes)), terms_.lane(own_lanes));
        position = lowering_.value_as(planner.index_type(length_), own_first);
      }
      accumulators.emplace_back(lowering_.code(), reduce->reduction, ir::Type{reduce->operands[0]->type, lanes},
                                most / gait.team_size() / own_lanes, position);
    }
    return accumulators;
  }

  /// This thread's share of the `length` positions from `first` on.
  std::vector<Partial> accumulate(const Gait& gait, Term first, Term length) {
    Planner& planner = lowering_.launch().planner();
    const bool keeps_lanes =
        planner.serial_threads() || std::ssize(reductions_) * gait.lanes <= kMostVectorAccumulators;
    const int own_lanes = keeps_lanes ? gait.lanes : 1;
    std::vector<Accumulator> accumulators = start(gait, first, length, own_lanes);

    sweep(lowering_, gait, length, reductions_.front()->bound.back()->name, false,
          [&](std::span<const Step> steps, ir::Expr round) {
            std::vector<Term> operands;
            for (const Step& step : steps) add_operands(terms_.add(first, step.position), step.valid, operands);
            const std::vector<ir::Expr> values = lowering_.values(operands);
            for (std::size_t n = 0; n < values.size(); ++n) {
              const std::size_t which = n % reductions_.size();
              Partial next = {values[n]};
              if (next.value->type.lanes < gait.lanes) next.value = ir::broadcast(next.value, gait.lanes);
              if (is_arg(reductions_[which]->reduction)) {
                const Term position = terms_.add(first, steps[n / reductions_.size()].position);
                next.position = lowering_.value_as(planner.index_type(length_), position);
              }
              accumulators[which].add(next);
            }
            for (Accumulator& accumulator : accumulators) {
              if (round) accumulator.end_round(round, static_cast<int>(steps.size()) * gait.lanes / own_lanes);
            }
          });

    std::vector<Partial> results;
    for (std::size_t n = 0; n < accumulators.size(); ++n) {
      const Partial result = accumulators[n].result();
      results.push_back(own_lanes > 1 ? merge_lanes(reductions_[n]->reduction, result) : result);
    }
    return results;
  }

  void add_operands(Term position, Term valid, std::vector<Term>& operands) {
    const std::vector<Term> subscripts = terms_.unflatten(position, extents_);
    for (Term reduce : reductions_) {
      TermMap axes;
      for (std::size_t n = 0; n < subscripts.size(); ++n) axes[reduce->bound[n]] = subscripts[n];
      const Term value = terms_.substitute(reduce->operands[0], axes);
      operands.push_back(terms_.where(valid, value, terms_.identity(reduce->reduction, value->type)));
    }
  }

  Lowering& lowering_;
  Terms& terms_;
  std::vector<Term> reductions_;
  std::span<const Term> extents_;
  Term length_;
};

/// How many waves must run before `term` has a value.
int sort_into_waves(Term term, const std::function<bool(Term)>& is_candidate, std::unordered_map<Term, int>& depths,
                    std::vector<std::vector<Term>>& waves) {
  if (!term->has_reduction) return 0;
  if (const auto known = depths.find(term); known != depths.end()) return known->second;
  int depth = 0;
  for (Term operand : term->operands) depth = std::max(depth, sort_into_waves(operand, is_candidate, depths, waves));
  if (term->kind == Kind::Reduce && is_candidate(term)) {
    if (std::ssize(waves) <= depth) waves.resize(depth + 1);
    waves[depth++].push_back(term);
  }
  return depths[term] = depth;
}

}  // namespace

std::vector<std::vector<Term>> reduction_waves(std::span<const Term> roots,
                                               const std::function<bool(Term)>& is_candidate) {
  std::unordered_map<Term, int> depths;
  std::vector<std::vector<Term>> waves;
  for (Term root : roots) sort_into_waves(root, is_candidate, depths, waves);
  return waves;
}

void run_reductions(Lowering& lowering, std::span<const Term> roots, const Gait& gait) {
  const auto is_due = [&](Term reduce) { return lowering.is_ready(reduce) && !lowering.is_known(reduce); };
  for (std::vector<Term>& wave : reduction_waves(roots, is_due)) {
    while (!wave.empty()) {
      const std::span<const Term> extents = bounds_of(wave.front());
      const auto others = std::stable_partition(wave.begin(), wave.end(), [&](Term reduce) {
        return std::equal(extents.begin(), extents.end(), bounds_of(reduce).begin(), bounds_of(reduce).end());
      });
      SharedLoop(lowering, {wave.begin(), others}).run(gait);
      wave.erase(wave.begin(), others);
    }
  }
}

}  // namespace lanecast::schedule
