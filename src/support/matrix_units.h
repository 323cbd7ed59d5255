#pragma once

// The sizes that matrix units work in.

#include <cstdint>

#include "support/scalar.h"
#include "support/target.h"

namespace lanecast {

/// Four neighbouring threads share their rows, and of every eight columns each has two neighbours.
constexpr int kRowTeam = 4;
constexpr int kCellPair = 2;
constexpr int kColumnBlock = kRowTeam * kCellPair;

constexpr int kCopyBytes = 16;
constexpr int kLineBytes = 128;
constexpr int kSwizzledLines = 8;

/// Background products: the threads and rows of one, and its most columns.
constexpr int kBackgroundTeam = 128;
constexpr int kBackgroundRows = 64;
constexpr int kBackgroundColumns = 256;

/// Boxes: the words of a tensor's map and of a signal, and the most lines in one.
constexpr int kMapWords = 32;
constexpr int kSignalWords = 2;
constexpr int kMostBoxLines = 256;

constexpr int elements_in(int bytes, ScalarType element) { return bytes / static_cast<int>(size_of(element)); }
constexpr ScalarType cell_type(ScalarType element) {
  if (element == ScalarType::F64) return element;
  return is_float(element) ? ScalarType::F32 : ScalarType::I32;
}

/// Whether the code that sets an operand's cells rounds them to nearest. SPIR-V cannot ask that for `bf16`, and NVIDIA
/// truncates.
inline bool packs_to_nearest(const Target& target, ScalarType element) {
  return target.format != CodeFormat::SpirV || (element == ScalarType::F16 && target.exact_f16_conversion);
}

/// Whether `MulSubF16` or `MulSubBf16` serves this type. They must round once, which only NVIDIA's are known to do.
inline bool computes_in_pairs(const Target& target, ScalarType half) {
  if (target.format == CodeFormat::OpenClC)
    return is_half(half) && target.quirks.inline_ptx >= kFirstPtxWithPackedConversion;
  return half == ScalarType::F16 && target.known_matrix_layout && target.float16 && target.exact_f16_conversion;
}

constexpr int digits_of_half(ScalarType half) { return half == ScalarType::F16 ? 11 : 8; }

/// The shared memory that a workgroup needs to `Pack` and `Unpack` matrices of this shape.
inline std::int64_t exchange_bytes(const Target& target, int threads, int rows, int columns) {
  constexpr std::int64_t kAccumulatorAndLeftBytes = 4 + 2;
  if (target.known_matrix_layout) return 0;
  return threads / target.subgroup_size * kAccumulatorAndLeftBytes * rows * columns;
}

}  // namespace lanecast
