// The derivative of each operation.

#include <numbers>

#include "program/gradient/adjoint.h"

namespace lanecast::frontend {
namespace {

using enum ScalarType;

std::optional<Formula> slope_of(Formula y, std::size_t place) {
  using std::numbers::ln2;
  const Formula a = y.operand(0);
  const Formula b = y.operand(y.node().operands.size() - 1);
  switch (y.node().op) {
    case Op::Abs: return apply(Op::Sign, a);
    case Op::Mul: return place == 0 ? b : a;
    case Op::Div: return place == 0 ? 1 / b : -(y / b);
    case Op::Mod: return place == 0 ? y.like(1) : -floor_div(a, b);
    case Op::Sqrt: return 0.5 / y;
    case Op::Rsqrt: return y * -0.5 / a;
    case Op::Exp: return y;
    case Op::Exp2: return y * ln2;
    case Op::Expm1: return apply(Op::Exp, a);
    case Op::Log: return 1 / a;
    case Op::Log2: return 1 / ln2 / a;
    case Op::Log1p: return 1 / (a + 1);
    case Op::Sin: return apply(Op::Cos, a);
    case Op::Cos: return -apply(Op::Sin, a);
    case Op::Tan: return y * y + 1;
    case Op::Asin: return apply(Op::Rsqrt, (1 - a) * (1 + a));
    case Op::Acos: return -apply(Op::Rsqrt, (1 - a) * (1 + a));
    case Op::Atan: return 1 / (a * a + 1);
    case Op::Atan2: return (place == 0 ? b : -a) / (a * a + b * b);
    case Op::Tanh: return 1 - y * y;
    case Op::Sigmoid: return y * (1 - y);
    case Op::Erf: return apply(Op::Exp, -(a * a)) * (2 * std::numbers::inv_sqrtpi);
    case Op::Pow:
      if (place == 1) return where(equal(a, 0), y.like(0), y * apply(Op::Log, a));
      if (b.is(2)) return a * 2;
      return where(both(equal(b, 0), equal(a, 0)), y.like(0), b * apply(Op::Pow, a, b - 1));
    default: return std::nullopt;
  }
}

/// Keeps a product a product.
Formula negated(Formula value) { return value.node().op == Op::Mul ? -value.operand(0) * value.operand(1) : -value; }

Adjoint sparse(Adjoint adjoint) {
  adjoint.is_sparse = true;
  return adjoint;
}

Adjoint term_adjoint(Rewriter& rewriter, Formula total, const Adjoint& adjoint) {
  const Reduction reduction = total.node().reduction;
  const Indices bound = total.node().indices;
  const Formula term = total.operand(0);
  const auto count = [&](Formula condition) {
    return rewriter.reduce_over(Reduction::Sum, bound, condition.to(total.type()));
  };
  if (reduction == Reduction::Sum) return adjoint;
  if (reduction != Reduction::Product) {
    const Formula wins = equal(term, total);
    const Formula ties = apply(Op::Max, count(wins), 1);
    return adjoint.with(adjoint.value / ties).only_if(wins);
  }
  // The product of the others: those that are not 0, times those that are. The one other zero is kept as a value, so
  // that this can be differentiated again.
  const Formula is_zero = equal(term, 0);
  const Formula factor = where(is_zero, term.like(1), term);
  const Formula zero = where(is_zero, term, term.like(0));
  const Formula nonzero_others = rewriter.reduce_over(Reduction::Product, bound, factor) / factor;
  const Formula zeros = count(is_zero) - is_zero.to(total.type());
  const Formula other_zero = rewriter.reduce_over(Reduction::Sum, bound, zero) - zero;
  return scaled(rewriter, adjoint,
                nonzero_others * where(less(zeros, 1), term.like(1), where(less(zeros, 2), other_zero, term.like(0))));
}

/// Formulas along the index of one scan.
class ScanLine {
 public:
  ScanLine(Rewriter& rewriter, Formula scanned)
      : rewriter_(rewriter),
        axes_(rewriter.free_indices(scanned)),
        place_{scanned.builder, scanned.builder->index_node(scanned.node().id)},
        length_(size_formula(*scanned.builder, rewriter.index(scanned.node().id).extent.value())) {}

  Formula place() const { return place_; }
  Formula length() const { return length_; }
  /// 0 outside the line.
  Formula at(Formula formula, Formula other) const { return rewriter_.copy(formula, {{place_.id, other.id}}, true); }
  Formula upward(Reduction reduction, Formula term) const { return scan(reduction, place_, term); }
  /// Of the terms from the present one to the last.
  Formula downward(Reduction reduction, Formula term) const { return reversed(upward(reduction, reversed(term))); }

  /// Each term moved to the place that `to` gives, which is a permutation.
  Formula permuted(Formula term, Formula to) const {
    Builder& builder = rewriter_.builder();
    const std::vector<SizeExpr> shape = rewriter_.extents_of(axes_);
    const Array moved = add_scatter(builder, "unsorted", shape, std::nullopt, shape, [&](const Formulas& point) {
      const Substitution substitution = rewriter_.binding(axes_, point);
      Formulas subscripts = index_formulas(builder, axes_);
      for (Formula& subscript : subscripts)
        subscript = rewriter_.copy(subscript.id == place_.id ? to : subscript, substitution);
      return Store{subscripts, rewriter_.copy(term, substitution)};
    });
    return moved(index_formulas(builder, axes_));
  }

 private:
  Formula reversed(Formula formula) const { return rewriter_.copy(formula, {{place_.id, (length_ - 1 - place_).id}}); }

  Rewriter& rewriter_;
  Indices axes_;
  Formula place_;
  Formula length_;
};

/// Each record holds until the next, and its ties so far share what comes to it.
Formula running_extreme_gradient(const ScanLine& line, Formula best, Formula gradient) {
  const Formula place = line.place();
  const Formula wins = equal(best.operand(0), best);
  const Formula moved = apply(Op::NotEqual, best, line.at(best, place - 1));
  const Formula is_record = either(equal(place, 0), moved);
  const Formula wins_so_far = line.upward(Reduction::Sum, wins.to(I64));
  const Formula earlier_wins = line.upward(Reduction::Max, where(is_record, wins_so_far - 1, place.like(0)));
  const Formula ties = apply(Op::Max, wins_so_far - earlier_wins, 1).to(best.type());
  const Formula later = line.downward(Reduction::Sum, gradient / ties);
  const Formula next_record = line.downward(Reduction::Min, where(is_record, place, line.length()));
  const Formula end = where(less(place + 1, line.length()), line.at(next_record, place + 1), line.length());
  const Formula beyond = where(less(end, line.length()), line.at(later, end), best.like(0));
  return where(wins, later - beyond, best.like(0));
}

/// Only the factors up to the first 0 have a gradient.
Formula running_product_gradient(const ScanLine& line, Formula product, Formula gradient) {
  const Formula term = product.operand(0);
  const Formula is_zero = equal(term, 0);
  const Formula zeros = line.upward(Reduction::Sum, is_zero.to(I64));
  const Formula is_first_zero = both(is_zero, equal(zeros, 1));
  const Formula without_it = line.upward(Reduction::Product, where(is_first_zero, term.like(1), term));
  const Formula at_first_zero = line.downward(Reduction::Sum, gradient * without_it);
  const Formula elsewhere = line.downward(Reduction::Sum, gradient * product) / where(is_zero, term.like(1), term);
  return where(is_first_zero, at_first_zero, elsewhere);
}

Adjoint scanned_adjoint(Rewriter& rewriter, Formula scanned, const Adjoint& adjoint) {
  const ScanLine line(rewriter, scanned);
  const Formula gradient = adjoint.masked();
  const bool is_sparse = adjoint.is_sparse || !adjoint.guards.empty();
  switch (scanned.node().reduction) {
    case Reduction::Sum: return {.value = line.downward(Reduction::Sum, gradient), .is_sparse = is_sparse};
    case Reduction::Product:
      return {.value = running_product_gradient(line, scanned, gradient), .is_sparse = is_sparse};
    case Reduction::Sort:
      return {.value = line.permuted(gradient, line.upward(Reduction::ArgSort, scanned.operand(0))),
              .is_sparse = is_sparse};
    default: return sparse({running_extreme_gradient(line, scanned, gradient)});
  }
}

}  // namespace

bool passes_sums_on(Formula node) {
  switch (node.node().op) {
    case Op::Cast: return gradient_type(node.type()) == gradient_type(node.operand(0).type());
    case Op::Read:
    case Op::ReadOr:
    case Op::Where:
    case Op::Negate:
    case Op::Add:
    case Op::Sub: return true;
    default: return false;
  }
}

std::optional<Adjoint> operand_adjoint(Rewriter& rewriter, Formula node, std::size_t place, const Adjoint& adjoint) {
  const Op op = node.node().op;
  const Formula value = adjoint.value;
  switch (op) {
    case Op::Cast: return adjoint.with(value.to(gradient_type(node.operand(0).type())));
    case Op::Where: return adjoint.only_if(place == 1 ? node.operand(0) : negation(node.operand(0)));
    case Op::ReadOr: {
      Formulas subscripts;
      for (std::size_t axis = 0; axis < place; ++axis) subscripts.push_back(node.operand(axis));
      return adjoint.only_if(negation(Array{node.builder, node.node().id}.holds(subscripts)));
    }
    case Op::Negate: return adjoint.with(negated(value));
    case Op::Add: return adjoint;
    case Op::Sub: return place == 0 ? adjoint : adjoint.with(negated(value));
    case Op::Reduce: return term_adjoint(rewriter, node, adjoint);
    case Op::Scan: return scanned_adjoint(rewriter, node, adjoint);
    case Op::Min:
    case Op::Max: {
      const Formula own = node.operand(place);
      const Formula other = node.operand(1 - place);
      const Formula tied = where(equal(own, other), value * 0.5, value);
      return sparse(adjoint.with(where(op == Op::Max ? less(own, other) : less(other, own), value.like(0), tied)));
    }
    default: break;
  }
  const std::optional<Formula> slope = slope_of(node, place);
  return slope ? std::optional(scaled(rewriter, adjoint, *slope)) : std::nullopt;
}

}  // namespace lanecast::frontend
