// Takes a formula of nested reductions apart into a `Stream`.

#include <algorithm>
#include <cmath>
#include <utility>

#include "schedule/contraction/factors.h"
#include "schedule/contraction/stream.h"

namespace lanecast::schedule::contraction {
namespace {

constexpr std::size_t kMostRowReductions = 6;
// The numbers of stand-ins, past those of a product's operands.
constexpr int kScoreNumber = 8;
constexpr int kPowerNumber = 9;
constexpr int kFirstResultNumber = 10;

/// A positive number of moderate size that is the same everywhere.
bool is_positive_scale(Term term) {
  constexpr double kMost = 1 << 20;
  if (!is_float(term->type)) return term->sizes_only && term->low > 0;
  if (term->kind == Kind::Constant) {
    const double value = float_value(term->type, term->bits);
    return value >= 1 / kMost && value <= kMost;
  }
  const auto is_simple = [](Term operand) { return operand->operands.size() < 2 || operand->sizes_only; };
  const bool keeps_sign =
      is_op(term, Op::Cast) || is_op(term, Op::Sqrt) || is_op(term, Op::Rsqrt) || is_op(term, Op::Div);
  return keeps_sign && term->type == ScalarType::F32 &&
         std::all_of(term->operands.begin(), term->operands.end(),
                     [&](Term operand) { return is_simple(operand) && is_positive_scale(operand); });
}

/// `term` as a positive scale and the rest.
std::pair<Term, Term> split_scale(Terms& terms, Term term) {
  std::vector<Term> scales;
  std::vector<Term> rest;
  for (Term factor : factors_of(terms, term)) (is_positive_scale(factor) ? scales : rest).push_back(factor);
  const Term scale = product_of(terms, term->type, scales);
  return {scale, scales.empty() ? term : product_of(terms, term->type, rest)};
}

/// What is rounded, if `term` is a number rounded to a narrower float.
Term before_rounding(Term term) {
  if (!is_op(term, Op::Cast) || !is_op(term->operands[0], Op::Cast) || !is_float(term->operands[0]->type))
    return nullptr;
  const Term inner = term->operands[0]->operands[0];
  return inner->type == term->type ? inner : nullptr;
}

class StreamFinder {
 public:
  StreamFinder(Terms& terms, const std::vector<Term>& axes) : terms_(terms), axes_(axes) {}

  std::optional<Stream> find(Term value) {
    TermMap done;
    const auto take = [&](Term term) {
      return term->kind == Kind::Reduce && term->operands[0]->has_reduction ? take_reduction(term) : term;
    };
    stream_.result = terms_.rewrite(value, take, done);
    if (failed_ || !dot_ || stream_.result->has_reduction || !sort_reductions() || !find_products())
      return std::nullopt;
    return std::move(stream_);
  }

 private:
  Term fail(Term term) {
    failed_ = true;
    return term;
  }

  bool holds_result(Term term) const {
    return std::any_of(found_.begin(), found_.end(),
                       [&](const RowReduction& other) { return holds(term, other.result); });
  }

  /// Gives the reduction's value, in stand-ins.
  Term take_reduction(Term reduce) {
    const auto is_own = [&](Term axis) { return contains(axes_, axis); };
    const Term bound = reduce->bound[0];
    if (failed_ || reduce->bound.size() > 1 || bounds_of(reduce)[0] != bound->extent ||
        (key_ && key_->extent != bound->extent) || !std::all_of(reduce->axes.begin(), reduce->axes.end(), is_own) ||
        found_.size() == kMostRowReductions) {
      return fail(reduce);
    }
    if (!key_) key_ = terms_.axis(bound->name, bound->extent);
    Term body = take_score(terms_.substitute(reduce->operands[0], {{bound, key_}}));
    if (failed_) return reduce;

    std::vector<Term> outside;
    if (holds_result(body)) {
      if (reduce->reduction != Reduction::Sum || reduce->type != ScalarType::F32) return fail(reduce);
      body = take_power(body, outside);
      if (failed_ || holds_result(body)) return fail(reduce);
    }
    auto same = std::find_if(found_.begin(), found_.end(), [&](const RowReduction& other) {
      return other.reduction == reduce->reduction && other.body == body;
    });
    if (same == found_.end()) {
      const Term result = stand_in(terms_, kFirstResultNumber + static_cast<int>(found_.size()), reduce->type);
      same = found_.insert(same,
                           {result, reduce->reduction, body, stream_.softmax && holds(body, stream_.softmax->power)});
    }
    return product_of(terms_, reduce->type, joined({same->result}, outside));
  }

  Term take_score(Term body) {
    const std::vector<Term> dots = find_all({&body, 1}, Kind::Reduce);
    if (dots.size() != 1 || (whole_dot_ && dots[0] != whole_dot_) || is_arg(dots[0]->reduction)) return fail(body);
    whole_dot_ = dots[0];
    const Term scaled = factor_out(terms_, whole_dot_);
    dot_ = find_all({&scaled, 1}, Kind::Reduce).at(0);
    stream_.score = stand_in(terms_, kScoreNumber, dot_->type);
    return terms_.replace(body, {{whole_dot_, terms_.replace(scaled, {{dot_, stream_.score}})}});
  }

  bool varies(Term term) const { return depends_on(term, key_) || holds(term, stream_.score); }

  /// Leaves a product with one factor of `power`, and moves those that hold a row's results outside.
  Term take_power(Term body, std::vector<Term>& outside) {
    std::vector<Term> inside;
    int powers = 0;
    for (Term factor : factors_of(terms_, body)) {
      if (!holds_result(factor)) {
        inside.push_back(factor);
      } else if (!varies(factor)) {
        outside.push_back(factor);
      } else if (const Term exact = before_rounding(factor)) {
        const Term rounded = terms_.cast(factor->operands[0]->type, take_power(exact, outside));
        inside.push_back(terms_.cast(factor->type, rounded));
        ++powers;
      } else {
        inside.push_back(as_power(factor));
        ++powers;
      }
    }
    return powers > 1 ? fail(body) : product_of(terms_, body->type, inside);
  }

  Term as_power(Term factor) {
    if (!is_op(factor, Op::Exp)) return fail(factor);
    const auto [sharpness, difference] = split_scale(terms_, factor->operands[0]);
    if (!is_op(difference, Op::Sub)) return fail(factor);
    const std::vector<Term>& sides = difference->operands;
    const auto is_top = [&](const RowReduction& other) {
      return other.reduction == Reduction::Max && other.body == sides[0] && other.result == sides[1];
    };
    if (std::none_of(found_.begin(), found_.end(), is_top)) return fail(factor);
    if (!stream_.softmax) stream_.softmax = softmax_of(sides[1], sides[0], sharpness);
    const Softmax& softmax = *stream_.softmax;
    return softmax.top == sides[1] && softmax.sharpness == sharpness ? softmax.power : fail(factor);
  }

  Softmax softmax_of(Term top, Term logit, Term sharpness) const {
    const Term lowest = terms_.identity(Reduction::Max, logit->type);
    Term mask = terms_.truth(true);
    while (is_op(logit, Op::Where) && (logit->operands[1] == lowest || logit->operands[2] == lowest)) {
      const bool keeps_first = logit->operands[2] == lowest;
      mask = terms_.both(mask, keeps_first ? logit->operands[0] : terms_.negation(logit->operands[0]));
      logit = logit->operands[keeps_first ? 1 : 2];
    }
    const auto [scale, rest] = split_scale(terms_, logit);
    return {top, stand_in(terms_, kPowerNumber, logit->type), rest, mask, scale, sharpness};
  }

  /// Tells the weighted sum, which follows the axes that the scores do not, from the statistics.
  bool sort_reductions() {
    std::vector<Term> columns = axes_;
    std::erase_if(columns, [&](Term axis) { return depends_on(whole_dot_, axis) || is_constant(axis->extent, 1); });
    stream_.values.columns = span_of(terms_, columns);
    for (RowReduction next : found_) {
      if (!depends_on(next.body, columns)) {
        if (!stream_.softmax || next.result != stream_.softmax->top) stream_.statistics.push_back(next);
        continue;
      }
      if (stream_.weighted || next.reduction != Reduction::Sum || next.body->type != ScalarType::F32) return false;
      std::vector<Term> weights;
      std::vector<Term> values;
      for (Term factor : factors_of(terms_, next.body))
        (depends_on(factor, columns) ? values : weights).push_back(factor);
      next.body = product_of(terms_, ScalarType::F32, weights);
      value_ = product_of(terms_, ScalarType::F32, values);
      if (holds(value_, stream_.score) || (stream_.softmax && holds(value_, stream_.softmax->power))) return false;
      stream_.weighted = next;
    }
    return stream_.weighted || columns.empty();
  }

  bool find_products() {
    std::vector<Term> keyed = find_all({&dot_, 1}, Kind::Read);
    std::erase_if(keyed, [&](Term read) { return !depends_on(read, key_); });
    if (value_) keyed.push_back(value_);
    std::vector<Term> batch;
    std::vector<Term> rows;
    for (Term axis : axes_) {
      if (contains(stream_.values.columns.axes, axis)) continue;
      const bool is_shared = std::any_of(keyed.begin(), keyed.end(), [&](Term read) { return depends_on(read, axis); });
      (is_shared || is_constant(axis->extent, 1) ? batch : rows).push_back(axis);
    }
    std::optional<Product> scores = product_over(terms_, dot_, batch, rows, {key_});
    if (rows.empty() || !scores) return false;
    stream_.scores = std::move(*scores);
    if (!value_) return true;

    const Operand weight = {nullptr, stand_in(terms_, 0, ScalarType::F32)};
    const Operand value = {value_, stand_in(terms_, 1, ScalarType::F32)};
    const Term body = terms_.apply(Op::Mul, ScalarType::F32, {weight.stand_in, value.stand_in});
    stream_.values = {stream_.scores.batch,
                      stream_.scores.rows,
                      stream_.values.columns,
                      stream_.scores.columns,
                      Reduction::Sum,
                      body,
                      {weight},
                      {value}};
    return true;
  }

  Terms& terms_;
  const std::vector<Term>& axes_;
  Stream stream_ = {};
  std::vector<RowReduction> found_;
  Term key_ = nullptr;
  Term whole_dot_ = nullptr;
  Term dot_ = nullptr;  ///< Without its constant factors.
  Term value_ = nullptr;
  bool failed_ = false;
};

}  // namespace

std::optional<Stream> find_stream(Terms& terms, Term value, const std::vector<Term>& axes) {
  return StreamFinder(terms, axes).find(value);
}

}  // namespace lanecast::schedule::contraction
