#include "support/declaration.h"

#include <algorithm>
#include <utility>

#include "support/fail.h"
#include "support/scalar.h"
#include "support/wording.h"

namespace lanecast {
namespace {

bool is_bound(const SizeExpr& formula, const Bindings& bindings) {
  if (formula.op() == SizeOp::Symbol) return bindings.sizes[formula.position()].has_value();
  const auto operands = formula.operands();
  return std::all_of(operands.begin(), operands.end(), [&](const SizeExpr& e) { return is_bound(e, bindings); });
}

std::string describe_extents(std::span<const std::int64_t> shape) {
  return describe_shape(std::vector<SizeExpr>(shape.begin(), shape.end()));
}

}  // namespace

Binder::Binder(const Declaration& kernel)
    : kernel_(kernel),
      type_origins_(kernel.type_variables.size(), kByName),
      size_origins_(kernel.sizes.size(), kByName),
      shapes_(kernel.inputs.size()) {
  bindings_.types.resize(kernel.type_variables.size());
  bindings_.sizes.resize(kernel.sizes.size());
}

void Binder::bind_type(int variable, ScalarType type) { set_type(variable, type, kByName); }

void Binder::bind_size(int size, std::int64_t value) { set_size(size, value, kByName); }

void Binder::bind_input_type(int input, ScalarType type) {
  if (const auto variable = kernel_.inputs[input].type_variable) set_type(*variable, type, input);
}

void Binder::bind_input_shape(int input, std::span<const std::int64_t> shape) {
  const DeclaredParameter& parameter = kernel_.inputs[input];
  if (shape.size() != parameter.shape.size()) {
    fail(ErrorKind::Data, "'{}' has rank {} (shape {}), but kernel '{}' declares rank {} ({})", parameter.name,
         shape.size(), describe_extents(shape), kernel_.name, parameter.shape.size(),
         describe_parameter(kernel_, parameter));
  }
  shapes_[input] = shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (parameter.shape[axis].op() == SizeOp::Symbol) set_size(parameter.shape[axis].position(), shape[axis], input);
  }
}

Bindings Binder::finish() {
  std::vector<std::int64_t> values(bindings_.sizes.size());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = bindings_.sizes[i].value_or(0);
  for (const DeclaredParameter& parameter : kernel_.inputs) {
    if (!parameter.default_size || !is_bound(*parameter.default_size, bindings_)) continue;
    const int size = parameter.shape[0].position();
    if (!bindings_.sizes[size]) bindings_.sizes[size] = values[size] = parameter.default_size->evaluate(values);
  }
  const auto check = [&](const DeclaredParameter& parameter, std::span<const std::int64_t> actual) {
    if (parameter.kind != ParameterKind::Tensor) return;
    std::vector<std::int64_t> bound_extents;
    for (std::size_t axis = 0; axis < parameter.shape.size(); ++axis) {
      if (!is_bound(parameter.shape[axis], bindings_)) continue;
      const std::int64_t extent = parameter.shape[axis].evaluate(values);
      if (!actual.empty() && actual[axis] != extent) {
        fail(ErrorKind::Data, "'{}' has shape {}, but kernel '{}' declares {}, so its extent on axis {} must be {}",
             parameter.name, describe_extents(actual), kernel_.name, describe_parameter(kernel_, parameter), axis,
             extent);
      }
      if (extent < 0) {
        fail(ErrorKind::Data, "in kernel '{}', {} has a negative extent: {} is {}", kernel_.name,
             describe_parameter(kernel_, parameter), parameter.shape[axis].to_string(), extent);
      }
      bound_extents.push_back(extent);
    }
    const auto type = parameter.type_variable ? bindings_.types[*parameter.type_variable] : parameter.type;
    if (!count_bytes(type.value_or(ScalarType::U8), bound_extents)) {
      fail(ErrorKind::Data, "in kernel '{}', {} is too large: extents of {} are past the limit of 2^63 bytes",
           kernel_.name, describe_parameter(kernel_, parameter), describe_extents(bound_extents));
    }
  };
  for (std::size_t i = 0; i < kernel_.inputs.size(); ++i) check(kernel_.inputs[i], shapes_[i]);
  for (const DeclaredParameter& output : kernel_.outputs) check(output, {});
  return std::move(bindings_);
}

void Binder::set_type(int variable, ScalarType type, int origin) {
  std::optional<ScalarType>& bound = bindings_.types[variable];
  if (bound && *bound != type) {
    fail(ErrorKind::Data, "in kernel '{}', the type {} is {} {}, but {} {}", kernel_.name,
         kernel_.type_variables[variable], name_of(*bound), describe_origin(type_origins_[variable]), name_of(type),
         describe_origin(origin));
  }
  if (!bound) type_origins_[variable] = origin;
  bound = type;
}

void Binder::set_size(int size, std::int64_t value, int origin) {
  std::optional<std::int64_t>& bound = bindings_.sizes[size];
  if (bound && *bound != value) {
    fail(ErrorKind::Data, "in kernel '{}', the size {} is {} {}, but {} {}", kernel_.name, kernel_.sizes[size], *bound,
         describe_origin(size_origins_[size]), value, describe_origin(origin));
  }
  if (!bound) size_origins_[size] = origin;
  bound = value;
}

std::string Binder::describe_origin(int origin) const {
  if (origin == kByName) return "as given";
  const std::string shape = shapes_[origin].empty() ? "" : " of shape " + describe_extents(shapes_[origin]);
  return fmt::format("from '{}'{}", kernel_.inputs[origin].name, shape);
}

std::string describe_parameter(const Declaration& kernel, const DeclaredParameter& parameter) {
  if (parameter.kind == ParameterKind::Size) return parameter.name + ": size";
  std::string_view type = name_of(parameter.type);
  if (parameter.type_variable) type = kernel.type_variables[*parameter.type_variable];
  return fmt::format("{}: {}{}", parameter.name, type, parameter.shape.empty() ? "" : describe_shape(parameter.shape));
}

}  // namespace lanecast
