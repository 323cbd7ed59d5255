// The inlining of a kernel call.

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "frontend/kernels.h"
#include "support/wording.h"

namespace lanecast::frontend {

using syntax::Expr;
using syntax::ExprKind;

void KernelElaborator::elaborate_call(const syntax::Statement& statement) {
  const Expr& call = expr_at(statement.value);
  const syntax::Kernel& kernel = file_.kernels[call.id];
  const std::string& callee_name = text_of(kernel.name.id);
  if (call.operands.size() > kernel.inputs.size()) {
    builder_.reject(call.location, fmt::format("'{}' takes {}, not {}", callee_name,
                                               counted(kernel.inputs.size(), "argument"), call.operands.size()));
  }
  for (std::size_t i = call.operands.size(); i < kernel.inputs.size(); ++i) {
    if (kernel.inputs[i].value) continue;
    builder_.reject(call.location, fmt::format("'{}' needs an argument for '{}', which has no default", callee_name,
                                               text_of(kernel.inputs[i].name.id)));
  }
  const std::vector<syntax::Name> names =
      match_targets(statement, kernel.outputs.size(), "'" + callee_name + "'", "output");
  std::vector<std::optional<DeclaredTensor>> targets;
  for (const syntax::Name& name : names) {
    const bool is_discarded_again = has_discarded_ && text_of(name.id) == "_";
    targets.push_back(is_discarded_again ? std::nullopt : begin_definition(name));
  }
  std::vector<Argument> arguments;
  for (std::size_t i = 0; i < call.operands.size(); ++i)
    arguments.push_back(elaborate_argument(kernel.inputs[i], call.operands[i]));

  KernelElaborator callee(context_, kernel);
  callee.bind_types(arguments, targets, call.location);
  builder_.enter_call(callee_name, call.location);
  callee.bind_sizes(arguments);
  callee.bind_inputs(arguments);
  for (const syntax::Parameter& input : kernel.inputs) callee.set_variable_apart(input.name, true);
  for (const syntax::Parameter& output : kernel.outputs) callee.declare_tensor(output, std::nullopt);
  callee.elaborate_body();
  builder_.leave_call();

  for (std::size_t i = 0; i < names.size(); ++i) {
    const Value* scalar = callee.scope_.find<Value>(kernel.outputs[i].name.id);
    define_result(names[i], scalar ? scalar_tensor(scalar->id, names[i]) : callee.find_tensor(kernel.outputs[i].name));
  }
}

std::vector<syntax::Name> KernelElaborator::match_targets(const syntax::Statement& statement, std::size_t count,
                                                          std::string_view giver, std::string_view noun) {
  std::vector<syntax::Name> names = statement.targets;
  const auto discards = [&](const syntax::Name& name) { return text_of(name.id) == "_"; };
  if (names.size() < count && std::count_if(names.begin(), names.end(), discards) == 1) {
    const auto place = std::find_if(names.begin(), names.end(), discards);
    names.insert(place, count - names.size(), syntax::Name(*place));
  }
  if (names.size() == count) return names;
  builder_.reject(statement.location,
                  fmt::format("{} has {}, but this names {}{}", giver, counted(count, noun), names.size(),
                              names.size() < count ? "; one '_' takes any that are not wanted" : ""));
}

void KernelElaborator::define_result(syntax::Name name, TensorId result) {
  const bool discards = text_of(name.id) == "_";
  if (discards && has_discarded_) scope_.names.erase(name.id);
  const std::optional<DeclaredTensor> declared = begin_definition(name);
  has_discarded_ = has_discarded_ || (discards && !declared);
  if (declared) {
    const Tensor& tensor = tensor_at(result);
    require_shape(tensor.shape, declared->shape, name);
    if (tensor.type != declared->type || tensor.shape != declared->shape || tensor.kind == TensorKind::Table) {
      result = copy_tensor(result, {}, declared->type, declared->shape, name);
    }
  }
  end_definition(name, result, declared);
}

KernelElaborator::Argument KernelElaborator::elaborate_argument(const syntax::Parameter& parameter, syntax::ExprId id) {
  const Expr& expr = expr_at(id);
  const std::string& wanted = text_of(parameter.name.id);
  Argument argument{.location = expr.location};
  if (parameter.kind == ParameterKind::Size) {
    argument.size = elaborate_size(id, fmt::format("the size '{}'", wanted));
    return argument;
  }
  if (parameter.extents.empty()) {
    argument.scalar = elaborate(id);
    return argument;
  }
  if (expr.kind != ExprKind::Name && expr.kind != ExprKind::Read) {
    builder_.reject(expr.location,
                    fmt::format("'{}' is a tensor, so its argument is a tensor's name, or a part such as w[3]; "
                                "define a temporary for anything else",
                                wanted));
  }
  const std::size_t rank = tensor_at(find_tensor({expr.id, expr.location})).shape.size();
  if (rank != expr.operands.size() + parameter.extents.size()) {
    builder_.reject(expr.location,
                    fmt::format("'{}' has rank {}, but '{}' has rank {} and {}", wanted, parameter.extents.size(),
                                text_of(expr.id), rank, counted(expr.operands.size(), "subscript")));
  }
  argument.tensor = elaborate_part(expr);
  return argument;
}

std::size_t KernelElaborator::rank_of_part(const Expr& expr) {
  if (expr.kind != ExprKind::Name && expr.kind != ExprKind::Read) return 0;
  const Entity* constant = find_constant({expr.id, expr.location});
  const DefinedTensor* tensor = constant ? std::get_if<DefinedTensor>(constant) : scope_.find<DefinedTensor>(expr.id);
  const std::size_t rank = tensor ? tensor_at(tensor->id).shape.size() : 0;
  return rank - std::min(rank, expr.operands.size());
}

TensorId KernelElaborator::elaborate_part(const Expr& expr) {
  const syntax::Name name{expr.id, expr.location};
  const TensorId whole = find_tensor(name);
  if (expr.operands.empty()) return whole;
  std::vector<SizeExpr> shape = tensor_at(whole).shape;
  std::vector<NodeId> leading = elaborate_subscripts(name, shape, expr.operands, std::nullopt);
  for (NodeId& subscript : leading) subscript = hold(subscript, name).id;
  shape.erase(shape.begin(), shape.begin() + std::ssize(leading));
  return copy_tensor(whole, std::move(leading), tensor_at(whole).type, shape, name);
}

void KernelElaborator::bind_types(std::span<const Argument> arguments,
                                  std::span<const std::optional<DeclaredTensor>> targets, Location call) {
  std::vector<std::optional<ScalarType>> types(kernel_.type_variables.size());
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const syntax::Parameter& input = kernel_.inputs[i];
    if (input.type.variable < 0 || input.kind != ParameterKind::Tensor) continue;
    const Argument& argument = arguments[i];
    if (argument.tensor < 0 && !argument.scalar.is_typed()) continue;
    const ScalarType type =
        argument.tensor < 0 ? builder_.type_of(argument.scalar.id) : tensor_at(argument.tensor).type;
    std::optional<ScalarType>& bound = types[input.type.variable];
    if (bound && *bound != type) {
      builder_.reject(
          argument.location,
          fmt::format("{} is {} from an earlier argument, but this one is {}; convert one of them first",
                      text_of(kernel_.type_variables[input.type.variable].id), name_of(*bound), name_of(type)));
    }
    bound = type;
  }
  // A variable that no tensor binds takes the type that its output is declared with here, or else that of a scalar.
  for (std::size_t i = 0; i < targets.size(); ++i) {
    const int variable = kernel_.outputs[i].type.variable;
    if (variable >= 0 && !types[variable] && targets[i]) types[variable] = targets[i]->type;
  }
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const int variable = kernel_.inputs[i].type.variable;
    if (variable >= 0 && !types[variable])
      types[variable] = typing_.meet({&arguments[i].scalar, 1}, arguments[i].location);
  }
  for (std::size_t i = 0; i < types.size(); ++i) {
    if (!types[i]) {
      builder_.reject(call,
                      fmt::format("nothing in this call gives the type {}; declare the result's type and shape first",
                                  text_of(kernel_.type_variables[i].id)));
    }
    scope_.types.push_back(*types[i]);
  }
  define_type_variables();
}

void KernelElaborator::bind_sizes(std::span<const Argument> arguments) {
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (kernel_.inputs[i].kind == ParameterKind::Size) define_size(kernel_.inputs[i].name, arguments[i].size);
  }
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const std::vector<syntax::ExprId>& extents = kernel_.inputs[i].extents;
    for (std::size_t axis = 0; axis < extents.size(); ++axis) {
      const Expr& extent = expr_at(extents[axis]);
      if (extent.kind != ExprKind::Name || scope_.names.contains(extent.id) ||
          file_.find_constant({extent.id, extent.location}))
        continue;
      define_size({extent.id, extent.location}, tensor_at(arguments[i].tensor).shape[axis]);
    }
  }
  for (std::size_t i = arguments.size(); i < kernel_.inputs.size(); ++i) {
    const syntax::Parameter& input = kernel_.inputs[i];
    if (input.kind != ParameterKind::Size || scope_.names.contains(input.name.id)) continue;
    define_size(input.name, elaborate_size(*input.value, "a size's default"));
  }
}

void KernelElaborator::bind_inputs(std::span<const Argument> arguments) {
  for (std::size_t i = 0; i < kernel_.inputs.size(); ++i) {
    const syntax::Parameter& input = kernel_.inputs[i];
    if (input.kind == ParameterKind::Size) continue;
    const ScalarType type = scope_.resolve(input.type);
    if (input.extents.empty()) {
      const Value value = i < arguments.size() ? arguments[i].scalar : elaborate(*input.value);
      define(input.name, hold(typing_.store(value, type, text_of(input.name.id)), input.name));
      continue;
    }
    const syntax::Name passed{input.name.id, arguments[i].location};
    TensorId tensor = arguments[i].tensor;
    const std::vector<SizeExpr> shape = tensor_at(tensor).shape;
    require_shape(shape, elaborate_shape(input), passed);
    if (tensor_at(tensor).type != type) tensor = copy_tensor(tensor, {}, type, shape, passed);
    define(input.name, DefinedTensor{tensor});
  }
}

}  // namespace lanecast::frontend
