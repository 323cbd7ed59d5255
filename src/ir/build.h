#pragma once

// Builds expressions as formulas, simplifying on the way. A scalar beside a vector is broadcast, and a number
// takes the type of the other operand.

#include <concepts>
#include <optional>
#include <vector>

#include "ir/stmt.h"

namespace lanecast::ir {

/// The simplest known equivalent of the node, given operands that are already simple.
Expr fold(Pool& pool, NodeKey key);
/// `node` with other operands of the same types, folded.
Expr rebuild(Expr node, std::vector<Expr> operands);
/// For operations whose operands decide the type.
Expr call(Op op, std::vector<Expr> operands);

Expr constant_bits(Pool& pool, Type type, std::uint64_t bits);
/// `value` as any type, floats too.
Expr integer(Pool& pool, Type type, WideInt value);
Expr real(Pool& pool, Type type, double value);
Expr boolean(Pool& pool, bool value);
Expr use(Pool& pool, const Variable* variable);
/// A thread's or workgroup's id, known to be below `count`.
Expr local_id(Pool& pool, int axis, int count);
Expr group_id(Pool& pool, int axis, std::int64_t count);
/// From a read-only buffer. A null predicate is true.
Expr load(const Access& from, int lanes);

Expr broadcast(Expr value, int lanes);
Expr ramp(Expr base, Expr stride, int lanes);
Expr concat(std::vector<Expr> parts);
Expr slice(Expr vector, int first, int lanes);
inline Expr lane(Expr vector, int index) { return slice(vector, index, 1); }
Expr cast(ScalarType type, Expr value);
Expr bitcast(Type type, Expr value);
Expr select(Expr condition, Expr if_true, Expr if_false);

/// The value of an integer or `bool` constant.
std::optional<WideInt> constant_value(Expr expr);
bool is_true(Expr expr);
bool is_false(Expr expr);
/// Whether all its lanes are plainly the same.
bool is_uniform(Expr expr);

/// An operand of the operators below: an expression, or a number that takes the other's type.
class Operand {
 public:
  Operand(Expr expr) : expr_(expr) {}  // NOLINT(google-explicit-constructor)
  template <std::integral Number>
  Operand(Number number) : integer_(number) {}  // NOLINT(google-explicit-constructor)
  Operand(double number) : real_(number) {}     // NOLINT(google-explicit-constructor)

  Expr beside(const Operand& other) const;
  /// The same, but an integer that the other's type cannot hold keeps its value in a wider one.
  Expr unwrapped_beside(const Operand& other) const;

 private:
  Expr expr_;
  std::optional<WideInt> integer_;
  std::optional<double> real_;
};

Expr binary(Op op, const Operand& a, const Operand& b);

inline Expr operator+(const Operand& a, const Operand& b) { return binary(Op::Add, a, b); }
inline Expr operator-(const Operand& a, const Operand& b) { return binary(Op::Sub, a, b); }
inline Expr operator*(const Operand& a, const Operand& b) { return binary(Op::Mul, a, b); }
/// `Div` of floats, `FloorDiv` of integers.
Expr operator/(const Operand& a, const Operand& b);
inline Expr operator%(const Operand& a, const Operand& b) { return binary(Op::Mod, a, b); }
inline Expr operator&(const Operand& a, const Operand& b) { return binary(Op::BitAnd, a, b); }
inline Expr operator|(const Operand& a, const Operand& b) { return binary(Op::BitOr, a, b); }
inline Expr operator^(const Operand& a, const Operand& b) { return binary(Op::BitXor, a, b); }
inline Expr operator<<(const Operand& a, const Operand& b) { return binary(Op::ShiftLeft, a, b); }
inline Expr operator>>(const Operand& a, const Operand& b) { return binary(Op::ShiftRight, a, b); }
inline Expr operator<(const Operand& a, const Operand& b) { return binary(Op::Less, a, b); }
inline Expr operator<=(const Operand& a, const Operand& b) { return binary(Op::LessEqual, a, b); }
inline Expr operator>(const Operand& a, const Operand& b) { return binary(Op::Less, b, a); }
inline Expr operator>=(const Operand& a, const Operand& b) { return binary(Op::LessEqual, b, a); }
inline Expr operator-(Expr a) { return call(Op::Negate, {a}); }
inline Expr operator~(Expr a) { return call(Op::BitNot, {a}); }
// `==`, `!`, `&&` and `||` keep their C++ meaning on handles.
inline Expr equal(const Operand& a, const Operand& b) { return binary(Op::Equal, a, b); }
inline Expr not_equal(const Operand& a, const Operand& b) { return binary(Op::NotEqual, a, b); }
inline Expr both(Expr a, Expr b) { return binary(Op::LogicalAnd, a, b); }
inline Expr either(Expr a, Expr b) { return binary(Op::LogicalOr, a, b); }
inline Expr negation(Expr a) { return call(Op::LogicalNot, {a}); }
inline Expr min(const Operand& a, const Operand& b) { return binary(Op::Min, a, b); }
inline Expr max(const Operand& a, const Operand& b) { return binary(Op::Max, a, b); }
inline Expr fma(Expr a, Expr b, Expr c) { return call(Op::Fma, {a, b, c}); }

}  // namespace lanecast::ir
