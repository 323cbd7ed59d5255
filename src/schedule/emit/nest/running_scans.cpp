#include "schedule/emit/nest/running_scans.h"

#include <algorithm>

#include "schedule/emit/nest/team.h"

namespace lanecast::schedule {

void RunningScans::follow(Term root, Term axis) {
  walk({&root, 1}, [&](Term term) {
    if (term->kind != Kind::Scan || term->operands[1] != axis) return term->has_scan;
    follow(term->operands[0], axis);
    if (!position_) position_ = axis;
    const Term scan = lowering_.terms().substitute(term, {{axis, position_}});
    if (std::ranges::any_of(scans_, [&](const auto& known) { return known.first == scan; })) return false;
    const double steps = static_cast<double>(length_->high) / loop_.team_size() / loop_.lanes;
    scans_.emplace_back(scan,
                        Accumulator(lowering_.code(), scan->reduction, {scan->type, lanes_in(lane_of(scan))}, steps));
    return false;
  });
}

// Each level's prefix is added on its own, innermost first: see choose/scan.cpp.
void RunningScans::scan_run(Reduction kind, Accumulator& carry, std::span<ir::Expr> run) {
  const auto join = [&](ir::Expr a, ir::Expr b) { return merge(kind, {a}, {b}).value; };
  for (std::size_t n = 1; n < run.size(); ++n) run[n] = lowering_.code().let("scanned", join(run[n - 1], run[n]));
  ir::Expr total = run.back();
  if (loop_.lanes > 1) {
    std::vector<ir::Expr> totals = {ir::lane(run[0], 0)};
    for (int n = 1; n < loop_.lanes; ++n) totals.push_back(join(totals.back(), ir::lane(run[0], n)));
    run[0] = lowering_.code().let("scanned", ir::concat(std::move(totals)));
    total = ir::lane(run[0], loop_.lanes - 1);
  }
  Team::Prefixes prefixes = loop_.team_size() > 1 ? loop_.team->scan(kind, total) : Team::Prefixes{{}, total};
  prefixes.before.insert(prefixes.before.end(), carry.tiers().begin(), carry.tiers().end());
  const bool is_rounded = is_float(total->type.scalar) && (kind == Reduction::Sum || kind == Reduction::Product);
  for (ir::Expr& values : run) {
    ir::Expr prefix = is_rounded ? values : prefixes.before[0];
    for (std::size_t n = is_rounded ? 0 : 1; n < prefixes.before.size(); ++n) prefix = join(prefixes.before[n], prefix);
    values = lowering_.code().let("scanned", is_rounded ? prefix : join(prefix, values));
  }
  carry.add({prefixes.total});
}

void RunningScans::advance(std::span<const Step> steps, ir::Expr round) {
  Terms& terms = lowering_.terms();
  for (auto& [scan, carry] : scans_) {
    std::vector<Term> at_steps;
    std::vector<Term> operands;
    for (const Step& step : steps) {
      at_steps.push_back(terms.substitute(scan, {{position_, step.position}}));
      operands.push_back(
          terms.where(step.valid, at_steps.back()->operands[0], terms.identity(scan->reduction, scan->type)));
    }
    std::vector<ir::Expr> values = lowering_.values(operands);
    const int lanes = loop_.lanes * carry.tiers()[0]->type.lanes;
    for (ir::Expr& value : values)
      value = lowering_.code().let("next", value->type.lanes < lanes ? ir::broadcast(value, lanes) : value);
    const std::size_t run = loop_.is_consecutive ? steps.size() : 1;
    for (std::size_t n = 0; n < steps.size(); ++n) {
      if (n % run == 0) scan_run(scan->reduction, carry, std::span(values).subspan(n, run));
      // Steps past the end take the last position, whose value is the first one's.
      if (n == 0 || at_steps[n] != at_steps[n - 1]) lowering_.bind(at_steps[n], values[n]);
    }
    if (round) carry.end_round(round, static_cast<int>(steps.size() / run));
  }
}

}  // namespace lanecast::schedule
