#include "schedule/graph/bands.h"

#include <algorithm>

#include "schedule/graph/cost.h"
#include "schedule/graph/profile.h"
#include "schedule/terms/typical.h"

namespace lanecast::schedule {
namespace {

constexpr double kLeastColumns = 16;
/// What a workgroup's registers hold: the running results, and a row.
constexpr double kMostWords = 24576;
constexpr double kLeastRowsForUnit = 8;
/// Of all that a row's point computes. Beyond it, arithmetic needs more threads than a band's registers allow.
constexpr double kMostBandCost = 160;
constexpr std::size_t kFarthestMove = 6;

class BandFinder {
 public:
  BandFinder(Graph& graph, const Group& first)
      : graph_(graph), terms_(graph.terms), first_(first), reductions_(find_all(terms_of(first.writes), Kind::Reduce)) {
    for (Term read : first.reads()) walked_.push_back(read);
    for (const Write& write : first.writes) {
      walked_.push_back(terms_.read(write.stage, graph.stages[write.stage].type, write.subscripts));
      written_[walked_.back()] = write.value;
    }
  }

  bool add(Term reduce) {
    if (is_arg(reduce->reduction) || !has_whole_extents(reduce) || reduce->operands[0]->has_reduction) return false;
    const std::vector<Term> axes = joined(reduce->bound, reduce->axes);
    for (Term read : find_all(reduce->operands[0], Kind::Read)) {
      if (read->operands.size() != axes.size() ||
          !is_one_to_one(read->operands, graph_.stages[read->ref].shape, axes) || !is_subset(axes, read->operands))
        continue;
      for (Term own : walked_) {
        if (own->ref == read->ref && (band_ || start(own, reduce)) && add(reduce, read, own)) return true;
      }
    }
    return false;
  }

  std::optional<Band> band() const { return band_; }

 private:
  /// The rows are the axes that the first group's reductions keep, or else those that `reduce` runs over.
  bool start(Term own, Term reduce) {
    const std::vector<Term>& at = own->operands;
    const std::size_t count =
        reductions_.empty() ? std::min(reduce->bound.size(), at.size() - 1) : reductions_[0]->axes.size();
    if (count == 0 || count >= at.size()) return false;
    const auto middle = at.begin() + static_cast<std::ptrdiff_t>(count);
    Band band = {{at.begin(), middle}, {middle, at.end()}};
    const std::vector<Term>& shape = graph_.stages[own->ref].shape;
    if (first_.axes.size() == count) {
      for (std::size_t n = count; n < at.size(); ++n) band.columns[n - count] = terms_.axis("column", shape[n]);
    }
    const std::vector<Term> axes = joined(band.rows, band.columns);
    const auto is_along_row = [&](Term other) {
      return is_subset(other->axes, band.rows) && is_subset(band.rows, other->axes) &&
             terms_.product(bounds_of(other)) == terms_.points(band.columns);
    };
    if (!is_one_to_one(axes, shape, first_.axes.size() == count ? joined(first_.axes, band.columns) : first_.axes) ||
        !is_subset(first_.axes, axes) ||
        !std::ranges::all_of(axes, [](Term axis) { return axis->kind == Kind::Axis; }) ||
        !std::ranges::all_of(reductions_, is_along_row))
      return false;
    band_ = std::move(band);
    return true;
  }

  bool add(Term reduce, Term read, Term own) {
    const std::vector<Term> axes = joined(band_->rows, band_->columns);
    const std::span<const Term> rows =
        std::span(read->operands).first(std::min(band_->rows.size(), read->operands.size()));
    if (extents_of(read->operands) != extents_of(axes) || !is_subset(rows, reduce->bound) ||
        !std::ranges::equal(band_->rows, std::span(own->operands).first(rows.size())))
      return false;
    TermMap same;
    for (std::size_t n = 0; n < axes.size(); ++n) same[read->operands[n]] = axes[n];
    const Term body = terms_.substitute(reduce->operands[0], same);
    // What the first group stores is at hand only at the point that makes it.
    const auto is_elsewhere = [&](Term other) {
      return !written_.contains(other) && std::ranges::count(first_.writes, other->ref, &Write::stage) > 0;
    };
    if (std::ranges::any_of(find_all(body, Kind::Read), is_elsewhere)) return false;
    band_->totals.push_back(
        {reduce, {read->operands.begin() + std::ssize(rows), read->operands.end()}, terms_.replace(body, written_)});
    return true;
  }

  Graph& graph_;
  Terms& terms_;
  const Group& first_;
  std::vector<Term> reductions_;
  std::vector<Term> walked_;
  TermMap written_;
  std::optional<Band> band_;
};

bool band_pays(const Machine& machine, const Group& first, const Band& band) {
  std::vector<Term> roots = terms_of(first.writes);
  double words = 1;
  for (const Band::Total& total : band.totals) {
    roots.push_back(total.body);
    words += size_of(total.body->type) > 4 ? 2 : 1;
  }
  const double columns = typical_points(band.columns);
  return are_constant(extents_of(band.columns)) && columns >= kLeastColumns && columns * words <= kMostWords &&
         typical_points(band.rows) >= kLeastRowsForUnit * machine.target.compute_units &&
         typical_points(band.rows) * columns >= 4 * machine.full_load() && cost_of(roots) <= kMostBandCost;
}

bool reads_from(const Group& group, const Group& earlier) {
  return std::ranges::any_of(
      group.reads(), [&](Term read) { return std::ranges::count(earlier.writes, read->ref, &Write::stage) > 0; });
}

bool can_swap(const Graph& graph, const Group& earlier, const Group& later) {
  const auto shares_buffer = [&](const Write& write) {
    return std::ranges::any_of(
        later.writes, [&](const Write& other) { return graph.owner_of(other.stage) == graph.owner_of(write.stage); });
  };
  return earlier.step_loop == later.step_loop && earlier.guard == later.guard && !earlier.loop && !later.loop &&
         !reads_from(later, earlier) && !overwrites(graph, later, earlier) && !overwrites(graph, earlier, later) &&
         std::ranges::none_of(earlier.writes, shares_buffer);
}

/// Moves the group at `other` behind the band from `first` up to `end`, if it fits there.
bool join_band(Graph& graph, const Machine& machine, std::vector<Group>& groups, std::size_t first, std::size_t end,
               std::size_t other) {
  const Group& group = groups[other];
  if (group.is_in_band || (other + 1 < groups.size() && groups[other + 1].is_in_band) ||
      std::ranges::none_of(terms_of(group.writes), &TermNode::has_reduction))
    return false;
  const auto at = [&](std::size_t n) { return groups.begin() + static_cast<std::ptrdiff_t>(n); };
  std::vector<Group> members(at(first), at(end));
  members.push_back(group);
  if (!find_band(graph, machine, members)) return false;
  if (other < first
          ? !std::all_of(at(other + 1), at(end), [&](const Group& later) { return can_swap(graph, group, later); })
          : !std::all_of(at(end), at(other), [&](const Group& earlier) { return can_swap(graph, earlier, group); }))
    return false;
  groups[other].is_in_band = true;
  if (other < first) {
    std::rotate(at(other), at(other + 1), at(end));
  } else {
    std::rotate(at(end), at(other), at(other + 1));
  }
  return true;
}

}  // namespace

std::optional<Band> find_band(Graph& graph, const Machine& machine, std::span<const Group> groups) {
  BandFinder finder(graph, groups[0]);
  for (const Group& group : groups.subspan(1)) {
    if (!is_plain_nest(graph, group) || group.step_loop != groups[0].step_loop || group.guard != groups[0].guard)
      return std::nullopt;
    for (Term reduce : find_all(terms_of(group.writes), Kind::Reduce)) {
      const auto is_later = [&](const Group& other) { return reads_from({.writes = {{0, {}, reduce}}}, other); };
      if (std::ranges::any_of(groups.subspan(1), is_later) || !finder.add(reduce)) return std::nullopt;
    }
  }
  std::optional<Band> band = finder.band();
  if (!band || !band_pays(machine, groups[0], *band) || !graph.limits.assume_positive(graph.terms.points(band->rows)))
    return std::nullopt;
  return band;
}

void form_bands(Graph& graph, const Machine& machine, std::vector<Group>& groups) {
  if (machine.plain || machine.target.cpu) return;
  for (std::size_t first = 0, end = 1; first < groups.size(); first = end++) {
    if (groups[first].is_in_band || !is_plain_nest(graph, groups[first])) continue;
    for (std::size_t other = first; other-- > 0 && other + kFarthestMove >= first;) {
      if (join_band(graph, machine, groups, first, end, other)) --first;
    }
    for (std::size_t other = end; other < std::min(groups.size(), end + kFarthestMove); ++other) {
      if (join_band(graph, machine, groups, first, end, other)) ++end;
    }
  }
}

}  // namespace lanecast::schedule
