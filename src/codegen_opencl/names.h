#pragma once

#include <string>
#include <string_view>
#include <unordered_map>

namespace lanecast::codegen_opencl {

/// Hands out identifiers that stay close to the user's names, and mean nothing else to any OpenCL compiler.
/// None starts with "lc_", which is kept for helper functions.
class Names {
 public:
  std::string fresh(std::string_view hint);

 private:
  std::unordered_map<std::string, int> last_suffix_;  ///< Has every name given so far.
};

}  // namespace lanecast::codegen_opencl
