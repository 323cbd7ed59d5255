#include "ir/text/tokens.h"

#include <charconv>
#include <utility>

#include "support/characters.h"

namespace lanecast::ir::text {
namespace {

constexpr int kMaxNesting = 1000;
constexpr std::size_t kLongestQuote = 40;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_word_character(char c) { return is_digit(c) || ((c | 32) >= 'a' && (c | 32) <= 'z') || c == '_'; }
bool is_line_end(char c) { return c == '\n' || c == '\r'; }

std::size_t skip(std::string_view text, std::size_t from, bool (*wanted)(char)) {
  while (from < text.size() && wanted(text[from])) ++from;
  return from;
}

/// Takes in trailing letters too, so that `12abc` is one bad number rather than two tokens.
std::pair<TokenKind, std::size_t> scan_number(std::string_view text) {
  if (text.starts_with("0x")) return {TokenKind::Integer, skip(text, 0, is_word_character)};
  const std::size_t digits = skip(text, 0, is_digit);
  std::size_t end = digits;
  if (text.substr(end).starts_with('.') && !text.substr(end).starts_with("..")) end = skip(text, end + 1, is_digit);
  if (end + 1 < text.size() && (text[end] | 32) == 'e') end += text[end + 1] == '-' || text[end + 1] == '+' ? 2 : 1;
  return {end == digits ? TokenKind::Integer : TokenKind::Float, skip(text, end, is_word_character)};
}

/// 0 if the line ends first.
std::size_t string_length(std::string_view text) {
  for (std::size_t i = 1; i < text.size() && !is_line_end(text[i]); i += text[i] == '\\' ? 2 : 1) {
    if (text[i] == '"') return i + 1;
  }
  return 0;
}

std::size_t symbol_length(std::string_view text) {
  for (const std::string_view pair : {"->", "+:", "..", "//", "<<", ">>", "==", "!=", "<=", ">=", "&&", "||"}) {
    if (text.starts_with(pair)) return 2;
  }
  return std::string_view("()[]{},:.=+-*/%&|^~!<>").find(text[0]) == std::string_view::npos ? 0 : 1;
}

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

Tokens::Tokens(const Source& source) : source_(source) {
  current_ = scan();
  second_ = scan();
}

Token Tokens::scan() {
  const std::string_view text = source_.text;
  offset_ += blank_length(text.substr(offset_));
  const std::string_view rest = text.substr(offset_);
  const Location where = {static_cast<std::uint32_t>(offset_)};
  const auto token = [&](TokenKind kind, std::size_t length) {
    offset_ += length;
    return Token{kind, rest.substr(0, length), where};
  };
  if (rest.empty()) return token(TokenKind::End, 0);
  if (is_digit(rest[0]) || (rest[0] == '.' && rest.size() > 1 && is_digit(rest[1]))) {
    const auto [kind, length] = scan_number(rest);
    return token(kind, length);
  }
  if (const std::size_t length = name_length(rest)) {
    Token name = token(TokenKind::Name, length);
    if (std::string usual = composed(name.text); usual != name.text)
      name.text = *composed_names_.insert(std::move(usual)).first;
    return name;
  }
  if (const std::size_t length = symbol_length(rest)) return token(TokenKind::Symbol, length);
  if (rest[0] == '$') return token(TokenKind::Abbreviation, skip(rest, 1, is_word_character));
  if (rest[0] == ';') reject(where, "statements need no ';'");
  if (rest.starts_with("“") || rest.starts_with("„")) reject(where, "this is a typographic quotation mark; write \"");
  if (rest[0] != '"') reject(where, "this character has no meaning in kernel IR");
  const std::size_t length = string_length(rest);
  if (length == 0) reject(where, "this string has no closing '\"' on its line");
  return token(TokenKind::String, length);
}

Token Tokens::take() { return std::exchange(current_, std::exchange(second_, scan())); }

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
  const bool hexadecimal = integer.text.starts_with("0x");
  const char* end = integer.text.data() + integer.text.size();
  std::uint64_t value = 0;
  const auto read = std::from_chars(integer.text.data() + (hexadecimal ? 2 : 0), end, value, hexadecimal ? 16 : 10);
  if (read.ec == std::errc::result_out_of_range) reject(integer.location, "this number does not fit 64 bits");
  if (read.ec != std::errc() || read.ptr != end) reject(integer.location, "this is not a number");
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
