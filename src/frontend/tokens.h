#pragma once

#include "frontend/literal.h"
#include "support/lexer.h"

namespace lanecast::frontend {

const Dialect& language_dialect();

/// Of an `Integer` or a `Float`.
Literal value_of(const Token& number, const Source& source);

}  // namespace lanecast::frontend
