#include "schedule/contraction/stream_mask.h"

#include <array>

namespace lanecast::schedule::contraction {
namespace {

/// A term that is negative exactly where `condition` holds, or null.
Term negative_where(Terms& terms, Term condition) {
  constexpr WideInt kFarFromWrapping = WideInt{1} << 60;
  const bool is_negated = is_op(condition, Op::Not);
  const Term less = is_negated ? condition->operands[0] : condition;
  if (!is_op(less, Op::Less) || less->has_check) return nullptr;
  for (Term side : less->operands) {
    if (side->type != ScalarType::I64 || side->low < -kFarFromWrapping || side->high > kFarFromWrapping) return nullptr;
  }
  const Term difference = terms.sub(less->operands[0], less->operands[1]);
  return is_negated ? terms.sub(terms.number(-1), difference) : difference;
}

}  // namespace

KeyRange key_range_of(Terms& terms, Term mask, const Span& rows, Term key) {
  constexpr std::size_t kMostConditions = 8;
  KeyRange range;
  std::vector<Term> conditions = {mask};
  for (std::size_t n = 0; n < conditions.size(); ++n) {
    const Term condition = conditions[n];
    if (is_constant(condition, 1)) continue;
    if (is_op(condition, Op::And) && conditions.size() < kMostConditions) {
      conditions.insert(conditions.end(), condition->operands.begin(), condition->operands.end());
      continue;
    }
    const Term margin = negative_where(terms, condition);
    const std::int64_t stride = margin ? stride_of(margin, key).value_or(0) : 0;
    bool is_linear = stride == 1 || stride == -1;
    if (is_linear) {
      const std::vector<Term> followed = followed_by(margin, rows);
      is_linear = followed.empty() || (rows.axes.size() == 1 && stride_of(margin, followed[0]));
      // Stand-ins have no value before the loop.
      for (Term load : find_all({&margin, 1}, Kind::Load)) is_linear &= load->ref >= 0;
    }
    if (!is_linear) {
      range.is_whole = false;
    } else if (stride == 1) {
      range.ends.push_back(terms.sub(key, margin));
    } else {
      range.firsts.push_back(terms.add(terms.add(margin, key), 1));
    }
  }
  return range;
}

TileKeys keys_of_tile(Lowering& lowering, const KeyRange& range, const Span& rows, ir::Expr first_row, int count,
                      Term keys) {
  ir::Writer& code = lowering.code();
  const Runs runs(lowering, rows, 1);
  const ir::Expr size = count_of(lowering, keys);
  // A linear bound is at its least and its most in the first and the last row.
  const auto extremes = [&](Term bound) {
    std::array<ir::Expr, 2> values;
    for (std::size_t n = 0; n < values.size(); ++n) {
      const Lowering::Scope scope(lowering);
      runs.place(first_row + (n == 0 ? 0 : count - 1));
      const ir::Expr value = lowering.value(runs.at_run(lowering.launch().planner().graph().address(bound)));
      values[n] =
          code.let("bound", ir::cast(ScalarType::I32, ir::max(ir::min(value, ir::cast(ScalarType::I64, size)), 0)));
    }
    return std::array{ir::min(values[0], values[1]), ir::max(values[0], values[1])};
  };
  const ir::Expr zero = number(lowering, 0);
  TileKeys tile = {zero, size, zero, range.is_whole ? size : zero};
  for (Term first : range.firsts) {
    const std::array<ir::Expr, 2> bounds = extremes(first);
    tile.first_of_any = ir::max(tile.first_of_any, bounds[0]);
    tile.first_of_all = ir::max(tile.first_of_all, bounds[1]);
  }
  for (Term end : range.ends) {
    const std::array<ir::Expr, 2> bounds = extremes(end);
    tile.end_of_all = ir::min(tile.end_of_all, bounds[0]);
    tile.end_of_any = ir::min(tile.end_of_any, bounds[1]);
  }
  return tile;
}

}  // namespace lanecast::schedule::contraction
