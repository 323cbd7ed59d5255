#pragma once

// The meaning of each scalar operation, on runs of values.

#include <bit>
#include <cstdint>
#include <span>

#include "program/program.h"
#include "support/scalar.h"

namespace lanecast::frontend {

/// A value of any type: an integer or `bool` extended to 64 bits by its sign, or a float as the bits of an `f64`.
using Cell = std::uint64_t;

inline double real_of(Cell cell) { return std::bit_cast<double>(cell); }
inline Cell cell_of(double value) { return std::bit_cast<Cell>(value); }

constexpr bool is_comparison(Op op) { return op >= Op::Equal && op <= Op::LessEqual; }
constexpr bool is_maths_function(Op op) { return op >= Op::Sqrt && op <= Op::Pow; }
/// Whether a cast goes from a float to a wider one, and so keeps its cell.
constexpr bool is_widening(ScalarType from, ScalarType to) {
  return (is_half(from) || from == ScalarType::F32) && (to == ScalarType::F32 || to == ScalarType::F64);
}

/// These two keep every bit, a NaN's too.
Cell to_cell(ScalarType type, std::uint64_t bits);
std::uint64_t to_bits(ScalarType type, Cell cell);

/// The nearest `f64` to a value of any type.
double number_of(ScalarType type, Cell cell);
/// The nearest value of a float type.
Cell round_to(ScalarType type, double value);

/// A cast, a bitcast, or an operation from `Op::Not` on. A unary one has its operand as both `a` and `b`.
struct Operation {
  Op op;
  ScalarType type;
  ScalarType a_type;
  ScalarType b_type;
};

void compute(const Operation& operation, std::span<const Cell> a, std::span<const Cell> b, std::span<Cell> result);
Cell compute(const Operation& operation, Cell a, Cell b);

}  // namespace lanecast::frontend
