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
ir::Expr RunningScans::scan_step(Reduction kind, Accumulator& carry, ir::Expr values) {
  const auto join = [&](ir::Expr a, ir::Expr b) { return merge(kind, {a}, {b}).value; };
  ir::Expr total = values;
  if (loop_.lanes > 1) {
    std::vector<ir::Expr> totals = {ir::lane(values, 0)};
    for (int n = 1; n < loop_.lanes; ++n) totals.push_back(join(totals.back(), ir::lane(values, n)));
    values = lowering_.code().let("scanned", ir::concat(std::move(totals)));
    total = ir::lane(values, loop_.lanes - 1);
  }
  Team::Prefixes prefixes = loop_.team_size() > 1 ? loop_.team->scan(kind, total) : Team::Prefixes{{}, total};
  prefixes.before.insert(prefixes.before.end(), carry.tiers().begin(), carry.tiers().end());
  const bool is_rounded = is_float(values->type.scalar) && (kind == Reduction::Sum || kind == Reduction::Product);
  ir::Expr prefix = is_rounded ? values : prefixes.before[0];
  for (std::size_t n = is_rounded ? 0 : 1; n < prefixes.before.size(); ++n) prefix = join(prefixes.before[n], prefix);
  const ir::Expr scanned = lowering_.code().let("scanned", is_rounded ? prefix : join(prefix, values));
  carry.add({prefixes.total});
  return scanned;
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
    for (std::size_t n = 0; n < steps.size(); ++n) {
      const ir::Expr scanned = scan_step(scan->reduction, carry, values[n]);
      // Steps past the end take the last position, whose value is the first one's.
      if (n == 0 || at_steps[n] != at_steps[n - 1]) lowering_.bind(at_steps[n], scanned);
    }
    if (round) carry.end_round(round, static_cast<int>(steps.size()));
  }
}

}  // namespace lanecast::schedule
