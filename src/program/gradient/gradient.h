#pragma once

// Reverse-mode differentiation, as a transformation that adds tensors to a program.

#include <span>
#include <vector>

#include "program/builder.h"

namespace lanecast::frontend {

/// A float tensor, and the gradient that comes to it from outside: a tensor of its shape, or else ones.
struct GradientSeed {
  TensorId of = 0;
  std::optional<TensorId> gradient = {};
};

/// For each float tensor of `variables`, a tensor of its shape that holds its gradient, in `f64` for `f64` and
/// otherwise in `f32`. Recurses as deep as the program.
std::vector<TensorId> differentiate(Builder& builder, std::span<const GradientSeed> seeds,
                                    std::span<const TensorId> variables);

}  // namespace lanecast::frontend
