#include "ir/expr.h"

#include <deque>
#include <unordered_map>

#include "ir/facts.h"
#include "ir/typing.h"
#include "support/fail.h"
#include "support/intern_table.h"

namespace lanecast::ir {
namespace {

std::uint64_t hash_of(const NodeKey& key) {
  std::uint64_t hash = key.bits;
  const auto mix = [&](std::uint64_t part) { hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15 + part; };
  mix(static_cast<int>(key.op) << 16 | static_cast<int>(key.type.scalar) << 8 | (key.type.lanes & 0xff));
  mix(std::hash<const void*>()(key.variable) + std::hash<const void*>()(key.buffer) + key.count);
  for (Expr operand : key.operands) mix(std::hash<Expr>()(operand));
  return hash;
}

}  // namespace

std::string to_string(Type type) {
  return type.lanes == 1 ? std::string(name_of(type.scalar)) : fmt::format("{}x{}", name_of(type.scalar), type.lanes);
}

struct Pool::Storage {
  std::deque<Node> nodes;
  std::deque<Variable> variables;
  std::deque<Buffer> buffers;
  InternTable<Node> interned;
  std::unordered_map<const Buffer*, Facts> table_facts;
};

Pool::Pool() : storage_(std::make_unique<Storage>()) {}
Pool::~Pool() = default;

Expr Pool::make(NodeKey key) {
  const std::uint64_t hash = hash_of(key);
  const auto is_same = [&](const NodeKey& other) { return other == key; };
  if (const Node* known = storage_->interned.find(hash, is_same)) return Expr(known);
  check_types(key);
  bool is_volatile = key.variable != nullptr && key.variable->is_mutable;
  for (Expr operand : key.operands) {
    if (operand->pool != this) fail(ErrorKind::Program, "{}: an operand belongs to another module", name_of(key.op));
    is_volatile = is_volatile || operand->is_volatile;
  }

  Node& node = storage_->nodes.emplace_back();
  static_cast<NodeKey&>(node) = std::move(key);
  node.pool = this;
  node.id = node_count() - 1;
  node.is_volatile = is_volatile;
  analyse_range(node);
  if (const auto table = storage_->table_facts.find(node.buffer); table != storage_->table_facts.end()) {
    node.facts = table->second;
  }
  storage_->interned.insert(hash, &node);
  return Expr(&node);
}

const Variable* Pool::variable(std::string name, Type type, bool is_mutable, std::optional<Facts> facts) {
  if (!is_lane_count(type.lanes)) {
    fail(ErrorKind::Program, "'{}': a value has 1, 2, 3, 4, 8 or 16 lanes, not {}", name, type.lanes);
  }
  const Facts known = facts ? tighten(*facts, type.scalar) : Facts::of(type.scalar);
  return &storage_->variables.emplace_back(Variable{std::move(name), type, is_mutable, known});
}

const Buffer* Pool::buffer(Buffer description) {
  const Buffer* made = &storage_->buffers.emplace_back(std::move(description));
  if (made->space == Space::Constant) storage_->table_facts[made] = facts_of_table(*made);
  return made;
}

int Pool::node_count() const { return static_cast<int>(storage_->nodes.size()); }

}  // namespace lanecast::ir
