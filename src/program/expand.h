#pragma once

#include "program/program.h"

namespace lanecast::frontend {

/// The same program in the forms that a schedule takes:
/// - no element's own loop that may be long, unless it lies in another;
/// - no `ArgSort`, and a `Sort` only of tiles of up to `sort_tile_bytes`, as sort.h defines them;
/// - a scatter that keeps a `Max` or a `Min` has 32- or 64-bit integers and an initial tensor;
/// - one with a condition has a rank above 0, and the condition guards its value and subscripts.
/// Recurses as deep as the program.
Program expand_forms(Program program, std::int64_t sort_tile_bytes);

}  // namespace lanecast::frontend
