// The cost model for nests without reductions of their own.

#include <algorithm>

#include "schedule/choose/layout_builder.h"
#include "schedule/terms/typical.h"

namespace lanecast::schedule {
namespace {

class MapLayoutBuilder : LayoutBuilder {
 public:
  MapLayoutBuilder(Chooser& chooser, const Nest& nest, const Traffic& traffic)
      : LayoutBuilder(chooser, nest, traffic, nest.role, nest.axes) {}

  NestLayout map() {
    if (chooser_.machine.plain) return plain();
    const double points = typical_points(nest_.axes);
    choose_unrolled();
    // Where data choose the places, neighbouring points still tend to share cache lines. Lanes would part them.
    const bool scatters = !on_cpu_ && stores_irregularly();
    const bool is_irregular =
        scatters || (!on_cpu_ && !tiling_.axes.empty() && traffic_.gathers_along(tiling_.axes.back()) >= 4);
    if (!choose_transposition()) {
      choose_outer_lanes(is_irregular ? 1 : traffic_.natural_lanes(), !has_loops_);
      choose_copies(points / tiling_.lanes, chooser_.machine.serial_threads() ? 4 : std::max(8 / tiling_.lanes, 2));
    }
    choose_slots(points);
    if (tiling_.width == 0 && !on_cpu_ && !has_loops_ && !is_large_) {
      // Memory runs at full speed only with about 16 bytes in flight for each thread.
      const double in_flight = std::max(traffic_.bytes_per_point(), 2) * points / std::max(items(), 1.0);
      const int wanted = scatters ? 8 : std::min(power_at_least((tiling_.lanes > 1 ? 16 : 32) / in_flight), 8);
      tiling_.repeat =
          choose("repeat", std::min(wanted, power_at_most(items() / chooser_.machine.full_load())), powers(1, 8));
    }
    return layout_;
  }

  NestLayout tile(int threads) {
    constexpr int kLanes = 4;
    choose_unrolled();
    const bool suits_lanes = traffic_.gathers_if_flattened(std::span(tiling_.axes).last(1), kLanes, false) == 0;
    const int most_lanes = suits_lanes ? kLanes : 1;
    const int lanes = tiling_.unrolled.empty() ? aligned_lanes(most_lanes) : most_lanes;
    choose_outer_lanes(lanes, false);
    const double points = typical_points(tiling_.axes);
    choose_copies(points / tiling_.lanes / threads * chooser_.machine.full_load(), lanes == kLanes ? 4 : 8);
    tiling_.slots = threads;
    tiling_.rounds = static_cast<int>(std::ceil(items() / threads));
    return layout_;
  }

 private:
  /// Lanes on rows that start anywhere would each make an access of their own, far from their neighbours'.
  int aligned_lanes(std::int64_t lanes) const {
    for (const Traffic::Access& access : traffic_.accesses()) {
      if (!depends_on(access.offset, tiling_.axes.back())) continue;
      Sum row(terms_.substitute(access.offset, {{tiling_.axes.back(), terms_.number(0)}}));
      row.constant = 0;
      lanes = std::min(lanes, alignment_of(terms_.sum(std::move(row))));
    }
    return static_cast<int>(lanes);
  }

  bool stores_irregularly() const {
    const Store& store = nest_.stores[0];
    const std::optional<Scatter>& scatter = chooser_.graph.stages[store.stage].scatter;
    return scatter && !scatter->accumulates && !tiling_.axes.empty() && store.offset->reads_memory &&
           !stride_of(store.offset, tiling_.axes.back());
  }

  /// An axis before the last along which a heavy load runs, while it jumps along the last.
  std::optional<std::size_t> find_transposition() const {
    for (std::size_t n = tiling_.axes.size(); !has_loops_ && n-- > 1;) {
      const Term axis = tiling_.axes[n - 1];
      const auto is_turned = [&](const Traffic::Access& access) {
        const std::optional<std::int64_t> across = stride_of(access.offset, tiling_.axes.back());
        return access.load && traffic_.is_heavy(access) && !access.offset->reads_memory &&
               stride_of(access.offset, axis) == 1 && (!across || std::abs(*across) > 4);
      };
      const std::vector<Traffic::Access>& accesses = traffic_.accesses();
      if (typical(axis->extent) >= 4 && std::any_of(accesses.begin(), accesses.end(), is_turned)) return n - 1;
    }
    return std::nullopt;
  }

  /// A thread turns a small square in registers, and the workgroup's rectangle makes both sides whole cache lines.
  bool choose_transposition() {
    tiling_.down = find_transposition();
    if (!tiling_.down) return false;
    const double height = typical(tiling_.axes[*tiling_.down]->extent);
    const std::int64_t alignment = alignment_of(tiling_.axes.back()->extent);
    const int natural = std::min(traffic_.natural_lanes(), 8);
    // On a GPU, narrow stores from many threads fill whole lines sooner than wide ones from few.
    const int gpu_lanes = natural == 8 ? 4 : 1;
    tiling_.lanes = choose_lanes(on_cpu_ ? natural : gpu_lanes, alignment);
    tiling_.copies = choose("copies", std::min(natural, power_at_most(height)), powers(1, 16));
    tiling_.slots = usual_threads_;
    const int scalar_width = alignment >= 4 ? 16 : 32;
    const int width =
        std::max(tiling_.lanes >= 4 ? 8 : scalar_width, tiling_.slots / power_at_most(height / tiling_.copies));
    tiling_.width = choose("width", std::min(width, tiling_.slots), powers(2, tiling_.slots / 2));
    return true;
  }
};

}  // namespace

NestLayout lay_out_map(Chooser& chooser, const Nest& nest, const Traffic& traffic) {
  return MapLayoutBuilder(chooser, nest, traffic).map();
}

NestLayout lay_out_tile(Chooser& chooser, const Nest& nest, const Traffic& traffic, int threads) {
  return MapLayoutBuilder(chooser, nest, traffic).tile(threads);
}

}  // namespace lanecast::schedule
