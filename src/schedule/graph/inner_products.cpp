#include "schedule/graph/inner_products.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "schedule/graph/factors.h"
#include "schedule/graph/operand_parts.h"
#include "schedule/graph/product.h"
#include "schedule/terms/typical.h"

namespace lanecast::schedule {
namespace {

/// From this depth on, one more multiplication in each term costs more than a repair's pass over the cells.
constexpr double kDepthWorthRepair = 256;
constexpr double kMostRowsForPairs = 64;
/// What an `f16` factor needs. More would make ordinary values overflow.
constexpr double kMostLift = 0x1p24;

/// A faster form of a float sum can differ from it only where something is infinite. So the elements that show that are
/// made again as they were written.
Term repaired(Graph& graph, StageId id, Term written, Term faster, Op shows_it) {
  Terms& terms = graph.terms;
  if (!is_float(written->type)) return faster;
  const std::vector<Term>& axes = graph.stages[id].axes;
  const Term fast = graph.keep_value(id, axes, faster);
  graph.stages[fast->ref].is_repaired = shows_it == Op::IsFinite;
  const Term is_spoilt =
      shows_it == Op::IsFinite ? terms.negation(terms.test(shows_it, {fast})) : terms.test(shows_it, {fast});
  const Term most = terms.points(written->bound);
  const Term count = terms.where(is_spoilt, most, terms.number(0));
  const Term again = terms.varying_axis(written->bound[0]->name, count, most);
  const Term body = terms.substitute(written->operands[0], terms.positions_at(again, written->bound));
  const Term slow = terms.reduce(Reduction::Sum, body, {again}, {count});
  return terms.where(is_spoilt, graph.name_value(id, axes, slow), fast);
}

/// Puts the factor of the widest range first, and behind it the power of two that keeps their product from being any
/// smaller than it is. Gives that power.
double lift_above_underflow(Graph& graph, std::vector<Factor>& factors) {
  if (std::ranges::any_of(factors, &Factor::divides)) return HUGE_VAL;
  if (factors.size() < 2 || can_regroup(graph, factors, graph.terms.number(1))) return 1;
  std::ranges::stable_sort(factors, {}, [&](const Factor& factor) { return graph.magnitudes(factor.value).quantum; });
  double lift = 1;
  for (const Factor& factor : std::span(factors).subspan(1))
    lift /= std::min(graph.magnitudes(factor.value).quantum, 1.0);
  if (lift <= kMostLift) factors.insert(factors.begin() + 1, {graph.terms.real(ScalarType::F32, lift)});
  return lift;
}

}  // namespace

Term with_mask_on_operand(Graph& graph, StageId id, Term sum) {
  Terms& terms = graph.terms;
  Term product = sum->operands[0];
  const Term zero = terms.constant(product->type, 0);
  std::vector<Term> masks;
  while (is_op(product, Op::Where) && contains(product->operands, zero)) {
    const bool keeps_first = product->operands[2] == zero;
    masks.push_back(keeps_first ? product->operands[0] : terms.negation(product->operands[0]));
    product = product->operands[keeps_first ? 1 : 2];
  }
  if (sum->reduction != Reduction::Sum || !has_whole_extents(sum) || masks.empty()) return nullptr;
  const bool is_alone = !is_contraction(terms.reduce(Reduction::Sum, product, sum->bound));
  if (is_alone ? product->has_check : !is_op(product, Op::Mul)) return nullptr;
  const std::vector<Term> written =
      is_alone ? std::vector{terms.identity(Reduction::Product, product->type), product} : product->operands;
  std::vector<Term> sides = written;
  bool needs_repair = false;
  for (Term mask : masks) {
    std::array takes = {is_subset(mask->axes, written[0]->axes), is_subset(mask->axes, written[1]->axes)};
    takes[0] |= is_alone && !takes[1];
    if (!takes[0] && !takes[1]) return nullptr;
    for (std::size_t n = 0; n < 2; ++n) sides[n] = takes[n] ? terms.where(mask, sides[n], zero) : sides[n];
    // An infinity in the other operand may now meet a 0 that is only the mask's.
    needs_repair |= !takes[0] || !takes[1];
  }
  const Term faster = terms.reduce(Reduction::Sum, terms.binary(Op::Mul, sides[0], sides[1]), sum->bound);
  if (!is_contraction(faster)) return nullptr;
  return needs_repair ? repaired(graph, id, sum, faster, Op::IsNan) : faster;
}

Term without_offsets(Graph& graph, const Target& target, StageId id, Term sum) {
  Terms& terms = graph.terms;
  const Term body = sum->operands[0];
  if (sum->reduction != Reduction::Sum || body->type != ScalarType::I32 || !is_op(body, Op::Mul) ||
      !is_contraction(sum))
    return nullptr;
  const auto fits_byte = [](Term term) { return term->high - term->low <= UINT8_MAX; };
  std::vector<Term> bytes;
  std::vector<Term> offsets;
  for (Term side : body->operands) {
    Term offset = terms.constant(body->type, 0);
    if (!fits_byte(side) && (is_op(side, Op::Sub) || is_op(side, Op::Add)) &&
        !depends_on(side->operands[1], sum->bound)) {
      offset = terms.binary(side->op, offset, side->operands[1]);
      side = side->operands[0];
    }
    if (!fits_byte(side)) return nullptr;
    if (!is_exact_in(graph, side, ScalarType::I8)) {
      const Term middle = terms.constant(body->type, static_cast<std::uint32_t>(side->low - INT8_MIN));
      offset = terms.binary(Op::Add, offset, middle);
      side = terms.binary(Op::Sub, side, middle);
    }
    bytes.push_back(side);
    offsets.push_back(offset);
  }
  if (bytes == body->operands || !suits_matrix_units(graph, target, bytes[0], bytes[1])) return nullptr;
  const auto total = [&](Term term) {
    const Term reduce = terms.reduce(Reduction::Sum, term, sum->bound);
    return graph.name_value(id, followed_by(reduce, graph.stages[id].axes), reduce);
  };
  // (a + u)(b + v) is ab + u(b + v) + va.
  Term value = total(terms.binary(Op::Mul, bytes[0], bytes[1]));
  for (const auto& [offset, other] : {std::pair(offsets[0], body->operands[1]), std::pair(offsets[1], bytes[0])}) {
    if (!is_constant(offset, 0)) value = terms.binary(Op::Add, value, terms.binary(Op::Mul, offset, total(other)));
  }
  return value;
}

Term with_two_operands(Graph& graph, const Target& target, StageId id, Term sum) {
  Terms& terms = graph.terms;
  const Term body = sum->operands[0];
  if (sum->reduction != Reduction::Sum || sum->has_check || body->type != ScalarType::F32 ||
      !(is_op(body, Op::Mul) || is_op(body, Op::Div)) || !is_contraction(sum))
    return nullptr;
  const std::optional<Product> product = find_product(graph, target, sum, graph.stages[id].axes);
  if (!product || product->is_dot() || product->depth.size->low < 1) return nullptr;
  const bool is_reversed = is_op(body, Op::Mul) && !depends_on(body->operands[0], sum->bound);
  Term inside = body->operands[is_reversed ? 1 : 0];
  Factor behind = {body->operands[is_reversed ? 0 : 1], is_op(body, Op::Div)};
  if (depends_on(behind.value, sum->bound)) {
    std::vector<Factor> left = factors_of(body);
    const auto is_right = [&](Term term) { return depends_on(term, product->columns.axes); };
    std::vector<Factor> right = take_factors(left, is_right);
    if (std::ranges::any_of(right, [&](const Factor& next) { return depends_on(next.value, product->rows.axes); }))
      return nullptr;
    const double lift = lift_above_underflow(graph, left) * lift_above_underflow(graph, right);
    if (lift > kMostLift) return nullptr;
    inside = terms.binary(Op::Mul, product_of(terms, body->type, left), product_of(terms, body->type, right));
    behind = {terms.real(body->type, 1 / lift)};
  }
  const bool has_narrow_operand =
      std::ranges::any_of(inside->operands, [&](Term side) { return is_narrow(graph, side); });
  if (!has_narrow_operand && typical(product->depth.size) < kDepthWorthRepair) return nullptr;
  const Term unscaled = graph.name_value(id, followed_by(inside, graph.stages[id].axes),
                                         terms.reduce(Reduction::Sum, inside, sum->bound));
  return repaired(graph, id, sum, product_of(terms, body->type, {{unscaled}, behind}), Op::IsFinite);
}

Term with_half_parts(Graph& graph, const Target& target, StageId id, Term sum) {
  if (graph.stages[id].is_repaired || sum->has_check || !suits_product(graph, target, sum) ||
      typical_product(bounds_of(sum)) < 4 * kDepthWorthRepair ||
      std::ranges::count(target.matrix_shapes, ScalarType::F16, &MatrixShape::operand) == 0)
    return nullptr;
  const std::optional<Product> product = find_product(graph, target, sum, graph.stages[id].axes);
  if (!product || !product->is_dot()) return nullptr;
  const Term left = product->left[0].value;
  const Term right = product->right[0].value;
  // With many rows, weights are computed once, and their parts' form does not matter.
  const bool suits = suits_half_parts(graph, left, right) ||
                     (shorter_side(sum) <= kMostRowsForPairs && suits_bf16_pairs(graph, target, left, right));
  return suits ? repaired(graph, id, sum, sum, Op::IsFinite) : nullptr;
}

Term with_inner_product(Graph& graph, StageId id, Term sum) {
  Terms& terms = graph.terms;
  const Term body = sum->operands[0];
  if (sum->reduction != Reduction::Sum || sum->bound.size() < 2 || !has_whole_extents(sum) || sum->has_check ||
      !is_op(body, Op::Mul))
    return nullptr;
  // Unless any order is safe, only the last multiplication leaves the sum.
  std::vector<Factor> factors = factors_of(body);
  const bool is_safe = !is_float(body->type) || can_regroup(graph, factors, terms.points(sum->bound));
  if (!is_safe) factors = {{body->operands[0]}, {body->operands[1]}};
  for (const Factor& last : factors) {
    const std::vector<Term> outer = followed_by(last.value, sum->bound);
    std::vector<Term> inner = sum->bound;
    std::erase_if(inner, [&](Term axis) { return contains(outer, axis); });
    if (outer.empty() || inner.empty() || terms.points(inner)->low < 1) continue;
    std::vector<Factor> outside = factors;
    const std::vector<Factor> inside = take_factors(outside, [&](Term term) { return depends_on(term, inner); });
    const Term product = terms.reduce(Reduction::Sum, product_of(terms, body->type, inside), inner);
    if (!is_contraction(product) || (is_contraction(sum) && 4 * typical_steps(product) > typical_steps(sum))) continue;
    outside.insert(outside.begin(), {graph.name_value(id, product->axes, product)});
    // Where nothing overflows, a NaN in the faster form is one in the written form too.
    return repaired(graph, id, sum, terms.reduce(Reduction::Sum, product_of(terms, body->type, outside), outer),
                    is_safe ? Op::IsInf : Op::IsFinite);
  }
  return nullptr;
}

}  // namespace lanecast::schedule
