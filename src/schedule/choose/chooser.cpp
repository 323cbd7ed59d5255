#include "schedule/choose/chooser.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "schedule/terms/typical.h"

namespace lanecast::schedule {

int Chooser::choose(const std::string& knob, std::int64_t preferred, std::vector<std::int64_t> values) {
  if (std::ranges::count(values, preferred) == 0) values.push_back(preferred);
  if (machine.plain || values.size() == 1) return static_cast<int>(preferred);
  const std::string whole_name = name + "." + knob;
  const auto choice = choices_.find(whole_name);
  const bool is_set = choice != choices_.end() && std::ranges::count(values, choice->second) > 0;
  const std::int64_t chosen = is_set ? choice->second : preferred;
  if (std::ranges::count(knobs, whole_name, &Knob::name) == 0) knobs.push_back({whole_name, chosen, std::move(values)});
  return static_cast<int>(chosen);
}

void Chooser::add(ChosenLaunch launch, const std::vector<Store>& stores, std::vector<Term> others) {
  for (Term& other : others) other = graph.address(other);
  std::map<StageId, double> touched;  // How many elements at most, where sizes are static.
  const auto touch = [&](std::vector<StageId>& list, StageId stage, Term offset) {
    if (graph.stages[stage].is_shared) return;
    if (!touched.contains(stage)) list.push_back(stage);
    touched[stage] += are_constant(extents_of(offset->axes)) ? typical_points(offset->axes) : HUGE_VAL;
  };
  for (const Store& store : stores) touch(launch.writes, store.stage, store.offset);
  for (Term load : find_all(joined(terms_of(stores), others), Kind::Load))
    touch(launch.reads, load->ref, load->operands[0]);
  Sum bytes;
  for (const auto& [id, elements] : touched) {
    const Stage& stage = graph.stages[id];
    const Term all = terms.product(stage.shape);
    graph.limits.index_type(all);
    const bool is_part = elements < static_cast<double>(all->low);
    bytes.add(is_part ? terms.number(static_cast<std::int64_t>(elements)) : all,
              static_cast<std::int64_t>(size_of(stage.type)));
  }
  launch.bytes = terms.sum(std::move(bytes));
  launch.seconds = std::max(launch.seconds, machine.seconds_to_move(typical(launch.bytes))) + Machine::kLaunchSeconds;
  launch.name = launch.role.empty() ? name : name + "_" + launch.role;
  launches.push_back(std::move(launch));
}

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

}  // namespace lanecast::schedule
