#pragma once

// What the schedule makes of a kernel, for people who want it faster.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "lanecast/export.h"
#include "lanecast/scalar_type.h"

namespace lanecast {

struct Explanation {
  struct Stored {
    std::string name;
    ScalarType type = ScalarType::F32;
    std::vector<std::int64_t> shape;
    std::int64_t bytes = 0;
    bool is_output = false;
  };

  struct Launch {
    std::string name;
    std::string kind;                     ///< Such as "map", "reduction", "product" or "loop".
    std::vector<std::string> statements;  ///< The tensors whose formulas it computes, stored or not.
    std::vector<Stored> stores;
    std::int64_t workgroups = 0;
    int threads = 0;
    /// It runs this many times, once for each slab of a table. The figures below are for all of them.
    std::int64_t slabs = 1;
    std::int64_t bytes = 0;
    std::int64_t operations = 0;
    double seconds = 0;  ///< An estimate.
    /// For a product or a stream: how many times matrix units go over it. 0 is ordinary arithmetic.
    std::optional<int> matrix_passes;
    std::string note;  ///< Why that is not once, and the mend.
    /// In a loop: how often it runs, or at most. The figures above are for one of those steps.
    std::int64_t steps = 1;
    bool may_stop_early = false;
  };

  std::string kernel;
  std::string target;
  std::map<std::string, std::int64_t> sizes;  ///< The values of the dynamic sizes that the figures are for.
  std::vector<Launch> launches;
  std::int64_t scratch_bytes = 0;  ///< The most that is in use at once.
  double seconds = 0;
};

LANECAST_API std::string to_string(const Explanation& explanation);
LANECAST_API std::string to_json(const Explanation& explanation);

}  // namespace lanecast
