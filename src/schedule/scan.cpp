// A team walks along each row, carrying the total so far. Where rows are too few, they are cut into segments, whose
// totals are found and scanned first.

#include "schedule/scan.h"

#include "schedule/segments.h"
#include "schedule/team.h"
#include "schedule/team_launch.h"

namespace lanecast::schedule {
namespace {

/// The part of each row that one team scans.
struct Span {
  Term first = nullptr;
  Term length = nullptr;
  Term carried = nullptr;  ///< The total of all before it.
  Term row_length = nullptr;
};

/// Each lane's total up to itself.
ir::Expr scan_lanes(Reduction reduction, ir::Expr vector) {
  if (vector->type.lanes == 1) return vector;
  std::vector<ir::Expr> totals = {ir::lane(vector, 0)};
  for (int n = 1; n < vector->type.lanes; ++n)
    totals.push_back(merge(reduction, {totals.back()}, {ir::lane(vector, n)}).value);
  return ir::concat(std::move(totals));
}

// The scan is followed apart from the stores, which at some positions may simplify so as not to use it.
void write_row(Lowering& lowering, const Gait& gait, Term scan, const std::vector<Store>& stores, const Span& span) {
  Terms& terms = lowering.terms();
  const Term along = scan->operands[1];
  const Reduction kind = scan->reduction;
  const auto join = [&](ir::Expr a, ir::Expr b) { return merge(kind, {a}, {b}).value; };
  const int outer_lanes = lanes_in(lane_of(stores.front().offset));
  const bool may_overrun = span.length != span.row_length && !is_constant(terms.mod(span.row_length, span.length), 0);
  const Term last_chunk = terms.max(terms.add(terms.floor_div(span.row_length, gait.lanes), -1), terms.number(0));

  const double steps_taken = static_cast<double>(span.length->high) / gait.team_size() / gait.lanes;
  Accumulator carry(lowering.code(), kind, {scan->type, outer_lanes}, steps_taken);
  carry.add({lowering.value(span.carried)});
  sweep(
      lowering, gait, span.length, along->name, gait.team_size() > 1, [&](std::span<const Step> steps, ir::Expr round) {
        std::vector<std::vector<Store>> step_stores;
        std::vector<Term> step_scans;
        std::vector<Term> operands;
        for (Step step : steps) {
          step.position = terms.add(span.first, step.position);
          if (may_overrun) {
            const Term chunk = terms.floor_div(
                terms.substitute(step.position, {{terms.lane(gait.lanes), terms.number(0)}}), gait.lanes);
            step.valid = terms.both(step.valid, terms.less(chunk, terms.add(last_chunk, 1)));
            step.position = terms.add(terms.mul(terms.min(chunk, last_chunk), gait.lanes), terms.lane(gait.lanes));
          }
          const Copy copy = {{{along, step.position}}, step.valid};
          step_stores.push_back(stores_at(terms, stores, {&copy, 1}));
          step_scans.push_back(terms.substitute(scan, copy.axes));
          operands.push_back(terms.where(step.valid, step_scans.back()->operands[0], terms.identity(kind, scan->type)));
        }
        std::vector<ir::Expr> values = lowering.values(operands);
        for (ir::Expr& value : values) {
          const int lanes = gait.lanes * outer_lanes;
          value = lowering.code().let("next", value->type.lanes < lanes ? ir::broadcast(value, lanes) : value);
        }
        for (std::size_t n = 0; n < values.size(); ++n) {
          const ir::Expr own = gait.lanes > 1 ? scan_lanes(kind, values[n]) : values[n];
          ir::Expr total = gait.lanes > 1 ? ir::lane(own, gait.lanes - 1) : own;
          ir::Expr before = carry.result().value;
          if (gait.team_size() > 1) {
            const Team::Prefix prefix = gait.team->scan(kind, total);
            before = join(before, prefix.before);
            total = prefix.total;
          }
          const Lowering::Scope scope(lowering);
          lowering.bind(step_scans[n], join(before, own));
          lowering.store(step_stores[n]);
          carry.add({total});
        }
        if (round) carry.end_round(round, static_cast<int>(steps.size()));
      });
}

void write_launch(Planner& planner, const Nest& nest, Term scan, const NestShape& shape, const LengthClass& lengths,
                  const Span& span) {
  Terms& terms = planner.terms();
  launch_teams(planner, nest, shape, lengths, [&](Lowering& lowering, const Gait& gait, std::span<const Copy> copies) {
    const TermMap& axes = copies.front().axes;
    const Span own = {terms.substitute(span.first, axes), span.length, terms.substitute(span.carried, axes),
                      span.row_length};
    write_row(lowering, gait, terms.substitute(scan, axes), stores_at(terms, nest.stores, copies), own);
  });
}

void scan_in_segments(Planner& planner, const Nest& nest, Term scan, const Rows& rows, NestShape shape,
                      LengthClass lengths, const Segments& segments) {
  Terms& terms = planner.terms();
  const Term always = terms.truth(true);
  const Term segment = planner.chunk_axis("segment", segments.count, 1);
  // The segments take the scanned axis's side of the others, so that the totals lie as the row does.
  std::vector<Term> axes = rows.axes;
  axes.insert(rows.along.front() == nest.axes.back() ? axes.end() : axes.begin(), segment);
  const Term offset = terms.flatten(axes, extents_of(axes));
  const StageId totals = planner.add_scratch(planner.group_name() + "_totals", scan->type, extents_of(axes));
  const StageId prefixes = planner.add_scratch(planner.group_name() + "_prefixes", scan->type, extents_of(axes));
  lengths.condition = terms.both(lengths.condition, segments.wanted);
  lengths.role = "segments";

  const Term total =
      reduce_segment(planner, scan->reduction, scan->operands[0], rows.along, rows.length, segments, segment);
  schedule_nest(planner, {"totals", axes, {{totals, offset, always, total}}, lengths.condition, false});
  const Term prefix = terms.scan(scan->reduction, terms.load(totals, scan->type, offset, always), segment);
  schedule_scan(planner, {"prefixes", axes, {{prefixes, offset, always, prefix}}, lengths.condition, false});

  const Term has_earlier = terms.less(terms.number(0), segment);
  const Term earlier =
      terms.load(prefixes, scan->type, terms.substitute(offset, {{segment, terms.add(segment, -1)}}), has_earlier);
  const Term carried = terms.where(has_earlier, earlier, terms.identity(scan->reduction, scan->type));
  shape.tiling.axes.insert(shape.tiling.axes.begin(), segment);
  shape.tiling.rounds = 1;
  write_launch(planner, nest, scan, shape, lengths,
               {terms.mul(segment, segments.length), segments.length, carried, rows.length});
}

}  // namespace

void schedule_scan(Planner& planner, const Nest& given) {
  Terms& terms = planner.terms();
  if (is_constant(terms.product(extents_of(given.axes)), 0)) return;
  Nest nest = given;
  drop_single_axes(terms, nest);
  const std::vector<Term> scans = find_all(terms_of(nest.stores), Kind::Scan);
  const Term scan = scans.empty() ? nullptr : scans.front();
  const Term along = scan ? scan->operands[1] : nullptr;
  if (!along || along->kind != Kind::Axis) {
    // It was simplified away, or has one step.
    const auto first_step = [](Term term) { return term->kind == Kind::Scan ? term->operands[0] : term; };
    TermMap done;
    for (Store& store : nest.stores) store.value = terms.rewrite(store.value, first_step, done);
    schedule_nest(planner, nest);
    return;
  }
  Rows rows = {.axes = nest.axes, .along = {along}, .length = along->extent};
  std::erase(rows.axes, along);
  const Traffic traffic(planner, nest);
  for (LengthClass lengths : length_classes(planner, nest, traffic, rows)) {
    const NestShape shape = shape_scan(planner, nest, traffic, rows, lengths);
    if (lengths.may_be_long) {
      const Segments segments = plan_segments(planner, nest, shape, rows.length);
      if (!is_constant(segments.wanted, 0)) scan_in_segments(planner, nest, scan, rows, shape, lengths, segments);
      lengths.condition = terms.both(lengths.condition, terms.negation(segments.wanted));
    }
    if (is_constant(lengths.condition, 0)) continue;
    const Term nothing = terms.identity(scan->reduction, scan->type);
    write_launch(planner, nest, scan, shape, lengths, {terms.number(0), rows.length, nothing, rows.length});
  }
}

}  // namespace lanecast::schedule
