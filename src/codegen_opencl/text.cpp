#include "codegen_opencl/text.h"

#include <cmath>
#include <utility>

#include "support/fail.h"

namespace lanecast::codegen_opencl {
namespace {

std::string_view scalar_name(ScalarType type) {
  switch (type) {
    case ScalarType::Bool: return "bool";
    case ScalarType::I8: return "char";
    case ScalarType::I16: return "short";
    case ScalarType::I32: return "int";
    case ScalarType::I64: return "long";
    case ScalarType::U8: return "uchar";
    case ScalarType::U16: return "ushort";
    case ScalarType::U32: return "uint";
    case ScalarType::U64: return "ulong";
    case ScalarType::F32: return "float";
    case ScalarType::F64: return "double";
    default: bug("{} reached the OpenCL C emitter", name_of(type));
  }
}

Text number(std::string digits) {
  const Precedence precedence = digits.starts_with('-') ? Precedence::Unary : Precedence::Primary;
  return {std::move(digits), precedence};
}

Text integer_literal(ScalarType type, std::uint64_t bits) {
  const int width = bit_width(type);
  if (width < 32) {
    Text text = number(format_scalar(type, bits));
    text.promoted = true;
    return text;
  }
  // The digits of the lowest value would be read as the negation of a number that is too large.
  if (is_signed(type) && integer_value(type, bits) == lowest_value(type)) return {width == 32 ? "INT_MIN" : "LONG_MIN"};
  const std::string_view suffix = is_signed(type) ? (width == 32 ? "" : "L") : (width == 32 ? "u" : "UL");
  if (is_unsigned(type) && bits >= 0x7fff) return {fmt::format("{:#x}{}", bits, suffix)};
  return number(fmt::format("{}{}", format_scalar(type, bits), suffix));
}

Text float_literal(ScalarType type, std::uint64_t bits) {
  const double value = float_value(type, bits);
  if (std::isnan(value)) {
    const ScalarType word = unsigned_type(bit_width(type));
    return reinterpret({word}, {type}, integer_literal(word, bits));
  }
  if (std::isinf(value)) {
    const Text infinity = number(value < 0 ? "-INFINITY" : "INFINITY");
    return type == ScalarType::F32 ? infinity : cast_scalar(type, infinity);
  }
  std::string digits = format_scalar(type, bits);
  if (digits.find_first_of(".e") == std::string::npos) digits += ".0";
  return number(type == ScalarType::F32 ? digits + "f" : digits);
}

Precedence tighter(Precedence precedence) { return static_cast<Precedence>(static_cast<int>(precedence) + 1); }

}  // namespace

std::string Text::at(Precedence least) const { return precedence < least ? "(" + code + ")" : code; }

std::string type_name(ir::Type type) {
  if (type.lanes == 1) return std::string(scalar_name(type.scalar));
  if (type.scalar == ScalarType::Bool) bug("OpenCL C has no {}: cast_to has not run", to_string(type));
  return fmt::format("{}{}", scalar_name(type.scalar), type.lanes);
}

std::string_view space_name(ir::Space space) {
  switch (space) {
    case ir::Space::Global: return "global";
    case ir::Space::Shared: return "local";
    case ir::Space::Private: return "private";
    default: return "constant";
  }
}

bool is_narrow_scalar(ir::Type type) {
  return type.lanes == 1 && is_integer(type.scalar) && bit_width(type.scalar) < 32;
}

Text literal(ir::Type type, std::uint64_t bits) {
  if (type.lanes > 1) {
    return {fmt::format("({})({})", type_name(type), literal(type.with_lanes(1), bits).code), Precedence::Unary};
  }
  if (type.scalar == ScalarType::Bool) return {bits != 0 ? "true" : "false"};
  return is_float(type.scalar) ? float_literal(type.scalar, bits) : integer_literal(type.scalar, bits);
}

Text prefix(std::string_view symbol, const Text& operand) {
  const Precedence least = operand.code.starts_with('-') ? Precedence::Primary : Precedence::Unary;
  return {fmt::format("{}{}", symbol, operand.at(least)), Precedence::Unary};
}

Text infix(const Text& left, std::string_view symbol, Precedence precedence, const Text& right) {
  // Arithmetic inside a bit operation, and one bit operation inside a comparison, keep their parentheses.
  const auto operand = [&](const Text& side, bool may_chain) {
    if (may_chain) return side.code;
    if (precedence == Precedence::Bitwise) return side.at(Precedence::Unary);
    if (side.precedence == Precedence::Bitwise) return side.at(Precedence::Sum);
    return side.at(tighter(precedence));
  };
  const bool is_arithmetic = precedence == Precedence::Sum || precedence == Precedence::Product;
  const bool chains = left.precedence == precedence &&
                      (is_arithmetic || (left.symbol == symbol && precedence != Precedence::Comparison));
  return {fmt::format("{} {} {}", operand(left, chains), symbol, operand(right, false)), precedence, false, symbol};
}

Text conditional(const Text& condition, const Text& if_true, const Text& if_false) {
  return {
      fmt::format("{} ? {} : {}", condition.at(Precedence::Logical), if_true.at(Precedence::Logical), if_false.code),
      Precedence::Conditional};
}

Text cast_scalar(ScalarType type, const Text& value) {
  return {fmt::format("({}){}", scalar_name(type), value.at(Precedence::Unary)), Precedence::Unary};
}

Text convert(ir::Type to, Text value) {
  if (to.lanes > 1) return {fmt::format("convert_{}({})", type_name(to), value.code)};
  if (!value.promoted || to.scalar != ScalarType::I32) return cast_scalar(to.scalar, value);
  value.promoted = false;
  return value;
}

Text exactly(ir::Type type, const Text& value) { return value.promoted ? cast_scalar(type.scalar, value) : value; }

Text reinterpret(ir::Type from, ir::Type to, const Text& value) {
  if (from == to) return value;
  return {fmt::format("as_{}({})", type_name(to), exactly(from, value).code)};
}

Text swizzle(const Text& value, int first, int lanes) {
  constexpr std::string_view kLaneDigits = "0123456789abcdef";
  return {fmt::format("{}.s{}", value.at(Precedence::Primary), kLaneDigits.substr(first, lanes))};
}

}  // namespace lanecast::codegen_opencl
