#include "support/lexer.h"

#include <algorithm>
#include <utility>

#include "support/characters.h"
#include "support/fail.h"

namespace lanecast {
namespace {

constexpr std::string_view kNotText = "this is not UTF-8 text; save the file as UTF-8";
constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kHexadecimalDigits = "0123456789abcdefABCDEF";

constexpr Mend kCommonMends[] = {
    {0, kNotText},        {U'×', "write '*'"},  {U'·', "write '*'"},  {U'÷', "write '/'"}, {U'≤', "write '<='"},
    {U'≥', "write '>='"}, {U'≠', "write '!='"}, {U'→', "write '->'"}, {U'—', "write '-'"}, {U'∞', "write 'inf'"},
};

/// What word processors and web pages make of '-'.
bool is_minus(std::int32_t code) { return code == 0x2212 || (code >= 0x2010 && code <= 0x2013); }

/// And of an apostrophe.
bool is_prime(std::int32_t code) { return code == U'’' || code == U'′'; }

bool has_at(std::string_view text, std::size_t offset, std::string_view characters) {
  return offset < text.size() && characters.find(text[offset]) != std::string_view::npos;
}

std::size_t skip(std::string_view text, std::size_t offset, std::string_view characters) {
  return std::min(text.find_first_not_of(characters, offset), text.size());
}

}  // namespace

Token Lexer::next() {
  const Location after_previous = here();
  offset_ += blank_length(rest());
  if (rest().empty()) return {TokenKind::End, {}, after_previous};
  if (has_at(rest(), rest().starts_with('.') ? 1 : 0, kDigits)) return read_number();
  if (const std::size_t length = name_length(rest()); length != 0) {
    Token name = take(TokenKind::Name, length);
    if (std::string usual = composed(name.text); usual != name.text)
      name.text = *composed_names_.insert(std::move(usual)).first;
    return name;
  }
  return read_symbol();
}

Token Lexer::take(TokenKind kind, std::size_t length) {
  const Token token = {kind, rest().substr(0, length), here()};
  offset_ += length;
  return token;
}

/// The dialect's own copy of it, or nothing.
std::string_view Lexer::find_symbol(std::string_view text) const {
  if (text.find(' ') != std::string_view::npos) return {};
  const std::size_t place = dialect_.symbols.find(' ' + std::string(text) + ' ');
  return place == std::string_view::npos ? std::string_view() : dialect_.symbols.substr(place + 1, text.size());
}

Token Lexer::read_number() {
  const std::string_view text = rest();
  const auto has_point_at = [&](std::size_t offset) {
    const bool starts_range = text.substr(offset).starts_with("..") && !find_symbol("..").empty();
    return has_at(text, offset, ".") && !starts_range;
  };
  const bool hexadecimal = text[0] == '0' && has_at(text, 1, "xX") && has_at(text, 2, kHexadecimalDigits);
  const std::size_t integer_end = hexadecimal ? skip(text, 2, kHexadecimalDigits) : skip(text, 0, kDigits);
  std::size_t end = integer_end;
  if (!hexadecimal && has_point_at(end)) end = skip(text, end + 1, kDigits);
  if (!hexadecimal && has_at(text, end, "eE")) {
    const std::size_t exponent = end + (has_at(text, end + 1, "+-") ? 2 : 1);
    if (has_at(text, exponent, kDigits)) end = skip(text, exponent, kDigits);
  }
  if (name_length(text.substr(end)) != 0 || has_point_at(end)) {
    source_.reject(here(),
                   "malformed number; write 12, 0xFF, 1.5 or 1e-5, with no suffix or '_', and a cast such as f64(1.5) "
                   "to give it a type");
  }
  return take(end == integer_end ? TokenKind::Integer : TokenKind::Float, end);
}

Token Lexer::read_string() {
  const std::string_view text = rest();
  for (std::size_t i = 1; i < text.size() && !has_at(text, i, "\r\n"); i += text[i] == '\\' ? 2 : 1) {
    if (text[i] == '"') return take(TokenKind::String, i + 1);
  }
  source_.reject(here(), "this string has no closing '\"' on its line");
}

Token Lexer::read_symbol() {
  const Character first = first_character(rest());
  if (first.length == 0) source_.reject(here(), std::string(kNotText));
  const std::int32_t code = is_minus(first.code) ? '-' : is_prime(first.code) ? '\'' : first.code;
  if (code >= 0x80) reject_character();
  const std::string pair = static_cast<char>(code) + std::string(rest().substr(first.length, 1));
  std::string_view symbol = find_symbol(pair);
  if (symbol.empty()) symbol = find_symbol(pair.substr(0, 1));
  if (symbol.empty()) reject_character();
  if (symbol == "\"") return read_string();
  if (symbol == "$") {
    const std::size_t end = skip(rest(), 1, kDigits);
    return take(TokenKind::Abbreviation, end + name_length(rest().substr(end)));
  }
  Token token = take(TokenKind::Symbol, first.length + symbol.size() - 1);
  token.text = symbol;
  return token;
}

void Lexer::reject_character() const {
  const auto [code, length] = first_character(rest());
  std::string message = fmt::format("unexpected character U+{:04X}", code);
  if ((code > ' ' && code <= '~') || code > 0xA0) message += fmt::format(" '{}'", rest().substr(0, length));
  for (const std::span<const Mend> mends : {dialect_.mends, std::span<const Mend>(kCommonMends)}) {
    for (const Mend& mend : mends) {
      if (mend.character == code) message += fmt::format("; {}", mend.advice);
    }
  }
  constexpr std::int32_t kFullWidthOffset = 0xFEE0;
  if (code > kFullWidthOffset + ' ' && code <= kFullWidthOffset + '~') {
    message += fmt::format("; write '{}'", static_cast<char>(code - kFullWidthOffset));
  }
  source_.reject(here(), message);
}

}  // namespace lanecast
