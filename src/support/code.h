#pragma once

// Device code, and how its arguments reach it.

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "support/plan.h"
#include "support/target.h"

namespace lanecast {

/// A constant is passed as its bits in 8 bytes if its type is that wide, and otherwise zero-extended to 4.
///
/// OpenCL: the buffers, then the constants, are the kernel's arguments. If `spilled`, one more buffer that
/// holds the block takes the constants' place.
///
/// Vulkan: the block is the push constants. If `by_address` it starts with the buffers' addresses; otherwise
/// buffer n is binding n of set 0. If `spilled`, the block lies in a buffer, whose address is the only push
/// constant or, without addresses, which is bound after the others.
struct ArgumentLayout {
  bool by_address = false;
  bool spilled = false;
  std::vector<std::uint32_t> constant_offsets;
  std::vector<std::uint32_t> constant_bytes;
  std::uint32_t block_bytes = 0;
};

ArgumentLayout lay_out_arguments(std::size_t buffers, const std::vector<ScalarType>& constants, const Target& target);

struct KernelCode {
  std::string entry;  ///< An ASCII identifier, unique in its executable.
  std::string code;   ///< A whole OpenCL C program, or the bytes of a SPIR-V module.
  std::array<int, 3> workgroup = {1, 1, 1};
  std::vector<bool> writes;  ///< For each buffer.
  ArgumentLayout arguments;
  /// If not 0, the code needs full subgroups of exactly this size.
  int subgroup_size = 0;
  /// The code needs `Quirks::ptx_retarget`.
  bool needs_ptx_retarget = false;
};

struct Executable {
  CodeFormat format = CodeFormat::OpenClC;
  Plan plan;
  std::vector<KernelCode> kernels;
};

}  // namespace lanecast
