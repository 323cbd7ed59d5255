#include "program/gradient/recurrence.h"

#include <algorithm>
#include <set>

#include "program/gradient/adjoint.h"
#include "program/gradient/gradient.h"

namespace lanecast::frontend {
namespace {

/// The `Op::Earlier` nodes in a formula.
Formulas reads_of_itself(Rewriter& rewriter, NodeId value) {
  Formulas reads;
  for (std::set<NodeId> waiting = {value}; !waiting.empty();) {
    const Formula last{&rewriter.builder(), waiting.extract(std::prev(waiting.end())).value()};
    if (last.node().op == Op::Earlier) reads.push_back(last);
    waiting.insert(last.node().operands.begin(), last.node().operands.end());
    for (const IndexId bound : last.node().indices) {
      if (!rewriter.index(bound).extent) waiting.insert(rewriter.index(bound).varying_extent);
    }
  }
  return reads;
}

}  // namespace

UnrolledRecurrence unroll_recurrence(Rewriter& rewriter, TensorId id, Formula from_outside) {
  Builder& builder = rewriter.builder();
  const Array whole{&builder, id};
  const Tensor tensor = whole.tensor();
  const ScalarType type = gradient_type(tensor.type);
  const auto axis = std::ranges::find(tensor.indices, tensor.along) - tensor.indices.begin();
  const auto moved = [&](Formulas at, Formula offset) {
    at[axis] = apply(Op::Add, at[axis], offset);
    return at;
  };

  UnrolledRecurrence unrolled;
  const Formulas own = index_formulas(builder, tensor.indices);
  Substitution substitution;
  Formulas offsets;
  for (const Formula& read : reads_of_itself(rewriter, tensor.value)) {
    const Formula offset = offsets.emplace_back(read.operand(axis).operand(1));
    const Array earlier = add_map(builder, tensor.name, tensor.shape, [&](const Formulas& at) {
      return whole.at_or(moved(at, offset), number(builder, type, 0)).to(tensor.type);
    });
    unrolled.earlier.push_back(earlier.id);
    substitution[read.id] = earlier(own).id;
  }
  unrolled.value = rewriter.copy({&builder, tensor.value}, std::move(substitution));

  // Each element reads one of each shifted tensor's, so the gradient of their sum holds each one's own slope.
  const GradientSeed each{rewriter.tabulate(tensor.name, tensor.indices, unrolled.value).id};
  const std::vector<TensorId> slopes = differentiate(builder, {&each, 1}, unrolled.earlier);
  Tensor gradient{.name = "d" + tensor.name, .kind = TensorKind::Recurrence, .type = type, .shape = tensor.shape};
  gradient.indices = add_indices(builder, tensor.shape);
  gradient.along = gradient.indices[axis];
  gradient.is_backward = !tensor.is_backward;
  const Formulas at = index_formulas(builder, gradient.indices);
  Formula total = rewriter.copy(from_outside, rewriter.binding(tensor.indices, at));
  for (std::size_t n = 0; n < slopes.size(); ++n) {
    const Formulas reader = moved(at, size_formula(builder, 0 - builder.as_size(offsets[n].id).value()));
    Node later{.op = Op::Earlier, .type = type, .id = gradient.along};
    for (const Formula& subscript : reader) later.operands.push_back(subscript.id);
    const Formula slope = Array{&builder, slopes[n]}.at_or(reader, total.like(0));
    total = total + where(whole.holds(reader), slope * Formula{&builder, builder.add(std::move(later))}, total.like(0));
  }
  gradient.value = total.id;
  unrolled.gradient = Array{&builder, builder.add_tensor(std::move(gradient))}(own);
  return unrolled;
}

}  // namespace lanecast::frontend
