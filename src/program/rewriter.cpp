#include "program/rewriter.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

#include "program/arithmetic.h"

namespace lanecast::frontend {
namespace {

bool guards_operand(const Node& node, std::size_t place) {
  if (node.op == Op::ReadOr) return place + 1 == node.operands.size();
  return place > 0 && (node.op == Op::Where || node.op == Op::And || node.op == Op::Or);
}

}  // namespace

Indices united(const Indices& a, const Indices& b) {
  Indices all;
  std::set_union(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(all));
  return all;
}

Indices without(const Indices& a, const Indices& b) {
  Indices rest;
  std::set_difference(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(rest));
  return rest;
}

bool Rewriter::any_varies(const Indices& indices) const {
  return std::any_of(indices.begin(), indices.end(), [&](IndexId id) { return !index(id).extent; });
}

std::vector<SizeExpr> Rewriter::extents_of(const Indices& indices) const {
  std::vector<SizeExpr> extents;
  for (const IndexId id : indices) extents.push_back(index(id).extent.value());
  return extents;
}

Substitution Rewriter::binding(const Indices& indices, const Formulas& values) const {
  Substitution substitution;
  for (std::size_t i = 0; i < indices.size(); ++i) substitution[builder_.index_node(indices[i])] = values[i].id;
  return substitution;
}

const Indices& Rewriter::free_indices(Formula formula) {
  if (const auto known = free_.find(formula.id); known != free_.end()) return known->second;
  const Node& node = formula.node();
  Indices free;
  const auto include = [&](NodeId part) {
    if (part >= 0) free = united(free, free_indices({&builder_, part}));
  };
  if (node.op == Op::Index || node.op == Op::Scan || node.op == Op::State) {
    free = {node.id};
    include(index(node.id).varying_extent);
  }
  for (const NodeId operand : node.operands) include(operand);
  for (const IndexId bound : node.indices) include(index(bound).varying_extent);
  return free_[formula.id] = without(free, node.indices);
}

void Rewriter::note_guards_of(TensorId id) {
  const Tensor& tensor = builder_.program().tensors[id];
  // Whether each node is used with no guard. Users come after their operands, so they are taken first.
  std::map<NodeId, bool> waiting;
  const auto use = [&](NodeId node, bool is_plain) {
    if (node >= 0) waiting[node] |= is_plain;
  };
  use(tensor.condition, true);
  use(tensor.value, tensor.condition < 0);
  for (const NodeId subscript : tensor.subscripts) use(subscript, tensor.condition < 0);
  while (!waiting.empty()) {
    const auto [last, is_plain] = *waiting.rbegin();
    waiting.erase(last);
    const Node& node = builder_.node(last);
    if (node.op == Op::Read && !is_plain) guarded_.insert(last);
    for (std::size_t place = 0; place < node.operands.size(); ++place)
      use(node.operands[place], is_plain && !guards_operand(node, place));
    for (const IndexId bound : node.indices) use(index(bound).varying_extent, is_plain);
  }
}

Formula Rewriter::copy(Formula formula, Substitution substitution, bool lenient) {
  Scope scope{std::move(substitution)};
  return {&builder_, copy_node(formula.id, scope, lenient)};
}

NodeId Rewriter::copy_node(NodeId id, Scope& scope, bool lenient) {
  Substitution& done = scope.done;
  if (const auto known = done.find(id); known != done.end()) return known->second;
  Node node = builder_.node(id);
  const Formula original{&builder_, id};
  if (scope.outer && without(scope.bound, free_indices(original)) == scope.bound)
    return copy_node(id, *scope.outer, lenient);
  if (node.op == Op::Scan) {
    const Indices axes = free_indices(original);
    const Formula same = any_varies(axes) ? as_reduction(original) : table_of(original)(index_formulas(builder_, axes));
    const NodeId made = copy_node(same.id, scope, lenient);
    return done[id] = made;
  }
  if (builder_.depends_only_on_sizes(id)) return id;
  if (node.operands.empty()) return scope.leaves ? copy_node(id, *scope.leaves, lenient) : id;
  if (node.op == Op::Reduce) {
    Scope inner{{}, node.indices, &scope};
    for (IndexId& bound : node.indices) {
      const NodeId old = builder_.index_node(bound);
      bound = copy_index(bound, inner);
      inner.done[old] = builder_.index_node(bound);
    }
    node.operands[0] = copy_node(node.operands[0], inner, lenient);
    return done[id] = builder_.add(std::move(node));
  }
  // A read with a fallback gives `f32` for a narrow float, which is all that can be done with one.
  const bool widens_read = node.op == Op::Cast && original.operand(0).node().op == Op::Read &&
                           is_widening(original.operand(0).type(), node.type);
  const NodeId read = widens_read ? node.operands[0] : id;
  const bool falls_back = builder_.node(read).op == Op::Read && (lenient || guarded_.contains(read));
  const ScalarType type = node.type;
  if (falls_back) node = builder_.node(read);
  Formulas operands;
  for (NodeId& operand : node.operands) operands.push_back({&builder_, operand = copy_node(operand, scope, lenient)});
  if (!falls_back) return done[id] = builder_.add(std::move(node));
  const Formula zero = number(builder_, is_half(type) ? ScalarType::F32 : type, 0);
  return done[id] = Array{&builder_, node.id}.at_or(operands, zero).to(type).id;
}

IndexId Rewriter::copy_index(IndexId id, const Substitution& substitution) {
  Scope scope{substitution};
  return copy_index(id, scope);
}

IndexId Rewriter::copy_index(IndexId id, Scope& scope) {
  Index twin = index(id);
  if (!twin.extent) {
    // The loop may now stand outside the guards of its extent, so that is copied apart from all else.
    Scope apart{.done = {}, .leaves = &scope};
    twin.varying_extent = copy_node(twin.varying_extent, apart, true);
  }
  return builder_.add_index(std::move(twin));
}

Formula Rewriter::reduce_over(Reduction reduction, const Indices& indices, Formula term) {
  if (indices.empty()) return term;
  Substitution substitution;
  Indices twins;
  for (const IndexId id : indices) {
    twins.push_back(copy_index(id, substitution));
    substitution[builder_.index_node(id)] = builder_.index_node(twins.back());
  }
  const NodeId operand = copy(term, std::move(substitution)).id;
  return {&builder_, builder_.add({.op = Op::Reduce,
                                   .type = term.type(),
                                   .reduction = reduction,
                                   .operands = {operand},
                                   .indices = std::move(twins)})};
}

Array Rewriter::tabulate(std::string name, const Indices& indices, Formula formula) {
  return add_map(builder_, std::move(name), extents_of(indices),
                 [&](const Formulas& at) { return copy(formula, binding(indices, at)); });
}

Array Rewriter::table_of(Formula scanned) {
  if (const auto known = scans_.find(scanned.id); known != scans_.end()) return {&builder_, known->second};
  const Indices axes = free_indices(scanned);
  const Array table = add_map(builder_, "scan", extents_of(axes), [&](const Formulas& at) {
    const Substitution substitution = binding(axes, at);
    const Formula operand = copy(scanned.operand(0), substitution);
    const Formula along{&builder_, substitution.at(builder_.index_node(scanned.node().id))};
    return scan(scanned.node().reduction, along, operand);
  });
  scans_[scanned.id] = table.id;
  return table;
}

Formula Rewriter::as_reduction(Formula scanned) {
  const Reduction reduction = scanned.node().reduction;
  const Formula along{&builder_, builder_.index_node(scanned.node().id)};
  return reduce(reduction, SizeExpr(index(along.node().id).extent.value()), builder_, [&](Formula earlier) {
    const Formula term = copy(scanned.operand(0), {{along.id, earlier.id}});
    return where(at_most(earlier, along), term, identity_of(builder_, reduction, term.type()));
  });
}

}  // namespace lanecast::frontend
