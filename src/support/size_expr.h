#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace lanecast {

/// With the language's meaning: `Div` and `Mod` floor, and give 0 for a zero divisor. Conditions give 0 or 1.
enum class SizeOp : std::uint8_t {
  // clang-format off
  Constant, Symbol,
  Add, Sub, Mul, Div, Mod, Min, Max, ShiftLeft, ShiftRight, BitAnd, BitOr, BitXor,
  Equal, NotEqual, Less, LessEqual, And, Or, Select,
  // clang-format on
};

/// As the language spells it: "//", "min". Not for `Constant` and `Symbol`.
std::string_view name_of(SizeOp op);

/// An immutable integer formula over a program's dynamic sizes. Constants fold as it is built.
class SizeExpr {
 public:
  SizeExpr(std::int64_t constant = 0);  // NOLINT(google-explicit-constructor)
  /// The dynamic size at `position` in `Signature::sizes`.
  static SizeExpr symbol(int position, std::string name);
  static SizeExpr make(SizeOp op, std::vector<SizeExpr> operands);

  SizeOp op() const;
  std::span<const SizeExpr> operands() const;
  std::optional<std::int64_t> constant() const;
  int position() const;

  /// Throws `ErrorKind::Data` where a step does not fit 64 bits.
  std::int64_t evaluate(std::span<const std::int64_t> sizes) const;
  /// In the language's syntax.
  std::string to_string() const;
  /// Compares structure.
  bool operator==(const SizeExpr& other) const;

 private:
  struct Node;
  std::int64_t constant_ = 0;
  std::shared_ptr<const Node> node_;  ///< Null for a constant.
};

SizeExpr operator+(const SizeExpr& a, const SizeExpr& b);
SizeExpr operator-(const SizeExpr& a, const SizeExpr& b);
SizeExpr operator*(const SizeExpr& a, const SizeExpr& b);
SizeExpr ceil_div(const SizeExpr& a, const SizeExpr& b);
SizeExpr product(std::span<const SizeExpr> factors);

}  // namespace lanecast
