#include "frontend/tokens.h"

#include <charconv>
#include <string_view>

namespace lanecast::frontend {
namespace {

constexpr Mend kMends[] = {
    {'?', "write a choice as where(condition, a, b), and a fallback as x[i] ?? 0"},
    {'.', "there are no modules or methods; write exp(x[i]), and name an extent as in x: f32[N]"},
    {'@', "write a matrix product as c[i, j] = sum[k](a[i, k] * b[k, j])"},
    {'\\', "a statement may go on over lines without it"},
};

Literal integer_of(const Token& number, const Source& source) {
  const bool hexadecimal = number.text.starts_with("0x") || number.text.starts_with("0X");
  Magnitude value = 0;
  for (const char digit : number.text.substr(hexadecimal ? 2 : 0)) {
    const int worth = digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10;
    if (__builtin_mul_overflow(value, static_cast<Magnitude>(hexadecimal ? 16 : 10), &value) ||
        __builtin_add_overflow(value, static_cast<Magnitude>(worth), &value)) {
      source.reject(number.location, "this integer is past the limit of 128 bits; write it as a float");
    }
  }
  return Literal::integer(value);
}

Literal real_of(const Token& number, const Source& source) {
  const char* const end = number.text.data() + number.text.size();
  if (double value = 0; std::from_chars(number.text.data(), end, value).ec == std::errc()) return Literal::real(value);
  // Just outside the range of f64, it rounds to 0 or to infinity.
  long double wide = 0;
  if (std::from_chars(number.text.data(), end, wide).ec != std::errc()) {
    source.reject(number.location, "this number is far outside the range of f64; write 0.0 or inf");
  }
  return Literal::real(static_cast<double>(wide));
}

}  // namespace

const Dialect& language_dialect() {
  static constexpr Dialect kDialect = {
      " -> ?? // << >> == != <= >= && || += ** ( ) [ ] { } < > , : ; = + - * / % & | ^ ! ~ ' ", kMends};
  return kDialect;
}

Literal value_of(const Token& number, const Source& source) {
  return number.kind == TokenKind::Integer ? integer_of(number, source) : real_of(number, source);
}

}  // namespace lanecast::frontend
