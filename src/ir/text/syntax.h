#pragma once

// What the parser and the printer must agree on.

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "ir/stmt.h"

namespace lanecast::ir::text {

enum Precedence : std::uint8_t {
  kOr,
  kAnd,
  kComparison,
  kBitOr,
  kBitXor,
  kBitAnd,
  kShift,
  kSum,
  kProduct,
  kUnary,
  kPrimary
};

struct Infix {
  std::string_view text;
  Precedence precedence;
  Op op;
  std::optional<SizeOp> size_op;
  bool swaps = false;  ///< `a > b` is `b < a`.
};

constexpr std::array<Infix, 19> kInfixOperators = {{
    {"||", kOr, Op::LogicalOr, SizeOp::Or},
    {"&&", kAnd, Op::LogicalAnd, SizeOp::And},
    {"==", kComparison, Op::Equal, SizeOp::Equal},
    {"!=", kComparison, Op::NotEqual, SizeOp::NotEqual},
    {"<", kComparison, Op::Less, SizeOp::Less},
    {"<=", kComparison, Op::LessEqual, SizeOp::LessEqual},
    {">", kComparison, Op::Less, SizeOp::Less, true},
    {">=", kComparison, Op::LessEqual, SizeOp::LessEqual, true},
    {"|", kBitOr, Op::BitOr, SizeOp::BitOr},
    {"^", kBitXor, Op::BitXor, SizeOp::BitXor},
    {"&", kBitAnd, Op::BitAnd, SizeOp::BitAnd},
    {"<<", kShift, Op::ShiftLeft, SizeOp::ShiftLeft},
    {">>", kShift, Op::ShiftRight, SizeOp::ShiftRight},
    {"+", kSum, Op::Add, SizeOp::Add},
    {"-", kSum, Op::Sub, SizeOp::Sub},
    {"*", kProduct, Op::Mul, SizeOp::Mul},
    {"/", kProduct, Op::Div, std::nullopt},
    {"//", kProduct, Op::FloorDiv, SizeOp::Div},
    {"%", kProduct, Op::Mod, SizeOp::Mod},
}};

struct Prefix {
  std::string_view text;
  Op op;
};

constexpr std::array<Prefix, 3> kPrefixOperators = {{{"-", Op::Negate}, {"!", Op::LogicalNot}, {"~", Op::BitNot}}};

// Each in the order of its enumeration.
constexpr std::array<std::string_view, 7> kAtomicNames = {
    "atomic_add", "atomic_min", "atomic_max", "atomic_and", "atomic_or", "atomic_exchange", "atomic_compare_exchange"};
constexpr std::array<std::string_view, 4> kSpaceNames = {"", "shared", "private", "constant"};
constexpr std::array<std::string_view, 3> kMatrixUseNames = {"left", "right", "accumulator"};
constexpr std::array<std::string_view, 3> kMatrixFormNames = {"", "row_major_view", "column_major_view"};
constexpr std::array<std::string_view, 3> kAxisNames = {"x", "y", "z"};

constexpr std::string_view kMatrixPrefix = "matrix_";
constexpr std::string_view kFaultWord = "$fault";

template <typename Enum, std::size_t Count>
std::optional<Enum> find_name(const std::array<std::string_view, Count>& names, std::string_view name) {
  for (std::size_t i = 0; i < Count; ++i) {
    if (!name.empty() && names[i] == name) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

/// Operands from this one on are peers: a literal among them takes the others' type, and a scalar their lanes.
constexpr std::size_t first_peer(Op op) { return op == Op::Select || op == Op::MaskSelect ? 1 : 0; }

/// The most workgroups that a kernel is launched with along each axis; 0 is unknown.
using GroupCounts = std::array<std::int64_t, 3>;

/// What a single launch says of them.
inline GroupCounts implied_counts(const std::array<SizeExpr, 3>& groups) {
  const auto count = [&](int axis) { return std::max<std::int64_t>(groups[axis].constant().value_or(0), 0); };
  return {count(0), count(1), count(2)};
}

}  // namespace lanecast::ir::text
