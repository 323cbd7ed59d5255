#pragma once

// Facts about scalar types. A value travels as its "bits": its bytes in memory, zero-extended to 64 bits.

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "lanecast/scalar_type.h"

namespace lanecast {

/// Holds every value of every integer type.
__extension__ using WideInt = __int128;

constexpr int byte_width(ScalarType type) { return static_cast<int>(size_of(type)); }
constexpr int bit_width(ScalarType type) { return byte_width(type) * 8; }
constexpr bool is_signed(ScalarType type) { return type >= ScalarType::I8 && type <= ScalarType::I64; }
constexpr bool is_unsigned(ScalarType type) { return type >= ScalarType::U8 && type <= ScalarType::U64; }
constexpr bool is_integer(ScalarType type) { return is_signed(type) || is_unsigned(type); }
constexpr bool is_float(ScalarType type) { return type >= ScalarType::F16; }
constexpr bool is_half(ScalarType type) { return type == ScalarType::F16 || type == ScalarType::BF16; }
/// 8- and 16-bit integers.
constexpr bool is_narrow(ScalarType type) { return is_integer(type) && bit_width(type) < 32; }

ScalarType signed_type(int bits);
ScalarType unsigned_type(int bits);

/// The limits of an integer type; 0 and 1 for `bool`.
WideInt lowest_value(ScalarType type);
WideInt highest_value(ScalarType type);

/// Wraps `value` into an integer type, or tests it for `bool`.
std::uint64_t integer_bits(ScalarType type, WideInt value);
WideInt integer_value(ScalarType type, std::uint64_t bits);

/// Rounds to nearest even, once.
std::uint64_t float_bits(ScalarType type, double value);
double float_value(ScalarType type, std::uint64_t bits);

/// The language's cast between any two types.
std::uint64_t convert_bits(ScalarType from, ScalarType to, std::uint64_t bits);

/// The shortest text that reads back as the same value, in any locale: "3", "true", "0.1", "-inf".
std::string format_scalar(ScalarType type, std::uint64_t bits);

/// Of a tensor with these extents, none of them negative. Nothing if that does not fit 64 bits.
std::optional<std::int64_t> count_bytes(ScalarType type, std::span<const std::int64_t> extents);

/// The language's `%`: it has the divisor's sign, and is 0 for a divisor of 0.
constexpr std::int64_t floor_mod(std::int64_t a, std::int64_t b) {
  if (b == 0 || b == -1) return 0;
  const std::int64_t rest = a % b;
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return a / b + (a % b > 0 ? 1 : 0); }
constexpr std::int64_t round_up(std::int64_t a, std::int64_t multiple) { return ceil_div(a, multiple) * multiple; }

}  // namespace lanecast
