#pragma once

// A kernel's parameters as written, and the binding of its types and sizes from a call's arguments.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "support/signature.h"

namespace lanecast {

struct DeclaredParameter {
  std::string name;
  ParameterKind kind = ParameterKind::Tensor;
  ScalarType type = ScalarType::F32;      ///< Unless it has a `type_variable`.
  std::optional<int> type_variable = {};  ///< Its place in `Declaration::type_variables`.
  /// Symbols are places in `Declaration::sizes`. An input's extent that is a bare symbol binds that size.
  /// A `Size` has one entry, its own symbol.
  std::vector<SizeExpr> shape = {};
  /// A scalar's default is `Parameter::default_bits` once its type is known.
  bool has_default = false;
  std::optional<SizeExpr> default_size = {};
};

struct Declaration {
  std::string name;
  std::vector<std::string> type_variables;
  std::vector<std::string> sizes;  ///< `size` parameters too, in the order in which they first appear.
  std::vector<DeclaredParameter> inputs;
  std::vector<DeclaredParameter> outputs;
};

/// One entry for each of a declaration's type variables and sizes.
struct Bindings {
  std::vector<std::optional<ScalarType>> types;
  std::vector<std::optional<std::int64_t>> sizes;

  bool operator==(const Bindings&) const = default;
};

/// Binds one call's types and sizes. The order is: what the caller gave by name, each tensor, then `finish`.
/// A disagreement throws an `ErrorKind::Data` that names both sides.
class Binder {
 public:
  explicit Binder(const Declaration& kernel);

  void bind_type(int variable, ScalarType type);
  void bind_size(int size, std::int64_t value);
  /// Binds the type variable of a tensor input, if it has one. A fixed type is the caller's to check or convert to.
  void bind_input_type(int input, ScalarType type);
  /// `shape` must stay alive until `finish`.
  void bind_input_shape(int input, std::span<const std::int64_t> shape);

  const Bindings& bound_so_far() const { return bindings_; }

  /// Gives unbound `size` parameters their defaults, checks extents that are formulas, and refuses a tensor that no
  /// memory could hold. The rest stays unbound.
  Bindings finish();

 private:
  static constexpr int kByName = -1;

  void set_type(int variable, ScalarType type, int origin);
  void set_size(int size, std::int64_t value, int origin);
  std::string describe_origin(int origin) const;

  const Declaration& kernel_;
  Bindings bindings_;
  std::vector<int> type_origins_;  ///< The input that bound each, or `kByName`.
  std::vector<int> size_origins_;
  std::vector<std::span<const std::int64_t>> shapes_;
};

/// "x: f32[N, D]"
std::string describe_parameter(const Declaration& kernel, const DeclaredParameter& parameter);

}  // namespace lanecast
