#pragma once

// A rewrite rule is a pattern, a replacement and a condition. In a pattern, x, y and z match anything, and c, d and e
// constants; operands of commutative operations match in either order. A replacement is built with ir/build.h, so it
// is simplified in its turn. Every rule keeps the value exactly, but for the payload of a NaN.

#include <array>
#include <span>
#include <string_view>

#include "ir/build.h"

namespace lanecast::ir::rules {

struct Token {
  enum class Kind : std::uint8_t { Number, Anything, Constant, Operation, ExactOperation };

  Kind kind = Kind::Number;
  Op op = Op::Constant;
  std::int8_t value = 0;  ///< The number, or the wildcard's place in `Match`.
};

/// A tree of tokens, in prefix order.
struct Pattern {
  static constexpr int capacity = 12;

  std::array<Token, capacity> tokens = {};
  int size = 1;

  constexpr Pattern(int number) { tokens[0].value = static_cast<std::int8_t>(number); }  // NOLINT(google-explicit-*)
  constexpr Pattern(Token::Kind kind, int place) : Pattern(place) { tokens[0].kind = kind; }
  constexpr Pattern(Op op, std::initializer_list<Pattern> operands) {
    tokens[0] = {Token::Kind::Operation, op};
    for (const Pattern& operand : operands) {
      for (int place = 0; place < operand.size; ++place) tokens[size++] = operand.tokens[place];
    }
  }
};

inline constexpr Pattern x(Token::Kind::Anything, 0);
inline constexpr Pattern y(Token::Kind::Anything, 1);
inline constexpr Pattern z(Token::Kind::Anything, 2);
inline constexpr Pattern c(Token::Kind::Constant, 3);
inline constexpr Pattern d(Token::Kind::Constant, 4);
inline constexpr Pattern e(Token::Kind::Constant, 5);

/// What x, y, z, c, d and e stand for.
using Match = std::array<Expr, 6>;

/// Matches only where the operation cannot wrap.
constexpr Pattern exact(Pattern operation) {
  operation.tokens[0].kind = Token::Kind::ExactOperation;
  return operation;
}

constexpr Pattern operator+(const Pattern& a, const Pattern& b) { return {Op::Add, {a, b}}; }
constexpr Pattern operator-(const Pattern& a, const Pattern& b) { return {Op::Sub, {a, b}}; }
constexpr Pattern operator*(const Pattern& a, const Pattern& b) { return {Op::Mul, {a, b}}; }
constexpr Pattern operator/(const Pattern& a, const Pattern& b) { return {Op::FloorDiv, {a, b}}; }
constexpr Pattern operator%(const Pattern& a, const Pattern& b) { return {Op::Mod, {a, b}}; }
constexpr Pattern operator&(const Pattern& a, const Pattern& b) { return {Op::BitAnd, {a, b}}; }
constexpr Pattern operator|(const Pattern& a, const Pattern& b) { return {Op::BitOr, {a, b}}; }
constexpr Pattern operator^(const Pattern& a, const Pattern& b) { return {Op::BitXor, {a, b}}; }
constexpr Pattern operator<<(const Pattern& a, const Pattern& b) { return {Op::ShiftLeft, {a, b}}; }
constexpr Pattern operator>>(const Pattern& a, const Pattern& b) { return {Op::ShiftRight, {a, b}}; }
constexpr Pattern operator<(const Pattern& a, const Pattern& b) { return {Op::Less, {a, b}}; }
constexpr Pattern operator<=(const Pattern& a, const Pattern& b) { return {Op::LessEqual, {a, b}}; }
constexpr Pattern operator-(const Pattern& a) { return {Op::Negate, {a}}; }
constexpr Pattern operator~(const Pattern& a) { return {Op::BitNot, {a}}; }
constexpr Pattern equal(const Pattern& a, const Pattern& b) { return {Op::Equal, {a, b}}; }
constexpr Pattern not_equal(const Pattern& a, const Pattern& b) { return {Op::NotEqual, {a, b}}; }
constexpr Pattern both(const Pattern& a, const Pattern& b) { return {Op::LogicalAnd, {a, b}}; }
constexpr Pattern either(const Pattern& a, const Pattern& b) { return {Op::LogicalOr, {a, b}}; }
constexpr Pattern negation(const Pattern& a) { return {Op::LogicalNot, {a}}; }
constexpr Pattern min(const Pattern& a, const Pattern& b) { return {Op::Min, {a, b}}; }
constexpr Pattern max(const Pattern& a, const Pattern& b) { return {Op::Max, {a, b}}; }
constexpr Pattern select(const Pattern& a, const Pattern& b, const Pattern& f) { return {Op::Select, {a, b, f}}; }
constexpr Pattern cast(const Pattern& a) { return {Op::Cast, {a}}; }
constexpr Pattern slice(const Pattern& a) { return {Op::Slice, {a}}; }
constexpr Pattern call(Op op, std::initializer_list<Pattern> operands) { return {op, operands}; }

/// The types that a rule is for: those of the last operand.
enum class Domain : std::uint8_t { All, Integers, Floats, NotFloats };

struct Rule {
  std::string_view text;
  Domain domain;
  Pattern pattern;
  /// Null where the rule does not hold.
  Expr (*replace)(Expr node, const Match& match);
};

/// Replaces what matches `pattern` by `replacement` where `condition` holds. Both may name the wildcards, and the
/// matched `node`. A number takes the type of the node, and a null replacement leaves it alone.
#define LANECAST_RULE_IF(domain, pattern, replacement, condition)                                    \
  Rule {                                                                                             \
#pattern " -> " #replacement, Domain::domain, pattern, [](Expr node, const Match& match) -> Expr { \
      [[maybe_unused]] const auto& [x, y, z, c, d, e] = match;                                       \
      return (condition) ? in_place_of(node, replacement) : Expr();                                  \
    } \
  }
#define LANECAST_RULE(domain, pattern, replacement) LANECAST_RULE_IF(domain, pattern, replacement, true)

inline Expr in_place_of(Expr node, Expr replacement) {
  return replacement ? broadcast(replacement, node->type.lanes) : replacement;
}
inline Expr in_place_of(Expr node, WideInt number) { return integer(*node->pool, node->type, number); }

inline bool is_constant(Expr expr) { return expr->op == Op::Constant; }
inline WideInt low(Expr expr) { return expr->facts.low; }
inline WideInt high(Expr expr) { return expr->facts.high; }
/// Of an integer constant.
inline WideInt value(Expr constant) { return constant->facts.low; }
inline bool holds(Expr expr, WideInt number) { return Facts{number, number}.fits(expr->type.scalar); }
/// `number` in the type of `expr`.
inline Expr like(Expr expr, WideInt number) { return in_place_of(expr, number); }

/// `part` lies in [0, 2^k) for some 2^k that divides both `a` and `b`, so adding it to `a` crosses no multiple of `b`.
bool in_one_block(const Facts& part, Expr a, Expr b);
bool is_commutative(Op op);

/// The rules, in the order in which they are tried.
std::span<const Rule> constant_rules();
std::span<const Rule> narrowing_rules();
std::span<const Rule> vector_rules();
std::span<const Rule> cast_rules();
std::span<const Rule> arithmetic_rules();
std::span<const Rule> condition_rules();
std::vector<const Rule*> all_rules();

/// What `rule` makes of `node`, or null.
Expr apply(const Rule& rule, Expr node);

}  // namespace lanecast::ir::rules
