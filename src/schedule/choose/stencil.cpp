// The launch for a group with tiled maps: a nest for each tile, over axes of its own.

#include "schedule/choose/layout_builder.h"
#include "schedule/graph/cost.h"
#include "schedule/graph/stencils.h"
#include "schedule/terms/typical.h"

namespace lanecast::schedule {
namespace {

class StencilBuilder {
 public:
  StencilBuilder(Chooser& chooser, const Group& group)
      : chooser_(chooser),
        graph_(chooser.graph),
        terms_(chooser.terms),
        group_(group),
        tiles_(*plan_stencil(graph_, chooser.machine, group)) {}

  void add() {
    for (std::size_t n = 0; n < group_.axes.size(); ++n) {
      const std::int64_t side = tiles_.back().shape[n];
      const Term count = terms_.ceil_div(group_.axes[n]->extent, side);
      const Term tile = graph_.limits.chunk_axis(group_.axes[n]->name + "_tile", count, static_cast<int>(side));
      if (!is_constant(count, 1)) launch_.tiles.push_back(tile);
      starts_.push_back(is_constant(count, 1) ? terms_.number(0) : terms_.mul(tile, side));
    }
    const int most = std::min(256, chooser_.machine.most_threads());
    // A thread needs enough points for their windows to overlap.
    threads_ =
        chooser_.choose("threads", std::min(tiles_.back().points() > 12 * 256 ? 256 : 128, most), powers(64, most));
    for (std::size_t n = 0; n < group_.tiled_maps.size(); ++n)
      add_part(tiles_[n], group_.tiled_maps[n].subscripts, {group_.tiled_maps[n]}, true);
    add_part(tiles_.back(), group_.axes, group_.writes, false);

    const Term workgroups = terms_.points(launch_.tiles);
    chooser_.add({launch_, "", workgroups, threads_, terms_.mul(workgroups, terms_.sum(operations_)),
                  chooser_.machine.seconds_to_run(typical(workgroups) * instructions_)},
                 stores_);
  }

 private:
  void add_part(const MapTile& tile, const std::vector<Term>& axes, std::vector<Write> writes, bool is_shared) {
    Nest nest = {.role = is_shared ? graph_.stages[writes[0].stage].name : ""};
    TermMap places;
    TermMap elements;
    for (std::size_t n = 0; n < axes.size(); ++n) {
      const TileAxis& axis = tile.axes[n];
      const Term place = places[axes[n]] =
          nest.axes.emplace_back(terms_.axis(axes[n]->name, terms_.number(tile.shape[n])));
      elements[axes[n]] = terms_.substitute(
          axis.element, {{axis.step, axis.follows ? terms_.add(starts_[*axis.follows], place) : place}});
    }
    TermMap from_tiles;
    for (const auto& [read, shifts] : tile.reads) {
      std::vector<Term> subscripts = read->operands;
      for (std::size_t n = 0; n < shifts.size(); ++n) {
        if (const auto& [axis, shift] = shifts[n]; axis) subscripts[n] = terms_.add(places.at(axis), shift);
      }
      from_tiles[read] = terms_.read(shared_.at(read->ref), read->type, std::move(subscripts));
    }
    for (Write& write : writes) {
      write.value = terms_.substitute(terms_.replace(write.value, from_tiles), elements);
      for (Term& subscript : write.subscripts) subscript = (is_shared ? places : elements).at(subscript);
      if (!is_shared) continue;
      const StageId own = graph_.add_scratch(nest.role, write.value->type, extents_of(nest.axes));
      graph_.stages[own].is_shared = true;
      write.stage = shared_[write.stage] = own;
    }
    nest.stores = address_all(graph_, writes);
    const NestLayout layout = lay_out_tile(chooser_, nest, Traffic(chooser_, nest), threads_);
    const Work work = work_of(terms_, {nest.axes}, terms_of(nest.stores));
    operations_.add(work.operations, 1);
    instructions_ += typical_points(nest.axes) * element_cost(writes[0].value);
    stores_.insert(stores_.end(), nest.stores.begin(), nest.stores.end());
    launch_.parts.push_back({nest.stores, {}, layout});
  }

  Chooser& chooser_;
  Graph& graph_;
  Terms& terms_;
  const Group& group_;
  std::vector<MapTile> tiles_;
  std::vector<Term> starts_;  ///< Of the workgroup's tile, along each of the group's axes.
  std::map<StageId, StageId> shared_;
  int threads_ = 1;
  StencilLaunch launch_;
  std::vector<Store> stores_;
  Sum operations_;
  double instructions_ = 0;
};

}  // namespace

void choose_stencil(Chooser& chooser, const Group& group) { StencilBuilder(chooser, group).add(); }

}  // namespace lanecast::schedule
