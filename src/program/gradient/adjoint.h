#pragma once

#include <span>

#include "program/rewriter.h"

namespace lanecast::frontend {

/// One share of the gradient that comes to a node or a tensor: a function of its indices.
struct Adjoint {
  Formula value;
  /// It is 0 unless all of these hold, whatever `value` is there. Each guards those after it.
  Formulas guards = {};
  /// It is yet to be summed over these. Waiting lets a read add all its terms in one sum, as a product does.
  Indices pending = {};
  /// A 0 may stand for "not used", and so must stay 0 against an infinite slope.
  bool is_sparse = false;

  Adjoint with(Formula other) const { return {other, guards, pending, is_sparse}; }
  Adjoint only_if(Formula condition) const;
  /// `value` where the guards hold, and 0 elsewhere.
  Formula masked() const;
};

/// The type that a float's gradient is computed in.
constexpr ScalarType gradient_type(ScalarType type) { return type == ScalarType::F64 ? type : ScalarType::F32; }

/// Whether each has an index that the other lacks, so that a sum of their products runs on tiles.
bool are_matrix_factors(Rewriter& rewriter, Formula a, Formula b);

/// With nothing pending.
Adjoint summed(Rewriter& rewriter, const Adjoint& adjoint);
/// The total of one or more.
Adjoint merged(Rewriter& rewriter, std::span<const Adjoint> shares);
/// `adjoint`, with nothing pending, times a slope.
Adjoint scaled(Rewriter& rewriter, const Adjoint& adjoint, Formula slope);

/// The gradient that a read hands to its tensor, as a function of that tensor's `axes`. It is a gather wherever the
/// subscripts can be solved for the reader's indices, and otherwise a scatter.
Adjoint transposed(Rewriter& rewriter, Formula read, const Adjoint& adjoint, const Indices& axes);

/// What a node hands to one of its operands. The adjoint has nothing pending, unless the node `passes_sums_on`.
std::optional<Adjoint> operand_adjoint(Rewriter& rewriter, Formula node, std::size_t place, const Adjoint& adjoint);
bool passes_sums_on(Formula node);

/// Whether adding to a `max` or `min` in that tensor leaves all the `results` as they are, as in a softmax. Its
/// gradient is then 0, and computing it would cost passes over the data and give only rounding errors.
bool cancels_out(Rewriter& rewriter, Formula extreme, TensorId within, std::span<const TensorId> results);

}  // namespace lanecast::frontend
