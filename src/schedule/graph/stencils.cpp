#include "schedule/graph/stencils.h"

#include <algorithm>
#include <numeric>

#include "schedule/graph/cost.h"
#include "schedule/terms/typical.h"

namespace lanecast::schedule {
namespace {

constexpr std::int64_t kLongestWholeAxis = 8;
constexpr std::int64_t kLongestHalo = 256;
constexpr std::size_t kMostTiledMaps = 8;
constexpr std::int64_t kMostTilePoints = 4096;
constexpr std::int64_t kLeastTilePoints = 512;
/// Leaves room for several workgroups on a compute unit.
constexpr std::int64_t kMostTileBytes = 40 << 10;
constexpr std::int64_t kVectorLanes = 4;

bool is_short(Term extent) { return constant_of(extent).value_or(INT64_MAX) <= kLongestWholeAxis; }

class StencilPlanner {
 public:
  StencilPlanner(Graph& graph, const Machine& machine, const Group& group)
      : graph_(graph), terms_(graph.terms), machine_(machine), group_(group), tiles_(group.tiled_maps.size() + 1) {}

  std::optional<std::vector<MapTile>> plan() {
    for (std::size_t n = 0; n < group_.axes.size(); ++n) tiles_.back().axes.push_back(plain_axis(n, 0, 0));
    for (std::size_t map = group_.tiled_maps.size(); map-- > 0;) {
      for (std::size_t n = 0; n < group_.tiled_maps[map].subscripts.size(); ++n) {
        if (!add_axis(map, n)) return std::nullopt;
      }
    }
    const auto share = static_cast<std::int64_t>(typical_points(group_.axes) / machine_.target.compute_units / 2);
    for (std::int64_t points = std::clamp(share, kLeastTilePoints, kMostTilePoints); points >= kLeastTilePoints;
         points /= 2) {
      set_shapes(points);
      if (bytes() <= std::min(machine_.target.shared_bytes, kMostTileBytes)) return std::move(tiles_);
    }
    return std::nullopt;
  }

 private:
  /// One subscript of a read of a tile.
  struct Tap {
    std::size_t reader = 0;
    Term read = nullptr;
    Term subscript = nullptr;
    Term axis = nullptr;
    TileAxis of_reader = {};
    std::int64_t shift = 0;
  };

  const std::vector<Term>& axes_of(std::size_t tile) const {
    return tile + 1 == tiles_.size() ? group_.axes : group_.tiled_maps[tile].subscripts;
  }

  std::vector<Term> reads_in(std::size_t tile) const {
    return find_all(tile + 1 == tiles_.size() ? terms_of(group_.writes) : std::vector{group_.tiled_maps[tile].value},
                    Kind::Read);
  }

  TileAxis plain_axis(std::optional<std::size_t> follows, std::int64_t low, std::int64_t halo) const {
    const Term step = terms_.axis("step", nullptr, INT64_MAX / 4);
    return {follows, low, halo, terms_.add(step, low), step};
  }

  /// How far the subscript lies from its axis, away from the edges. It is only a guess.
  std::optional<std::int64_t> shift_of(Term subscript, Term axis) const {
    const auto middle = static_cast<std::int64_t>(typical(axis->extent) / 2);
    TermMap guesses = {{axis, terms_.number(middle)}};
    for (Term size : find_all(subscript, Kind::Size))
      guesses[size] = terms_.number(static_cast<std::int64_t>(typical(size)));
    const std::optional<std::int64_t> place = constant_of(terms_.replace(subscript, std::move(guesses)));
    if (!place || *place < middle - kLongestHalo || *place > middle + kLongestHalo) return std::nullopt;
    return *place - middle;
  }

  bool add_axis(std::size_t map, std::size_t n) {
    const Write& write = group_.tiled_maps[map];
    const bool is_whole = is_short(write.subscripts[n]->extent);
    std::vector<Tap> taps;
    for (std::size_t reader = map + 1; reader < tiles_.size(); ++reader) {
      const std::vector<Term>& axes = axes_of(reader);
      for (Term read : reads_in(reader)) {
        if (read->ref != write.stage) continue;
        Tap& tap = taps.emplace_back(Tap{reader, read, read->operands[n]});
        if (tap.subscript->reads_memory || (!is_whole && tap.subscript->axes.size() != 1)) return false;
        if (is_whole) continue;
        tap.axis = tap.subscript->axes[0];
        tap.of_reader = tiles_[reader].axes[std::ranges::find(axes, tap.axis) - axes.begin()];
        const std::optional<std::int64_t> shift = shift_of(tap.subscript, tap.axis);
        if (!shift || !tap.of_reader.follows || tap.of_reader.follows != taps[0].of_reader.follows) return false;
        tap.shift = *shift;
      }
    }
    const std::optional<TileAxis> axis = is_whole ? plain_axis({}, 0, 0) : covering(taps);
    if (!axis) return false;
    tiles_[map].axes.push_back(*axis);
    for (const Tap& tap : taps)
      tiles_[tap.reader].reads[tap.read].emplace_back(tap.axis, tap.of_reader.low + tap.shift - axis->low);
    return true;
  }

  std::optional<TileAxis> covering(std::vector<Tap> taps) {
    if (taps.empty()) return std::nullopt;
    std::ranges::stable_sort(taps, {}, &Tap::shift);
    std::int64_t low = INT64_MAX;
    std::int64_t high = INT64_MIN;
    for (const Tap& tap : taps) {
      low = std::min(low, tap.of_reader.low + tap.shift);
      high = std::max(high, tap.of_reader.low + tap.of_reader.halo + tap.shift);
    }
    TileAxis axis = plain_axis(taps[0].of_reader.follows, low, high - low);
    const auto is_plain = [&](const Tap& tap) {
      return tap.of_reader.is_plain(terms_) && tap.subscript == terms_.add(tap.axis, tap.shift);
    };
    if (std::ranges::all_of(taps, is_plain)) return axis;

    const Tap& first = taps.front();
    const Tap& last = taps.back();
    if (!are_shifts_of_one_formula(taps)) return std::nullopt;
    const Term position = terms_.substitute(first.of_reader.element, {{first.of_reader.step, axis.step}});
    axis.element = terms_.substitute(first.subscript, {{first.axis, position}});
    if (first.shift == last.shift) return axis;
    // Each tap has been simplified for its own range, and the outermost two cover all.
    const std::int64_t reach = last.shift - first.shift;
    const Term overlap = terms_.add(first.axis->extent, -reach);
    if (!first.of_reader.is_plain(terms_) || overlap->high < 1 || !graph_.limits.assume_positive(overlap))
      return std::nullopt;
    axis.element = terms_.where(terms_.less(position, first.axis->extent), axis.element,
                                terms_.substitute(last.subscript, {{last.axis, terms_.add(position, -reach)}}));
    return axis;
  }

  /// Whether the taps, in the order of their shifts, are all one formula of their axis plus their shift.
  bool are_shifts_of_one_formula(const std::vector<Tap>& taps) const {
    for (std::size_t n = 1; n < taps.size(); ++n) {
      const Term axis = taps[n].axis;
      const std::int64_t distance = taps[n].shift - taps[n - 1].shift;
      if (taps[n].reader != taps[0].reader || axis != taps[0].axis) return false;
      const Term shared = terms_.axis(axis->name, terms_.add(axis->extent, -distance));
      if (terms_.substitute(taps[n].subscript, {{axis, shared}}) !=
          terms_.substitute(taps[n - 1].subscript, {{axis, terms_.add(shared, distance)}}))
        return false;
    }
    return true;
  }

  /// For each of the group's axes, how many neighbours a point needs along it, of tiles and of what they read.
  std::vector<double> reaches() const {
    std::vector<double> reach(group_.axes.size());
    for (std::size_t tile = 0; tile < tiles_.size(); ++tile) {
      const std::vector<Term> reads = reads_in(tile);
      for (std::size_t n = 0; n < tiles_[tile].axes.size(); ++n) {
        const TileAxis& axis = tiles_[tile].axes[n];
        std::unordered_set<Term> subscripts;
        for (Term read : reads) {
          std::ranges::copy_if(read->operands, std::inserter(subscripts, subscripts.end()),
                               [&](Term at) { return depends_on(at, axes_of(tile)[n]); });
        }
        if (axis.follows)
          reach[*axis.follows] =
              std::max(reach[*axis.follows], static_cast<double>(axis.halo + std::ssize(subscripts) - 1));
      }
    }
    return reach;
  }

  /// A tile first takes whole cache lines, and then grows where its halo is largest beside it.
  void set_shapes(std::int64_t points) {
    std::vector<std::int64_t>& sides = tiles_.back().shape;
    sides.clear();
    for (Term axis : group_.axes)
      sides.push_back(is_short(axis->extent) ? std::max<std::int64_t>(*constant_of(axis->extent), 1) : 1);
    const std::vector<double> reach = reaches();
    while (2 * tiles_.back().points() <= points) {
      std::optional<std::size_t> best;
      double best_gain = 0;
      std::int64_t run = 1;
      for (std::size_t n = sides.size(); n-- > 0;) {
        run *= sides[n];
        const double gain = run * run < 2 * points ? HUGE_VAL : (reach[n] + 0.1) / static_cast<double>(sides[n]);
        if (static_cast<double>(sides[n]) >= typical(group_.axes[n]->extent) || gain <= best_gain) continue;
        best = n;
        best_gain = gain;
      }
      if (!best) break;
      sides[*best] *= 2;
    }
    // As many tiles, but of even size, leave less past the end.
    for (std::size_t n = 0; n < sides.size(); ++n) {
      if (const std::optional<std::int64_t> extent = constant_of(group_.axes[n]->extent))
        sides[n] = std::min(sides[n], round_up(ceil_div(*extent, ceil_div(*extent, sides[n])), kVectorLanes));
    }
    for (std::size_t map = 0; map + 1 < tiles_.size(); ++map) {
      MapTile& tile = tiles_[map];
      tile.shape.clear();
      for (std::size_t n = 0; n < tile.axes.size(); ++n) {
        const TileAxis& axis = tile.axes[n];
        tile.shape.push_back(axis.follows ? sides[*axis.follows] + axis.halo : *constant_of(axes_of(map)[n]->extent));
      }
      if (!tile.axes.empty() && tile.axes.back().follows) tile.shape.back() = round_up(tile.shape.back(), kVectorLanes);
    }
  }

  /// A target may hold narrow elements in words.
  std::int64_t bytes() const {
    std::int64_t total = 0;
    for (std::size_t map = 0; map + 1 < tiles_.size(); ++map) {
      const auto each =
          static_cast<std::int64_t>(std::max<std::size_t>(size_of(group_.tiled_maps[map].value->type), 4));
      total += round_up(tiles_[map].points() * each, kBufferAlignment);
    }
    return total;
  }

  Graph& graph_;
  Terms& terms_;
  const Machine& machine_;
  const Group& group_;
  std::vector<MapTile> tiles_;
};

bool is_plain_map(const Graph& graph, const Group& group) {
  const auto is_plain = [&](const Write& write) {
    return write.subscripts == group.axes && !write.value->has_reduction && !write.value->has_check;
  };
  return is_plain_nest(graph, group) && !group.axes.empty() && std::ranges::all_of(group.writes, is_plain) &&
         std::ranges::none_of(group.axes, [](Term axis) { return axis->extent->high < 1; });
}

/// For the first `count` maps of the group.
bool tiles_pay(const Machine& machine, const Group& group, const std::vector<MapTile>& tiles, std::size_t count) {
  double workgroups = 1;
  for (std::size_t n = 0; n < group.axes.size(); ++n)
    workgroups *= std::ceil(typical(group.axes[n]->extent) / static_cast<double>(tiles.back().shape[n]));
  double gain = Machine::kLaunchSeconds / 2;
  bool has_halo = false;
  for (std::size_t map = 0; map < count; ++map) {
    const Write& write = group.tiled_maps[map];
    const double points = typical_points(write.subscripts);
    const double repeated = workgroups * static_cast<double>(tiles[map].points()) - points;
    gain += machine.seconds_to_move(2 * points * static_cast<double>(size_of(write.value->type))) -
            machine.seconds_to_run(repeated * element_cost(write.value));
    has_halo |= std::ranges::any_of(tiles[map].axes, [](const TileAxis& axis) { return axis.halo > 0; });
  }
  return has_halo && gain > 0 && 4 * workgroups >= machine.target.compute_units;
}

}  // namespace

std::int64_t MapTile::points() const {
  return std::reduce(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
}

std::optional<std::vector<MapTile>> plan_stencil(Graph& graph, const Machine& machine, const Group& group) {
  return StencilPlanner(graph, machine, group).plan();
}

void fuse_stencils(Graph& graph, const Machine& machine, std::vector<Group>& groups) {
  if (machine.plain || machine.target.cpu) return;
  std::unordered_map<StageId, std::size_t> last_readers;
  for (std::size_t n = 0; n < groups.size(); ++n) {
    for (Term read : groups[n].reads()) last_readers[read->ref] = n;
  }
  for (const Stage& stage : graph.stages) {
    if (stage.host) last_readers[*stage.host] = groups.size();
  }
  for (std::size_t last = groups.size(), n = last; n-- > 0;) {
    Group& earlier = groups[n];
    const auto is_only_for_last = [&](const Write& write) {
      const Stage& stage = graph.stages[write.stage];
      const auto reader = last_readers.find(write.stage);
      return !stage.home && !stage.host && stage.role == Role::None && reader != last_readers.end() &&
             reader->second <= last;
    };
    if (last < groups.size() && is_plain_map(graph, earlier) && earlier.step_loop == groups[last].step_loop &&
        earlier.guard == groups[last].guard && std::ranges::all_of(earlier.writes, is_only_for_last) &&
        earlier.writes.size() + groups[last].tiled_maps.size() <= kMostTiledMaps &&
        !overwrites(graph, groups[last], earlier)) {
      Group fused = groups[last];
      fused.tiled_maps.insert(fused.tiled_maps.begin(), earlier.writes.begin(), earlier.writes.end());
      fused.computed.insert(fused.computed.end(), earlier.computed.begin(), earlier.computed.end());
      const std::optional<std::vector<MapTile>> tiles = plan_stencil(graph, machine, fused);
      if (tiles && tiles_pay(machine, fused, *tiles, earlier.writes.size())) {
        groups[last] = std::move(fused);
        earlier.writes.clear();
        continue;
      }
    }
    last = is_plain_map(graph, earlier) ? n : groups.size();
  }
  std::erase_if(groups, [](const Group& group) { return group.writes.empty(); });
}

}  // namespace lanecast::schedule
