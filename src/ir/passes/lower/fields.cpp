#include "ir/passes/lower/fields.h"

#include <algorithm>
#include <bit>

#include "ir/build.h"
#include "ir/passes/emulate/words.h"
#include "ir/passes/rewriting.h"

namespace lanecast::ir {
namespace {

bool is_shift_right(Op op) { return op == Op::ShiftRight || op == Op::NativeShiftRight; }

Field field_of(Expr given) {
  const Field whole = {cast(ScalarType::U32, given)};
  const Expr value = lane_as_operation(given);
  const std::vector<Expr>& operands = value->operands;
  if (operands.empty() || !is_word(operands[0]->type)) return whole;
  if (value->op == Op::Cast || (value->op == Op::Bitcast && operands[0]->type.lanes == 1)) return field_of(operands[0]);
  if (value->op != Op::BitAnd && !is_shift_right(value->op)) return whole;
  Field field = field_of(operands[0]);
  const std::optional<WideInt> constant = constant_value(operands[1]);
  if (value->op == Op::BitAnd) {
    const auto mask = static_cast<std::uint32_t>(constant.value_or(0));
    const int width = std::popcount(mask);
    if (!std::has_single_bit(mask + 1) || width == 0 || (width > field.width && !field.is_whole)) return whole;
    return {field.word, field.first, std::min(width, field.width)};
  }
  if (!operands[1]->facts.within(0, field.width - 1)) return whole;
  const auto most = static_cast<int>(operands[1]->facts.high);
  if (!constant) return {field.word >> operands[1], field.first, field.width - most, false};
  return {field.word, field.first + most, field.width - most, field.is_whole && operands[0]->facts.low >= 0};
}

/// A field whose sign a shift spreads.
std::optional<Field> signed_field_of(Expr value) {
  if (!is_shift_right(value->op) || !is_signed(value->type.scalar) || !constant_value(value->operands[1])) return {};
  const auto down = static_cast<int>(*constant_value(value->operands[1]));
  Expr source = lane_as_operation(value->operands[0]);
  int up = 0;
  if ((source->op == Op::ShiftLeft || source->op == Op::NativeShiftLeft) && constant_value(source->operands[1])) {
    up = static_cast<int>(*constant_value(source->operands[1]));
    source = source->operands[0];
  }
  const Field outer = field_of(source);
  if (up < 0 || up > down || down >= 32 || outer.width < 32 - up) return {};
  return Field{outer.word, outer.first + down - up, 32 - down};
}

}  // namespace

std::optional<FieldNumber> number_of(Expr value) {
  FieldNumber number;
  value = lane_as_operation(value);
  const bool has_offset = (value->op == Op::Add || value->op == Op::Sub) && !value->may_wrap;
  if (const std::optional<WideInt> constant = has_offset ? constant_value(value->operands[1]) : std::nullopt) {
    number.offset = value->op == Op::Add ? *constant : -*constant;
    value = lane_as_operation(value->operands[0]);
  }
  const std::optional<Field> with_sign = value->facts.low < 0 ? signed_field_of(value) : std::nullopt;
  number.field = with_sign ? *with_sign : field_of(value);
  number.is_signed = with_sign.has_value();
  return number.field.is_whole && number.field.width <= kWidestField ? std::optional(number) : std::nullopt;
}

}  // namespace lanecast::ir
