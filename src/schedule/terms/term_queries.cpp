#include <algorithm>
#include <bit>
#include <memory_resource>

#include "schedule/terms/term.h"

namespace lanecast::schedule {
namespace {

constexpr std::int64_t kMostAlignment = std::int64_t{1} << 30;

std::int64_t alignment_of_number(std::int64_t value) {
  return std::int64_t{1} << std::countr_zero(static_cast<std::uint64_t>(value | kMostAlignment));
}

void walk_from(Term term, const std::function<bool(Term)>& visit, std::pmr::unordered_set<Term>& seen) {
  if (!seen.insert(term).second || !visit(term)) return;
  for (Term operand : term->operands) walk_from(operand, visit, seen);
}

std::int64_t alignment_within(Term term, int depth) {
  if (term->kind == Kind::Constant) return alignment_of_number(static_cast<std::int64_t>(term->bits));
  if (depth == 0) return 1;
  if (is_op(term, Op::Min) || is_op(term, Op::Max)) {
    return std::min(alignment_within(term->operands[0], depth - 1), alignment_within(term->operands[1], depth - 1));
  }
  if (term->kind != Kind::Linear) return 1;
  std::int64_t alignment = alignment_of_number(static_cast<std::int64_t>(term->bits));
  for (std::size_t n = 0; n < term->operands.size(); ++n) {
    const std::int64_t part = alignment_of_number(term->factors[n]) * alignment_within(term->operands[n], depth - 1);
    alignment = std::min(alignment, part);
  }
  return alignment;
}

/// How many waves must run before `term` has a value.
int sort_into_waves(Term term, const std::function<bool(Term)>& is_candidate, std::unordered_map<Term, int>& depths,
                    std::vector<std::vector<Term>>& waves) {
  if (!term->has_reduction) return 0;
  if (const auto known = depths.find(term); known != depths.end()) return known->second;
  int depth = 0;
  for (Term operand : term->operands) depth = std::max(depth, sort_into_waves(operand, is_candidate, depths, waves));
  if (term->kind == Kind::Reduce && is_candidate(term)) {
    if (std::ssize(waves) <= depth) waves.resize(depth + 1);
    waves[depth++].push_back(term);
  }
  return depths[term] = depth;
}

}  // namespace

std::optional<std::int64_t> constant_of(Term term) {
  if (term->kind != Kind::Constant || is_float(term->type)) return std::nullopt;
  return static_cast<std::int64_t>(term->low);
}

bool are_constant(std::span<const Term> terms) {
  return std::all_of(terms.begin(), terms.end(), [](Term term) { return term->kind == Kind::Constant; });
}

bool contains(std::span<const Term> terms, Term term) {
  return std::find(terms.begin(), terms.end(), term) != terms.end();
}

bool depends_on(Term term, Term axis) { return contains(term->axes, axis); }

bool depends_on(Term term, std::span<const Term> axes) {
  return std::any_of(axes.begin(), axes.end(), [&](Term axis) { return depends_on(term, axis); });
}

bool holds(Term term, Term part) {
  bool found = false;
  walk({&term, 1}, [&](Term next) { return !(found |= next == part) && (next->reads_memory || !part->reads_memory); });
  return found;
}

bool is_subset(std::span<const Term> some, std::span<const Term> all) {
  return std::all_of(some.begin(), some.end(), [&](Term term) { return contains(all, term); });
}

std::vector<Term> joined(std::vector<Term> first, const std::vector<Term>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::vector<Term> followed_by(Term term, std::vector<Term> axes) {
  std::erase_if(axes, [&](Term axis) { return !depends_on(term, axis); });
  return axes;
}

std::vector<Term> in_subscript_order(std::vector<Term> axes, Term term) {
  std::vector<Term> reads = axes.size() > 1 ? find_all(term, Kind::Read) : std::vector<Term>();
  std::ranges::stable_sort(reads, {}, &TermNode::ref);
  std::vector<Term> named;
  for (Term read : reads) {
    for (Term subscript : read->operands) named.insert(named.end(), subscript->axes.begin(), subscript->axes.end());
  }
  std::ranges::stable_sort(axes, {}, [&](Term axis) { return std::ranges::find(named, axis); });
  return axes;
}

bool divides_axis(std::span<const Term> roots, Term axis) {
  bool found = false;
  walk(roots, [&](Term term) {
    found |= (is_op(term, Op::FloorDiv) || is_op(term, Op::Mod)) && depends_on(term, axis);
    return !found && depends_on(term, axis);
  });
  return found;
}

bool has_whole_extents(Term reduce) { return std::ranges::equal(bounds_of(reduce), extents_of(reduce->bound)); }

Term lane_of(Term term) {
  const auto found = std::find_if(term->axes.begin(), term->axes.end(), [](Term axis) { return axis->is_lane; });
  return found == term->axes.end() ? nullptr : *found;
}

std::int64_t alignment_of(Term term) { return alignment_within(term, 4); }

std::optional<std::int64_t> stride_of(Term term, Term axis) {
  std::int64_t stride = 0;
  for (const auto& [atom, factor] : Sum(term).parts) {
    if (atom == axis) {
      stride = factor;
    } else if (depends_on(atom, axis)) {
      return std::nullopt;
    }
  }
  return stride;
}

std::vector<Term> extents_of(std::span<const Term> axes) {
  std::vector<Term> extents;
  for (Term axis : axes) extents.push_back(axis->extent);
  return extents;
}

std::vector<Term> atoms_of(Term part) { return part->kind == Kind::Product ? part->operands : std::vector{part}; }

void walk(std::span<const Term> roots, const std::function<bool(Term)>& visit) {
  // Freed one by one, a long program's entries would scatter all that is allocated after them.
  std::pmr::monotonic_buffer_resource arena;
  std::pmr::unordered_set<Term> seen(&arena);
  for (Term root : roots) walk_from(root, visit, seen);
}

std::vector<Term> find_all(std::span<const Term> roots, Kind kind) {
  std::vector<Term> found;
  walk(roots, [&](Term term) {
    if (term->kind == kind) found.push_back(term);
    return true;
  });
  return found;
}

std::vector<std::vector<Term>> reduction_waves(std::span<const Term> roots,
                                               const std::function<bool(Term)>& is_candidate) {
  std::unordered_map<Term, int> depths;
  std::vector<std::vector<Term>> waves;
  for (Term root : roots) sort_into_waves(root, is_candidate, depths, waves);
  return waves;
}

}  // namespace lanecast::schedule
