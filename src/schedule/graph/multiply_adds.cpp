#include "schedule/graph/multiply_adds.h"

#include <unordered_map>

#include "schedule/terms/term.h"

namespace lanecast::schedule {
namespace {

/// The same for all nodes that may compute the same: it looks past subscripts, names, signs, casts and order.
struct Likeness {
  std::uint64_t hash = 0;
  bool is_product = false;
};

Likeness likeness_of(const frontend::Program& program, const frontend::Node& node, std::span<const Likeness> earlier) {
  if (node.op == Op::Read || node.op == Op::ReadOr) {
    const frontend::Tensor& tensor = program.tensors[node.id];
    const bool is_known = tensor.kind == frontend::TensorKind::Map && tensor.value < std::ssize(earlier);
    return is_known ? earlier[tensor.value] : Likeness{mix(1, static_cast<std::uint64_t>(node.id))};
  }
  if (node.op == Op::Cast || node.op == Op::Negate) return earlier[node.operands[0]];
  std::uint64_t operands =
      node.op == Op::Scalar || node.op == Op::State ? static_cast<std::uint64_t>(node.id) : node.bits;
  bool is_product = node.op == Op::Mul;
  for (const frontend::NodeId operand : node.operands) {
    operands += mix(2, earlier[operand].hash);
    is_product |= node.op == Op::Where && earlier[operand].is_product;
  }
  return {mix(static_cast<std::uint64_t>(node.op) + 3, operands), is_product};
}

}  // namespace

std::vector<bool> find_multiply_adds(const frontend::Program& program) {
  std::vector<Likeness> likenesses;
  std::unordered_map<std::uint64_t, int> product_uses;
  const auto note_use = [&](frontend::NodeId id) {
    if (id >= 0 && program.nodes[id].op == Op::Mul) ++product_uses[likenesses[id].hash];
  };
  for (const frontend::Node& node : program.nodes) {
    likenesses.push_back(likeness_of(program, node, likenesses));
    for (const frontend::NodeId operand : node.operands) note_use(operand);
  }
  for (const frontend::Tensor& tensor : program.tensors) note_use(tensor.value);

  const auto is_private = [&](frontend::NodeId product, frontend::NodeId other) {
    return program.nodes[product].op == Op::Mul && product_uses[likenesses[product].hash] == 1 &&
           !likenesses[other].is_product;
  };
  std::vector<bool> fused;
  for (const frontend::Node& node : program.nodes) {
    fused.push_back((node.op == Op::Add || node.op == Op::Sub) && is_float(node.type) &&
                    (is_private(node.operands[0], node.operands[1]) || is_private(node.operands[1], node.operands[0])));
  }
  return fused;
}

}  // namespace lanecast::schedule
