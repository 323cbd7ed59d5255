#include "schedule/graph/stream.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <utility>

#include "schedule/graph/laws.h"

namespace lanecast::schedule {
namespace {

constexpr std::size_t kMostFields = 8;
constexpr std::size_t kMostScores = 3;

bool is_row_reduction(Term term) { return term->kind == Kind::Reduce && term->operands[0]->has_reduction; }

/// What is rounded, if `term` is a number rounded to a narrower float.
Term before_rounding(Term term) {
  if (!is_op(term, Op::Cast) || !is_op(term->operands[0], Op::Cast) || !is_float(term->operands[0]->type))
    return nullptr;
  const Term inner = term->operands[0]->operands[0];
  return inner->type == term->type ? inner : nullptr;
}

/// Gives all the row reductions the same keys.
class KeyNamer {
 public:
  KeyNamer(Terms& terms, const std::vector<Term>& axes) : terms_(terms), axes_(axes) {}

  std::vector<Term> keys;
  bool agree = true;

  Term rename(Term term) {
    const auto change = [&](Term reduce) {
      if (!is_row_reduction(reduce)) return reduce;
      const std::vector<Term> own = in_subscript_order(reduce->bound, reduce);
      for (std::size_t n = keys.empty() ? 0 : own.size(); n < own.size(); ++n)
        keys.push_back(terms_.axis(own[n]->name, own[n]->extent));
      agree &= extents_of(own) == extents_of(keys) && has_whole_extents(reduce) && is_subset(reduce->axes, axes_);
      if (!agree) return reduce;
      TermMap names;
      for (std::size_t n = 0; n < own.size(); ++n) names[own[n]] = keys[n];
      return terms_.reduce(reduce->reduction, terms_.substitute(reduce->operands[0], names), keys);
    };
    return terms_.rewrite(term, change, done_);
  }

 private:
  Terms& terms_;
  const std::vector<Term>& axes_;
  TermMap done_;
};

/// Turns row reductions into fields, innermost first, and takes each one's late values out of it by the laws.
class FieldMaker {
 public:
  FieldMaker(Graph& graph, Stream& stream) : graph_(graph), terms_(graph.terms), stream_(stream) {}

  bool make() {
    TermMap done;
    for (const Product& score : stream_.scores) done[score.result] = score.result;
    const auto change = [&](Term term) { return term->kind == Kind::Reduce ? field_for(term) : term; };
    for (Write& write : stream_.writes) write.value = terms_.rewrite(write.value, change, done);
    if (!is_lawful_ || fields_.size() > kMostFields || !sort_fields()) return false;
    if (stream_.softmax) finish_softmax();
    return is_lawful_;
  }

 private:
  /// What one sum's late values leave behind it.
  struct Removed {
    std::vector<Factor> factors = {};
    int powers = 0;
  };

  bool varies(Term term) const {
    return depends_on(term, stream_.keys().axes) ||
           std::ranges::any_of(stream_.scores, [&](const Product& score) { return holds(term, score.result); });
  }
  bool is_late(Term term) const {
    return std::ranges::any_of(fields_, [&](const Field& field) { return holds(term, field.result); });
  }

  Term field_for(Term reduce) {
    Removed removed;
    Term body = reduce->operands[0];
    if (is_late(body)) {
      body = without_late(body, terms_.truth(true), removed);
      is_lawful_ &= reduce->reduction == Reduction::Sum && reduce->type == ScalarType::F32 && removed.powers == 1;
    }
    auto same = std::ranges::find_if(
        fields_, [&](const Field& other) { return other.reduction == reduce->reduction && other.body == body; });
    if (same == fields_.end())
      same = fields_.insert(same, {terms_.placeholder(reduce->type), reduce->reduction, body, removed.powers > 0});
    if (removed.powers == 0 || !is_lawful_) return same->result;
    removed.factors.insert(removed.factors.begin(), {headroom_});
    return terms_.binary(Op::Mul, same->result, product_of(terms_, reduce->type, removed.factors));
  }

  /// `term` is needed only where `guard` holds.
  Term without_late(Term term, Term guard, Removed& removed) {
    if (!is_late(term)) return term;
    const std::vector<Term>& operands = term->operands;
    if (!varies(term)) {
      removed.factors.push_back({term});
      return terms_.identity(Reduction::Product, term->type);
    }
    if (is_op(term, Op::Mul)) {
      std::vector<Factor> kept;
      for (Term operand : operands) {
        const Term rest = without_late(operand, guard, removed);
        if (rest != terms_.real(term->type, 1)) kept.push_back({rest});
      }
      return product_of(terms_, term->type, kept);
    }
    if (is_op(term, Op::Div) && !(is_late(operands[1]) && varies(operands[1]))) {
      const Term dividend = without_late(operands[0], guard, removed);
      if (!is_late(operands[1])) return terms_.binary(Op::Div, dividend, operands[1]);
      removed.factors.push_back({operands[1], true});
      return dividend;
    }
    if (const Term exact = before_rounding(term)) {
      rounds_to_f16_ |= operands[0]->type == ScalarType::F16;
      return terms_.cast(term->type, terms_.cast(operands[0]->type, without_late(exact, guard, removed)));
    }
    if (is_op(term, Op::Where) && !is_late(operands[0]) && operands[2] == terms_.real(term->type, 0)) {
      const Term rest = without_late(operands[1], terms_.both(guard, operands[0]), removed);
      const bool is_masked = stream_.is_bare_power({.body = rest}) && stream_.softmax->mask == operands[0];
      return is_masked ? rest : terms_.where(operands[0], rest, operands[2]);
    }
    return as_power(term, guard, removed);
  }

  /// The pivot must be the program's own: one that took in logits that it masks could be far above the others.
  Term as_power(Term term, Term guard, Removed& removed) {
    const std::optional<Exponential> exponential = as_exponential(
        terms_, term, [&](Term part) { return varies(part); }, [&](Term part) { return is_late(part); });
    for (std::size_t n = 0; exponential && n < fields_.size(); ++n) {
      const Field& field = fields_[n];
      if ((field.reduction != Reduction::Max && field.reduction != Reduction::Min) || !holds(term, field.result))
        continue;
      const Logit own = as_logit(terms_, {field.body, field.reduction == Reduction::Min});
      const Term mask = exponential->logit.mask;
      if (own.core != exponential->logit.core || (own.mask != mask && own.mask != terms_.both(guard, mask))) continue;
      if (!stream_.softmax) {
        stream_.softmax = {terms_.placeholder(term->type), terms_.placeholder(term->type), own.core, own.mask,
                           exponential->rate};
        pivot_ = field.result;
        pivot_value_ = own.at(terms_, stream_.softmax->top);
      }
      if (pivot_ != field.result || stream_.softmax->rate != exponential->rate) break;
      const Term top = stream_.softmax->top;
      const Term rest = terms_.replace(exponential->at(terms_, top), {{pivot_, pivot_value_}});
      const Term is_empty = terms_.test(Op::Equal, {top, terms_.identity(Reduction::Max, top->type)});
      removed.factors.push_back({own.mask == mask ? rest : terms_.where(is_empty, terms_.real(term->type, 0), rest)});
      ++removed.powers;
      return stream_.softmax->power;
    }
    is_lawful_ = false;
    return term;
  }

  /// Tells the weighted sum, which follows the axes that the scores do not, from the statistics.
  bool sort_fields() {
    const std::vector<Term>& columns = stream_.values.columns.axes;
    const auto is_value = [&](Term term) { return depends_on(term, columns); };
    for (Field field : fields_) {
      if (field.result == pivot_) continue;
      if (!is_value(field.body)) {
        stream_.statistics.push_back(field);
        continue;
      }
      const Term body = field.body;
      if (stream_.twin || field.reduction != Reduction::Sum || body->type != ScalarType::F32 || !is_op(body, Op::Mul))
        return false;
      const bool is_first = is_value(body->operands[0]);
      const Term value = body->operands[is_first ? 0 : 1];
      field.body = body->operands[is_first ? 1 : 0];
      const auto is_placeholder = [](Term term) { return term->kind == Kind::Placeholder; };
      if (is_value(field.body) || std::ranges::any_of(find_all(value, Kind::Placeholder), is_placeholder) ||
          depends_on(value, stream_.rows().axes))
        return false;
      if (stream_.weighted) {
        if (!is_subset(columns, value->axes) || !is_subset(columns, stream_.values.right[0].value->axes)) return false;
        stream_.twin = field;
        stream_.twin_value = value;
        continue;
      }
      stream_.weighted = field;
      stream_.values.left = {{nullptr, terms_.placeholder(body->type)}};
      stream_.values.right = {{value, terms_.placeholder(body->type)}};
      stream_.values.body =
          terms_.binary(Op::Mul, stream_.values.left[0].placeholder, stream_.values.right[0].placeholder);
    }
    return stream_.weighted || columns.empty();
  }

  /// The most that a field's term can be, where the power is 1.
  double most_of(const Field& field) {
    const Term one = terms_.real(ScalarType::F32, 1);
    const double weight = graph_.magnitudes(terms_.replace(field.body, {{stream_.softmax->power, one}})).most;
    const std::vector<Field> sums = stream_.weighted_sums();
    const auto place = static_cast<std::size_t>(std::ranges::find(sums, field.result, &Field::result) - sums.begin());
    return std::min<double>(
        weight * (place < sums.size() ? graph_.magnitudes(stream_.weighted_values()[place]).most : 1), FLT_MAX);
  }

  void finish_softmax() {
    RunningMax& softmax = *stream_.softmax;
    const double keys = std::min(static_cast<double>(stream_.keys().size->high), 0x1p24);
    for (const Field& field : stream_.fields()) {
      if (field.follows_top && most_of(field) * keys > FLT_MAX)
        softmax.headroom = static_cast<int>(std::ceil(std::log2(keys)));
    }
    is_lawful_ &= softmax.headroom == 0 || !rounds_to_f16_;
    const Term headroom = terms_.real(ScalarType::F32, std::ldexp(1, softmax.headroom));
    for (Write& write : stream_.writes) {
      softmax.is_read |= holds(write.value, pivot_);
      write.value = terms_.replace(write.value, {{pivot_, pivot_value_}, {headroom_, headroom}});
    }
  }

  Graph& graph_;
  Terms& terms_;
  Stream& stream_;
  std::vector<Field> fields_;
  Term headroom_ = terms_.placeholder(ScalarType::F32);
  Term pivot_ = nullptr;  ///< The result of the program's own maximum, and its value as a formula of the top.
  Term pivot_value_ = nullptr;
  bool rounds_to_f16_ = false;
  bool is_lawful_ = true;
};

}  // namespace

std::vector<Field> Stream::fields() const {
  std::vector<Field> all = statistics;
  for (const Field& sum : weighted_sums()) all.push_back(sum);
  return all;
}

std::vector<Field> Stream::weighted_sums() const {
  return twin ? std::vector{*weighted, *twin} : weighted ? std::vector{*weighted} : std::vector<Field>();
}

std::vector<Term> Stream::weighted_values() const {
  if (!weighted) return {};
  return twin ? std::vector{values.right[0].value, twin_value} : std::vector{values.right[0].value};
}

bool Stream::is_bare_power(const Field& field) const {
  Term body = field.body;
  while (is_op(body, Op::Cast)) body = body->operands[0];
  return softmax && body == softmax->power;
}

std::optional<Stream> find_stream(Graph& graph, const Target& target, const std::vector<Term>& axes,
                                  const std::vector<Write>& writes) {
  Terms& terms = graph.terms;
  Stream stream = {.writes = writes};
  KeyNamer namer(terms, axes);
  for (Write& write : stream.writes) write.value = namer.rename(write.value);
  const std::vector<Term> values = terms_of(stream.writes);
  std::vector<Term> dots = find_all(values, Kind::Reduce);
  std::erase_if(dots, is_row_reduction);
  const auto is_score = [&](Term dot) { return depends_on(dot, namer.keys) && !is_arg(dot->reduction); };
  if (!namer.agree || dots.empty() || dots.size() > kMostScores || !std::ranges::all_of(dots, is_score))
    return std::nullopt;

  // The axes that the scores do not follow are the values' columns. Of the others, those on the keys' side are batch.
  std::vector<Term> columns = axes;
  std::erase_if(columns, [&](Term axis) {
    return is_constant(axis->extent, 1) || std::ranges::any_of(dots, [&](Term dot) { return depends_on(dot, axis); });
  });
  std::vector<Term> keyed = find_all(dots, Kind::Read);
  for (Term read : find_all(values, Kind::Read)) {
    if (depends_on(read, columns)) keyed.push_back(read);
  }
  std::erase_if(keyed, [&](Term read) { return !depends_on(read, namer.keys); });
  std::vector<Term> batch;
  std::vector<Term> rows;
  for (Term axis : axes) {
    const bool is_shared = std::ranges::any_of(keyed, [&](Term read) { return depends_on(read, axis); });
    if (!contains(columns, axis)) (is_shared || is_constant(axis->extent, 1) ? batch : rows).push_back(axis);
  }

  TermMap cells;
  for (Term dot : dots) {
    std::optional<Product> score = product_over(graph, target, dot, batch, rows, namer.keys);
    if (!score) return std::nullopt;
    cells[dot] = score->value;
    stream.scores.push_back(std::move(*score));
  }
  for (Write& write : stream.writes) write.value = terms.replace(write.value, cells);
  stream.values = {stream.batch(), stream.rows(), group_axes(terms, columns), stream.keys()};
  if (!FieldMaker(graph, stream).make()) return std::nullopt;
  return stream;
}

}  // namespace lanecast::schedule
