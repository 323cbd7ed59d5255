#pragma once

// Matrix units take an `f32` operand as the sum of a high and a low `bf16`, which keep 16 of its bits at any magnitude.

#include <optional>
#include <vector>

#include "schedule/graph/graph.h"

namespace lanecast::schedule {

/// From this depth on, the parts lose less than an `f32` sum's own rounding may.
constexpr WideInt kLeastSplitDepth = 128;
/// A little under 1. Times this and cut to fewer bits, a number leaves a remainder that is not 0.
constexpr double kJustUnderOne = 1 - 0x1p-16;
/// Cuts an `f32` to the digits of an `f16`.
constexpr std::uint32_t kHalfDigitsMask = 0xFFFFE000;

/// It is exact in `f16` or in `bf16`.
bool is_narrow(Graph& graph, Term operand);

/// It is an integer times a scale, and `half` holds both. Some targets compute such weights in pairs.
bool is_scaled_integer(Graph& graph, Term operand, ScalarType half);

/// 1 if it is exact in `bf16`, and else 2.
int count_parts(Graph& graph, Term operand);
/// The operand itself if `own` is 1, and else its two parts, to suit another operand that has `other` parts.
std::vector<Term> parts_of(Graph& graph, Term operand, int own, int other);

/// One is an `f16`, and the other is the sum of two, to 21 bits, wherever it does not overflow, as quantised weights
/// are.
bool suits_half_parts(Graph& graph, Term left, Term right);
/// The same in `bf16`, where the target computes such weights in pairs.
bool suits_bf16_pairs(Graph& graph, const Target& target, Term left, Term right);
/// Those two, to be rounded. An overflow, or an infinity that meets them, leaves the sum infinite or NaN.
std::vector<Term> half_parts(Graph& graph, Term operand, ScalarType half, bool in_vectors);

/// If `sum` will take `operand` in parts on this target, how many parts its other operand has.
std::optional<int> parts_beside(Graph& graph, const Target& target, Term sum, Term operand);
/// Writes of a stage's two parts, in place of its own.
std::vector<Write> write_parts(Graph& graph, StageId id, int other);
/// The operand that a `Read` of that stage becomes.
Term read_parts(Terms& terms, const std::vector<Write>& parts, Term read);

}  // namespace lanecast::schedule
