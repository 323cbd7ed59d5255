#pragma once

// Pieces of OpenCL C that need no context: types, literals and operators.

#include <cstdint>
#include <string>
#include <string_view>

#include "ir/expr.h"

namespace lanecast::codegen_opencl {

/// Loosest first. Operators that readers confuse share a level, and so get parentheses between them.
enum class Precedence : std::uint8_t { Conditional, Logical, Comparison, Bitwise, Sum, Product, Unary, Primary };

/// An expression.
struct Text {
  std::string code;
  Precedence precedence = Precedence::Primary;
  /// C has made this 8- or 16-bit scalar an `int`, of the same value.
  bool promoted = false;
  /// Its outermost binary operator, if any.
  std::string_view symbol = {};

  /// The code, in parentheses if it binds more loosely than `least`.
  std::string at(Precedence least) const;
};

/// "float4".
std::string type_name(ir::Type type);
/// "global".
std::string_view space_name(ir::Space space);

bool is_narrow_scalar(ir::Type type);

/// Exactly this value, in every lane.
Text literal(ir::Type type, std::uint64_t bits);

Text prefix(std::string_view symbol, const Text& operand);
Text infix(const Text& left, std::string_view symbol, Precedence precedence, const Text& right);
Text conditional(const Text& condition, const Text& if_true, const Text& if_false);
/// A C cast, for scalars.
Text cast_scalar(ScalarType type, const Text& value);
/// A cast for scalars, and `convert_TYPE` for vectors.
Text convert(ir::Type to, Text value);
/// `value` with the very type `type`, as overloaded functions need it.
Text exactly(ir::Type type, const Text& value);
/// `as_TYPE(value)`, unless the types are one.
Text reinterpret(ir::Type from, ir::Type to, const Text& value);
/// `value.s01`.
Text swizzle(const Text& value, int first, int lanes);

}  // namespace lanecast::codegen_opencl
