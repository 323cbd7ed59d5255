#include "ir/text/literals.h"

#include <charconv>
#include <cmath>

namespace lanecast::ir::text {
namespace {

/// Reads narrower types through `float`, which rounds once for `f32`, and as the language's cast does for the others.
template <typename Float>
std::optional<std::uint64_t> read_float(std::string_view text, ScalarType type) {
  Float value = 0;
  const auto read = std::from_chars(text.data(), text.data() + text.size(), value);
  if (read.ec != std::errc() || read.ptr != text.data() + text.size()) return std::nullopt;
  const std::uint64_t bits = float_bits(type, value);
  if (std::isinf(float_value(type, bits)) && !std::isinf(value)) return std::nullopt;
  return bits;
}

std::optional<std::uint64_t> read_float(std::string_view text, ScalarType type) {
  return type == ScalarType::F64 ? read_float<double>(text, type) : read_float<float>(text, type);
}

}  // namespace

ScalarType Literal::default_type() const {
  if (is_bool()) return ScalarType::Bool;
  return token.kind == TokenKind::Integer ? ScalarType::I32 : ScalarType::F32;
}

std::optional<Literal> accept_literal(Tokens& tokens) {
  const bool raw_bits = tokens.peek_second().kind == TokenKind::Integer && tokens.accept("bits");
  const TokenKind kind = tokens.peek().kind;
  if (kind != TokenKind::Integer && kind != TokenKind::Float && !is_value_word(tokens.peek().text)) return std::nullopt;
  return Literal{tokens.take(), false, raw_bits};
}

std::uint64_t literal_bits(const Tokens& tokens, const Literal& literal, ScalarType type) {
  const Token& token = literal.token;
  const std::string written = (literal.negative ? "-" : "") + std::string(token.text);
  if (literal.is_bool()) {
    if (type == ScalarType::Bool && !literal.negative) return token.text == "true" ? 1 : 0;
  } else if (literal.raw_bits) {
    const WideInt bits = tokens.value_of(token);
    if (is_float(type) && !literal.negative && bits >> bit_width(type) == 0) return static_cast<std::uint64_t>(bits);
  } else if (is_float(type)) {
    const bool hexadecimal = token.text.starts_with("0x");
    const std::string decimal = hexadecimal ? fmt::format("{}", tokens.value_of(token)) : std::string(token.text);
    if (const auto bits = read_float(decimal, type)) {
      return literal.negative ? *bits ^ (std::uint64_t{1} << (bit_width(type) - 1)) : *bits;
    }
  } else if (is_integer(type) && token.kind == TokenKind::Integer) {
    const WideInt value = tokens.value_of(token) * (literal.negative ? -1 : 1);
    if (value >= lowest_value(type) && value <= highest_value(type)) return integer_bits(type, value);
  }
  tokens.reject(token.location, "{} is not a value of {}; to give it another type, write it as in {}({})", written,
                name_of(type),
                literal.is_bool()                  ? "bool"
                : token.kind == TokenKind::Integer ? "i64"
                                                   : "f64",
                written);
}

std::uint64_t parse_bits(Tokens& tokens, ScalarType type) {
  const bool negative = tokens.accept("-");
  std::optional<Literal> literal = accept_literal(tokens);
  if (!literal) tokens.unexpected(fmt::format("a value of {}", name_of(type)));
  literal->negative = negative;
  return literal_bits(tokens, *literal, type);
}

std::string print_bits(ScalarType type, std::uint64_t bits) {
  std::string text = format_scalar(type, bits);
  if (!is_float(type)) return text;
  if (read_float(text, type) != bits) return fmt::format("bits {:#x}", bits);
  return text.find_first_not_of("-0123456789") == std::string::npos ? text + ".0" : text;
}

std::optional<Type> find_type(std::string_view name) {
  const std::optional<ScalarType> scalar = parse_scalar_type(name.substr(0, name.find('x')));
  if (!scalar) return std::nullopt;
  for (int lanes = 1; lanes <= 16; ++lanes) {
    if (is_lane_count(lanes) && to_string(Type{*scalar, lanes}) == name) return Type{*scalar, lanes};
  }
  return std::nullopt;
}

Type parse_type(Tokens& tokens) {
  const std::optional<Type> type = find_type(tokens.peek().text);
  if (!type) tokens.unexpected("a type such as f32 or u8x4 (with 2, 3, 4, 8 or 16 lanes)");
  tokens.take();
  return *type;
}

ScalarType parse_element_type(Tokens& tokens) {
  const std::optional<ScalarType> type = parse_scalar_type(tokens.peek().text);
  if (!type) tokens.unexpected("a scalar type such as f32");
  tokens.take();
  return *type;
}

int parse_lanes(Tokens& tokens) {
  const Location where = tokens.here();
  const auto lanes = static_cast<int>(tokens.integer(0, INT32_MAX));
  if (!is_lane_count(lanes)) {
    tokens.reject(where, "a value has 1, 2, 3, 4, 8 or 16 lanes, not {}", lanes);
  }
  return lanes;
}

}  // namespace lanecast::ir::text
