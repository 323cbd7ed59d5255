#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "frontend/literal.h"
#include "support/characters.h"
#include "support/source.h"

namespace lanecast::frontend {

enum class TokenKind : std::uint8_t { End, Name, Number, Symbol };

struct Token {
  TokenKind kind = TokenKind::End;
  std::string text;  ///< A name's is `composed`.
  Literal number;
  Location location;
};

class Lexer {
 public:
  explicit Lexer(const Source& source) : source_(source), text_(source.text) {}

  Token next();

 private:
  std::string_view rest() const { return text_.substr(offset_); }
  Character peek() const { return first_character(rest()); }
  Location here() const { return {static_cast<std::uint32_t>(offset_)}; }
  void skip_digits(int base);
  void read_number(Token& token);
  void read_symbol(Token& token);
  Literal integer_from(std::string_view digits, int base, Location where) const;
  Literal real_from(std::string_view digits, Location where) const;

  const Source& source_;
  std::string_view text_;
  std::size_t offset_ = 0;
};

}  // namespace lanecast::frontend
