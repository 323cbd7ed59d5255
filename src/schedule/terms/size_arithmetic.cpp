#include "schedule/terms/size_arithmetic.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace lanecast::schedule {

void SizeArithmetic::note_shape(std::span<const Term> shape) {
  std::vector<Term> atoms;
  for (Term extent : shape) {
    for (const auto& part : Sum(extent).parts) {
      for (Term atom : atoms_of(part.first)) atoms.push_back(atom);
    }
  }
  if (shapes_.empty() || shapes_.back() != atoms) shapes_.push_back(std::move(atoms));
}

bool SizeArithmetic::divides_a_tensor(std::span<const Term> atoms) const {
  return std::any_of(shapes_.begin(), shapes_.end(), [&](const std::vector<Term>& shape) {
    return std::all_of(atoms.begin(), atoms.end(), [&](Term atom) {
      return std::count(atoms.begin(), atoms.end(), atom) <= std::count(shape.begin(), shape.end(), atom);
    });
  });
}

// An index beside the sizes counts as 1: the host still multiplies them, and unrolling may make it a constant.
bool SizeArithmetic::may_wrap_in_sizes(Term term) const {
  constexpr double kMostElements = 0x1p40;
  const Sum sum(term);
  double total = 0;
  for (const auto& [part, factor] : sum.parts) {
    std::vector<Term> sizes = atoms_of(part);
    std::erase_if(sizes, [](Term atom) { return !atom->sizes_only; });
    if (sizes.empty()) continue;
    double most = 1;
    for (Term size : sizes) most *= static_cast<double>(std::max(-size->low, size->high));
    if (most > kMostElements && divides_a_tensor(sizes)) most = kMostElements;
    total += most * std::abs(static_cast<double>(factor));
  }
  return total > 0 && total + std::abs(static_cast<double>(sum.constant)) > 0x1p62;
}

Term SizeArithmetic::apply(Op op, ScalarType type, std::vector<Term> operands) {
  const Term result = terms_.apply(op, type, operands);
  const bool can_wrap = op == Op::Negate || op == Op::Add || op == Op::Sub || op == Op::Mul || op == Op::ShiftLeft;
  if (!can_wrap || type != ScalarType::I64 || is_exact(result) || !may_wrap_in_sizes(result)) return result;
  // The algebra does not see through a cast.
  for (Term& operand : operands) operand = terms_.cast(operand->type, terms_.cast(ScalarType::U64, operand));
  return terms_.apply(op, type, std::move(operands));
}

}  // namespace lanecast::schedule
