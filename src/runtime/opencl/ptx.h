#pragma once

// Edits to the PTX that NVIDIA's OpenCL gives as a program's binary.

#include <string>
#include <string_view>

namespace lanecast::runtime::opencl {

/// Changes a program's `.target sm_90` to `sm_90a`, and uncovers the instructions that were hidden from the first
/// build behind the comment `//sm_90a `.
std::string retarget_ptx(std::string ptx);

/// Where a branch has shown `x` to be a constant, the assembler takes `~x & y` for `x & y`, and likewise with `|` and
/// `^`. This spells each such `not` as `-1 - x`. In the source it would not last, as the compiler makes `not` of that.
std::string mend_complements(std::string_view ptx);

}  // namespace lanecast::runtime::opencl
