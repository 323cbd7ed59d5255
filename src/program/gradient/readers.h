#pragma once

// Changes to what comes to a read, ahead of its transposition, that keep the gradient's work near the program's.

#include "program/gradient/adjoint.h"

namespace lanecast::frontend {

/// Where the read is of a window, each element has several readers, and would make all their reductions again. So
/// those become tensors.
Adjoint with_reductions_stored(Rewriter& rewriter, Formula read, const Adjoint& adjoint);

/// A read at subscripts from data needs a scatter, which cannot run over an extent that varies. So an index such as
/// `j < i` is replaced, in both, by one that runs as far as `j` ever does, and a guard.
void fix_varying_extents(Rewriter& rewriter, Formula& read, Adjoint& adjoint);

}  // namespace lanecast::frontend
