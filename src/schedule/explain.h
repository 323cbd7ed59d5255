#pragma once

#include <optional>
#include <span>

#include "lanecast/explain.h"
#include "program/program.h"
#include "schedule/choose/knobs.h"
#include "support/target.h"

namespace lanecast::schedule {

/// The launches that a call would run. `sizes` has the dynamic ones; for any that it lacks, the cost model's own guess
/// is taken. Recurses as `schedule` does.
Explanation explain(const frontend::Program& program, const Target& target, const Options& options = {},
                    std::span<const std::optional<std::int64_t>> sizes = {});

}  // namespace lanecast::schedule
