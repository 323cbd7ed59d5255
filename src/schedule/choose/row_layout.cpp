// The cost model for reductions and scans.

#include <algorithm>

#include "schedule/choose/layout_builder.h"
#include "schedule/graph/cost.h"
#include "schedule/terms/typical.h"
#include "support/fail.h"

namespace lanecast::schedule {
namespace {

/// Elements of a row that one GPU thread can hold.
constexpr int kMostHeld = 64;

class RowLayoutBuilder : LayoutBuilder {
 public:
  RowLayoutBuilder(Chooser& chooser, const Nest& nest, const Traffic& traffic, const Rows& rows,
                   const LengthClass& lengths)
      : LayoutBuilder(chooser, nest, traffic, lengths.role, rows.axes),
        rows_(rows),
        longest_(lengths.longest),
        length_(std::max(lengths.typical, rows.is_uniform ? 0 : typical_points(rows.spread))),
        points_(typical_points(rows.axes) * length_) {}

  NestLayout reduction() {
    if (chooser_.machine.plain) return plain();
    choose_unrolled();
    // Where all rows read the same elements, threads that walk them in step share each load.
    const bool is_all_pairs = traffic_.is_shared(rows_.along, rows_.axes) &&
                              points_ > 16 * traffic_.largest_along(rows_.along) && rows_.spread.empty() &&
                              items() >= 64;
    if (nest_.sliding && rows_.spread.empty()) {
      slide_window();
    } else if (nest_.in_blocks && !nest_.sliding && !is_all_pairs && runs_along_rows(traffic_, rows_)) {
      walk_blocks();
    } else if (is_all_pairs && !chooser_.machine.serial_threads()) {
      pair_all();
    } else if (is_all_pairs || !runs_along_rows(traffic_, rows_)) {
      walk_across();
    } else {
      choose_inner_lanes();
      if (!hold_rows()) walk_along();
    }
    return layout_;
  }

  NestLayout scan(bool across) {
    if (chooser_.machine.plain) return plain();
    // A few channels that alternate along the row are scanned side by side.
    const bool has_channels = across && !on_cpu_ && !is_large_ && loop_axes_.empty() && tiling_.axes.size() > 1 &&
                              constant_of(tiling_.axes.back()->extent).value_or(INT64_MAX) <= 4 &&
                              nest_.axes[nest_.axes.size() - 2] == rows_.along[0];
    if (has_channels) {
      tiling_.unrolled = {tiling_.axes.back()};
      tiling_.axes.pop_back();
    } else if (across && typical_points(rows_.axes) >= 16) {
      choose_outer_lanes(traffic_.natural_lanes(), false);
      loop_.unroll = choose("unroll", 8, powers(1, 16));
      const int team = team_down_columns();
      team > 1 ? choose_team(team, 2 * team, points_) : choose_slots(points_);
      layout_.adjacent = layout_.team == 1;
      loop_.is_consecutive = layout_.team > 1;
      return layout_;
    }
    if (rows_.is_uniform && std::ranges::all_of(loop_axes_, [&](Term axis) { return contains(rows_.axes, axis); }))
      loop_.lanes = choose_lanes(std::min(traffic_.natural_lanes(), 8), alignment_of(rows_.length));
    choose_team(power_at_least(chunks() / 4), usual_threads_, points_);
    loop_.unroll = choose("unroll", on_cpu_ ? 1 : has_channels ? 2 : 4, powers(1, 8));
    return layout_;
  }

 private:
  double chunks() const { return length_ / loop_.lanes; }
  int largest_team() const { return on_cpu_ ? usual_threads_ : std::min(chooser_.machine.most_threads(), 1024); }
  /// The team that few rows need if they are to keep the device busy.
  int busy_team() {
    return std::min(power_at_least(chunks()), power_at_most(chooser_.machine.full_load() / 4 / items()));
  }

  /// The team with which a scan's columns fill the device in one pass, and still take whole sectors; or else 1.
  int team_down_columns() {
    const int team = power_at_least(chooser_.machine.full_load() / 5 / items());
    const bool is_fixed = are_constant(extents_of(rows_.axes)) && rows_.is_uniform && loop_axes_.empty();
    return !on_cpu_ && is_fixed && !is_large_ && team * 16 <= usual_threads_ * tiling_.lanes && team <= 64 &&
                   length_ >= team * loop_.unroll
               ? team
               : 1;
  }

  /// Enough loads in flight to hide memory's latency.
  void choose_unroll(int lanes) {
    const int for_gpu = lanes > 1 ? 4 : 8;
    loop_.unroll = choose("unroll", is_large_ || on_cpu_ ? 1 : for_gpu, powers(1, 16));
  }

  /// As `choose_copies`, where the last axis has no lanes and so may be the one.
  void choose_row_copies(double work, int most) {
    tiling_.axes.push_back(terms_.axis("row", terms_.number(1)));
    choose_copies(work, most);
    if (!tiling_.down) tiling_.axes.pop_back();
  }

  /// Lanes run along a row unless they would start rows off their alignment, or loops within it differ between them.
  void choose_inner_lanes() {
    const auto is_inner = [&](Term axis) { return !contains(rows_.axes, axis); };
    if (rows_.length->reads_memory || std::any_of(loop_axes_.begin(), loop_axes_.end(), is_inner)) return;
    const int natural = traffic_.natural_lanes();
    if (rows_.along.empty() || traffic_.bytes_along(rows_.along.back(), true) == 0) return;
    std::int64_t alignment = alignment_of(rows_.along.size() > 1 ? rows_.along.back()->extent : rows_.length);
    const auto starts_aligned = [&](const Traffic::Access& access) {
      if (!traffic_.is_heavy(access) || !depends_on(access.offset, rows_.along.back())) return true;
      return alignment_of(terms_.substitute(access.offset, {{rows_.along.back(), terms_.number(0)}})) >= natural;
    };
    if (rows_.along.size() == 1 && typical(rows_.length) >= 4 * natural &&
        (chooser_.machine.serial_threads() ||
         std::all_of(traffic_.accesses().begin(), traffic_.accesses().end(), starts_aligned))) {
      alignment = std::max<std::int64_t>(alignment, natural);
    }
    loop_.lanes = choose_lanes(natural, alignment);
  }

  /// Lays out rows that are walked more than once so that they stay in registers, if they fit.
  bool hold_rows() {
    const int most_held = is_large_ ? loop_.lanes : kMostHeld / unrolled_;
    const bool is_bounded = constant_of(rows_.length) || longest_ > 0;
    if (!rows_.revisited || !is_bounded || on_cpu_ || length_ > largest_team() * most_held) return false;
    const int for_holding = power_at_least(length_ / std::min(loop_.lanes >= 4 ? 32 : 16, most_held));
    // Eight members read a whole cache line, and cost no barrier.
    choose_team(std::max({for_holding, std::min(power_at_least(chunks()), 8), busy_team()}), largest_team(), points_);
    loop_.unroll = 4;
    loop_.straight_steps = 2 * kMostHeld / loop_.lanes;
    if (length_ <= 2.0 * kMostHeld * layout_.team) loop_.longest = longest_;
    return true;
  }

  void walk_along() {
    choose_unroll(loop_.lanes);
    if (!rows_.revisited) choose_row_copies(points_ / loop_.lanes / 4, chooser_.machine.serial_threads() ? 4 : 1);
    // A row of dynamic length may be well short of its guess, and should still fill a round of the loop.
    const bool is_guessed = rows_.length->sizes_only && !constant_of(rows_.length) && !rows_.axes.empty();
    const int long_row_steps = is_guessed ? 8 : 2;
    const int steps = chunks() >= 1024 && loop_.lanes > 1 ? long_row_steps : std::max(loop_.unroll, 4);
    const int team = std::max({power_at_most(chunks() / steps), std::min(power_at_most(chunks()), 8), busy_team()});
    choose_team(std::min(team, rows_.revisited ? 1024 : 512), largest_team(), points_);
  }

  /// A block is work enough for one step. Neighbouring rows share the loads and conversions of what they all read.
  void walk_blocks() {
    loop_.unroll = choose("unroll", 1, powers(1, 4));
    loop_.straight_steps = 0;
    // Eight blocks at once take about 170 registers. With under four, the cache spends longer on what they share than
    // memory does on them.
    const auto reductions = static_cast<double>(find_all(terms_of(nest_.stores), Kind::Reduce).size());
    is_large_ = cost_of(terms_of(nest_.stores)) > reductions * kLargeBody;
    choose_row_copies(2 * points_, power_at_most(4 / reductions));
    // Smaller workgroups fill the registers better, and end closer together.
    usual_threads_ = std::min(usual_threads_, 128);
    const int for_load =
        std::clamp(power_at_most(chooser_.machine.full_load() / items()), std::min(32, usual_threads_), usual_threads_);
    choose_team(std::min(power_at_most(length_), for_load), largest_team(), points_);
  }

  /// Each thread takes neighbours along the whole window: the lanes of a vector, or else several vectors.
  void slide_window() {
    const bool slides_in_lanes = tiling_.axes.back() == nest_.sliding;
    choose_outer_lanes((slides_in_lanes ? 2 : 1) * traffic_.natural_lanes(), slides_in_lanes);
    if (!slides_in_lanes) choose_copies(points_ / std::min(length_, 2.0) / tiling_.lanes, 32 / tiling_.lanes);
    loop_.unroll = 1;
    loop_.straight_steps = 0;
    choose_slots(points_);
  }

  void walk_across() {
    layout_.adjacent = false;
    if (!tiling_.axes.empty()) {
      const auto contiguous = std::max_element(tiling_.axes.rbegin(), tiling_.axes.rend(), [&](Term a, Term b) {
        return traffic_.bytes_along(a, true) < traffic_.bytes_along(b, true);
      });
      std::rotate(contiguous.base() - 1, contiguous.base(), tiling_.axes.end());
    }
    const int natural = traffic_.natural_lanes();
    choose_outer_lanes(chooser_.machine.serial_threads() ? natural : std::min(natural, rows_.revisited ? 4 : 8), false);
    choose_unroll(tiling_.lanes);
    if (chooser_.machine.serial_threads()) {
      // A cache line from each of many rows defeats the prefetcher, so a thread takes several side by side.
      const int wanted = is_large_ || unrolled_ > 1 ? 1 : std::min(4, power_at_most(items()));
      tiling_.repeat = choose("repeat", wanted, powers(1, is_large_ ? 1 : 8));
      choose_slots(points_ * tiling_.repeat);
      return;
    }
    const int line = tiling_.lanes > 1 ? 32 : 64;
    // Segments lie far apart.
    const double neighbours =
        nest_.may_split || tiling_.axes.empty() ? items() : typical(tiling_.axes.back()->extent) / tiling_.lanes;
    const int side_by_side = std::min(power_at_least(neighbours), rows_.revisited ? 16 : line);
    const int for_load = power_at_least(chooser_.machine.full_load() / items());
    const int for_holding = rows_.revisited ? power_at_least(length_ * tiling_.lanes / 32) : 1;
    const int team =
        std::min({std::max(for_load, for_holding), power_at_most(length_ / 4), usual_threads_ / side_by_side});
    choose_team(team, usual_threads_, points_);
    if (rows_.revisited && !is_large_) loop_.straight_steps = kMostHeld / tiling_.lanes;
  }

  void pair_all() {
    layout_.adjacent = false;
    const bool is_light = cost_of(terms_of(nest_.stores)) < 48;
    if (is_light) choose_inner_lanes();
    loop_.unroll = choose("unroll", loop_.lanes > 1 || is_large_ ? 1 : 4, powers(1, 8));
    choose_row_copies(points_ / 64, on_cpu_ ? 1 : 4);
    const int for_load = power_at_least(chooser_.machine.full_load() / 2 / items());
    choose_team(std::min({for_load, power_at_most(length_ / 32), usual_threads_ / 32}), usual_threads_ / 8, points_);
  }

  const Rows& rows_;
  std::int64_t longest_;
  double length_;
  double points_;
};

}  // namespace

bool runs_along_rows(const Traffic& traffic, const Rows& rows) {
  double across = 0;
  for (Term axis : rows.axes) across = std::max(across, traffic.bytes_along(axis, true));
  double along = 0;
  for (Term axis : rows.along) along = std::max(along, traffic.bytes_along(axis, true));
  return along >= across || typical_points(rows.axes) <= 1;
}

std::vector<LengthClass> length_classes(Chooser& chooser, const Nest& nest, const Traffic& traffic, const Rows& rows) {
  Terms& terms = chooser.terms;
  const Term outer = nest.condition ? nest.condition : terms.truth(true);
  if (!rows.length->sizes_only || constant_of(rows.length) || !nest.may_split || chooser.target.cpu ||
      chooser.machine.plain || !runs_along_rows(traffic, rows) || rows.axes.empty() || !rows.is_uniform) {
    if (rows.expected) return {{outer, typical(rows.expected), 0, nest.role}};
    const bool is_segment = !rows.length->sizes_only && !rows.length->reads_memory && !nest.may_split;
    const double length = typical(is_segment ? terms.upper_bound(rows.length) : rows.length);
    return {{outer, is_segment && !constant_of(terms.upper_bound(rows.length)) ? std::max(length, 8192.0) : length, 0,
             nest.role}};
  }

  // Each class is another kernel, so only the variant for round sizes has many.
  const bool is_round = alignment_of(rows.length) > 1;
  std::vector<std::int64_t> limits = {128, 2048};
  if (rows.revisited && is_round) limits = {64, 256, 512, 1024, 2048, 4096, 8192, 16384};
  if (!chooser.graph.limits.assumptions().narrow) limits = {256};
  std::vector<LengthClass> classes;
  const std::string prefix = nest.role.empty() ? "" : nest.role + "_";
  std::int64_t shorter = 0;
  for (const std::int64_t limit : limits) {
    const Term fits =
        terms.both(terms.less(terms.number(shorter), rows.length), terms.less(rows.length, terms.number(limit + 1)));
    const double usual = static_cast<double>(limit) / (rows.revisited ? 1 : 4);
    classes.push_back(
        {terms.both(outer, fits), usual, rows.revisited ? limit : 0, fmt::format("{}to{}", prefix, limit), false});
    shorter = limit;
  }
  const Term is_empty = terms.less(rows.length, terms.number(1));
  const Term unserved = terms.both(outer, terms.either(is_empty, terms.less(terms.number(shorter), rows.length)));
  classes.push_back({unserved, 4.0 * static_cast<double>(shorter), 0, prefix + "long"});
  return classes;
}

NestLayout lay_out_rows(Chooser& chooser, const Nest& nest, const Traffic& traffic, const Rows& rows,
                        const LengthClass& lengths) {
  return RowLayoutBuilder(chooser, nest, traffic, rows, lengths).reduction();
}

NestLayout lay_out_scan(Chooser& chooser, const Nest& nest, const Traffic& traffic, const Rows& rows,
                        const LengthClass& lengths, bool across) {
  return RowLayoutBuilder(chooser, nest, traffic, rows, lengths).scan(across);
}

}  // namespace lanecast::schedule
