#include "schedule/emit/loops/element_loop.h"

#include <algorithm>

#include "support/fail.h"

namespace lanecast::schedule {
namespace {

void run_element_loop(Lowering& lowering, const LoopTerm& loop) {
  ir::Writer& code = lowering.code();
  if (lane_of(loop.term)) bug("a loop was laid out on a vector's lanes");
  std::vector<ir::Expr> states = lowering.values(loop.starts());
  for (std::size_t n = 0; n < states.size(); ++n) states[n] = code.var(loop.states()[n]->name, states[n]);
  lowering.hoist(loop.term->operands);
  take_steps(lowering, loop.step(), loop.first(), loop.count(), !is_constant(loop.condition(), 1), [&] {
    lowering.bind(loop.is_running(), ir::boolean(code.pool(), true));
    for (std::size_t n = 0; n < states.size(); ++n)
      lowering.bind(loop.states()[n], code.let(loop.states()[n]->name + "_now", states[n]));
    const ir::Expr goes_on = code.let("goes_on", lowering.value(loop.condition()));
    code.when(goes_on, [&] {
      const Lowering::Scope scope(lowering);
      const std::vector<ir::Expr> nexts = lowering.values(loop.nexts());
      for (std::size_t n = 0; n < states.size(); ++n) code.assign(states[n], nexts[n]);
    });
    return goes_on;
  });
  lowering.bind(loop.term, ir::boolean(code.pool(), true));
  for (int n = 0; n < std::ssize(states); ++n)
    lowering.bind(lowering.terms().result(loop.term, n), code.let(loop.states()[n]->name + "_last", states[n]));
}

}  // namespace

void run_element_loops(Lowering& lowering, std::span<const Term> roots) {
  if (std::ranges::none_of(roots, &TermNode::has_loop)) return;
  walk(roots, [&](Term term) {
    if (!term->has_loop || lowering.is_known(term)) return false;
    if (term->kind != Kind::Loop || !lowering.is_ready(term)) return true;
    run_element_loop(lowering, {term});
    return false;
  });
}

void take_steps(Lowering& lowering, Term step, Term first, Term count, bool may_stop,
                const std::function<ir::Expr()>& body) {
  ir::Writer& code = lowering.code();
  Terms& terms = lowering.terms();
  const ScalarType type = step->high < INT32_MAX ? ScalarType::I32 : ScalarType::I64;
  const ir::Expr begin = code.let("first", lowering.value_as(type, first));
  const ir::Expr end = code.let("end", begin + lowering.value_as(type, terms.max(count, terms.number(0))));
  const auto take = [&](ir::Expr position) {
    const Lowering::Scope scope(lowering);
    lowering.place(step, position);
    return body();
  };
  if (!may_stop) return code.loop(step->name, begin, end, 1, take);
  const ir::Expr next = code.var(step->name, begin);
  const ir::Expr is_going = code.var("going", begin < end);
  code.loop_while(is_going, [&] {
    const ir::Expr goes_on = take(next);
    code.assign(next, next + 1);
    code.assign(is_going, ir::both(goes_on, next < end));
  });
}

}  // namespace lanecast::schedule
