#pragma once

#include <vector>

#include "codegen_spirv/values.h"
#include "support/code.h"

namespace lanecast::codegen_spirv {

/// Declares the block of arguments and binds the kernel's constants. Gives each buffer's `u64` address, if they are
/// passed by address.
std::vector<Id> read_arguments(Builder& builder, Values& values, const ir::Kernel& kernel,
                               const ArgumentLayout& layout);

/// A structure for a buffer or for push constants, with its members at these offsets.
Id block_type(Builder& builder, const Words& members, const Words& offsets);

void bind_descriptor(Builder& builder, Id variable, std::size_t binding);

}  // namespace lanecast::codegen_spirv
