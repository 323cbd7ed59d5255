#include "schedule/contraction/operand_memory.h"

#include <algorithm>
#include <cstdlib>

#include "schedule/estimate.h"
#include "schedule/nest.h"

namespace lanecast::schedule::contraction {
namespace {

/// How many positions along the span's last axis lie close together in memory.
double run_length(Term load, const Span& span) {
  constexpr double kLongRun = 32;
  const auto last =
      std::find_if(span.axes.rbegin(), span.axes.rend(), [](Term axis) { return !is_constant(axis->extent, 1); });
  if (last == span.axes.rend()) return 0;
  const std::int64_t stride = std::abs(stride_of(load->operands[0], *last).value_or(0));
  if (stride == 0) return 0;
  const auto step = static_cast<double>(stride);
  return std::min(typical((*last)->extent), kLongRun) / (step * step);
}

std::int64_t most_stored(const Planner& planner, ScalarType type) {
  constexpr std::int64_t kMostBytes = std::int64_t{4} << 30;
  return std::min(kMostBytes, planner.target().max_buffer_bytes) / static_cast<std::int64_t>(size_of(type));
}

}  // namespace

bool lies_along_depth(Graph& graph, Term operand, const Span& side, const Span& depth) {
  const Term addressed = graph.address(operand);
  double balance = 0;
  for (Term load : find_all({&addressed, 1}, Kind::Load)) {
    if (!depends_on(load, side.axes) || !depends_on(load, depth.axes)) continue;
    balance += run_length(load, depth) - run_length(load, side);
  }
  return balance > 0;
}

bool loads_whole_runs(Planner& planner, Term load, const Span& span, int lanes) {
  Terms& terms = planner.terms();
  if (alignment_of(span.size) < lanes) return false;
  const Term run = planner.chunk_axis("run", terms.floor_div(span.size, lanes), lanes);
  const Term lane = terms.lane(lanes);
  TermMap axes;
  locate(terms, span, terms.add(terms.mul(run, lanes), lane), axes);
  const Term offset = terms.substitute(load->operands[0], axes);
  return stride_of(offset, lane) == 1 && !depends_on(terms.substitute(load->operands[1], axes), lane) &&
         alignment_of(terms.sub(offset, lane)) >= lanes;
}

bool can_store(const Planner& planner, const std::vector<Term>& axes, ScalarType type) {
  double least = 1;
  for (Term extent : extents_of(axes)) least *= static_cast<double>(std::max<WideInt>(extent->low, 1));
  return least <= static_cast<double>(most_stored(planner, type));
}

Term store_scratch(Planner& planner, const std::string& role, const std::vector<Term>& axes, Term value) {
  const Term elements = planner.terms().product(extents_of(axes));
  if (!constant_of(elements)) planner.require_at_most(elements, most_stored(planner, value->type));
  const StageId scratch = planner.add_scratch(planner.group_name() + "_" + role, value->type, extents_of(axes));
  schedule_nest(planner, {role, axes, {address(planner.graph(), Write{scratch, axes, value})}});
  return planner.terms().read(scratch, value->type, axes);
}

}  // namespace lanecast::schedule::contraction
