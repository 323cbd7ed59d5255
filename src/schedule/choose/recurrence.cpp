// A thread walks along each row. Where rows are few and the recurrence is linear, a team shares each: a member finds
// what its part does to any state, learns from the others where it starts, and takes its steps as they were written.
// Rows that are fewer still are cut into segments, whose maps make a short recurrence of their own.
//
// The parts' products may overflow where no element does. The teams tell, and then every row is walked after all.

#include <algorithm>

#include "schedule/choose/nest.h"
#include "schedule/graph/cost.h"
#include "schedule/graph/recurrence_readers.h"
#include "schedule/terms/typical.h"

namespace lanecast::schedule {
namespace {

/// One thread gets through so many instructions in about a tenth of a second.
constexpr double kMostInOneLaunch = 0x1p25;
constexpr std::int64_t kShortestSharedRow = 128;

std::vector<Recurrence> recurrences_of(const Graph& graph, const Group& group) {
  if (!group.recurrences.empty()) return group.recurrences;
  Recurrence own = *graph.stages[group.root].recurrence;
  own.value = group.writes[0].value;
  return {own};
}

std::vector<Term> values_of(std::span<const Store> stores) {
  std::vector<Term> values;
  for (const Store& store : stores) values.push_back(store.value);
  return values;
}

class RecurrenceChooser {
 public:
  RecurrenceChooser(Chooser& chooser, const Group& group)
      : chooser_(chooser),
        graph_(chooser.graph),
        terms_(chooser.terms),
        machine_(chooser.machine),
        group_(group),
        recurrences_(recurrences_of(graph_, group)),
        writes_(group.writes),
        type_(recurrences_[0].value->type),
        along_(recurrences_[0].along),
        length_(along_->extent),
        rows_(group.axes),
        is_along_memory_(group.axes.back() == along_) {
    std::erase(rows_, along_);
    if (!recurrences_[0].is_backward) return;
    const TermMap reversed = {{along_, terms_.sub(terms_.add(length_, -1), along_)}};
    for (Write& write : writes_) {
      for (Term& subscript : write.subscripts) subscript = terms_.substitute(subscript, reversed);
      write.value = terms_.substitute(write.value, reversed);
    }
    for (Recurrence& recurrence : recurrences_) recurrence.value = terms_.substitute(recurrence.value, reversed);
  }

  void run() {
    const RecurrenceLaunch steps = with_states();
    const std::vector<Affine> map = map_of(steps);
    const auto load =
        static_cast<std::int64_t>(machine_.serial_threads() ? machine_.target.compute_units : machine_.full_load());
    const Term is_shared = map.empty() ? terms_.truth(false)
                                       : terms_.both(terms_.less(terms_.points(rows_), terms_.number(load / 4 + 1)),
                                                     terms_.less(terms_.number(kShortestSharedRow - 1), length_));
    if (is_constant(is_shared, 0)) return walk_rows(steps, terms_.truth(true), "");
    const std::optional<StageId> trouble = share_rows(steps, map, is_shared);
    if (!trouble) return walk_rows(steps, terms_.negation(is_shared), "in_turn");
    walk_rows(steps, terms_.truth(true), "in_turn");
    ChosenLaunch& again = chooser_.launches.back();
    const Term flag = terms_.load(*trouble, ScalarType::I32, terms_.number(0), is_shared);
    again.guard =
        terms_.either(terms_.negation(is_shared), terms_.test(Op::NotEqual, {flag, terms_.constant(flag->type, 0)}));
    again.bytes = terms_.where(is_shared, terms_.number(0), again.bytes);
    if (is_constant(is_shared, 1)) again.seconds = Machine::kLaunchSeconds;
  }

 private:
  /// The stored element at a step, or 0 before the first.
  Term element_at(Term step) {
    std::vector<Term> subscripts;
    for (Term subscript : writes_[0].subscripts) subscripts.push_back(terms_.substitute(subscript, {{along_, step}}));
    return graph_.address(terms_.read(writes_[0].stage, type_, std::move(subscripts)));
  }

  /// The states are the last few elements of each recurrence, the nearest first.
  RecurrenceLaunch with_states() {
    RecurrenceLaunch steps = {.step = along_};
    TermMap elements;
    for (const Recurrence& recurrence : recurrences_) {
      std::vector<Term> states;
      for (const auto& [distance, variable] : recurrence.earlier) {
        const std::int64_t known = constant_of(distance).value_or(0);
        if (known < 1 || known > kMostHeldElements) {
          elements[variable] = element_at(terms_.sub(along_, distance));
          nearest_loaded_ = std::min(nearest_loaded_, std::max<std::int64_t>(known, 1));
          continue;
        }
        while (std::ssize(states) < known) states.push_back(terms_.variable(variable->name, type_));
        elements[variable] = states[known - 1];
      }
      steps.states = joined(steps.states, states);
      steps.nexts.push_back(terms_.substitute(graph_.address(recurrence.value), elements));
      steps.nexts = joined(steps.nexts, states);
      steps.nexts.pop_back();
    }
    for (const Write& write : writes_) steps.stores.push_back(graph_.address(write));
    steps.stores = substitute(terms_, steps.stores, elements);
    return steps;
  }

  /// Empty unless a team can share a row. Narrow floats round at each step, which is not linear.
  std::vector<Affine> map_of(const RecurrenceLaunch& steps) {
    std::vector<Affine> map;
    if (machine_.plain || nearest_loaded_ < INT64_MAX || std::ssize(steps.states) > kMostMappedStates ||
        size_of(type_) < 4 || steps.stores[0].value->has_reduction)
      return {};
    for (Term next : steps.nexts) {
      const std::optional<Affine> row = as_affine(terms_, next, steps.states);
      if (!row) return {};
      map.push_back(*row);
    }
    return map;
  }

  void add(RecurrenceLaunch work, Term condition, const std::string& role, Term rounds = nullptr) {
    if (is_constant(condition, 0)) return;
    std::vector<Store> stores = work.totals.empty() ? work.stores : work.totals;
    stores.insert(stores.end(), work.lasts.begin(), work.lasts.end());
    const std::vector<Term> others = joined(work.starts, work.nexts);
    const Term each = graph_.limits.chunk_axis("step", work.count, 1);
    const Work effort =
        work_of(terms_, {joined(work.layout.tiling.axes, {each})}, joined(values_of(stores), work.nexts));
    const Term workgroups = terms_.where(condition, ItemGrid(terms_, work.layout.tiling).workgroups, terms_.number(0));
    const int threads = work.layout.threads();
    const std::optional<StageId> trouble = work.trouble;
    chooser_.add(
        {std::move(work), role, workgroups, threads, effort.operations, machine_.seconds_to_run(effort.instructions)},
        stores, others);
    chooser_.launches.back().rounds = rounds;
    if (trouble) chooser_.launches.back().writes.push_back(*trouble);
  }

  int lanes_across_rows(bool has_loops) {
    if (machine_.plain || is_along_memory_ || has_loops) return 1;
    const auto most = static_cast<int>(std::min<std::int64_t>(alignment_of(rows_.back()->extent), 16));
    const int natural = kBufferAlignment / static_cast<int>(size_of(type_));
    const int busy = power_at_most(2 * typical_points(rows_) / machine_.full_load());
    return chooser_.choose("lanes", std::min(most, machine_.serial_threads() ? 16 : std::min(natural, busy)),
                           powers(1, most));
  }

  void walk_rows(RecurrenceLaunch work, Term condition, const std::string& role) {
    const Term value = work.stores[0].value;
    const double cost =
        work_of(terms_, {{along_}}, values_of(work.stores)).instructions / std::max(typical(length_), 1.0);
    Tiling& tiling = work.layout.tiling;
    tiling = {.axes = rows_, .lanes = lanes_across_rows(value->has_reduction)};
    const double items = typical_points(rows_) / tiling.lanes;
    if (machine_.serial_threads()) {
      tiling.rounds = power_at_most(std::min(4096 / typical(length_), items / machine_.full_load()));
    } else {
      tiling.slots =
          std::min(std::clamp(power_at_least(items / machine_.target.compute_units), 32, 128), machine_.most_threads());
    }
    // Loads are made ahead of the steps that need them, so those of its own elements must lie further back.
    const int most = machine_.plain || value->has_reduction
                         ? 1
                         : power_at_most(static_cast<double>(std::min<std::int64_t>(nearest_loaded_, 32)));
    const int ahead = machine_.target.cpu ? 4 : power_at_most(std::min(1024 / (cost + 1), 32.0) / tiling.lanes);
    work.layout.loop.unroll = chooser_.choose("ahead", std::min(ahead, most), powers(1, most));

    std::int64_t stretch = power_at_most(kMostInOneLaunch / (cost + 4));
    if (const std::int64_t limit = machine_.target.quirks.loop_iteration_limit; limit > 0) {
      const double rounds = value->has_reduction ? cost + 4 : 1.0 / work.layout.loop.unroll;
      stretch = std::min<std::int64_t>(stretch, power_at_most(static_cast<double>(limit) / 2 / rounds));
    }
    const Term rounds = length_->high <= stretch ? nullptr : terms_.ceil_div(length_, stretch);
    work.first =
        !rounds ? terms_.number(0)
                : terms_.mul(terms_.step("stretch", graph_.step_inside(group_.step_loop, group_.loop ? 1 : 0), rounds),
                             stretch);
    work.count = rounds ? terms_.min(terms_.number(stretch), terms_.sub(length_, work.first)) : length_;
    set_starts(work);
    add(std::move(work), condition, role, rounds);
  }

  /// A stretch starts from the elements before it or, where those are not stored, from states that the last one left.
  void set_starts(RecurrenceLaunch& work) {
    const std::int64_t states = std::ssize(work.states);
    if (group_.recurrences.empty()) {
      for (std::int64_t n = 1; n <= states; ++n) work.starts.push_back(element_at(terms_.add(work.first, -n)));
      return;
    }
    work.starts.assign(states, terms_.constant(type_, 0));
    if (is_constant(work.first, 0)) return;
    const StageId left =
        graph_.add_scratch(chooser_.name + "_left", type_, joined({terms_.number(states)}, extents_of(rows_)));
    const Term is_later = terms_.less(terms_.number(0), work.first);
    for (std::int64_t n = 0; n < states; ++n) {
      const Store& last =
          work.lasts.emplace_back(graph_.address(Write{left, joined({terms_.number(n)}, rows_), work.starts[n]}));
      work.starts[n] = terms_.where(is_later, terms_.load(left, type_, last.offset, is_later), work.starts[n]);
    }
  }

  /// Neighbouring threads take neighbours in memory, so a team's members are far apart unless the rows run along it.
  NestLayout team_layout(std::size_t states, bool is_adjacent, const std::string& role) {
    NestLayout layout = {.tiling = {.axes = rows_}, .adjacent = is_adjacent};
    const int few_steps = machine_.target.cpu ? 4 : states > 1 ? 8 : 16;
    layout.loop.unroll = chooser_.choose(role + "steps", few_steps, powers(2, 32));
    if (machine_.serial_threads()) return layout;
    const auto entries = static_cast<std::int64_t>(states * (states + 1) * size_of(type_));
    const int room = power_at_most(static_cast<double>(machine_.shared_budget()) / static_cast<double>(entries));
    const int most = std::min({machine_.most_threads(), machine_.target.cpu ? 64 : 512, room});
    const int side_by_side =
        is_adjacent ? 1 : std::min({power_at_least(typical_points(rows_)), 32, std::max(most / 8, 1)});
    layout.team = chooser_.choose(role + "team", std::min(most / side_by_side, states > 2 ? 8 : 32),
                                  powers(1, std::min(most, 32)));
    const int slots = is_adjacent ? std::min(most, 128) / layout.team : side_by_side;
    layout.tiling.slots =
        chooser_.choose(role + "rows", std::clamp(slots, 1, most / layout.team), powers(1, most / layout.team));
    return layout;
  }

  std::optional<StageId> share_rows(RecurrenceLaunch work, const std::vector<Affine>& map, Term condition) {
    work.map = map;
    work.layout = team_layout(map.size(), is_along_memory_, "");
    work.starts.assign(map.size(), terms_.constant(type_, 0));
    const std::int64_t granule = std::int64_t{work.layout.team} * work.layout.loop.unroll;
    const Term one = terms_.number(1);
    const Term threads = terms_.max(terms_.mul(terms_.points(rows_), work.layout.team), one);
    // Segments read everything twice, which pays only where the teams alone would leave most of the device idle.
    const auto load = static_cast<std::int64_t>(machine_.full_load());
    Term wanted = terms_.where(
        terms_.less(threads, terms_.number(load / 8)),
        terms_.min(terms_.floor_div(terms_.number(load / 2), threads), terms_.floor_div(length_, 4 * granule)), one);
    if (const std::int64_t limit = machine_.target.quirks.loop_iteration_limit; limit > 0)
      wanted = terms_.max(wanted, terms_.ceil_div(length_, granule * (limit / 2)));
    const Term granules = terms_.max(terms_.ceil_div(length_, terms_.mul(terms_.max(wanted, one), granule)), one);
    work.count = terms_.mul(graph_.limits.as_one_size("granules", granules, length_, granule), granule);
    const Term segments = graph_.limits.as_one_size("segments", terms_.ceil_div(length_, work.count), length_, granule);
    work.first = terms_.number(0);
    if (segments->high > 1) carry_across(work, segments, terms_.both(condition, terms_.less(one, segments)));
    if (is_float(type_)) {
      work.trouble = graph_.add_scratch(chooser_.name + "_trouble", ScalarType::I32, {});
      const Store cleared = graph_.address(Write{*work.trouble, {}, terms_.constant(ScalarType::I32, 0)});
      choose_nest(chooser_, {"clear", {}, {cleared}, condition});
    }
    const std::optional<StageId> trouble = work.trouble;
    add(std::move(work), condition, "");
    return trouble;
  }

  /// Has each team take one segment, from the states that the earlier segments leave.
  void carry_across(RecurrenceLaunch& work, Term segments, Term condition) {
    const Term segment = graph_.limits.chunk_axis("segment", segments, 1);
    const std::vector<Term> axes = is_along_memory_ ? joined(rows_, {segment}) : joined({segment}, rows_);
    const auto states = static_cast<std::int64_t>(work.states.size());
    const auto add_fields = [&](const char* name, std::int64_t count) {
      return graph_.add_scratch(chooser_.name + name, type_, joined({terms_.number(count)}, extents_of(axes)));
    };
    const StageId maps = add_fields("_maps", states * (states + 1));
    const StageId carried = add_fields("_carried", states);
    const auto field = [&](StageId stage, std::int64_t n) {
      return terms_.read(stage, type_, joined({terms_.number(n)}, axes));
    };
    const auto set = [&](Term read, Term value) { return graph_.address(Write{read->ref, read->operands, value}); };
    work.layout.tiling.axes = axes;
    work.first = terms_.mul(segment, work.count);

    RecurrenceLaunch totals = work;
    for (std::int64_t n = 0; n < states * (states + 1); ++n)
      totals.totals.push_back(set(field(maps, n), work.starts[0]));
    add(std::move(totals), condition, "maps");

    RecurrenceLaunch carry = {
        segment,     work.states,      {},       {},
        work.starts, terms_.number(0), segments, team_layout(work.states.size(), is_along_memory_, "carry.")};
    for (std::int64_t n = 0; n < states; ++n) {
      Affine& row = carry.map.emplace_back();
      Term next = row.offset = graph_.address(field(maps, n * (states + 1) + states));
      for (std::int64_t from = 0; from < states; ++from) {
        const Term factor = row.factors.emplace_back(graph_.address(field(maps, n * (states + 1) + from)));
        next = terms_.combine(Reduction::Sum, next, terms_.binary(Op::Mul, factor, work.states[from]));
      }
      carry.nexts.push_back(next);
      carry.stores.push_back(set(field(carried, n), work.states[n]));
    }
    const Term is_later = terms_.less(terms_.number(0), segment);
    for (std::int64_t n = 0; n < states; ++n) {
      const Term start = graph_.address(field(carried, n));
      work.starts[n] =
          terms_.where(is_later, terms_.load(carried, type_, start->operands[0], is_later), work.starts[n]);
    }
    add(std::move(carry), condition, "carry");
  }

  Chooser& chooser_;
  Graph& graph_;
  Terms& terms_;
  const Machine& machine_;
  const Group& group_;
  // These two are along the order of the steps.
  std::vector<Recurrence> recurrences_;
  std::vector<Write> writes_;
  ScalarType type_;
  Term along_;
  Term length_;
  std::vector<Term> rows_;
  bool is_along_memory_;
  std::int64_t nearest_loaded_ = INT64_MAX;  ///< The least distance at which it loads its own elements.
};

}  // namespace

void choose_recurrence(Chooser& chooser, const Group& group) {
  if (!is_constant(chooser.terms.points(group.axes), 0)) RecurrenceChooser(chooser, group).run();
}

}  // namespace lanecast::schedule
