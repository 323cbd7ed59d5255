#pragma once

// The parts of a program that each part names. `visit` takes a `Part` and the id, which it may change.

#include "program/program.h"

namespace lanecast::frontend {

enum class Part : std::uint8_t { Node, Index, Tensor };

template <typename Visit>
void for_each_link(Node& node, const Visit& visit) {
  for (NodeId& operand : node.operands) visit(Part::Node, operand);
  for (IndexId& index : node.indices) visit(Part::Index, index);
  if (node.op == Op::Index || node.op == Op::Scan) visit(Part::Index, node.id);
  if (node.op == Op::Read || node.op == Op::ReadOr) visit(Part::Tensor, node.id);
}

template <typename Visit>
void for_each_link(Index& index, const Visit& visit) {
  if (!index.extent) visit(Part::Node, index.varying_extent);
}

template <typename Visit>
void for_each_link(Tensor& tensor, const Visit& visit) {
  for (IndexId& index : tensor.indices) visit(Part::Index, index);
  for (NodeId& subscript : tensor.subscripts) visit(Part::Node, subscript);
  if (tensor.value >= 0) visit(Part::Node, tensor.value);
  if (tensor.condition >= 0) visit(Part::Node, tensor.condition);
  if (tensor.initial) visit(Part::Tensor, *tensor.initial);
}

}  // namespace lanecast::frontend
