#pragma once

#include <span>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "program/formula.h"

namespace lanecast::frontend {

/// In rising order, so an index comes after those that its extent uses.
using Indices = std::vector<IndexId>;

Indices united(const Indices& a, const Indices& b);
Indices without(const Indices& a, const Indices& b);

/// What stands for some nodes, mostly indices.
using Substitution = std::unordered_map<NodeId, NodeId>;

/// Moves formulas out of the statement that they were written in. Recurses as deep as they are.
class Rewriter {
 public:
  explicit Rewriter(Builder& builder) : builder_(builder) {}

  Builder& builder() const { return builder_; }
  const Index& index(IndexId id) const { return builder_.program().indices[id]; }
  bool any_varies(const Indices& indices) const;
  std::vector<SizeExpr> extents_of(const Indices& indices) const;
  Substitution binding(const Indices& indices, const Formulas& values) const;

  /// The indices that a formula depends on, and those that their extents do.
  const Indices& free_indices(Formula formula);

  /// A read that stands only under guards may be out of range, and a copy cannot take its guards along. So from now on
  /// each such read of the tensor's is copied as one with a fallback.
  void note_guards_of(TensorId tensor);

  /// `twin` takes the place of that node.
  void note_same_guards(NodeId id, NodeId twin) {
    if (guarded_.contains(id)) guarded_.insert(twin);
  }

  /// Reductions get new indices, and scans become tensors. A `lenient` copy has a fallback for every read.
  Formula copy(Formula formula, Substitution substitution, bool lenient = false);
  /// A new index like that one, whose extent has the substitution made.
  IndexId copy_index(IndexId id, const Substitution& substitution);
  Formula reduce_over(Reduction reduction, const Indices& indices, Formula term);
  /// A tensor of the formula at each point of `indices`, none of which varies.
  Array tabulate(std::string name, const Indices& indices, Formula formula);
  /// The same value as a scan's, in quadratic time, for where it cannot be a tensor.
  Formula as_reduction(Formula scanned);

 private:
  /// An index that a reduction binds may be free elsewhere in the same formula.
  struct Scope {
    Substitution done;
    Indices bound = {};
    Scope* outer = nullptr;
    Scope* leaves = nullptr;  ///< Gives indices and states their values, and shares nothing else.
  };

  NodeId copy_node(NodeId id, Scope& scope, bool lenient);
  IndexId copy_index(IndexId id, Scope& scope);
  Array table_of(Formula scanned);

  Builder& builder_;
  std::unordered_map<NodeId, Indices> free_;
  std::unordered_set<NodeId> guarded_;
  std::unordered_map<NodeId, TensorId> scans_;
};

}  // namespace lanecast::frontend
