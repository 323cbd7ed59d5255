#pragma once

#include <string>

namespace lanecast::runtime {

// SPIR-V numbers every result, so code that repeats has no bytes that do. With each operand replaced by its difference
// from that of the last instruction of the same kind and length, it compresses to under half the size.
// The two undo each other on any bytes.
void take_spirv_deltas(std::string& code);
void restore_spirv_from_deltas(std::string& code);

}  // namespace lanecast::runtime
