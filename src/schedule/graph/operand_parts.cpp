#include "schedule/graph/operand_parts.h"

#include <algorithm>

#include "schedule/graph/product.h"
#include "support/matrix_units.h"

namespace lanecast::schedule {
namespace {

/// The high half of an `f32`'s bits, after adding `carry` to them. That takes far fewer instructions than a cast, but
/// with a carry it may lose a NaN.
Term cut_to_bf16(Terms& terms, Term value, std::uint32_t carry) {
  const auto word = [&](std::uint32_t bits) { return terms.constant(ScalarType::U32, bits); };
  const Term bits = terms.binary(Op::Add, terms.apply(Op::Bitcast, ScalarType::U32, {value}), word(carry));
  const Term half = terms.cast(ScalarType::U16, terms.binary(Op::ShiftRight, bits, word(16)));
  return terms.cast(value->type, terms.apply(Op::Bitcast, ScalarType::BF16, {half}));
}

constexpr std::uint32_t kToNearest = 0x8000;

/// An infinity goes to the low part, and leaves its sign in the high one, so that it meets no 0 that the product as
/// written would not.
std::vector<Term> nearest_parts(Graph& graph, Term operand) {
  Terms& terms = graph.terms;
  const Magnitudes magnitudes = graph.magnitudes(operand);
  const double most = std::min(magnitudes.most, Magnitudes::of_type(ScalarType::BF16).most);
  Term limit = terms.real(operand->type, most);
  // What stands for an infinity must not overflow against the other operand's low part.
  if (most > 0x1p32) limit = terms.where(terms.test(Op::IsInf, {operand}), terms.real(operand->type, 1), limit);
  const Term limited = terms.binary(Op::Max, terms.binary(Op::Min, operand, limit), terms.unary(Op::Negate, limit));
  const Term high =
      cut_to_bf16(terms, magnitudes.may_be_infinite || magnitudes.most > most ? limited : operand, kToNearest);
  return {high, cut_to_bf16(terms, terms.binary(Op::Sub, operand, high), 0)};
}

/// Both have the operand's sign, so that an infinity in a whole operand makes no NaN.
std::vector<Term> parts_of_one_sign(Graph& graph, Term operand) {
  Terms& terms = graph.terms;
  const Term high = cut_to_bf16(terms, terms.binary(Op::Mul, operand, terms.real(operand->type, kJustUnderOne)), 0);
  const Term low = terms.where(terms.test(Op::IsInf, {operand}), operand, terms.binary(Op::Sub, operand, high));
  return {high, cut_to_bf16(terms, low, kToNearest)};
}

}  // namespace

bool is_narrow(Graph& graph, Term operand) {
  return is_exact_in(graph, operand, ScalarType::F16) || is_exact_in(graph, operand, ScalarType::BF16);
}

bool is_scaled_integer(Graph& graph, Term operand, ScalarType half) {
  const auto is_held = [&](Term factor) { return is_exact_in(graph, factor, half); };
  const auto is_whole = [](Term factor) { return is_op(factor, Op::Cast) && is_integer(factor->operands[0]->type); };
  return is_op(operand, Op::Mul) && std::ranges::all_of(operand->operands, is_held) &&
         std::ranges::any_of(operand->operands, is_whole);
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

bool suits_half_parts(Graph& graph, Term left, Term right) {
  if (is_narrow(graph, left)) std::swap(left, right);
  const Magnitudes half = Magnitudes::of_type(ScalarType::F16);
  const Magnitudes wide = graph.magnitudes(left);
  return is_exact_in(graph, right, ScalarType::F16) && count_parts(graph, right) == 2 && !is_narrow(graph, left) &&
         wide.quantum >= half.quantum && wide.most <= half.most * (UINT8_MAX + 2);
}

bool suits_bf16_pairs(Graph& graph, const Target& target, Term left, Term right) {
  if (is_narrow(graph, left)) std::swap(left, right);
  return computes_in_pairs(target, ScalarType::BF16) && is_exact_in(graph, right, ScalarType::BF16) &&
         !is_narrow(graph, left) && is_scaled_integer(graph, left, ScalarType::BF16);
}

std::vector<Term> half_parts(Graph& graph, Term operand, ScalarType half, bool in_vectors) {
  Terms& terms = graph.terms;
  const Term bits = terms.apply(Op::Bitcast, ScalarType::U32, {operand});
  const Term kept = terms.binary(Op::BitAnd, bits, terms.constant(ScalarType::U32, kHalfDigitsMask));
  // A GPU rounds two lanes in one instruction, and masks one.
  const Term high = in_vectors || is_scaled_integer(graph, operand, half)
                        ? terms.cast(operand->type, terms.cast(half, operand))
                        : terms.apply(Op::Bitcast, operand->type, {kept});
  return {high, terms.binary(Op::Sub, operand, high)};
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
