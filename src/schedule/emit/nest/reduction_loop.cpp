#include "schedule/emit/nest/reduction_loop.h"

#include <algorithm>

#include "schedule/emit/nest/running_scans.h"
#include "schedule/emit/nest/team.h"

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

  void run(const TeamLoop& loop) {
    lowering_.hoist(bodies());
    const frontend::Tensor* statement = reductions_.front()->statement;
    const Location outer = lowering_.code().move_to(statement ? statement->location : Location());
    std::vector<Partial> results;
    sweep_with_tail(terms_, loop, length_, [&](const TeamLoop& own, Term first, Term length) {
      std::vector<Partial> part = accumulate(own, first, length);
      for (std::size_t n = 0; n < results.size(); ++n) part[n] = merge(reductions_[n]->reduction, results[n], part[n]);
      results = std::move(part);
    });
    for (std::size_t n = 0; n < results.size(); ++n) {
      const Reduction kind = reductions_[n]->reduction;
      const Partial total = loop.team ? loop.team->reduce(kind, results[n]) : results[n];
      const std::string name = reductions_[n]->statement ? reductions_[n]->statement->name : "reduced";
      lowering_.bind(reductions_[n], lowering_.code().let(name, is_arg(kind) ? total.position : total.value));
    }
    lowering_.code().move_to(outer);
  }

 private:
  std::vector<Term> bodies() const {
    std::vector<Term> all;
    for (Term reduce : reductions_) all.push_back(reduce->operands[0]);
    return all;
  }

  std::vector<Accumulator> start(const TeamLoop& loop, Term first, Term length, int own_lanes) {
    IndexLimits& limits = lowering_.graph().limits;
    const bool is_bounded = loop.longest > 0 && length->sizes_only;
    const double most = is_bounded ? static_cast<double>(loop.longest) : static_cast<double>(length->high);
    std::vector<Accumulator> accumulators;
    for (Term reduce : reductions_) {
      const Term outer_lane = lane_of(reduce);
      const int lanes = outer_lane ? lanes_in(outer_lane) : own_lanes;
      ir::Expr position;
      if (is_arg(reduce->reduction)) {
        const Term member = loop.team ? loop.team->member() : terms_.number(0);
        const Term own_first = terms_.add(terms_.add(first, terms_.mul(member, loop.lanes)), terms_.lane(own_lanes));
        position = lowering_.value_as(limits.index_type(length_), own_first);
      }
      accumulators.emplace_back(lowering_.code(), reduce->reduction, ir::Type{reduce->operands[0]->type, lanes},
                                most / loop.team_size() / own_lanes, position,
                                reduce->statement ? reduce->statement->name + "_" : "");
    }
    return accumulators;
  }

  /// This thread's share of the `length` positions from `first` on.
  std::vector<Partial> accumulate(const TeamLoop& loop, Term first, Term length) {
    IndexLimits& limits = lowering_.graph().limits;
    const bool keeps_lanes = lowering_.launch().machine().serial_threads() ||
                             std::ssize(reductions_) * loop.lanes <= kMostVectorAccumulators;
    const int own_lanes = keeps_lanes ? loop.lanes : 1;
    std::vector<Accumulator> accumulators = start(loop, first, length, own_lanes);
    RunningScans scans(lowering_, loop, length);
    for (Term reduce : reductions_) scans.follow(reduce->operands[0], reduce->bound.back());

    sweep(lowering_, loop, length, reductions_.front()->bound.back()->name, scans.has_barriers(),
          [&](std::span<const Step> steps, ir::Expr round) {
            scans.advance(steps, round);
            std::vector<Term> operands;
            for (const Step& step : steps) add_operands(terms_.add(first, step.position), step.valid, operands);
            const std::vector<ir::Expr> values = lowering_.values(operands);
            for (std::size_t n = 0; n < values.size(); ++n) {
              const std::size_t which = n % reductions_.size();
              Partial next = {values[n]};
              if (next.value->type.lanes < loop.lanes) next.value = ir::broadcast(next.value, loop.lanes);
              if (is_arg(reductions_[which]->reduction)) {
                const Term position = terms_.add(first, steps[n / reductions_.size()].position);
                next.position = lowering_.value_as(limits.index_type(length_), position);
              }
              accumulators[which].add(next);
            }
            for (Accumulator& accumulator : accumulators) {
              if (round) accumulator.end_round(round, static_cast<int>(steps.size()) * loop.lanes / own_lanes);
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

}  // namespace

void run_reductions(Lowering& lowering, std::span<const Term> roots, const TeamLoop& loop) {
  const auto is_due = [&](Term reduce) { return lowering.is_ready(reduce) && !lowering.is_known(reduce); };
  for (std::vector<Term>& wave : reduction_waves(roots, is_due)) {
    while (!wave.empty()) {
      const std::span<const Term> extents = bounds_of(wave.front());
      const auto others = std::stable_partition(wave.begin(), wave.end(), [&](Term reduce) {
        return std::equal(extents.begin(), extents.end(), bounds_of(reduce).begin(), bounds_of(reduce).end());
      });
      SharedLoop(lowering, {wave.begin(), others}).run(loop);
      wave.erase(wave.begin(), others);
    }
  }
}

}  // namespace lanecast::schedule
