#include "runtime/execute/loaded_executable.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "runtime/execute/engine.h"
#include "runtime/execute/resolved_plan.h"
#include "support/fail.h"
#include "support/platform/process.h"
#include "support/stopwatch.h"

namespace lanecast::runtime {

class LoadedExecutable::State {
 public:
  State(std::shared_ptr<Device> device, std::shared_ptr<const Executable> executable)
      : device_(std::move(device)), executable_(std::move(executable)), programs_(executable_->kernels.size()) {}
  ~State() { device_->engine().retire(std::move(programs_)); }
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  const std::shared_ptr<Device>& device() const { return device_; }
  const Executable& executable() const { return *executable_; }
  double driver_seconds() const { return driver_seconds_; }

  ResolvedPlan resolve(std::span<const std::int64_t> sizes) const {
    return resolve_plan(*executable_, sizes, device_->record(), device_->engine().max_bound_bytes());
  }

  /// With its programs. Calls mostly repeat their sizes, so the last is kept.
  std::shared_ptr<const ResolvedPlan> prepare(std::span<const std::int64_t> sizes) {
    check_not_forked();
    const std::lock_guard lock(mutex_);
    if (!last_ || !std::equal(sizes.begin(), sizes.end(), last_->sizes.begin(), last_->sizes.end())) {
      ResolvedPlan plan = resolve(sizes);
      build_missing(plan);
      for (ResolvedLaunch& launch : plan.launches) launch.program = programs_[launch.launch->kernel].get();
      for (const Scratch& scratch : plan.variant->scratch) {
        plan.tables.push_back(scratch.is_table() ? uploaded(scratch) : nullptr);
      }
      last_ = std::make_shared<const ResolvedPlan>(std::move(plan));
    }
    return last_;
  }

  void run(const Call& call, std::vector<LaunchTime>* times) {
    const std::shared_ptr<const ResolvedPlan> plan = prepare(call.sizes);
    check(call, *plan);
    device_->engine().run(executable_, *plan, call, recording_, times);
  }

 private:
  const Signature& signature() const { return executable_->plan.signature; }

  void build_missing(const ResolvedPlan& plan) {
    std::vector<const KernelCode*> missing;
    std::vector<bool> listed(programs_.size());
    for (const ResolvedLaunch& launch : plan.launches) {
      const int kernel = launch.launch->kernel;
      if (!programs_[kernel] && !listed[kernel]) missing.push_back(launch.code);
      listed[kernel] = true;
    }
    if (missing.empty()) return;

    const Stopwatch watch;
    std::vector<std::shared_ptr<Program>> built = device_->engine().programs().build(missing, *executable_);
    driver_seconds_ = driver_seconds_ + watch.seconds();
    for (std::size_t i = 0; i < missing.size(); ++i) {
      programs_[missing[i] - executable_->kernels.data()] = std::move(built[i]);
    }
  }

  const Buffer* uploaded(const Scratch& table) {
    std::shared_ptr<Buffer>& known = tables_[&table];
    if (!known) {
      std::shared_ptr<Buffer> buffer = device_->allocate(std::ssize(table.contents));
      buffer->upload(std::as_bytes(std::span(table.contents)));
      known = std::move(buffer);
    }
    return known.get();
  }

  void check(const Call& call, const ResolvedPlan& plan) const {
    const std::vector<Parameter>& inputs = signature().inputs;
    const std::vector<Parameter>& outputs = signature().outputs;
    if (call.inputs.size() != inputs.size() || call.outputs.size() != outputs.size()) {
      fail(ErrorKind::Usage, "'{}' has {} inputs and {} outputs, but got {} and {}", signature().name, inputs.size(),
           outputs.size(), call.inputs.size(), call.outputs.size());
    }
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].kind == ParameterKind::Tensor)
        check_buffer(inputs[i], call.inputs[i].buffer, plan.input_bytes[i], false);
    }
    for (std::size_t o = 0; o < outputs.size(); ++o) {
      const Buffer* output = call.outputs[o];
      check_buffer(outputs[o], output, plan.output_bytes[o], true);
      for (std::size_t earlier = 0; earlier < o; ++earlier) {
        check_apart(outputs[o], *output, outputs[earlier], *call.outputs[earlier]);
      }
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        const Buffer* input = call.inputs[i].buffer;
        if (inputs[i].kind != ParameterKind::Tensor) continue;
        const bool in_place =
            input->has_same_bytes(*output) &&
            lanecast::may_alias(signature(), *plan.variant, {static_cast<int>(o), static_cast<int>(i)});
        if (!in_place) check_apart(outputs[o], *output, inputs[i], *input);
      }
    }
  }

  void check_buffer(const Parameter& parameter, const Buffer* buffer, std::int64_t bytes, bool written) const {
    if (!buffer) fail(ErrorKind::Usage, "the tensor '{}' of '{}' has no buffer", parameter.name, signature().name);
    if (buffer->device() != device_) {
      const bool reopened = buffer->device()->engine().is_lost();
      fail(ErrorKind::Usage, "the tensor '{}' is on {}{}, but '{}' runs on {}", parameter.name,
           buffer->device()->record().label(), reopened ? " as it was before it was lost" : "", signature().name,
           device_->record().label());
    }
    if (buffer->bound().bytes() < bytes) {
      fail(ErrorKind::Data, "the tensor '{}' of '{}' takes {} bytes, but its buffer has {}", parameter.name,
           signature().name, bytes, buffer->bytes());
    }
    if (!buffer->for_launch(written)) bug("the tensor '{}' lies where no kernel can take it", parameter.name);
  }

  void check_apart(const Parameter& output, const Buffer& written, const Parameter& other, const Buffer& buffer) const {
    if (!written.overlaps(buffer)) return;
    fail(ErrorKind::Usage, "the output '{}' of '{}' shares its memory with '{}'; give it a tensor of its own",
         output.name, signature().name, other.name);
  }

  std::shared_ptr<Device> device_;
  std::shared_ptr<const Executable> executable_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<Program>> programs_;  ///< For each kernel; null until it is needed.
  std::unordered_map<const Scratch*, std::shared_ptr<Buffer>> tables_;
  std::shared_ptr<const ResolvedPlan> last_;
  std::unique_ptr<Recording> recording_;  ///< The engine's mutex guards it.
  std::atomic<double> driver_seconds_ = 0;
};

LoadedExecutable::LoadedExecutable(std::shared_ptr<Device> device, std::shared_ptr<const Executable> executable)
    : state_(std::make_unique<State>(std::move(device), std::move(executable))) {}

LoadedExecutable::~LoadedExecutable() {
  if (drivers_are_gone()) abandon(std::move(state_));
}

const std::shared_ptr<Device>& LoadedExecutable::device() const { return state_->device(); }

const Executable& LoadedExecutable::executable() const { return state_->executable(); }

void LoadedExecutable::prepare(std::span<const std::int64_t> sizes) { state_->prepare(sizes); }

void LoadedExecutable::run(const Call& call) { state_->run(call, nullptr); }

bool LoadedExecutable::may_alias(std::span<const std::int64_t> sizes, const Alias& alias) {
  return lanecast::may_alias(executable().plan.signature, *state_->prepare(sizes)->variant, alias);
}

std::vector<LaunchTime> LoadedExecutable::profile(const Call& call) {
  std::vector<LaunchTime> times;
  state_->run(call, &times);
  device()->wait();
  return times;
}

int LoadedExecutable::launch_count(std::span<const std::int64_t> sizes) {
  return static_cast<int>(state_->resolve(sizes).launches.size());
}

double LoadedExecutable::driver_seconds() const { return state_->driver_seconds(); }

}  // namespace lanecast::runtime
