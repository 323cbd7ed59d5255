#include "program/formula.h"

#include <cmath>
#include <utility>

#include "program/arithmetic.h"
#include "support/scalar.h"

namespace lanecast::frontend {
namespace {

std::vector<NodeId> ids_of(const Formulas& formulas) {
  std::vector<NodeId> ids;
  for (const Formula& formula : formulas) ids.push_back(formula.id);
  return ids;
}

}  // namespace

Formula Formula::like(double value) const { return number(*builder, type(), value); }

bool Formula::is(double value) const {
  return node().op == Op::Constant && number_of(type(), to_cell(type(), node().bits)) == value;
}

Formula number(Builder& builder, ScalarType type, double value) {
  return {&builder, builder.constant(type, convert_bits(ScalarType::F64, type, cell_of(value)))};
}

Formula size_formula(Builder& builder, const SizeExpr& size) { return {&builder, builder.size_node(size)}; }

Formulas index_formulas(Builder& builder, std::span<const IndexId> indices) {
  Formulas formulas;
  for (const IndexId index : indices) formulas.push_back({&builder, builder.index_node(index)});
  return formulas;
}

Formula identity_of(Builder& builder, Reduction reduction, ScalarType type) {
  if (reduction == Reduction::Sum || reduction == Reduction::Product)
    return number(builder, type, reduction == Reduction::Sum ? 0 : 1);
  if (type == ScalarType::Bool) return number(builder, type, reduction == Reduction::Max ? 0 : 1);
  // Casts to integers saturate.
  return number(builder, type, reduction == Reduction::Max ? -HUGE_VAL : HUGE_VAL);
}

Formula apply(Op op, Formula a) {
  const bool tests = op == Op::IsNan || op == Op::IsInf || op == Op::IsFinite;
  return {a.builder, a.builder->operation(op, tests ? ScalarType::Bool : a.type(), {a.id}, {})};
}

Formula apply(Op op, Formula a, Formula b) {
  if (((op == Op::Add || op == Op::Sub) && b.is(0)) || ((op == Op::Mul || op == Op::And) && b.is(1))) return a;
  if ((op == Op::Add && a.is(0)) || (op == Op::Mul && a.is(1))) return b;
  return {a.builder, a.builder->operation(op, is_comparison(op) ? ScalarType::Bool : a.type(), {a.id, b.id}, {})};
}

Formula where(Formula condition, Formula if_true, Formula if_false) {
  Builder& builder = *condition.builder;
  return {&builder, builder.operation(Op::Where, if_true.type(), {condition.id, if_true.id, if_false.id}, {})};
}

Formula all_of(Builder& builder, std::span<const Formula> conditions) {
  Formula all = number(builder, ScalarType::Bool, 1);
  for (const Formula& condition : conditions) all = both(all, condition);
  return all;
}

Formula scan(Reduction reduction, Formula along, Formula operand) {
  return {along.builder, along.builder->add({.op = Op::Scan,
                                             .type = reduction == Reduction::ArgSort ? ScalarType::I64 : operand.type(),
                                             .reduction = reduction,
                                             .id = along.node().id,
                                             .operands = {operand.id}})};
}

Formula reduce(Reduction reduction, const SizeExpr& extent, Builder& builder,
               const std::function<Formula(Formula)>& term) {
  const IndexId index = builder.add_index({.name = "k", .extent = extent});
  const Formula operand = term({&builder, builder.index_node(index)});
  return {&builder, builder.add({.op = Op::Reduce,
                                 .type = operand.type(),
                                 .reduction = reduction,
                                 .operands = {operand.id},
                                 .indices = {index}})};
}

std::int64_t most_steps(Formula extent) {
  const ScalarType type = extent.node().op == Op::Cast ? extent.operand(0).type() : ScalarType::I64;
  return is_integer(type) && bit_width(type) < 64 ? static_cast<std::int64_t>(highest_value(type)) : INT64_MAX / 4;
}

Formula Array::operator()(const Formulas& subscripts, Location where) const {
  return {builder, builder->read(id, ids_of(subscripts), where)};
}

Formula Array::at_or(const Formulas& subscripts, Formula fallback) const {
  if (subscripts.empty()) return (*this)({}).to(fallback.type());
  std::vector<NodeId> operands = ids_of(subscripts);
  operands.push_back(fallback.id);
  return {builder,
          builder->add({.op = Op::ReadOr, .type = fallback.type(), .id = id, .operands = std::move(operands)})};
}

Formula Array::holds(const Formulas& subscripts) const {
  Formulas conditions;
  for (std::size_t axis = 0; axis < subscripts.size(); ++axis) {
    conditions.push_back(at_most(0, subscripts[axis]));
    conditions.push_back(less(subscripts[axis], size_formula(*builder, tensor().shape[axis])));
  }
  return all_of(*builder, conditions);
}

std::vector<IndexId> add_indices(Builder& builder, std::span<const SizeExpr> extents) {
  std::vector<IndexId> indices;
  for (const SizeExpr& extent : extents) {
    const auto letter = static_cast<char>('i' + indices.size() % 16);
    indices.push_back(builder.add_index({.name = std::string(1, letter), .extent = extent}));
  }
  return indices;
}

Array add_map(Builder& builder, std::string name, std::vector<SizeExpr> shape,
              const std::function<Formula(const Formulas& at)>& element) {
  Tensor map{.name = std::move(name), .shape = std::move(shape)};
  map.indices = add_indices(builder, map.shape);
  map.value = element(index_formulas(builder, map.indices)).id;
  map.type = builder.type_of(map.value);
  return {&builder, builder.add_tensor(std::move(map))};
}

Array add_scatter(Builder& builder, std::string name, std::vector<SizeExpr> shape, std::optional<Reduction> combine,
                  std::span<const SizeExpr> extents, const std::function<Store(const Formulas& at)>& store) {
  Tensor scatter{.name = std::move(name), .kind = TensorKind::Scatter, .shape = std::move(shape)};
  scatter.indices = add_indices(builder, extents);
  const Store made = store(index_formulas(builder, scatter.indices));
  scatter.type = made.value.type();
  scatter.value = made.value.id;
  scatter.subscripts = ids_of(made.subscripts);
  scatter.accumulates = combine.has_value();
  scatter.combine = combine.value_or(Reduction::Sum);
  if (made.condition.builder && !made.condition.is(1)) scatter.condition = made.condition.id;
  return {&builder, builder.add_tensor(std::move(scatter))};
}

}  // namespace lanecast::frontend
