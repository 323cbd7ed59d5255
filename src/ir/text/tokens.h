#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "support/fail.h"
#include "support/lexer.h"
#include "support/scalar.h"
#include "support/source.h"

namespace lanecast::ir::text {

/// A text's tokens, read on demand, with one of look-ahead. Every failure is a located `ErrorKind::Program`.
class Tokens {
 public:
  explicit Tokens(const Source& source);

  const Token& peek() const { return current_; }
  const Token& peek_second() const { return second_; }
  Location here() const { return current_.location; }
  Token take();

  bool at(std::string_view text) const { return current_.text == text; }
  bool accept(std::string_view text);
  /// No word is reserved: one that is followed by `=` or `[` starts an assignment instead.
  bool accept_keyword(std::string_view word);
  void expect(std::string_view text);
  Token name();
  std::string string();
  /// With an optional minus sign.
  WideInt integer(WideInt lowest, WideInt highest);
  WideInt value_of(const Token& integer) const;

  /// Reads `item, item, …` and then `close`. A last comma is allowed.
  template <typename ReadItem>
  void list(std::string_view close, const ReadItem& read_item) {
    while (!accept(close)) {
      read_item();
      if (!accept(",") && !at(close)) unexpected(fmt::format("',' or '{}'", close));
    }
  }

  template <typename... Args>
  [[noreturn]] void reject(Location where, fmt::format_string<Args...> format, Args&&... args) const {
    source_.reject(where, fmt::vformat(format, fmt::make_format_args(args...)));
  }
  [[noreturn]] void unexpected(std::string_view wanted) const;

  /// Runs `work`, and gives what it throws this place.
  template <typename Work>
  auto located(Location where, const Work& work) const {
    try {
      return work();
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::Internal) throw;
      source_.reject(where, error.what());
    }
  }

  /// Counts one level of the parser's recursion while it lives.
  class Nesting {
   public:
    explicit Nesting(Tokens& tokens);
    ~Nesting() { --tokens_.depth_; }
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;

   private:
    Tokens& tokens_;
  };

 private:
  const Source& source_;
  Lexer lexer_;
  int depth_ = 0;
  Token current_;
  Token second_;
};

/// The only reserved words.
inline bool is_value_word(std::string_view text) {
  return text == "true" || text == "false" || text == "inf" || text == "nan";
}

/// As `Tokens::string` reads it.
std::string quote(std::string_view text);

}  // namespace lanecast::ir::text
