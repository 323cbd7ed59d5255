// Climbs from the cost model's choice: first by changing one knob, and where none helps, two at a time.

#include <algorithm>
#include <set>

#include "driver/calls/handles.h"
#include "driver/calls/kernel_state.h"
#include "driver/compiler/reference_check.h"
#include "driver/compiler/trials.h"
#include "driver/compiler/tuning_store.h"
#include "support/fail.h"
#include "support/stopwatch.h"

namespace lanecast {
namespace {

using driver::Candidate;

// A smaller gain than this is noise.
constexpr double kWorthwhile = 0.98;
constexpr std::int64_t kReferenceEffort = 50'000'000;

Knobs chosen_values(const std::vector<schedule::Knob>& offered) {
  Knobs chosen;
  for (const schedule::Knob& knob : offered) chosen[knob.name] = knob.chosen;
  return chosen;
}

/// One knob's change, and how far along its values that goes.
struct Step {
  std::string name;
  std::int64_t value = 0;
  std::ptrdiff_t distance = 0;
};

/// The sets of knobs near the chosen ones, the nearest first.
std::vector<Knobs> neighbours(const std::vector<schedule::Knob>& offered, const Knobs& asked) {
  std::vector<Step> steps;
  for (const schedule::Knob& knob : offered) {
    const auto chosen = std::find(knob.values.begin(), knob.values.end(), knob.chosen);
    for (auto value = knob.values.begin(); value != knob.values.end(); ++value) {
      if (value != chosen) steps.push_back({knob.name, *value, std::abs(value - chosen)});
    }
  }
  std::stable_sort(steps.begin(), steps.end(), [](const Step& a, const Step& b) { return a.distance < b.distance; });

  std::vector<Knobs> all;
  for (const Step& step : steps) all.emplace_back(asked)[step.name] = step.value;
  std::erase_if(steps, [](const Step& step) { return step.distance > 1; });
  constexpr std::size_t kMostPairedSteps = 64;
  for (std::size_t second = 0; second < std::min(steps.size(), kMostPairedSteps); ++second) {
    for (std::size_t first = 0; first < second; ++first) {
      if (steps[first].name == steps[second].name) continue;
      Knobs& knobs = all.emplace_back(asked);
      knobs[steps[first].name] = steps[first].value;
      knobs[steps[second].name] = steps[second].value;
    }
  }
  return all;
}

class Tuner {
 public:
  Tuner(const Kernel& kernel, Arguments inputs, const TuneOptions& options)
      : options_(options), bench_(kernel, inputs) {}

  Tuning run() {
    const Candidate standard = start();
    while (has_time_for(longest_compile_ + longest_trial_) && try_some_neighbours()) continue;
    if (best_.trial.knobs != standard.trial.knobs) confirm_against(standard);
    // Storing no knobs where the default won lets a later cost model do better.
    const bool improved = state_.best.knobs != standard.trial.knobs;
    state_.stored = driver::store_tuning(bench_.instance(), bench_.device(), improved ? state_.best.knobs : Knobs{});
    state_.progress = 1;
    if (options_.on_progress) options_.on_progress(state_);
    return state_;
  }

 private:
  /// Takes the default schedule, once the reference agrees with it, as the measure of the others.
  Candidate start() {
    const std::vector<schedule::Knob> offered = bench_.offered({});
    const Knobs chosen = chosen_values(offered);
    seen_.insert(chosen);
    best_ = compile({chosen}).front();
    if (!best_.kernel) fail(ErrorKind::Program, "{}", best_.trial.problem);
    const Stopwatch watch;
    if (const std::string problem = check_best(); !problem.empty())
      fail(ErrorKind::Data, "the default schedule {}", problem);
    check_seconds_ = watch.seconds();
    state_.best = bench_.measure(best_);
    if (state_.best.seconds == 0) fail(ErrorKind::Device, "{}", state_.best.problem);
    state_.default_seconds = state_.best.seconds;
    longest_trial_ = 3 * state_.default_seconds;
    look_around({});
    return best_;
  }

  /// Takes the best kernel's outputs as the right ones. Says what is amiss if the reference does not confirm them.
  std::string check_best() {
    bench_.expect_outputs_of(*best_.kernel);
    for (const Comparison& found :
         driver::compare_outputs(*best_.kernel, bench_.inputs(), bench_.expected(), kReferenceEffort)) {
      if (found.wrong > 0) return "is wrong: " + found.first_wrong;
      if (!found.passed())
        return "cannot be checked on these inputs, so neither could a faster one: " + found.undecided;
    }
    return {};
  }

  void look_around(const Knobs& asked) {
    waiting_ = neighbours(bench_.offered(asked), asked);
    std::reverse(waiting_.begin(), waiting_.end());
  }

  /// Whether there were any.
  bool try_some_neighbours() {
    // Knobs that are not asked for follow the cost model, so different requests can be the same schedule.
    std::vector<Knobs> asked;
    std::vector<Knobs> chosen;
    while (!waiting_.empty() && static_cast<int>(asked.size()) < driver::compile_threads() && has_time_for(0)) {
      Knobs knobs = std::move(waiting_.back());
      waiting_.pop_back();
      Knobs result = outcome_of(knobs);
      if (!seen_.insert(result).second) continue;
      asked.push_back(std::move(knobs));
      chosen.push_back(std::move(result));
    }
    const std::vector<Candidate> candidates = compile(chosen);
    for (std::size_t i = 0; i < candidates.size() && has_time_for(longest_trial_); ++i) {
      if (beats_best(candidates[i])) look_around(asked[i]);
    }
    return !candidates.empty();
  }

  Knobs outcome_of(const Knobs& asked) const {
    try {
      return chosen_values(bench_.offered(asked));
    } catch (const Error&) {
      return best_.trial.knobs;  // Already seen, and so passed over.
    }
  }

  std::vector<Candidate> compile(const std::vector<Knobs>& all) {
    const Stopwatch watch;
    std::vector<Candidate> candidates = bench_.compile(all);
    longest_compile_ = std::max(longest_compile_, watch.seconds());
    return candidates;
  }

  bool beats_best(const Candidate& candidate) {
    const Stopwatch watch;
    const Trial trial = bench_.measure(candidate, state_.best.seconds);
    longest_trial_ = std::max(longest_trial_, watch.seconds());
    const bool better = trial.problem.empty() && trial.seconds < kWorthwhile * state_.best.seconds;
    if (better) {
      best_ = candidate;
      state_.best = trial;
    }
    ++state_.trials;
    state_.progress = std::min(1.0, watch_.seconds() / options_.seconds);
    if (options_.on_progress) options_.on_progress(state_);
    return better;
  }

  /// The best of many noisy times flatters, so the winner must win again, and pass the default's check.
  void confirm_against(const Candidate& standard) {
    const Trial before = bench_.measure(standard);
    const Trial after = bench_.measure(best_);
    state_.default_seconds = before.seconds;
    const bool wins = after.problem.empty() && after.seconds < kWorthwhile * before.seconds && check_best().empty();
    state_.best = wins ? after : before;
  }

  /// Keeps a margin for work that takes longer than any before it, and time to confirm the winner.
  bool has_time_for(double seconds) const {
    return watch_.seconds() + 1.5 * seconds + 2 * longest_trial_ + check_seconds_ < options_.seconds;
  }

  Stopwatch watch_;
  const TuneOptions& options_;
  driver::TestBench bench_;
  Tuning state_;
  Candidate best_;
  std::set<Knobs> seen_;
  std::vector<Knobs> waiting_;  ///< The next is last.
  double longest_compile_ = 0;
  double longest_trial_ = 0;
  double check_seconds_ = 0;
};

}  // namespace

Tuning tune(const Kernel& kernel, Arguments inputs, const TuneOptions& options) {
  detail::KernelState& state = detail::Access::state(kernel);
  if (state.options().plain || !state.options().knobs.empty()) {
    fail(ErrorKind::Usage, "kernel '{}' cannot be tuned while its schedule is fixed", kernel.info().name);
  }
  if (!(options.seconds > 0)) fail(ErrorKind::Usage, "tuning needs a time above 0 seconds, not {}", options.seconds);
  Tuning result = Tuner(kernel, inputs, options).run();
  state.forget_specialisations();
  return result;
}

}  // namespace lanecast
