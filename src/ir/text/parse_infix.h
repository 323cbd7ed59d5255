#pragma once

#include <algorithm>

#include "ir/text/syntax.h"
#include "ir/text/tokens.h"

namespace lanecast::ir::text {

/// Reads `operand()`s joined by the operators that are at least as tight as `loosest`. `join(infix, where, a, b)` gets
/// them in the operation's order.
template <typename ReadOperand, typename Join>
auto parse_infix(Tokens& tokens, const ReadOperand& operand, const Join& join, int loosest = kOr)
    -> decltype(operand()) {
  auto left = operand();
  bool compared = false;
  while (tokens.peek().kind == TokenKind::Symbol) {
    const auto infix = std::find_if(kInfixOperators.begin(), kInfixOperators.end(),
                                    [&](const Infix& candidate) { return tokens.at(candidate.text); });
    if (infix == kInfixOperators.end() || infix->precedence < loosest) break;
    const Location where = tokens.take().location;
    if (compared && infix->precedence == kComparison)
      tokens.reject(where, "comparisons do not chain; join them with &&");
    compared = infix->precedence == kComparison;
    const auto right = parse_infix(tokens, operand, join, infix->precedence + 1);
    left = infix->swaps ? join(*infix, where, right, left) : join(*infix, where, left, right);
  }
  return left;
}

}  // namespace lanecast::ir::text
