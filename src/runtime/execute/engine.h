#pragma once

// Drives one device's queue for any number of threads: memory, transfers, launches, waits, and what follows a failure.

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/backend.h"
#include "runtime/execute/device.h"
#include "runtime/execute/loaded_executable.h"
#include "runtime/execute/outcomes.h"
#include "runtime/execute/pool.h"
#include "runtime/execute/programs.h"
#include "runtime/execute/resolved_plan.h"
#include "runtime/execute/transfer.h"

namespace lanecast::runtime {

class Engine {
 public:
  /// `record` outlives the engine.
  explicit Engine(const DeviceRecord& record);
  ~Engine();
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  const Target& target();
  std::int64_t max_bound_bytes() const { return queue_->max_bound_bytes(); }
  Programs& programs() { return programs_; }
  bool is_lost() const { return is_lost_; }
  DeviceCounters counters();

  std::unique_ptr<Memory> allocate(std::int64_t bytes);
  std::unique_ptr<Memory> borrow(std::span<std::byte> data);
  void release(std::unique_ptr<Memory> memory) noexcept;
  /// Keeps programs until no launch can be using them.
  void retire(std::vector<std::shared_ptr<Program>> programs) noexcept;

  void upload(Buffer& buffer, std::span<const std::byte> data, std::int64_t offset);
  void download(const Buffer& buffer, std::span<std::byte> data, std::int64_t offset);
  void copy(const Buffer& source, Buffer& destination);
  std::byte* host_view(const Buffer& buffer);

  /// With `times`, waits for each launch and adds its time.
  void run(const std::shared_ptr<const Executable>& executable, const ResolvedPlan& plan, const Call& call,
           std::vector<LaunchTime>* times);
  void wait();
  /// Waits, and reports nothing.
  void drain() noexcept;

 private:
  /// What a launch's `BufferRef`s and `ConstantRef`s refer to.
  struct Bindings {
    const ResolvedPlan& plan;
    const Call& call;
    std::vector<std::unique_ptr<Memory>> arenas = {};
    Memory* fault_word = nullptr;
  };

  std::unique_lock<std::mutex> enter();

  // All of these need `mutex_`.
  template <typename Action>
  auto guarded(std::string_view verb, std::string_view subject, Action action);
  void finish();
  bool try_finish() noexcept;
  std::unique_ptr<Memory> obtain(std::int64_t bytes, std::string_view kernel);
  std::unique_ptr<Memory> ask_driver_for(std::int64_t capacity);
  void free_idle_memory(std::int64_t keep_bytes);
  void throw_if_failed(const Buffer& buffer);
  std::shared_ptr<Outcome> begin_call(const std::shared_ptr<const Executable>& executable, Bindings& bindings);
  Memory* memory_of(const BufferRef& buffer, const Bindings& bindings) const;
  void launch(const ResolvedLaunch& launch, const Bindings& bindings, std::vector<LaunchTime>* times);
  double dispatch_in_slices(const ResolvedLaunch& launch, bool timed);

  std::int64_t capacity_for(std::int64_t bytes) const;

  const DeviceRecord& record_;
  std::unique_ptr<Queue> queue_;
  Programs programs_;
  Pool pool_;
  std::int64_t max_idle_bytes_;
  std::once_flag target_checked_;
  Target target_;
  std::atomic<bool> is_lost_ = false;

  std::mutex mutex_;
  std::optional<Error> loss_;
  Transfers transfers_;
  Outcomes outcomes_;
  DeviceCounters counters_;
  /// Since the device last finished.
  bool busy_ = false;
  int unfinished_launches_ = 0;
  std::vector<std::string> unfinished_kernels_;
  std::vector<std::shared_ptr<Program>> retired_;
  /// Kept between launches only to save allocations.
  std::vector<Memory*> bound_;
  std::vector<std::byte> block_;
};

/// Makes the exit of the process wait for open devices before any driver that has started so far shuts down.
void drain_devices_at_exit();

}  // namespace lanecast::runtime
