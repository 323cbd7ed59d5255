#include "schedule/nest_shape.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "schedule/estimate.h"
#include "support/fail.h"

namespace lanecast::schedule {
namespace {

/// Elements of a row that one GPU thread can hold.
constexpr int kMostHeld = 64;
/// A CPU thread's share of the work, in points: enough to hide the cost of starting it.
constexpr double kSerialShare = 16384;

int power_at_least(double value) {
  return static_cast<int>(std::bit_ceil(static_cast<unsigned>(std::clamp(std::ceil(value), 1.0, 1e9))));
}
int power_at_most(double value) {
  return static_cast<int>(std::bit_floor(static_cast<unsigned>(std::clamp(value, 1.0, 1e9))));
}

std::vector<std::int64_t> powers(int least, int most) {
  std::vector<std::int64_t> values;
  for (std::int64_t value = least; value <= most; value *= 2) values.push_back(value);
  return values;
}

/// Threads that keep the whole device busy.
double full_load(const Planner& planner) {
  return planner.target().compute_units * (planner.serial_threads() ? 8.0 : planner.target().cpu ? 256.0 : 2048.0);
}

bool runs_along_rows(const Traffic& traffic, const Rows& rows) {
  double across = 0;
  for (Term axis : rows.axes) across = std::max(across, traffic.bytes_along(axis, true));
  double along = 0;
  for (Term axis : rows.along) along = std::max(along, traffic.bytes_along(axis, true));
  return along >= across || typical_points(rows.axes) <= 1;
}

class Shaper {
 public:
  Shaper(Planner& planner, const Nest& nest, const Traffic& traffic, const std::string& role)
      : planner_(planner),
        terms_(planner.terms()),
        nest_(nest),
        traffic_(traffic),
        role_(role.empty() ? "" : role + "."),
        most_threads_(planner.most_threads()),
        usual_threads_(std::min(planner.target().cpu ? 64 : 256, most_threads_)) {
    for (Term reduce : find_all(terms_of(nest.stores), Kind::Reduce)) {
      has_loops_ = true;
      for (Term extent : bounds_of(reduce))
        loop_axes_.insert(loop_axes_.end(), extent->axes.begin(), extent->axes.end());
    }
    is_large_ = cost_of(terms_of(nest.stores)) > 600;
  }

  NestShape map() {
    tiling_.axes = nest_.axes;
    if (planner_.plain()) return plain();
    const double points = typical_points(nest_.axes);
    choose_unrolled();
    if (!choose_transposition()) {
      choose_outer_lanes(traffic_.natural_lanes(), !has_loops_);
      choose_copies(points / tiling_.lanes, planner_.serial_threads() ? 4 : std::max(8 / tiling_.lanes, 2));
    }
    choose_slots(points);
    if (tiling_.width == 0 && !planner_.target().cpu && !has_loops_ && !is_large_) {
      // Memory runs at full speed only with about 16 bytes in flight for each thread.
      const double in_flight = std::max(traffic_.bytes_per_point(), 2) * points / std::max(items(), 1.0);
      const int wanted = std::min(power_at_least((tiling_.lanes > 1 ? 16 : 32) / in_flight), 8);
      tiling_.repeat = choose("repeat", std::min(wanted, power_at_most(items() / full_load(planner_))), powers(1, 8));
    }
    return shape_;
  }

  NestShape rows(const Rows& rows, const LengthClass& lengths) {
    tiling_.axes = rows.axes;
    if (planner_.plain()) return plain();
    choose_unrolled();
    const double work = typical_points(rows.axes) * lengths.typical;
    // Where all rows read the same elements, threads that walk them in step share each load.
    const bool is_all_pairs = work > 16 * traffic_.largest_along(rows.along) && rows.spread.empty() && items() >= 64;
    if (is_all_pairs && !planner_.serial_threads()) {
      pair_all(rows, lengths);
    } else if (!is_all_pairs && runs_along_rows(traffic_, rows)) {
      walk_along(rows, lengths);
    } else {
      walk_across(rows, lengths);
    }
    return shape_;
  }

  NestShape scan(const Rows& rows, const LengthClass& lengths) {
    tiling_.axes = rows.axes;
    if (planner_.plain()) return plain();
    if (rows.along.front() != nest_.axes.back() && typical_points(rows.axes) >= 16) {
      choose_outer_lanes(traffic_.natural_lanes(), false);
      gait_.unroll = choose("unroll", 8, powers(1, 16));
      choose_slots(typical_points(nest_.axes));
      return shape_;
    }
    gait_.lanes = choose_lanes(std::min(traffic_.natural_lanes(), 8), alignment_of(rows.length));
    gait_.longest = lengths.longest;
    const double chunks = lengths.typical / gait_.lanes;
    choose_team(power_at_least(chunks / 4), usual_threads_, typical_points(nest_.axes));
    gait_.unroll = choose("unroll", planner_.target().cpu ? 1 : 4, powers(1, 8));
    return shape_;
  }

 private:
  int choose(const std::string& knob, int preferred, std::vector<std::int64_t> values) {
    return static_cast<int>(planner_.choose(role_ + knob, preferred, std::move(values)));
  }

  double items() { return typical(item_count(terms_, tiling_)); }

  NestShape plain() {
    tiling_.slots = std::min(64, most_threads_);
    gait_.straight_steps = 0;
    return shape_;
  }

  int choose_lanes(int natural, std::int64_t alignment) {
    const int most = static_cast<int>(std::min<std::int64_t>(alignment, 16));
    return choose("lanes", std::min(natural, most), powers(1, std::min(4 * natural, most)));
  }

  /// A short axis is unrolled if its points share work, or if it is the last and too short for a vector.
  void choose_unrolled() {
    std::int64_t copies = 1;
    for (std::size_t n = tiling_.axes.size(); n-- > 0 && !is_large_;) {
      const Term axis = tiling_.axes[n];
      const std::int64_t extent = constant_of(axis->extent).value_or(INT32_MAX);
      if (copies * extent > 16 || contains(loop_axes_, axis) || tiling_.axes.size() == 1) continue;
      const auto [fraction, instructions] = traffic_.shared_work_along(axis);
      const bool shares_work = fraction >= 0.3 && instructions >= 8;
      const bool is_stub = n + 1 == tiling_.axes.size() && extent < 8 && extent % 4 != 0 &&
                           traffic_.gathers_if_flattened(tiling_.axes, 4) > 0;
      if (!shares_work && !is_stub) continue;
      copies *= extent;
      tiling_.unrolled.insert(tiling_.unrolled.begin(), axis);
      tiling_.axes.erase(tiling_.axes.begin() + static_cast<std::ptrdiff_t>(n));
    }
    unrolled_ = static_cast<int>(copies);
  }

  void choose_outer_lanes(int natural, bool may_cross_rows) {
    if (tiling_.axes.empty() || contains(loop_axes_, tiling_.axes.back())) return;
    if (!planner_.serial_threads())
      natural = std::min(natural, std::max(power_at_most((is_large_ ? 4.0 : 32.0) / unrolled_), 1));
    std::int64_t alignment = alignment_of(tiling_.axes.back()->extent);
    if (may_cross_rows && alignment < natural && traffic_.gathers_if_flattened(tiling_.axes, natural) <= 2 &&
        typical_points(tiling_.axes) >= 4 * natural) {
      alignment = natural;
    }
    tiling_.lanes = choose_lanes(natural, alignment);
  }

  /// Where reads run along one axis and writes along another, a thread turns a small square in registers, and the
  /// workgroup's rectangle makes both sides whole cache lines.
  bool choose_transposition() {
    if (tiling_.axes.size() < 2 || has_loops_) return false;
    const Term last = tiling_.axes.back();
    for (std::size_t n = tiling_.axes.size() - 1; n-- > 0;) {
      const Term axis = tiling_.axes[n];
      const auto is_turned = [&](const Traffic::Stream& stream) {
        const std::optional<std::int64_t> across = stride_of(stream.offset, last);
        return stream.load && traffic_.is_heavy(stream) && !stream.offset->reads_memory &&
               stride_of(stream.offset, axis) == 1 && (!across || std::abs(*across) > 4);
      };
      if (std::none_of(traffic_.streams().begin(), traffic_.streams().end(), is_turned) || typical(axis->extent) < 4)
        continue;
      const int natural = std::min(traffic_.natural_lanes(), 8);
      tiling_.down = n;
      // On a GPU, narrow stores from many threads fill whole lines sooner than wide ones from few.
      tiling_.lanes = choose_lanes(planner_.target().cpu ? natural : natural == 8 ? 4 : 1, alignment_of(last->extent));
      tiling_.copies = choose("copies", std::min(natural, power_at_most(typical(axis->extent))), powers(1, 16));
      tiling_.slots = planner_.serial_threads() ? 64 : usual_threads_;
      const int tallest = power_at_most(typical(axis->extent) / tiling_.copies);
      const int width = std::max(tiling_.lanes >= 4                ? 8
                                 : alignment_of(last->extent) >= 4 ? 16
                                                                   : 32,
                                 tiling_.slots / tallest);
      tiling_.width = choose("width", std::min(width, tiling_.slots), powers(2, tiling_.slots / 2));
      return true;
    }
    return false;
  }

  /// A thread takes neighbours along the axis where they share the most loads, if there is work to spare.
  void choose_copies(double work, int most) {
    if (tiling_.axes.size() < 2 || is_large_ ||
        !is_constant(terms_.mod(tiling_.axes.back()->extent, terms_.number(tiling_.lanes)), 0))
      return;
    double best = 0.24;
    for (std::size_t n = tiling_.axes.size() - 1; n-- > 0 && n + 4 >= tiling_.axes.size();) {
      if (contains(loop_axes_, tiling_.axes[n]) || typical(tiling_.axes[n]->extent) < 4) continue;
      if (const double saving = traffic_.saving_along(tiling_.axes[n], 4); saving > best) {
        best = saving;
        tiling_.down = n;
      }
    }
    if (!tiling_.down) return;
    const int wanted = std::min({most, power_at_most(work / full_load(planner_)), power_at_most(8.0 / unrolled_)});
    tiling_.copies = choose("copies", wanted, powers(1, 8));
    if (tiling_.copies == 1) tiling_.down.reset();
  }

  /// The same for reductions, whose last row axis has no lanes and so may be the one.
  void choose_row_copies(double work, int most) {
    tiling_.axes.push_back(terms_.axis("row", terms_.number(1)));
    choose_copies(work, most);
    if (!tiling_.down) tiling_.axes.pop_back();
  }

  /// `points` is the nest's work, and there are no teams.
  void choose_slots(double points) {
    if (tiling_.width > 0) return;
    if (planner_.serial_threads()) {
      const double per_item = std::max(points / std::max(items(), 1.0), 1.0);
      tiling_.rounds = choose("rounds", power_at_most(std::min(kSerialShare / per_item, items() / full_load(planner_))),
                              powers(1, 4096));
      return;
    }
    const int fitting = std::clamp(power_at_least(items() / planner_.target().compute_units),
                                   std::min(32, usual_threads_), usual_threads_);
    tiling_.slots = choose("threads", fitting, powers(32, std::min(most_threads_, 512)));
  }

  void choose_team(int wanted, int most, double points) {
    if (!planner_.serial_threads()) shape_.team = choose("team", std::clamp(wanted, 1, most), powers(1, most));
    if (shape_.team == 1) {
      choose_slots(points);
      return;
    }
    const int useful =
        std::clamp(power_at_least(items()) * shape_.team, shape_.team, std::max(usual_threads_, shape_.team));
    const int threads = choose("threads", useful, powers(shape_.team, std::min(most_threads_, 512)));
    tiling_.slots = threads / shape_.team;
  }

  /// Lanes run along a row unless they would start rows off their alignment, or loops within it differ between them.
  void choose_inner_lanes(const Rows& rows) {
    const auto is_inner = [&](Term axis) { return !contains(rows.axes, axis); };
    if (rows.length->reads_memory || std::any_of(loop_axes_.begin(), loop_axes_.end(), is_inner)) return;
    const int natural = traffic_.natural_lanes();
    if (rows.along.empty() || traffic_.bytes_along(rows.along.back(), true) == 0) return;
    std::int64_t alignment = alignment_of(rows.along.size() > 1 ? rows.along.back()->extent : rows.length);
    const auto starts_aligned = [&](const Traffic::Stream& stream) {
      if (!traffic_.is_heavy(stream) || !depends_on(stream.offset, rows.along.back())) return true;
      return alignment_of(terms_.substitute(stream.offset, {{rows.along.back(), terms_.number(0)}})) >= natural;
    };
    if (rows.along.size() == 1 && typical(rows.length) >= 4 * natural &&
        (planner_.serial_threads() ||
         std::all_of(traffic_.streams().begin(), traffic_.streams().end(), starts_aligned))) {
      alignment = std::max<std::int64_t>(alignment, natural);
    }
    gait_.lanes = choose_lanes(natural, alignment);
  }

  void walk_along(const Rows& rows, const LengthClass& lengths) {
    choose_inner_lanes(rows);
    const double points = typical_points(rows.axes) * lengths.typical;
    const double chunks = lengths.typical / gait_.lanes;
    gait_.unroll = choose("unroll", is_large_ || planner_.target().cpu ? 1 : gait_.lanes > 1 ? 4 : 8, powers(1, 16));
    const int most_held = is_large_ ? gait_.lanes : kMostHeld / unrolled_;
    const int most_team = planner_.target().cpu ? usual_threads_ : std::min(most_threads_, 1024);
    const bool is_bounded = constant_of(rows.length) || lengths.longest > 0;
    if (rows.revisited && is_bounded && !planner_.target().cpu && lengths.typical <= most_team * most_held) {
      const int held = std::min(gait_.lanes >= 4 ? 32 : 16, most_held);
      int team = power_at_least(lengths.typical / held);
      // Up to a subgroup, more members cost no barrier; and with few rows, they are all the threads there are.
      team = std::max(team,
                      std::min(power_at_least(chunks), std::max(8, power_at_most(full_load(planner_) / 4 / items()))));
      choose_team(team, most_team, points);
      gait_.straight_steps = 2 * kMostHeld / gait_.lanes;
      if (lengths.typical <= 2.0 * kMostHeld * shape_.team) gait_.longest = lengths.longest;
      return;
    }
    if (!rows.revisited) choose_row_copies(points / gait_.lanes / 4, planner_.serial_threads() ? 4 : 1);
    const int busy = std::min(power_at_least(chunks), power_at_most(full_load(planner_) / 4 / items()));
    const int team =
        std::max(power_at_most(chunks / (chunks >= 1024 && gait_.lanes > 1 ? 2 : std::max(gait_.unroll, 4))), busy);
    choose_team(std::min({team, most_team, rows.revisited ? 1024 : 512}), most_team, points);
  }

  void walk_across(const Rows& rows, const LengthClass& lengths) {
    shape_.adjacent = false;
    if (!tiling_.axes.empty()) {
      const auto contiguous = std::max_element(tiling_.axes.rbegin(), tiling_.axes.rend(), [&](Term a, Term b) {
        return traffic_.bytes_along(a, true) < traffic_.bytes_along(b, true);
      });
      std::rotate(contiguous.base() - 1, contiguous.base(), tiling_.axes.end());
    }
    const int natural = traffic_.natural_lanes();
    choose_outer_lanes(planner_.serial_threads() ? natural : std::min(natural, 8), false);
    const double points = typical_points(rows.axes) * lengths.typical;
    gait_.unroll = choose("unroll", is_large_ || planner_.target().cpu ? 1 : tiling_.lanes > 1 ? 4 : 8, powers(1, 16));
    if (planner_.serial_threads()) {
      // A cache line from each of many rows defeats the prefetcher, so a thread takes several side by side.
      if (!is_large_ && unrolled_ == 1)
        tiling_.repeat = choose("repeat", std::min(4, power_at_most(items())), powers(1, 8));
      choose_slots(points * tiling_.repeat);
      return;
    }
    const int side_by_side = std::min(power_at_least(items()), rows.revisited ? 16 : tiling_.lanes > 1 ? 32 : 64);
    const int for_load = power_at_least(full_load(planner_) / items());
    const int for_holding = rows.revisited ? power_at_least(lengths.typical * tiling_.lanes / 32) : 1;
    const int team =
        std::min({std::max(for_load, for_holding), power_at_most(lengths.typical / 4), usual_threads_ / side_by_side});
    choose_team(team, usual_threads_, points);
    if (rows.revisited && !is_large_) gait_.straight_steps = kMostHeld / tiling_.lanes;
  }

  void pair_all(const Rows& rows, const LengthClass& lengths) {
    shape_.adjacent = false;
    const double points = typical_points(rows.axes) * lengths.typical;
    const bool is_light = cost_of(terms_of(nest_.stores)) < 48;
    if (is_light) choose_inner_lanes(rows);
    gait_.unroll = choose("unroll", gait_.lanes > 1 || is_large_ ? 1 : 4, powers(1, 8));
    choose_row_copies(points / 64, planner_.target().cpu ? 1 : 4);
    const int team = std::min(
        {power_at_least(full_load(planner_) / 2 / items()), power_at_most(lengths.typical / 32), usual_threads_ / 32});
    choose_team(team, usual_threads_ / 8, points);
  }

  Planner& planner_;
  Terms& terms_;
  const Nest& nest_;
  const Traffic& traffic_;
  std::string role_;
  int most_threads_;
  int usual_threads_;
  bool has_loops_ = false;
  bool is_large_ = false;        ///< One point is already so much code that more copies would not pay.
  std::vector<Term> loop_axes_;  ///< Those on which some loop's extent depends.
  int unrolled_ = 1;
  NestShape shape_;
  Tiling& tiling_ = shape_.tiling;
  Gait& gait_ = shape_.gait;
};

}  // namespace

std::vector<LengthClass> length_classes(Planner& planner, const Nest& nest, const Traffic& traffic, const Rows& rows) {
  Terms& terms = planner.terms();
  const Term outer = nest.condition ? nest.condition : terms.truth(true);
  if (!rows.length->sizes_only || constant_of(rows.length) || !nest.may_split || planner.target().cpu ||
      planner.plain() || !runs_along_rows(traffic, rows) || rows.axes.empty() || !rows.is_uniform) {
    const bool is_segment = !rows.length->sizes_only && !rows.length->reads_memory && !nest.may_split;
    const double length = typical(is_segment ? terms.upper_bound(rows.length) : rows.length);
    return {{outer, is_segment && !constant_of(terms.upper_bound(rows.length)) ? std::max(length, 8192.0) : length, 0,
             nest.role}};
  }

  // Each class is another kernel, so only the variant for round sizes has many.
  const bool is_round = alignment_of(rows.length) > 1;
  std::vector<std::int64_t> limits = {128, 2048};
  if (rows.revisited && is_round) limits = {64, 256, 512, 1024, 2048, 4096, 8192, 16384};
  if (!planner.assumptions().narrow) limits = {256};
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

NestShape shape_map(Planner& planner, const Nest& nest, const Traffic& traffic) {
  return Shaper(planner, nest, traffic, nest.role).map();
}

NestShape shape_rows(Planner& planner, const Nest& nest, const Traffic& traffic, const Rows& rows,
                     const LengthClass& lengths) {
  return Shaper(planner, nest, traffic, lengths.role).rows(rows, lengths);
}

NestShape shape_scan(Planner& planner, const Nest& nest, const Traffic& traffic, const Rows& rows,
                     const LengthClass& lengths) {
  return Shaper(planner, nest, traffic, lengths.role).scan(rows, lengths);
}

Segments plan_segments(Planner& planner, const Nest& nest, const NestShape& shape, Term length) {
  Terms& terms = planner.terms();
  const Term one = terms.number(1);
  if (!nest.may_split || !length->sizes_only) return {terms.truth(false)};
  const std::int64_t stride = std::int64_t{shape.team} * shape.gait.lanes;
  const std::int64_t granule = std::max<std::int64_t>(stride * shape.gait.unroll, 16);
  const Term threads =
      terms.max(terms.mul(terms.ceil_div(item_count(terms, shape.tiling), shape.tiling.repeat), shape.team), one);
  const auto load = static_cast<std::int64_t>(full_load(planner));

  // A second launch pays only for threads that would otherwise make dozens of steps.
  const std::int64_t fewest_steps = planner.serial_threads() ? 256 : 8;
  const std::string knob = nest.role.empty() ? "waves" : nest.role + ".waves";
  const bool is_scarce = typical(threads) * 4 <= static_cast<double>(load);
  const std::int64_t waves = is_scarce ? planner.choose(knob, 1, {1, 2, 4, 8}) : 1;
  Term count =
      terms.min(terms.floor_div(terms.number(load * waves), threads), terms.floor_div(length, stride * fewest_steps));
  Term wanted = planner.plain() ? terms.truth(false)
                                : terms.both(terms.less(terms.number(3), count),
                                             terms.less(terms.mul(threads, 4), terms.number(load + 1)));
  if (const std::int64_t limit = planner.target().quirks.loop_iteration_limit; limit > 0) {
    const Term needed = terms.ceil_div(length, stride * (limit / 4));
    count = terms.max(count, needed);
    wanted = terms.either(wanted, terms.less(one, needed));
  }
  const Term segment =
      terms.mul(terms.max(terms.ceil_div(length, terms.mul(terms.max(count, one), granule)), one), granule);
  return {wanted, terms.where(wanted, terms.ceil_div(length, segment), terms.number(0)), segment};
}

}  // namespace lanecast::schedule
