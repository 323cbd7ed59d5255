#include <algorithm>

#include "schedule/graph/cost.h"
#include "schedule/graph/laws.h"
#include "schedule/graph/rewrites.h"
#include "schedule/graph/split.h"
#include "schedule/terms/typical.h"

namespace lanecast::schedule {
namespace {

constexpr ScalarType kFloat = ScalarType::F32;
/// A part that one team holds in registers, along rows of memory and across them.
constexpr std::int64_t kPartAlongRows = 4096;
constexpr std::int64_t kPartAcrossRows = 128;
/// Longer rows would fill a compute unit's registers, and leave no other to load meanwhile.
constexpr std::int64_t kLongestRowHeld = 32768;
constexpr std::int64_t kLongestColumnHeld = 1024;
constexpr int kMostStagesSearched = 32;

/// Makes one pass of a sum that has a late value in it, and of the reduction over the same elements that gives it.
class PassMerger {
 public:
  PassMerger(Graph& graph, StageId second)
      : graph_(graph),
        terms_(graph.terms),
        second_(graph.stages[second]),
        bound_(second_.value->bound),
        length_(terms_.points(bound_)) {}

  void merge() {
    const Term body = through_maps(second_.value->operands[0], bound_);
    bound_ = in_subscript_order(bound_, body);
    const auto varies = [&](Term term) { return depends_on(term, bound_); };
    const auto is_late = [&](Term term) {
      return std::ranges::any_of(find_all(term, Kind::Read), [&](Term read) {
        const Stage& stage = graph_.stages[read->ref];
        return !varies(read) && (stage.value || stage.role != Role::None);
      });
    };
    if (const std::optional<Exponential> exponential = as_exponential(terms_, body, varies, is_late)) {
      const Logit& logit = exponential->logit;
      const auto is_alike = [&](Reduction reduction, Term other) {
        return as_logit(terms_, {other, reduction == Reduction::Min}).bare == logit.bare;
      };
      if (split_with_first_pass(exponential->argument, is_alike)) finish(exponential_part(*exponential));
    } else if (is_op(body, Op::Mul) && body->operands[0] == body->operands[1] && !body->has_check) {
      const std::optional<Shifted> deviation = as_shifted(body->operands[0], varies, is_late);
      // A part's own sum gives its pivot, and so must be one that the program makes too.
      const auto is_alike = [&](Reduction reduction, Term other) {
        return reduction == Reduction::Sum && other == deviation->varying.value && deviation->varying.scale.empty();
      };
      if (deviation && split_with_first_pass(*deviation, is_alike)) finish(square_part(body->operands[0], *deviation));
    }
  }

 private:
  Term through_maps(Term term, const std::vector<Term>& bound) {
    return graph_.expand_all(term, [&](Term read, int) {
      const Stage& stage = graph_.stages[read->ref];
      return stage.is_map() && !stage.home && depends_on(read, bound) && cost_of(stage.value) < 64;
    });
  }

  /// Looks behind the shifts for a reduction over the same points whose body `is_alike`, and splits it.
  bool split_with_first_pass(const Shifted& shifted, const std::function<bool(Reduction, Term)>& is_alike) {
    // Elements that are themselves reductions, as attention's scores are, are streamed instead.
    const std::vector<Term> elements = find_all(shifted.varying.value, Kind::Read);
    const auto is_stored = [&](Term read) {
      return graph_.stages[read->ref].home || graph_.stages[read->ref].role == Role::State;
    };
    if (elements.empty() || !std::ranges::all_of(elements, is_stored)) return false;
    const Term largest = *std::ranges::max_element(elements, {}, [](Term read) { return typical_points(read->axes); });
    const bool along_rows = !largest->operands.empty() && depends_on(largest->operands.back(), bound_.back());

    std::vector<std::pair<Term, bool>> late;  // And whether another reduction lies between.
    const auto add_reads = [&](Term term, bool is_far) {
      for (Term read : find_all(term, Kind::Read)) late.emplace_back(read, is_far);
    };
    for (const Addend& shift : shifted.shifts) add_reads(shift.value, false);
    for (std::size_t n = 0; n < std::min<std::size_t>(late.size(), kMostStagesSearched); ++n) {
      const auto [read, is_far] = late[n];
      Stage& first = graph_.stages[read->ref];
      if (first.is_reduction() && first.step_loop == second_.step_loop && first.shape == second_.shape &&
          !is_arg(first.value->reduction) && has_whole_extents(first.value)) {
        const Term own = through_maps(first.value->operands[0], first.value->bound);
        const std::vector<Term> bound = in_subscript_order(first.value->bound, own);
        if (extents_of(bound) != extents_of(bound_)) {
          add_reads(graph_.expand(read), true);
          continue;
        }
        TermMap same;
        for (std::size_t at = 0; at < bound_.size(); ++at) same[bound[at]] = bound_[at];
        for (std::size_t at = 0; at < first.axes.size(); ++at) same[first.axes[at]] = second_.axes[at];
        const Term element = terms_.substitute(own, same);
        if (!is_alike(first.value->reduction, element)) continue;
        if (!is_far && read->operands == second_.axes && fits_registers(along_rows)) return false;
        split_first_pass(read->ref, element, along_rows);
        return true;
      }
      if (first.is_map() || first.is_reduction()) add_reads(graph_.expand(read), is_far || first.is_reduction());
    }
    return false;
  }

  bool fits_registers(bool along_rows) const {
    const std::int64_t length = *constant_of(length_);
    return length <= (!along_rows ? kLongestColumnHeld : length % 4 == 0 ? kLongestRowHeld : kLongestRowHeld / 2);
  }

  /// Where the axes do not lie together in memory, a part keeps to whole runs of the last, so that none is divided.
  std::int64_t part_length(Term element, std::int64_t wanted) {
    const Term flat = terms_.axis("flat", length_);
    const Term addressed = graph_.address(terms_.substitute(element, terms_.positions_at(flat, bound_)));
    const std::int64_t run = *constant_of(divides_axis({&addressed, 1}, flat) ? bound_.back()->extent : length_);
    if (run <= wanted) return std::min(wanted / run * run, *constant_of(length_));
    for (std::int64_t length = std::min(run, 2 * wanted); run < *constant_of(length_) && length >= wanted / 4;
         --length) {
      if (run % length == 0) return length;
    }
    return wanted;
  }

  void split_first_pass(StageId id, Term element, bool along_rows) {
    first_ = id;
    part_length_ = terms_.number(part_length(element, along_rows ? kPartAlongRows : kPartAcrossRows));
    split_.emplace(graph_, second_.name, terms_.axis("part", terms_.ceil_div(length_, part_length_)), along_rows);
    Stage& first = graph_.stages[id];
    TermMap own_axes;
    for (std::size_t n = 0; n < second_.axes.size(); ++n) own_axes[second_.axes[n]] = first.axes[n];
    const Reduction reduction = first.value->reduction;
    first.value = terms_.substitute(split_->merge(reduction, keep(reduction, element)), own_axes);
  }

  /// Stores a reduction over each part, and reads it.
  Term keep(Reduction reduction, Term body) {
    Term& kept = kept_[{reduction, body}];
    if (kept) return kept;
    const std::vector<Term> axes = split_->with_part(second_.axes);
    const Term part = split_->reduce_part(reduction, body, bound_, length_, part_length_, true);
    kept = graph_.name_value(first_, axes, graph_.name_value(first_, axes, part));
    graph_.stages[kept->ref].is_kept = true;
    graph_.stages[kept->ref].name = second_.name + "_parts";
    return kept;
  }

  void finish(Term part) { second_.value = split_->merge(Reduction::Sum, part); }

  Term distance(const Addend& addend, Term pivot) {
    return addend.is_negated ? terms_.binary(Op::Sub, pivot, addend.value)
                             : terms_.binary(Op::Sub, addend.value, pivot);
  }

  Term exponential_part(const Exponential& exponential) {
    // The pivot of the whole varying part is often the first pass's own result.
    const Addend& varying = exponential.argument.varying;
    const Term pivot = keep(varying.is_negated ? Reduction::Min : Reduction::Max, varying.value);
    // Measured from 0, a part that is all masked out adds 0, not NaN.
    const Term base = terms_.where(terms_.test(Op::IsInf, {pivot}), terms_.real(kFloat, 0), pivot);
    std::vector<Factor> factors = varying.scale;
    factors.insert(factors.begin(), {distance(varying, base)});
    const Term total = keep(Reduction::Sum, terms_.unary(exponential.term->op, product_of(terms_, kFloat, factors)));
    return terms_.binary(Op::Mul, total, terms_.replace(exponential.term, {{varying.value, pivot}}));
  }

  // Σ (x - c)² = Σ (x - m)² + (m - c) (2 Σ (x - m) + n (m - c)). The middle sum makes up for the rounding of m.
  Term square_part(Term deviation, const Shifted& shifted) {
    const auto add = [&](Term a, Term b) { return terms_.binary(Op::Add, a, b); };
    const auto mul = [&](Term a, Term b) { return terms_.binary(Op::Mul, a, b); };
    const auto is_finite = [&](Term a) { return terms_.test(Op::IsFinite, {a}); };
    const Term element = shifted.varying.value;
    const Term zero = terms_.real(kFloat, 0);
    const Term rest = terms_.sub(length_, terms_.mul(split_->part(), part_length_));
    const Term count = terms_.cast(kFloat, terms_.min(part_length_, rest));
    const Term mean = terms_.binary(Op::Div, keep(Reduction::Sum, element), count);
    const Term pivot = terms_.where(is_finite(mean), mean, zero);
    const Term own = distance(shifted.varying, pivot);
    const Term squares = keep(Reduction::Sum, mul(own, own));
    const Term residue = keep(Reduction::Sum, own);
    const auto gap_at = [&](Term value) { return terms_.replace(deviation, {{element, value}}); };
    const Term gap = gap_at(pivot);
    const Term correction = mul(gap, add(add(residue, residue), mul(count, gap)));
    // Squares that overflow stay infinite, unless an infinite element meets an infinite shift.
    const Term at_infinity = terms_.where(is_finite(gap), zero, mul(gap_at(mean), gap_at(mean)));
    return add(squares, terms_.where(is_finite(squares), correction, at_infinity));
  }

  Graph& graph_;
  Terms& terms_;
  Stage& second_;
  std::vector<Term> bound_;
  Term length_;
  StageId first_ = 0;
  Term part_length_ = nullptr;
  std::optional<Split> split_;
  std::map<std::pair<Reduction, Term>, Term> kept_;
};

}  // namespace

void merge_passes(Graph& graph, const Machine& machine) {
  if (machine.target.cpu) return;
  for (const StageId id : std::vector(graph.order.begin(), graph.order.end())) {
    const Stage& stage = graph.stages[id];
    if (!stage.is_reduction() || stage.value->reduction != Reduction::Sum || stage.type != kFloat) continue;
    const bool is_long =
        are_constant(bounds_of(stage.value)) && typical_product(bounds_of(stage.value)) > kPartAcrossRows;
    if (is_long && has_whole_extents(stage.value) && !stage.value->has_loop) PassMerger(graph, id).merge();
  }
}

}  // namespace lanecast::schedule
