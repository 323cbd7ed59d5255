#include "schedule/emit/nest/reduction_loop.h"

#include <algorithm>

#include "schedule/emit/nest/running_scans.h"
#include "schedule/emit/nest/team.h"
#include "schedule/graph/shared_scale.h"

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
    std::vector<Reduction> kinds;
    for (Term reduce : reductions_) kinds.push_back(reduce->reduction);
    if (loop.team) loop.team->reduce(kinds, results);
    for (std::size_t n = 0; n < results.size(); ++n) {
      const std::string name = reductions_[n]->statement ? reductions_[n]->statement->name : "reduced";
      lowering_.bind(reductions_[n],
                     lowering_.code().let(name, is_arg(kinds[n]) ? results[n].position : results[n].value));
    }
    lowering_.code().move_to(outer);
  }

 private:
  /// What one round adds to each accumulator, step by step.
  struct Operands {
    std::vector<Term> written = {};
    std::vector<Term> faster = {};
    Term needs_written = nullptr;
    Term may_count = nullptr;  ///< Unless it holds, they all add nothing.
  };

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
    const bool finds_position = std::ranges::any_of(reductions_, [](Term reduce) { return is_arg(reduce->reduction); });
    for (Term reduce : reductions_) scans.follow(reduce->operands[0], reduce->bound.back());

    const auto add = [&](std::span<const Step> steps, const std::vector<Term>& operands) {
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
    };
    const auto add_round = [&](std::span<const Step> steps, const Operands& operands) {
      if (is_constant(operands.needs_written, 0)) return add(steps, operands.faster);
      lowering_.fetch(operands.written);  // Or else the other loads would wait for the scales'.
      const auto arm = [&](const std::vector<Term>& own) {
        const Lowering::Scope scope(lowering_);
        add(steps, own);
      };
      lowering_.code().when(
          lowering_.value(operands.needs_written), [&] { arm(operands.written); }, [&] { arm(operands.faster); });
    };
    sweep(lowering_, loop, length, reductions_.front()->bound.back()->name, scans.has_barriers(),
          [&](std::span<const Step> steps, ir::Expr round) {
            scans.advance(steps, round);
            Operands operands = {.needs_written = terms_.truth(false),
                                 .may_count = terms_.truth(!round || finds_position)};
            for (const Step& step : steps) add_operands(terms_.add(first, step.position), step.valid, operands);
            if (is_constant(operands.may_count, 1)) {
              add_round(steps, operands);
            } else {
              lowering_.code().when(lowering_.value(operands.may_count), [&] {
                const Lowering::Scope scope(lowering_);
                add_round(steps, operands);
              });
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

  /// Where a term may be other than `nothing`, if that takes no load to tell and saves some.
  Term mask_of(Term value, Term nothing) const {
    if (!is_op(value, Op::Where) || !value->reads_memory || !contains(value->operands, nothing))
      return terms_.truth(true);
    const Term condition = value->operands[0];
    const auto is_known = [&](Term load) { return lowering_.is_known(load); };
    if (lane_of(condition) || condition->has_check || condition->has_reduction || condition->has_scan ||
        condition->has_loop || !std::ranges::all_of(find_all(condition, Kind::Load), is_known))
      return terms_.truth(true);
    return value->operands[2] == nothing ? condition : terms_.negation(condition);
  }

  void add_operands(Term position, Term valid, Operands& operands) {
    const std::vector<Term> subscripts = terms_.unflatten(position, extents_);
    for (Term reduce : reductions_) {
      TermMap axes;
      for (std::size_t n = 0; n < subscripts.size(); ++n) axes[reduce->bound[n]] = subscripts[n];
      const Term value = terms_.substitute(reduce->operands[0], axes);
      const Term nothing = terms_.identity(reduce->reduction, value->type);
      const std::optional<ScaledSum> scaled =
          reduce->reduction == Reduction::Sum ? with_shared_scale_out(lowering_.graph(), value) : std::nullopt;
      operands.written.push_back(terms_.where(valid, value, nothing));
      operands.faster.push_back(terms_.where(valid, scaled ? scaled->value : value, nothing));
      operands.may_count = terms_.either(operands.may_count, mask_of(value, nothing));
      if (scaled) operands.needs_written = terms_.either(operands.needs_written, scaled->is_infinite);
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
