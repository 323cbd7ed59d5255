#include "schedule/graph/idle_taps.h"

#include <algorithm>
#include <utility>

#include "schedule/terms/typical.h"

namespace lanecast::schedule {
namespace {

constexpr std::int64_t kMostPhases = 8;

/// The one axis of the sum that a test's dividend follows, if it does so in steps of 1.
Term tap_of(Term test, Term sum) {
  const Term dividend = test->operands[0]->operands[0];
  const std::vector<Term> taps = followed_by(dividend, sum->bound);
  const bool is_tap = taps.size() == 1 && std::abs(stride_of(dividend, taps[0]).value_or(0)) == 1;
  return is_tap && !dividend->reads_memory && constant_of(taps[0]->extent) ? taps[0] : nullptr;
}

}  // namespace

std::vector<Term> phase_tests(Term sum) {
  std::vector<Term> tests;
  std::vector<Term> taps;
  if (sum->reduction != Reduction::Sum || !has_whole_extents(sum) || sum->has_check) return tests;
  for (Term test : find_all(sum->operands[0], Kind::Apply)) {
    if (!is_op(test, Op::Equal) || !is_constant(test->operands[1], 0)) continue;
    const Term remainder = test->operands[0];
    if (!is_op(remainder, Op::Mod) || !has_positive_divisor(remainder) ||
        constant_of(remainder->operands[1]).value_or(INT64_MAX) > kMostPhases)
      continue;
    const Term tap = tap_of(test, sum);
    if (!tap || contains(taps, tap)) continue;
    taps.push_back(tap);
    tests.push_back(test);
  }
  return tests;
}

Term without_idle_taps(Graph& graph, StageId id, Term sum) {
  Terms& terms = graph.terms;
  const std::vector<Term> tests = phase_tests(sum);
  if (tests.empty()) return nullptr;
  const Term zero = terms.constant(sum->type, 0);
  const Term idle = terms.replace(sum->operands[0], {{tests[0], terms.truth(false)}});
  Term passes = terms.truth(true);
  Term is_tap = terms.truth(true);
  TermMap passed;
  TermMap taps;
  std::vector<Term> bound = sum->bound;
  for (Term test : tests) {
    if (terms.replace(sum->operands[0], {{test, terms.truth(false)}}) != idle) return nullptr;
    const Term tap = tap_of(test, sum);
    const Term dividend = test->operands[0]->operands[0];
    const Term phases = test->operands[0]->operands[1];
    const Term first =
        terms.mod(terms.mul(terms.substitute(dividend, {{tap, terms.number(0)}}), -*stride_of(dividend, tap)), phases);
    const Term turn = *std::ranges::find(bound, tap) = terms.axis(tap->name, terms.ceil_div(tap->extent, phases));
    taps[tap] = terms.add(terms.mul(turn, phases), first);
    is_tap = terms.both(is_tap, terms.less(taps[tap], tap->extent));
    passes = terms.both(passes, test);
    passed[test] = terms.truth(true);
  }
  // What the idle taps add is 0, or the NaN of an infinite weight. It is the same for all points of one phase.
  const Term rest = terms.reduce(Reduction::Sum, terms.where(passes, zero, idle), sum->bound);
  if (16 * typical_steps(rest) > typical_steps(sum)) return nullptr;

  const Term body = terms.substitute(terms.replace(sum->operands[0], std::move(passed)), taps);
  const auto if_tap = [&](Term term) { return terms.where(is_tap, term, zero); };
  const Term kept = terms.reduce(
      Reduction::Sum,
      is_op(body, Op::Mul) ? terms.binary(Op::Mul, if_tap(body->operands[0]), if_tap(body->operands[1])) : if_tap(body),
      bound);
  if (idle == zero) return kept;
  const Term busy = graph.name_value(id, graph.stages[id].axes, kept);
  return terms.binary(Op::Add, busy, graph.name_value(id, rest->axes, rest));
}

}  // namespace lanecast::schedule
