// The elaboration of tables, and of a file's constants.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "frontend/expressions.h"
#include "program/formula.h"

namespace lanecast::frontend {
namespace {

/// Up to this many literals that are subscripted where they stand are a `where`, and so take their type as one does.
constexpr std::size_t kFewLiterals = 16;

Formula row_major_place(Builder& builder, const Formulas& subscripts, std::span<const SizeExpr> shape) {
  Formula place = number(builder, ScalarType::I64, 0);
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    place = place * size_formula(builder, shape[axis]) + subscripts[axis];
  return place;
}

/// The entry at `place`, of those that start at `first`.
Value pick(Typing& typing, Formula place, std::span<const Value> entries, std::size_t first, Location where) {
  if (entries.size() == 1) return entries[0];
  const std::size_t half = entries.size() / 2;
  const Value is_early = Value::typed(less(place, static_cast<double>(first + half)).id, where);
  return typing.apply({Op::Where, "[]", where},
                      std::array{is_early, pick(typing, place, entries.first(half), first, where),
                                 pick(typing, place, entries.subspan(half), first + half, where)});
}

}  // namespace

const Entity* ExpressionElaborator::find_constant(syntax::Name name) {
  const syntax::Constant* constant = scope_.names.contains(name.id) ? nullptr : file_.find_constant(name);
  if (!constant) return nullptr;
  if (const auto known = context_.constants.find(name.id); known != context_.constants.end()) return &known->second;
  ExpressionElaborator formula(context_);
  const syntax::Expr& expr = expr_at(constant->value);
  Entity entity =
      expr.kind == syntax::ExprKind::Table
          ? Entity(DefinedTensor{formula.make_table(name, expr, formula.elaborate_entries(expr), std::nullopt)})
          : Entity(formula.elaborate(constant->value));
  return &context_.constants.emplace(name.id, std::move(entity)).first->second;
}

std::vector<Value> ExpressionElaborator::elaborate_entries(const syntax::Expr& table) {
  std::vector<Value> entries;
  entries.reserve(table.operands.size());
  for (const syntax::ExprId entry : table.operands) entries.push_back(elaborate(entry));
  return entries;
}

bool ExpressionElaborator::are_constant(std::span<const Value> entries) const {
  return std::all_of(entries.begin(), entries.end(), [&](const Value& entry) {
    return entry.kind == Value::Kind::Literal || (entry.is_typed() && builder_.node(entry.id).op == Op::Constant);
  });
}

TensorId ExpressionElaborator::make_table(syntax::Name name, const syntax::Expr& written, std::vector<Value> entries,
                                          std::optional<ScalarType> declared) {
  Tensor table{.name = text_of(name.id), .kind = TensorKind::Table, .location = name.location};
  table.shape.assign(file_.table_shapes[written.id].begin(), file_.table_shapes[written.id].end());
  table.type = declared ? *declared : typing_.meet(entries, name.location);
  for (const Value& entry : entries) typing_.check_storable(entry, table.type, table.name);
  if (are_constant(entries)) {
    for (const Value& entry : entries) {
      table.table.push_back(entry.kind == Value::Kind::Literal
                                ? entry.literal.cast_to(table.type)
                                : builder_.node(typing_.convert(entry, table.type)).bits);
    }
    return builder_.add_tensor(std::move(table));
  }
  for (Value& entry : entries) entry = Value::typed(typing_.convert(entry, table.type), entry.location);
  return add_map(builder_, table.name, table.shape,
                 [&](const Formulas& at) {
                   const Value entry =
                       pick(typing_, row_major_place(builder_, at, table.shape), entries, 0, name.location);
                   return Formula{&builder_, declared ? typing_.store(entry, table.type, table.name) : entry.id};
                 })
      .id;
}

Value ExpressionElaborator::elaborate_lookup(const syntax::Expr& expr) {
  const syntax::Expr& table = expr_at(expr.operands[0]);
  const syntax::Name name{expr.id, expr.location};
  const std::vector<SizeExpr> shape(file_.table_shapes[table.id].begin(), file_.table_shapes[table.id].end());
  const auto written = std::span(expr.operands).subspan(1);
  check_subscript_count(name, shape.size(), written.size());
  std::vector<Value> entries = elaborate_entries(table);
  std::vector<NodeId> subscripts = elaborate_subscripts(name, shape, written, ExtentClue::Kind::Plain);
  if (entries.size() > kFewLiterals && are_constant(entries)) {
    const TensorId stored = make_table(name, table, std::move(entries), std::nullopt);
    return Value::typed(builder_.read(stored, std::move(subscripts), expr.location), expr.location);
  }
  if (std::any_of(entries.begin(), entries.end(), [](const Value& entry) { return entry.is_typed(); })) {
    const ScalarType type = typing_.meet(entries, expr.location);
    for (Value& entry : entries) entry = Value::typed(typing_.convert(entry, type), entry.location);
  }
  // Reading the place from a tensor of the table's shape checks the subscripts.
  const Array places = add_map(builder_, text_of(name.id), shape,
                               [&](const Formulas& at) { return row_major_place(builder_, at, shape); });
  const Formula place{&builder_, builder_.read(places.id, std::move(subscripts), expr.location)};
  if (entries.size() == 1) entries.push_back(entries[0]);
  return pick(typing_, place, entries, 0, expr.location);
}

}  // namespace lanecast::frontend
