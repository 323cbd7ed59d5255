#include "schedule/emit/lowering.h"

#include <algorithm>

#include "schedule/emit/loops/element_loop.h"
#include "schedule/emit/nest/reduction_loop.h"
#include "schedule/graph/cost.h"
#include "schedule/terms/real_range.h"
#include "support/fail.h"

namespace lanecast::schedule {
namespace {

// clang-format off
ir::Op ir_op_of(Op op) {
  switch (op) {
    case Op::Where: return ir::Op::Select;
    case Op::And: return ir::Op::LogicalAnd;
    case Op::Or: return ir::Op::LogicalOr;
#define LANECAST_SAME_NAME(name) \
  case Op::name: return ir::Op::name;
    LANECAST_SAME_NAME(BitAnd) LANECAST_SAME_NAME(BitOr) LANECAST_SAME_NAME(BitXor) LANECAST_SAME_NAME(Equal)
    LANECAST_SAME_NAME(NotEqual) LANECAST_SAME_NAME(Less) LANECAST_SAME_NAME(LessEqual) LANECAST_SAME_NAME(Negate)
    LANECAST_SAME_NAME(Abs) LANECAST_SAME_NAME(Sign) LANECAST_SAME_NAME(Add) LANECAST_SAME_NAME(Sub)
    LANECAST_SAME_NAME(Mul) LANECAST_SAME_NAME(Div) LANECAST_SAME_NAME(FloorDiv) LANECAST_SAME_NAME(Mod)
    LANECAST_SAME_NAME(Min) LANECAST_SAME_NAME(Max) LANECAST_SAME_NAME(ShiftLeft) LANECAST_SAME_NAME(ShiftRight)
    LANECAST_SAME_NAME(Popcount) LANECAST_SAME_NAME(Clz) LANECAST_SAME_NAME(Round) LANECAST_SAME_NAME(Floor)
    LANECAST_SAME_NAME(Ceil) LANECAST_SAME_NAME(Trunc) LANECAST_SAME_NAME(IsNan) LANECAST_SAME_NAME(IsInf)
    LANECAST_SAME_NAME(IsFinite) LANECAST_SAME_NAME(Sqrt) LANECAST_SAME_NAME(Rsqrt) LANECAST_SAME_NAME(Exp)
    LANECAST_SAME_NAME(Exp2) LANECAST_SAME_NAME(Expm1) LANECAST_SAME_NAME(Log) LANECAST_SAME_NAME(Log2)
    LANECAST_SAME_NAME(Log1p) LANECAST_SAME_NAME(Sin) LANECAST_SAME_NAME(Cos) LANECAST_SAME_NAME(Tan)
    LANECAST_SAME_NAME(Asin) LANECAST_SAME_NAME(Acos) LANECAST_SAME_NAME(Atan) LANECAST_SAME_NAME(Atan2)
    LANECAST_SAME_NAME(Tanh) LANECAST_SAME_NAME(Sigmoid) LANECAST_SAME_NAME(Erf) LANECAST_SAME_NAME(Pow)
#undef LANECAST_SAME_NAME
    default: bug("the schedule met an operation that it cannot lower");
  }
}
// clang-format on

/// Whether the host should compute a term of sizes. It refuses to overflow, so what may wrap stays on the device.
bool suits_host(Term term, bool narrow) {
  if (!term->sizes_only || term->type != ScalarType::I64 || term->kind == Kind::Linear) return false;
  return is_exact(term) || (narrow && term->kind == Kind::Product && term->operands.size() <= 4);
}

}  // namespace

Lowering::Lowering(LaunchWriter& launch) : launch_(launch), frames_(1) {}

void Lowering::bind(Term term, ir::Expr value) {
  if (term->kind != Kind::Constant && term->kind != Kind::Size && term->kind != Kind::Scalar)
    frames_.back()[term] = ir::cast(term->type, value);
}

void Lowering::place(Term axis, ir::Expr position) {
  const ir::Facts facts = {0, std::min(axis->high, std::max<WideInt>(position->facts.high, 0)),
                           position->facts.zero_bits};
  bind(axis, code().let(axis->name, position, facts));
}

ir::Expr Lowering::find(Term term) const {
  for (auto frame = frames_.rbegin(); frame != frames_.rend(); ++frame) {
    if (const auto found = frame->find(term); found != frame->end()) return found->second;
  }
  return {};
}

bool Lowering::is_ready(Term term) const {
  return std::all_of(term->axes.begin(), term->axes.end(), [&](Term axis) { return axis->is_lane || is_known(axis); });
}

std::vector<ir::Expr> Lowering::values(std::span<const Term> roots) {
  run_element_loops(*this, roots);
  run_reductions(*this, roots);
  note_blocks(roots);
  interleave_chains(roots);
  std::vector<ir::Expr> results;
  for (Term root : roots) results.push_back(lower(root));
  for (auto& [key, use] : blocks_) use.fetched = {};
  return results;
}

// Unrolled sums of products, as of a window at neighbouring points, share their loads. Taken one after another they
// would keep all of those in registers; taken a step at a time, only a few.
void Lowering::interleave_chains(std::span<const Term> roots) {
  constexpr std::size_t kLongChain = 12;
  std::vector<std::vector<Term>> chains;
  std::unordered_set<Term> linked;
  walk(roots, [&](Term term) {
    if (roots.size() < 2 || is_known(term) || term->kind == Kind::Reduce || term->kind == Kind::Scan) return false;
    std::vector<Term> chain;
    for (Term link = term; is_fused(link) && linked.insert(link).second; link = link->operands[0])
      chain.push_back(link);
    if (chain.size() >= kLongChain) chains.push_back(std::move(chain));
    return true;
  });
  while (chains.size() > 1) {
    for (std::vector<Term>& chain : chains) {
      bind(chain.back(), code().let("sum", lower(chain.back())));
      chain.pop_back();
    }
    std::erase_if(chains, [](const std::vector<Term>& chain) { return chain.empty(); });
  }
}

void Lowering::hoist(std::span<const Term> roots) {
  std::vector<Term> invariant;
  walk(roots, [&](Term term) {
    if (is_known(term)) return false;
    // A long function may hold a branch, which drivers do not move out of a loop.
    const bool is_long = is_float(term->type) && own_cost(term) >= 16;
    if ((term->kind != Kind::Load && term->kind != Kind::Reduce && term->kind != Kind::Result && !is_long) ||
        !is_ready(term))
      return true;
    invariant.push_back(term);
    return false;
  });
  const std::vector<ir::Expr> results = values(invariant);
  for (std::size_t n = 0; n < results.size(); ++n) {
    const Term term = invariant[n];
    bind(term,
         code().let(term->kind == Kind::Load ? graph().stages[term->ref].name + "_value" : "invariant", results[n]));
  }
}

ir::Expr Lowering::lower(Term term) {
  if (const ir::Expr known = find(term)) return known;
  ir::Expr result = compute(term);
  if (!is_op(term, Op::Mul)) result = named(term, result);
  if (const Term lane = lane_of(term); lane && result->type.lanes == 1) result = ir::broadcast(result, lanes_in(lane));
  return frames_.back()[term] = result;
}

/// Under its statement's name, unless that would hide from the IR's rules what they fold: casts, signs and integers.
ir::Expr Lowering::named(Term term, ir::Expr value) {
  if (!term->statement || term->kind != Kind::Apply || !is_float(term->type) || term->op == Op::Cast ||
      term->op == Op::Bitcast || term->op == Op::Negate || value->op == ir::Op::Broadcast) {
    return value;
  }
  const Location outer = code().move_to(term->statement->location);
  value = code().let(term->statement->name, value);
  code().move_to(outer);
  return value;
}

/// A product gets its name only here, since a sum that takes it whole fuses it.
ir::Expr Lowering::lower_operand(Term term) {
  return is_op(term, Op::Mul) && !is_known(term) ? frames_.back()[term] = named(term, lower(term)) : lower(term);
}

ir::Expr Lowering::compute(Term term) {
  ir::Pool& pool = launch_.pool();
  if (suits_host(term, graph().limits.assumptions().narrow)) return launch_.size(term);
  switch (term->kind) {
    case Kind::Constant: return ir::constant_bits(pool, {term->type}, term->bits);
    case Kind::Scalar: return launch_.scalar(term->ref);
    case Kind::Step: return launch_.size(term);
    case Kind::Axis: {
      if (!term->is_lane) bug("the axis {} has no position", term->name);
      const auto index = [&](int value) { return ir::integer(pool, {ScalarType::I32}, value); };
      return ir::cast(ScalarType::I64, ir::ramp(index(0), index(1), lanes_in(term)));
    }
    case Kind::Linear: return lower_sum(Sum(term));
    case Kind::Product: {
      const ir::Expr first = lower(term->operands[0]);
      return first * lower(terms().product(std::span(term->operands).subspan(1)));
    }
    case Kind::Load: return lower_load(term);
    case Kind::Checked: {
      const ir::Expr ok = lower(term->operands[1]);
      const ir::Expr subscript = is_integer(term->operands[2]->type) ? lower(term->operands[2]) : ir::Expr();
      code().check(ok, term->ref, subscript && ok->type.lanes == 1 ? at_lane(subscript, 0) : subscript);
      return lower(term->operands[0]);
    }
    case Kind::Apply: return lower_apply(term);
    default: bug("a read, reduction, scan or placeholder was not scheduled");
  }
}

// Scalars are summed before vectors, and the constant comes last so that it can become an immediate offset.
ir::Expr Lowering::lower_sum(const Sum& sum) {
  auto parts = sum.parts;
  const auto rank = [](const auto& part) { return (lane_of(part.first) ? 2 : 0) + (part.second < 0 ? 1 : 0); };
  std::stable_sort(parts.begin(), parts.end(), [&](const auto& a, const auto& b) { return rank(a) < rank(b); });
  ir::Expr total = ir::integer(launch_.pool(), {ScalarType::I64}, 0);
  for (const auto& [atom, factor] : parts) {
    const ir::Expr value = lower(atom);
    total = factor < 0 ? total - value * -static_cast<std::uint64_t>(factor) : total + value * factor;
  }
  return total + sum.constant;
}

ir::Expr Lowering::lower_apply(Term term) {
  const Term first = term->operands[0];
  if (term->op == Op::Less && first->kind == Kind::Linear && is_exact(first) && is_constant(term->operands[1], 0)) {
    Sum left;
    Sum right;
    for (const auto& [atom, factor] : Sum(first).parts) (factor > 0 ? left : right).add(atom, std::abs(factor));
    const auto constant = static_cast<std::int64_t>(first->bits);
    if (left.parts.empty()) {
      left.constant = constant;
    } else {
      right.constant = -constant;
    }
    const ir::Expr less = lower_sum(left);
    return less < lower_sum(right);
  }
  if (is_fused(term) && (is_op(first, Op::Mul) || is_op(term->operands[1], Op::Mul))) return lower_fused(term);
  if (term->op == Op::Where) {
    if (const ir::Expr by_lanes = lower_edge_select(term)) return by_lanes;
  }

  std::vector<ir::Expr> operands;
  for (Term operand : term->operands) {
    const bool is_divisor = has_positive_divisor(term) && !operands.empty() && operand->sizes_only;
    operands.push_back(is_divisor ? launch_.size(terms().max(operand, terms().number(1))) : lower_operand(operand));
  }
  switch (term->op) {
    case Op::Cast:
      return is_float(first->type) && is_integer(term->type) ? lower_truncation(term, operands[0])
                                                             : ir::cast(term->type, operands[0]);
    case Op::Bitcast: return ir::bitcast(operands[0]->type.with_scalar(term->type), operands[0]);
    case Op::Not: return term->type == ScalarType::Bool ? ir::negation(operands[0]) : ~operands[0];
    default: return ir::call(ir_op_of(term->op), std::move(operands));
  }
}

/// A float that is known to fit needs no saturation, and the IR knows nothing of floats' ranges.
ir::Expr Lowering::lower_truncation(Term cast, ir::Expr real) {
  const RealRange range = real_range(cast->operands[0]);
  if (!range.fits(cast->type) || !range.fits(ScalarType::I32)) return ir::cast(cast->type, real);
  const ir::Expr whole =
      range.may_be_nan
          ? ir::cast(ScalarType::I32, real)
          : ir::fold(launch_.pool(), {ir::Op::NativeFloatToInt, real->type.with_scalar(ScalarType::I32), {real}});
  return ir::cast(cast->type, code().let("whole", whole, ir::Facts{cast->low, cast->high}));
}

ir::Expr Lowering::lower_fused(Term term) {
  const std::size_t place = is_op(term->operands[1], Op::Mul) ? 1 : 0;
  if (place == 1) lower(term->operands[0]);  // Buffers are declared as they are met.
  const ir::Expr a = lower(term->operands[place]->operands[0]);
  const ir::Expr b = lower(term->operands[place]->operands[1]);
  const ir::Expr addend = lower(term->operands[1 - place]);
  if (term->op == Op::Add) return ir::fma(a, b, addend);
  return place == 1 ? ir::fma(-a, b, addend) : ir::fma(a, b, -addend);
}

// A stencil's bounds test usually concerns one lane at the vector's edge, and a GPU need not make it for the others.
ir::Expr Lowering::lower_edge_select(Term where) {
  const Term condition = where->operands[0];
  const Term lane = lane_of(condition);
  const bool is_from_data = condition->reads_memory || condition->has_reduction || condition->lanes_from_data;
  if (!lane || is_from_data || launch_.machine().serial_threads()) return {};
  const int lanes = lanes_in(lane);
  std::vector<Term> by_lane;
  for (int n = 0; n < lanes; ++n) by_lane.push_back(terms().substitute(condition, {{lane, terms().number(n)}}));
  if (std::adjacent_find(by_lane.begin(), by_lane.end()) == by_lane.end()) return {};

  const ir::Expr if_true = lower(where->operands[1]);
  const ir::Expr if_false = lower(where->operands[2]);
  std::vector<ir::Expr> parts;
  for (int n = 0; n < lanes; ++n)
    parts.push_back(ir::select(lower(by_lane[n]), at_lane(if_true, n), at_lane(if_false, n)));
  return ir::concat(std::move(parts));
}

}  // namespace lanecast::schedule
