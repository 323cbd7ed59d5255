#pragma once

#include "program/program.h"

namespace lanecast::frontend {

/// A system resets a GPU on which one launch runs too long. So each element's own loop, unless it is surely short,
/// becomes a loop over tensors that takes a stretch of its steps at a time, or one step if that holds a long reduction.
/// Recurses as deep as the program.
Program cut_long_loops(Program program);

}  // namespace lanecast::frontend
