#pragma once

#include <string>
#include <vector>

#include "schedule/graph.h"

namespace lanecast::schedule {

/// Sets a stage's element. Its subscripts are axes of the group, except in a scatter.
struct Write {
  StageId stage = 0;
  std::vector<Term> subscripts;
  Term value = nullptr;
};

enum class Pattern : std::uint8_t {
  Nest,         ///< A map, with any reductions in it.
  Contraction,  ///< One write, holding one `Reduce` over all the group's axes whose operands have reuse.
  Streamed,     ///< One write, as `claim_streamed` gave it.
  Scan,         ///< Holds one `Scan`, along one of the group's axes.
  Scatter,
};

/// Stages fused into one loop nest. The reads left in it are of inputs, tables and earlier groups' writes.
struct Group {
  std::string name;
  Pattern pattern = Pattern::Nest;
  std::vector<Term> axes = {};
  std::vector<Write> writes = {};
};

}  // namespace lanecast::schedule
