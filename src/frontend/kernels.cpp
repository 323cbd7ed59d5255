// The elaboration of a kernel's signature.

#include "frontend/kernels.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>
#include <utility>

namespace lanecast::frontend {

std::vector<syntax::Name> sizes_of(const syntax::File& file, const syntax::Kernel& kernel) {
  std::unordered_set<syntax::NameId> taken;
  std::vector<syntax::Name> sizes;
  for (const syntax::Parameter& input : kernel.inputs) {
    if (input.kind == ParameterKind::Size && taken.insert(input.name.id).second) sizes.push_back(input.name);
    for (const syntax::ExprId id : input.extents) {
      const syntax::Expr& extent = file.exprs[id];
      if (extent.kind == syntax::ExprKind::Name && !file.find_constant({extent.id, extent.location}) &&
          taken.insert(extent.id).second)
        sizes.push_back({extent.id, extent.location});
    }
  }
  return sizes;
}

Declaration KernelElaborator::declare() {
  Declaration declaration;
  declaration.name = text_of(kernel_.name.id);
  for (const syntax::Name& variable : kernel_.type_variables)
    declaration.type_variables.push_back(text_of(variable.id));
  scope_.types.assign(kernel_.type_variables.size(), ScalarType::I64);
  define_type_variables();
  for (const syntax::Name& size : sizes_of(file_, kernel_)) {
    define_size(size, SizeExpr::symbol(static_cast<int>(declaration.sizes.size()), text_of(size.id)));
    declaration.sizes.push_back(text_of(size.id));
  }
  std::unordered_set<syntax::NameId> seen;
  for (const syntax::Parameter& input : kernel_.inputs) {
    const std::string& name = text_of(input.name.id);
    if (!seen.insert(input.name.id).second)
      builder_.reject(input.name.location, fmt::format("'{}' is already defined", name));
    if (input.kind == ParameterKind::Tensor && input.value) {
      builder_.reject(expr_at(*input.value).location, "only a scalar or a size can have a default");
    }
    if (input.kind != ParameterKind::Size && scope_.find<Value>(input.name.id)) {
      builder_.reject(input.name.location,
                      fmt::format("'{0}' is an extent, so it is a size; declare it '{0}: size'", name));
    }
  }
  for (const syntax::Parameter& input : kernel_.inputs) {
    if (input.kind != ParameterKind::Scalar) continue;
    define(input.name,
           Value::typed(builder_.add({.op = Op::Scalar, .type = scope_.resolve(input.type)}), input.name.location));
  }
  for (const syntax::Parameter& input : kernel_.inputs) declaration.inputs.push_back(declare_parameter(input));
  for (const syntax::Parameter& output : kernel_.outputs) {
    if (output.kind == ParameterKind::Size) {
      builder_.reject(output.name.location, "an output is a tensor or a scalar, not a size; declare it i64");
    }
    DeclaredParameter& declared = declaration.outputs.emplace_back(declare_parameter(output));
    declared.kind = ParameterKind::Tensor;
    declared.has_default = false;
  }
  return declaration;
}

DeclaredParameter KernelElaborator::declare_parameter(const syntax::Parameter& parameter) {
  DeclaredParameter declared{.name = text_of(parameter.name.id),
                             .kind = parameter.kind,
                             .type = parameter.type.fixed,
                             .shape = elaborate_shape(parameter),
                             .has_default = parameter.value.has_value()};
  if (parameter.type.variable >= 0) declared.type_variable = parameter.type.variable;
  if (parameter.kind == ParameterKind::Size && parameter.value) {
    declared.default_size = elaborate_size(*parameter.value, "a size's default");
  }
  return declared;
}

std::vector<SizeExpr> KernelElaborator::elaborate_formulas(std::span<const std::string> sizes) {
  for (syntax::NameId name = 0; name < std::ssize(file_.names); ++name) {
    const auto size = std::find(sizes.begin(), sizes.end(), text_of(name));
    if (size != sizes.end()) define_size({name}, SizeExpr::symbol(static_cast<int>(size - sizes.begin()), *size));
  }
  return elaborate_shape(kernel_.outputs.front());
}

void KernelElaborator::elaborate_as_program(const Bindings& bindings) {
  elaborate_signature(bindings);
  for (const syntax::Parameter& input : kernel_.inputs) set_variable_apart(input.name, false);
  elaborate_body();
}

void KernelElaborator::elaborate_signature(const Bindings& bindings) {
  Signature& signature = builder_.program().signature;
  signature.name = text_of(kernel_.name.id);
  for (const auto& type : bindings.types) scope_.types.push_back(type.value());
  define_type_variables();
  const std::vector<syntax::Name> sizes = sizes_of(file_, kernel_);
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    if (const auto value = bindings.sizes.at(i)) {
      builder_.note_static_sizes();
      define_size(sizes[i], *value);
    } else {
      const SizeExpr symbol = SizeExpr::symbol(static_cast<int>(signature.sizes.size()), text_of(sizes[i].id));
      define_size(sizes[i], symbol);
      // `check` stands for static sizes too, and a static `size` may be negative.
      const auto declares_it = [&](const syntax::Parameter& input) { return input.name.id == sizes[i].id; };
      if (std::none_of(kernel_.inputs.begin(), kernel_.inputs.end(), declares_it)) builder_.note_extent(symbol);
      signature.sizes.push_back(text_of(sizes[i].id));
    }
  }
  for (const syntax::Parameter& input : kernel_.inputs) define_program_input(input);
  for (const syntax::Parameter& output : kernel_.outputs) {
    declare_tensor(output, static_cast<int>(signature.outputs.size()));
    const DeclaredTensor& declared = *scope_.find<DeclaredTensor>(output.name.id);
    signature.outputs.push_back({.name = text_of(output.name.id), .type = declared.type, .shape = declared.shape});
  }
}

void KernelElaborator::define_program_input(const syntax::Parameter& input) {
  std::vector<Parameter>& inputs = builder_.program().signature.inputs;
  const auto position = static_cast<int>(inputs.size());
  const Location where = input.name.location;
  Parameter parameter{.name = text_of(input.name.id),
                      .kind = input.kind,
                      .type = scope_.resolve(input.type),
                      .shape = elaborate_shape(input)};
  if (input.value) {
    const NodeId value = typing_.store(elaborate(*input.value), parameter.type, parameter.name);
    if (!builder_.depends_only_on_sizes(value)) {
      builder_.reject(expr_at(*input.value).location, "a default must be an expression of literals and sizes alone");
    }
    if (builder_.node(value).op == Op::Constant) parameter.default_bits = builder_.node(value).bits;
  }
  if (input.kind == ParameterKind::Scalar) {
    const NodeId scalar = builder_.add({.op = Op::Scalar, .type = parameter.type, .id = position, .location = where});
    define(input.name, Value::typed(scalar, where));
  } else if (input.kind == ParameterKind::Tensor) {
    const TensorId tensor = builder_.add_tensor({.name = parameter.name,
                                                 .kind = TensorKind::Input,
                                                 .type = parameter.type,
                                                 .shape = parameter.shape,
                                                 .input = position,
                                                 .location = where});
    define(input.name, DefinedTensor{tensor});
  }
  inputs.push_back(std::move(parameter));
}

void KernelElaborator::define_type_variables() {
  for (const syntax::Name& variable : kernel_.type_variables) define(variable, TypeVariable{});
}

void KernelElaborator::define_size(syntax::Name name, const SizeExpr& value) {
  define(name, Value::typed(builder_.size_node(value), name.location));
}

std::vector<SizeExpr> KernelElaborator::elaborate_shape(const syntax::Parameter& parameter) {
  if (parameter.kind == ParameterKind::Size)
    return {builder_.as_size(scope_.find<Value>(parameter.name.id)->id).value()};
  std::vector<SizeExpr> shape;
  for (const syntax::ExprId extent : parameter.extents) shape.push_back(elaborate_extent(extent));
  return shape;
}

void KernelElaborator::declare_tensor(const syntax::Parameter& parameter, std::optional<int> output) {
  define(parameter.name, DeclaredTensor{&parameter, scope_.resolve(parameter.type), elaborate_shape(parameter), output,
                                        scope_.loop_depth});
}

}  // namespace lanecast::frontend
