#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lanecast/scalar_type.h"
#include "support/size_expr.h"

namespace lanecast {

enum class ParameterKind : std::uint8_t { Tensor, Scalar, Size };

struct Parameter {
  std::string name;
  ParameterKind kind = ParameterKind::Tensor;
  ScalarType type = ScalarType::F32;
  /// A tensor's extents. For a `Size`, one entry: its symbol, or the constant that it was compiled for.
  std::vector<SizeExpr> shape = {};
  std::optional<std::uint64_t> default_bits = {};
  /// On an output: the input that may be the same buffer. A variant may allow more (`Variant::aliases`).
  std::optional<int> in_place_of = {};
};

/// A condition on the dynamic sizes, and the whole message to give when it is 0.
struct Requirement {
  SizeExpr condition;
  std::string message;
};

/// What a caller passes to a compiled kernel, once its types and static sizes are fixed.
struct Signature {
  std::string name;
  std::vector<std::string> sizes;  ///< The dynamic ones. Each is at least 0.
  std::vector<Parameter> inputs;
  std::vector<Parameter> outputs;  ///< All tensors; a scalar output has rank 0.
  std::vector<Requirement> requirements;
};

/// Throws an `ErrorKind::Data` if a dynamic size is negative, or if they break a requirement.
void check_sizes(const Signature& signature, std::span<const std::int64_t> sizes);

/// The end of a message: "\n  with M = 2, N = 3", or nothing if no size is dynamic.
std::string with_sizes(const Signature& signature, std::span<const std::int64_t> sizes);

}  // namespace lanecast
