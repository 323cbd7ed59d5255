#include "frontend/lexer.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "support/fail.h"

namespace lanecast::frontend {
namespace {

constexpr std::string_view kPairs[] = {"->", "??", "//", "<<", ">>", "==", "!=", "<=", ">=", "&&", "||", "+=", "**"};
constexpr std::string_view kSingles = "()[]{}<>,:;=+-*/%&|^!~";

constexpr std::pair<std::int32_t, std::string_view> kMends[] = {
    {0, "this is not UTF-8 text; save the file as UTF-8"},
    {'?', "write a choice as where(condition, a, b), and a fallback as x[i] ?? 0"},
    {'.', "there are no modules or methods; write exp(x[i]), and name an extent as in x: f32[N]"},
    {'@', "write a matrix product as c[i, j] = sum[k](a[i, k] * b[k, j])"},
    {'\\', "a statement may go on over lines without it"},
    {U'×', "write '*'"},
    {U'·', "write '*'"},
    {U'÷', "write '/'"},
    {U'≤', "write '<='"},
    {U'≥', "write '>='"},
    {U'≠', "write '!='"},
    {U'→', "write '->'"},
    {U'—', "write '-'"},
    {U'∞', "write 'inf'"},
};

/// What word processors and web pages make of '-'.
bool is_minus(std::int32_t code) { return code == 0x2212 || (code >= 0x2010 && code <= 0x2013); }

/// 16 for anything but a digit.
int digit_value(char c) {
  if (c >= '0' && c <= '9') return c - '0';
  const int lower = c | 0x20;
  return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : 16;
}

bool has_digit_at(std::string_view text, std::size_t offset, int base = 10) {
  return offset < text.size() && digit_value(text[offset]) < base;
}

}  // namespace

Token Lexer::next() {
  const Location after_previous = here();
  offset_ += blank_length(rest());
  Token token;
  token.location = here();
  if (offset_ == text_.size()) {
    token.location = after_previous;
  } else if (has_digit_at(text_, offset_) || (text_[offset_] == '.' && has_digit_at(text_, offset_ + 1))) {
    read_number(token);
  } else if (const std::size_t length = name_length(rest()); length != 0) {
    token.kind = TokenKind::Name;
    token.text = composed(rest().substr(0, length));
    offset_ += length;
  } else {
    read_symbol(token);
  }
  return token;
}

void Lexer::skip_digits(int base) {
  while (has_digit_at(text_, offset_, base)) ++offset_;
}

void Lexer::read_number(Token& token) {
  const std::size_t begin = offset_;
  const std::string_view prefix = text_.substr(begin, 2);
  const bool hexadecimal = (prefix == "0x" || prefix == "0X") && has_digit_at(text_, begin + 2, 16);
  if (hexadecimal) offset_ += 2;
  skip_digits(hexadecimal ? 16 : 10);
  const std::size_t integer_end = offset_;
  if (!hexadecimal && peek().code == '.') {
    ++offset_;
    skip_digits(10);
  }
  if (!hexadecimal && (peek().code == 'e' || peek().code == 'E')) {
    const std::string_view sign = text_.substr(offset_ + 1, 1);
    const std::size_t exponent = offset_ + (sign == "-" || sign == "+" ? 2 : 1);
    if (has_digit_at(text_, exponent)) offset_ = exponent;
    skip_digits(10);
  }
  if (name_length(rest()) != 0 || peek().code == '.') {
    source_.reject(token.location,
                   "malformed number; write 12, 0xFF, 1.5 or 1e-5, with no suffix or '_', and a cast such as f64(1.5) "
                   "to give it a type");
  }
  const std::string_view digits = text_.substr(begin, offset_ - begin);
  token.kind = TokenKind::Number;
  token.text = digits;
  token.number = offset_ == integer_end
                     ? integer_from(digits.substr(hexadecimal ? 2 : 0), hexadecimal ? 16 : 10, token.location)
                     : real_from(digits, token.location);
}

Literal Lexer::integer_from(std::string_view digits, int base, Location where) const {
  Magnitude value = 0;
  for (const char digit : digits) {
    if (__builtin_mul_overflow(value, static_cast<Magnitude>(base), &value) ||
        __builtin_add_overflow(value, static_cast<Magnitude>(digit_value(digit)), &value)) {
      source_.reject(where, "this integer is past the limit of 128 bits; write it as a float");
    }
  }
  return Literal::integer(value);
}

Literal Lexer::real_from(std::string_view digits, Location where) const {
  const char* const end = digits.data() + digits.size();
  if (double value = 0; std::from_chars(digits.data(), end, value).ec == std::errc()) return Literal::real(value);
  // Just outside the range of f64, it rounds to 0 or to infinity.
  long double wide = 0;
  if (std::from_chars(digits.data(), end, wide).ec != std::errc()) {
    source_.reject(where, "this number is far outside the range of f64; write 0.0 or inf");
  }
  return Literal::real(static_cast<double>(wide));
}

void Lexer::read_symbol(Token& token) {
  token.kind = TokenKind::Symbol;
  const Character first = peek();
  if (first.length == 0) source_.reject(here(), "this is not UTF-8 text; save the file as UTF-8");
  const std::int32_t code = is_minus(first.code) ? '-' : first.code;
  if (code < 0x80) {
    const char pair[] = {static_cast<char>(code), source_.text[offset_ + first.length]};
    const bool is_pair = std::find(std::begin(kPairs), std::end(kPairs), std::string_view(pair, 2)) != std::end(kPairs);
    if (is_pair || kSingles.find(pair[0]) != std::string_view::npos) {
      token.text.assign(pair, is_pair ? 2 : 1);
      offset_ += first.length + (is_pair ? 1 : 0);
      return;
    }
  }
  std::string message = fmt::format("unexpected character U+{:04X}", code);
  if ((code > ' ' && code <= '~') || code > 0xA0) message += fmt::format(" '{}'", text_.substr(offset_, first.length));
  for (const auto& [mistake, mend] : kMends) {
    if (mistake == code) message += fmt::format("; {}", mend);
  }
  constexpr std::int32_t kFullWidthOffset = 0xFEE0;
  if (code > kFullWidthOffset + ' ' && code <= kFullWidthOffset + '~') {
    message += fmt::format("; write '{}'", static_cast<char>(code - kFullWidthOffset));
  }
  source_.reject(token.location, message);
}

}  // namespace lanecast::frontend
