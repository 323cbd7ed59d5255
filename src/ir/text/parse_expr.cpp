#include "ir/text/parse_expr.h"

#include <algorithm>
#include <utility>

#include "ir/build.h"
#include "ir/text/parse_infix.h"

namespace lanecast::ir::text {
namespace {

constexpr int kMaxOperations = 1'000'000;

}  // namespace

Value ExprParser::value() {
  const auto join = [&](const Infix& infix, Location where, const Value& a, const Value& b) {
    return Value{(infix.swaps ? b : a).location, apply(infix.op, where, {a, b})};
  };
  return parse_infix(
      tokens_, [&] { return unary(); }, join);
}

Value ExprParser::unary() {
  const Tokens::Nesting nesting(tokens_);
  const Location where = tokens_.here();
  for (const Prefix& prefix : kPrefixOperators) {
    if (!tokens_.accept(prefix.text)) continue;
    Value operand = unary();
    if (operand.expr || prefix.op != Op::Negate) return {where, apply(prefix.op, where, {operand})};
    operand.literal.negative = !operand.literal.negative;
    return operand;
  }
  Value result = primary();
  while (tokens_.accept("[")) {
    const Expr vector = typed(result);
    const auto first = static_cast<std::uint64_t>(tokens_.integer(0, 15));
    const int lanes = tokens_.accept("+:") ? parse_lanes(tokens_) : 1;
    tokens_.expect("]");
    result.expr = make(where, {Op::Slice, vector->type.with_lanes(lanes), {vector}, first});
  }
  return result;
}

Value ExprParser::primary() {
  const Location where = tokens_.here();
  if (const auto literal = accept_literal(tokens_)) return {where, {}, *literal};
  if (tokens_.accept("(")) {
    const Value inner = value();
    tokens_.expect(")");
    return inner;
  }
  if (tokens_.peek().kind == TokenKind::Name) return {where, named()};
  if (tokens_.peek().kind != TokenKind::Abbreviation) tokens_.unexpected("a value");
  const Token name = tokens_.take();
  const auto found = abbreviations.find(name.text);
  if (found == abbreviations.end()) tokens_.reject(where, "'{}' is not defined", name.text);
  return {where, found->second};
}

Expr ExprParser::named() {
  const Token name = tokens_.peek();
  const std::string_view next = tokens_.peek_second().text;
  if (next == "(") return call(tokens_.take());
  if (next == "." && tokens_.accept("local_id")) return id(Op::LocalId);
  if (next == "." && tokens_.accept("group_id")) return id(Op::GroupId);
  const Symbol& symbol = find(name);
  if (symbol.buffer) return read(symbol.buffer);
  if (!symbol.variable) tokens_.reject(name.location, "'{}' is a matrix, which only matrix statements take", name.text);
  tokens_.take();
  return value_of(symbol.variable);
}

const Symbol& ExprParser::find(const Token& name) const {
  const auto found = symbols.find(name.text);
  if (found == symbols.end()) tokens_.reject(name.location, "'{}' is not defined here", name.text);
  return found->second;
}

WrittenAccess ExprParser::access() {
  const Token name = tokens_.name();
  WrittenAccess written;
  written.access.buffer = find(name).buffer;
  if (!written.access.buffer) tokens_.reject(name.location, "'{}' is not a buffer", name.text);
  if (!tokens_.accept("["))
    tokens_.reject(name.location, "'{0}' is a buffer; name an element, as in {0}[i]", name.text);
  written.access.index = expression();
  if (tokens_.at(",")) tokens_.reject(tokens_.here(), "a buffer is flat, and takes one index");
  if (written.access.index->type.lanes > 1) {
    written.lanes = written.access.index->type.lanes;
    if (tokens_.at("+:"))
      tokens_.reject(tokens_.here(), "a vector index names one element for each lane; leave out '+:'");
  }
  if (tokens_.accept("+:")) written.lanes = parse_lanes(tokens_);
  written.access.predicate = tokens_.accept("if") ? expression() : boolean(pool_, true);
  tokens_.expect("]");
  return written;
}

Expr ExprParser::read(const Buffer* buffer) {
  const Location where = tokens_.here();
  const auto [from, lanes] = access();
  const Type type = {buffer->element, std::max(lanes, 1)};
  if (!buffer->writable) return make(where, {Op::Load, type, {from.index, from.predicate}, 0, nullptr, buffer});
  if (!loads) tokens_.reject(where, "'{}' may change, so read it into a variable first", buffer->name);
  const Variable* variable = pool_.variable(buffer->name + "_value", type);
  loads->push_back({Load{variable, from}, where});
  return value_of(variable);
}

Expr ExprParser::value_of(const Variable* variable) {
  return pool_.make({.op = Op::Variable, .type = variable->type, .variable = variable});
}

Expr ExprParser::id(Op op) {
  tokens_.expect(".");
  const std::optional<int> axis = find_name<int>(kAxisNames, tokens_.peek().text);
  if (!axis) tokens_.unexpected("x, y or z");
  tokens_.take();
  std::int64_t count = op == Op::LocalId ? workgroup_[*axis] : groups_[*axis];
  if (tokens_.accept("(")) {
    count = static_cast<std::int64_t>(tokens_.integer(0, INT64_MAX));
    tokens_.expect(")");
  }
  return pool_.make({.op = op, .type = {ScalarType::I32}, .bits = static_cast<std::uint64_t>(*axis), .count = count});
}

Expr ExprParser::call(const Token& name) {
  const Location where = name.location;
  tokens_.expect("(");
  if (const auto type = find_type(name.text)) return construct(*type, where);
  const std::optional<Op> op = parse_op(name.text);
  if (name.text == "shuffle" || find_name<AtomicOp>(kAtomicNames, name.text)) {
    tokens_.reject(where, "'{}' is a statement; give its result a name with 'let'", name.text);
  }
  if (!op || *op <= Op::Load || op == Op::Slice) tokens_.reject(where, "there is no operation '{}'", name.text);
  if (info_of(*op).typing != Typing::Stated) return apply(*op, where, arguments());

  NodeKey key;
  key.op = *op;
  if (op == Op::Broadcast || op == Op::Ramp) {
    std::vector<Value> values;
    for (int i = 0; i < info_of(*op).arity; ++i) {
      values.push_back(value());
      tokens_.expect(",");
    }
    key.operands = peers(values);
    key.type = key.operands[0]->type.with_lanes(parse_lanes(tokens_));
  } else {
    key.type = parse_type(tokens_);
    tokens_.expect(",");
    key.operands = {expression()};
  }
  tokens_.expect(")");
  return make(where, std::move(key));
}

std::vector<Value> ExprParser::arguments() {
  std::vector<Value> values;
  tokens_.list(")", [&] { values.push_back(value()); });
  return values;
}

Expr ExprParser::construct(Type type, Location where) {
  const std::vector<Value> values = arguments();
  if (values.size() != 1) {
    std::vector<Expr> parts;
    parts.reserve(values.size());
    for (const Value& part : values) parts.push_back(typed(part, type.with_lanes(1)));
    return make(where, {Op::Concat, type, std::move(parts)});
  }
  Value only = values[0];
  if (only.expr) {
    const Type from = only.expr->type;
    if (from.lanes == type.lanes || from.lanes > 1) return make(where, {Op::Cast, type, {only.expr}});
    if (from.scalar != type.scalar) only.expr = make(where, {Op::Cast, type.with_lanes(1), {only.expr}});
  }
  return typed(only, type);
}

Expr ExprParser::apply(Op op, Location where, const std::vector<Value>& values) {
  std::vector<Expr> operands;
  if (op == Op::Concat) {
    for (const Value& part : values) operands.push_back(typed(part));
  } else if (first_peer(op) == 1 && !values.empty()) {
    const Expr condition = typed(values[0]);
    operands = peers({values.begin() + 1, values.end()}, condition->type.lanes);
    operands.insert(operands.begin(), condition);
  } else {
    operands = peers(values);
  }
  const Type type = tokens_.located(where, [&] { return result_type(op, operands); });
  return make(where, {op, type, std::move(operands)});
}

std::vector<Expr> ExprParser::peers(const std::vector<Value>& values, int lanes) {
  std::optional<Type> anchor;
  ScalarType fallback = ScalarType::I32;
  for (const Value& value : values) {
    if (value.expr && (!anchor || value.expr->type.lanes > anchor->lanes)) anchor = value.expr->type;
    if (!value.expr && value.literal.default_type() == ScalarType::F32) fallback = ScalarType::F32;
  }
  Type type = anchor.value_or(Type{fallback});
  if (type.lanes == 1) type.lanes = lanes;
  std::vector<Expr> operands;
  for (const Value& value : values) {
    const bool is_bool = !value.expr && value.literal.is_bool();
    operands.push_back(typed(value, is_bool ? type.with_scalar(ScalarType::Bool) : type));
  }
  return operands;
}

Expr ExprParser::typed(const Value& value) {
  return value.expr ? value.expr : typed(value, {value.literal.default_type()});
}

Expr ExprParser::typed(const Value& value, Type type) {
  if (!value.expr) {
    return make(value.location, {Op::Constant, type, {}, literal_bits(tokens_, value.literal, type.scalar)});
  }
  if (value.expr->type.lanes > 1 || type.lanes == 1) return value.expr;
  return make(value.location, {Op::Broadcast, value.expr->type.with_lanes(type.lanes), {value.expr}});
}

Expr ExprParser::make(Location where, NodeKey key) {
  if (pool_.node_count() > kMaxOperations) tokens_.reject(where, "the text is past the limit of a million operations");
  return tokens_.located(where, [&] { return pool_.make(std::move(key)); });
}

}  // namespace lanecast::ir::text
