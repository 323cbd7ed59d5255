#include "driver/calls/binding.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "driver/calls/handles.h"
#include "support/characters.h"
#include "support/fail.h"
#include "support/scalar.h"

namespace lanecast::detail {
namespace {

int find_name(const Declaration& kernel, const std::vector<std::string>& names, const std::string& name,
              std::string_view what) {
  const auto found = std::find(names.begin(), names.end(), composed(name));
  if (found == names.end()) {
    fail(ErrorKind::Usage, "kernel '{}' has no {} '{}'; it has {}", kernel.name, what, name, list_names(names));
  }
  return static_cast<int>(found - names.begin());
}

ParameterInfo::Kind public_kind(ParameterKind kind) {
  switch (kind) {
    case ParameterKind::Tensor: return ParameterInfo::Kind::Tensor;
    case ParameterKind::Scalar: return ParameterInfo::Kind::Scalar;
    default: return ParameterInfo::Kind::Size;
  }
}

std::vector<ParameterInfo> describe_parameters(const Declaration& kernel, const std::vector<DeclaredParameter>& all) {
  std::vector<ParameterInfo> described;
  for (const DeclaredParameter& parameter : all) {
    ParameterInfo& info = described.emplace_back();
    info.name = parameter.name;
    info.kind = public_kind(parameter.kind);
    info.has_default = parameter.has_default || parameter.default_size;
    if (parameter.type_variable) {
      info.type_variable = kernel.type_variables[*parameter.type_variable];
    } else {
      info.type = parameter.kind == ParameterKind::Size ? ScalarType::I64 : parameter.type;
    }
    if (parameter.kind != ParameterKind::Tensor) continue;
    for (const SizeExpr& extent : parameter.shape) info.shape.push_back(extent.to_string());
  }
  return described;
}

void bind_tensor(Binder& binder, const Declaration& kernel, int input, const Argument& argument) {
  const DeclaredParameter& parameter = kernel.inputs[input];
  const HostArray* layout = layout_of(argument);
  if (layout == nullptr) {
    fail(ErrorKind::Usage, "'{}' takes a tensor, but got a number", describe_parameter(kernel, parameter));
  }
  if (!parameter.type_variable && layout->type != parameter.type) {
    fail(ErrorKind::Data, "'{}' got a tensor of {}", describe_parameter(kernel, parameter), name_of(layout->type));
  }
  binder.bind_input_type(input, layout->type);
  binder.bind_input_shape(input, layout->shape);
}

/// Comes before the defaults, for which there may be no code.
void bind_what_is_left(Binder& binder, const Bindings& implied) {
  const Bindings& given = binder.bound_so_far();
  for (std::size_t i = 0; i < implied.types.size(); ++i) {
    if (implied.types[i] && !given.types[i]) binder.bind_type(static_cast<int>(i), *implied.types[i]);
  }
  for (std::size_t i = 0; i < implied.sizes.size(); ++i) {
    if (implied.sizes[i] && !given.sizes[i]) binder.bind_size(static_cast<int>(i), *implied.sizes[i]);
  }
}

std::vector<HostArray> layouts(const std::vector<DeclaredParameter>& parameters, const Bindings& bindings,
                               std::span<const std::int64_t> sizes) {
  std::vector<HostArray> all;
  for (const DeclaredParameter& parameter : parameters) {
    HostArray& layout = all.emplace_back();
    layout.type = parameter.type_variable ? *bindings.types[*parameter.type_variable] : parameter.type;
    if (parameter.kind == ParameterKind::Size) layout.type = ScalarType::I64;
    if (parameter.kind != ParameterKind::Tensor) continue;
    for (const SizeExpr& extent : parameter.shape) layout.shape.push_back(extent.evaluate(sizes));
  }
  return all;
}

template <typename Number>
std::uint64_t number_bits(Number number, ScalarType type) {
  if (is_float(type)) return rounded_bits(scalar_type_of<Number>(), type, std::bit_cast<std::uint64_t>(number));
  std::uint64_t bits = 0;
  convert({scalar_type_of<Number>(), {}, &number}, type, &bits);
  return bits;
}

std::uint64_t bits_of(const Argument& argument, ScalarType type) {
  if (const auto* number = std::get_if<double>(&argument.value)) return number_bits(*number, type);
  if (const auto* number = std::get_if<std::int64_t>(&argument.value)) return number_bits(*number, type);
  if (const auto* number = std::get_if<std::uint64_t>(&argument.value)) return number_bits(*number, type);
  if (const auto* flag = std::get_if<bool>(&argument.value)) return number_bits(std::int64_t{*flag}, type);

  HostArray value = *layout_of(argument);
  if (!value.shape.empty()) fail(ErrorKind::Data, "it is a scalar, but got {}", to_string(value.type, value.shape));
  std::uint64_t held = 0;
  if (const auto* tensor = std::get_if<Tensor>(&argument.value)) {
    tensor->read({reinterpret_cast<std::byte*>(&held), size_of(value.type)});
    value.data = &held;
  }
  if (value.data == nullptr) fail(ErrorKind::Usage, "it has no data");
  std::uint64_t bits = 0;
  convert(value, type, &bits);
  return type == ScalarType::Bool ? bits != 0 : bits;
}

}  // namespace

std::string list_names(std::span<const std::string> names) {
  return names.empty() ? "none" : fmt::format("{}", fmt::join(names, ", "));
}

KernelInfo describe_kernel(const Declaration& kernel, KernelInfo::Origin origin) {
  return {kernel.name,
          origin,
          kernel.type_variables,
          kernel.sizes,
          describe_parameters(kernel, kernel.inputs),
          describe_parameters(kernel, kernel.outputs)};
}

int find_size(const Declaration& kernel, const std::string& name) {
  return find_name(kernel, kernel.sizes, name, "size");
}

const HostArray* layout_of(const Argument& argument) {
  if (const auto* tensor = std::get_if<Tensor>(&argument.value)) return &Access::state(*tensor).layout;
  return std::get_if<HostArray>(&argument.value);
}

Bindings bind_arguments(const Definition& definition, const Options& options, Arguments inputs) {
  const Declaration& kernel = definition.declaration();
  if (inputs.size() > kernel.inputs.size()) {
    fail(ErrorKind::Usage, "kernel '{}' takes {} inputs, but got {}", kernel.name, kernel.inputs.size(), inputs.size());
  }
  Binder binder(kernel);
  for (const auto& [name, type] : options.types) {
    binder.bind_type(find_name(kernel, kernel.type_variables, name, "type variable"), type);
  }
  for (const auto& [name, value] : options.sizes) binder.bind_size(find_size(kernel, name), value);
  for (const ParameterKind kind : {ParameterKind::Size, ParameterKind::Tensor}) {
    for (int i = 0; i < static_cast<int>(inputs.size()); ++i) {
      const DeclaredParameter& parameter = kernel.inputs[i];
      if (parameter.kind != kind || !is_given(inputs, i)) continue;
      if (kind == ParameterKind::Tensor) {
        bind_tensor(binder, kernel, i, inputs[i]);
      } else {
        const std::uint64_t bits = scalar_bits(inputs[i], parameter.name, ScalarType::I64);
        binder.bind_size(parameter.shape[0].position(), static_cast<std::int64_t>(bits));
      }
    }
  }
  bind_what_is_left(binder, definition.implied_bindings());
  Bindings bindings = binder.finish();
  for (std::size_t i = 0; i < bindings.types.size(); ++i) {
    if (bindings.types[i]) continue;
    fail(ErrorKind::Usage, "kernel '{0}' needs a type for '{1}': give a tensor that has it, or bind it, as in {1}=f32",
         kernel.name, kernel.type_variables[i]);
  }
  return bindings;
}

CallShapes shapes_of(const Declaration& kernel, const Bindings& bindings) {
  std::vector<std::int64_t> sizes;
  for (const std::optional<std::int64_t>& size : bindings.sizes) {
    if (!size) {
      fail(ErrorKind::Usage, "kernel '{0}' needs a value for the size '{1}': bind it, as in {1}=1024", kernel.name,
           kernel.sizes[sizes.size()]);
    }
    sizes.push_back(*size);
  }
  return {layouts(kernel.inputs, bindings, sizes), layouts(kernel.outputs, bindings, sizes)};
}

std::vector<std::int64_t> dynamic_sizes(const Declaration& kernel, const Bindings& bindings,
                                        const Signature& signature) {
  std::vector<std::int64_t> sizes;
  for (const std::string& name : signature.sizes) sizes.push_back(*bindings.sizes[find_size(kernel, name)]);
  for (std::size_t i = 0; i < signature.inputs.size(); ++i) {
    if (kernel.inputs[i].kind != ParameterKind::Size) continue;
    const std::int64_t given = *bindings.sizes[kernel.inputs[i].shape[0].position()];
    const std::int64_t fixed = signature.inputs[i].shape[0].evaluate(sizes);
    if (given != fixed) {
      fail(ErrorKind::Data, "kernel '{}' was compiled for {} = {}, not {}", kernel.name, kernel.inputs[i].name, fixed,
           given);
    }
  }
  check_sizes(signature, sizes);
  return sizes;
}

std::uint64_t scalar_bits(const Argument& argument, const std::string& name, ScalarType type) {
  try {
    return bits_of(argument, type);
  } catch (const Error& error) {
    fail(error.kind(), "input '{}': {}", name, error.what());
  }
}

}  // namespace lanecast::detail
