// The launch for a band: each team keeps its own part of the columns' results, and the later groups merge those.

#include <algorithm>

#include "schedule/choose/traffic.h"
#include "schedule/graph/bands.h"
#include "schedule/graph/cost.h"
#include "schedule/graph/split.h"
#include "schedule/terms/typical.h"

namespace lanecast::schedule {
namespace {

constexpr int kUsualThreads = 256;
constexpr int kLeastRowsInPart = 4;

NestLayout lay_out_band(Chooser& chooser, const Nest& nest, const Band& band) {
  const std::int64_t alignment = alignment_of(band.columns.back()->extent);
  NestLayout layout;
  RowLoop& loop = layout.loop;
  loop.lanes = static_cast<int>(std::min<std::int64_t>(std::min(Traffic(chooser, nest).natural_lanes(), 8), alignment));
  loop.straight_steps = INT32_MAX;
  const double columns = typical_points(band.columns);
  const double chunks = columns / loop.lanes;
  const int most = std::min(chooser.machine.most_threads(), 2 * kUsualThreads);
  const int wanted = std::max(power_at_least(columns / 16), std::min(power_at_least(chunks), 32));
  layout.team = chooser.choose("team", std::min(wanted, most), powers(std::clamp(wanted / 2, 1, most), most));
  layout.tiling.slots = std::max(std::min(kUsualThreads, most) / layout.team, 1);
  // Enough loads in flight to hide memory's latency.
  loop.unroll = chooser.choose("unroll", std::min(power_at_most(16 * layout.team / columns), 4), powers(1, 4));
  return layout;
}

}  // namespace

void choose_band(Chooser& chooser, std::span<Group> groups) {
  Graph& graph = chooser.graph;
  Terms& terms = chooser.terms;
  const Band band = *find_band(graph, chooser.machine, groups);
  const Nest nest = nest_of(graph, {.axes = joined(band.rows, band.columns), .writes = groups[0].writes});
  Nest all = nest;
  for (const Band::Total& total : band.totals)
    all.stores.push_back({nest.stores[0].stage, terms.number(0), terms.truth(true), graph.address(total.body)});
  BandLaunch launch = {{nest.stores, band.columns, lay_out_band(chooser, all, band)}, band.rows};
  NestLayout& layout = launch.nest.layout;

  const int threads = chooser.choose("unit_threads", 2 * kUsualThreads, {256, 512, 768, 1024, 2048});
  const std::int64_t most = std::int64_t{chooser.target.compute_units} * std::max(threads / layout.team, 1);
  const Term rows = terms.points(band.rows);
  const Term filling = terms.min(terms.ceil_div(rows, kLeastRowsInPart), terms.number(most));
  Split split(graph, chooser.name,
              graph.limits.chunk_axis("part", terms.max(filling, terms.ceil_div(rows, BandLaunch::kMostRows)), 1));
  layout.tiling.axes = {split.part()};

  TermMap merged;
  for (const Band::Total& total : band.totals) {
    const Term body = graph.address(total.body);
    const Term kept = split.keep(body, band.columns);
    launch.totals.emplace_back(total.reduce->reduction, graph.address(split.writes().back()));
    TermMap its = {{split.part(), graph.limits.chunk_axis("part", split.part()->extent, 1)}};
    std::vector<Term> bound = {its[split.part()]};
    for (std::size_t n = 0; n < band.columns.size(); ++n) {
      its[band.columns[n]] = total.its_columns[n];
      if (contains(total.reduce->bound, total.its_columns[n])) bound.push_back(total.its_columns[n]);
    }
    merged[total.reduce] = terms.reduce(total.reduce->reduction, terms.substitute(kept, its), bound);
  }
  for (Group& group : groups.subspan(1)) {
    for (Write& write : group.writes) write.value = terms.replace(write.value, merged);
  }

  std::vector<Store> stores = nest.stores;
  for (const auto& [reduction, store] : launch.totals) stores.push_back(store);
  const Work work = work_of(terms, {band.rows, band.columns}, terms_of(all.stores));
  chooser.add({launch, "", ItemGrid(terms, layout.tiling).workgroups, layout.threads(), work.operations,
               chooser.machine.seconds_to_run(work.instructions)},
              stores);
}

}  // namespace lanecast::schedule
