#include "schedule/graph/product.h"

#include <algorithm>
#include <array>
#include <utility>

#include "schedule/graph/cost.h"
#include "schedule/terms/typical.h"
#include "support/matrix_units.h"

namespace lanecast::schedule {
namespace {

constexpr std::size_t kMostOperands = 3;
constexpr std::size_t kMostReads = 64;
/// An axis this long is worth a side of a tile.
constexpr double kLongAxis = 8;
/// Beside one this long, matrix units keep up with memory however little of the other side is used.
constexpr double kVeryLongAxis = 256;
/// Instructions that are worth sharing among a tile's cells.
constexpr double kCostOfOperand = 8;

/// The axes that one read follows and another does not, and the other way round.
struct Sides {
  std::vector<Term> rows;
  std::vector<Term> columns;

  double shorter() const { return std::min(typical_points(rows), typical_points(columns)); }
  double longer() const { return std::max(typical_points(rows), typical_points(columns)); }
  double reuse() const { return 1 / (1 / typical_points(rows) + 1 / typical_points(columns)); }
};

std::optional<Sides> best_pair(const std::vector<Term>& reads, const std::vector<Term>& axes) {
  if (reads.size() > kMostReads) return std::nullopt;
  const auto only_in = [&](Term read, Term other) {
    std::vector<Term> found = followed_by(read, axes);
    std::erase_if(found, [&](Term axis) { return depends_on(other, axis); });
    return found;
  };
  std::optional<Sides> best;
  for (std::size_t a = 0; a < reads.size(); ++a) {
    for (std::size_t b = a + 1; b < reads.size(); ++b) {
      Sides sides = {only_in(reads[a], reads[b]), only_in(reads[b], reads[a])};
      if (sides.rows.empty() || sides.columns.empty() || (best && sides.reuse() <= best->reuse())) continue;
      best = std::move(sides);
    }
  }
  return best;
}

std::optional<Sides> best_sides(Term reduce, const std::vector<Term>& axes) {
  // Two operands as they were written need no regrouping.
  if (is_op(reduce->operands[0], Op::Mul)) {
    const std::vector<Term>& operands = reduce->operands[0]->operands;
    const auto is_loaded = [&](Term term) { return term->reads_memory && depends_on(term, reduce->bound); };
    std::optional<Sides> sides = best_pair(operands, axes);
    if (sides && sides->shorter() >= kVeryLongAxis / 4 && std::ranges::all_of(operands, is_loaded)) return sides;
  }
  std::vector<Term> reads = find_all(reduce->operands[0], Kind::Read);
  std::erase_if(reads, [&](Term read) { return !depends_on(read, reduce->bound); });
  if (std::optional<Sides> sides = best_pair(reads, axes); sides || reads.size() > kMostReads) return sides;
  // A matrix may also be worked out: from its indices alone, as a Fourier transform's is, or from vectors, as a mask of
  // labels is.
  const std::vector<Term> loaded = reads;
  walk({&reduce->operands[0], 1}, [&](Term term) {
    if (term->kind == Kind::Read || !depends_on(term, reduce->bound)) return false;
    const bool is_worth_sharing = term->reads_memory ? is_float(term->type) || term->type == ScalarType::Bool
                                                     : is_float(term->type) && cost_of(term) >= kCostOfOperand;
    const auto lies_across = [&](Term read) { return best_pair({term, read}, axes).has_value(); };
    if (!is_worth_sharing || std::ranges::none_of(loaded, lies_across)) return term->reads_memory;
    reads.push_back(term);
    return false;
  });
  return best_pair(reads, axes);
}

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

/// Makes a sum of products the dot product of two operands, with what stays the same along the depth behind it.
/// Floats are left as they were written unless that gains speed and their magnitudes allow it.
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
    const Term infinite = terms.binary(Op::Mul, side, product_of(terms, type, {factor}));
    side = terms.where(is_infinite, terms.cast(type, terms.cast(ScalarType::F16, infinite)), side);
    factor.value = terms.where(is_infinite, terms.real(type, 1), factor.value);
  }
  outside.insert(outside.begin(), {product.result});
  if (wild.size() == 1) outside.push_back(wild[0]);
  product.value = product_of(terms, type, outside);
  if (wild.size() == 2) product.value = times_both(terms, product.value, wild[0], wild[1]);
  return terms.binary(Op::Mul, sides[0], sides[1]);
}

}  // namespace

bool suits_matrix_units(Graph& graph, const Target& target, Term left, Term right) {
  return std::ranges::any_of(target.matrix_shapes, [&](const MatrixShape& shape) {
    return is_exact_in(graph, left, shape.operand) && is_exact_in(graph, right, shape.operand);
  });
}

bool can_regroup(Graph& graph, const std::vector<Factor>& factors, Term count) {
  Magnitudes all = {1, 1};
  for (const auto& [value, divides] : factors) {
    const Magnitudes own = divides ? Magnitudes::of_type(value->type) : graph.magnitudes(value);
    all = all * Magnitudes{std::min(own.quantum, 1.0), std::max(own.most, 1.0)};
  }
  return all.can_sum(static_cast<double>(count->high));
}

AxisGroup group_axes(Terms& terms, std::vector<Term> axes) {
  const Term size = terms.points(axes);
  return {std::move(axes), size};
}

bool Product::is_dot() const {
  return reduction == Reduction::Sum && left.size() == 1 && right.size() == 1 && is_op(body, Op::Mul) &&
         contains(body->operands, left[0].placeholder) && contains(body->operands, right[0].placeholder);
}

double Product::cells() const { return typical(batch.size) * typical(rows.size) * typical(columns.size); }

bool is_contraction(Term reduce) {
  if (reduce->kind != Kind::Reduce || !std::ranges::all_of(bounds_of(reduce), &TermNode::sizes_only)) return false;
  const std::optional<Sides> sides = best_sides(reduce, reduce->axes);
  return sides && sides->shorter() >= kLongAxis;
}

bool suits_product(Graph& graph, const Target& target, Term reduce) {
  if (is_contraction(reduce)) return true;
  if (reduce->kind != Kind::Reduce || reduce->reduction != Reduction::Sum || !has_whole_extents(reduce) || target.cpu)
    return false;
  const Term body = reduce->operands[0];
  const auto is_copy = [](Term side) { return is_op(side, Op::Cast) && side->operands[0]->kind == Kind::Read; };
  if (!is_op(body, Op::Mul) || !std::ranges::all_of(body->operands, is_copy) ||
      !suits_matrix_units(graph, target, body->operands[0], body->operands[1]))
    return false;
  const std::optional<Sides> sides = best_sides(reduce, reduce->axes);
  return sides && sides->shorter() > 1 && sides->longer() >= kVeryLongAxis &&
         typical_product(bounds_of(reduce)) >= kVeryLongAxis / 4;
}

std::optional<Product> product_over(Graph& graph, const Target& target, Term reduce, std::vector<Term> batch,
                                    std::vector<Term> rows, std::vector<Term> columns) {
  Terms& terms = graph.terms;
  if (!has_whole_extents(reduce) || reduce->operands[0]->has_reduction) return std::nullopt;
  Product product = {group_axes(terms, std::move(batch)), group_axes(terms, std::move(rows)),
                     group_axes(terms, std::move(columns)), group_axes(terms, reduce->bound), reduce->reduction};
  product.value = product.result = terms.placeholder(reduce->type);
  Term body = reduce->operands[0];
  if (product.reduction == Reduction::Sum) body = as_dot(graph, target, body, product);

  TermMap placeholders;
  bool comes_apart = true;
  walk({&body, 1}, [&](Term term) {
    if (term->axes.empty() && !term->reads_memory) return false;
    const bool is_right = depends_on(term, product.columns.axes);
    if (is_right && depends_on(term, product.rows.axes)) {
      comes_apart &= term->kind != Kind::Read;
      return true;
    }
    (is_right ? product.right : product.left).push_back({term, placeholders[term] = terms.placeholder(term->type)});
    return false;
  });
  const auto is_few = [](const std::vector<Operand>& side) { return !side.empty() && side.size() <= kMostOperands; };
  if (!comes_apart || !is_few(product.left) || !is_few(product.right)) return std::nullopt;
  product.body = terms.replace(body, std::move(placeholders));
  if (product.body->has_check) return std::nullopt;
  return product;
}

std::optional<Product> find_product(Graph& graph, const Target& target, Term reduce, const std::vector<Term>& axes) {
  std::optional<Sides> sides = best_sides(reduce, axes);
  if (!sides) return std::nullopt;
  std::vector<Term> batch;
  bool ends_in_rows = false;
  for (Term axis : axes) {
    if (!contains(sides->rows, axis) && !contains(sides->columns, axis)) {
      batch.push_back(axis);
    } else if (!is_constant(axis->extent, 1)) {
      ends_in_rows = contains(sides->rows, axis);
    }
  }
  if (ends_in_rows) std::swap(sides->rows, sides->columns);
  return product_over(graph, target, reduce, std::move(batch), std::move(sides->rows), std::move(sides->columns));
}

bool suits_tiles(Graph& graph, const Product& product) {
  for (const AxisGroup* group : {&product.batch, &product.rows, &product.columns, &product.depth}) {
    if (group->size->high < 1 || graph.limits.index_type(group->size) != ScalarType::I32) return false;
  }
  return graph.limits.assume_positive(product.depth.size);
}

bool is_exact_in(Graph& graph, Term operand, ScalarType element) {
  if (is_float(element)) return operand->type == cell_type(element) && graph.magnitudes(operand).is_exact_in(element);
  return operand->type == ScalarType::I32 && operand->low >= lowest_value(element) &&
         operand->high <= highest_value(element);
}

}  // namespace lanecast::schedule
