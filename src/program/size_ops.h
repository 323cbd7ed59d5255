#pragma once

// The operations that programs and formulas of sizes have in common.

#include <optional>
#include <utility>

#include "program/program.h"
#include "support/fail.h"
#include "support/size_expr.h"

namespace lanecast::frontend {

inline constexpr std::pair<Op, SizeOp> kSizeOps[] = {
    {Op::Add, SizeOp::Add},
    {Op::Sub, SizeOp::Sub},
    {Op::Mul, SizeOp::Mul},
    {Op::FloorDiv, SizeOp::Div},
    {Op::Mod, SizeOp::Mod},
    {Op::Min, SizeOp::Min},
    {Op::Max, SizeOp::Max},
    {Op::ShiftLeft, SizeOp::ShiftLeft},
    {Op::ShiftRight, SizeOp::ShiftRight},
    {Op::BitAnd, SizeOp::BitAnd},
    {Op::BitOr, SizeOp::BitOr},
    {Op::BitXor, SizeOp::BitXor},
    {Op::Equal, SizeOp::Equal},
    {Op::NotEqual, SizeOp::NotEqual},
    {Op::Less, SizeOp::Less},
    {Op::LessEqual, SizeOp::LessEqual},
    {Op::And, SizeOp::And},
    {Op::Or, SizeOp::Or},
    {Op::Where, SizeOp::Select},
};

inline std::optional<SizeOp> size_op_of(Op wanted) {
  for (const auto& [op, size_op] : kSizeOps) {
    if (op == wanted) return size_op;
  }
  return std::nullopt;
}

/// Of any but a constant or a symbol.
inline Op op_of(SizeOp wanted) {
  for (const auto& [op, size_op] : kSizeOps) {
    if (size_op == wanted) return op;
  }
  bug("a size formula has an unknown operation");
}

}  // namespace lanecast::frontend
