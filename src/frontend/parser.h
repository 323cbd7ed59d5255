#pragma once

#include "frontend/syntax.h"

namespace lanecast::frontend {

/// Recurses as deep as the expressions: see `run_on_deep_stack`.
syntax::File parse_syntax(Source source);

}  // namespace lanecast::frontend
