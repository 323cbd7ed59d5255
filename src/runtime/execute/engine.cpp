#include "runtime/execute/engine.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <new>
#include <utility>

#include "support/fail.h"
#include "support/platform/memory.h"
#include "support/platform/process.h"
#include "support/scalar.h"

namespace lanecast::runtime {
namespace {

/// A caller who never waits is made to after this many, so that the driver's queue cannot grow without end.
constexpr int kMaxUnfinished = 4096;
constexpr std::size_t kMaxKernelsNamed = 4;
/// A CPU's memory is the whole program's, so its pool keeps less.
constexpr std::int64_t kMaxIdleCpuBytes = std::int64_t{1} << 30;

std::unique_ptr<Queue> open_queue(const DeviceRecord& record) {
  if (!record.left_out.empty()) fail(ErrorKind::Device, "cannot open {}: {}", record.label(), record.left_out);
  if (!record.adapter) bug("{} has no driver to open", record.label());
  try {
    return record.adapter->open(record);
  } catch (const DriverError& error) {
    fail(ErrorKind::Device, "cannot open {}: {}", record.label(), error.what());
  }
}

std::int64_t max_idle_bytes(const DeviceRecord& record) {
  if (record.type == DeviceType::Cpu) return std::min(record.memory_bytes / 2, kMaxIdleCpuBytes);
  return record.memory_bytes / 4;
}

std::string while_running(const std::vector<std::string>& kernels) {
  std::string text;
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    if (i == kMaxKernelsNamed) return text + " or a later kernel";
    text += fmt::format("{} '{}'", i == 0 ? " while running" : " or", kernels[i]);
  }
  return text;
}

bool is_input(const Buffer& buffer, const Call& call) {
  return std::any_of(call.inputs.begin(), call.inputs.end(),
                     [&](const Argument& input) { return input.buffer == &buffer; });
}

bool is_redundant(const Launch& launch, const Signature& signature, const Call& call) {
  if (!launch.initialises_output) return false;
  const std::optional<int> input = signature.outputs[*launch.initialises_output].in_place_of;
  return input && call.inputs[*input].buffer == call.outputs[*launch.initialises_output];
}

}  // namespace

Engine::Engine(const DeviceRecord& record)
    : record_(record),
      queue_(open_queue(record)),
      programs_(*queue_, record),
      max_idle_bytes_(max_idle_bytes(record)),
      transfers_(*queue_) {}

Engine::~Engine() { drain(); }

std::unique_lock<std::mutex> Engine::enter() {
  check_not_forked();
  return std::unique_lock(mutex_);
}

/// Turns a driver's failure into an `Error`, and finds out whether the device has survived it.
template <typename Action>
auto Engine::guarded(std::string_view verb, std::string_view subject, Action action) {
  if (loss_) throw Error(*loss_);
  try {
    return action();
  } catch (const DriverError& error) {
    busy_ = true;
    finish();
    fail(ErrorKind::Device, "{} failed to {} {}: {}", record_.label(), verb,
         subject.empty() ? "a buffer" : fmt::format("'{}'", subject), error.what());
  }
}

void Engine::finish() {
  if (loss_) throw Error(*loss_);
  if (!busy_) return;
  std::array<FaultRecord, kFaultWords> storage;
  const std::span fault_words(storage.data(), outcomes_.fault_words_in_use());
  try {
    queue_->finish(fault_words);
  } catch (const DriverError& error) {
    loss_ = Error(ErrorKind::Device, fmt::format("{} was lost{}, and its buffers with it: {}", record_.label(),
                                                 while_running(unfinished_kernels_), error.what()));
    is_lost_ = true;
    throw Error(*loss_);
  }
  outcomes_.settle(fault_words);
  busy_ = false;
  unfinished_launches_ = 0;
  unfinished_kernels_.clear();
  retired_.clear();
}

bool Engine::try_finish() noexcept {
  try {
    finish();
    return true;
  } catch (const std::exception&) {
    // The next call reports the loss.
    return false;
  }
}

void Engine::wait() {
  const auto lock = enter();
  finish();
  outcomes_.report();
}

void Engine::drain() noexcept {
  const std::lock_guard lock(mutex_);
  try_finish();
}

const Target& Engine::target() {
  std::call_once(target_checked_, [&] {
    check_not_forked();
    target_ = queue_->checked_target();
  });
  return target_;
}

DeviceCounters Engine::counters() {
  const auto lock = enter();
  counters_.kernels_compiled = programs_.compiled();
  counters_.submissions = queue_->submissions();
  return counters_;
}

std::int64_t Engine::capacity_for(std::int64_t bytes) const {
  const std::int64_t capacity = Pool::capacity_for(bytes);
  return capacity <= record_.target.max_buffer_bytes ? capacity : round_up(bytes, kBufferAlignment);
}

std::unique_ptr<Memory> Engine::allocate(std::int64_t bytes) {
  if (bytes > record_.target.max_buffer_bytes) {
    fail(ErrorKind::Data, "a tensor takes {}, but the largest buffer on {} is {}", describe_bytes(bytes),
         record_.label(), describe_bytes(record_.target.max_buffer_bytes));
  }
  if (!is_lost_) {
    if (std::unique_ptr<Memory> memory = pool_.take(capacity_for(bytes))) return memory;
  }
  const auto lock = enter();
  return guarded("allocate", "", [&] { return obtain(bytes, ""); });
}

std::unique_ptr<Memory> Engine::obtain(std::int64_t bytes, std::string_view kernel) {
  std::unique_ptr<Memory> memory = pool_.take(capacity_for(bytes));
  if (memory) return memory;
  memory = ask_driver_for(capacity_for(bytes));
  if (!memory) {
    free_idle_memory(0);
    memory = ask_driver_for(capacity_for(bytes));
  }
  if (!memory) {
    fail(ErrorKind::Device, "{} is out of memory: {} needs {}, with {} in use of {}", record_.label(),
         kernel.empty() ? "a tensor" : fmt::format("a temporary of '{}'", kernel), describe_bytes(bytes),
         describe_bytes(counters_.held_bytes), describe_bytes(record_.memory_bytes));
  }
  ++counters_.allocations;
  counters_.held_bytes += memory->capacity;
  return memory;
}

std::unique_ptr<Memory> Engine::ask_driver_for(std::int64_t capacity) {
  // The system would promise a CPU device more memory than there is, and kill the process for using it.
  if (record_.type == DeviceType::Cpu && counters_.held_bytes + capacity > physical_memory_bytes()) return nullptr;
  return queue_->allocate(capacity);
}

void Engine::free_idle_memory(std::int64_t keep_bytes) {
  const std::vector<std::unique_ptr<Memory>> removed = pool_.shrink_to(keep_bytes);
  for (const std::unique_ptr<Memory>& memory : removed) counters_.held_bytes -= memory->capacity;
  if (!removed.empty()) try_finish();
}

std::unique_ptr<Memory> Engine::borrow(std::span<std::byte> data) {
  const auto lock = enter();
  return guarded("borrow", "", [&] { return queue_->borrow(data); });
}

void Engine::release(std::unique_ptr<Memory> memory) noexcept try {
  if (memory->borrowed) {
    const std::lock_guard lock(mutex_);
    guarded("return", "", [&] {
      queue_->map(*memory);
      queue_->unmap(*memory);
    });
    try_finish();
    memory.reset();
  } else if (pool_.give(std::move(memory)) > max_idle_bytes_) {
    const std::lock_guard lock(mutex_);
    free_idle_memory(max_idle_bytes_ / 4 * 3);
  }
} catch (const std::exception&) {
  // A destructor cannot report it, and the next call on a lost device does.
}

void Engine::retire(std::vector<std::shared_ptr<Program>> programs) noexcept {
  const std::lock_guard lock(mutex_);
  if (!busy_) return;
  try {
    retired_.insert(retired_.end(), programs.begin(), programs.end());
  } catch (const std::bad_alloc&) {
    try_finish();
  }
}

void Engine::upload(Buffer& buffer, std::span<const std::byte> data, std::int64_t offset) {
  const auto lock = enter();
  guarded("write", "", [&] {
    if (data.empty()) return;
    busy_ = true;
    transfers_.upload(data, *buffer.memory_, offset);
    queue_->offer();
  });
  if (std::ssize(data) == buffer.bytes_) buffer.outcome_.reset();
}

void Engine::copy(const Buffer& source, Buffer& destination) {
  const auto lock = enter();
  guarded("copy", "", [&] {
    if (source.bytes_ == 0) return;
    if (++unfinished_launches_ > kMaxUnfinished) finish();
    busy_ = true;
    queue_->duplicate(*source.memory_, *destination.memory_, source.bytes_);
    queue_->offer();
  });
  if (source.outcome_ || source.bytes_ == destination.bytes_) destination.outcome_ = source.outcome_;
}

void Engine::throw_if_failed(const Buffer& buffer) {
  if (!buffer.outcome_) return;
  finish();
  if (const std::shared_ptr<Failure>& failure = buffer.outcome_->failure) {
    failure->reported = true;
    throw Error(failure->error);
  }
}

void Engine::download(const Buffer& buffer, std::span<std::byte> data, std::int64_t offset) {
  const auto lock = enter();
  throw_if_failed(buffer);
  guarded("read", "", [&] {
    if (!data.empty()) transfers_.download(data, *buffer.memory_, offset);
  });
  finish();
}

std::byte* Engine::host_view(const Buffer& buffer) {
  Memory& memory = *buffer.memory_;
  if (!memory.host) return nullptr;
  const auto lock = enter();
  throw_if_failed(buffer);
  guarded("read", "", [&] {
    queue_->map(memory);
    queue_->unmap(memory);
  });
  finish();
  return memory.host;
}

void Engine::run(const std::shared_ptr<const Executable>& executable, const ResolvedPlan& plan, const Call& call,
                 std::vector<LaunchTime>* times) {
  const Signature& signature = executable->plan.signature;
  const auto lock = enter();
  Bindings bindings{plan, call};
  const auto end_call = [&](const std::shared_ptr<Outcome>& outcome, bool launched) {
    for (Buffer* output : call.outputs) {
      // An input that was to be updated in place is still good if nothing ran.
      if (launched || !is_input(*output, call)) output->outcome_ = outcome;
    }
    for (std::unique_ptr<Memory>& arena : bindings.arenas) pool_.give(std::move(arena));
  };
  bool launched = false;
  try {
    guarded("run", signature.name, [&] {
      const std::shared_ptr<Outcome> outcome = begin_call(executable, bindings);
      launched = true;
      for (const ResolvedLaunch& step : plan.launches) {
        if (!is_redundant(*step.launch, signature, call)) launch(step, bindings, times);
      }
      queue_->offer();
      end_call(outcome, launched);
    });
  } catch (const Error& error) {
    end_call(Outcomes::failed(error), launched);
    throw;
  } catch (const std::bad_alloc&) {
    // The arenas are about to be freed, and the launches so far may be using them.
    try_finish();
    throw;
  }

  // Exit must not pull the driver's compiler from under its threads, so let it start up and then get ahead of it.
  bool compiling = false;
  for (const ResolvedLaunch& step : plan.launches) compiling |= std::exchange(step.program->compiles_at_launch, false);
  if (compiling) {
    finish();
    drain_devices_at_exit();
  }
}

std::shared_ptr<Outcome> Engine::begin_call(const std::shared_ptr<const Executable>& executable, Bindings& bindings) {
  if (unfinished_launches_ >= kMaxUnfinished || outcomes_.pending() >= kMaxUnfinished ||
      outcomes_.fault_words_in_use() == kFaultWords) {
    finish();
  }
  const std::string& name = executable->plan.signature.name;
  for (const std::int64_t bytes : bindings.plan.arena_bytes) bindings.arenas.push_back(obtain(bytes, name));
  // Whatever allocates comes before the outcome exists, since running out of memory finishes the queue and settles it.
  if (bindings.plan.spill_bytes > 0) bindings.arenas.push_back(obtain(bindings.plan.spill_bytes, name));
  if (bindings.plan.can_fault) bindings.fault_word = &queue_->fault_word(outcomes_.fault_words_in_use());

  busy_ = true;
  if (unfinished_kernels_.size() <= kMaxKernelsNamed &&
      std::find(unfinished_kernels_.begin(), unfinished_kernels_.end(), name) == unfinished_kernels_.end()) {
    unfinished_kernels_.push_back(name);
  }
  std::vector<std::shared_ptr<Outcome>> causes;
  for (const Argument& input : bindings.call.inputs) {
    if (input.buffer && input.buffer->outcome_ && !input.buffer->outcome_->is_good()) {
      causes.push_back(input.buffer->outcome_);
    }
  }
  return outcomes_.add(std::move(causes), bindings.plan.can_fault ? executable : nullptr);
}

Memory* Engine::memory_of(const BufferRef& buffer, const Bindings& bindings) const {
  switch (buffer.kind) {
    case BufferRef::Kind::Input: return bindings.call.inputs[buffer.index].buffer->memory_.get();
    case BufferRef::Kind::Output: return bindings.call.outputs[buffer.index]->memory_.get();
    case BufferRef::Kind::Scratch:
      if (const Buffer* table = bindings.plan.tables[buffer.index]) return table->memory_.get();
      return bindings.arenas[bindings.plan.arena_of_scratch[buffer.index]].get();
    default: return bindings.fault_word;
  }
}

void Engine::launch(const ResolvedLaunch& launch, const Bindings& bindings, std::vector<LaunchTime>* times) {
  const ArgumentLayout& layout = launch.code->arguments;
  block_ = launch.block;
  bound_.clear();
  for (const BufferRef& buffer : launch.launch->buffers) {
    Memory* memory = memory_of(buffer, bindings);
    if (layout.by_address) {
      std::memcpy(block_.data() + bound_.size() * sizeof memory->address, &memory->address, sizeof memory->address);
    }
    bound_.push_back(memory);
  }
  for (std::size_t i = 0; i < launch.launch->constants.size(); ++i) {
    const std::optional<int> input = launch.launch->constants[i].input;
    if (input) place_constant(block_, layout, i, bindings.call.inputs[*input].bits);
  }
  if (layout.spilled) {
    bound_.push_back(bindings.arenas.back().get());
    transfers_.upload(block_, *bound_.back(), 0);
  }

  const double seconds = dispatch_in_slices(launch, times != nullptr);
  if (times) {
    const std::string& name = launch.launch->name;
    auto time = std::find_if(times->begin(), times->end(), [&](const auto& t) { return t.launch == launch.launch; });
    if (time == times->end()) {
      time = times->insert(time, {.name = name.empty() ? launch.code->entry : name, .launch = launch.launch});
    }
    time->seconds += seconds;
    time->operations += launch.operations;
    time->bytes += launch.bytes;
  }
  ++unfinished_launches_;
}

double Engine::dispatch_in_slices(const ResolvedLaunch& launch, bool timed) {
  Dispatch dispatch{launch.program, launch.code, bound_, block_, {}, {}, launch.seconds};
  Grid& first = dispatch.first_group;
  double seconds = 0;
  for (first[2] = 0; first[2] < launch.groups[2]; first[2] += launch.slice[2]) {
    for (first[1] = 0; first[1] < launch.groups[1]; first[1] += launch.slice[1]) {
      for (first[0] = 0; first[0] < launch.groups[0]; first[0] += launch.slice[0]) {
        for (int axis = 0; axis < 3; ++axis) {
          dispatch.groups[axis] = std::min(launch.slice[axis], launch.groups[axis] - first[axis]);
        }
        if (timed) {
          seconds += queue_->time(dispatch);
        } else {
          queue_->launch(dispatch);
        }
        if (launch.slice != launch.groups) queue_->submit();
      }
    }
  }
  return seconds;
}

}  // namespace lanecast::runtime
