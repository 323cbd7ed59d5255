#pragma once

// The parts of a program that each part names. `visit` takes a `Part` and the id, which it may change.

#include "program/program.h"

namespace lanecast::frontend {

enum class Part : std::uint8_t { Node, Index, Tensor, Loop };

template <typename Visit>
void for_each_link(Node& node, const Visit& visit) {
  for (NodeId& operand : node.operands) visit(Part::Node, operand);
  for (IndexId& index : node.indices) visit(Part::Index, index);
  if (node.op == Op::Index || node.op == Op::Scan || node.op == Op::State || node.op == Op::Earlier)
    visit(Part::Index, node.id);
  if (node.op == Op::Step) visit(Part::Loop, node.id);
  if (node.op == Op::Read || node.op == Op::ReadOr) visit(Part::Tensor, node.id);
}

template <typename Visit>
void for_each_link(Index& index, const Visit& visit) {
  if (index.varying_extent >= 0) visit(Part::Node, index.varying_extent);
}

template <typename Visit>
void for_each_link(Tensor& tensor, const Visit& visit) {
  for (IndexId& index : tensor.indices) visit(Part::Index, index);
  for (NodeId& subscript : tensor.subscripts) visit(Part::Node, subscript);
  if (tensor.value >= 0) visit(Part::Node, tensor.value);
  if (tensor.condition >= 0) visit(Part::Node, tensor.condition);
  if (tensor.initial) visit(Part::Tensor, *tensor.initial);
  if (tensor.along >= 0) visit(Part::Index, tensor.along);
  if (tensor.next >= 0) visit(Part::Tensor, tensor.next);
  if (tensor.loop >= 0) visit(Part::Loop, tensor.loop);
}

template <typename Visit>
void for_each_link(Loop& loop, const Visit& visit) {
  if (loop.outer >= 0) visit(Part::Loop, loop.outer);
  if (loop.condition >= 0) visit(Part::Tensor, loop.condition);
}

template <typename Visit>
void for_each_link(Program& program, Part part, std::int32_t id, const Visit& visit) {
  if (part == Part::Node) for_each_link(program.nodes[id], visit);
  if (part == Part::Index) for_each_link(program.indices[id], visit);
  if (part == Part::Tensor) for_each_link(program.tensors[id], visit);
  if (part == Part::Loop) for_each_link(program.loops[id], visit);
}

}  // namespace lanecast::frontend
