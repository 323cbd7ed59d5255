#include "schedule/estimate.h"

#include <algorithm>
#include <cmath>
#include <optional>

namespace lanecast::schedule {
namespace {

constexpr double kTypicalElements = 1 << 24;
constexpr double kTypicalSize = 1024;
constexpr double kTypicalVaryingExtent = 32;
/// An axis this long is worth a side of a tile.
constexpr double kLongAxis = 8;

double guess(Term term) {
  const auto operand = [&](std::size_t n) { return guess(term->operands[n]); };
  switch (term->kind) {
    case Kind::Constant: return static_cast<double>(term->low);
    case Kind::Size: return term->guess;
    case Kind::Axis: return term->extent ? std::min(guess(term->extent), static_cast<double>(term->high) + 1) / 2 : 0;
    case Kind::Product: return typical_product(term->operands);
    case Kind::Linear: {
      auto total = static_cast<double>(static_cast<std::int64_t>(term->bits));
      for (std::size_t n = 0; n < term->operands.size(); ++n)
        total += operand(n) * static_cast<double>(term->factors[n]);
      return total;
    }
    default:
      if (is_op(term, Op::Min)) return std::min(operand(0), operand(1));
      if (is_op(term, Op::Max) || is_op(term, Op::Mod))
        return std::max(is_op(term, Op::Max) ? operand(0) : 0, operand(1));
      if (is_op(term, Op::FloorDiv)) return std::floor(operand(0) / std::max(operand(1), 1.0));
      if (is_op(term, Op::Where)) return operand(1);
      if (is_op(term, Op::Mul)) return operand(0) * operand(1);
      return kTypicalVaryingExtent;
  }
}

/// Whether `read` stays the same along long axes that `other` follows.
bool is_reused_across(Term read, Term other, Term reduce) {
  double reuse = 1;
  for (Term axis : reduce->axes) {
    if (depends_on(other, axis) && !depends_on(read, axis)) reuse *= typical(axis->extent);
  }
  return reuse >= kLongAxis;
}

}  // namespace

double guess_size(const frontend::Program& program, int position) {
  std::optional<double> least;
  for (const frontend::Tensor& tensor : program.tensors) {
    if (!tensor.input && !tensor.output) continue;
    double room = kTypicalElements;
    int unknowns = 0;
    bool has_size = false;
    for (const SizeExpr& extent : tensor.shape) {
      room /= static_cast<double>(std::max<std::int64_t>(extent.constant().value_or(1), 1));
      unknowns += extent.constant() ? 0 : 1;
      has_size |= extent.op() == SizeOp::Symbol && extent.position() == position;
    }
    if (has_size) least = std::min(least.value_or(kTypicalElements), std::round(std::pow(room, 1.0 / unknowns)));
  }
  return std::max(least.value_or(kTypicalSize), 16.0);
}

double typical(Term extent) {
  if (!extent || extent->reads_memory) return kTypicalVaryingExtent;
  return std::max(guess(extent), extent->kind == Kind::Constant ? 0.0 : 1.0);
}

double typical_product(std::span<const Term> extents) {
  double total = 1;
  for (Term extent : extents) total *= typical(extent);
  return total;
}

double typical_points(std::span<const Term> axes) { return typical_product(extents_of(axes)); }

double own_cost(Term term) {
  if (term->kind == Kind::Linear) return static_cast<double>(term->operands.size()) / 2;
  if (term->kind != Kind::Apply) return term->operands.empty() ? 0 : 1;
  switch (term->op) {
    case Op::Cast:
    case Op::Bitcast: return 0.5;
    case Op::Div:
    case Op::Sqrt:
    case Op::Rsqrt:
    case Op::Exp:
    case Op::Exp2: return 4;
    case Op::FloorDiv:
    case Op::Mod: return term->operands[1]->kind == Kind::Constant ? 3 : 16;
    case Op::Tanh:
    case Op::Sigmoid: return 8;
    default: return term->op > Op::Sqrt ? 24 : 1;
  }
}

double cost_of(std::span<const Term> roots) {
  double total = 0;
  walk(roots, [&](Term term) {
    total += own_cost(term);
    return true;
  });
  return total;
}

Term operation_count(Terms& terms, std::span<const Term> axes, std::span<const Term> roots) {
  const auto points_of = [&](std::span<const Term> some) {
    Term points = terms.number(1);
    for (Term axis : some) {
      const bool is_known = axis->extent && (axis->extent->high < INT32_MAX || !constant_of(axis->extent));
      points =
          terms.mul(points, is_known ? axis->extent : terms.number(static_cast<std::int64_t>(kTypicalVaryingExtent)));
    }
    return points;
  };
  Sum total(points_of(axes));
  walk(roots, [&](Term term) {
    const bool is_arithmetic =
        term->kind == Kind::Apply && term->op != Op::Cast && (term->reads_memory || is_float(term->type));
    if (is_arithmetic) total.add(points_of(term->axes), 1);
    if (term->kind == Kind::Reduce) total.add(terms.mul(points_of(term->axes), points_of(term->bound)), 1);
    return true;
  });
  return terms.sum(std::move(total));
}

bool suits_unrolling(Term reduce, double most_steps) {
  constexpr double kMostTerms = 2048;
  const std::span<const Term> extents = bounds_of(reduce);
  if (is_arg(reduce->reduction) || !are_constant(extents)) return false;
  const double steps = typical_product(extents);
  if (steps > most_steps) return false;
  double size = 0;
  walk({&reduce->operands[0], 1}, [&](Term term) {
    if (!depends_on(term, reduce->bound)) return false;
    size += steps;
    return size <= kMostTerms;
  });
  return size <= kMostTerms || steps == 1;
}

bool is_contraction(Term reduce) {
  constexpr std::size_t kMostReads = 64;
  if (reduce->kind != Kind::Reduce) return false;
  const std::span<const Term> extents = bounds_of(reduce);
  if (!std::all_of(extents.begin(), extents.end(), [](Term extent) { return extent->sizes_only; })) return false;
  std::vector<Term> reads = find_all({&reduce->operands[0], 1}, Kind::Read);
  std::erase_if(reads, [&](Term read) { return !depends_on(read, reduce->bound); });
  if (reads.size() > kMostReads) return false;
  for (Term a : reads) {
    for (Term b : reads) {
      if (is_reused_across(a, b, reduce) && is_reused_across(b, a, reduce)) return true;
    }
  }
  return false;
}

}  // namespace lanecast::schedule
