#pragma once

// Matrix units take their operands as plain 16-byte copies from memory. An operand that is anything else, being
// computed, misaligned or strided, is first stored in that form.

#include <optional>
#include <string>

#include "schedule/contraction/product.h"

namespace lanecast::schedule::contraction {

/// Whether `element` holds every value of `term` exactly.
bool is_exact_in(Term term, ScalarType element);

struct CopySource {
  Span side;
  Span depth;
  bool along_depth = true;  ///< The direction of the 16-byte pieces.
  /// A `Load`. Where its predicate is false, and past the spans' ends, the operand is 0.
  Term load = nullptr;
};

/// The same axes, with one that divides into pieces last, if there is one.
Span order_for_copies(Terms& terms, const Span& depth, ScalarType element);

bool can_copy(Planner& planner, Term operand, const Span& batch, const Span& side, const Span& depth,
              ScalarType element);
CopySource plan_copies(Planner& planner, const std::string& role, Term operand, const Span& batch, const Span& side,
                       const Span& depth, ScalarType element);

}  // namespace lanecast::schedule::contraction
