#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "ir/expr.h"
#include "ir/text/tokens.h"

namespace lanecast::ir::text {

/// A number, `true`, `false`, `inf`, `nan` or `bits N`, before it has a type.
struct Literal {
  Token token;
  bool negative = false;
  bool raw_bits = false;

  bool is_bool() const { return token.text == "true" || token.text == "false"; }
  ScalarType default_type() const;
};

std::optional<Literal> accept_literal(Tokens& tokens);
std::uint64_t literal_bits(const Tokens& tokens, const Literal& literal, ScalarType type);
/// A literal with an optional minus sign.
std::uint64_t parse_bits(Tokens& tokens, ScalarType type);
/// A literal that reads back as exactly these bits.
std::string print_bits(ScalarType type, std::uint64_t bits);

/// "f32", "u8x4".
std::optional<Type> find_type(std::string_view name);
Type parse_type(Tokens& tokens);
ScalarType parse_element_type(Tokens& tokens);
int parse_lanes(Tokens& tokens);

}  // namespace lanecast::ir::text
