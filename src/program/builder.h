#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "program/program.h"
#include "program/size_facts.h"

namespace lanecast::frontend {

/// Grows a `Program`. Equal nodes but for reads are made once, and operations on constants are folded.
class Builder {
 public:
  explicit Builder(std::shared_ptr<const Source> source);

  /// Goes on with a finished program.
  explicit Builder(Program program);

  Program& program() { return program_; }
  const Node& node(NodeId id) const { return program_.nodes[id]; }
  ScalarType type_of(NodeId id) const { return node(id).type; }
  /// Whether a node is a formula of constants and sizes alone.
  bool depends_only_on_sizes(NodeId id) const { return only_sizes_[id]; }

  NodeId add(Node node);
  NodeId constant(ScalarType type, std::uint64_t bits);
  NodeId operation(Op op, ScalarType type, std::vector<NodeId> operands, Location where);
  /// `f16` and `bf16` widen through `f32`.
  NodeId cast(NodeId value, ScalarType type, Location where);
  NodeId read(TensorId tensor, std::vector<NodeId> subscripts, Location where);
  NodeId index_node(IndexId index);
  IndexId add_index(Index index);
  /// In the present loop.
  TensorId add_tensor(Tensor tensor);
  /// Makes it the present loop, inside the one that was.
  LoopId enter_loop(Loop loop);
  void set_loop(LoopId loop) { loop_ = loop; }
  LoopId loop() const { return loop_; }

  /// Runs `build` only to learn from it: what that makes is left for `prune`, and requires nothing. False if the
  /// program is refused.
  bool attempt(const std::function<void()>& build);

  NodeId size_node(const SizeExpr& size);
  /// An integer or `bool` node as a formula of sizes, if it is one.
  std::optional<SizeExpr> as_size(NodeId id);

  /// Refuses a condition that no sizes can meet, and leaves any other on dynamic sizes to each call.
  void require(const SizeExpr& condition, Location where, std::string_view message);
  /// A dynamic size that is an input's extent.
  void note_extent(const SizeExpr& symbol) { facts_.note_never_negative(symbol); }
  /// From here on, a condition that is false is the fault of the data and not of the program.
  void note_static_sizes() { has_static_sizes_ = true; }

  /// Messages name the calls that led to their place.
  void enter_call(std::string_view callee, Location where) { calls_.emplace_back(callee, where); }
  void leave_call() { calls_.pop_back(); }
  [[noreturn]] void reject(Location where, std::string_view message) const;

 private:
  std::string describe(Location where, std::string_view message) const;
  void note_next_node(std::uint64_t hash);
  std::optional<NodeId> fold(const Node& node);
  std::optional<SizeExpr> translate_to_size(const Node& node);
  void check_growth(Location where) const;

  Program program_;
  std::vector<bool> only_sizes_;
  std::unordered_multimap<std::uint64_t, NodeId> nodes_by_hash_;
  std::unordered_map<NodeId, std::optional<SizeExpr>> sizes_;
  std::unordered_set<std::string> required_;
  SizeFacts facts_;
  std::vector<std::pair<std::string_view, Location>> calls_;
  bool has_static_sizes_ = false;
  LoopId loop_ = -1;
  bool is_attempt_ = false;
};

/// Whether a formula is at least 0 whatever the sizes. False where that is not plain to see.
bool is_never_negative(const SizeExpr& size);

}  // namespace lanecast::frontend
