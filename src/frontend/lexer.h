#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "frontend/literal.h"
#include "support/source.h"

namespace lanecast::frontend {

/// Turns a file's bytes into UTF-8 with no byte order mark. Refuses one past the size limit.
void decode(Source& source);

enum class TokenKind : std::uint8_t { End, Name, Number, Symbol };

struct Token {
  TokenKind kind = TokenKind::End;
  std::string text;  ///< A name is in composed form (NFC), so that it matches however an editor saves its accents.
  Literal number;
  Location location;
};

class Lexer {
 public:
  explicit Lexer(const Source& source) : source_(source), text_(source.text) {}

  Token next();

 private:
  struct Character {
    std::int32_t code = 0;
    std::size_t length = 0;
  };

  Character peek() const;
  Location here() const { return {static_cast<std::uint32_t>(offset_)}; }
  void skip_blanks();
  void skip_digits(int base);
  void read_name(Token& token);
  void read_number(Token& token);
  void read_symbol(Token& token);
  Literal integer_from(std::string_view digits, int base, Location where) const;
  Literal real_from(std::string_view digits, Location where) const;

  const Source& source_;
  std::string_view text_;
  std::size_t offset_ = 0;
};

}  // namespace lanecast::frontend
