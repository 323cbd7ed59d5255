#pragma once

// A contraction seen as a matrix product: each of its axes belongs to the batch, the rows, the columns or the depth.

#include <optional>
#include <vector>

#include "schedule/graph/factors.h"
#include "schedule/graph/graph.h"

namespace lanecast::schedule {

/// Axes numbered as one, the last fastest.
struct AxisGroup {
  std::vector<Term> axes = {};
  Term size = nullptr;
};

AxisGroup group_axes(Terms& terms, std::vector<Term> axes);

/// A part of the body that does not follow both the rows and the columns, and so is evaluated once for a tile.
struct Operand {
  Term value = nullptr;
  Term placeholder = nullptr;
};

struct Product {
  AxisGroup batch;
  AxisGroup rows;
  AxisGroup columns;
  AxisGroup depth;
  Reduction reduction = Reduction::Sum;
  Term body = nullptr;  ///< A formula of the operands' placeholders.
  std::vector<Operand> left = {};
  std::vector<Operand> right = {};
  Term result = nullptr;     ///< The placeholder for the reduction of `body`.
  Term value = nullptr;      ///< The contraction as it was written, as a formula of `result`.
  bool is_repaired = false;  ///< As its stage may be.

  /// A second dot product, which has another operand on one side.
  struct Twin {
    bool is_right = false;
    Term operand = nullptr;
    Term result = nullptr;
  };
  std::optional<Twin> twin = {};
  TermMap values = {};  ///< For each `Reduce` that it was found in, a formula of the results.

  std::vector<Term> results() const { return twin ? std::vector{result, twin->result} : std::vector{result}; }
  /// It is the sum of one left operand times one right one.
  bool is_dot() const;
  /// With its rows and columns swapped.
  Product transposed() const;
  /// The typical count of rows times columns, over the whole batch.
  double cells() const;
};

/// The typical count of its rows or of its columns, whichever is less; 0 if it is no product.
double shorter_side(Term reduce);
/// Whether a `Reduce` of `Read`s is a contraction: two of its reads each stay the same along a long axis that
/// the other follows.
bool is_contraction(Term reduce);
/// It is one, or has just a few rows but goes straight to the target's matrix units.
bool suits_product(Graph& graph, const Target& target, Term reduce);
/// It is a long operand times a vector, both as matrix units take them. A stream may have it for scores of one row.
bool is_one_row_product(Graph& graph, const Target& target, Term reduce);
bool suits_matrix_units(Graph& graph, const Target& target, Term left, Term right);
/// Whether the factors can be multiplied in any order, and `count` such terms summed, with no overflow or underflow.
bool can_regroup(Graph& graph, const std::vector<Factor>& factors, Term count);

/// Null if the body does not come apart along these axes.
std::optional<Product> product_over(Graph& graph, const Target& target, Term reduce, std::vector<Term> batch,
                                    std::vector<Term> rows, std::vector<Term> columns);
/// Chooses the rows and columns that give most reuse. If it can be, the last of `axes` is a column axis.
std::optional<Product> find_product(Graph& graph, const Target& target, Term reduce, const std::vector<Term>& axes);

/// The one product that the writes hold, or the two that are twins.
std::optional<Product> product_in(Graph& graph, const Target& target, const std::vector<Term>& axes,
                                  const std::vector<Write>& writes);

/// The depth is never empty, and 32 bits number the positions of each group of axes.
bool suits_tiles(Graph& graph, const Product& product);

/// Whether `element` holds every value of a product's operand exactly.
bool is_exact_in(Graph& graph, Term operand, ScalarType element);

}  // namespace lanecast::schedule
