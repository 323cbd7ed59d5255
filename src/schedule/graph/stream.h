#pragma once

// Reductions along the rows of products, made as one with a tuple for its state, so that the products' cells are never
// stored. Attention is one: its keys are the columns, and one field is itself a product, of weights and values.

#include <optional>
#include <vector>

#include "schedule/graph/product.h"

namespace lanecast::schedule {

/// The pivot of `Exponential`'s law. Fields that are proportional to `power` shrink whenever `top` grows.
struct RunningMax {
  Term top = nullptr;    ///< The placeholder for the row's most of `logit` where `mask` holds.
  Term power = nullptr;  ///< The placeholder for 2^(`rate` × (`logit` - `top`) - `headroom`), or 0 where it does not.
  Term logit = nullptr;
  Term mask = nullptr;
  Term rate = nullptr;  ///< Positive, and the same for all rows.
  /// Enough that a sum of powers times values cannot overflow, where the same with normalised weights would not.
  int headroom = 0;
  bool is_read = false;  ///< The writes use the top itself, which must then keep a NaN.
};

struct Field {
  Term result = nullptr;  ///< A placeholder.
  Reduction reduction = Reduction::Sum;
  Term body = nullptr;  ///< A formula of the scores' results and `power`; for a weighted sum, the weight.
  bool follows_top = false;
};

struct Stream {
  std::vector<Product> scores = {};  ///< They share their batch, rows and columns, which are the keys.
  std::optional<RunningMax> softmax = {};
  std::vector<Field> statistics = {};
  std::optional<Field> weighted = {};
  Product values = {};             ///< Of the weights, which are its left operand. It has no column axes without them.
  std::optional<Field> twin = {};  ///< A second weighted sum, with the same columns.
  Term twin_value = nullptr;
  std::vector<Write> writes = {};  ///< Formulas of the fields' results.

  const AxisGroup& batch() const { return scores[0].batch; }
  const AxisGroup& rows() const { return scores[0].rows; }
  const AxisGroup& keys() const { return scores[0].columns; }
  /// The statistics, and then the weighted sums.
  std::vector<Field> fields() const;
  std::vector<Field> weighted_sums() const;
  /// What each of those weighs.
  std::vector<Term> weighted_values() const;
  /// The field's body is `power`, perhaps rounded, and so 0 wherever the mask does not hold.
  bool is_bare_power(const Field& field) const;
};

/// Null unless the writes, at `axes`, are formulas of such reductions, with their products written out.
std::optional<Stream> find_stream(Graph& graph, const Target& target, const std::vector<Term>& axes,
                                  const std::vector<Write>& writes);

}  // namespace lanecast::schedule
