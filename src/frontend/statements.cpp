// The elaboration of a kernel's body.

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "frontend/kernels.h"
#include "support/wording.h"

namespace lanecast::frontend {

using syntax::Expr;
using syntax::ExprId;
using syntax::ExprKind;
using syntax::Statement;
using syntax::StatementKind;

void KernelElaborator::elaborate_body() {
  elaborate_statements(kernel_.statements);
  for (const syntax::Parameter& output : kernel_.outputs) check_defined(output.name, "output");
}

void KernelElaborator::elaborate_statements(std::span<const Statement> statements) {
  for (const Statement& statement : statements) {
    switch (statement.kind) {
      case StatementKind::Definition:
        if (stores_one_element(statement)) {
          elaborate_scatter({.targets = statement.targets, .subscripts = statement.indices, .value = statement.value});
        } else {
          elaborate_definition(statement.targets[0], statement.indices, statement.value);
        }
        break;
      case StatementKind::Table: elaborate_table(statement.targets[0], expr_at(statement.value)); break;
      case StatementKind::Scatter: elaborate_scatter(statement); break;
      case StatementKind::Call: elaborate_call(statement); break;
      case StatementKind::Gradient: elaborate_gradient(statement); break;
      case StatementKind::Declaration: elaborate_declaration(statement.declared); break;
      case StatementKind::Require: elaborate_require(statement); break;
      case StatementKind::Loop: elaborate_loop(statement); break;
    }
    scope_.defining.reset();
    for (const syntax::Name& target : statement.targets) set_variable_apart(target, false);
  }
  for (const Statement& statement : statements) {
    if (statement.kind == StatementKind::Declaration) check_defined(statement.declared.name, "temporary");
  }
}

void KernelElaborator::check_defined(syntax::Name name, std::string_view role) {
  const DeclaredTensor* declared = scope_.find<DeclaredTensor>(name.id);
  if (!declared) return;
  builder_.reject(name.location, fmt::format("the {} '{}' is never defined; write {} = ...", role, text_of(name.id),
                                             example_read(text_of(name.id), declared->shape.size())));
}

void KernelElaborator::elaborate_declaration(const syntax::Parameter& parameter) {
  const syntax::Name name = parameter.name;
  if (parameter.kind == ParameterKind::Size) {
    if (!parameter.value) builder_.reject(name.location, "a size that the caller gives is declared among the inputs");
    define_size(name, elaborate_size(*parameter.value, "a size"));
  } else if (parameter.kind == ParameterKind::Scalar && parameter.value) {
    const NodeId value = typing_.store(elaborate(*parameter.value), scope_.resolve(parameter.type), text_of(name.id));
    define(name, hold(value, name));
  } else {
    declare_tensor(parameter, std::nullopt);
    if (parameter.value && expr_at(*parameter.value).kind == ExprKind::Table)
      elaborate_table(name, expr_at(*parameter.value));
  }
}

void KernelElaborator::elaborate_require(const Statement& statement) {
  const Value value = elaborate(statement.value);
  const std::optional<SizeExpr> condition = builder_.as_size(typing_.condition(value, "require"));
  if (!condition) builder_.reject(value.location, "'require' takes a condition on sizes alone, in integer arithmetic");
  if (condition->constant().value_or(0) != 0) return;
  std::string sizes;
  for (const syntax::Name& size : condition->constant() ? sizes_of(file_, kernel_) : std::vector<syntax::Name>()) {
    const auto known = builder_.as_size(scope_.find<Value>(size.id)->id)->constant();
    if (known) sizes += fmt::format("{} {} = {}", sizes.empty() ? " for" : ",", text_of(size.id), *known);
  }
  builder_.require(*condition, statement.location, "this 'require' does not hold" + sizes);
}

std::optional<DeclaredTensor> KernelElaborator::begin_definition(syntax::Name name) {
  scope_.defining = name.id;
  const DeclaredTensor* declared = scope_.find<DeclaredTensor>(name.id);
  if (!declared && scope_.names.contains(name.id)) {
    builder_.reject(name.location,
                    fmt::format("'{}' is already defined, and a name is defined once; give this value a new name",
                                text_of(name.id)));
  }
  if (declared && declared->loop_depth != scope_.loop_depth) {
    builder_.reject(name.location, fmt::format("'{}' is declared outside this loop, and so cannot be defined at each "
                                               "step; make it a state, and name it on the loop's left side",
                                               text_of(name.id)));
  }
  const std::optional<ExprId> start = declared ? declared->parameter->value : std::nullopt;
  if (start && expr_at(*start).kind != ExprKind::Table) find_initial(*declared);
  return declared ? std::optional(*declared) : std::nullopt;
}

void KernelElaborator::end_definition(syntax::Name name, TensorId id, const std::optional<DeclaredTensor>& declared) {
  Tensor& tensor = tensor_at(id);
  tensor.name = text_of(name.id);
  scope_.names.insert_or_assign(name.id, DefinedTensor{id});
  if (!declared || !declared->output) return;
  tensor.output = declared->output;
  if (tensor.kind == TensorKind::Scatter && tensor.initial)
    builder_.program().signature.outputs[*tensor.output].in_place_of = tensor_at(*tensor.initial).input;
}

void KernelElaborator::end_own_reads(Tensor& tensor) {
  const std::optional<OwnTensor> own = std::exchange(scope_.own, std::nullopt);
  if (!own || own->reads == 0) return;
  tensor.kind = TensorKind::Recurrence;
  tensor.along = own->along;
  tensor.is_backward = own->is_backward;
}

void KernelElaborator::elaborate_definition(syntax::Name name, std::span<const ExprId> indices, ExprId value_id) {
  const std::optional<DeclaredTensor> declared = begin_definition(name);
  if (declared && indices.empty() && text_of(name.id).ends_with('\'') && rank_of_part(expr_at(value_id)) > 0) {
    const TensorId whole = elaborate_part(expr_at(value_id));
    require_shape(tensor_at(whole).shape, declared->shape, name);
    return end_definition(name, copy_tensor(whole, {}, declared->type, declared->shape, name), declared);
  }
  Tensor tensor{
      .name = text_of(name.id), .indices = open_indices(indices, Binding::Definition), .location = name.location};
  if (declared) take_declared_extents(name, *declared, indices, tensor.indices);
  if (declared && !indices.empty()) scope_.own = {name.id, *declared, tensor.indices};
  const Value value = elaborate(value_id);
  end_own_reads(tensor);
  close_indices(indices);

  if (!declared && indices.empty() && value.kind == Value::Kind::Literal) return define(name, value);
  tensor.value = defined_value(value, value_id, declared, name);
  if (indices.empty() && !(declared && declared->output) && builder_.depends_only_on_sizes(tensor.value)) {
    scope_.names.insert_or_assign(name.id, Value::typed(tensor.value, name.location));
    return;
  }
  tensor.type = builder_.type_of(tensor.value);
  for (const IndexId index : tensor.indices) tensor.shape.push_back(index_at(index).extent.value());
  end_definition(name, builder_.add_tensor(std::move(tensor)), declared);
}

void KernelElaborator::take_declared_extents(syntax::Name name, const DeclaredTensor& declared,
                                             std::span<const ExprId> written, std::span<const IndexId> indices) {
  check_subscript_count(name, declared.shape.size(), indices.size());
  for (std::size_t axis = 0; axis < indices.size(); ++axis) {
    const Expr& expr = expr_at(written[axis]);
    const SizeExpr& extent = declared.shape[axis];
    scope_.find<OpenIndex>(expr.id)->clues.push_back({ExtentClue::Kind::Plain, extent, name, axis});
    Index& index = index_at(indices[axis]);
    require_equal(index.extent.value_or(extent), extent, expr.location, [&] {
      return fmt::format("'{}' runs to {}, but axis {} of '{}' is declared {}; a definition gives every element",
                         index.name, index.extent->to_string(), axis, text_of(name.id), extent.to_string());
    });
    index.extent = extent;
  }
}

NodeId KernelElaborator::defined_value(const Value& value, ExprId written,
                                       const std::optional<DeclaredTensor>& declared, syntax::Name name) {
  if (declared) return typing_.store(value, declared->type, text_of(name.id));
  // A temporary keeps `f16` or `bf16` only where a cast asks for it.
  const ExprKind root = expr_at(written).kind;
  return root == ExprKind::Cast || root == ExprKind::Bitcast ? value.id : typing_.settle(value);
}

void KernelElaborator::elaborate_table(syntax::Name name, const Expr& table) {
  const std::optional<DeclaredTensor> declared = begin_definition(name);
  TensorId id =
      make_table(name, table, elaborate_entries(table), declared ? std::optional(declared->type) : std::nullopt);
  if (declared) require_shape(tensor_at(id).shape, declared->shape, name);
  if (declared && declared->output) id = copy_tensor(id, {}, declared->type, declared->shape, name);
  end_definition(name, id, declared);
}

void KernelElaborator::elaborate_scatter(const Statement& statement) {
  const syntax::Name name = statement.targets[0];
  const std::string& text = text_of(name.id);
  const std::optional<DeclaredTensor> declared = begin_definition(name);
  if (!declared) {
    builder_.reject(name.location,
                    fmt::format("a scatter's target needs its type and shape first, as in {}: i32[256]", text));
  }
  if (statement.combine == Reduction::Sum && bit_width(declared->type) < 32) {
    builder_.reject(name.location,
                    fmt::format("'+=' needs a 32- or 64-bit target, but '{}' is {}; add into a temporary of {}", text,
                                name_of(declared->type), is_float(declared->type) ? "f32" : "i32"));
  }
  check_subscript_count(name, declared->shape.size(), statement.subscripts.size());
  Tensor tensor{.name = text,
                .kind = TensorKind::Scatter,
                .type = declared->type,
                .shape = declared->shape,
                .accumulates = statement.combine.has_value(),
                .combine = statement.combine.value_or(Reduction::Sum),
                .location = name.location};
  if (declared->parameter->value) tensor.initial = find_initial(*declared);
  tensor.indices = open_indices(statement.indices, Binding::Scatter);
  scope_.lacks_for = statement.indices.empty();
  if (statement.condition) tensor.condition = typing_.condition(elaborate(*statement.condition), "if");
  guard_depth_ = statement.condition ? 1 : 0;
  tensor.subscripts = elaborate_subscripts(name, tensor.shape, statement.subscripts, ExtentClue::Kind::ScatterTarget);
  tensor.value = typing_.store(elaborate(statement.value), tensor.type, text);
  guard_depth_ = 0;
  scope_.lacks_for = false;
  close_indices(statement.indices);
  end_definition(name, builder_.add_tensor(std::move(tensor)), declared);
}

bool KernelElaborator::stores_one_element(const Statement& statement) {
  const auto is_scalar = [&](ExprId id) {
    const Expr& written = expr_at(id);
    const DefinedTensor* tensor = scope_.find<DefinedTensor>(written.id);
    return written.operands.empty() &&
           (scope_.find<Value>(written.id) || find_constant({written.id, written.location}) ||
            (tensor && tensor_at(tensor->id).shape.empty()));
  };
  return !statement.indices.empty() && scope_.find<DeclaredTensor>(statement.targets[0].id) &&
         std::all_of(statement.indices.begin(), statement.indices.end(), is_scalar);
}

TensorId KernelElaborator::find_initial(const DeclaredTensor& target) {
  const Expr& expr = expr_at(*target.parameter->value);
  if (expr.kind != ExprKind::Name) {
    builder_.reject(
        expr.location,
        "this must name a tensor of the same type and shape to start from; with none, a scatter starts from zeros");
  }
  const syntax::Name name{expr.id, expr.location};
  const Value* scalar = scope_.find<Value>(name.id);
  const TensorId initial =
      scalar && target.shape.empty()
          ? scalar_tensor(typing_.convert(*scalar, scalar->is_typed() ? builder_.type_of(scalar->id) : target.type),
                          name)
          : find_tensor(name);
  if (tensor_at(initial).type != target.type) {
    builder_.reject(expr.location, fmt::format("'{}' is {}, but what starts from it is {}", text_of(name.id),
                                               name_of(tensor_at(initial).type), name_of(target.type)));
  }
  require_shape(tensor_at(initial).shape, target.shape, name);
  return initial;
}

void KernelElaborator::require_shape(std::span<const SizeExpr> actual, std::span<const SizeExpr> declared,
                                     syntax::Name name) {
  const auto describe = [&] {
    return fmt::format("'{}' gets the shape {}, but needs {}", text_of(name.id), describe_shape(actual),
                       describe_shape(declared));
  };
  if (actual.size() != declared.size()) builder_.reject(name.location, describe());
  for (std::size_t axis = 0; axis < actual.size(); ++axis)
    require_equal(actual[axis], declared[axis], name.location, describe);
}

TensorId KernelElaborator::copy_tensor(TensorId from, std::vector<NodeId> leading, ScalarType type,
                                       const std::vector<SizeExpr>& shape, syntax::Name name) {
  Tensor copy{.name = text_of(name.id), .type = type, .shape = shape, .location = name.location};
  for (const SizeExpr& extent : shape) {
    const auto letter = static_cast<char>('i' + copy.indices.size());
    copy.indices.push_back(builder_.add_index({.name = std::string(1, letter), .extent = extent}));
    leading.push_back(builder_.index_node(copy.indices.back()));
  }
  const NodeId element = builder_.read(from, std::move(leading), name.location);
  copy.value = typing_.store(Value::typed(element, name.location), type, copy.name);
  return builder_.add_tensor(std::move(copy));
}

TensorId KernelElaborator::scalar_tensor(NodeId node, syntax::Name name) {
  return builder_.add_tensor(
      {.name = text_of(name.id), .type = builder_.type_of(node), .value = node, .location = name.location});
}

Value KernelElaborator::hold(NodeId node, syntax::Name name) {
  const Node& held = builder_.node(node);
  if (held.operands.empty() || builder_.depends_only_on_sizes(node)) return Value::typed(node, name.location);
  return Value::typed(builder_.read(scalar_tensor(node, name), {}, name.location), name.location);
}

}  // namespace lanecast::frontend
