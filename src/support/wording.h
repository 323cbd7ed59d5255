#pragma once

// Pieces of error messages.

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "support/size_expr.h"

namespace lanecast {

/// "; did you mean 'weight'?" for the nearest candidate, or nothing where none is near.
std::string did_you_mean(std::string_view name, std::span<const std::string_view> candidates);

/// "1 argument", "2 arguments"
std::string counted(std::size_t count, std::string_view noun);

/// "[N, 3]"
std::string describe_shape(std::span<const SizeExpr> shape);

/// "x[i, j]" for a rank of 2.
std::string example_read(std::string_view tensor, std::size_t rank);

}  // namespace lanecast
