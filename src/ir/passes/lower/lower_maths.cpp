#include "ir/maths/maths.h"
#include "ir/passes/lower.h"

namespace lanecast::ir {
namespace {

Expr expand(Op op, const std::vector<Expr>& operands, const Target& target) {
  const Expr x = operands.front();
  switch (op) {
    case Op::Div: return maths::divide(x, operands[1], target);
    case Op::Sqrt: return maths::sqrt(x, target);
    case Op::Rsqrt: return maths::rsqrt(x, target);
    case Op::Exp: return maths::exp(x, target);
    case Op::Exp2: return maths::exp2(x, target);
    case Op::Expm1: return maths::expm1(x, target);
    case Op::Log: return maths::log(x, target);
    case Op::Log2: return maths::log2(x, target);
    case Op::Log1p: return maths::log1p(x, target);
    case Op::Sin: return maths::sin(x, target);
    case Op::Cos: return maths::cos(x, target);
    case Op::Tan: return maths::tan(x, target);
    case Op::Asin: return maths::asin(x, target);
    case Op::Acos: return maths::acos(x, target);
    case Op::Atan: return maths::atan(x, target);
    case Op::Atan2: return maths::atan2(x, operands[1], target);
    case Op::Tanh: return maths::tanh(x, target);
    case Op::Sigmoid: return maths::sigmoid(x, target);
    case Op::Erf: return maths::erf(x, target);
    default: return maths::pow(x, operands[1], target);
  }
}

bool is_maths(Op op) { return op == Op::Div || (op >= Op::Sqrt && op <= Op::Pow); }

}  // namespace

void lower_maths(Module& module, const Target& target) {
  for (Kernel& kernel : module.kernels) {
    rewrite_nodes(kernel.body, [&](Expr node, std::vector<Expr> operands) {
      if (!is_maths(node->op)) return rebuild(node, std::move(operands));
      const ScalarType type = node->type.scalar;
      for (Expr& operand : operands) operand = cast(type == ScalarType::F64 ? type : ScalarType::F32, operand);
      return cast(type, expand(node->op, operands, target));
    });
  }
}

}  // namespace lanecast::ir
