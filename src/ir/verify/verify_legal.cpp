// The legal form, which ir/passes/passes.h defines.

#include <unordered_set>

#include "ir/complaint.h"
#include "ir/matrix_hooks.h"
#include "ir/needs.h"
#include "ir/passes/passes.h"
#include "ir/verify.h"
#include "support/matrix_units.h"

namespace lanecast::ir {
namespace {

bool has_values(const Target& target, ScalarType type) {
  if (!is_float(type)) return type == ScalarType::Bool || has_integer(target, type);
  return type == ScalarType::F32 || (type == ScalarType::F64 && target.float64);
}

/// Whether the emitters spell this operation on the node's types.
bool is_spelt(Expr node, const Target& target) {
  using enum Op;
  const ScalarType from = (node->operands.empty() ? node : node->operands[0])->type.scalar;
  const ScalarType to = node->type.scalar;
  switch (node->op) {
    // clang-format off
    case Constant: case Variable: case LocalId: case GroupId: case Load:
    case Broadcast: case Concat: case Slice: case Bitcast:
    case LogicalAnd: case LogicalOr: case LogicalNot: case Select: case Equal: case NotEqual:
    case Negate: case Abs: case Add: case Sub: case Mul:
    case Div: case Fma: case Round: case Floor: case Ceil: case Trunc: case IsNan: case IsInf: case Sqrt:
    case NativeDiv: case NativeRem: case NativeShiftLeft: case NativeShiftRight:
    case NativeMin: case NativeMax: case NativeFloatToInt: case UnpackF16:
    case NativeExp2: case NativeLog2: case NativeSqrt: case NativeRsqrt: case NativeReciprocal:
      return true;
    case Less: case LessEqual:
      return from != ScalarType::Bool;
    case BitAnd: case BitOr: case BitXor: case BitNot:
      return is_integer(from);
    case Min: case Max:
      return is_integer(from) || (from == ScalarType::F32 && target.nan_keeping_min_max);
    case Popcount: case Clz:
      return bit_width(from) == 32;
    case MaskEqual: case MaskNotEqual: case MaskLess: case MaskLessEqual: case MaskSelect:
      return !target.bool_vectors;
    // clang-format on
    case Cast: return from != ScalarType::Bool && to != ScalarType::Bool && !(is_float(from) && is_integer(to));
    case PackF16: return target.exact_f16_conversion;
    case PackBf16: return target.quirks.inline_ptx >= kFirstPtxWithPackedConversion;
    case MulSubF16: return computes_in_pairs(target, ScalarType::F16);
    case MulSubBf16: return computes_in_pairs(target, ScalarType::BF16);
    default: return false;
  }
}

class LegalityChecker {
 public:
  LegalityChecker(const Module& module, const Kernel& kernel, const Target& target)
      : module_(module), kernel_(kernel), target_(target) {}

  void run() {
    placed(module_, kernel_.location, kernel_.name, [&] {
      for (const Buffer* buffer : kernel_.buffers) memory(*buffer);
      for (const Buffer* buffer : kernel_.locals) memory(*buffer);
      for (const Variable* constant : kernel_.constants) {
        value(constant->type);
        allowed(bit_width(constant->type.scalar) >= 32, "the constant '{}' is {}", constant->name, constant->type);
      }
    });
    for_each_stmt(kernel_.body,
                  [&](const Stmt& stmt) { placed(module_, stmt.location, kernel_.name, [&] { statement(stmt); }); });
  }

 private:
  template <typename... Args>
  void allowed(bool holds, fmt::format_string<Args...> format, Args&&... args) const {
    if (holds) return;
    fail(ErrorKind::Program, "not in the legal form for {}: {}", target_.name,
         fmt::vformat(format, fmt::make_format_args(args...)));
  }

  /// Narrow elements that only move between memory and words may fill 16 bytes.
  void value(Type type, bool only_moves = false) const {
    allowed(has_values(target_, type.scalar), "it has no {}", name_of(type.scalar));
    const bool is_packed = only_moves && type.scalar != ScalarType::Bool && size_of(type.scalar) * type.lanes <= 16;
    allowed(type.lanes <= target_.max_lanes || is_packed, "{} has more than {} lanes", type, target_.max_lanes);
    allowed(type.scalar != ScalarType::Bool || type.lanes == 1 || target_.bool_vectors,
            "it has no {}; cast_to gives each vector condition a mask type", type);
  }

  void memory(const Buffer& buffer) const {
    const int width = bit_width(buffer.element);
    const bool is_stored = buffer.element != ScalarType::Bool && has_values(target_, buffer.element) &&
                           (width != 8 || target_.storage8) && (width != 16 || target_.storage16);
    allowed(is_stored, "'{}' holds {}", buffer.name, name_of(buffer.element));
  }

  void access(const Access& access) const {
    allowed(access.predicate && access.index->type.lanes == 1 && access.predicate->type.lanes == 1,
            "an access to '{}' needs a scalar index and a scalar predicate", access.buffer->name);
  }

  void condition(Expr expr, int lanes) const {
    const Type wanted = {ScalarType::Bool, lanes};
    allowed(expr->type == wanted, "a condition is {}, not {}; cast_to converts it", expr->type, wanted);
  }

  void operation(Expr node) const {
    const std::vector<Expr>& operands = node->operands;
    const Typing typing = info_of(node->op).typing;
    if (typing == Typing::Logical) {
      for (Expr operand : operands) condition(operand, node->type.lanes);
    }
    if (typing == Typing::Select) condition(operands[0], node->type.lanes);
    if (typing == Typing::Comparison) {
      allowed(operands[0]->type == operands[1]->type, "{} is compared with {}; cast_to gives them one type",
              operands[0]->type, operands[1]->type);
    }
    if (node->op == Op::Load) access({node->buffer, operands[0], operands[1]});
    for (Expr operand : operands) value(operand->type, node->op == Op::Bitcast);
    value(node->type,
          node->op == Op::Load || node->op == Op::Variable || node->op == Op::Bitcast || node->op == Op::Constant);
    allowed((is_spelt(node, target_) || find_routine(module_, node)), "it has no {} from {} to {}", name_of(node->op),
            (operands.empty() ? node : operands[0])->type, node->type);
  }

  void atomic(const Atomic& atomic) const {
    access(atomic.at);
    const ScalarType type = atomic.value->type.scalar;
    const bool is_native = is_float(type) ? type == ScalarType::F32 && target_.float32_atomic_add
                                          : bit_width(type) == 32 ||
                                                (atomic.at.buffer->space == Space::Shared ? target_.shared_int64_atomics
                                                                                          : target_.int64_atomics);
    allowed(is_native, "it has no atomics on {}", name_of(type));
  }

  void shuffle(const Shuffle& shuffle) const {
    const Type type = shuffle.value->type;
    allowed(type.lanes == 1 && bit_width(type.scalar) == 32, "a shuffle moves one 32-bit value, not {}", type);
    allowed(shuffle.width > 1 && shuffle.width <= target_.subgroup_size &&
                kernel_.workgroup[0] % target_.subgroup_size == 0,
            "a shuffle is {} wide, in subgroups of {} and a workgroup of {}", shuffle.width, target_.subgroup_size,
            kernel_.workgroup[0]);
  }

  void statement(const Stmt& stmt) {
    for (Expr root : expressions_of(stmt)) {
      walk_nodes(
          root, [&](Expr node) { return seen_.insert(node).second; }, [&](Expr node) { operation(node); });
    }
    for (const Variable* variable : variables_of(stmt)) value(variable->type, true);
    allowed(!stmt.as<Check>(), "a check is left");
    if (const auto* load = stmt.as<Load>()) access(load->from);
    if (const auto* store = stmt.as<Store>()) access(store->to);
    if (const auto* update = stmt.as<Atomic>()) atomic(*update);
    if (const auto* branch = stmt.as<If>()) condition(branch->condition, 1);
    if (const auto* loop = stmt.as<While>()) condition(loop->condition, 1);
    if (const auto* exchange = stmt.as<Shuffle>()) shuffle(*exchange);
    if (const auto* matrix = stmt.as<MatrixStmt>()) verify_matrix_legal(*matrix, kernel_, target_);
  }

  const Module& module_;
  const Kernel& kernel_;
  const Target& target_;
  std::unordered_set<Expr> seen_;
};

}  // namespace

void verify_legal(const Module& module, const Target& target) {
  verify(module);
  for (const Kernel& kernel : module.kernels) LegalityChecker(module, kernel, target).run();
}

}  // namespace lanecast::ir
