// NVIDIA's Vulkan driver makes `i64(x) << 31` a widening product of two signed words, in which 2^31 is negative. It
// also finds that shift in products and in addresses. A product that is worked out in words leaves it none to find.

#include <algorithm>
#include <cmath>
#include <unordered_set>
#include <utility>
#include <vector>

#include "ir/build.h"
#include "ir/passes/emulate/word_pair.h"
#include "ir/passes/emulate/words.h"
#include "ir/passes/flow.h"
#include "ir/passes/workarounds.h"
#include "support/driver_faults.h"

namespace lanecast::ir {
namespace {

/// An address multiplies by up to 8 more.
constexpr double kLeastScale = 0x1p28;

bool is_long(Expr node) { return is_int64(node->type) && node->op != Op::Load; }

/// The driver also takes a signed shift to the right for an extension.
NodeSet extended_longs(const Block& body) {
  const auto extends_sign = [](Expr node) {
    if (!is_int64(node->type) || (node->op != Op::Cast && node->op != Op::NativeShiftRight)) return false;
    const Type source = node->operands[0]->type;
    return is_signed(source.scalar) && (node->op != Op::Cast || !is_int64(source));
  };
  return downstream(body, extends_sign, is_long);
}

/// What only the running kernel knows.
NodeSet run_time_values(const Kernel& kernel) {
  std::unordered_set<const Variable*> given(kernel.constants.begin(), kernel.constants.end());
  const auto holds_data = [](const Buffer* buffer) {
    return buffer->space == Space::Global || buffer->space == Space::Shared;
  };
  for_each_stmt(kernel.body, [&](const Stmt& stmt) {
    if (const Load* load = stmt.as<Load>(); load && holds_data(load->from.buffer)) given.insert(load->variable);
  });
  const auto is_given = [&](Expr node) {
    if (node->op == Op::Load) return holds_data(node->buffer);
    return node->op == Op::LocalId || node->op == Op::GroupId || given.contains(node->variable);
  };
  return downstream(kernel.body, is_given, [](Expr node) { return node->op != Op::Select; });
}

/// Finds the products and shifts that the driver might turn into that one.
class ScaledExtensions {
 public:
  ScaledExtensions(const Kernel& kernel, NodeSet extended) : extended_(std::move(extended)) {
    const auto is_carried = [](Expr node) { return is_long(node) && node->variable && node->variable->is_mutable; };
    const auto is_sum = [](Expr node) { return is_long(node) && (node->op == Op::Add || node->op == Op::Sub); };
    unknown_ = run_time_values(kernel);
    carried_ = downstream(kernel.body, is_carried, is_long);
    summed_ = upstream(kernel.body, is_sum, is_long);
  }

  bool contains(Expr node) const {
    if (node->op == Op::Mul)
      return scales(node, node->operands[0], node->operands[1]) || scales(node, node->operands[1], node->operands[0]);
    return node->op == Op::NativeShiftLeft && scales(node, node->operands[0], node->operands[1]);
  }

 private:
  bool scales(Expr node, Expr value, Expr by) const {
    if (!extended_.contains(value) || unknown_.contains(by)) return false;
    if (std::ldexp(1.0, node->facts.zero_bits) >= kLeastScale) return true;
    const auto most = static_cast<double>(std::max(-by->facts.low, by->facts.high));
    const double factor = node->op == Op::Mul ? most : std::exp2(most);
    const bool may_be_power =
        by->op != Op::Constant || node->op != Op::Mul || most == std::ldexp(1.0, by->facts.zero_bits);
    // An unrolled loop multiplies its rounds' factors, and a sum adds its terms'.
    if (may_be_power && carried_.contains(value)) return true;
    return (may_be_power || summed_.contains(node)) && std::ldexp(factor, value->facts.zero_bits) >= kLeastScale;
  }

  NodeSet extended_;
  NodeSet unknown_;
  NodeSet carried_;
  NodeSet summed_;
};

Expr product_in_words(Op op, Expr left, Expr right) {
  const word_pair::Pair words = word_pair::split(left);
  const word_pair::Pair product = op == Op::Mul ? word_pair::multiply(words, word_pair::split(right))
                                                : word_pair::shift_left(words, cast(kWord, right));
  return cast(left->type.scalar, word_pair::join(product));
}

}  // namespace

void split_long_products(Module& module, const Target& target) {
  if (!target.faults.has(DriverFault::ScaledExtensions) || !target.int64) return;
  for (Kernel& kernel : module.kernels) {
    NodeSet extended = extended_longs(kernel.body);
    if (extended.empty()) continue;
    const ScaledExtensions spoiled(kernel, std::move(extended));
    rewrite_nodes(kernel.body, [&](Expr node, std::vector<Expr> operands) {
      if (spoiled.contains(node)) return product_in_words(node->op, operands[0], operands[1]);
      return rebuild(node, std::move(operands));
    });
  }
}

}  // namespace lanecast::ir
