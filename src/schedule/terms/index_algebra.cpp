// The normal form of index arithmetic: sums of atoms with constant factors, divisions reduced as far as ranges allow.

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "schedule/terms/term.h"
#include "schedule/terms/term_range.h"

namespace lanecast::schedule {
namespace {

/// Longer sums are data rather than subscripts, and gathering them would take quadratic time.
constexpr std::size_t kMostParts = 32;

std::int64_t wrapping_product(std::int64_t a, std::int64_t b) { return static_cast<std::int64_t>(WideInt{a} * b); }
std::int64_t wrapping_sum(std::int64_t a, std::int64_t b) { return static_cast<std::int64_t>(WideInt{a} + b); }
std::size_t parts_in(Term term) { return term->kind == Kind::Linear ? term->operands.size() : 1; }

/// Outer axes first. It must not depend on the order in which terms happened to be made.
bool comes_before(Term a, Term b) {
  const auto key = [](Term term) { return std::pair(term->axes.empty() ? INT32_MAX : term->axes[0]->ref, term->hash); };
  return key(a) < key(b);
}

/// What divides every factor and the constant.
std::int64_t common_factor(const Sum& sum) {
  std::int64_t factor = sum.constant;
  for (const auto& part : sum.parts) factor = std::gcd(factor, part.second);
  return factor;
}

/// `sum` as unit × quotient + rest, where the rest has the factors that `unit` does not divide and a constant below it.
std::pair<Sum, Sum> split_by(const Sum& sum, std::int64_t unit) {
  Sum quotient;
  Sum rest;
  for (const auto& [atom, factor] : sum.parts) {
    if (factor % unit == 0) {
      quotient.add(atom, factor / unit);
    } else {
      rest.add(atom, factor);
    }
  }
  quotient.constant = static_cast<std::int64_t>(floor_quotient(sum.constant, unit));
  rest.constant = sum.constant - quotient.constant * unit;
  return {quotient, rest};
}

bool holds_all(const Sum& sum, const Sum& wanted, std::int64_t scale) {
  return !wanted.parts.empty() && std::all_of(wanted.parts.begin(), wanted.parts.end(), [&](const auto& part) {
    const std::pair scaled(part.first, wrapping_product(part.second, scale));
    return std::find(sum.parts.begin(), sum.parts.end(), scaled) != sum.parts.end();
  });
}

}  // namespace

void Sum::add(Term term, std::int64_t factor) {
  if (term->kind == Kind::Constant || term->kind == Kind::Linear) {
    constant = wrapping_sum(constant, wrapping_product(static_cast<std::int64_t>(term->bits), factor));
    for (std::size_t n = 0; n < term->operands.size(); ++n)
      add(term->operands[n], wrapping_product(term->factors[n], factor));
    return;
  }
  auto at = std::find_if(parts.begin(), parts.end(), [&](const auto& part) { return part.first == term; });
  if (at == parts.end()) at = parts.insert(at, {term, 0});
  at->second = wrapping_sum(at->second, factor);
  // A read that cancels out is still checked.
  if (at->second == 0 && !term->has_check) parts.erase(at);
}

Term Terms::sum(Sum sum) {
  while (recombine(sum)) {
  }
  if (sum.parts.empty()) return number(sum.constant);
  if (sum.parts.size() == 1 && sum.parts[0].second == 1 && sum.constant == 0) return sum.parts[0].first;
  std::sort(sum.parts.begin(), sum.parts.end(),
            [](const auto& a, const auto& b) { return comes_before(a.first, b.first); });
  TermKey key = {.kind = Kind::Linear, .bits = static_cast<std::uint64_t>(sum.constant)};
  for (const auto& [atom, factor] : sum.parts) {
    key.operands.push_back(atom);
    key.factors.push_back(factor);
  }
  return intern(std::move(key));
}

// (a // b) * b * scale + (a % b) * scale = a * scale, which is what merges dimensions.
bool Terms::recombine(Sum& sum) {
  if (sum.parts.size() < 2) return false;
  for (const auto& [atom, part_factor] : sum.parts) {
    const std::int64_t factor = part_factor;
    const Term remainder = atom->kind == Kind::Product ? atom->operands[0] : atom;
    if (!is_op(remainder, Op::Mod) || !has_positive_divisor(remainder) || remainder->sizes_only) continue;
    const Term scale = atom == remainder ? number(1) : product(std::span(atom->operands).subspan(1));
    const Term a = remainder->operands[0];
    const Term b = remainder->operands[1];
    const Term whole = mul(mul(divide(Op::FloorDiv, a, b, true), b), scale);
    if (!holds_all(sum, Sum(whole), factor) || a->has_check) continue;
    const Term part = atom;
    sum.add(part, wrapping_product(factor, -1));
    sum.add(whole, wrapping_product(factor, -1));
    sum.add(mul(a, scale), factor);
    return true;
  }
  return false;
}

Term Terms::add(Term a, Term b) {
  Sum total(a);
  total.add(b, 1);
  return sum(std::move(total));
}

Term Terms::sub(Term a, Term b) {
  Sum total(a);
  total.add(b, -1);
  return sum(std::move(total));
}

Term Terms::monomial(Term a, Term b) {
  TermKey key = {.kind = Kind::Product};
  for (Term factor : {a, b}) {
    for (Term atom : atoms_of(factor)) key.operands.push_back(atom);
  }
  if (key.operands.size() > kMostParts) return intern({.kind = Kind::Apply, .operands = {a, b}, .op = Op::Mul});
  std::sort(key.operands.begin(), key.operands.end(),
            [](Term x, Term y) { return x->sizes_only != y->sizes_only ? y->sizes_only : comes_before(x, y); });
  return intern(std::move(key));
}

Term Terms::mul(Term a, Term b) {
  if ((!a->sizes_only && !b->sizes_only) || parts_in(a) * parts_in(b) > 2 * kMostParts) {
    return intern({.kind = Kind::Apply, .operands = {a, b}, .op = Op::Mul});
  }
  const Sum left(a);
  const Sum right(b);
  Sum total;
  total.add(a, right.constant);
  for (const auto& [y, y_factor] : right.parts) {
    total.add(y, wrapping_product(y_factor, left.constant));
    for (const auto& [x, x_factor] : left.parts) total.add(monomial(x, y), wrapping_product(x_factor, y_factor));
  }
  return sum(std::move(total));
}

Term Terms::product(std::span<const Term> factors) {
  Term total = number(1);
  for (Term factor : factors) total = mul(total, factor);
  return total;
}

Term Terms::floor_div(Term a, Term b) { return divide(Op::FloorDiv, a, b, false); }
Term Terms::mod(Term a, Term b) { return divide(Op::Mod, a, b, false); }

Term Terms::divide(Op op, Term a, Term b, bool positive) {
  const bool quotient = op == Op::FloorDiv;
  positive = b->high > 0 && (positive || b->low > 0);
  const auto as_it_is = [&](Term dividend) {
    return intern({.kind = Kind::Apply, .operands = {dividend, b}, .op = op, .bits = positive ? 1U : 0U});
  };
  if (is_constant(b, 1) && quotient) return a;
  if (a->has_check || !positive) return as_it_is(a);
  if (is_constant(b, 1)) return number(0);
  if (a->low >= 0 && a->high < std::max<WideInt>(b->low, 1)) return quotient ? number(0) : a;

  if (const Term simpler = divide_by_sizes(op, a, b)) return simpler;

  // Sizes are not limited tightly enough for their products to look exact, but the host refuses extents that
  // overflow, and `SizeArithmetic` hides whatever else may.
  const auto is_safe = [](Term term) { return is_exact(term) || term->sizes_only; };
  if (!is_safe(a) || !is_safe(b)) return as_it_is(a);
  const std::optional<std::int64_t> divisor = constant_of(b);
  if (!divisor) {
    const Term simpler = divide_small_remainder(op, Sum(a), b, positive);
    return simpler ? simpler : as_it_is(a);
  }

  const auto [whole, rest_parts] = split_by(Sum(a), *divisor);
  const Term rest = sum(rest_parts);
  const auto finish = [&, whole = whole](Term of_rest) { return quotient ? add(sum(whole), of_rest) : of_rest; };
  const auto first = static_cast<std::int64_t>(floor_quotient(rest->low, *divisor));
  if (!is_safe(rest)) return as_it_is(a);
  if (first == floor_quotient(rest->high, *divisor))
    return finish(quotient ? number(first) : add(rest, -first * *divisor));
  if (!quotient && alignment_of(rest) % *divisor == 0) return number(0);
  if (Term simpler = divide_small_remainder(op, rest_parts, b, positive)) return finish(simpler);
  if (quotient && is_op(rest, Op::Min) && rest->operands[0]->sizes_only) {
    return finish(min(floor_div(rest->operands[0], b), floor_div(rest->operands[1], b)));
  }
  if (quotient && is_op(rest, Op::FloorDiv) && has_positive_divisor(rest) && rest->operands[1]->high < INT32_MAX &&
      *divisor < INT32_MAX) {
    return finish(divide(op, rest->operands[0], mul(rest->operands[1], b), true));
  }
  return finish(as_it_is(rest));
}

// (q * b + r) // b = q where 0 <= r < b and b is a product of sizes, which is what takes merged dynamic axes apart.
Term Terms::divide_by_sizes(Op op, Term a, Term b) {
  const Sum divisor(b);
  const bool cannot_wrap = a->sizes_only || (a->low >= 0 && a->high < INT64_MAX);
  if (!b->sizes_only || b->low < 1 || divisor.parts.size() != 1 || divisor.constant != 0 || !cannot_wrap)
    return nullptr;
  const auto [sizes, unit] = divisor.parts[0];
  Sum quotient;
  for (const auto& [part, factor] : Sum(a).parts) {
    std::vector<Term> atoms = atoms_of(part);
    const auto cancels = [&](Term size) {
      const auto at = std::ranges::find(atoms, size);
      if (at == atoms.end()) return false;
      atoms.erase(at);
      return true;
    };
    if (factor % unit == 0 && std::ranges::all_of(atoms_of(sizes), cancels))
      quotient.add(product(atoms), factor / unit);
  }
  const Term whole = sum(std::move(quotient));
  const Term rest = sub(a, mul(whole, b));
  if (rest == a || rest->low < 0 || !is_constant(less(rest, b), 1)) return nullptr;
  return op == Op::FloorDiv ? whole : rest;
}

// (unit * q + r) // (unit * d) = q // d where 0 <= r < unit, which is what keeps a vector's lanes in one row.
Term Terms::divide_small_remainder(Op op, const Sum& dividend, Term b, bool positive) {
  const Sum divisor(b);
  for (const auto& part : dividend.parts) {
    const std::int64_t unit = std::gcd(common_factor(divisor), part.second);
    if (unit <= 1) continue;
    const auto [whole, rest_parts] = split_by(dividend, unit);
    const Term rest = sum(rest_parts);
    if (rest->low < 0 || rest->high >= unit) continue;
    const Term units = divide(op, sum(whole), sum(split_by(divisor, unit).first), positive);
    return op == Op::FloorDiv ? units : add(mul(units, unit), rest);
  }
  return nullptr;
}

Term Terms::extreme(Term term, bool upper) {
  if (term->sizes_only) return term;
  const Term numeric = number(static_cast<std::int64_t>(upper ? term->high : term->low));
  if (!has_sizes_) return numeric;
  TermMap& known = extremes_[upper ? 1 : 0];
  if (const auto found = known.find(term); found != known.end()) return found->second;

  const auto bound = [&]() -> Term {
    const std::vector<Term>& operands = term->operands;
    if (term->kind == Kind::Variable) return numeric;
    if (term->operands.empty()) return upper && term->extent ? add(term->extent, -1) : numeric;
    if (is_op(term, upper ? Op::Min : Op::Max)) {
      for (Term operand : operands) {
        if (operand->sizes_only) return operand;
      }
    }
    if (!is_exact(term)) return numeric;
    if (term->kind == Kind::Linear) {
      Sum total;
      total.constant = static_cast<std::int64_t>(term->bits);
      for (std::size_t n = 0; n < operands.size(); ++n) {
        total.add(extreme(operands[n], upper == (term->factors[n] > 0)), term->factors[n]);
      }
      return sum(std::move(total));
    }
    if (term->kind == Kind::Product) {
      const Term scale = product(std::span(operands).subspan(1));
      return scale->low >= 0 ? mul(extreme(operands[0], upper), scale) : numeric;
    }
    if (!has_positive_divisor(term) || !operands[1]->sizes_only) return numeric;
    if (term->op == Op::Mod) return upper ? add(operands[1], -1) : numeric;
    return divide(Op::FloorDiv, extreme(operands[0], upper), operands[1], true);
  }();
  return known[term] = bound;
}

Term Terms::upper_bound(Term term) { return extreme(term, true); }

bool Terms::is_negative(Term term) { return term->high < 0 || (is_exact(term) && upper_bound(term)->high < 0); }

Term Terms::min(Term a, Term b) {
  if (a == b) return a;
  if (is_constant(less(b, a), 0) && !b->has_check) return a;
  if (is_constant(less(a, b), 0) && !a->has_check) return b;
  if (is_op(a, Op::Min) && contains(a->operands, b)) return a;
  if (b->sizes_only && !a->sizes_only) std::swap(a, b);
  return intern({.kind = Kind::Apply, .operands = {a, b}, .op = Op::Min});
}

Term Terms::max(Term a, Term b) {
  if (is_constant(less(a, b), 0) && !b->has_check) return a;
  if (is_constant(less(b, a), 0) && !a->has_check) return b;
  return intern({.kind = Kind::Apply, .operands = {a, b}, .op = Op::Max});
}

// The normal form is difference < 0, with the difference divided by what its factors share.
Term Terms::less(Term a, Term b) {
  const auto as_it_is = [&](Term x, Term y) {
    return intern({.kind = Kind::Apply, .type = ScalarType::Bool, .operands = {x, y}, .op = Op::Less});
  };
  if (a->has_check || b->has_check) return as_it_is(a, b);
  if (a->high < b->low) return truth(true);
  if (a == b || a->low >= b->high) return truth(false);
  if (!is_exact(a) || !is_exact(b)) return as_it_is(a, b);
  Term difference = sub(a, b);
  if (!is_exact(difference)) return as_it_is(a, b);
  if (is_negative(difference)) return truth(true);
  if (is_negative(sub(number(-1), difference))) return truth(false);

  const Sum parts(difference);
  std::int64_t unit = 0;
  for (const auto& [atom, factor] : parts.parts) unit = atom->is_lane ? unit : std::gcd(unit, factor);
  if (unit > 1) {
    const auto [whole, rest_parts] = split_by(parts, unit);
    const Term rest = sum(rest_parts);
    const WideInt carry = floor_quotient(rest->low, unit);
    if (carry == floor_quotient(rest->high, unit)) difference = add(sum(whole), static_cast<std::int64_t>(carry));
  }
  return as_it_is(difference, number(0));
}

Term Terms::in_range(std::span<const Term> subscripts, std::span<const Term> shape) {
  Term ok = truth(true);
  for (std::size_t n = 0; n < shape.size(); ++n) {
    const Term at = subscripts[n];
    if (at->kind == Kind::Axis && at->extent == shape[n]) continue;
    if (at->low < 0) ok = both(ok, less(number(-1), at));
    if (at->high >= shape[n]->low) ok = both(ok, less(at, shape[n]));
  }
  return ok;
}

Term Terms::flatten(std::span<const Term> subscripts, std::span<const Term> shape) {
  Term offset = number(0);
  for (std::size_t n = 0; n < shape.size(); ++n) offset = add(mul(offset, shape[n]), subscripts[n]);
  return offset;
}

std::vector<Term> Terms::unflatten(Term offset, std::span<const Term> shape) {
  std::vector<Term> subscripts(shape.size(), number(0));
  std::size_t first = 0;
  while (first < shape.size() && is_constant(shape[first], 1)) ++first;
  for (std::size_t n = shape.size(); n-- > first;) {
    subscripts[n] = n == first ? offset : divide(Op::Mod, offset, shape[n], true);
    if (n > first) offset = divide(Op::FloorDiv, offset, shape[n], true);
  }
  return subscripts;
}

TermMap Terms::positions_at(Term offset, std::span<const Term> axes, std::span<const Term> extents) {
  const std::vector<Term> positions = unflatten(offset, extents);
  TermMap map;
  for (std::size_t n = 0; n < axes.size(); ++n) map[axes[n]] = positions[n];
  return map;
}

TermMap Terms::positions_at(Term offset, std::span<const Term> axes) {
  return positions_at(offset, axes, extents_of(axes));
}

Term Terms::points(std::span<const Term> axes) { return product(extents_of(axes)); }

// (unit * q + r) ^ mask = unit * q + (r ^ mask) for a power of two above r and the mask, as in `x[i ^ 1]`.
Term Terms::change_low_bits(Op op, Term a, std::int64_t mask) {
  Sum high(a);
  const std::int64_t low = std::exchange(high.constant, 0);
  const Term base = sum(std::move(high));
  if (!is_constant(base, 0) && mask >= alignment_of(base)) return nullptr;
  return add(base, op == Op::BitXor ? low ^ mask : low | mask);
}

Term Terms::simplify_index(Op op, std::span<const Term> operands) {
  const Term a = operands.front();
  const Term b = operands.back();
  if (a->type != ScalarType::I64 || parts_in(a) + parts_in(b) > kMostParts) return nullptr;
  const std::int64_t known = constant_of(b).value_or(-1);
  if (op == Op::ShiftLeft || op == Op::ShiftRight) {
    if (known < 0 || known > 60) return nullptr;
    const std::int64_t power = std::int64_t{1} << known;
    return op == Op::ShiftLeft ? mul(a, power) : floor_div(a, power);
  }
  if (b->type != ScalarType::I64) return nullptr;
  switch (op) {
    case Op::Negate: return mul(a, -1);
    case Op::Abs: return is_exact(a) && a->low > INT64_MIN ? max(max(a, mul(a, -1)), number(0)) : nullptr;
    case Op::Add: return add(a, b);
    case Op::Sub: return sub(a, b);
    case Op::Mul: return mul(a, b);
    case Op::FloorDiv: return floor_div(a, b);
    case Op::Mod: return mod(a, b);
    case Op::Min: return min(a, b);
    case Op::Max: return max(a, b);
    case Op::Less: return less(a, b);
    case Op::LessEqual: return is_exact(b) ? less(a, add(b, 1)) : nullptr;
    case Op::BitXor:
    case Op::BitOr: return known >= 0 ? change_low_bits(op, a, known) : nullptr;
    case Op::BitAnd:
      return known > 0 && is_exact(b) && std::has_single_bit(static_cast<std::uint64_t>(known) + 1)
                 ? mod(a, number(known + 1))
                 : nullptr;
    default: return nullptr;
  }
}

}  // namespace lanecast::schedule
