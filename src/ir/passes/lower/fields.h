#pragma once

// Finds the field of a word that an integer was taken from, behind the shifts, masks and casts that took it.

#include <optional>

#include "ir/expr.h"

namespace lanecast::ir {

constexpr int kWidestField = 8;

/// A value whose lowest bits are those of `word` from `first` on.
struct Field {
  Expr word;
  int first = 0;
  int width = 32;
  bool is_whole = true;  ///< Its other bits are 0.
};

/// A narrow field plus a constant.
struct FieldNumber {
  Field field;
  WideInt offset = 0;
  bool is_signed = false;
};

/// Null unless the scalar is one.
std::optional<FieldNumber> number_of(Expr value);

}  // namespace lanecast::ir
