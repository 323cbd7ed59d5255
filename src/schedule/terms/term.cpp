// Interning, and the constructors that are not index arithmetic.

#include "schedule/terms/term.h"

#include <algorithm>
#include <limits>

#include "program/arithmetic.h"
#include "program/size_ops.h"
#include "schedule/terms/term_range.h"
#include "support/fail.h"

namespace lanecast::schedule {
namespace {

std::uint64_t hash_of(const TermKey& key) {
  std::uint64_t hash = mix(static_cast<std::uint64_t>(key.kind) + 1, static_cast<std::uint64_t>(key.type) << 8);
  hash = mix(hash, static_cast<std::uint64_t>(key.op) << 8 | static_cast<std::uint64_t>(key.reduction));
  hash = mix(mix(hash, static_cast<std::uint64_t>(key.ref)), key.bits);
  for (Term operand : key.operands) hash = mix(hash, operand->hash);
  for (Term axis : key.bound) hash = mix(hash, axis->hash);
  for (std::int64_t factor : key.factors) hash = mix(hash, static_cast<std::uint64_t>(factor));
  return hash;
}

/// Whether the host's `SizeExpr` can spell the operation.
bool is_size_operation(const TermKey& key) {
  if (key.type != ScalarType::I64 && key.type != ScalarType::Bool) return false;
  if (key.kind == Kind::Constant || key.kind == Kind::Linear || key.kind == Kind::Product) return true;
  return key.kind == Kind::Apply &&
         (key.op == Op::Not ? key.type == ScalarType::Bool : frontend::size_op_of(key.op).has_value());
}

std::uint64_t folded_bits(const TermKey& key) {
  const Term a = key.operands.front();
  const Term b = key.operands.back();
  const frontend::Cell result = frontend::compute(
      {key.op, key.type, a->type, b->type}, frontend::to_cell(a->type, a->bits), frontend::to_cell(b->type, b->bits));
  return frontend::to_bits(key.type, result);
}

void inherit_from_operands(TermNode& node) {
  node.sizes_only = is_size_operation(node);
  node.has_reduction = node.kind == Kind::Reduce || node.kind == Kind::Loop;
  node.has_loop = node.kind == Kind::Loop;
  node.has_check = node.kind == Kind::Checked;
  node.has_scan = node.kind == Kind::Scan;
  node.reads_memory = node.kind == Kind::Read || node.kind == Kind::Load || node.kind == Kind::Placeholder ||
                      node.kind == Kind::Variable || node.kind == Kind::Loop;
  for (Term operand : node.operands) {
    node.sizes_only &= operand->sizes_only;
    node.has_reduction |= operand->has_reduction;
    node.has_check |= operand->has_check;
    node.has_scan |= operand->has_scan;
    node.has_loop |= operand->has_loop;
    node.reads_memory |= operand->reads_memory;
    node.lanes_from_data |= operand->lanes_from_data;
    for (Term axis : operand->axes) {
      if (!contains(node.axes, axis) && !contains(node.bound, axis)) node.axes.push_back(axis);
    }
  }
  std::sort(node.axes.begin(), node.axes.end(), [](Term a, Term b) { return a->ref < b->ref; });
  const bool is_data = node.kind == Kind::Load || node.kind == Kind::Reduce || node.kind == Kind::Scan;
  node.lanes_from_data |= is_data && lane_of(&node);
}

bool has_operand(Term term, Op op, Term operand) { return is_op(term, op) && contains(term->operands, operand); }

}  // namespace

Term Terms::intern(TermKey key) {
  // Constants that unrolling brings together may wrap, which the host's formulas refuse to do.
  if (key.kind == Kind::Apply && is_size_operation(key) && are_constant(key.operands))
    return constant(key.type, folded_bits(key));
  const std::uint64_t hash = hash_of(key);
  if (const Term known = interned_.find(hash, [&](const TermKey& other) { return other == key; })) return known;
  TermNode& node = nodes_.emplace_back();
  static_cast<TermKey&>(node) = std::move(key);
  node.hash = hash;
  inherit_from_operands(node);
  set_range(node);
  interned_.insert(hash, &node);
  return &node;
}

Term Terms::constant(ScalarType type, std::uint64_t bits) { return intern({.type = type, .bits = bits}); }

Term Terms::size(std::string name, SizeExpr value, std::int64_t low, std::int64_t high, double guess) {
  intern({.kind = Kind::Size, .ref = ++leaves_});
  TermNode& node = nodes_.back();
  node.name = std::move(name);
  node.size = std::move(value);
  node.guess = guess;
  node.low = low;
  node.high = high;
  node.sizes_only = true;
  has_sizes_ = true;
  return &node;
}

Term Terms::scalar(int input, ScalarType type) { return intern({.kind = Kind::Scalar, .type = type, .ref = input}); }

Term Terms::axis(std::string name, Term extent, std::int64_t limit) {
  intern({.kind = Kind::Axis, .ref = ++leaves_});
  TermNode& node = nodes_.back();
  node.name = std::move(name);
  node.extent = extent;
  node.axes = {&node};
  node.low = 0;
  node.high = std::max<WideInt>(std::min<WideInt>(extent ? extent->high : limit, limit) - 1, 0);
  return &node;
}

Term Terms::varying_axis(std::string name, Term count, Term most) {
  const Term made = axis(std::move(name), most);
  nodes_.back().is_bounded_by_data = count->reads_memory || (constant_of(made->extent) && made->high >= INT32_MAX - 1);
  return made;
}

Term Terms::step(std::string name, SizeExpr value, Term extent) {
  intern({.kind = Kind::Step, .ref = ++leaves_});
  TermNode& node = nodes_.back();
  node.name = std::move(name);
  node.size = std::move(value);
  node.extent = extent;
  node.low = 0;
  node.high = std::max<WideInt>(extent->high - 1, 0);
  return &node;
}

Term Terms::placeholder(ScalarType type) { return intern({.kind = Kind::Placeholder, .type = type, .ref = ++leaves_}); }

Term Terms::variable(std::string name, ScalarType type, Term lane) {
  const Term one = number(1);
  intern({.kind = Kind::Variable, .type = type, .ref = ++leaves_});
  TermNode& node = nodes_.back();
  node.name = std::move(name);
  node.extent = one;  // It adds no points.
  node.lanes_from_data = lane && lane->is_lane;
  node.axes = node.lanes_from_data ? std::vector<Term>{lane, &node} : std::vector<Term>{&node};
  return &node;
}

Term Terms::lane(int lanes) {
  if (lanes == 1) return number(0);
  Term& known = lanes_[lanes];
  if (!known) {
    known = axis("lane", number(lanes));
    nodes_.back().is_lane = true;
  }
  return known;
}

Term Terms::read(StageId stage, ScalarType type, std::vector<Term> subscripts) {
  return intern({.kind = Kind::Read, .type = type, .operands = std::move(subscripts), .ref = stage});
}

Term Terms::load(StageId stage, ScalarType type, Term offset, Term predicate) {
  if (is_constant(predicate, 0)) return constant(type, 0);
  return intern({.kind = Kind::Load, .type = type, .operands = {offset, predicate}, .ref = stage});
}

Term Terms::checked(Term value, Term ok, Term subscript, int fault) {
  if (is_constant(ok, 1)) return value;
  return intern({.kind = Kind::Checked, .type = value->type, .operands = {value, ok, subscript}, .ref = fault});
}

Term Terms::reduce(Reduction reduction, Term body, std::vector<Term> bound, std::vector<Term> extents) {
  std::vector<Term> operands = {body};
  for (std::size_t n = 0; n < bound.size(); ++n) {
    // Loads rely on an axis's own extent, even where a formula is evaluated outside its stage and then dropped.
    const Term extent = bound[n]->extent ? min(extents[n], bound[n]->extent) : extents[n];
    if (extent->high <= 0) return is_arg(reduction) ? number(0) : identity(reduction, body->type);
    operands.push_back(extent);
  }
  return intern({.kind = Kind::Reduce,
                 .type = is_arg(reduction) ? ScalarType::I64 : body->type,
                 .operands = std::move(operands),
                 .reduction = reduction,
                 .bound = std::move(bound)});
}

Term Terms::reduce(Reduction reduction, Term body, const std::vector<Term>& bound) {
  return reduce(reduction, body, bound, extents_of(bound));
}

Term Terms::scan(Reduction reduction, Term body, Term along) {
  return intern({.kind = Kind::Scan, .type = body->type, .operands = {body, along}, .reduction = reduction});
}

Term Terms::loop(std::vector<Term> operands, std::vector<Term> bound) {
  return intern(
      {.kind = Kind::Loop, .type = ScalarType::Bool, .operands = std::move(operands), .bound = std::move(bound)});
}

Term Terms::result(Term loop, int state) {
  return intern({.kind = Kind::Result, .type = LoopTerm{loop}.states()[state]->type, .operands = {loop}, .ref = state});
}

Term Terms::apply(Op op, ScalarType type, std::vector<Term> operands) {
  if (Term simpler = simplify_logic(op, type, operands)) return simpler;
  if (Term simpler = simplify_index(op, operands)) return simpler;
  if (op == Op::Pow && operands[1] == real(type, 2)) return binary(Op::Mul, operands[0], operands[0]);
  if (op == Op::Pow && operands[0] == real(type, 2)) return unary(Op::Exp2, operands[1]);
  // One order for both spellings.
  if (is_float(type) && op == Op::Mul && operands[1]->hash < operands[0]->hash) std::swap(operands[0], operands[1]);
  return intern({.kind = Kind::Apply, .type = type, .operands = std::move(operands), .op = op});
}

Term Terms::fused(Op op, Term a, Term b) {
  return intern({.kind = Kind::Apply, .type = a->type, .operands = {a, b}, .op = op, .bits = 1});
}

// Only what decides predicates and loop shapes. The IR's simplifier does the rest.
Term Terms::simplify_logic(Op op, ScalarType type, std::span<const Term> operands) {
  const Term a = operands[0];
  switch (op) {
    case Op::Cast:
      if (a->type == type) return a;
      // A 16-bit float that is widened and then rounded to its own type is unchanged.
      if (is_op(a, Op::Cast) && a->operands[0]->type == type && is_float(type) && is_float(a->type) &&
          size_of(a->type) > size_of(type))
        return a->operands[0];
      return a->kind == Kind::Constant ? constant(type, convert_bits(a->type, type, a->bits)) : nullptr;
    case Op::Where:
      if (operands[1] == operands[2] && !a->has_check) return operands[1];
      return a->kind == Kind::Constant ? operands[a->bits ? 1 : 2] : nullptr;
    case Op::Not:
      if (is_op(a, Op::Not)) return a->operands[0];
      return type == ScalarType::Bool && a->kind == Kind::Constant ? truth(a->bits == 0) : nullptr;
    case Op::And:
    case Op::Or: {
      const Term b = operands[1];
      const int neutral = op == Op::And ? 1 : 0;
      const Op dual = op == Op::And ? Op::Or : Op::And;
      if (a == b || is_constant(b, neutral) || is_constant(a, 1 - neutral) || has_operand(a, op, b)) return a;
      if (is_constant(a, neutral)) return b;
      if (a->has_check || b->has_check) return nullptr;
      if (is_constant(b, 1 - neutral) || has_operand(a, dual, b)) return b;
      return has_operand(b, dual, a) ? a : nullptr;
    }
    default: return nullptr;
  }
}

Term Terms::combine(Reduction reduction, Term a, Term b) {
  const bool logical = a->type == ScalarType::Bool;
  switch (reduction) {
    case Reduction::Sum: return is_float(b->type) && is_op(b, Op::Mul) ? fused(Op::Add, a, b) : binary(Op::Add, a, b);
    case Reduction::Product: return apply(Op::Mul, a->type, {a, b});
    case Reduction::Max: return apply(logical ? Op::BitOr : Op::Max, a->type, {a, b});
    case Reduction::Min: return apply(logical ? Op::BitAnd : Op::Min, a->type, {a, b});
    default: bug("argmax and argmin do not combine values alone");
  }
}

std::uint64_t identity_bits(Reduction reduction, ScalarType type) {
  if (reduction == Reduction::Sum) return 0;
  if (reduction == Reduction::Product) return is_float(type) ? float_bits(type, 1) : 1;
  const bool lowest = reduction == Reduction::Max || reduction == Reduction::ArgMax;
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (is_float(type)) return float_bits(type, lowest ? -kInfinity : kInfinity);
  return integer_bits(type, lowest ? lowest_value(type) : highest_value(type));
}

Term Terms::identity(Reduction reduction, ScalarType type) { return constant(type, identity_bits(reduction, type)); }

Term Terms::rebuild(Term term, std::vector<Term> operands) {
  if (operands == term->operands) return term;
  const Term rebuilt = with_operands(term, std::move(operands));
  if (!rebuilt->statement && rebuilt->kind == term->kind && rebuilt->op == term->op)
    rebuilt->statement = term->statement;
  return rebuilt;
}

Term Terms::with_operands(Term term, std::vector<Term> operands) {
  switch (term->kind) {
    case Kind::Linear: {
      Sum total;
      total.constant = static_cast<std::int64_t>(term->bits);
      for (std::size_t n = 0; n < operands.size(); ++n) total.add(operands[n], term->factors[n]);
      return sum(std::move(total));
    }
    case Kind::Product: return product(operands);
    case Kind::Read: return read(term->ref, term->type, std::move(operands));
    case Kind::Load: return load(term->ref, term->type, operands[0], operands[1]);
    case Kind::Checked: return checked(operands[0], operands[1], operands[2], term->ref);
    case Kind::Reduce: return reduce(term->reduction, operands[0], term->bound, {operands.begin() + 1, operands.end()});
    case Kind::Scan: return scan(term->reduction, operands[0], operands[1]);
    case Kind::Loop: return loop(std::move(operands), term->bound);
    case Kind::Result: return result(operands[0], term->ref);
    default:
      // A divisor that an axis's range made positive need not stay so, since a stage may be expanded out of its range.
      if (has_positive_divisor(term)) return divide(term->op, operands[0], operands[1], term->operands[1]->sizes_only);
      if (is_fused(term)) return fused(term->op, operands[0], operands[1]);
      return apply(term->op, term->type, std::move(operands));
  }
}

Term Terms::substitute(Term term, const TermMap& axes) {
  TermMap done;
  return substitute(term, axes, done);
}

Term Terms::substitute(Term term, const TermMap& axes, TermMap& done) {
  const auto is_replaced = [&](Term axis) { return axes.contains(axis); };
  if (std::none_of(term->axes.begin(), term->axes.end(), is_replaced)) return term;
  if (term->operands.empty()) return axes.contains(term) ? axes.at(term) : term;
  if (const auto known = done.find(term); known != done.end()) return known->second;

  std::vector<Term> operands;
  operands.reserve(term->operands.size());
  if (std::any_of(term->bound.begin(), term->bound.end(), is_replaced)) {
    // A stage read at a subscript that reads it again binds the same axis twice; the inner binding wins.
    TermMap outer = axes;
    for (Term axis : term->bound) outer.erase(axis);
    for (Term operand : term->operands) operands.push_back(substitute(operand, outer));
  } else {
    for (Term operand : term->operands) operands.push_back(substitute(operand, axes, done));
  }
  return done[term] = rebuild(term, std::move(operands));
}

Term Terms::rewrite(Term term, const std::function<Term(Term)>& change, TermMap& done) {
  if (const auto known = done.find(term); known != done.end()) return known->second;
  std::vector<Term> operands;
  operands.reserve(term->operands.size());
  for (Term operand : term->operands) operands.push_back(rewrite(operand, change, done));
  const Term changed = change(rebuild(term, std::move(operands)));
  return done[term] = changed;
}

Term Terms::replace(Term term, TermMap replacements) {
  const auto unchanged = [](Term same) { return same; };
  return rewrite(term, unchanged, replacements);
}

}  // namespace lanecast::schedule
