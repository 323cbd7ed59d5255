#include "reference/evaluator.h"

#include <algorithm>
#include <utility>

#include "reference/bounds.h"
#include "support/fail.h"
#include "support/platform/deep_stack.h"
#include "support/scalar.h"

namespace lanecast::frontend {
namespace {

constexpr std::size_t kLargestBatch = 1024;
constexpr std::size_t kSmallestBatch = 16;
/// A long program takes smaller batches, as each of its nodes may hold a column at once.
constexpr std::size_t kLiveCells = std::size_t{1} << 23;
/// What a visit to a node costs beside its lanes, in units of work.
constexpr std::int64_t kVisitCost = 48;

}  // namespace

Evaluator::Evaluator(const Program& program, const Arguments& arguments, std::span<const void* const> observed)
    : program_(program),
      arguments_(arguments),
      observed_(observed),
      survey_(program),
      tracking_(observed.empty()  ? Tracking::Values
                : survey_.is_deep ? Tracking::Drifts
                                  : Tracking::Radii),
      batch_(std::clamp(kLiveCells / (program.nodes.size() + 1), kSmallestBatch, kLargestBatch)),
      tensors_(program.tensors.size()),
      steps_(program.loops.size()) {
  for (const Index& index : program.indices) {
    extents_.push_back(index.extent ? std::optional(index.extent->evaluate(arguments.sizes)) : std::nullopt);
  }
  for (std::size_t id = 0; id < tensors_.size(); ++id) {
    const Tensor& tensor = program.tensors[id];
    for (const SizeExpr& extent : tensor.shape) tensors_[id].shape.push_back(extent.evaluate(arguments.sizes));
    if (tensor.input) tensors_[id].memory = arguments.inputs.at(*tensor.input);
    if (tensor.output) output_values_.insert(tensor.value);
    if (tensor.along >= 0) recurrences_[tensor.along] = static_cast<TensorId>(id);
  }
}

Evaluator::Frame Evaluator::frame_at(std::span<const IndexId> indices, const Points& points, std::size_t lanes) {
  Frame frame{.lanes = lanes, .rank = indices.size()};
  for (std::size_t axis = 0; axis < indices.size(); ++axis) frame.indices.emplace(indices[axis], points[axis]);
  return frame;
}

SharedColumn Evaluator::index_column(IndexId index, Frame& frame) {
  if (const auto bound = frame.indices.find(index); bound != frame.indices.end()) return bound->second;
  if (!frame.parent) bug("an index is used outside what binds it");
  return frame.indices[index] = share(gather(*index_column(index, *frame.parent), frame.parent_lanes));
}

SharedColumn Evaluator::evaluate(NodeId id, Frame& frame, bool keep) {
  const NodeFacts& facts = survey_.nodes[id];
  if (const auto known = frame.known.find(id); known != frame.known.end()) return known->second;
  throw_if_interrupted();
  // A frame that only selects lanes is there for what may take any time. What is shared is still computed once.
  const bool is_own = frame.own_indices.empty()
                          ? (facts.varies && facts.users == 1) || (frame.is_step_of_recurrence && facts.reads_earlier)
                          : std::any_of(frame.own_indices.begin(), frame.own_indices.end(),
                                        [&](IndexId index) { return facts.depends_on(index); });
  const bool is_here = !frame.parent || is_own || program_.nodes[id].op <= Op::Index;
  spend(static_cast<std::int64_t>(frame.lanes) * (is_here ? cost_per_lane(program_.nodes[id]) : 1) + kVisitCost);
  SharedColumn column =
      is_here ? evaluate_here(id, frame) : share(gather(*evaluate(id, *frame.parent, true), frame.parent_lanes));
  if (keep || facts.users > 1) frame.known.emplace(id, column);
  return column;
}

/// Measured with radii, on a server's processor.
std::int64_t Evaluator::cost_per_lane(const Node& node) const {
  if (node.op <= Op::Index || node.op == Op::State || node.op == Op::Step) return 0;
  if (node.op == Op::Cast && is_widening(program_.nodes[node.operands[0]].type, node.type)) return 0;
  if (node.op == Op::Read || node.op == Op::ReadOr) return 2;
  if (node.op == Op::Reduce || node.op == Op::Scan) return 16;
  if (!is_float(node.type)) return 1;
  return (is_maths_function(node.op) ? 12 : 4) * (tracking_ == Tracking::Drifts ? 3 : 1);
}

SharedColumn Evaluator::evaluate_here(NodeId id, Frame& frame) {
  const Node& node = program_.nodes[id];
  const auto uniform = [&](Cell value) {
    Column column(1, value);
    if (bounded()) allow_flushing(node.type, column);
    column.values.resize(frame.lanes, value);
    if (!column.radii.empty()) column.radii.assign(frame.lanes, column.radius(0));
    return share(std::move(column));
  };
  constexpr Cell kStart[] = {0};
  switch (node.op) {
    case Op::Constant: return uniform(to_cell(node.type, node.bits));
    case Op::Size: return uniform(arguments_.sizes.at(node.id));
    case Op::Scalar: return uniform(load(node.type, arguments_.inputs.at(node.id), kStart).values[0]);
    case Op::Step: return uniform(steps_[node.id]);
    case Op::State:
    case Op::Index: return index_column(node.id, frame);
    case Op::Result: return share(evaluate_result(id, frame));
    case Op::Earlier: return share(evaluate_earlier(id, frame));
    case Op::Read:
    case Op::ReadOr: return evaluate_read(id, frame);
    case Op::Reduce: return share(evaluate_reduction(id, frame));
    case Op::Scan: return share(evaluate_scan(id, frame));
    case Op::Where:
    case Op::And:
    case Op::Or: return share(evaluate_choice(id, frame));
    default: return evaluate_operation(id, frame);
  }
}

SharedColumn Evaluator::evaluate_guarded(NodeId id, Frame& frame, const std::function<bool(std::size_t)>& needed) {
  if (!survey_.nodes[id].varies) return evaluate(id, frame);
  Lanes lanes;
  for (std::size_t lane = 0; lane < frame.lanes; ++lane) {
    if (needed(lane)) lanes.push_back(static_cast<std::int32_t>(lane));
  }
  if (lanes.empty()) return share(Column(frame.lanes));
  Frame selection{.lanes = lanes.size(), .rank = frame.rank, .parent = &frame, .parent_lanes = lanes};
  return share(spread(*evaluate(id, selection), lanes, frame.lanes));
}

Column Evaluator::evaluate_choice(NodeId id, Frame& frame) {
  const Node& node = program_.nodes[id];
  const SharedColumn condition = evaluate(node.operands[0], frame);
  const auto side = [&](Cell truth) {
    if (node.op == (truth != 0 ? Op::Or : Op::And)) return share(Column(frame.lanes, truth));
    return evaluate_guarded(truth != 0 ? node.operands[1] : node.operands.back(), frame, [&](std::size_t lane) {
      return condition->values[lane] == truth || condition->radius(lane) > 0;
    });
  };
  const SharedColumn if_true = side(1);
  const SharedColumn if_false = side(0);
  const bool plain = condition->is_plain() && if_true->is_plain() && if_false->is_plain();
  Column result(frame.lanes);
  for (std::size_t lane = 0; lane < frame.lanes; ++lane) {
    const bool holds = condition->values[lane] != 0;
    result.values[lane] = (holds ? if_true : if_false)->values[lane];
    if (plain) continue;
    Element chosen = (holds ? if_true : if_false)->at(lane);
    if (condition->radius(lane) > 0) {
      const Element other = (holds ? if_false : if_true)->at(lane);
      const Element taken = std::exchange(chosen, either(node.type, chosen, other));
      if (tracking_ == Tracking::Drifts && is_float(node.type)) follow_either(id, taken, other, chosen);
    }
    if (condition->fault(lane)) chosen.fault = condition->fault(lane);
    result.set(lane, chosen);
  }
  return result;
}

SharedColumn Evaluator::evaluate_operation(NodeId id, Frame& frame) {
  const Node& node = program_.nodes[id];
  const Node& first = program_.nodes[node.operands.front()];
  const Node& last = program_.nodes[node.operands.back()];
  SharedColumn a = evaluate(node.operands.front(), frame);
  if (node.op == Op::Cast && is_widening(first.type, node.type)) return a;
  SharedColumn b = &first == &last ? a : evaluate(node.operands.back(), frame);
  const Operation operation{node.op, node.type, first.type, last.type};
  Column result(frame.lanes);
  compute(operation, a->values, b->values, result.values);
  result.add_faults(*a);
  result.add_faults(*b);
  if (!bounded()) return share(std::move(result));

  const auto blur_zeros = [&](const Node& operand, SharedColumn& column) {
    const bool is_given = operand.op <= Op::Scalar || (operand.op == Op::Read && program_.tensors[operand.id].input);
    if (is_float(operand.type)) column = with_unsigned_zeros(column, !is_given);
  };
  const Op op = node.op;
  if (op == Op::Atan2 || op == Op::Rsqrt || op == Op::Pow || op == Op::Bitcast) blur_zeros(first, a);
  if (op == Op::Atan2 || op == Op::Div || op == Op::FloorDiv) blur_zeros(last, b);
  bound_operation(operation, *a, *b, result);
  if (op == Op::Equal && last.op == Op::Reduce &&
      (last.reduction == Reduction::Max || last.reduction == Reduction::Min))
    settle_winners(*a, *b, result);
  if (op == Op::Cast && is_half(node.type) && !output_values_.contains(id))
    allow_rescaled_rounding(node.type, *a, result);
  if (tracking_ == Tracking::Drifts) follow_operation(id, operation, *a, *b, result);
  return share(std::move(result));
}

void Evaluator::raise(Fault fault) const {
  const Node& node = program_.nodes[fault.node()];
  throw Error(ErrorKind::Data, node.op == Op::Reduce
                                   ? empty_reduction_message(program_, node.location)
                                   : bad_read_message(program_, node, fault.axis(),
                                                      std::to_string(static_cast<std::int64_t>(fault.subscript))));
}

}  // namespace lanecast::frontend
