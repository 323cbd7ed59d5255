#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "lanecast/export.h"

namespace lanecast {

enum class ScalarType : std::uint8_t { Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64 };

/// The type as the language spells it: "f32".
LANECAST_API std::string_view name_of(ScalarType type);
LANECAST_API std::optional<ScalarType> parse_scalar_type(std::string_view name);

/// Bytes of one element in memory.
constexpr std::size_t size_of(ScalarType type) {
  using enum ScalarType;
  switch (type) {
    case Bool:
    case I8:
    case U8: return 1;
    case I16:
    case U16:
    case F16:
    case BF16: return 2;
    case I32:
    case U32:
    case F32: return 4;
    default: return 8;
  }
}

}  // namespace lanecast
