#include "driver/compiler/trials.h"

#include <algorithm>
#include <thread>

#include "driver/calls/binding.h"
#include "driver/calls/invocation.h"
#include "runtime/execute/parallel.h"
#include "support/fail.h"
#include "support/scalar.h"
#include "support/stopwatch.h"

namespace lanecast {
namespace {

using detail::Access;

// A call this long needs no batches to be timed well.
constexpr double kLongCallSeconds = 0.1;
// The most that starting one call and waiting for it adds.
constexpr double kWaitSeconds = 2e-4;

constexpr std::string_view kCheckers = R"(
  kernel spoil_exact<T>(want: T[N]) -> (got: T[N]) { got[i] = T(want[i] == 0) }
  kernel spoil_float<T>(want: T[N]) -> (got: T[N]) { got[i] = T(where(isnan(want[i]), 0.0, nan)) }

  kernel count_exact<T>(want: T[N], got: T[N], tolerance: f32) -> (count: f32) {
    count = sum[i](f32(want[i] != got[i]))
  }
  kernel count_float<T>(want: T[N], got: T[N], tolerance: f32) -> (count: f32) {
    usual = mean[i](where(isfinite(want[i]), abs(want[i]), 0))
    near[i] = isfinite(want[i]) && abs(want[i] - got[i]) <= tolerance * (abs(want[i]) + usual)
    count = sum[i](f32(!(near[i] || want[i] == got[i] || (isnan(want[i]) && isnan(got[i])))))
  }
)";

/// Schedules add in different orders, and round their temporaries at different points.
double tolerance_between_schedules(ScalarType type) {
  switch (type) {
    case ScalarType::BF16: return 3e-2;
    case ScalarType::F16: return 1e-2;
    case ScalarType::F32: return 1e-3;
    default: return 1e-9;
  }
}

Tensor flat(const Tensor& tensor) { return tensor.reshape({tensor.elements()}); }

std::shared_ptr<const driver::Instance> instantiate(const Kernel& kernel, Arguments inputs, const Device& device) {
  const driver::Compilable& definition = driver::Compilable::of(kernel, "setting knobs");
  if (!detail::opened(device)) fail(ErrorKind::Usage, "the host device interprets kernels, so it has no knobs");
  const Options& options = Access::state(kernel).options();
  const Bindings bindings = detail::bind_arguments(definition, options, inputs);
  return definition.instantiate(definition.fixed_bindings(bindings, options, &device));
}

}  // namespace

namespace driver {

int compile_threads() { return static_cast<int>(std::max(1U, std::thread::hardware_concurrency())); }

TestBench::TestBench(const Kernel& kernel, Arguments inputs)
    : kernel_(kernel),
      device_(Access::state(kernel).device_of(inputs)),
      instance_(instantiate(kernel, inputs, device_)),
      inputs_(inputs.begin(), inputs.end()) {
  detail::require_inputs(Access::state(kernel).declaration(), inputs);
  for (Argument& input : inputs_) {
    const auto* array = std::get_if<HostArray>(&input.value);
    if (array != nullptr && !array->shape.empty()) input = Tensor::borrow(device_, *array);
  }
}

std::vector<schedule::Knob> TestBench::offered(const Knobs& knobs) const {
  return lower(*instance_, detail::opened(device_)->target(), {Access::state(kernel_).options().plain, knobs}).knobs;
}

Candidate TestBench::compile_one(const Knobs& knobs) const {
  Candidate candidate{{knobs, 0, {}}};
  Options options = Access::state(kernel_).options();
  options.device = device_;
  for (const auto& [name, value] : knobs) options.knobs[name] = value;
  try {
    candidate.trial.problem = find_ignored(knobs, offered(options.knobs));
    if (!candidate.trial.problem.empty()) return candidate;
    const Kernel kernel = detail::make_kernel(Access::state(kernel_).definition(), std::move(options));
    kernel.prepare(inputs_);
    candidate.kernel = kernel;
  } catch (const Error& error) {
    candidate.trial.problem = error.what();
  }
  return candidate;
}

std::vector<Candidate> TestBench::compile(std::span<const Knobs> all) const {
  std::vector<Candidate> candidates(all.size());
  runtime::for_each_in_parallel(all.size(), compile_threads(),
                                [&](std::size_t i, int /*worker*/) { candidates[i] = compile_one(all[i]); });
  return candidates;
}

void TestBench::expect_outputs_of(const Kernel& kernel) {
  outputs_.clear();
  checkers_.clear();
  expected_ = kernel.call(inputs_);
  device_.wait();
  const Program checkers = parse(kCheckers, "<tuner>");
  for (const Tensor& tensor : expected_) {
    outputs_.push_back(Tensor::empty(device_, tensor.type(), tensor.shape()));
    const std::string kind = is_float(tensor.type()) ? "float" : "exact";
    checkers_.push_back({checkers.kernel("spoil_" + kind), checkers.kernel("count_" + kind)});
  }
}

void TestBench::spoil_outputs() const {
  for (std::size_t i = 0; i < outputs_.size(); ++i) checkers_[i].spoil.run({flat(expected_[i])}, {flat(outputs_[i])});
  device_.wait();
}

std::string TestBench::find_difference() const {
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    const Tensor counted = checkers_[i].count_differences(flat(expected_[i]), flat(outputs_[i]),
                                                          tolerance_between_schedules(outputs_[i].type()));
    const float count = counted.to_vector<float>()[0];
    if (count == 0) continue;
    return fmt::format("{:.0f} of the {} elements of {} differ from the default schedule's", count,
                       outputs_[i].elements(), kernel_.info().outputs[i].name);
  }
  return {};
}

Trial TestBench::measure(const Candidate& candidate, double seconds_to_beat) const {
  Trial trial = candidate.trial;
  if (!candidate.kernel) return trial;
  const auto run_once = [&] {
    const Stopwatch watch;
    candidate.kernel->run(inputs_, outputs_);
    device_.wait();
    return watch.seconds();
  };
  try {
    spoil_outputs();
    run_once();  // Some drivers finish compiling only now.
    trial.problem = find_difference();
    trial.seconds = run_once();
    if (trial.seconds < std::min(kLongCallSeconds, 1.5 * seconds_to_beat + kWaitSeconds)) {
      trial.seconds = candidate.kernel->time(inputs_, outputs_);
    }
  } catch (const Error& error) {
    trial.problem = error.what();
  }
  return trial;
}

}  // namespace driver

std::vector<KnobInfo> knobs(const Kernel& kernel, Arguments inputs) {
  const Device device = Access::state(kernel).device_of(inputs);
  const auto instance = instantiate(kernel, inputs, device);
  const schedule::Options options = driver::schedule_options(*instance, Access::state(kernel).options(), &device);
  std::vector<KnobInfo> all;
  for (const schedule::Knob& knob : driver::lower(*instance, detail::opened(device)->target(), options).knobs) {
    all.push_back({knob.name, knob.chosen, knob.values});
  }
  return all;
}

void sweep(const Kernel& kernel, Arguments inputs, List<Knobs> candidates,
           const std::function<void(const Trial&)>& report) {
  driver::TestBench bench(kernel, inputs);
  bench.expect_outputs_of(kernel);
  const auto round = static_cast<std::size_t>(driver::compile_threads()) * 2;
  for (std::size_t first = 0; first < candidates.size(); first += round) {
    const auto some = candidates.subspan(first, std::min(round, candidates.size() - first));
    for (const driver::Candidate& candidate : bench.compile(some)) report(bench.measure(candidate));
  }
}

}  // namespace lanecast
