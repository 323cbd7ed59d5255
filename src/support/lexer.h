#pragma once

// The tokens of source text, for the language and for kernel IR.

#include <cstddef>
#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <string_view>

#include "support/source.h"

namespace lanecast {

enum class TokenKind : std::uint8_t { End, Name, Integer, Float, Symbol, String, Abbreviation };

struct Token {
  TokenKind kind = TokenKind::End;
  std::string_view text;  ///< A name's is `composed`. It lives as long as the lexer and its source.
  Location location;
};

/// What to write in place of a character that a dialect does not have.
struct Mend {
  std::int32_t character = 0;
  std::string_view advice;
};

struct Dialect {
  /// Each between spaces, and of one or two characters. `"` starts a string, and `$` an abbreviation.
  std::string_view symbols;
  std::span<const Mend> mends;
};

/// Every failure is a located `ErrorKind::Program`.
class Lexer {
 public:
  Lexer(const Source& source, const Dialect& dialect) : source_(source), dialect_(dialect), text_(source.text) {}

  /// The end lies just after the last token.
  Token next();

 private:
  std::string_view rest() const { return text_.substr(offset_); }
  Location here() const { return {static_cast<std::uint32_t>(offset_)}; }
  Token take(TokenKind kind, std::size_t length);
  std::string_view find_symbol(std::string_view text) const;
  Token read_number();
  Token read_string();
  Token read_symbol();
  [[noreturn]] void reject_character() const;

  const Source& source_;
  Dialect dialect_;
  std::string_view text_;
  std::size_t offset_ = 0;
  std::set<std::string> composed_names_;  ///< For names whose accents the file spells another way.
};

}  // namespace lanecast
