#pragma once

#include "frontend/syntax.h"

namespace lanecast::frontend {

/// What a text holds. A bare signature gives one kernel with no body; a list of extents, one with that output's shape.
enum class Grammar : std::uint8_t { File, Signature, Extents };

/// Recurses as deep as the expressions: see `run_on_deep_stack`.
syntax::File parse_syntax(Source source, Grammar grammar);

}  // namespace lanecast::frontend
