#pragma once

#include <string>
#include <vector>

#include "schedule/choose/launches.h"
#include "schedule/graph/machine.h"

namespace lanecast::schedule {

/// Chooses the launches of one group, and offers its choices as knobs named GROUP.KNOB.
class Chooser {
 public:
  Chooser(Graph& graph, const Machine& machine, const Choices& choices, std::string name)
      : graph(graph),
        terms(graph.terms),
        machine(machine),
        target(machine.target),
        name(std::move(name)),
        choices_(choices) {}

  Graph& graph;
  Terms& terms;
  const Machine& machine;
  const Target& target;
  const std::string name;
  std::vector<ChosenLaunch> launches;
  std::vector<Knob> knobs;

  /// Offers a knob, and gives the caller's choice if it is among `values`, or else `preferred`.
  int choose(const std::string& knob, std::int64_t preferred, std::vector<std::int64_t> values);
  /// Adds a launch that makes `stores` and also loads what is in `others`. Its time is at least that of its bytes.
  void add(ChosenLaunch launch, const std::vector<Store>& stores, std::vector<Term> others = {});

 private:
  const Choices& choices_;
};

int power_at_least(double value);
int power_at_most(double value);
std::vector<std::int64_t> powers(int least, int most);

/// Groups the program and chooses every launch, for the sizes that `assumptions` allow. Adds to `faults`.
Schedule choose_schedule(const frontend::Program& program, const Target& target, const Options& options,
                         const Assumptions& assumptions, std::vector<std::string>& faults);

// Those that give a `bool` have added no launch where it is false.
void choose_scatter(Chooser& chooser, const Group& group);
void choose_stencil(Chooser& chooser, const Group& group);
/// Leaves to the later groups only the merging of parts.
void choose_band(Chooser& chooser, std::span<Group> groups);
void choose_recurrence(Chooser& chooser, const Group& group);
/// For all the groups of a loop.
void choose_resident_loop(Chooser& chooser, std::span<const Group> groups);
bool choose_product(Chooser& chooser, const Group& group);
bool choose_stream(Chooser& chooser, const Group& group);
/// For `GroupingRules`.
bool stream_pays(Chooser& chooser, const Stream& stream, double share);

}  // namespace lanecast::schedule
