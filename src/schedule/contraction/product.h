#pragma once

// A contraction seen as a matrix product: each of its axes belongs to the batch, the rows, the columns or the depth.

#include <optional>
#include <vector>

#include "schedule/contraction/span.h"
#include "schedule/planner.h"

namespace lanecast::schedule::contraction {

/// A leaf for a value that a schedule computes and binds. Those of one formula need different numbers.
Term stand_in(Terms& terms, int number, ScalarType type);
bool holds(Term term, Term leaf);

/// A part of the body that does not follow both the rows and the columns, and so is evaluated once for a tile.
struct Operand {
  Term value = nullptr;
  Term stand_in = nullptr;
};

struct Product {
  Span batch;
  Span rows;
  Span columns;
  Span depth;
  Reduction reduction = Reduction::Sum;
  Term body = nullptr;  ///< A formula of the operands' stand-ins.
  std::vector<Operand> left = {};
  std::vector<Operand> right = {};

  /// It is the sum of one left operand times one right one.
  bool is_dot() const;
};

/// Null if the body does not come apart along these axes.
std::optional<Product> product_over(Terms& terms, Term reduce, std::vector<Term> batch, std::vector<Term> rows,
                                    std::vector<Term> columns);
/// Chooses the rows and columns that give most reuse. If it can be, the last of `axes` is a column axis.
std::optional<Product> find_product(Terms& terms, Term reduce, const std::vector<Term>& axes);

/// The depth is never empty, and 32 bits number the positions of each span.
bool suits_tiles(Planner& planner, const Product& product);

}  // namespace lanecast::schedule::contraction
