#pragma once

#include "frontend/syntax.h"

namespace lanecast::frontend {

/// Appends the kernel that `vjp` describes.
void add_vjp_kernel(syntax::File& file, int kernel);

}  // namespace lanecast::frontend
