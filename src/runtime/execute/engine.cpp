#include "runtime/execute/engine.h"

#include <algorithm>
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
/// Each holds some of the driver's memory.
constexpr std::size_t kMaxRetiredPrograms = 256;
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

std::string while_running(const std::vector<std::string>& kernels, std::size_t most) {
  std::string text;
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    if (i == most) return text + " or a later kernel";
    text += fmt::format("{} '{}'", i == 0 ? " while running" : " or", kernels[i]);
  }
  return text;
}

}  // namespace

Engine::Engine(const DeviceRecord& record)
    : record_(record),
      queue_(open_queue(record)),
      programs_(*queue_, record),
      max_idle_bytes_(max_idle_bytes(record)),
      timeline_(*queue_, outcomes_, record.type),
      transfers_(*queue_, *queue_),
      pinned_(*queue_, timeline_) {}

Engine::~Engine() { drain(); }

std::unique_lock<std::mutex> Engine::enter() {
  check_not_forked();
  return std::unique_lock(mutex_);
}

void Engine::throw_failure(std::string_view verb, std::string_view subject, const DriverError& error) {
  timeline_.advance();
  finish();
  fail(ErrorKind::Device, "{} failed to {} {}: {}", record_.label(), verb,
       subject.empty() ? "a buffer" : fmt::format("'{}'", subject), error.what());
}

void Engine::finish() {
  if (loss_) throw Error(*loss_);
  if (!timeline_.is_busy()) return;
  try {
    timeline_.finish();
  } catch (const DriverError& error) {
    loss_ = Error(ErrorKind::Device, fmt::format("{} was lost{}, and its buffers with it: {}", record_.label(),
                                                 while_running(unfinished_kernels_, kMaxKernelsNamed), error.what()));
    is_lost_ = true;
    throw Error(*loss_);
  }
  unfinished_commands_ = 0;
  unfinished_kernels_.clear();
  retired_.clear();
  if (std::exchange(driver_is_compiling_, false)) drain_devices_at_exit();
}

void Engine::reach(Tick tick) {
  if (!timeline_.reach(tick)) finish();
}

Tick Engine::begin_command(double seconds) {
  if (++unfinished_commands_ > kMaxUnfinished) finish();
  return timeline_.advance(seconds);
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

Tick Engine::add_checkpoint() {
  const auto lock = enter();
  guarded("mark", "", [&] { timeline_.add_checkpoint(); });
  return timeline_.now();
}

bool Engine::has_passed(Tick tick) {
  const auto lock = enter();
  guarded("ask about", "", [&] {
    if (!timeline_.has_passed(tick)) timeline_.poll();
  });
  return timeline_.has_passed(tick);
}

void Engine::wait_for(Tick tick, Download* download) {
  const auto lock = enter();
  guarded("wait for", "", [&] {
    reach(tick);
    write_back();
  });
  if (download == nullptr) return outcomes_.report();
  download->provenance.throw_if_failed();
  if (!download->pinned) return;
  std::copy_n(download->pinned->host, download->destination.size(), download->destination.begin());
  pinned_.give(std::move(download->pinned));
}

void Engine::wait() {
  const auto lock = enter();
  finish();
  guarded("read", "", [&] { write_back(); });
  outcomes_.report();
}

void Engine::check_faults() {
  const auto lock = enter();
  if (outcomes_.fault_words_in_use() > 0) finish();
  outcomes_.report();
}

void Engine::use_queue(std::string_view verb, const std::function<void(Queue&)>& action) {
  const auto lock = enter();
  guarded(verb, "", [&] {
    begin_command();
    action(*queue_);
  });
}

void Engine::share(Allocation& allocation) {
  const auto lock = enter();
  allocation.is_shared = true;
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

std::unique_ptr<Memory> Engine::part(Memory& whole, std::int64_t offset, std::int64_t bytes) {
  const auto lock = enter();
  return guarded("slice", "", [&] { return queue_->part(whole, offset, bytes); });
}

void Engine::release(Allocation& allocation) noexcept try {
  std::unique_ptr<Memory>& memory = allocation.memory;
  if (!allocation.original.empty() || allocation.is_shared) {
    const std::lock_guard lock(mutex_);
    if (allocation.is_shared) memory->last_use = timeline_.advance();
    if (std::erase(changed_mirrors_, &allocation) > 0) {
      guarded("read", "", [&] { fetch(allocation, allocation.original, 0); });
    }
  }
  if (memory->owner == Memory::Owner::Application) return;
  if (memory->owner == Memory::Owner::Host) {
    const std::lock_guard lock(mutex_);
    guarded("return", "", [&] {
      reach(memory->last_use);
      queue_->map(*memory, Direction::ToHost);
      queue_->unmap(*memory);
    });
  } else if (pool_.give(std::move(memory)) > max_idle_bytes_) {
    const std::lock_guard lock(mutex_);
    free_idle_memory(max_idle_bytes_ / 4 * 3);
  }
} catch (const std::exception&) {
  // A destructor cannot report it, and the next call on a lost device does.
}

void Engine::retire(std::vector<std::shared_ptr<Program>> programs) noexcept {
  const std::lock_guard lock(mutex_);
  if (!timeline_.is_busy()) return;
  try {
    retired_.insert(retired_.end(), programs.begin(), programs.end());
    if (retired_.size() > kMaxRetiredPrograms) try_finish();
  } catch (const std::bad_alloc&) {
    try_finish();
  }
}

}  // namespace lanecast::runtime
