// A quantised weight is a small integer times a 16-bit scale. That product is exact in `f32`, so arithmetic on a pair
// of 16-bit floats rounds it to the same bits, and takes one instruction for two.

#include <algorithm>
#include <array>
#include <unordered_map>

#include "ir/build.h"
#include "ir/passes/flow.h"
#include "ir/passes/lower.h"
#include "ir/passes/rewriting.h"
#include "support/matrix_units.h"

namespace lanecast::ir {
namespace {

using Pair = std::array<Expr, 2>;
using Definitions = std::unordered_map<const Variable*, Expr>;

/// Each method gives the word that holds a pair of scalars as `half`, or null if it knows no quick way.
class Pairer {
 public:
  Pairer(const Definitions& definitions, ScalarType half) : definitions_(definitions), half_(half) {}

  /// Of `f32` values, rounded to nearest.
  Expr rounded(const Pair& values) const {
    const Pair pair = opened(values);
    if (const Expr word = exact(pair)) return word;
    if (are(pair, Op::Mul)) return product(pair, zero_like(pair));
    if (are(pair, Op::Select) && pair[0]->operands[0] == pair[1]->operands[0] && are(operands(pair, 2), Op::Constant)) {
      const Pair words = {rounded(operands(pair, 1)), rounded(operands(pair, 2))};
      return words[0] && words[1] ? select(pair[0]->operands[0], words[0], words[1]) : Expr();
    }
    if (!are(pair, Op::Sub) || !are(operands(pair, 0), Op::Mul)) return {};
    // What the product's rounding left is exact in `f32` too.
    const Expr high = exact(operands(pair, 1));
    return high && high == rounded(operands(pair, 0)) ? product(operands(pair, 0), high) : Expr();
  }

 private:
  static bool are(const Pair& pair, Op op) { return pair[0]->op == op && pair[1]->op == op; }
  static Expr zero_like(const Pair& pair) { return integer(*pair[0]->pool, {ScalarType::U32}, 0); }
  static bool is_from_integer(Expr value) {
    return value->op == Op::Cast && is_integer(value->operands[0]->type.scalar);
  }

  /// As an operation on scalars, whatever names and vectors it is behind.
  Expr opened(Expr value) const {
    const bool is_lane = value->op == Op::Slice;
    const auto defined = definitions_.find((is_lane ? value->operands[0] : value)->variable);
    if (defined == definitions_.end()) return lane_as_operation(value);
    return opened(is_lane ? lane(defined->second, static_cast<int>(value->bits)) : defined->second);
  }

  Pair opened(const Pair& pair) const { return {opened(pair[0]), opened(pair[1])}; }
  Pair operands(const Pair& pair, std::size_t n) const { return opened({pair[0]->operands[n], pair[1]->operands[n]}); }

  Expr multiply_subtract(Expr a, Expr b, Expr c) const {
    return call(half_ == ScalarType::F16 ? Op::MulSubF16 : Op::MulSubBf16, {a, b, c});
  }

  Expr joined(const Pair& values) const {
    return bitcast({ScalarType::U32}, concat({cast(half_, values[0]), cast(half_, values[1])}));
  }

  /// Of values that `half` holds.
  Expr exact(const Pair& pair) const {
    const auto is_held = [&](Expr constant) {
      return convert_bits(half_, ScalarType::F32, convert_bits(ScalarType::F32, half_, constant->bits)) ==
             constant->bits;
    };
    if (are(pair, Op::Constant)) return std::ranges::all_of(pair, is_held) ? joined(pair) : Expr();
    if (!are(pair, Op::Cast)) return {};
    const Pair sources = {pair[0]->operands[0], pair[1]->operands[0]};
    if (std::ranges::all_of(pair, is_from_integer)) return integers(sources);
    if (sources[0]->type.scalar != half_ || sources[1]->type.scalar != half_) return {};
    const Pair halves = opened(sources);
    if (!are(halves, Op::Cast)) return joined(sources);
    const auto is_from_f32 = [](Expr value) { return value->operands[0]->type.scalar == ScalarType::F32; };
    return std::ranges::all_of(halves, is_from_f32) ? rounded(operands(halves, 0)) : Expr();
  }

  Expr integers(const Pair& values) const {
    const int most = 1 << digits_of_half(half_);
    if (!values[0]->facts.within(-most, most) || !values[1]->facts.within(-most, most)) return {};
    const Pair pair = opened(values);
    // A zero point is converted once for many weights.
    if (are(pair, Op::Sub) && !pair[0]->may_wrap && !pair[1]->may_wrap && !are(operands(pair, 1), Op::Constant)) {
      const Pair words = {integers(operands(pair, 0)), integers(operands(pair, 1))};
      const Expr one = real(*pair[0]->pool, {ScalarType::F32}, 1);
      if (words[0] && words[1]) return multiply_subtract(words[0], joined({one, one}), words[1]);
    }
    return call(half_ == ScalarType::F16 ? Op::PackF16 : Op::PackBf16,
                {concat({cast(ScalarType::F32, values[0]), cast(ScalarType::F32, values[1])})});
  }

  Expr product(const Pair& products, Expr subtrahend) const {
    Pair wholes = operands(products, 0);
    Pair scales = operands(products, 1);
    for (std::size_t n = 0; n < wholes.size(); ++n) {
      if (!is_from_integer(wholes[n])) std::swap(wholes[n], scales[n]);
    }
    // Many weights share a scale, so it may be rounded in any way.
    const auto is_widened = [&](Expr scale) {
      return scale->op == Op::Cast && scale->operands[0]->type.scalar == half_;
    };
    const Pair words = {std::ranges::all_of(wholes, is_from_integer) ? exact(wholes) : Expr(),
                        std::ranges::all_of(scales, is_widened) ? joined(scales) : exact(scales)};
    return words[0] && words[1] ? multiply_subtract(words[0], words[1], subtrahend) : Expr();
  }

  const Definitions& definitions_;
  ScalarType half_;
};

/// Empty unless every pair has a quick way.
std::vector<Expr> words_of(const Pairer& pairer, const std::vector<Expr>& values) {
  std::vector<Expr> words;
  for (std::size_t n = 0; n < values.size(); n += 2) {
    if (!words.emplace_back(pairer.rounded({values[n], values[n + 1]}))) return {};
  }
  return words;
}

void pair_kernel_halves(Kernel& kernel, const Target& target) {
  Definitions definitions;
  const auto may_change = [](Expr node) {
    return node->is_volatile || (node->op == Op::Load && node->buffer->may_alias);
  };
  const NodeSet pinned = downstream(kernel.body, may_change, [](Expr node) { return node->op != Op::Variable; });
  Rewriter rewrite([&](Expr node, std::vector<Expr> operands) {
    // Through Vulkan, a tile's loader took a fifth longer with its vectors in pairs.
    const Expr value = node->op == Op::Cast && target.format == CodeFormat::OpenClC ? node->operands[0] : Expr();
    if (value && value->type.scalar == ScalarType::F32 && value->type.lanes % 2 == 0 &&
        computes_in_pairs(target, node->type.scalar)) {
      std::vector<Expr> lanes;
      for (int n = 0; n < value->type.lanes; ++n) lanes.push_back(lane(value, n));
      std::vector<Expr> words = words_of(Pairer(definitions, node->type.scalar), lanes);
      const auto is_moved = [](Expr word) { return word->op == Op::Bitcast; };
      if (!std::ranges::all_of(words, is_moved)) return bitcast(node->type, concat(std::move(words)));
    }
    return rebuild(node, std::move(operands));
  });
  for_each_stmt(kernel.body, [&](Stmt& stmt) {
    // A name's formula stands in for it only if that has the same value later on.
    const Let* let = stmt.as<Let>();
    if (let && !let->variable->is_mutable && is_float(let->variable->type.scalar) && !pinned.contains(let->value))
      definitions[let->variable] = let->value;
    if (MatrixStmt* pack = stmt.as<MatrixStmt>(); pack && pack->op == MatrixOp::Pack && !packs_words(*pack)) {
      const ScalarType element = kernel.matrices[pack->matrices[0]].element;
      if (computes_in_pairs(target, element)) {
        std::vector<Expr> words = words_of(Pairer(definitions, element), pack->operands);
        if (!words.empty()) pack->operands = std::move(words);
      }
    }
    for (Expr* expr : expressions_of(stmt)) *expr = rewrite(*expr);
  });
}

}  // namespace

void pair_halves(Module& module, const Target& target) {
  if (!computes_in_pairs(target, ScalarType::F16)) return;
  for (Kernel& kernel : module.kernels) pair_kernel_halves(kernel, target);
}

}  // namespace lanecast::ir
