#pragma once

#include <functional>
#include <vector>

#include "algebra/random/random.h"
#include "ir/expr.h"

namespace lanecast::test {

std::vector<ScalarType> all_scalar_types();

/// The node as written, unfolded.
ir::Expr make(ir::Op op, std::vector<ir::Expr> operands);
ir::Expr make(ir::Op op, ir::Type type, std::vector<ir::Expr> operands, std::uint64_t bits = 0);
ir::Expr number_like(ir::Expr example, double value);
ir::Expr converted(ScalarType type, ir::Expr value);
/// The bits of a float, but those of 1 for a NaN or a zero, whose bits a device may choose.
ir::Expr settled_bits(ir::Expr real);

/// Makes random well-typed expressions, unfolded, from every operation that a user may write.
class Expressions {
 public:
  struct Options {
    std::vector<ScalarType> types = all_scalar_types();
    /// Feeds inexact operations only with values that give the same result on every device.
    bool portable = false;
    /// A variable or a load of the type. Null gives way to a constant.
    std::function<ir::Expr(ir::Type)> leaf = {};
  };

  Expressions(ir::Pool& pool, Random& random, Options options)
      : pool_(pool), random_(random), options_(std::move(options)) {}

  ir::Expr any(ir::Type type, int depth);
  ir::Expr constant(ir::Type type);
  /// A `bool` or an integer.
  ir::Expr condition(int lanes, int depth);

  ScalarType scalar_type(bool (*accepts)(ScalarType) = nullptr);
  int lanes() { return random_.pick({1, 1, 1, 2, 3, 4, 4, 8, 16}); }

 private:
  ir::Expr rearranged(ir::Type type, int depth);
  ir::Expr reinterpreted(ir::Type type, int depth);
  ir::Expr truth(ir::Type type, int depth);
  ir::Expr index(ir::Type type, int depth);
  ir::Expr integer(ir::Type type, int depth);
  ir::Expr real(ir::Type type, int depth);
  ir::Expr inexact(ir::Type type, int depth);
  ir::Expr apply(ir::Op op, const std::function<ir::Expr()>& operand);

  ir::Pool& pool_;
  Random& random_;
  Options options_;
};

}  // namespace lanecast::test
