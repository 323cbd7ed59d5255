#include "program/long_loops.h"

#include <algorithm>
#include <bit>
#include <map>
#include <unordered_set>
#include <utility>

#include "program/arithmetic.h"
#include "program/prune.h"
#include "program/rewriter.h"
#include "support/scalar.h"

namespace lanecast::frontend {
namespace {

using enum ScalarType;

/// Operations in one stretch: about a tenth of a second for one thread of a GPU, and for all of a large one.
constexpr double kMostForOneElement = 0x1p24;
constexpr double kMostForAll = 0x1p39;
/// So many steps hide the cost of storing the states between stretches.
constexpr double kFewestSteps = 4096;
// Guesses, where sizes are dynamic.
constexpr double kUsualElements = 0x1p22;
constexpr double kUsualInnerSteps = 256;
/// A reduction this long is better shared among threads, though each step is then a launch or more.
constexpr std::int64_t kLongReduction = 256;

class LoopCutter {
 public:
  explicit LoopCutter(Program program) : builder_(std::move(program)), rewriter_(builder_) {}

  Program run() {
    std::vector<TensorId> order;
    for (TensorId id = 0, count = tensor_count(); id < count; ++id) {
      TensorId helper = tensor_count();
      take_tensor(id);
      for (; helper < tensor_count(); ++helper) order.push_back(helper);
      order.push_back(id);
    }
    prune(builder_.program(), order);
    return std::move(builder_.program());
  }

 private:
  TensorId tensor_count() { return static_cast<TensorId>(builder_.program().tensors.size()); }
  Tensor& tensor_at(TensorId id) { return builder_.program().tensors[id]; }
  Formula formula(NodeId id) { return {&builder_, id}; }

  void take_tensor(TensorId id) {
    const Tensor tensor = tensor_at(id);
    if (tensor.kind != TensorKind::Map) return;
    Formula result = formula(tensor.value);
    while (result.node().op == Op::Cast) result = result.operand(0);
    if (result.node().op != Op::Result) return;
    builder_.set_loop(tensor.loop);
    const auto [states, is_new] = states_.try_emplace(result.operand(0).id);
    if (is_new) states->second = cut(Node(result.operand(0).node()), tensor);
    if (states->second.empty()) return;

    Tensor last{.name = tensor.name, .kind = TensorKind::Final, .type = result.type(), .shape = tensor.shape};
    last.initial = states->second[result.node().id];
    if (result.id == tensor.value) {
      last.output = tensor.output;
      last.loop = tensor.loop;
      tensor_at(id) = std::move(last);
      return;
    }
    const Array kept{&builder_, builder_.add_tensor(std::move(last))};
    const Formula element = kept(index_formulas(builder_, tensor.indices));
    tensor_at(id).value = rewriter_.copy(formula(tensor.value), {{result.id, element.id}}).id;
  }

  double cost_of(NodeId id, std::unordered_set<NodeId>& seen) {
    if (!seen.insert(id).second) return 0;
    const Node node = builder_.node(id);
    double cost = 0;
    for (const NodeId operand : node.operands) cost += cost_of(operand, seen);
    if (!node.operands.empty()) cost += node.op <= Op::ReadOr || is_maths_function(node.op) ? 16 : 1;
    for (const IndexId bound : node.indices) {
      const Index& index = rewriter_.index(bound);
      const std::optional<std::int64_t> steps = index.extent ? index.extent->constant() : std::nullopt;
      if (!index.is_state()) cost *= steps ? static_cast<double>(*steps) : kUsualInnerSteps;
    }
    return cost;
  }

  /// How many steps make a stretch.
  std::int64_t stretch_of(const LoopNode& loop, const Tensor& tensor) {
    std::unordered_set<NodeId> seen;
    double cost = 2 + cost_of(loop.condition(), seen);
    for (const NodeId next : loop.nexts()) cost += cost_of(next, seen);
    double steps = kMostForOneElement / cost;
    // The work of a loop that may stop early is not known, and a launch is cut between workgroups by its worst case.
    if (may_stop_early(loop)) {
      const std::optional<std::int64_t> elements = product(tensor.shape).constant();
      const double all = elements ? std::max(static_cast<double>(*elements), 1.0) : kUsualElements;
      steps = std::min(steps, std::max(kMostForAll / all / cost, kFewestSteps));
    }
    return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(std::max(steps, 1.0))));
  }

  bool may_stop_early(const LoopNode& loop) {
    return !formula(loop.condition()).is(1) || !rewriter_.index(loop.step()).extent;
  }

  /// Whether each step makes a long reduction anew, and holds no loop.
  bool takes_single_steps(const LoopNode& loop) {
    std::vector<NodeId> waiting = loop.node.operands;
    std::unordered_set<NodeId> seen;
    bool reduces = false;
    while (!waiting.empty()) {
      const Formula next = formula(waiting.back());
      waiting.pop_back();
      if (!seen.insert(next.id).second) continue;
      const Node node = next.node();
      if (node.op == Op::Loop) return false;
      waiting.insert(waiting.end(), node.operands.begin(), node.operands.end());
      if (node.op != Op::Reduce || rewriter_.any_varies(node.indices)) continue;
      const Indices& free = rewriter_.free_indices(next);
      reduces |= product(rewriter_.extents_of(node.indices)).constant().value_or(kLongReduction) >= kLongReduction &&
                 std::ranges::find_first_of(free, loop.node.indices) != free.end();
    }
    return reduces;
  }

  /// As `take_stretch`, for one step and with no loop around it.
  Formulas take_step(const LoopNode& loop, Formula step, Formulas states) {
    Substitution present = rewriter_.binding({loop.step()}, {step});
    for (std::size_t n = 0; n < loop.states().size(); ++n)
      present[builder_.add({.op = Op::State, .type = states[n].type(), .id = loop.states()[n]})] = states[n].id;
    const auto now = [&](NodeId id) { return rewriter_.copy(formula(id), present); };
    if (!may_stop_early(loop)) {
      for (std::size_t n = 0; n < states.size(); ++n) states[n] = now(loop.nexts()[n]);
      return states;
    }
    const Formula goes_on = both(both(states.back(), less(step, formula(loop.count()))), now(loop.condition()));
    for (std::size_t n = 0; n + 1 < states.size(); ++n) states[n] = where(goes_on, now(loop.nexts()[n]), states[n]);
    states.back() = goes_on;
    return states;
  }

  /// The states after the stretch from step `first`, and if it may stop early then whether it has not.
  Formulas take_stretch(const LoopNode& loop, std::int64_t length, Formula first, Formulas states) {
    Formula count = apply(Op::Min, formula(loop.count()) - first, static_cast<double>(length));
    Formulas nexts;
    for (const NodeId next : loop.nexts()) nexts.push_back(formula(next));
    Node stretch = loop.node;
    if (may_stop_early(loop)) {
      count = where(states.back(), count, count.like(0));
      stretch.indices.push_back(builder_.add_index({.name = "taken"}));
      states.back() = number(builder_, I32, 0);
      nexts.push_back(formula(builder_.add({.op = Op::State, .type = I32, .id = stretch.indices.back()})) + 1);
    }
    stretch.operands = {first.id, count.id, loop.condition()};
    for (const Formulas* part : {&states, &nexts}) {
      for (const Formula& value : *part) stretch.operands.push_back(value.id);
    }
    const NodeId made = builder_.add(std::move(stretch));
    for (std::int32_t n = 0; n < std::ssize(states); ++n)
      states[n].id = builder_.add({.op = Op::Result, .type = states[n].type(), .id = n, .operands = {made}});
    if (may_stop_early(loop)) states.back() = equal(states.back(), static_cast<double>(length));
    return states;
  }

  /// Gives the tensors of the loop's states, or none if it stays as it is.
  std::vector<TensorId> cut(const Node& node, const Tensor& tensor) {
    const LoopNode loop{node};
    const std::int64_t length = stretch_of(loop, tensor);
    const SizeExpr most = rewriter_.index(loop.step()).extent.value_or(most_steps(formula(loop.count())));
    const bool is_single = takes_single_steps(loop);
    const SizeExpr rest = is_single ? SizeExpr::make(SizeOp::Max, {most, 0})
                                    : SizeExpr::make(SizeOp::Div, {SizeExpr::make(SizeOp::Max, {most - 1, 0}), length});
    if (rest.constant() == 0) return {};
    const auto add_values = [&](const Formulas& values) {
      std::vector<TensorId> ids;
      for (const Formula& value : values) {
        const std::string name =
            ids.size() < loop.states().size() ? rewriter_.index(loop.states()[ids.size()]).name : "going";
        ids.push_back(builder_.add_tensor(
            {.name = name, .type = value.type(), .shape = tensor.shape, .indices = tensor.indices, .value = value.id}));
      }
      return ids;
    };
    Formulas values;
    for (const NodeId start : loop.starts()) values.push_back(formula(start));
    if (may_stop_early(loop)) values.push_back(number(builder_, Bool, 1));
    std::vector<TensorId> states =
        add_values(is_single ? values : take_stretch(loop, length, number(builder_, I64, 0), values));

    const LoopId stretches = builder_.enter_loop({"stretch", rest});
    for (std::size_t n = 0; n < states.size(); ++n) {
      const Tensor start = tensor_at(states[n]);
      states[n] = builder_.add_tensor({.name = start.name,
                                       .kind = TensorKind::State,
                                       .type = start.type,
                                       .shape = start.shape,
                                       .initial = states[n]});
      values[n] = Array{&builder_, states[n]}(index_formulas(builder_, tensor.indices));
    }
    if (may_stop_early(loop)) {
      const Array any =
          rewriter_.tabulate("going", {}, rewriter_.reduce_over(Reduction::Max, tensor.indices, values.back()));
      builder_.program().loops[stretches].condition = any.id;
    }
    const Formula step = formula(builder_.add({.op = Op::Step, .type = I64, .id = stretches}));
    const std::vector<TensorId> nexts =
        add_values(is_single ? take_step(loop, step, values)
                             : take_stretch(loop, length, (step + 1) * static_cast<double>(length), values));
    for (std::size_t n = 0; n < states.size(); ++n) tensor_at(states[n]).next = nexts[n];
    builder_.set_loop(tensor.loop);
    return states;
  }

  Builder builder_;
  Rewriter rewriter_;
  std::map<NodeId, std::vector<TensorId>> states_;  ///< Of each loop that has been met.
};

}  // namespace

Program cut_long_loops(Program program) {
  if (std::ranges::count(program.nodes, Op::Loop, &Node::op) == 0) return program;
  return LoopCutter(std::move(program)).run();
}

}  // namespace lanecast::frontend
