#include "schedule/graph/product.h"

#include <algorithm>
#include <utility>

#include "schedule/graph/cost.h"
#include "schedule/graph/dot.h"
#include "schedule/graph/operand_parts.h"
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

bool is_widened_read(Term side) {
  if (!is_op(side, Op::Cast)) return false;
  Term stored = side->operands[0];
  while (stored->kind == Kind::Checked) stored = stored->operands[0];
  return stored->kind == Kind::Read;
}

bool is_sum_of_products(Term reduce) {
  return reduce->kind == Kind::Reduce && reduce->reduction == Reduction::Sum && has_whole_extents(reduce) &&
         is_op(reduce->operands[0], Op::Mul);
}

bool is_rounded_in_pairs(Graph& graph, const Target& target, Term side) {
  if (!is_op(side, Op::Cast) || !is_op(side->operands[0], Op::Cast)) return false;
  const Term rounded = side->operands[0];
  return computes_in_pairs(target, rounded->type) && is_scaled_integer(graph, rounded->operands[0], rounded->type);
}

/// Of a matrix times a vector, which has no rows.
std::optional<Sides> sides_beside_vector(Term reduce, const std::vector<Term>& axes) {
  if (!is_sum_of_products(reduce)) return std::nullopt;
  const std::vector<Term>& factors = reduce->operands[0]->operands;
  const Term vector = std::ranges::min(factors, {}, [](Term factor) { return typical_points(factor->axes); });
  std::vector<Term> columns = followed_by(reduce, axes);
  std::erase_if(columns, [&](Term axis) { return depends_on(vector, axis); });
  return columns.empty() ? std::nullopt : std::optional(Sides{{}, columns});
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

Product Product::transposed() const {
  Product other = *this;
  std::swap(other.rows, other.columns);
  std::swap(other.left, other.right);
  if (twin) other.twin = {!twin->is_right, twin->operand, twin->result};
  return other;
}

double Product::cells() const { return typical(batch.size) * typical(rows.size) * typical(columns.size); }

double shorter_side(Term reduce) {
  if (reduce->kind != Kind::Reduce || !std::ranges::all_of(bounds_of(reduce), &TermNode::sizes_only)) return 0;
  const std::optional<Sides> sides = best_sides(reduce, reduce->axes);
  return sides ? sides->shorter() : 0;
}

bool is_contraction(Term reduce) { return shorter_side(reduce) >= kLongAxis; }

bool suits_product(Graph& graph, const Target& target, Term reduce) {
  if (is_contraction(reduce)) return true;
  if (!is_sum_of_products(reduce) || target.cpu) return false;
  const Term body = reduce->operands[0];
  // Weights of a byte or less leave a nest no time for more than one row. They need tiles that compute in registers.
  const auto is_packed = [&](Term side, Term other) {
    return target.known_matrix_layout && body->type == ScalarType::F32 && is_widened_read(other) &&
           is_narrow(graph, other) && bytes_read(graph, side) < 1.5 * typical_points(side->axes) &&
           typical_points(side->axes) > typical_points(other->axes);
  };
  const Term first = body->operands[0];
  const Term second = body->operands[1];
  // Rounding them takes a nest as long again, and units take them as they are rounded.
  for (const auto& [weights, row] : {std::pair(first, second), std::pair(second, first)}) {
    if (is_packed(weights, row) && is_rounded_in_pairs(graph, target, weights) &&
        suits_matrix_units(graph, target, weights, row) &&
        typical_points(weights->axes) >= kVeryLongAxis * typical_points(row->axes) &&
        typical_product(bounds_of(reduce)) >= kVeryLongAxis && alignment_of(reduce->bound.back()->extent) >= kLongAxis)
      return true;
  }
  if (!(is_widened_read(first) && is_widened_read(second) && suits_matrix_units(graph, target, first, second)) &&
      !is_packed(first, second) && !is_packed(second, first))
    return false;
  const std::optional<Sides> sides = best_sides(reduce, reduce->axes);
  return sides && sides->shorter() > 1 && sides->longer() >= kVeryLongAxis &&
         typical_product(bounds_of(reduce)) >= kVeryLongAxis / 4;
}

bool is_one_row_product(Graph& graph, const Target& target, Term reduce) {
  if (!is_sum_of_products(reduce) || target.cpu) return false;
  const std::vector<Term>& sides = reduce->operands[0]->operands;
  const auto [fewer, more] = std::minmax({typical_points(sides[0]->axes), typical_points(sides[1]->axes)});
  return more >= kVeryLongAxis * fewer && std::ranges::all_of(sides, is_widened_read) &&
         suits_matrix_units(graph, target, sides[0], sides[1]);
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
    if (is_right && (product.rows.axes.empty() ? term == body : depends_on(term, product.rows.axes))) {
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
  if (!sides && suits_product(graph, target, reduce)) sides = sides_beside_vector(reduce, axes);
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

std::optional<Product> product_in(Graph& graph, const Target& target, const std::vector<Term>& axes,
                                  const std::vector<Write>& writes) {
  const std::vector<Term> reductions = find_all(terms_of(writes), Kind::Reduce);
  if (reductions.empty() || reductions.size() > 2) return std::nullopt;
  const Term first = reductions.front();
  const Term second = reductions.back();
  std::optional<Product> product = find_product(graph, target, first, axes);
  if (product) product->values[first] = product->value;
  if (!product || second == first) return product;

  if (!product->is_dot() || !has_whole_extents(second) || extents_of(second->bound) != extents_of(first->bound))
    return std::nullopt;
  TermMap same;
  for (std::size_t n = 0; n < first->bound.size(); ++n) same[second->bound[n]] = first->bound[n];
  const Term renamed =
      graph.terms.reduce(second->reduction, graph.terms.substitute(second->operands[0], same), first->bound);
  if (renamed->kind != Kind::Reduce) return std::nullopt;
  const std::optional<Product> other =
      product_over(graph, target, renamed, product->batch.axes, product->rows.axes, product->columns.axes);
  if (!other || !other->is_dot()) return std::nullopt;
  const bool is_right = other->left[0].value == product->left[0].value;
  if (!is_right && other->right[0].value != product->right[0].value) return std::nullopt;
  product->twin = {is_right, (is_right ? other->right : other->left)[0].value, other->result};
  product->values[second] = other->value;
  return product;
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
