#include "ir/text/tokens.h"

#include <charconv>
#include <utility>

namespace lanecast::ir::text {
namespace {

constexpr int kMaxNesting = 1000;
constexpr std::size_t kLongestQuote = 40;

constexpr Mend kMends[] = {
    {';', "statements need no ';'"},
    {U'“', "this is a typographic quotation mark; write \""},
    {U'„', "this is a typographic quotation mark; write \""},
};
constexpr Dialect kDialect = {
    R"( -> +: .. // << >> == != <= >= && || ( ) [ ] { } , : . = + - * / % & | ^ ~ ! < > " $ )", kMends};

}  // namespace

std::string quote(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') {
      quoted += {'\\', c};
    } else if (c == '\n') {
      quoted += "\\n";
    } else if (static_cast<unsigned char>(c) < ' ' || c == 0x7F) {
      quoted += fmt::format("\\x{:02x}", static_cast<int>(c));
    } else {
      quoted += c;
    }
  }
  return quoted + '"';
}

Tokens::Tokens(const Source& source)
    : source_(source), lexer_(source, kDialect), current_(lexer_.next()), second_(lexer_.next()) {}

Token Tokens::take() { return std::exchange(current_, std::exchange(second_, lexer_.next())); }

bool Tokens::accept(std::string_view text) {
  if (!at(text)) return false;
  take();
  return true;
}

bool Tokens::accept_keyword(std::string_view word) {
  return second_.text != "=" && second_.text != "[" && accept(word);
}

void Tokens::expect(std::string_view text) {
  if (!accept(text)) unexpected(fmt::format("'{}'", text));
}

void Tokens::unexpected(std::string_view wanted) const {
  if (current_.kind == TokenKind::End) reject(here(), "expected {}, but the text ends", wanted);
  if (current_.text.size() > kLongestQuote) reject(here(), "expected {}", wanted);
  reject(here(), "expected {}, not '{}'", wanted, current_.text);
}

Token Tokens::name() {
  if (current_.kind != TokenKind::Name) unexpected("a name");
  if (is_value_word(current_.text)) reject(here(), "'{}' is a value, not a name", current_.text);
  return take();
}

std::string Tokens::string() {
  if (current_.kind != TokenKind::String) unexpected("a message in double quotes");
  const Token token = take();
  std::string value;
  for (std::size_t i = 1; i + 1 < token.text.size(); ++i) {
    if (token.text[i] != '\\') {
      value += token.text[i];
      continue;
    }
    const std::string_view escape = token.text.substr(++i, 3);
    unsigned char byte = escape[0] == 'n' ? '\n' : escape[0];
    if (escape[0] == 'x' && escape.size() == 3 &&
        std::from_chars(escape.data() + 1, escape.data() + 3, byte, 16).ptr == escape.data() + 3) {
      i += 2;
    } else if (escape[0] != 'n' && escape[0] != '"' && escape[0] != '\\') {
      reject(token.location, R"(the escapes are \", \\, \n and \xHH)");
    }
    value += static_cast<char>(byte);
  }
  return value;
}

WideInt Tokens::value_of(const Token& integer) const {
  const bool hexadecimal = integer.text.starts_with("0x") || integer.text.starts_with("0X");
  const char* end = integer.text.data() + integer.text.size();
  std::uint64_t value = 0;
  const auto read = std::from_chars(integer.text.data() + (hexadecimal ? 2 : 0), end, value, hexadecimal ? 16 : 10);
  if (read.ec == std::errc::result_out_of_range) reject(integer.location, "this number does not fit 64 bits");
  return value;
}

WideInt Tokens::integer(WideInt lowest, WideInt highest) {
  const Location where = here();
  const bool negative = accept("-");
  if (current_.kind != TokenKind::Integer) unexpected("an integer");
  const WideInt value = value_of(take()) * (negative ? -1 : 1);
  if (value < lowest || value > highest) reject(where, "expected {} to {}, not {}", lowest, highest, value);
  return value;
}

Tokens::Nesting::Nesting(Tokens& tokens) : tokens_(tokens) {
  if (++tokens.depth_ > kMaxNesting) tokens.reject(tokens.here(), "nesting is past the limit of 1,000 deep");
}

}  // namespace lanecast::ir::text
