#include "schedule/choose/operand_parts.h"

#include "schedule/graph/product.h"

namespace lanecast::schedule {
namespace {

Term to_bf16(Terms& terms, Term value) { return terms.cast(value->type, terms.cast(ScalarType::BF16, value)); }

/// An infinity goes to the low part, and leaves its sign in the high one, so that it meets no 0 that the product as
/// written would not.
std::vector<Term> nearest_parts(Graph& graph, Term operand) {
  Terms& terms = graph.terms;
  const double most = Magnitudes::of_type(ScalarType::BF16).most;
  const Magnitudes magnitudes = graph.magnitudes(operand);
  const Term limit =
      terms.where(terms.test(Op::IsInf, {operand}), terms.real(operand->type, 1), terms.real(operand->type, most));
  const Term limited = terms.binary(Op::Max, terms.binary(Op::Min, operand, limit), terms.unary(Op::Negate, limit));
  const Term high = to_bf16(terms, magnitudes.may_be_infinite || magnitudes.most > most ? limited : operand);
  return {high, to_bf16(terms, terms.binary(Op::Sub, operand, high))};
}

/// Both have the operand's sign, so that an infinity in a whole operand makes no NaN.
std::vector<Term> parts_of_one_sign(Graph& graph, Term operand) {
  Terms& terms = graph.terms;
  const Term less = terms.binary(Op::Mul, operand, terms.real(operand->type, kJustUnderOne));
  const Term bits = terms.binary(Op::BitAnd, terms.apply(Op::Bitcast, ScalarType::U32, {less}),
                                 terms.constant(ScalarType::U32, 0xFFFF0000));
  const Term high = terms.apply(Op::Bitcast, operand->type, {bits});
  const Term low = terms.where(terms.test(Op::IsInf, {operand}), operand, terms.binary(Op::Sub, operand, high));
  return {to_bf16(terms, high), to_bf16(terms, low)};
}

}  // namespace

bool is_narrow(Graph& graph, Term operand) {
  return is_exact_in(graph, operand, ScalarType::F16) || is_exact_in(graph, operand, ScalarType::BF16);
}

int count_parts(Graph& graph, Term operand) { return is_exact_in(graph, operand, ScalarType::BF16) ? 1 : 2; }

std::vector<Term> parts_of(Graph& graph, Term operand, int own, int other) {
  if (own == 1) return {operand};
  return other == 1 ? parts_of_one_sign(graph, operand) : nearest_parts(graph, operand);
}

}  // namespace lanecast::schedule
