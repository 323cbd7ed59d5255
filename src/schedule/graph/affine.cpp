#include "schedule/graph/affine.h"

#include <algorithm>

namespace lanecast::schedule {
namespace {

class AffineFinder {
 public:
  AffineFinder(Terms& terms, ScalarType type, std::span<const Term> variables)
      : terms_(terms),
        variables_(variables),
        zero_(terms.constant(type, 0)),
        one_(terms.identity(Reduction::Product, type)) {}

  std::optional<Affine> of(Term term) {
    if (const auto known = known_.find(term); known != known_.end()) return known->second;
    return known_[term] = find(term);
  }

 private:
  using Change = std::function<Term(Term a, Term b)>;

  bool varies(Term term) const { return depends_on(term, variables_); }

  /// Part by part. Where both are 0 so is the result.
  std::optional<Affine> joined(const std::optional<Affine>& a, const std::optional<Affine>& b, const Change& change) {
    if (!a || !b) return std::nullopt;
    const auto part = [&](Term x, Term y) { return x || y ? change(x ? x : zero_, y ? y : zero_) : nullptr; };
    Affine result = {{}, part(a->offset, b->offset)};
    for (std::size_t n = 0; n < variables_.size(); ++n) result.factors.push_back(part(a->factors[n], b->factors[n]));
    return result;
  }

  std::optional<Affine> scaled(Op op, Term term, Term by) {
    return joined(of(term), of(zero_),
                  [&](Term a, Term) { return a == one_ && op == Op::Mul ? by : terms_.binary(op, a, by); });
  }

  std::optional<Affine> summed(Op op, const std::optional<Affine>& left, const std::optional<Affine>& right) {
    return joined(left, right, [&](Term a, Term b) {
      if (a == zero_) return op == Op::Add ? b : terms_.unary(Op::Negate, b);
      return b == zero_ ? a : terms_.binary(op, a, b);
    });
  }

  std::optional<Affine> find(Term term) {
    if (term->type != zero_->type) return std::nullopt;
    if (term->kind == Kind::Variable || !varies(term)) {
      Affine leaf = {{}, varies(term) || term == zero_ ? nullptr : term};
      for (Term variable : variables_) leaf.factors.push_back(variable == term ? one_ : nullptr);
      return leaf;
    }
    const Term a = term->operands.front();
    const Term b = term->operands.back();
    if (term->kind == Kind::Checked) return varies(term->operands[1]) ? std::nullopt : of(a);
    if (term->kind == Kind::Product) return scaled(Op::Mul, a, terms_.product(std::span(term->operands).subspan(1)));
    if (term->kind == Kind::Linear) {
      std::optional<Affine> total = of(terms_.number(Sum(term).constant));
      for (const auto& [atom, factor] : Sum(term).parts)
        total = summed(Op::Add, total, scaled(Op::Mul, atom, terms_.number(factor)));
      return total;
    }
    if (is_op(term, Op::Add) || is_op(term, Op::Sub)) return summed(term->op, of(a), of(b));
    if (is_op(term, Op::Negate)) return summed(Op::Sub, of(zero_), of(a));
    if ((is_op(term, Op::Mul) || is_op(term, Op::Div)) && !varies(b)) return scaled(term->op, a, b);
    if (is_op(term, Op::Mul) && !varies(a)) return scaled(Op::Mul, b, a);
    if (!is_op(term, Op::Where) || varies(a)) return std::nullopt;
    return joined(of(term->operands[1]), of(b), [&](Term x, Term y) { return terms_.where(a, x, y); });
  }

  Terms& terms_;
  std::span<const Term> variables_;
  Term zero_;
  Term one_;
  std::unordered_map<Term, std::optional<Affine>> known_;
};

}  // namespace

std::optional<Affine> as_affine(Terms& terms, Term value, std::span<const Term> variables) {
  return AffineFinder(terms, value->type, variables).of(value);
}

}  // namespace lanecast::schedule
