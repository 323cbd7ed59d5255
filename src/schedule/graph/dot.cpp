#include "schedule/graph/dot.h"

#include <algorithm>
#include <array>

namespace lanecast::schedule {
namespace {

/// `sum` times two factors of any size, in an order in which nothing lies outside the sum, the factors and the result.
Term times_both(Terms& terms, Term sum, Factor a, Factor b) {
  const auto grows = [&](const Factor& factor) {
    const Term is_large = terms.test(Op::Less, {terms.real(sum->type, 1), terms.unary(Op::Abs, factor.value)});
    return factor.divides ? terms.negation(is_large) : is_large;
  };
  const Factor together = {product_of(terms, sum->type, {{a.value}, {b.value, a.divides != b.divides}}), a.divides};
  return terms.where(terms.test(Op::Equal, {grows(a), grows(b)}), product_of(terms, sum->type, {{sum}, a, b}),
                     product_of(terms, sum->type, {{sum}, together}));
}

/// `bf16` has the range of `f32`, so a power of two scales it exactly. That much of an operand's scale stays inside the
/// sum, where it keeps every term as small as it was written, and the rest goes behind it.
Term with_exact_scales(Graph& graph, const Target& target, Term body, Product& product) {
  Terms& terms = graph.terms;
  constexpr ScalarType kReal = ScalarType::F32;
  const auto word = [&](std::uint32_t bits) { return terms.constant(ScalarType::U32, bits); };
  const auto is_level = [&](Term term) { return !depends_on(term, product.depth.axes); };
  std::vector<Term> sides = body->operands;
  Term value = product.result;
  for (Term& side : sides) {
    if (!(is_op(side, Op::Mul) || is_op(side, Op::Div)) || is_exact_in(graph, side, ScalarType::BF16)) continue;
    const bool is_reversed = is_op(side, Op::Mul) && is_level(side->operands[0]);
    Term narrow = side->operands[is_reversed ? 1 : 0];
    const Term scale = side->operands[is_reversed ? 0 : 1];
    if (!is_level(scale) || !is_exact_in(graph, narrow, ScalarType::BF16)) return body;
    // A divisor's rest is from 0.5 to 1 and a factor's from 1 to 2, so the operand is no larger than it was written.
    const Term bits = terms.apply(Op::Bitcast, ScalarType::U32, {scale});
    const Term power = terms.apply(Op::Bitcast, kReal, {terms.binary(Op::BitAnd, bits, word(0xFF800000))});
    const Term fraction = terms.binary(Op::BitAnd, bits, word(0x007FFFFF));
    const Term rest = terms.apply(
        Op::Bitcast, kReal, {terms.binary(Op::BitOr, fraction, word(side->op == Op::Mul ? 0x3F800000 : 0x3F000000))});
    if (side->op == Op::Div) narrow = terms.binary(Op::Mul, narrow, terms.real(kReal, 0.5));
    value = terms.binary(side->op, value, terms.where(terms.test(Op::IsNan, {scale}), scale, rest));
    side = terms.cast(kReal, terms.cast(ScalarType::BF16, terms.binary(side->op, narrow, power)));
  }
  if (!suits_matrix_units(graph, target, sides[0], sides[1])) return body;
  product.value = value;
  return terms.binary(Op::Mul, sides[0], sides[1]);
}

}  // namespace

Term as_dot(Graph& graph, const Target& target, Term body, Product& product) {
  Terms& terms = graph.terms;
  const ScalarType type = body->type;
  if (is_op(body, Op::Negate)) {
    const Term dot = as_dot(graph, target, body->operands[0], product);
    product.value = terms.unary(Op::Negate, product.value);
    return dot;
  }
  const auto is_right = [&](Term term) { return depends_on(term, product.columns.axes); };
  const auto is_mixed = [&](Term term) { return is_right(term) && depends_on(term, product.rows.axes); };
  const bool was_dot = is_op(body, Op::Mul) && std::ranges::none_of(body->operands, is_mixed);
  if (was_dot && suits_matrix_units(graph, target, body->operands[0], body->operands[1])) return body;

  std::vector<Factor> left = factors_of(body);
  if (!take_factors(left, is_mixed).empty()) return body;
  std::vector<Factor> outside = take_factors(left, [&](Term term) { return !depends_on(term, product.depth.axes); });
  if (is_float(type) && type != ScalarType::F32) return body;
  if (is_float(type) && !can_regroup(graph, left, product.depth.size))
    return was_dot ? with_exact_scales(graph, target, body, product) : body;
  const std::vector<Factor> right = take_factors(left, is_right);
  std::array sides = {product_of(terms, type, left), product_of(terms, type, right)};
  if (was_dot && !suits_matrix_units(graph, target, sides[0], sides[1])) return body;

  std::vector<Factor> wild = take_factors(outside, [](Term term) { return is_float(term->type) && !is_scale(term); });
  if (wild.size() > 2 || (is_float(type) && outside.size() > 2)) return body;
  // An infinite factor makes infinities of both signs, which only their sum turns to NaN. So that one stays inside.
  for (Factor& factor : wild) {
    if (!factor.divides && !graph.magnitudes(factor.value).may_be_infinite) continue;
    const Term is_infinite = factor.divides ? terms.test(Op::Equal, {factor.value, terms.real(type, 0)})
                                            : terms.test(Op::IsInf, {factor.value});
    Term& side = sides[is_right(factor.value) ? 1 : 0];
    const auto as_half = [&](Term term) { return terms.cast(type, terms.cast(ScalarType::F16, term)); };
    const Term kept = as_half(terms.where(is_infinite, product_of(terms, type, {factor}), terms.real(type, 1)));
    const Term scaled = terms.binary(Op::Mul, side, kept);
    side = is_exact_in(graph, side, ScalarType::F16) ? as_half(scaled) : scaled;
    factor.value = terms.where(is_infinite, terms.real(type, 1), factor.value);
  }
  outside.insert(outside.begin(), {product.result});
  if (wild.size() == 1) outside.push_back(wild[0]);
  product.value = product_of(terms, type, outside);
  if (wild.size() == 2) product.value = times_both(terms, product.value, wild[0], wild[1]);
  return terms.binary(Op::Mul, sides[0], sides[1]);
}

}  // namespace lanecast::schedule
