#include "schedule/terms/typical.h"

#include <algorithm>
#include <cmath>
#include <optional>

namespace lanecast::schedule {
namespace {

constexpr double kTypicalElements = 1 << 24;
constexpr double kTypicalSize = 1024;

/// A loop that runs only where something is not finite hardly ever does.
bool is_rare(Term count) {
  if (!is_op(count, Op::Where)) return false;
  const Term test = count->operands[0];
  return is_op(test, Op::IsNan) || is_op(test, Op::IsInf) ||
         (is_op(test, Op::Not) && is_op(test->operands[0], Op::IsFinite)) ||
         (is_op(test, Op::IsFinite) && is_constant(count->operands[1], 0));
}

double guess(Term term) {
  const auto operand = [&](std::size_t n) { return guess(term->operands[n]); };
  switch (term->kind) {
    case Kind::Constant: return static_cast<double>(term->low);
    case Kind::Size: return term->guess;
    case Kind::Step:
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
  if (extent && (is_rare(extent) || (is_op(extent, Op::Min) && std::ranges::any_of(extent->operands, is_rare))))
    return 0;
  if (!extent || extent->reads_memory) return kTypicalVaryingExtent;
  return std::max(guess(extent), extent->kind == Kind::Constant ? 0.0 : 1.0);
}

double typical_product(std::span<const Term> extents) {
  double total = 1;
  for (Term extent : extents) total *= typical(extent);
  return total;
}

double typical_points(std::span<const Term> axes) { return typical_product(extents_of(axes)); }

double typical_steps(Term reduce) { return typical_points(reduce->axes) * typical_product(bounds_of(reduce)); }

}  // namespace lanecast::schedule
