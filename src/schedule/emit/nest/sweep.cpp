#include "schedule/emit/nest/sweep.h"

#include "schedule/emit/nest/team.h"

namespace lanecast::schedule {

int TeamLoop::team_size() const { return team ? team->size() : 1; }

void sweep(Lowering& lowering, const TeamLoop& loop, Term length, const std::string& name, bool converged,
           const RoundVisitor& visit) {
  Terms& terms = lowering.terms();
  IndexLimits& limits = lowering.graph().limits;
  const int size = loop.team_size();
  const Term member = loop.team ? loop.team->member() : terms.number(0);
  const Term chunks = terms.floor_div(length, loop.lanes);
  const Term zero = terms.number(0);

  const auto steps_from = [&](Term first, std::int64_t count, bool may_overrun) {
    const Term last = terms.max(terms.add(chunks, -1), zero);
    std::vector<Step> steps;
    for (std::int64_t n = 0; n < count; ++n) {
      const Term chunk = loop.is_consecutive && converged ? terms.add(terms.add(first, terms.mul(member, count - 1)), n)
                                                          : terms.add(first, n * size);
      const Term inside = may_overrun ? terms.min(chunk, last) : chunk;
      steps.push_back({terms.add(terms.mul(inside, loop.lanes), terms.lane(loop.lanes)),
                       may_overrun ? terms.less(chunk, chunks) : terms.truth(true)});
    }
    return steps;
  };
  const auto count_up = [&](const std::string& label, Term begin, Term end, int step, int lanes,
                            const std::function<void(Term, ir::Expr)>& body) {
    const ScalarType type = limits.index_type(length);
    const Term axis = limits.chunk_axis(label, end, lanes);
    const ir::Expr from = lowering.value_as(type, begin);
    const ir::Expr to = lowering.value_as(type, end->low < INT32_MIN && !end->sizes_only ? terms.max(end, zero) : end);
    lowering.code().loop(
        label, from, to, step,
        [&](ir::Expr position) {
          const Lowering::Scope scope(lowering);
          lowering.place(axis, position);
          body(axis, position);
        },
        loop.unroll > 1 ? 1 : 0);
  };

  const std::optional<std::int64_t> known = constant_of(chunks);
  if (known ? ceil_div(*known, size) <= loop.straight_steps : loop.longest > 0 && length->sizes_only) {
    const std::int64_t count = ceil_div(known.value_or(loop.longest / loop.lanes), size);
    if (count > 0) visit(steps_from(member, count, true), {});
    return;
  }

  const int span = size * loop.unroll;
  const Term rounds = converged ? terms.ceil_div(chunks, span) : terms.floor_div(chunks, span);
  const bool is_even = is_constant(terms.mod(chunks, terms.number(span)), 0);
  if (converged || is_even || loop.unroll > 1) {
    count_up(span > 1 ? "round" : name, zero, rounds, 1, span * loop.lanes, [&](Term round, ir::Expr number) {
      visit(steps_from(terms.add(terms.mul(round, span), member), loop.unroll, converged && !is_even), number);
    });
    if (converged || is_even) return;
  }
  const Term rest = loop.unroll > 1 ? terms.add(terms.mul(terms.max(rounds, zero), span), member) : member;
  if (known && loop.unroll > 1) {
    visit(steps_from(rest, ceil_div(*known % span, size), true), {});
    return;
  }
  if (loop.unroll > 1) {
    // One more round, masked, keeps its loads in flight together where single steps would wait for each.
    lowering.code().when(lowering.value(terms.less(rest, chunks)), [&] {
      const Lowering::Scope scope(lowering);
      visit(steps_from(rest, loop.unroll, true), {});
    });
    return;
  }
  count_up(name, rest, chunks, size, loop.lanes,
           [&](Term chunk, ir::Expr position) { visit(steps_from(chunk, 1, false), position / size); });
}

void sweep_with_tail(Terms& terms, const TeamLoop& loop, Term length,
                     const std::function<void(const TeamLoop&, Term, Term)>& walk) {
  if (is_constant(terms.mod(length, terms.number(loop.lanes)), 0)) {
    walk(loop, terms.number(0), length);
    return;
  }
  // A varying extent may be negative, which leaves nothing over.
  length = terms.max(length, terms.number(0));
  const Term left_over = terms.mod(length, terms.number(loop.lanes));
  const Term whole = terms.mul(terms.floor_div(length, loop.lanes), loop.lanes);
  TeamLoop vectors = loop;
  vectors.longest = 0;
  walk(vectors, terms.number(0), whole);
  walk({{}, loop.team}, whole, left_over);
}

}  // namespace lanecast::schedule
