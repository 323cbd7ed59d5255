// Which operands the bulk copy engine loads. It leaves the threads nothing to do for them, but needs a launch ahead.

#include "schedule/choose/tiles.h"
#include "schedule/terms/typical.h"

namespace lanecast::schedule {
namespace {

/// On an H100 boxes save about a tenth of a product's time.
constexpr double kLeastSecondsForBoxes = 10 * Machine::kLaunchSeconds;
/// They do nothing for one that waits on memory.
constexpr double kLeastLeadOverMemory = 1.5;

std::optional<Box> as_box(Graph& graph, const OperandSource& source) {
  Terms& terms = graph.terms;
  const Term load = source.value;
  if (!source.is_copy || load->kind != Kind::Load) return std::nullopt;
  // A box's coordinates have 32 bits, and one counts bytes.
  const Term bytes = terms.mul(source.places().size, static_cast<std::int64_t>(size_of(load->type)));
  const Term pieces = terms.floor_div(terms.product(graph.stages[load->ref].shape), source.lanes);
  const Term line = graph.limits.chunk_axis("line", source.lines().size, 1);
  const Term place = graph.limits.chunk_axis("place", source.places().size, 1);
  TermMap axes = terms.positions_at(line, source.lines().axes);
  axes.merge(terms.positions_at(place, source.places().axes));
  const Term offset = terms.substitute(load->operands[0], axes);
  const Term predicate = terms.substitute(load->operands[1], axes);
  const auto at = [&](std::int64_t own_line) {
    return terms.substitute(offset, {{line, terms.number(own_line)}, {place, terms.number(0)}});
  };
  const Term pitch = terms.sub(at(1), at(0));
  if (!pitch->sizes_only || pitch->low < 0 || depends_on(predicate, std::array{line, place}) ||
      offset != terms.add(terms.add(at(0), terms.mul(line, pitch)), place) ||
      std::min(alignment_of(at(0)), alignment_of(pitch)) < source.lanes ||
      graph.limits.index_type(bytes) != ScalarType::I32 || graph.limits.index_type(pieces) != ScalarType::I32)
    return std::nullopt;
  // Like layers of one tensor then differ only in their maps.
  const Term start = at(0)->sizes_only ? at(0) : terms.number(0);
  const Term base = terms.load(load->ref, load->type, terms.sub(at(0), start), predicate);
  if (base->kind != Kind::Load || start->low < 0) return std::nullopt;
  return Box{.start = start, .pitch = pitch, .base = base};
}

}  // namespace

void choose_boxes(Chooser& chooser, const std::string& prefix, std::span<const TiledOperand> operands, double seconds) {
  Terms& terms = chooser.terms;
  if (!chooser.target.box_copies) return;
  std::vector<std::pair<OperandSource*, Box>> found;
  double bytes = 0;
  for (const auto& [source, cells, depth] : operands) {
    bytes += typical_points(source->value->axes) * static_cast<double>(size_of(source->value->type));
    std::optional<Box> box = as_box(chooser.graph, *source);
    if (!box) continue;
    box->map = static_cast<int>(found.size());
    box->lines = source->along_depth ? cells : depth;
    if (box->lines <= kMostBoxLines) found.emplace_back(source, *box);
  }
  const bool pays =
      seconds >= std::max(kLeastSecondsForBoxes, kLeastLeadOverMemory * chooser.machine.seconds_to_move(bytes));
  if (found.empty() || chooser.choose(prefix + "boxes", pays ? 1 : 0, {0, 1}) == 0) return;

  const Term words = terms.number(std::ssize(found) * kMapWords);
  const StageId maps = chooser.graph.add_scratch(chooser.name + "_" + prefix + "maps", ScalarType::U32, {words});
  MapsLaunch launch;
  for (auto& [source, box] : found) {
    box.maps = maps;
    source->box = box;
    launch.sources.push_back(*source);
  }
  chooser.add({launch, prefix + "maps", terms.number(1), chooser.target.subgroup_size, words},
              {{maps, terms.axis("word", words), terms.truth(true), terms.constant(ScalarType::U32, 0)}});
}

}  // namespace lanecast::schedule
