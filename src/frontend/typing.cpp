#include "frontend/typing.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "program/arithmetic.h"

namespace lanecast::frontend {
namespace {

using enum ScalarType;

bool holds(ScalarType wide, ScalarType narrow) {
  return lowest_value(wide) <= lowest_value(narrow) && highest_value(wide) >= highest_value(narrow);
}

bool is_bitwise(Op op) { return op >= Op::Not && op <= Op::BitXor; }
bool is_shift(Op op) { return op == Op::ShiftLeft || op == Op::ShiftRight; }
bool counts_bits(Op op) { return op == Op::Popcount || op == Op::Clz; }
bool is_rounding(Op op) { return op >= Op::Round && op <= Op::Trunc; }
bool classifies(Op op) { return op >= Op::IsNan && op <= Op::IsFinite; }
bool gives_bool(Op op) { return is_comparison(op) || classifies(op); }

}  // namespace

ScalarType widened(ScalarType type) { return type == Bool || is_narrow(type) ? I32 : type; }

void Typing::Range::include(const Range& other) {
  has_real = has_real || other.has_real;
  lowest = std::min(lowest, other.lowest);
  highest = std::max(highest, other.highest);
}

Typing::Range Typing::range_of(const Value& value) const {
  if (value.kind == Value::Kind::Choice) return choices_[value.id].range;
  if (value.is_typed()) return {};
  const WideInt integer = value.literal.saturated();
  return {value.literal.is_real(), std::min<WideInt>(integer, 0), std::max<WideInt>(integer, 0)};
}

bool Typing::is_real(const Value& value) const {
  return value.is_typed() ? is_float(builder_.type_of(value.id)) : range_of(value).has_real;
}

bool Typing::is_bool(const Value& value) const { return value.is_typed() && builder_.type_of(value.id) == Bool; }

ScalarType Typing::default_type(const Range& range, Location where) const {
  if (range.has_real) return F32;
  for (const ScalarType type : {I32, I64, U64}) {
    if (range.fits(type)) return type;
  }
  builder_.reject(where, "no integer type can hold this literal; write it as a float, or cast it to wrap");
}

void Typing::check_fits(const Value& value, ScalarType type) const {
  if (range_of(value).fits(type)) return;
  const bool is_choice = value.kind == Value::Kind::Choice;
  builder_.reject(value.location, fmt::format("{0} does not fit {1}; use a wider type, or write {1}(...) to wrap it",
                                              is_choice ? "a literal here" : "the literal " + value.literal.to_string(),
                                              name_of(type)));
}

ScalarType Typing::meet(std::span<const Value> values, Location where) const {
  bool has_real = false;
  for (const Value& value : values) {
    if (value.is_typed() && builder_.type_of(value.id) == F64) return F64;
    has_real = has_real || is_real(value);
  }
  if (has_real) return F32;
  const ScalarType typed = meet_integers(values, where);
  if (std::all_of(values.begin(), values.end(), [](const Value& value) { return value.is_typed(); })) return typed;
  Range literals;
  for (const Value& value : values) literals.include(range_of(value));
  if (typed == Bool) return default_type(literals, where);
  const ScalarType type = literals.fits(typed) ? typed : widened(typed);
  for (const Value& value : values) check_fits(value, type);
  return type;
}

/// Of the typed values alone; `bool` if there is none.
ScalarType Typing::meet_integers(std::span<const Value> values, Location where) const {
  ScalarType widest = Bool;
  for (const Value& value : values) {
    if (value.is_typed() && (widest == Bool || bit_width(builder_.type_of(value.id)) > bit_width(widest))) {
      widest = builder_.type_of(value.id);
    }
  }
  for (const Value& value : values) {
    if (!value.is_typed() || holds(widest, builder_.type_of(value.id))) continue;
    if (is_narrow(widest)) return I32;
    builder_.reject(where,
                    fmt::format("{0} and {1} do not meet, as neither holds the other; cast one side with {0}(...) "
                                "or {1}(...){2}",
                                name_of(widest), name_of(builder_.type_of(value.id)),
                                bit_width(widest) < 64 ? ", or widen it with i64(...)" : ""));
  }
  return widest;
}

NodeId Typing::convert(const Value& value, ScalarType type) {
  if (value.is_typed()) return builder_.cast(value.id, type, value.location);
  if (value.kind == Value::Kind::Literal) return builder_.constant(type, value.literal.cast_to(type));
  if (const auto known = converted_choices_.find({value.id, type}); known != converted_choices_.end())
    return known->second;
  const Choice& choice = choices_[value.id];
  const ScalarType computed = is_half(type) ? F32 : type;
  const auto side = [&](const Value& literal) {
    return builder_.cast(convert(literal, type), computed, value.location);
  };
  const NodeId chosen = builder_.operation(
      Op::Where, computed, {choice.condition, side(choice.if_true), side(choice.if_false)}, value.location);
  return converted_choices_[{value.id, type}] = builder_.cast(chosen, type, value.location);
}

NodeId Typing::settle(const Value& value) { return convert(value, meet({&value, 1}, value.location)); }

NodeId Typing::condition(const Value& value, std::string_view user) {
  if (is_real(value)) {
    builder_.reject(value.location,
                    fmt::format("'{}' takes a bool or an integer, not a float; compare it, as in x != 0", user));
  }
  return convert(value, Bool);
}

void Typing::check_integer(const Value& value, std::string_view role) const {
  if (is_real(value) || is_bool(value)) {
    builder_.reject(value.location, fmt::format("{} must be an integer, not a {}; write i64(...)", role,
                                                is_bool(value) ? "bool" : "float"));
  }
}

NodeId Typing::integer(const Value& value, std::string_view role) {
  check_integer(value, role);
  check_fits(value, I64);
  return convert(pin(value), I64);
}

void Typing::check_storable(const Value& value, ScalarType type, std::string_view target) const {
  if (is_float(type)) return;
  if (!value.is_typed() && !is_real(value) && type != Bool) return check_fits(value, type);
  const ScalarType from = meet({&value, 1}, value.location);
  if (!is_float(from) && holds(type, from)) return;
  builder_.reject(value.location,
                  fmt::format("{0} is {1}, which cannot hold every {2}; write {1}(...) to convert the value{3}",
                              target.ends_with('\'') ? std::string(target) : fmt::format("'{}'", target), name_of(type),
                              name_of(from), target.ends_with('\'') ? ", or start the state in the wider type" : ""));
}

NodeId Typing::store(const Value& value, ScalarType type, std::string_view target) {
  check_storable(value, type, target);
  return cast(value, type, value.location).id;
}

Value Typing::cast(const Value& value, ScalarType type, Location where) {
  return pin(Value::typed(convert(value, type), where));
}

Value Typing::pin(const Value& value) {
  if (!value.is_typed() || builder_.depends_only_on_sizes(value.id)) return value;
  const Node& node = builder_.node(value.id);
  const bool is_plain = node.op == Op::Cast || node.op == Op::Scalar ||
                        (node.op == Op::Read && builder_.program().tensors[node.id].kind != TensorKind::Map);
  if (is_plain || (node.type != I32 && node.type != U32)) return value;
  return Value::typed(builder_.operation(Op::Cast, node.type, {value.id}, value.location), value.location);
}

Value Typing::bitcast(const Value& value, ScalarType type, Location where) {
  const int bits = bit_width(type);
  ScalarType from = F32;
  if (value.is_typed()) {
    from = builder_.type_of(value.id);
  } else if (is_real(value)) {
    from = bits == 64 ? F64 : F32;
  } else {
    from = range_of(value).lowest < 0 ? signed_type(bits) : unsigned_type(bits);
    check_fits(value, from);
  }
  if (bit_width(from) != bits) {
    builder_.reject(where, fmt::format("bitcast_{} needs a value of {} bits, but this is {}, of {}; cast it first",
                                       name_of(type), bits, name_of(from), bit_width(from)));
  }
  const Value source = Value::typed(convert(value, from), where);
  if (from == type || (!is_float(from) && !is_float(type))) return cast(source, type, where);
  return Value::typed(builder_.operation(Op::Bitcast, type, {source.id}, where), where);
}

Value Typing::clamp(std::span<const Value> operands, Location where) {
  std::array<Value, 3> met = {operands[0], operands[1], operands[2]};
  if (std::any_of(met.begin(), met.end(), [](const Value& value) { return value.kind != Value::Kind::Literal; })) {
    const ScalarType type = meet(operands, where);
    for (Value& value : met) value = Value::typed(convert(value, type), where);
  }
  const Value raised = apply({Op::Max, "clamp", where}, std::array{met[0], met[1]});
  return apply({Op::Min, "clamp", where}, std::array{raised, met[2]});
}

Value Typing::apply(const Operator& how, std::span<const Value> operands) {
  if (how.op == Op::Where) return choose(how, operands);
  NodeId result = -1;
  if (how.op == Op::And || how.op == Op::Or) {
    result = builder_.operation(
        how.op, Bool, {condition(operands[0], how.spelling), condition(operands[1], how.spelling)}, how.location);
    return Value::typed(result, how.location);
  }
  check_operand_kinds(how, operands);
  if (operands.front().kind == Value::Kind::Literal && operands.back().kind == Value::Kind::Literal) {
    return fold(how, operands);
  }
  if (is_comparison(how.op)) {
    result = compare(how, operands);
  } else {
    result = is_shift(how.op) ? shift(how, operands) : arithmetic(how, operands);
  }
  return Value::typed(result, how.location);
}

void Typing::check_operand_kinds(const Operator& how, std::span<const Value> operands) const {
  const Op op = how.op;
  const bool has_real = is_real(operands.front()) || is_real(operands.back());
  const bool all_bool = is_bool(operands.front()) && is_bool(operands.back());
  const bool has_bool = is_bool(operands.front()) || is_bool(operands.back());
  std::string_view problem;
  if (has_real && (is_bitwise(op) || is_shift(op) || counts_bits(op))) {
    problem = op == Op::BitXor
                  ? "takes integers, not floats; a power is pow(a, b)"
                  : "takes integers, not floats; convert with i32(...), or take the bits with bitcast_u32(...)";
  } else if (is_bitwise(op) && has_bool && !all_bool) {
    problem = "takes two integers or two bools, not one of each; cast one side with bool(...) or i32(...)";
  } else if (all_bool && !is_bitwise(op) && !gives_bool(op) && op != Op::Min && op != Op::Max) {
    problem = "is arithmetic, which bools alone do not have; write i32(...) to count with a bool";
  } else if (!has_real && op == Op::Div) {
    problem = "on two integers is ambiguous; write '//' to round down, or cast one side with f32(...)";
  } else if (!has_real && op == Op::Pow) {
    problem = "takes floats, not two integers; cast one side with f32(...)";
  }
  if (!problem.empty()) builder_.reject(how.location, fmt::format("'{}' {}", how.spelling, problem));
}

Value Typing::fold(const Operator& how, std::span<const Value> operands) {
  const Literal& a = operands.front().literal;
  const Literal& b = operands.back().literal;
  std::optional<Literal> result;
  if (a.is_real() || b.is_real() || how.op >= Op::Sqrt || classifies(how.op)) {
    const ScalarType type = gives_bool(how.op) ? Bool : F64;
    result = Literal::from_bits(type, compute({how.op, type, F64, F64}, a.cast_to(F64), b.cast_to(F64)));
  } else if (counts_bits(how.op)) {
    result = Literal::integer(builder_.node(arithmetic(how, operands)).bits);
  } else {
    result = is_rounding(how.op) ? a : fold_integers(how.op, a, b);
  }
  if (!result)
    builder_.reject(how.location, "this integer is past the limit of 128 bits for an expression of literals");
  const Value value{.literal = *result, .location = operands.size() == 1 ? how.location : operands.front().location};
  return gives_bool(how.op) ? cast(value, Bool, how.location) : value;
}

Value Typing::choose(const Operator& how, std::span<const Value> operands) {
  const NodeId test = condition(operands[0], how.spelling);
  const Value& a = operands[1];
  const Value& b = operands[2];
  if (a.is_typed() || b.is_typed()) {
    const ScalarType type = meet(operands.subspan(1), how.location);
    return Value::typed(builder_.operation(Op::Where, type, {test, convert(a, type), convert(b, type)}, how.location),
                        how.location);
  }
  Range range = range_of(a);
  range.include(range_of(b));
  choices_.push_back({test, a, b, range});
  return {.kind = Value::Kind::Choice, .id = static_cast<std::int32_t>(choices_.size() - 1), .location = how.location};
}

NodeId Typing::compare(const Operator& how, std::span<const Value> operands) {
  if (is_real(operands[0]) || is_real(operands[1])) return operate_in(meet(operands, how.location), how, operands);
  std::array<ScalarType, 2> types = {Bool, Bool};
  for (std::size_t side = 0; side < 2; ++side) {
    const Value& value = operands[side];
    const Value& other = operands[1 - side];
    const Range range = range_of(value);
    if (value.kind == Value::Kind::Literal && !range.fits(I64) && !range.fits(U64)) {
      // It lies beyond every value of the other side, so 0 can stand for them all.
      const auto answer =
          side == 0 ? fold_integers(how.op, value.literal, {}) : fold_integers(how.op, {}, value.literal);
      return builder_.constant(Bool, answer->cast_to(Bool));
    }
    const bool borrows = !value.is_typed() && other.is_typed() && range.fits(builder_.type_of(other.id));
    types[side] = meet({borrows ? &other : &value, 1}, value.location);
  }
  for (const ScalarType type : {types[0], types[1], I32, I64}) {
    if (type != Bool && holds(type, types[0]) && holds(type, types[1])) return operate_in(type, how, operands);
  }
  const NodeId a = convert(operands[0], types[0] == U64 ? U64 : I64);
  const NodeId b = convert(operands[1], types[1] == U64 ? U64 : I64);
  return builder_.operation(how.op, Bool, {a, b}, how.location);
}

NodeId Typing::shift(const Operator& how, std::span<const Value> operands) {
  const ScalarType type = widened(meet(operands.first(1), how.location));
  const ScalarType count = widened(meet(operands.last(1), how.location));
  return builder_.operation(how.op, type, {convert(operands[0], type), convert(operands[1], count)}, how.location);
}

NodeId Typing::arithmetic(const Operator& how, std::span<const Value> operands) {
  const Op op = how.op;
  const ScalarType met = meet(operands, how.location);
  if (is_float(met)) return operate_in(met, how, operands);
  if (op >= Op::Sqrt) return operate_in(F32, how, operands);
  if (classifies(op)) return builder_.constant(Bool, op == Op::IsFinite ? 1 : 0);
  if (is_rounding(op)) return convert(operands[0], widened(met));
  if (met == Bool && (op == Op::Min || op == Op::Max)) {
    return operate_in(Bool, {op == Op::Min ? Op::BitAnd : Op::BitOr, how.spelling, how.location}, operands);
  }
  const bool keeps_type = op == Op::Min || op == Op::Max || (is_bitwise(op) && (op != Op::Not || met == Bool));
  return operate_in(keeps_type ? met : widened(met), how, operands);
}

NodeId Typing::operate_in(ScalarType type, const Operator& how, std::span<const Value> operands) {
  std::vector<NodeId> nodes;
  for (const Value& operand : operands) nodes.push_back(convert(operand, type));
  return builder_.operation(how.op, gives_bool(how.op) ? Bool : type, std::move(nodes), how.location);
}

}  // namespace lanecast::frontend
