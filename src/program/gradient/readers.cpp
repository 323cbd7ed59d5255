#include "program/gradient/readers.h"

#include <algorithm>
#include <optional>
#include <set>

namespace lanecast::frontend {
namespace {

/// The outermost nodes of one kind.
std::set<NodeId> outermost(const Builder& builder, std::vector<NodeId> pending, Op op) {
  std::set<NodeId> seen;
  std::set<NodeId> found;
  while (!pending.empty()) {
    const NodeId id = pending.back();
    pending.pop_back();
    if (!seen.insert(id).second) continue;
    const Node& node = builder.node(id);
    if (node.op == op) {
      found.insert(id);
    } else if (node.op != Op::Scan && node.op != Op::Loop) {
      pending.insert(pending.end(), node.operands.begin(), node.operands.end());
    }
  }
  return found;
}

std::vector<NodeId> subscripts_of(Formula read) {
  std::vector<NodeId> subscripts = read.node().operands;
  if (read.node().op == Op::ReadOr) subscripts.pop_back();
  return subscripts;
}

Adjoint substituted(Rewriter& rewriter, Adjoint adjoint, const Substitution& substitution) {
  adjoint.value = rewriter.copy(adjoint.value, substitution);
  for (Formula& guard : adjoint.guards) guard = rewriter.copy(guard, substitution);
  return adjoint;
}

/// A formula of sizes that a sum of indices and sizes does not pass.
std::optional<SizeExpr> greatest(Rewriter& rewriter, Formula formula, int depth = 8) {
  if (const std::optional<SizeExpr> size = rewriter.builder().as_size(formula.id)) return size;
  const Op op = formula.node().op;
  if (op == Op::Index) {
    const std::optional<SizeExpr> extent = rewriter.index(formula.node().id).extent;
    return extent ? std::optional(*extent - 1) : std::nullopt;
  }
  if ((op != Op::Add && op != Op::Sub) || depth == 0) return std::nullopt;
  const std::optional<SizeExpr> first = greatest(rewriter, formula.operand(0), depth - 1);
  const Formula other = formula.operand(1);
  if (!first || (op == Op::Sub && other.node().op == Op::Index)) return first;
  const std::optional<SizeExpr> second =
      op == Op::Add ? greatest(rewriter, other, depth - 1) : rewriter.builder().as_size(other.id);
  if (!second) return std::nullopt;
  return op == Op::Add ? *first + *second : *first - *second;
}

}  // namespace

Adjoint with_reductions_stored(Rewriter& rewriter, Formula read, const Adjoint& adjoint) {
  Builder& builder = rewriter.builder();
  const auto is_window = [&](NodeId subscript) { return rewriter.free_indices({&builder, subscript}).size() > 1; };
  const std::vector<NodeId> subscripts = subscripts_of(read);
  if (std::ranges::none_of(subscripts, is_window) || !outermost(builder, subscripts, Op::Read).empty()) return adjoint;

  const Indices readers = united(rewriter.free_indices(read), adjoint.pending);
  std::vector<NodeId> roots = {adjoint.value.id};
  for (const Formula& guard : adjoint.guards) roots.push_back(guard.id);
  Substitution reads;
  for (const NodeId id : outermost(builder, roots, Op::Reduce)) {
    const Formula reduction{&builder, id};
    const Indices& axes = rewriter.free_indices(reduction);
    if (rewriter.any_varies(axes) || without(readers, axes).empty() || !is_float(reduction.type())) continue;
    // It is now made at every point, whatever guards it.
    const Array table = add_map(builder, "reduced", rewriter.extents_of(axes), [&](const Formulas& at) {
      return rewriter.copy(reduction, rewriter.binding(axes, at), true);
    });
    reads[id] = table.at_or(index_formulas(builder, axes), reduction.like(0)).id;
  }
  return reads.empty() ? adjoint : substituted(rewriter, adjoint, reads);
}

void fix_varying_extents(Rewriter& rewriter, Formula& read, Adjoint& adjoint) {
  Builder& builder = rewriter.builder();
  if (outermost(builder, subscripts_of(read), Op::Read).empty()) return;
  Substitution fixed;
  Formulas ranges;
  Indices kept;
  for (const IndexId id : Indices(rewriter.free_indices(read))) {
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): new indices move the old ones.
    const Index index = rewriter.index(id);
    if (index.extent) {
      kept.push_back(id);
      continue;
    }
    const Formula extent{&builder, index.varying_extent};
    const std::optional<SizeExpr> most = greatest(rewriter, extent);
    if (!most) return;
    const IndexId twin = builder.add_index({.name = index.name, .extent = SizeExpr::make(SizeOp::Max, {*most, 0})});
    fixed[builder.index_node(id)] = builder.index_node(twin);
    ranges.push_back(less(Formula{&builder, builder.index_node(twin)}, extent));
  }
  if (fixed.empty() && !rewriter.any_varies(adjoint.pending)) return;
  // It is summed first, as the extent of a pending index may use one that is replaced.
  adjoint = substituted(rewriter, summed(rewriter, adjoint), fixed);
  adjoint.guards.insert(adjoint.guards.begin(), ranges.begin(), ranges.end());
  read = rewriter.copy(read, fixed);
  adjoint.pending = without(kept, rewriter.free_indices(read));  // Those that only the extents used.
}

}  // namespace lanecast::frontend
