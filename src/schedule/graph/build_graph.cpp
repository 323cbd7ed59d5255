// From the front end's tensors to stages.

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "program/size_ops.h"
#include "schedule/graph/guards.h"
#include "schedule/graph/hoister.h"
#include "schedule/graph/multiply_adds.h"
#include "schedule/graph/step_loops.h"
#include "schedule/terms/size_arithmetic.h"
#include "schedule/terms/typical.h"
#include "support/fault_record.h"

namespace lanecast::schedule {
namespace {

using frontend::NodeId;

/// Stands for the offending subscript in a message. No valid UTF-8 holds it.
constexpr std::string_view kSubscript = "\xff";

std::string with_place(const std::string& message) {
  std::string text = escape_braces(message);
  return text.replace(text.rfind(kSubscript), kSubscript.size(), "{}");
}

bool is_widened(Term value) {
  return is_op(value, Op::Cast) && size_of(value->operands[0]->type) < size_of(value->type);
}

class GraphBuilder {
 public:
  GraphBuilder(const frontend::Program& program, Graph& graph, std::vector<std::string>& faults)
      : program_(program),
        assumptions_(graph.limits.assumptions()),
        graph_(graph),
        terms_(graph.terms),
        faults_(faults),
        arithmetic_(graph.terms),
        guards_(find_guards(program)),
        multiply_adds_(find_multiply_adds(program)),
        needed_(guards_.tree.size()),
        axes_(program.indices.size()),
        loops_(graph),
        hoister_(graph, scope_) {
    needed_[0] = terms_.truth(true);
    for (std::size_t n = 0; n < faults.size(); ++n) fault_numbers_[faults[n]] = static_cast<int>(n);
  }

  void build() {
    for (std::size_t n = 0; n < program_.signature.sizes.size(); ++n) sizes_.push_back(dynamic_size(n));
    for (const frontend::Tensor& tensor : program_.tensors) {
      if (tensor.input || tensor.output) arithmetic_.note_shape(shape_of(tensor));
    }
    for (const frontend::Tensor& tensor : program_.tensors) add_tensor(tensor);
  }

 private:
  /// A size known to be a multiple is that many times a smaller unknown, so that the algebra sees its alignment.
  Term dynamic_size(std::size_t position) {
    const std::string& name = program_.signature.sizes[position];
    const auto [multiple, is_positive] = assumptions_.sizes[position];
    const SizeExpr value = SizeExpr::make(SizeOp::Div, {SizeExpr::symbol(static_cast<int>(position), name), multiple});
    const std::int64_t most = assumptions_.size_limit() / multiple;
    const std::string label = multiple == 1 ? name : fmt::format("{}_by_{}", name, multiple);
    const double guess = guess_size(program_, static_cast<int>(position)) / static_cast<double>(multiple);
    return terms_.mul(terms_.size(label, value, is_positive ? 1 : 0, most, guess), multiple);
  }

  Term size_term(const SizeExpr& size) {
    if (const std::optional<std::int64_t> known = size.constant()) return terms_.number(*known);
    if (size.op() == SizeOp::Symbol) return sizes_[size.position()];
    const Op op = frontend::op_of(size.op());
    std::vector<Term> operands;
    for (const SizeExpr& operand : size.operands()) {
      const bool is_condition = op == Op::And || op == Op::Or || (op == Op::Where && operands.empty());
      const Term value = size_term(operand);
      operands.push_back(is_condition ? terms_.apply(Op::NotEqual, ScalarType::Bool, {value, terms_.number(0)})
                                      : value);
    }
    if (size.op() < SizeOp::Equal || size.op() == SizeOp::Select)
      return terms_.apply(op, ScalarType::I64, std::move(operands));
    return terms_.where(terms_.apply(op, ScalarType::Bool, std::move(operands)), terms_.number(1), terms_.number(0));
  }

  std::vector<Term> shape_of(const frontend::Tensor& tensor) {
    std::vector<Term> shape;
    for (const SizeExpr& extent : tensor.shape) shape.push_back(size_term(extent));
    return shape;
  }

  Term new_axis(frontend::IndexId id) {
    const frontend::Index& index = program_.indices[id];
    return axes_[id] = terms_.axis(index.name, size_term(*index.extent));
  }

  void add_tensor(const frontend::Tensor& tensor) {
    scope_.statement = &tensor;
    enter_loop(tensor.loop);
    Stage stage = {.name = tensor.name, .type = tensor.type, .shape = shape_of(tensor), .statement = &tensor};
    if (tensor.input) stage.home = BufferRef{BufferRef::Kind::Input, *tensor.input};
    if (tensor.output) stage.home = BufferRef{BufferRef::Kind::Output, *tensor.output};
    if (tensor.kind == frontend::TensorKind::Table) stage.table = &tensor.table;
    for (frontend::IndexId index : tensor.indices) stage.axes.push_back(axes_[index] ? axes_[index] : new_axis(index));
    if (tensor.along >= 0) recurrence_ = {axes_[tensor.along], tensor.is_backward};
    if (tensor.value >= 0) stage.value = term(tensor.value);
    stage.recurrence = std::exchange(recurrence_, std::nullopt);
    stage.is_kept = stage.recurrence.has_value();
    stage.step_loop = tensor.loop;
    scope_.varying.clear();
    const auto id = static_cast<frontend::TensorId>(stages_.size());
    const bool is_temporary = tensor.kind == frontend::TensorKind::Map && !tensor.output && !states_.contains(id);
    // `t[i] = f16(…)` reads as f32, but is stored, if at all, in the type that it was rounded to.
    if (is_temporary && is_widened(stage.value)) {
      stage.value = stage.value->operands[0];
      stage.type = stage.value->type;
    }
    if (tensor.kind == frontend::TensorKind::Scatter) {
      stage.scatter = {
          .subscripts = terms(tensor.subscripts), .accumulates = tensor.accumulates, .combine = tensor.combine};
      stage.scatter->covers_all = tensor.covers_all;
      if (tensor.initial) stage.scatter->initial = stages_[*tensor.initial];
      const Term happens = tensor.condition < 0 ? terms_.truth(true) : term(tensor.condition);
      std::vector<Term>& subscripts = stage.scatter->subscripts;
      needed_.push_back(happens);
      stage.value = guard_range(
          stage.value, subscripts, stage.shape, static_cast<int>(needed_.size()) - 1,
          [&](std::size_t axis) { return frontend::bad_store_message(program_, tensor, axis, kSubscript); });
      // A store out of range is dropped.
      if (tensor.condition >= 0) subscripts[0] = terms_.where(happens, subscripts[0], terms_.number(-1));
    }
    if (tensor.kind == frontend::TensorKind::State) {
      stages_.push_back(states_[tensor.next] = loops_.add_state(std::move(stage), stages_[*tensor.initial]));
      return;
    }
    const bool is_condition = tensor.loop >= 0 && program_.loops[tensor.loop].condition == id;
    const bool may_share = is_temporary && stage.is_map() && !stage.value->has_loop && !is_condition;
    stages_.push_back(may_share ? hoister_.add_map(std::move(stage)) : graph_.add_stage(std::move(stage)));
    if (tensor.kind == frontend::TensorKind::Final) loops_.set_last(stages_[*tensor.initial], stages_[id]);
    if (states_.contains(id)) loops_.set_next(states_[id], stages_[id]);
    if (is_condition) loops_.set_condition(stages_[id]);
  }

  /// A loop starts with a state, so at most one is entered at a time. They are numbered as the program's are.
  void enter_loop(frontend::LoopId id) {
    if (std::exchange(scope_.step_loop, id) == id) return;
    made_.clear();
    forget_guards(0);
    if (id < 0 || (id < std::ssize(graph_.loops) && graph_.loops[id].step)) return;
    const frontend::Loop& loop = program_.loops[id];
    loops_.add_loop(id, loop.outer, loop.name, size_term(loop.extent), loop.condition >= 0);
  }

  std::vector<Term> terms(std::span<const NodeId> nodes) {
    std::vector<Term> made;
    for (NodeId node : nodes) made.push_back(term(node));
    return made;
  }

  Term term(NodeId id) {
    if (const auto known = made_.find(id); known != made_.end()) return known->second;
    const Term made = make_term(id);
    if (!running_.empty()) made_in_loops_.push_back(id);
    return made_[id] = made;
  }

  Term make_term(NodeId id) {
    const frontend::Node& node = program_.nodes[id];
    switch (node.op) {
      case Op::Constant: return terms_.constant(node.type, node.bits);
      case Op::Size: return sizes_[node.id];
      case Op::Scalar: return terms_.scalar(node.id, node.type);
      case Op::State:
      case Op::Index: return axes_[node.id];
      case Op::Step: return graph_.loops[node.id].step;
      case Op::Loop: return element_loop({node}, guards_.of_node[id]);
      case Op::Result: return terms_.result(term(node.operands[0]), node.id);
      case Op::Earlier: return earlier(node);
      case Op::Read:
        return guard_range(
            read(node), subscripts(node), graph_.stages[stages_[node.id]].shape, guards_.of_node[id],
            [&](std::size_t axis) { return frontend::bad_read_message(program_, node, axis, kSubscript); });
      case Op::ReadOr: {
        const Term value = terms_.cast(node.type, read(node));
        const Term inside = in_range(node);
        return terms_.where(inside, value, term(node.operands.back()));
      }
      case Op::Reduce: return reduce(node, 0, guards_.of_node[id]);
      case Op::Scan: return scan(node, guards_.of_node[id]);
      default: break;
    }
    std::vector<Term> operands = terms(node.operands);
    return multiply_adds_[id] ? terms_.fused(node.op, operands[0], operands[1])
                              : arithmetic_.apply(node.op, node.type, std::move(operands));
  }

  std::vector<Term> subscripts(const frontend::Node& read) {
    return terms(std::span(read.operands).first(program_.tensors[read.id].shape.size()));
  }

  Term read(const frontend::Node& node) {
    const StageId stage = stages_[node.id];
    return terms_.cast(program_.tensors[node.id].type, terms_.read(stage, graph_.stages[stage].type, subscripts(node)));
  }

  Term in_range(const frontend::Node& read) {
    return terms_.in_range(subscripts(read), graph_.stages[stages_[read.id]].shape);
  }

  Term needed(int guard_id) {
    if (needed_[guard_id]) return needed_[guard_id];
    const Guard& inner = guards_.tree[guard_id];
    const frontend::Node& owner = program_.nodes[inner.owner];
    const Term outer = needed(inner.parent);
    const Term condition = owner.op == Op::ReadOr ? in_range(owner) : term(owner.operands[0]);
    made_guards_.push_back(guard_id);
    return needed_[guard_id] = terms_.both(outer, inner.holds ? condition : terms_.negation(condition));
  }

  /// Guards go with the terms that they were made of, as a reduction that is made again has new axes.
  void forget_guards(std::size_t kept) {
    for (; made_guards_.size() > kept; made_guards_.pop_back()) needed_[made_guards_.back()] = nullptr;
  }

  /// `value`, with a fault wherever it is needed and `ok` does not hold.
  Term guard(Term value, Term ok, Term subscript, int guard_id, const std::function<std::string()>& message) {
    if (is_constant(ok, 1)) return value;
    const Term is_needed = needed(guard_id);
    if (implies(is_needed, ok)) return value;
    const auto [at, is_new] = fault_numbers_.try_emplace(message(), static_cast<int>(faults_.size()));
    if (is_new) faults_.push_back(at->first);
    if (!running_.empty()) ok = terms_.either(ok, terms_.negation(running_.back()));
    return terms_.checked(value, terms_.either(ok, terms_.negation(is_needed)), subscript, at->second);
  }

  Term guard_range(Term value, std::span<const Term> subscripts, std::span<const Term> shape, int guard_id,
                   const std::function<std::string(std::size_t axis)>& message) {
    for (std::size_t n = 0; n < shape.size(); ++n) {
      value = guard(value, terms_.in_range(subscripts.subspan(n, 1), shape.subspan(n, 1)), subscripts[n], guard_id,
                    [&] { return with_place(message(n)); });
    }
    return value;
  }

  /// Sees through `where(i < N, a[i], b[i - N])`; anything harder is checked on the device.
  bool implies(Term given, Term wanted, int depth = 6) {
    if (given == wanted) return true;
    if (depth == 0) return false;
    if (is_op(wanted, Op::And)) {
      return implies(given, wanted->operands[0], depth - 1) && implies(given, wanted->operands[1], depth - 1);
    }
    if (is_op(given, Op::And)) {
      return implies(given->operands[1], wanted, depth - 1) || implies(given->operands[0], wanted, depth - 1);
    }
    const Term less = is_op(given, Op::Not) ? given->operands[0] : nullptr;
    return less && is_op(less, Op::Less) && less->operands[0]->type == ScalarType::I64 &&
           terms_.apply(Op::LessEqual, ScalarType::Bool, {less->operands[1], less->operands[0]}) == wanted;
  }

  /// The reduction over the node's indices from `first` on. An index of varying extent gets a loop of its own.
  Term reduce(const frontend::Node& node, std::size_t first, int guard_id) {
    if (first == node.indices.size()) return term(node.operands[0]);
    const frontend::Index& index = program_.indices[node.indices[first]];
    std::vector<Term> bound;
    if (index.extent) {
      for (; first < node.indices.size() && program_.indices[node.indices[first]].extent; ++first) {
        bound.push_back(new_axis(node.indices[first]));
      }
      return hoister_.settle(terms_.reduce(node.reduction, reduce(node, first, guard_id), bound));
    }
    const Term extent = term(index.varying_extent);
    const Term axis = axes_[node.indices[first]] = terms_.varying_axis(index.name, extent, terms_.upper_bound(extent));
    scope_.varying.push_back(axis);
    const Term body = reduce(node, first + 1, guard_id);
    scope_.varying.pop_back();
    const Term result = hoister_.settle(terms_.reduce(node.reduction, body, {axis}, {extent}));
    if (!is_arg(node.reduction)) return result;
    return guard(result, terms_.less(terms_.number(0), extent), terms_.truth(false), guard_id,
                 [&] { return frontend::empty_reduction_message(program_, node.location); });
  }

  Term scan(const frontend::Node& node, int guard_id) {
    needed(guard_id);  // The guard speaks of the present element, and the operand of earlier ones.
    const Term along = axes_[node.id];
    const Term earlier = axes_[node.id] = terms_.axis(along->name, along->extent);
    std::unordered_map<NodeId, Term> outer = std::exchange(made_, {});
    const Term body = term(node.operands[0]);
    made_ = std::move(outer);
    axes_[node.id] = along;
    if (depends_on(body, along) || depends_on(body, scope_.varying)) {
      return hoister_.settle(terms_.reduce(node.reduction, body, {earlier}, {terms_.add(along, 1)}));
    }
    return hoister_.settle(terms_.scan(node.reduction, terms_.substitute(body, {{earlier, along}}), along));
  }

  Term element_loop(const frontend::LoopNode& loop, int guard_id) {
    needed(guard_id);
    std::vector<Term> operands = {term(loop.first()), term(loop.count()), nullptr};
    operands = joined(std::move(operands), terms(loop.starts()));
    // The stretches of a long loop share their step and their states.
    const frontend::Index& index = program_.indices[loop.step()];
    if (!axes_[loop.step()]) {
      const Term extent = index.extent ? size_term(*index.extent) : term(index.varying_extent);
      axes_[loop.step()] = terms_.varying_axis(index.name, extent, terms_.upper_bound(extent));
    }
    Term& is_running = running_flags_[loop.step()];
    if (!is_running) is_running = terms_.variable("running", ScalarType::Bool);
    std::vector<Term> bound = {axes_[loop.step()], is_running};
    for (std::size_t n = 0; n < loop.states().size(); ++n) {
      Term& state = axes_[loop.states()[n]];
      if (!state) state = terms_.variable(program_.indices[loop.states()[n]].name, operands[3 + n]->type);
      bound.push_back(state);
    }
    const std::size_t made_outside = made_in_loops_.size();
    const std::size_t guards_outside = made_guards_.size();
    running_.push_back(is_running);
    scope_.varying = joined(std::move(scope_.varying), bound);
    operands[2] = term(loop.condition());
    operands = joined(std::move(operands), terms(loop.nexts()));
    scope_.varying.resize(scope_.varying.size() - bound.size());
    running_.pop_back();
    for (; made_in_loops_.size() > made_outside; made_in_loops_.pop_back()) made_.erase(made_in_loops_.back());
    forget_guards(guards_outside);
    return terms_.loop(std::move(operands), std::move(bound));
  }

  Term earlier(const frontend::Node& node) {
    const auto axis = std::ranges::find(scope_.statement->indices, node.id) - scope_.statement->indices.begin();
    const Term offset = term(program_.nodes[node.operands[axis]].operands[1]);
    const Term distance = terms_.mul(offset, recurrence_->is_backward ? 1 : -1);
    for (const Recurrence::Earlier& known : recurrence_->earlier) {
      if (known.distance == distance) return known.variable;
    }
    const Term variable = terms_.variable(scope_.statement->name, node.type);
    recurrence_->earlier.push_back({distance, variable});
    scope_.varying.insert(scope_.varying.begin(), variable);
    return variable;
  }

  const frontend::Program& program_;
  const Assumptions& assumptions_;
  Graph& graph_;
  Terms& terms_;
  std::vector<std::string>& faults_;
  SizeArithmetic arithmetic_;
  Guards guards_;
  std::vector<bool> multiply_adds_;
  std::vector<Term> needed_;
  std::vector<int> made_guards_;
  std::vector<Term> axes_;
  LoopBuilder loops_;
  Scope scope_;
  Hoister hoister_;
  std::map<frontend::TensorId, StageId> states_;  ///< By their next values.
  std::optional<Recurrence> recurrence_;
  std::vector<Term> running_;  ///< Of the element's own loops around the present node.
  std::map<frontend::IndexId, Term> running_flags_;
  std::vector<NodeId> made_in_loops_;
  std::vector<Term> sizes_;
  std::vector<StageId> stages_;
  std::unordered_map<NodeId, Term> made_;
  std::unordered_map<std::string, int> fault_numbers_;
};

}  // namespace

Graph::Graph(const frontend::Program& program, const Assumptions& assumptions, std::vector<std::string>& faults)
    : limits(terms, program.signature, assumptions), size_count_(static_cast<int>(program.signature.sizes.size())) {
  GraphBuilder(program, *this, faults).build();
}

}  // namespace lanecast::schedule
