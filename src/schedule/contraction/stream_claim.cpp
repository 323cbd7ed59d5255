// Decides which stages to stream, and gathers their reductions into one formula.

#include <algorithm>
#include <set>

#include "schedule/contraction/contraction.h"
#include "schedule/contraction/stream.h"
#include "schedule/estimate.h"

namespace lanecast::schedule {
namespace contraction {
namespace {

constexpr int kMostExpansions = 48;
/// The generic nest keeps a shorter operand in registers, and needs no tiles.
constexpr double kLeastDepth = 32;
constexpr double kLeastSide = 16;
constexpr double kTileCells = 64 * 64;
/// Wider values would have the scores computed too many times.
constexpr int kMostValueColumns = 512;

/// Expands the reads that lead, through maps and reductions along one axis, to one contraction.
class Gatherer {
 public:
  /// Without `nests`, a reduction's own row statistics stay stages, and so get a pass of their own.
  Gatherer(Graph& graph, const std::vector<Term>& axes, bool nests) : graph_(graph), axes_(axes), nests_(nests) {}

  std::optional<StageId> contraction() const { return contraction_; }
  bool has_expanded(StageId stage) const { return expanded_.contains(stage); }

  Term gather(Term term) {
    if (term->kind != Kind::Reduce) return gather_in(term);
    if (term->bound.size() > 1) return nullptr;
    std::vector<Term> operands = term->operands;
    operands[0] = open(operands[0], term->bound[0]);
    if (!operands[0]) return nullptr;
    if (const Term nested = nests_ ? gather_in(operands[0]) : nullptr) operands[0] = nested;
    return graph_.terms.rebuild(term, std::move(operands));
  }

 private:
  bool is_of_row(Term read) const {
    return std::all_of(read->axes.begin(), read->axes.end(), [&](Term axis) { return contains(axes_, axis); });
  }

  Term gather_in(Term body) {
    return expand_reads(body, [&](Term read) { return is_of_row(read) ? gather(graph_.expand(read)) : read; });
  }

  /// Expands the contraction where it is read along `key`.
  Term open(Term body, Term key) {
    return expand_reads(body, [&](Term read) -> Term {
      if (!depends_on(read, key)) return read;
      const Term value = graph_.expand(read);
      if (graph_.stages[read->ref].is_map()) return open(value, key);
      if (value->kind != Kind::Reduce || contraction_.value_or(read->ref) != read->ref) return nullptr;
      const Term whole = with_pairs_expanded(value, key);
      if (!is_contraction(whole)) return nullptr;
      contraction_ = read->ref;
      return whole;
    });
  }

  /// Expands the maps that are larger than all that they read, such as the differences of all pairs.
  Term with_pairs_expanded(Term term, Term key) {
    TermMap expansions;
    for (Term read : find_all({&term, 1}, Kind::Read)) {
      const Stage& stage = graph_.stages[read->ref];
      if (!depends_on(read, key) || !stage.is_map() || budget_ <= 0) continue;
      --budget_;
      const Term value = with_pairs_expanded(graph_.expand(read), key);
      const std::vector<Term> sources = find_all({&value, 1}, Kind::Read);
      const auto is_smaller = [&](Term source) { return source->axes.size() < read->axes.size(); };
      if (std::all_of(sources.begin(), sources.end(), is_smaller)) expansions[read] = value;
    }
    return expansions.empty() ? term : graph_.terms.replace(term, std::move(expansions));
  }

  /// Null if no read was expanded. The latest stages come first, as they are the likeliest to have no other use.
  Term expand_reads(Term term, const std::function<Term(Term)>& expand) {
    std::vector<Term> reads = find_all({&term, 1}, Kind::Read);
    std::stable_sort(reads.begin(), reads.end(), [](Term a, Term b) { return a->ref > b->ref; });
    TermMap expansions;
    for (Term read : reads) {
      const Stage& stage = graph_.stages[read->ref];
      if (!stage.value || stage.scatter || stage.value->kind == Kind::Scan || budget_ <= 0) continue;
      if (contraction_ && read->ref < *contraction_) continue;
      --budget_;
      const Term value = expand(read);
      if (!value || value == read) continue;
      expansions[read] = value;
      expanded_.insert(read->ref);
    }
    return expansions.empty() ? nullptr : graph_.terms.replace(term, std::move(expansions));
  }

  Graph& graph_;
  const std::vector<Term>& axes_;
  bool nests_;
  int budget_ = kMostExpansions;
  std::optional<StageId> contraction_;
  std::set<StageId> expanded_;
};

bool has_exponential(Term term) {
  bool found = false;
  walk({&term, 1}, [&](Term next) { return !(found |= is_op(next, Op::Exp)); });
  return found;
}

/// Whether something needs the contraction's cells stored in any case.
bool is_stored_anyway(const Graph& graph, StageId claimed, const Gatherer& gatherer) {
  constexpr StageId kFarthest = 256;
  const StageId source = *gatherer.contraction();
  const std::size_t rank = graph.stages[source].shape.size();
  // The maps of the cells, and whether each has passed through an exponential.
  std::unordered_map<StageId, bool> maps = {{source, false}};
  for (StageId id = source; id < std::min(claimed + kFarthest, static_cast<StageId>(graph.stages.size())); ++id) {
    const Stage& stage = graph.stages[id];
    if (!stage.value) continue;
    bool reads_cells = id == source;
    bool is_weighted = has_exponential(stage.value);
    for (Term read : find_all({&stage.value, 1}, Kind::Read)) {
      const auto map = maps.find(read->ref);
      reads_cells |= map != maps.end();
      is_weighted |= map != maps.end() && map->second;
    }
    if (!reads_cells) continue;
    if (id == source || stage.is_map()) {
      if (stage.is_output() || stage.scatter) return true;
      maps[id] = is_weighted;
    } else if (stage.value->kind != Kind::Reduce ||
               !(id == claimed || gatherer.has_expanded(id) || is_weighted || stage.shape.size() < rank)) {
      return true;
    }
  }
  return false;
}

bool is_worth_streaming(const Planner& planner, const Stream& stream, const Stage& contraction) {
  const Product& scores = stream.scores;
  const double keys = typical(scores.columns.size);
  const double depth = typical(scores.depth.size);
  const double cells = typical(scores.batch.size) * typical(scores.rows.size) * keys;
  if (typical(scores.rows.size) < kLeastSide || keys < kLeastSide || cells > 1.25 * typical_product(contraction.shape))
    return false;
  if (!stream.weighted) return depth >= kLeastDepth && cells >= kTileCells * planner.target().compute_units;
  const Term columns = stream.values.columns.size;
  return columns->low <= kMostValueColumns && (stream.softmax || keys >= 8 * std::max(depth, typical(columns)));
}

}  // namespace
}  // namespace contraction

Term claim_streamed(Planner& planner, StageId id) {
  Graph& graph = planner.graph();
  const Stage& stage = graph.stages[id];
  if (planner.plain() || !stage.value || stage.scatter || stage.value->kind == Kind::Scan) return nullptr;
  for (const bool nests : {true, false}) {
    contraction::Gatherer gatherer(graph, stage.axes, nests);
    const Term value = gatherer.gather(stage.value);
    if (!value) return nullptr;
    const std::optional<contraction::Stream> stream = contraction::find_stream(graph.terms, value, stage.axes);
    if (!stream) continue;
    const bool is_claimed = contraction::is_worth_streaming(planner, *stream, graph.stages[*gatherer.contraction()]) &&
                            !contraction::is_stored_anyway(graph, id, gatherer);
    return is_claimed ? value : nullptr;
  }
  return nullptr;
}

}  // namespace lanecast::schedule
