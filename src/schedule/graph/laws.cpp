#include "schedule/graph/laws.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

namespace lanecast::schedule {
namespace {

constexpr std::size_t kMostAddends = 8;

/// Moves signs and scales from the addend's value to the addend.
Addend peeled(Addend addend) {
  for (;;) {
    std::vector<Factor> rest = factors_of(addend.value);
    const std::vector<Factor> scale = take_factors(rest, is_scale);
    if (is_op(addend.value, Op::Negate)) {
      addend = {addend.value->operands[0], !addend.is_negated, addend.scale};
    } else if (!scale.empty() && rest.size() == 1 && !rest[0].divides && addend.scale.size() + scale.size() <= 4) {
      addend.value = rest[0].value;
      addend.scale.insert(addend.scale.end(), scale.begin(), scale.end());
    } else {
      return addend;
    }
  }
}

bool add_addends(const Addend& given, const TermTest& varies, const TermTest& is_late, Shifted& shifted) {
  if (!varies(given.value)) {
    shifted.shifts.push_back(given);
    return shifted.shifts.size() <= kMostAddends;
  }
  if (!is_late(given.value)) return !std::exchange(shifted.varying, given).value;
  const Addend addend = peeled(given);
  const Term sum = addend.value;
  return (is_op(sum, Op::Add) || is_op(sum, Op::Sub)) &&
         add_addends({sum->operands[0], addend.is_negated, addend.scale}, varies, is_late, shifted) &&
         add_addends({sum->operands[1], addend.is_negated != (sum->op == Op::Sub), addend.scale}, varies, is_late,
                     shifted);
}

}  // namespace

std::optional<Shifted> as_shifted(Term term, const TermTest& varies, const TermTest& is_late) {
  Shifted shifted;
  if (!add_addends({term}, varies, is_late, shifted) || !shifted.varying.value) return std::nullopt;
  return shifted;
}

Logit as_logit(Terms& terms, const Addend& addend) {
  const Term nothing = terms.real(addend.value->type, addend.is_negated ? HUGE_VAL : -HUGE_VAL);
  Logit logit = {.mask = terms.truth(true), .unmasked = addend.value};
  for (Term& value = logit.unmasked; is_op(value, Op::Where) && contains(value->operands, nothing);) {
    const bool keeps_first = value->operands[2] == nothing;
    logit.mask = terms.both(logit.mask, keeps_first ? value->operands[0] : terms.negation(value->operands[0]));
    value = value->operands[keeps_first ? 1 : 2];
  }
  const Addend bare = peeled({logit.unmasked, addend.is_negated, addend.scale});
  logit.bare = bare.value;
  logit.core = bare.is_negated ? terms.unary(Op::Negate, bare.value) : bare.value;
  logit.scale = bare.scale;
  std::ranges::sort(logit.scale, {},
                    [](const Factor& factor) { return std::pair(factor.divides, factor.value->hash); });
  return logit;
}

Term Logit::at(Terms& terms, Term pivot) const {
  return terms.replace(unmasked, {{bare, core == bare ? pivot : terms.unary(Op::Negate, pivot)}});
}

std::optional<Exponential> as_exponential(Terms& terms, Term term, const TermTest& varies, const TermTest& is_late) {
  if (!is_op(term, Op::Exp) && !is_op(term, Op::Exp2)) return std::nullopt;
  const std::optional<Shifted> argument = as_shifted(term->operands[0], varies, is_late);
  if (!argument || term->has_check) return std::nullopt;
  const Logit logit = as_logit(terms, argument->varying);
  std::vector<Factor> rate = logit.scale;
  if (term->op == Op::Exp) rate.push_back({terms.real(term->type, std::numbers::log2e)});
  return Exponential{*argument, logit, product_of(terms, term->type, rate), term};
}

Term Exponential::at(Terms& terms, Term pivot) const {
  return terms.replace(term, {{argument.varying.value, logit.at(terms, pivot)}});
}

}  // namespace lanecast::schedule
