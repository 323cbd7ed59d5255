#pragma once

// Arithmetic on nodes, for code that writes programs rather than reads them from text.

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "program/builder.h"

namespace lanecast::frontend {

/// A node of a builder. Operands have one type, which a plain number takes.
struct Formula {
  Builder* builder = nullptr;
  NodeId id = -1;

  const Node& node() const { return builder->node(id); }
  ScalarType type() const { return node().type; }
  Formula operand(std::size_t place) const { return {builder, node().operands[place]}; }
  Formula to(ScalarType other) const { return {builder, builder->cast(id, other, {})}; }
  Formula bits_as(ScalarType other) const { return {builder, builder->operation(Op::Bitcast, other, {id}, {})}; }
  /// A constant of this one's type.
  Formula like(double value) const;
  bool is(double value) const;
};

using Formulas = std::vector<Formula>;

Formula number(Builder& builder, ScalarType type, double value);
Formula size_formula(Builder& builder, const SizeExpr& size);
Formulas index_formulas(Builder& builder, std::span<const IndexId> indices);
/// What a `Sum`, `Product`, `Max` or `Min` of nothing is.
Formula identity_of(Builder& builder, Reduction reduction, ScalarType type);

Formula apply(Op op, Formula a);
/// Leaves out an addition of 0 and a multiplication by 1.
Formula apply(Op op, Formula a, Formula b);
inline Formula apply(Op op, Formula a, double b) { return apply(op, a, a.like(b)); }
inline Formula apply(Op op, double a, Formula b) { return apply(op, b.like(a), b); }
Formula where(Formula condition, Formula if_true, Formula if_false);
/// Each guards those after it. True if there is none.
Formula all_of(Builder& builder, std::span<const Formula> conditions);

template <typename A, typename B>
concept FormulaOperands = std::is_same_v<A, Formula> || std::is_same_v<B, Formula>;

// clang-format off
template <typename A, typename B> requires FormulaOperands<A, B> Formula operator+(A a, B b) { return apply(Op::Add, a, b); }
template <typename A, typename B> requires FormulaOperands<A, B> Formula operator-(A a, B b) { return apply(Op::Sub, a, b); }
template <typename A, typename B> requires FormulaOperands<A, B> Formula operator*(A a, B b) { return apply(Op::Mul, a, b); }
template <typename A, typename B> requires FormulaOperands<A, B> Formula operator/(A a, B b) { return apply(Op::Div, a, b); }
template <typename A, typename B> requires FormulaOperands<A, B> Formula operator%(A a, B b) { return apply(Op::Mod, a, b); }
template <typename A, typename B> requires FormulaOperands<A, B> Formula operator&(A a, B b) { return apply(Op::BitAnd, a, b); }
template <typename A, typename B> requires FormulaOperands<A, B> Formula operator^(A a, B b) { return apply(Op::BitXor, a, b); }
template <typename A, typename B> requires FormulaOperands<A, B> Formula operator>>(A a, B b) { return apply(Op::ShiftRight, a, b); }
template <typename A, typename B> requires FormulaOperands<A, B> Formula floor_div(A a, B b) { return apply(Op::FloorDiv, a, b); }
template <typename A, typename B> requires FormulaOperands<A, B> Formula less(A a, B b) { return apply(Op::Less, a, b); }
template <typename A, typename B> requires FormulaOperands<A, B> Formula at_most(A a, B b) { return apply(Op::LessEqual, a, b); }
template <typename A, typename B> requires FormulaOperands<A, B> Formula equal(A a, B b) { return apply(Op::Equal, a, b); }
// clang-format on
inline Formula operator-(Formula a) { return apply(Op::Negate, a); }
inline Formula negation(Formula a) { return apply(Op::Not, a); }
inline Formula both(Formula a, Formula b) { return apply(Op::And, a, b); }
inline Formula either(Formula a, Formula b) { return apply(Op::Or, a, b); }

/// `reduction` of `operand` along the index that `along` is, up to its present value.
Formula scan(Reduction reduction, Formula along, Formula operand);
/// Over a new index of that extent.
Formula reduce(Reduction reduction, const SizeExpr& extent, Builder& builder,
               const std::function<Formula(Formula)>& term);

/// The most steps that a loop of this varying extent takes, as far as its type tells. No loop lasts for 2^61.
std::int64_t most_steps(Formula extent);

/// A tensor of a builder.
struct Array {
  Builder* builder = nullptr;
  TensorId id = -1;

  const Tensor& tensor() const { return builder->program().tensors[id]; }
  Formula operator()(const Formulas& subscripts, Location where = {}) const;
  /// The tensor is not `f16` or `bf16`, unless the fallback is wider.
  Formula at_or(const Formulas& subscripts, Formula fallback) const;
  Formula holds(const Formulas& subscripts) const;
};

std::vector<IndexId> add_indices(Builder& builder, std::span<const SizeExpr> extents);
Array add_map(Builder& builder, std::string name, std::vector<SizeExpr> shape,
              const std::function<Formula(const Formulas& at)>& element);

/// What a scatter does at one point.
struct Store {
  Formulas subscripts;
  Formula value;
  Formula condition = {};  ///< Unless it always holds.
};

/// It starts from zeros. `Reduction::Sum` adds, and none stores.
Array add_scatter(Builder& builder, std::string name, std::vector<SizeExpr> shape, std::optional<Reduction> combine,
                  std::span<const SizeExpr> extents, const std::function<Store(const Formulas& at)>& store);

}  // namespace lanecast::frontend
