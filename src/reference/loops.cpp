// The evaluation of loops. Where a condition is in doubt a device may stop at any of several steps, so the loop goes on
// until it surely stops, and its results cover them all.

#include <algorithm>
#include <numeric>
#include <utility>

#include "reference/bounds.h"
#include "reference/evaluator.h"

namespace lanecast::frontend {
namespace {

/// After so many steps in doubt, nothing is said of the results.
constexpr int kMostDoubts = 256;
constexpr std::int64_t kKeepingCost = 2;

/// The steps at which one loop may have stopped so far.
struct Exits {
  int count = 0;
  bool has_own = false;  ///< The reference's own is among them.

  /// Takes one more into `result`.
  Element merge(ScalarType type, const Element& result, const Element& state, bool is_own) const {
    if (count == 0) return state;
    Element merged = is_own && !has_own ? either(type, state, result) : either(type, result, state);
    if (count >= kMostDoubts) merged.radius = type == ScalarType::Bool ? 1 : kUnbounded;
    return merged;
  }
  /// Gives whether a device may still go on.
  bool note(const Element& condition) {
    has_own = has_own || condition.value == 0;
    return count++ < kMostDoubts && condition.radius > 0;
  }
};

bool may_stop(const Element& condition) { return condition.value == 0 || condition.radius > 0; }

}  // namespace

Column Evaluator::evaluate_result(NodeId id, Frame& frame) {
  const Node& node = program_.nodes[id];
  auto loop = frame.loops.find(node.operands[0]);
  if (loop == frame.loops.end())
    loop = frame.loops.emplace(node.operands[0], run_element_loop(node.operands[0], frame)).first;
  return loop->second[node.id];
}

std::vector<Column> Evaluator::run_element_loop(NodeId id, Frame& frame) {
  const LoopNode loop{program_.nodes[id]};
  const SharedColumn first = evaluate(loop.first(), frame);
  const SharedColumn count = evaluate(loop.count(), frame);
  Points states;  // Of the lanes that are still going.
  for (const NodeId start : loop.starts()) states.push_back(evaluate(start, frame));
  std::vector<Column> results(states.size(), Column(frame.lanes));
  std::vector<Exits> exits(frame.lanes);
  Lanes going(frame.lanes);
  std::iota(going.begin(), going.end(), 0);

  // Ends the lanes whose `test` says so, and gives whether there were any.
  const auto stop_where = [&](const std::function<Element(std::size_t place)>& test) {
    Lanes kept;
    for (std::size_t place = 0; place < going.size(); ++place) {
      const std::int32_t lane = going[place];
      Element condition = test(place);
      if (condition.fault) condition.value = 0;
      for (std::size_t n = 0; may_stop(condition) && n < states.size(); ++n) {
        const ScalarType type = program_.nodes[loop.starts()[n]].type;
        Element result = exits[lane].merge(type, results[n].at(lane), states[n]->at(place), condition.value == 0);
        if (condition.fault && exits[lane].count == 0) result.fault = condition.fault;
        results[n].set(lane, result);
      }
      if (!may_stop(condition) || (exits[lane].note(condition) && !condition.fault))
        kept.push_back(static_cast<std::int32_t>(place));
    }
    if (kept.size() == going.size()) return false;
    for (SharedColumn& state : states) state = share(gather(*state, kept));
    for (std::int32_t& place : kept) place = going[place];
    going = std::move(kept);
    return true;
  };
  const auto frame_of = [&](std::int64_t taken) {
    Frame step{.lanes = going.size(),
               .rank = frame.rank + loop.node.indices.size(),
               .parent = &frame,
               .parent_lanes = going,
               .own_indices = loop.node.indices};
    Column numbers(going.size());
    for (std::size_t place = 0; place < going.size(); ++place)
      numbers.values[place] = first->values[going[place]] + taken;
    step.indices.emplace(loop.step(), share(std::move(numbers)));
    for (std::size_t n = 0; n < states.size(); ++n) step.indices.emplace(loop.states()[n], states[n]);
    return step;
  };
  for (std::int64_t taken = 0;; ++taken) {
    spend(std::ssize(going) * kKeepingCost);
    stop_where([&](std::size_t place) {
      const Element most = count->at(going[place]);
      const double left = static_cast<double>(static_cast<std::int64_t>(most.value)) - static_cast<double>(taken);
      return Element{left > 0, (left > 0 ? left - 1 : -left) < most.radius ? 1.0 : 0.0, most.fault};
    });
    if (going.empty()) return results;
    Frame step = frame_of(taken);
    const SharedColumn condition = evaluate(loop.condition(), step);
    if (stop_where([&](std::size_t place) { return condition->at(place); })) step = frame_of(taken);
    if (going.empty()) return results;
    for (std::size_t n = 0; n < states.size(); ++n) states[n] = evaluate(loop.nexts()[n], step);
  }
}

Column Evaluator::all_elements(TensorId id) {
  const std::int64_t count = count_elements(id);
  spend(count * kKeepingCost);
  if (program_.tensors[id].kind == TensorKind::Scatter && !tensors_[id].memory) return whole(id);
  Column all(count);
  const auto batch = static_cast<std::int64_t>(batch_);
  for (std::int64_t first = 0; first < count; first += batch) {
    const Run run{first, std::min(batch, count - first)};
    const SharedColumn part = elements(id, {&run, 1});
    for (std::size_t lane = 0; lane < part->size(); ++lane) all.set(first + lane, part->at(lane));
  }
  return all;
}

void Evaluator::begin_step(LoopId loop, std::int64_t step) {
  steps_[loop] = step;
  for (const TensorId id : survey_.bodies[loop].tensors) tensors_[id] = {.shape = std::move(tensors_[id].shape)};
  for (const NodeId id : survey_.bodies[loop].folds) {
    reductions_.erase(id);
    scans_.erase(id);
    for (const int side : {0, 1}) rows_.erase(std::int64_t{id} * 2 + side);
  }
}

void Evaluator::run_tensor_loop(LoopId id) {
  const Loop& loop = program_.loops[id];
  std::vector<TensorId> states = survey_.bodies[id].tensors;
  std::erase_if(states, [&](TensorId tensor) { return program_.tensors[tensor].kind != TensorKind::State; });
  std::vector<Column> values;
  for (const TensorId state : states) values.push_back(all_elements(*program_.tensors[state].initial));
  std::vector<Column> results(states.size());
  Exits exits;
  const std::int64_t extent = loop.extent.evaluate(arguments_.sizes);
  for (std::int64_t step = 0;; ++step) {
    begin_step(id, step);
    for (std::size_t n = 0; n < states.size(); ++n) tensors_[states[n]].whole = std::move(values[n]);
    const Element condition =
        step < extent && loop.condition >= 0 ? all_elements(loop.condition).at(0) : Element{step < extent};
    if (condition.fault && exits.count == 0) raise(condition.fault);
    for (std::size_t n = 0; may_stop(condition) && n < states.size(); ++n) {
      const Column& state = *tensors_[states[n]].whole;
      results[n].resize(state.size());
      for (std::size_t at = 0; at < state.size(); ++at) {
        results[n].set(
            at, exits.merge(program_.tensors[states[n]].type, results[n].at(at), state.at(at), condition.value == 0));
      }
    }
    if (may_stop(condition) && !exits.note(condition)) break;
    const std::int64_t spent_before = spent_;
    for (std::size_t n = 0; n < states.size(); ++n) values[n] = all_elements(program_.tensors[states[n]].next);
    // The first step also pays for what all share. A loop that is sure to pass the limit need not run up to it.
    const double ahead = static_cast<double>(spent_ - spent_before) * static_cast<double>(extent - step - 1);
    if (bounded() && step == 1 && loop.condition < 0 && ahead > 2 * static_cast<double>(limit_)) throw OutOfWork();
  }
  begin_step(id, 0);
  for (TensorId last = states.back() + 1; last < std::ssize(tensors_); ++last) {
    if (program_.tensors[last].kind != TensorKind::Final) continue;
    const auto state = std::ranges::find(states, *program_.tensors[last].initial);
    if (state != states.end()) tensors_[last].whole = std::move(results[state - states.begin()]);
  }
}

}  // namespace lanecast::frontend
