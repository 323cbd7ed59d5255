#pragma once

// Matrix units take an `f32` operand as the sum of a high and a low `bf16`, which keep 16 of its bits at any magnitude.

#include <array>

#include "schedule/graph/graph.h"

namespace lanecast::schedule {

/// From this depth on, the parts lose less than an `f32` sum's own rounding may.
constexpr WideInt kLeastSplitDepth = 128;
/// A little under 1. Times this and cut to fewer bits, a number leaves a remainder that is not 0.
constexpr double kJustUnderOne = 1 - 0x1p-16;

/// It is exact in `f16` or in `bf16`.
bool is_narrow(Graph& graph, Term operand);

/// For where the other operand is in parts too, and the two low ones do not meet. An infinity goes to the low part, and
/// leaves its sign in the high one, so that it meets no 0 that the product as written would not.
std::array<Term, 2> parts_of(Graph& graph, Term operand);
/// For where the other operand is whole. Both parts have this one's sign, so an infinity there makes no NaN.
std::array<Term, 2> parts_of_one_sign(Graph& graph, Term operand);

}  // namespace lanecast::schedule
