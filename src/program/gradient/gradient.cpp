// Takes tensors last first, and within each its nodes last first, so that all that comes to one is known in its turn.

#include "program/gradient/gradient.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>
#include <utility>

#include "program/gradient/adjoint.h"
#include "program/gradient/recurrence.h"
#include "program/links.h"
#include "support/scalar.h"

namespace lanecast::frontend {
namespace {

class Differentiator {
 public:
  Differentiator(Builder& builder, std::span<const TensorId> variables)
      : builder_(builder), rewriter_(builder), variables_(variables), first_(*std::ranges::min_element(variables)) {}

  std::vector<TensorId> run(std::span<const GradientSeed> seeds) {
    for (const GradientSeed& seed : seeds) {
      results_.push_back(seed.of);
      if (!is_active_tensor(seed.of)) continue;
      const ScalarType type = gradient_type(tensor_at(seed.of).type);
      const Formula given = seed.gradient
                                ? Array{&builder_, *seed.gradient}(index_formulas(builder_, axes_of(seed.of))).to(type)
                                : number(builder_, type, 1);
      shares_[seed.of].push_back({given});
    }
    while (!shares_.empty()) {
      const auto last = shares_.extract(std::prev(shares_.end()));
      take_tensor(last.key(), last.mapped());
    }
    std::vector<TensorId> gradients;
    for (const TensorId variable : variables_) {
      const Tensor tensor = tensor_at(variable);
      const auto found = gradients_.find(variable);
      gradients.push_back(add_map(builder_, "d" + tensor.name, tensor.shape, [&](const Formulas& at) {
                            return found == gradients_.end()
                                       ? number(builder_, gradient_type(tensor.type), 0)
                                       : rewriter_.copy(found->second, rewriter_.binding(axes_of(variable), at));
                          }).id);
    }
    return gradients;
  }

 private:
  const Tensor& tensor_at(TensorId id) const { return builder_.program().tensors[id]; }
  Formula formula(NodeId id) const { return {&builder_, id}; }

  /// The indices that a tensor's adjoint is written in.
  const Indices& axes_of(TensorId id) {
    const Tensor& tensor = tensor_at(id);
    const auto [axes, is_new] = axes_.try_emplace(id);
    if (is_new)
      axes->second = tensor.value >= 0 && tensor.kind != TensorKind::Scatter ? tensor.indices
                                                                             : add_indices(builder_, tensor.shape);
    return axes->second;
  }

  /// Whether it is a float that depends on a variable.
  bool is_active_tensor(TensorId id) {
    const Tensor& tensor = tensor_at(id);
    if (id < first_ || !is_float(tensor.type)) return false;
    if (const auto known = active_tensors_.find(id); known != active_tensors_.end()) return known->second;
    return active_tensors_[id] = std::ranges::find(variables_, id) != variables_.end() || has_active_source(id);
  }

  bool has_active_source(TensorId id) {
    const Tensor& tensor = tensor_at(id);
    // Within a step, the states are given.
    if (tensor.kind == TensorKind::State) return false;
    if (tensor.kind == TensorKind::Final) return reaches_variable(*tensor.initial);
    return (tensor.value >= 0 && is_active(tensor.value)) || (tensor.initial && is_active_tensor(*tensor.initial));
  }

  /// Whether floats lead from a variable to a loop's state, through any number of steps.
  bool reaches_variable(TensorId state) {
    std::set<std::pair<Part, std::int32_t>> seen;
    std::vector<std::pair<Part, std::int32_t>> pending = {{Part::Tensor, state}};
    while (!pending.empty()) {
      const auto [part, id] = pending.back();
      pending.pop_back();
      if (part == Part::Tensor && std::ranges::find(variables_, id) != variables_.end()) return true;
      for_each_link(builder_.program(), part, id, [&](Part to, std::int32_t link) {
        const bool carries = to == Part::Node ? carries_gradient(builder_.node(link))
                                              : to == Part::Tensor && link >= first_ && is_float(tensor_at(link).type);
        if (carries && seen.emplace(to, link).second) pending.emplace_back(to, link);
      });
    }
    return false;
  }

  static bool carries_gradient(const Node& node) { return is_float(node.type) || node.op == Op::Loop; }

  [[noreturn]] void reject_loop(Location where) const {
    builder_.reject(where,
                    "a gradient cannot pass through this 'loop'; write its steps out, or as a recurrence such as "
                    "h[t] = f(h[t - 1] ?\? 0)");
  }

  bool is_active(NodeId id) {
    const Node& node = builder_.node(id);
    if (!carries_gradient(node)) return false;
    if (const auto known = active_.find(id); known != active_.end()) return known->second;
    const bool is_it = ((node.op == Op::Read || node.op == Op::ReadOr) && is_active_tensor(node.id)) ||
                       std::ranges::any_of(node.operands, [&](NodeId operand) { return is_active(operand); });
    return active_[id] = is_it;
  }

  /// A formula that is cheap to repeat.
  Formula stored(const std::string& name, Formula value) {
    if (value.node().op == Op::Constant) return value;
    const Indices axes = rewriter_.free_indices(value);
    return rewriter_.tabulate(name, axes, value)(index_formulas(builder_, axes));
  }

  void take_tensor(TensorId id, std::span<const Adjoint> shares) {
    const Tensor tensor = tensor_at(id);
    const Adjoint total = merged(rewriter_, shares);
    Adjoint adjoint{.value = stored("d" + tensor.name, total.masked()), .is_sparse = total.is_sparse};
    if (!total.guards.empty()) adjoint = adjoint.only_if(stored(tensor.name + "_used", all_of(builder_, total.guards)));
    gradients_[id] = adjoint.value;
    if (tensor.kind == TensorKind::Final && has_active_source(id)) reject_loop(tensor.location);
    if (tensor.value < 0) return;
    rewriter_.note_guards_of(id);
    if (tensor.kind == TensorKind::Scatter) adjoint = take_scatter(id, tensor, adjoint);
    Formula value = formula(tensor.value);
    if (tensor.kind == TensorKind::Recurrence) {
      const UnrolledRecurrence unrolled = unroll_recurrence(rewriter_, id, adjoint.masked());
      for (const TensorId earlier : unrolled.earlier) active_tensors_[earlier] = false;
      value = unrolled.value;
      gradients_[id] = unrolled.gradient;
      adjoint = {.value = unrolled.gradient, .is_sparse = adjoint.is_sparse || !adjoint.guards.empty()};
    }
    pass(value, tensor.indices, adjoint);
    while (!node_shares_.empty()) {
      const auto last = node_shares_.extract(std::prev(node_shares_.end()));
      take_node(id, formula(last.key()), last.mapped());
    }
  }

  /// Hands the initial tensor its share, and gives that of the value at each point. Of values that collide without
  /// being added, those that equal the result share its gradient.
  Adjoint take_scatter(TensorId id, const Tensor& tensor, const Adjoint& adjoint) {
    const Indices axes = axes_of(id);
    const Formulas place = index_formulas(builder_, axes);
    const Formula one = number(builder_, ScalarType::I32, 1);
    const Formula happens = tensor.condition < 0 ? one.to(ScalarType::Bool) : formula(tensor.condition);
    Formulas subscripts;
    for (const NodeId subscript : tensor.subscripts) subscripts.push_back(formula(subscript));
    const auto at_point = [&](Formula of_place) {
      return rewriter_.copy(of_place, rewriter_.binding(axes, subscripts), true);
    };
    const auto count = [&](Formula condition) {
      const Array counts = add_scatter(builder_, tensor.name, tensor.shape, Reduction::Sum,
                                       rewriter_.extents_of(tensor.indices), [&](const Formulas& at) {
                                         const Substitution substitution = rewriter_.binding(tensor.indices, at);
                                         Store store{{}, one, rewriter_.copy(condition, substitution)};
                                         for (const Formula& subscript : subscripts)
                                           store.subscripts.push_back(rewriter_.copy(subscript, substitution));
                                         return store;
                                       });
      builder_.program().tensors[counts.id].location = tensor.location;
      return counts(place);
    };

    Adjoint shared = adjoint;
    Formula wins = happens;
    Formula initial_wins = one.to(ScalarType::Bool);
    if (!tensor.accumulates || tensor.combine != Reduction::Sum) {
      const ScalarType type = adjoint.value.type();
      const Formula result = Array{&builder_, id}(place).to(type);
      Formula is_result = equal(formula(tensor.value).to(type), at_point(result));
      if (tensor.accumulates) {
        initial_wins =
            tensor.initial ? equal(Array{&builder_, *tensor.initial}(place).to(type), result) : negation(initial_wins);
      } else {
        const Formula stores = count(happens);
        initial_wins = equal(stores, 0);
        is_result = either(at_point(equal(stores, 1)), is_result);
      }
      wins = both(happens, is_result);
      const Formula winners = count(wins);
      shared.value = adjoint.value / apply(Op::Max, winners + initial_wins.to(ScalarType::I32), 1).to(type);
    }
    if (tensor.initial && is_active_tensor(*tensor.initial)) {
      const Substitution same = rewriter_.binding(axes, index_formulas(builder_, axes_of(*tensor.initial)));
      Adjoint kept = shared.only_if(initial_wins);
      kept.value = rewriter_.copy(kept.value, same);
      for (Formula& guard : kept.guards) guard = rewriter_.copy(guard, same);
      shares_[*tensor.initial].push_back(kept);
    }
    Adjoint result = Adjoint{.value = at_point(shared.value), .is_sparse = adjoint.is_sparse}.only_if(wins);
    for (const Formula& guard : adjoint.guards) result = result.only_if(at_point(guard));
    return result;
  }

  /// `over` are the indices of the user. What does not depend on one gets the sum over it.
  void pass(Formula to, const Indices& over, Adjoint adjoint) {
    if (!is_active(to.id)) return;
    adjoint.pending = united(adjoint.pending, without(over, rewriter_.free_indices(to)));
    node_shares_[to.id].push_back(std::move(adjoint));
  }

  void take_node(TensorId within, Formula at, std::span<const Adjoint> shares) {
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): new nodes move the old ones.
    const Node node = at.node();
    const bool is_extreme =
        node.op == Op::Reduce && (node.reduction == Reduction::Max || node.reduction == Reduction::Min);
    if (node.op == Op::Result) reject_loop(at.operand(0).node().location);
    if (is_extreme && tensor_at(within).kind != TensorKind::Recurrence && cancels_out(rewriter_, at, within, results_))
      return;
    const Adjoint adjoint = shares.size() == 1 && passes_sums_on(at) ? shares[0] : merged(rewriter_, shares);
    const Indices over = united(rewriter_.free_indices(at), node.indices);
    if (node.op == Op::Scan && rewriter_.any_varies(over)) return pass(rewriter_.as_reduction(at), over, adjoint);
    if ((node.op == Op::Read || node.op == Op::ReadOr) && is_active_tensor(node.id))
      shares_[node.id].push_back(transposed(rewriter_, at, adjoint, axes_of(node.id)));
    for (std::size_t place = 0; place < node.operands.size(); ++place) {
      if (!is_active(node.operands[place])) continue;
      if (const auto share = operand_adjoint(rewriter_, at, place, adjoint)) pass(at.operand(place), over, *share);
    }
  }

  Builder& builder_;
  Rewriter rewriter_;
  std::span<const TensorId> variables_;
  TensorId first_;
  std::vector<TensorId> results_;
  std::unordered_map<NodeId, bool> active_;
  std::unordered_map<TensorId, bool> active_tensors_;
  std::unordered_map<TensorId, Indices> axes_;
  std::map<TensorId, std::vector<Adjoint>> shares_;
  std::map<NodeId, std::vector<Adjoint>> node_shares_;
  std::unordered_map<TensorId, Formula> gradients_;
};

}  // namespace

std::vector<TensorId> differentiate(Builder& builder, std::span<const GradientSeed> seeds,
                                    std::span<const TensorId> variables) {
  return Differentiator(builder, variables).run(seeds);
}

}  // namespace lanecast::frontend
