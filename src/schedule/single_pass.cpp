#include "schedule/single_pass.h"

#include <algorithm>

#include "schedule/estimate.h"

namespace lanecast::schedule {
namespace {

constexpr ScalarType kFloat = ScalarType::F32;

/// The sum over a row of exp(element - centre) or (element - centre)², where the centre comes from a reduction of
/// the same elements.
struct TwoPasses {
  StageId first = 0;
  StageId second = 0;
  Term element = nullptr;
  Term centre = nullptr;
  bool is_exponential = false;
};

/// `term` with the cheap maps that it reads written out.
Term through_maps(Graph& graph, Term term) {
  for (int level = 0; level < 4 && cost_of({&term, 1}) < 64; ++level) {
    TermMap done;
    const auto expand = [&](Term read) {
      return read->kind == Kind::Read && graph.stages[read->ref].is_map() ? graph.expand(read) : read;
    };
    term = graph.terms.rewrite(term, expand, done);
  }
  return term;
}

std::optional<TwoPasses> match(Graph& graph, StageId id) {
  const Stage& stage = graph.stages[id];
  const Term outer = stage.value;
  const Term body = through_maps(graph, outer->operands[0]);
  const bool is_exponential = is_op(body, Op::Exp);
  const bool is_square = is_op(body, Op::Mul) && body->operands[0] == body->operands[1];
  if ((!is_exponential && !is_square) || !is_op(body->operands[0], Op::Sub) || body->has_check) return std::nullopt;
  const Term element = body->operands[0]->operands[0];
  const Term centre = body->operands[0]->operands[1];
  if (depends_on(centre, outer->bound)) return std::nullopt;

  for (Term read : find_all({&centre, 1}, Kind::Read)) {
    const Stage& first = graph.stages[read->ref];
    if (!first.value || first.value->kind != Kind::Reduce || read->operands != stage.axes || first.shape != stage.shape)
      continue;
    const Term inner = graph.expand(read);
    const bool is_right_kind =
        is_exponential ? read == centre && inner->reduction == Reduction::Max : inner->reduction == Reduction::Sum;
    if (!is_right_kind ||
        !std::equal(bounds_of(inner).begin(), bounds_of(inner).end(), bounds_of(outer).begin(), bounds_of(outer).end()))
      continue;
    TermMap same_axes;
    for (std::size_t n = 0; n < inner->bound.size(); ++n) same_axes[inner->bound[n]] = outer->bound[n];
    if (through_maps(graph, graph.terms.substitute(inner->operands[0], same_axes)) == element) {
      return TwoPasses{read->ref, id, element, centre, is_exponential};
    }
  }
  return std::nullopt;
}

class Merger {
 public:
  Merger(Graph& graph, const TwoPasses& passes, std::int64_t segment_length, bool along_rows)
      : graph_(graph),
        terms_(graph.terms),
        passes_(passes),
        second_(graph.stages[passes.second]),
        length_(terms_.product(bounds_of(second_.value))),
        segment_length_(terms_.number(segment_length)),
        segment_(terms_.axis("segment", terms_.ceil_div(length_, segment_length_))),
        axes_(second_.axes) {
    axes_.insert(along_rows ? axes_.end() : axes_.begin(), segment_);
  }

  void merge() {
    const Term first =
        keep(passes_.is_exponential ? Reduction::Max : Reduction::Sum, [](Term element) { return element; });
    const Term part = passes_.is_exponential ? exponential_part(first) : square_part(first);
    Stage& first_stage = graph_.stages[passes_.first];
    TermMap own_axes;
    for (std::size_t n = 0; n < second_.axes.size(); ++n) own_axes[second_.axes[n]] = first_stage.axes[n];
    first_stage.value = terms_.substitute(over_segments(first_stage.value->reduction, first), own_axes);
    second_.value = over_segments(Reduction::Sum, part);
  }

 private:
  Term apply(Op op, Term a, Term b) { return terms_.apply(op, kFloat, {a, b}); }
  Term exp_of_difference(Term a, Term b) { return terms_.apply(Op::Exp, kFloat, {apply(Op::Sub, a, b)}); }

  Term exponential_part(Term top) {
    // A segment that is all masked out must add 0, not NaN.
    const Term is_masked = terms_.apply(Op::Equal, ScalarType::Bool, {top, terms_.identity(Reduction::Max, kFloat)});
    const Term shift = terms_.where(is_masked, terms_.constant(kFloat, 0), top);
    const Term total = keep(Reduction::Sum, [&](Term element) { return exp_of_difference(element, shift); });
    return apply(Op::Mul, total, exp_of_difference(top, passes_.centre));
  }

  // Σ (x - c)² = Σ (x - m)² + (m - c) (2 Σ (x - m) + n (m - c)). The middle sum makes up for the rounding of m.
  Term square_part(Term total) {
    const Term count =
        terms_.cast(kFloat, terms_.min(segment_length_, terms_.sub(length_, terms_.mul(segment_, segment_length_))));
    const Term mean = apply(Op::Div, total, count);
    const Term squares = keep(Reduction::Sum, [&](Term element) {
      const Term deviation = apply(Op::Sub, element, mean);
      return apply(Op::Mul, deviation, deviation);
    });
    const Term residue = keep(Reduction::Sum, [&](Term element) { return apply(Op::Sub, element, mean); });
    const Term gap = apply(Op::Sub, mean, passes_.centre);
    const Term twice = apply(Op::Add, residue, residue);
    return apply(Op::Add, squares, apply(Op::Mul, gap, apply(Op::Add, twice, apply(Op::Mul, count, gap))));
  }

  Term over_segments(Reduction reduction, Term part) {
    const Term each = terms_.axis("segment", segment_->extent);
    return terms_.reduce(reduction, terms_.substitute(part, {{segment_, each}}), {each}, {each->extent});
  }

  /// Stores a reduction of `formula` over each segment, and reads it.
  Term keep(Reduction reduction, const std::function<Term(Term)>& formula) {
    const Term within = terms_.axis(second_.value->bound.back()->name, segment_length_);
    const Term position = terms_.add(terms_.mul(segment_, segment_length_), within);
    const Term element = terms_.substitute(
        passes_.element, positions_at(terms_, position, second_.value->bound, bounds_of(second_.value)));
    const Term body =
        terms_.where(terms_.less(position, length_), formula(element), terms_.identity(reduction, kFloat));
    return add_stage(add_stage(terms_.reduce(reduction, body, {within}, {segment_length_}), false), true);
  }

  Term add_stage(Term value, bool is_kept) {
    const auto id = static_cast<StageId>(graph_.stages.size());
    graph_.stages.push_back({.name = second_.name + "_parts",
                             .type = kFloat,
                             .shape = extents_of(axes_),
                             .axes = axes_,
                             .value = value,
                             .is_kept = is_kept});
    graph_.order.insert(std::find(graph_.order.begin(), graph_.order.end(), passes_.first), id);
    return terms_.read(id, kFloat, axes_);
  }

  Graph& graph_;
  Terms& terms_;
  TwoPasses passes_;
  Stage& second_;
  Term length_;
  Term segment_length_;
  Term segment_;
  std::vector<Term> axes_;
};

}  // namespace

void merge_passes(Planner& planner) {
  Graph& graph = planner.graph();
  if (planner.plain() || planner.target().cpu) return;
  for (const StageId id : std::vector(graph.order)) {
    const Term sum = graph.stages[id].value;
    if (!sum || sum->kind != Kind::Reduce || sum->reduction != Reduction::Sum || sum->type != kFloat) continue;
    const std::int64_t length = constant_of(graph.terms.product(bounds_of(sum))).value_or(0);
    const std::optional<TwoPasses> passes = length > 1024 ? match(graph, id) : std::nullopt;
    if (!passes) continue;

    // Elements that are themselves reductions, as attention's scores are, have their own schedule.
    const std::vector<Term> reads = find_all({&passes->element, 1}, Kind::Read);
    const auto is_in_memory = [&](Term read) { return graph.stages[read->ref].home.has_value(); };
    if (reads.empty() || !std::all_of(reads.begin(), reads.end(), is_in_memory)) continue;
    const bool along_rows =
        !reads.front()->operands.empty() && depends_on(reads.front()->operands.back(), sum->bound.back());
    // A longer row would fill a compute unit's registers, and leave no other to load meanwhile.
    if (along_rows && length <= (length % 4 == 0 ? 32768 : 16384)) continue;
    Merger(graph, *passes, along_rows ? 4096 : 128, along_rows).merge();
  }
}

}  // namespace lanecast::schedule
