#include "support/scalar.h"

#include <array>
#include <bit>
#include <charconv>
#include <cmath>

#include "support/fail.h"

namespace lanecast {
namespace {

constexpr std::array<std::string_view, 13> kNames = {"bool", "i8",  "i16", "i32",  "i64", "u8", "u16",
                                                     "u32",  "u64", "f16", "bf16", "f32", "f64"};

constexpr std::uint32_t kF32Infinity = 0x7F800000;

std::uint32_t round_to_f16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t sign = (bits >> 16) & 0x8000;
  const std::uint32_t magnitude = bits & 0x7FFFFFFF;
  if (magnitude > kF32Infinity) return sign | 0x7E00;
  if (std::abs(value) >= 65520.0F) return sign | 0x7C00;
  if (std::abs(value) < 0x1p-14F) {
    // One ulp of 0.5 is an f16 subnormal's step, so the addition does the rounding.
    return sign | (std::bit_cast<std::uint32_t>(std::abs(value) + 0.5F) - std::bit_cast<std::uint32_t>(0.5F));
  }
  const std::uint32_t rebiased = magnitude - ((127 - 15) << 23);
  return sign | ((rebiased + 0xFFF + ((rebiased >> 13) & 1)) >> 13);
}

float widen_f16(std::uint32_t bits) {
  const std::uint32_t sign = (bits & 0x8000) << 16;
  const std::uint32_t magnitude = bits & 0x7FFF;
  if (magnitude >= 0x7C00) return std::bit_cast<float>(sign | kF32Infinity | (magnitude << 13));
  if (magnitude < 0x400) return static_cast<float>(magnitude) * (sign != 0 ? -0x1p-24F : 0x1p-24F);
  return std::bit_cast<float>(sign | ((magnitude << 13) + ((127 - 15) << 23)));
}

std::uint32_t round_to_bf16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  if (std::isnan(value)) return (bits >> 16) | 0x40;
  return (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16;
}

/// Of the two `f32` around an inexact value, the odd one. It rounds to 16 bits as the value itself does.
template <typename Number>
float round_to_odd(Number value) {
  const auto nearest = static_cast<float>(value);
  if (!std::isfinite(nearest) || (std::bit_cast<std::uint32_t>(nearest) & 1) != 0) return nearest;
  const auto kept = static_cast<Number>(nearest);
  return kept == value ? nearest : std::nextafter(nearest, kept < value ? HUGE_VALF : -HUGE_VALF);
}

WideInt saturate(ScalarType type, double value) {
  if (std::isnan(value)) return 0;
  if (value <= static_cast<double>(lowest_value(type))) return lowest_value(type);
  if (value >= static_cast<double>(highest_value(type))) return highest_value(type);
  return static_cast<WideInt>(value);
}

template <typename Number>
std::string shortest_text(Number value) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

std::string shortest_text_of_half(ScalarType type, std::uint64_t bits) {
  const double exact = float_value(type, bits);
  for (int digits = 1; digits < 9 && std::isfinite(exact); ++digits) {
    const std::string text = fmt::format("{:.{}g}", exact, digits);
    double rounded = 0;
    std::from_chars(text.data(), text.data() + text.size(), rounded);
    if (float_bits(type, rounded) == bits) return shortest_text(rounded);
  }
  return shortest_text(exact);
}

ScalarType type_of_width(ScalarType narrowest, int bits) {
  if (bits != 8 && bits != 16 && bits != 32 && bits != 64) bug("no integer type has {} bits", bits);
  return static_cast<ScalarType>(static_cast<int>(narrowest) + std::countr_zero(static_cast<unsigned>(bits / 8)));
}

}  // namespace

std::string_view name_of(ScalarType type) { return kNames.at(static_cast<std::size_t>(type)); }

std::optional<ScalarType> parse_scalar_type(std::string_view name) {
  for (std::size_t i = 0; i < kNames.size(); ++i) {
    if (kNames[i] == name) return static_cast<ScalarType>(i);
  }
  return std::nullopt;
}

ScalarType signed_type(int bits) { return type_of_width(ScalarType::I8, bits); }
ScalarType unsigned_type(int bits) { return type_of_width(ScalarType::U8, bits); }

WideInt lowest_value(ScalarType type) { return is_signed(type) ? -(WideInt{1} << (bit_width(type) - 1)) : 0; }

WideInt highest_value(ScalarType type) {
  if (type == ScalarType::Bool) return 1;
  return (WideInt{1} << (bit_width(type) - (is_signed(type) ? 1 : 0))) - 1;
}

std::uint64_t integer_bits(ScalarType type, WideInt value) {
  if (type == ScalarType::Bool) return value != 0 ? 1 : 0;
  return static_cast<std::uint64_t>(value) & (UINT64_MAX >> (64 - bit_width(type)));
}

WideInt integer_value(ScalarType type, std::uint64_t bits) {
  const int unused = 64 - bit_width(type);
  if (is_signed(type)) return static_cast<std::int64_t>(bits << unused) >> unused;
  return integer_bits(type, bits << unused >> unused);
}

std::uint64_t float_bits(ScalarType type, double value) {
  switch (type) {
    case ScalarType::F16: return round_to_f16(round_to_odd(value));
    case ScalarType::BF16: return round_to_bf16(round_to_odd(value));
    case ScalarType::F32: return std::bit_cast<std::uint32_t>(static_cast<float>(value));
    case ScalarType::F64: return std::bit_cast<std::uint64_t>(value);
    default: bug("{} is not a float type", name_of(type));
  }
}

double float_value(ScalarType type, std::uint64_t bits) {
  const auto low = static_cast<std::uint32_t>(bits);
  switch (type) {
    case ScalarType::F16: return widen_f16(low);
    case ScalarType::BF16: return std::bit_cast<float>(low << 16);
    case ScalarType::F32: return std::bit_cast<float>(low);
    case ScalarType::F64: return std::bit_cast<double>(bits);
    default: bug("{} is not a float type", name_of(type));
  }
}

std::uint64_t convert_bits(ScalarType from, ScalarType to, std::uint64_t bits) {
  if (is_float(from)) {
    if (from == to) return bits;
    const double value = float_value(from, bits);
    if (is_float(to)) return float_bits(to, value);
    if (to == ScalarType::Bool) return value != 0 ? 1 : 0;
    return integer_bits(to, saturate(to, value));
  }
  const WideInt value = integer_value(from, bits);
  if (!is_float(to)) return integer_bits(to, value);
  // Going to f32 through f64 would round twice.
  if (to == ScalarType::F64) return float_bits(to, static_cast<double>(value));
  return float_bits(to, to == ScalarType::F32 ? static_cast<float>(value) : round_to_odd(value));
}

std::optional<std::int64_t> count_bytes(ScalarType type, std::span<const std::int64_t> extents) {
  auto total = static_cast<std::int64_t>(size_of(type));
  bool overflowed = false;
  for (const std::int64_t extent : extents) {
    if (extent == 0) return 0;
    overflowed |= __builtin_mul_overflow(total, extent, &total);
  }
  return overflowed ? std::nullopt : std::optional(total);
}

std::string format_scalar(ScalarType type, std::uint64_t bits) {
  if (type == ScalarType::Bool) return integer_value(type, bits) != 0 ? "true" : "false";
  if (is_signed(type)) return std::to_string(static_cast<std::int64_t>(integer_value(type, bits)));
  if (is_unsigned(type)) return std::to_string(integer_bits(type, bits));
  const double value = float_value(type, bits);
  if (std::isnan(value)) return "nan";
  if (type == ScalarType::F64) return shortest_text(value);
  if (type == ScalarType::F32) return shortest_text(static_cast<float>(value));
  return shortest_text_of_half(type, bits);
}

}  // namespace lanecast
