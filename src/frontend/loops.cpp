// The elaboration of loops: those that each element takes on its own, and those over tensors.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "frontend/kernels.h"

namespace lanecast::frontend {
namespace {

using syntax::Statement;
using syntax::StatementKind;

/// Loops in loops multiply the trials that find their states' types.
constexpr std::int64_t kMostTrialTerms = 1'000'000;
/// Through kernel calls too. A schedule adds a few loops of its own, and a plan allows 32.
constexpr int kDeepestTensorLoop = 24;

}  // namespace

void KernelElaborator::elaborate_loop(const Statement& statement) {
  // A table of the file is made where it is first used, and must not be made anew at each step.
  for (const auto& constant : file_.constants) find_constant({constant.first, statement.location});
  // A long reduction is better shared among threads.
  const syntax::Loop& loop = file_.loops[statement.loop];
  if (!statement.indices.empty() || (!loop.reduces && has_only_scalars(loop))) {
    define_element_results(statement);
  } else {
    elaborate_tensor_loop(statement);
  }
}

bool KernelElaborator::has_only_scalars(const syntax::Loop& loop) {
  const auto starts_tensor = [&](const syntax::State& state) { return rank_of_part(expr_at(state.start)) > 0; };
  return std::ranges::none_of(loop.states, starts_tensor) &&
         std::ranges::all_of(loop.statements, [&](const Statement& part) {
           if (!part.indices.empty()) return false;
           return part.kind == StatementKind::Loop ? has_only_scalars(file_.loops[part.loop])
                                                   : part.kind == StatementKind::Definition;
         });
}

std::vector<KernelElaborator::Start> KernelElaborator::elaborate_starts(const syntax::Loop& loop, bool takes_tensors) {
  std::vector<Start> starts;
  for (const syntax::State& state : loop.states) {
    const syntax::Expr& expr = expr_at(state.start);
    Start& start = starts.emplace_back();
    if (rank_of_part(expr) > 0 && (takes_tensors || expr.operands.empty())) {
      if (!takes_tensors) {
        builder_.reject(expr.location,
                        fmt::format("each element has this loop to itself, so its states are scalars, but '{}' is a "
                                    "tensor; subscript it, or write no indices on the left for a loop over tensors",
                                    text_of(expr.id)));
      }
      start.tensor = elaborate_part(expr);
      start.type = tensor_at(start.tensor).type;
      continue;
    }
    start.scalar = elaborate(state.start);
    start.is_inferred = !start.scalar.is_typed();
    if (start.is_inferred) continue;
    start.scalar.id = defined_value(start.scalar, state.start, std::nullopt, state.name);
    start.type = builder_.type_of(start.scalar.id);
  }
  return starts;
}

// Each trial has the literals stand for their states, until a next value shows a type. That may widen others in turn.
void KernelElaborator::infer_types(const Statement& statement, std::vector<Start>& starts, const LoopPass& pass) {
  const syntax::Loop& loop = file_.loops[statement.loop];
  std::vector<Value> nexts;
  const auto check_trials = [&] {
    if (context_.trial_terms <= kMostTrialTerms) return;
    builder_.reject(loop.location,
                    "finding the types of these loops' states is past the limit of work; start each "
                    "from a value with a type, as in s = f32(0)");
  };
  const auto attempt = [&](std::span<const Start> tried) {
    context_.trial_terms += loop.terms;
    check_trials();
    const bool is_built = builder_.attempt([&] { in_loop_scope(statement, [&] { nexts = pass(tried); }); });
    check_trials();
    return is_built;
  };
  // As in `s = 1` and `s' = s / 2`, the body may make sense only of floats.
  const auto attempt_with_reals = [&] {
    for (std::size_t one = 0; one <= starts.size(); ++one) {
      std::vector<Start> tried = starts;
      for (std::size_t n = 0; n < tried.size(); ++n) {
        Value& literal = tried[n].scalar;
        if (tried[n].type || literal.kind != Value::Kind::Literal || (n != one && one < tried.size())) continue;
        literal.literal = Literal::real(literal.literal.to_real());
      }
      if ((one < starts.size() && starts[one].type) || !attempt(tried)) continue;
      starts = std::move(tried);
      return true;
    }
    return false;
  };
  const auto widen = [&](bool settles) {
    bool has_changed = false;
    for (std::size_t n = 0; n < starts.size(); ++n) {
      Start& start = starts[n];
      if (!start.is_inferred || !(settles || start.type || nexts[n].is_typed())) continue;
      const Value known = start.type ? Value::typed(builder_.constant(*start.type, 0), {}) : start.scalar;
      const ScalarType type = typing_.meet(std::array{known, nexts[n]}, loop.states[n].name.location);
      has_changed = std::exchange(start.type, type) != type || has_changed;
    }
    return has_changed;
  };
  while (std::ranges::any_of(starts, &Start::is_inferred) && (attempt(starts) || attempt_with_reals()) &&
         (widen(false) || widen(true))) {
  }
  for (Start& start : starts) {
    if (!start.type) start.type = typing_.meet({&start.scalar, 1}, start.scalar.location);
    start.is_inferred = false;
  }
}

void KernelElaborator::in_loop_scope(const Statement& statement, const std::function<void()>& body) {
  Scope outer = scope_;
  const int guard_depth = guard_depth_;
  const bool had_discarded = has_discarded_;
  const auto leave = [&] {
    for (auto& [name, entity] : outer.names) {
      const OpenIndex* index = scope_.find<OpenIndex>(name);
      if (index && std::holds_alternative<OpenIndex>(entity)) entity = *index;
    }
    outer.own = std::move(scope_.own);
    scope_ = std::move(outer);
    guard_depth_ = guard_depth;
    has_discarded_ = had_discarded;
  };
  for (const syntax::State& state : file_.loops[statement.loop].states) {
    const bool is_result = std::ranges::count(statement.targets, state.name.id, &syntax::Name::id) > 0;
    if (is_result && scope_.find<DeclaredTensor>(state.name.id)) scope_.names.erase(state.name.id);
  }
  scope_.defining.reset();
  ++scope_.loop_depth;
  try {
    body();
  } catch (const Error&) {
    leave();
    throw;
  }
  leave();
}

void KernelElaborator::declare_next(const syntax::State& state, ScalarType type, std::vector<SizeExpr> shape) {
  define(state.next.name, DeclaredTensor{&state.next, type, std::move(shape), std::nullopt, scope_.loop_depth});
}

std::vector<NodeId> KernelElaborator::elaborate_element_loop(const Statement& statement) {
  const syntax::Loop& loop = file_.loops[statement.loop];
  std::vector<Start> starts = elaborate_starts(loop, false);
  Node node{.op = Op::Loop, .type = ScalarType::Bool, .location = loop.location};
  node.indices = open_indices({&loop.index, 1}, Binding::Reduction);
  for (const syntax::State& state : loop.states) node.indices.push_back(builder_.add_index({text_of(state.name.id)}));
  NodeId condition = builder_.constant(ScalarType::Bool, 1);
  const auto pass = [&](std::span<const Start> known) {
    for (std::size_t n = 0; n < known.size(); ++n) {
      const syntax::State& state = loop.states[n];
      const Node present{.op = Op::State, .type = known[n].type.value_or(ScalarType::Bool), .id = node.indices[n + 1]};
      define(state.name, known[n].type ? Value::typed(builder_.add(present), state.name.location) : known[n].scalar);
      if (!known[n].is_inferred) declare_next(state, *known[n].type, {});
    }
    if (loop.condition) condition = typing_.condition(elaborate(*loop.condition), "while");
    for (const Statement& part : loop.statements) elaborate_element_statement(part);
    std::vector<Value> nexts;
    for (const syntax::State& state : loop.states)
      nexts.push_back(*scope_.find<Value>((state.has_next ? state.next.name : state.name).id));
    return nexts;
  };
  infer_types(statement, starts, pass);
  std::vector<Value> nexts;
  in_loop_scope(statement, [&] { nexts = pass(starts); });
  close_indices({&loop.index, 1});

  const Index step = index_at(node.indices[0]);
  node.operands = {builder_.constant(ScalarType::I64, 0),
                   step.extent ? builder_.size_node(*step.extent) : step.varying_extent, condition};
  for (const Start& start : starts) node.operands.push_back(typing_.convert(start.scalar, *start.type));
  for (const Value& next : nexts) node.operands.push_back(next.id);
  const NodeId made = builder_.add(std::move(node));
  std::vector<NodeId> results;
  for (std::int32_t n = 0; n < std::ssize(starts); ++n)
    results.push_back(builder_.add({.op = Op::Result, .type = *starts[n].type, .id = n, .operands = {made}}));
  return results;
}

void KernelElaborator::elaborate_element_statement(const Statement& statement) {
  const syntax::Parameter& declared = statement.declared;
  if (statement.kind == StatementKind::Require) return elaborate_require(statement);
  if (statement.kind == StatementKind::Declaration && declared.kind == ParameterKind::Scalar && declared.value) {
    const NodeId value =
        typing_.store(elaborate(*declared.value), scope_.resolve(declared.type), text_of(declared.name.id));
    return define(declared.name, Value::typed(value, declared.name.location));
  }
  if (!statement.indices.empty() ||
      (statement.kind != StatementKind::Definition && statement.kind != StatementKind::Loop)) {
    builder_.reject(statement.location,
                    "each element has this loop to itself, so its body defines only scalars, as in t = ...; for "
                    "tensors, tables and kernel calls, write no indices on the loop's left side");
  }
  if (statement.kind == StatementKind::Definition) {
    scope_.defining = statement.targets[0].id;
    define_element_value(statement.targets[0], elaborate(statement.value), statement.value);
    return;
  }
  const std::vector<NodeId> results = elaborate_element_loop(statement);
  for (std::size_t n = 0; n < statement.targets.size(); ++n) {
    const syntax::Name name = statement.targets[n];
    if (text_of(name.id) != "_") define_element_value(name, Value::typed(results[n], name.location), -1);
  }
}

void KernelElaborator::define_element_value(syntax::Name name, const Value& value, syntax::ExprId written) {
  const std::optional<DeclaredTensor> declared = begin_definition(name);
  scope_.defining.reset();
  const bool stays = !declared && (written < 0 || !value.is_typed());
  scope_.names.insert_or_assign(
      name.id, stays ? value : Value::typed(defined_value(value, written, declared, name), name.location));
}

void KernelElaborator::define_element_results(const Statement& statement) {
  const std::vector<IndexId> indices = open_indices(statement.indices, Binding::Scatter);
  std::vector<std::optional<DeclaredTensor>> targets;
  for (const syntax::Name& name : statement.targets) {
    targets.push_back(text_of(name.id) == "_" ? std::nullopt : begin_definition(name));
    if (targets.back()) take_declared_extents(name, *targets.back(), statement.indices, indices);
  }
  scope_.defining.reset();
  const auto is_namesake = [&](const syntax::State& state) { return state.name.id == statement.targets[0].id; };
  if (targets.size() == 1 && targets[0] && !indices.empty() &&
      std::ranges::none_of(file_.loops[statement.loop].states, is_namesake))
    scope_.own = {statement.targets[0].id, *targets[0], indices};
  const std::vector<NodeId> results = elaborate_element_loop(statement);
  close_indices(statement.indices);
  std::vector<SizeExpr> shape;
  for (const IndexId index : indices) shape.push_back(index_at(index).extent.value());
  for (std::size_t n = 0; n < statement.repeated_indices.size(); ++n) {
    const syntax::Expr& written = expr_at(statement.repeated_indices[n]);
    if (written.operands.empty()) continue;
    require_equal(elaborate_extent(written.operands[0]), shape[n % shape.size()], written.location,
                  [] { return "a loop's results all have one shape, but this extent differs from the first's"; });
  }
  for (std::size_t n = 0; n < targets.size(); ++n) {
    const syntax::Name name = statement.targets[n];
    if (text_of(name.id) == "_") continue;
    begin_definition(name);
    const NodeId value =
        targets[n] ? typing_.store(Value::typed(results[n], name.location), targets[n]->type, text_of(name.id))
                   : results[n];
    const TensorId tensor = builder_.add_tensor({.name = text_of(name.id),
                                                 .type = builder_.type_of(value),
                                                 .shape = shape,
                                                 .indices = indices,
                                                 .value = value,
                                                 .location = name.location});
    end_own_reads(tensor_at(tensor));
    end_definition(name, tensor, targets[n]);
  }
}

/// Gives each state's tensor: what it starts from, if it has no next value.
std::vector<TensorId> KernelElaborator::elaborate_steps(const syntax::Loop& loop, std::span<const Start> starts,
                                                        NodeId extent) {
  std::vector<TensorId> states;
  for (std::size_t n = 0; n < starts.size(); ++n) {
    const Start& start = starts[n];
    const bool is_scalar = start.tensor < 0 && start.type;
    states.push_back(is_scalar ? scalar_tensor(typing_.convert(start.scalar, *start.type), loop.states[n].name)
                               : start.tensor);
  }
  int depth = 0;
  for (LoopId outer = builder_.loop(); outer >= 0; outer = builder_.program().loops[outer].outer) ++depth;
  if (depth == kDeepestTensorLoop)
    builder_.reject(loop.location, "with their calls inlined, loops over tensors nest past the limit of 24 deep");
  const syntax::Expr& index = expr_at(loop.index);
  const std::optional<SizeExpr> size = builder_.as_size(extent);
  const Formula count{&builder_, hold(extent, {index.id, index.location}).id};
  const SizeExpr most = size.value_or(most_steps({&builder_, extent}));
  const LoopId outer = builder_.loop();
  const LoopId id =
      builder_.enter_loop({text_of(index.id), is_never_negative(most) ? most : SizeExpr::make(SizeOp::Max, {most, 0})});
  const Formula step{&builder_, builder_.add({.op = Op::Step, .type = ScalarType::I64, .id = id})};
  define({index.id, index.location}, Value::typed(step.id, index.location));

  for (std::size_t n = 0; n < starts.size(); ++n) {
    const syntax::State& state = loop.states[n];
    if (states[n] < 0) {
      define(state.name, starts[n].scalar);
      continue;
    }
    const ScalarType type = tensor_at(states[n]).type;
    const std::vector<SizeExpr> shape = tensor_at(states[n]).shape;
    if (state.has_next) {
      states[n] = builder_.add_tensor({.name = text_of(state.name.id),
                                       .kind = TensorKind::State,
                                       .type = type,
                                       .shape = shape,
                                       .initial = states[n],
                                       .location = state.name.location});
    }
    define(state.name, DefinedTensor{states[n]});
    if (!starts[n].is_inferred) declare_next(state, type, shape);
  }
  Formula goes_on = size ? number(builder_, ScalarType::Bool, 1) : less(step, count);
  if (loop.condition) goes_on = both(goes_on, {&builder_, typing_.condition(elaborate(*loop.condition), "while")});
  if (!goes_on.is(1)) {
    const TensorId condition = scalar_tensor(goes_on.id, {index.id, index.location});
    builder_.program().loops[id].condition = condition;
  }
  for (const syntax::State& state : loop.states) {
    if (!state.has_next) set_variable_apart(state.name, true);
  }
  elaborate_statements(loop.statements);
  for (std::size_t n = 0; n < starts.size(); ++n) {
    const syntax::Name next = loop.states[n].next.name;
    if (starts[n].is_inferred || !loop.states[n].has_next) continue;
    const Value* scalar = scope_.find<Value>(next.id);
    const TensorId made = scalar ? scalar_tensor(scalar->id, next) : find_tensor(next);
    tensor_at(states[n]).next = made;
  }
  builder_.set_loop(outer);
  return states;
}

void KernelElaborator::elaborate_tensor_loop(const Statement& statement) {
  const syntax::Loop& loop = file_.loops[statement.loop];
  std::vector<Start> starts = elaborate_starts(loop, true);
  const NodeId extent = typing_.integer(elaborate(expr_at(loop.index).operands[0]), "an extent");
  infer_types(statement, starts, [&](std::span<const Start> known) {
    elaborate_steps(loop, known, extent);
    std::vector<Value> nexts(known.size());
    for (std::size_t n = 0; n < known.size(); ++n) {
      if (!known[n].is_inferred) continue;
      const syntax::Name name = loop.states[n].has_next ? loop.states[n].next.name : loop.states[n].name;
      const Value* scalar = scope_.find<Value>(name.id);
      nexts[n] =
          scalar ? *scalar : Value::typed(builder_.constant(tensor_at(find_tensor(name)).type, 0), name.location);
    }
    return nexts;
  });
  std::vector<TensorId> states;
  in_loop_scope(statement, [&] { states = elaborate_steps(loop, starts, extent); });
  for (std::size_t n = 0; n < statement.targets.size(); ++n) {
    const syntax::Name name = statement.targets[n];
    const ScalarType type = tensor_at(states[n]).type;
    const std::vector<SizeExpr> shape = tensor_at(states[n]).shape;
    if (text_of(name.id) == "_") continue;
    define_result(name, !loop.states[n].has_next ? copy_tensor(states[n], {}, type, shape, name)
                                                 : builder_.add_tensor({.name = text_of(name.id),
                                                                        .kind = TensorKind::Final,
                                                                        .type = type,
                                                                        .shape = shape,
                                                                        .initial = states[n],
                                                                        .location = loop.location}));
  }
}

}  // namespace lanecast::frontend
