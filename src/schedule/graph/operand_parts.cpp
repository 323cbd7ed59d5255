#include "schedule/graph/operand_parts.h"

#include <algorithm>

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
  const auto is_stored_part = [&](Term term) {
    return is_op(term, Op::Cast) && term->operands[0]->kind == Kind::Read &&
           graph.stages[term->operands[0]->ref].is_part;
  };
  if (is_op(operand, Op::Add) && std::ranges::all_of(operand->operands, is_stored_part)) {
    std::vector<Term> parts = operand->operands;
    std::ranges::sort(parts, {}, [](Term part) { return part->operands[0]->ref; });
    return parts;
  }
  return other == 1 ? parts_of_one_sign(graph, operand) : nearest_parts(graph, operand);
}

std::optional<int> parts_beside(Graph& graph, const Target& target, Term sum, Term operand) {
  const Term body = sum->operands[0];
  if (sum->reduction != Reduction::Sum || !is_op(body, Op::Mul) || !contains(body->operands, operand) ||
      operand->type != ScalarType::F32 || graph.terms.product(bounds_of(sum))->high < kLeastSplitDepth ||
      std::ranges::count(target.matrix_shapes, ScalarType::BF16, &MatrixShape::operand) == 0)
    return std::nullopt;
  const Term other = body->operands[body->operands[0] == operand ? 1 : 0];
  if (is_narrow(graph, operand) || !is_narrow(graph, other)) return std::nullopt;
  return count_parts(graph, other);
}

std::vector<Write> write_parts(Graph& graph, StageId id, int other) {
  const Stage& stage = graph.stages[id];
  std::vector<Write> writes;
  for (Term part : parts_of(graph, stage.value, 2, other)) {
    const StageId own =
        graph.add_scratch(stage.name + (writes.empty() ? "_high" : "_low"), ScalarType::BF16, stage.shape);
    graph.stages[own].is_part = true;
    writes.push_back({own, stage.axes, graph.terms.cast(ScalarType::BF16, part)});
  }
  return writes;
}

Term read_parts(Terms& terms, const std::vector<Write>& parts, Term read) {
  const auto part = [&](const Write& write) {
    return terms.cast(read->type, terms.read(write.stage, ScalarType::BF16, read->operands));
  };
  return terms.binary(Op::Add, part(parts[0]), part(parts[1]));
}

}  // namespace lanecast::schedule
