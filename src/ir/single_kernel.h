#pragma once

// The simplest module: one launch of one kernel, whose parameters are the signature's own.

#include "ir/module.h"

namespace lanecast::ir {

/// An empty kernel. Its buffers are the input tensors, then the outputs; its constants are the scalars, then each
/// dynamic size as an `i32`.
Kernel kernel_of(const Signature& signature, Pool& pool);

/// Launches one workgroup of kernel 0, which is that kernel, if the sizes fit `i32`.
Variant variant_of(const Signature& signature);

}  // namespace lanecast::ir
