#include "schedule/graph/cost.h"

#include <algorithm>
#include <unordered_set>

#include "schedule/terms/typical.h"

namespace lanecast::schedule {
namespace {

class WorkCounter {
 public:
  WorkCounter(Terms& terms, const Loops& loops) : terms_(terms), shared_(loops.shared) {
    levels_.push_back({0, loops.outer, points_of(loops.outer)});
    levels_.push_back({0, loops.inner, terms.mul(levels_[0].points, points_of(loops.inner))});
    operations_.add(terms.mul(levels_[1].points, points_of(shared_)), 1);
  }

  void add(Term term, std::size_t level = 1) {
    while (level > 0 && !depends_on(term, levels_[level].axes)) level = levels_[level].outer;
    if (term->operands.empty() || !levels_[level].counted.insert(term).second) return;
    Term times = levels_[level].points;
    if (term->kind == Kind::Reduce) {
      times = typical_product(bounds_of(term)) == 0 ? terms_.number(0) : terms_.mul(times, points_of(term->bound));
      levels_.push_back({level, term->bound, times});
      level = levels_.size() - 1;
    }
    if (term->kind == Kind::Loop) {
      times = terms_.mul(times, most_steps(LoopTerm{term}.count()));
      levels_.push_back({level, term->bound, times});
      level = levels_.size() - 1;
    }
    if (!shared_.empty()) times = terms_.mul(times, points_of(followed_by(term, shared_)));
    const bool is_arithmetic =
        term->kind == Kind::Apply && term->op != Op::Cast && (term->reads_memory || is_float(term->type));
    if (is_arithmetic || term->kind == Kind::Reduce || term->kind == Kind::Scan || term->kind == Kind::Loop)
      operations_.add(times, 1);
    instructions_ += own_cost(term) * typical(times);
    for (Term operand : term->operands) add(operand, level);
  }

  Work total() { return {terms_.sum(operations_), instructions_}; }

 private:
  struct Level {
    std::size_t outer = 0;
    std::vector<Term> axes;
    Term points = nullptr;
    std::unordered_set<Term> counted = {};
  };

  /// Longer loops have been cut into stretches, unless they lie in others. There such a bound says nothing.
  Term most_steps(Term count) const {
    if (count->sizes_only) return terms_.max(count, terms_.number(0));
    return terms_.number(count->high <= 1 << 24 ? std::max(static_cast<std::int64_t>(count->high), std::int64_t{0})
                                                : 256);
  }

  /// A loop whose extent comes from data has a bound that says nothing of its length.
  Term points_of(std::span<const Term> axes) const {
    Term points = terms_.number(1);
    for (Term axis : axes) {
      const bool is_known = axis->extent && !axis->is_bounded_by_data;
      points = is_known ? terms_.mul(points, axis->extent)
                        : terms_.mul(points, static_cast<std::int64_t>(kTypicalVaryingExtent));
    }
    return points;
  }

  Terms& terms_;
  const std::vector<Term>& shared_;
  std::deque<Level> levels_;
  Sum operations_;
  double instructions_ = 0;
};

/// A window of several axes, along the first of which all that it reads slides.
bool is_box_window(Term reduce) {
  const std::vector<Term> reads = find_all(reduce, Kind::Read);
  const auto slides = [&](Term at) { return depends_on(at, reduce->bound[0]) && depends_on(at, reduce->axes); };
  return reduce->bound.size() > 1 && !reads.empty() && std::ranges::all_of(reads, [&](Term read) {
           return !depends_on(read, reduce->bound[0]) || std::ranges::any_of(read->operands, slides);
         });
}

}  // namespace

double own_cost(Term term) {
  using enum Op;
  if (term->kind == Kind::Linear) return static_cast<double>(term->operands.size()) / 2;
  if (term->kind != Kind::Apply) return term->operands.empty() ? 0 : 1;
  // clang-format off
  switch (term->op) {
    case Cast: case Bitcast: return 0.5;
    case Div: case Sqrt: case Rsqrt: case Exp: case Exp2: return 4;
    case FloorDiv: case Mod: return term->operands[1]->kind == Kind::Constant ? 3 : 16;
    case Tanh: case Sigmoid: return 8;
    case Expm1: case Log: case Log2: case Log1p: case Sin: case Cos: case Tan: case Asin: case Acos: case Atan:
    case Atan2: case Erf: case Pow: return 24;
    default: return 1;
  }
  // clang-format on
}

double cost_of(std::span<const Term> roots) {
  double total = 0;
  walk(roots, [&](Term term) {
    total += own_cost(term);
    return true;
  });
  return total;
}

double element_cost(Term value) {
  double cost = 0;
  walk({&value, 1}, [&](Term term) {
    if ((term->type == ScalarType::I64 || term->type == ScalarType::Bool) && !term->reads_memory) return false;
    cost += own_cost(term);
    return true;
  });
  return cost;
}

double bytes_read(const Graph& graph, Term term) {
  double bytes = 0;
  for (Term read : find_all(term, Kind::Read)) {
    const double points = std::min(typical_points(read->axes), typical_product(graph.stages[read->ref].shape));
    bytes += points * static_cast<double>(size_of(read->type));
  }
  return bytes;
}

Work work_of(Terms& terms, const Loops& loops, std::span<const Term> roots) {
  WorkCounter counter(terms, loops);
  for (Term root : roots) counter.add(root);
  return counter.total();
}

bool suits_unrolling(Term reduce, double most_steps) {
  constexpr double kMostTerms = 2048;
  const std::span<const Term> extents = bounds_of(reduce);
  if (is_arg(reduce->reduction) || !are_constant(extents) || reduce->has_scan) return false;
  const double steps = typical_product(extents);
  if (steps > most_steps) return false;
  double size = 0;
  walk({&reduce->operands[0], 1}, [&](Term term) {
    if (!depends_on(term, reduce->bound)) return false;
    size += steps;
    return size <= kMostTerms;
  });
  return size <= kMostTerms || steps == 1;
}

Term unroll(Terms& terms, Term reduce) {
  const std::span<const Term> extents = bounds_of(reduce);
  const std::int64_t steps = *constant_of(terms.product(extents));
  if (is_box_window(reduce)) {
    // Neighbouring points then share each row's result.
    const Term row =
        terms.reduce(reduce->reduction, reduce->operands[0], {reduce->bound.begin() + 1, reduce->bound.end()},
                     {extents.begin() + 1, extents.end()});
    const Term rows = terms.reduce(reduce->reduction, row->kind == Kind::Reduce ? unroll(terms, row) : row,
                                   {reduce->bound[0]}, {extents[0]});
    return rows->kind == Kind::Reduce ? unroll(terms, rows) : rows;
  }
  Term total = nullptr;
  for (std::int64_t step = 0; step < steps; ++step) {
    const Term next =
        terms.substitute(reduce->operands[0], terms.positions_at(terms.number(step), reduce->bound, extents));
    total = total ? terms.combine(reduce->reduction, total, next) : next;
  }
  return total;
}

}  // namespace lanecast::schedule
