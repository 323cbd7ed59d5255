// The elaboration of `grad`.

#include <fmt/core.h>

#include <algorithm>

#include "frontend/kernels.h"
#include "program/gradient/gradient.h"
#include "support/wording.h"

namespace lanecast::frontend {

using syntax::Expr;
using syntax::ExprKind;

void KernelElaborator::find_variables(std::span<const syntax::Statement> statements) {
  for (const syntax::Statement& statement : statements) {
    if (statement.kind == syntax::StatementKind::Loop) find_variables(file_.loops[statement.loop].statements);
    if (statement.kind != syntax::StatementKind::Gradient) continue;
    const Expr& call = expr_at(statement.value);
    for (const syntax::ExprId operand : std::span(call.operands).subspan(std::max(2 * call.id, 1))) {
      if (expr_at(operand).kind == ExprKind::Name) variables_.insert(expr_at(operand).id);
    }
  }
}

void KernelElaborator::set_variable_apart(syntax::Name name, bool may_be_shared) {
  if (!variables_.contains(name.id)) return;
  if (const Value* scalar = scope_.find<Value>(name.id)) {
    const NodeId value = scalar->is_typed() ? scalar->id : typing_.settle(*scalar);
    if (is_float(builder_.type_of(value)))
      scope_.names.insert_or_assign(name.id, DefinedTensor{scalar_tensor(value, name)});
  } else if (const DefinedTensor* tensor = scope_.find<DefinedTensor>(name.id); tensor && may_be_shared) {
    const Tensor passed = tensor_at(tensor->id);
    scope_.names.insert_or_assign(name.id, DefinedTensor{copy_tensor(tensor->id, {}, passed.type, passed.shape, name)});
  }
}

TensorId KernelElaborator::elaborate_whole(syntax::ExprId id, syntax::Name name) {
  const Expr& expr = expr_at(id);
  if (const DefinedTensor* tensor = expr.kind == ExprKind::Name ? scope_.find<DefinedTensor>(expr.id) : nullptr)
    return tensor->id;
  return scalar_tensor(typing_.settle(elaborate(id)), name);
}

TensorId KernelElaborator::elaborate_variable(syntax::ExprId id) {
  const Expr& expr = expr_at(id);
  if (expr.kind != ExprKind::Name) {
    builder_.reject(expr.location,
                    "a gradient is taken for a whole input or temporary; write its name, as in grad(loss, x)");
  }
  const syntax::Name name{expr.id, expr.location};
  if (find_constant(name)) {
    builder_.reject(
        expr.location,
        fmt::format("'{}' is a constant of the file; give it a name in the kernel, and use that", text_of(name.id)));
  }
  const TensorId variable = elaborate_whole(id, name);
  if (!is_float(tensor_at(variable).type)) {
    builder_.reject(expr.location,
                    fmt::format("'{}' is {}, and only floats have gradients; convert it into a temporary with f32(...)",
                                text_of(name.id), name_of(tensor_at(variable).type)));
  }
  return variable;
}

void KernelElaborator::elaborate_gradient(const syntax::Statement& statement) {
  const Expr& call = expr_at(statement.value);
  const std::span<const syntax::ExprId> operands = call.operands;
  const auto given = static_cast<std::size_t>(call.id);
  const syntax::Name first = statement.targets[0];
  std::vector<GradientSeed> seeds;
  for (std::size_t i = 0; i < std::max<std::size_t>(given, 1); ++i) {
    seeds.push_back({elaborate_whole(operands[i], first)});
    if (given > 0) seeds.back().gradient = elaborate_whole(operands[given + i], first);
  }
  if (const Tensor& loss = tensor_at(seeds[0].of); given == 0 && (!loss.shape.empty() || !is_float(loss.type))) {
    builder_.reject(
        expr_at(operands[0]).location,
        fmt::format("'grad' takes a float scalar first, but this is {}{}; {}", name_of(loss.type),
                    loss.shape.empty() ? "" : describe_shape(loss.shape),
                    loss.shape.empty() ? "integers have no gradient" : "reduce it, as in loss = sum[i](y[i])"));
  }
  std::vector<TensorId> variables;
  for (const syntax::ExprId operand : operands.subspan(given + seeds.size()))
    variables.push_back(elaborate_variable(operand));
  const std::vector<syntax::Name> targets = match_targets(statement, variables.size(), "this 'grad'", "result");
  const std::vector<TensorId> gradients = differentiate(builder_, seeds, variables);
  for (std::size_t i = 0; i < targets.size(); ++i) define_result(targets[i], gradients[i]);
}

}  // namespace lanecast::frontend
