#pragma once

// A contraction seen as a matrix product: each of its axes belongs to the batch, the rows, the columns or the depth.

#include <optional>
#include <string>
#include <vector>

#include "schedule/planner.h"

namespace lanecast::schedule::contraction {

/// Axes numbered as one, the last fastest.
struct Span {
  std::vector<Term> axes = {};
  Term size = nullptr;
};

Span span_of(Terms& terms, std::vector<Term> axes);
/// Adds the value of each of the span's axes at `position` to `axes`.
void locate(Terms& terms, const Span& span, Term position, TermMap& axes);
std::vector<Term> joined(std::vector<Term> first, const std::vector<Term>& second);

/// A leaf for a value that a schedule computes and binds. Those of one formula need different numbers.
Term stand_in(Terms& terms, int number, ScalarType type);
bool holds(Term term, Term leaf);
Term replace(Terms& terms, Term term, TermMap replacements);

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

/// The operands of nested multiplications, where a divisor counts as its reciprocal.
std::vector<Term> factors_of(Terms& terms, Term term);
Term product_of(Terms& terms, ScalarType type, const std::vector<Term>& factors);
/// Moves what stays the same throughout a sum of products out of it.
Term factor_out(Terms& terms, Term reduce);

/// Null if the body does not come apart along these axes.
std::optional<Product> product_over(Terms& terms, Term reduce, std::vector<Term> batch, std::vector<Term> rows,
                                    std::vector<Term> columns);
/// Chooses the rows and columns that give most reuse. If it can be, the last of `axes` is a column axis.
std::optional<Product> find_product(Terms& terms, Term reduce, const std::vector<Term>& axes);

/// The depth is never empty, and 32 bits number the positions of each span.
bool suits_tiles(Planner& planner, const Product& product);

/// Whether neighbours in memory are rather neighbours along `depth` than along `side`.
bool lies_along_depth(Graph& graph, Term operand, const Span& side, const Span& depth);
/// Whether each run of `lanes` positions of `span` is one aligned piece of memory for this `Load`.
bool loads_whole_runs(Planner& planner, Term load, const Span& span, int lanes);

/// Whether the target can hold a scratch over `axes`. Dynamic sizes that it cannot are left to a later variant.
bool can_store(const Planner& planner, const std::vector<Term>& axes, ScalarType type);
/// Launches a nest that stores `value` over `axes`, and gives the `Read` of it there.
Term store_scratch(Planner& planner, const std::string& role, const std::vector<Term>& axes, Term value);
/// Those of the span's axes that `term` follows.
std::vector<Term> followed_by(Term term, const Span& span);

}  // namespace lanecast::schedule::contraction
