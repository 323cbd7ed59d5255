#pragma once

// Drives one device's queue for any number of threads: memory, transfers, launches, waits, and what follows a failure.

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/backend.h"
#include "runtime/execute/allocation.h"
#include "runtime/execute/device.h"
#include "runtime/execute/loaded_executable.h"
#include "runtime/execute/outcomes.h"
#include "runtime/execute/pool.h"
#include "runtime/execute/programs.h"
#include "runtime/execute/resolved_plan.h"
#include "runtime/execute/timeline.h"
#include "runtime/execute/transfer.h"

namespace lanecast::runtime {

/// A download that has been started.
struct Download {
  std::span<std::byte> destination;
  std::unique_ptr<Memory> pinned = {};  ///< Null once the destination is filled.
  Provenance provenance = {};
};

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
  std::unique_ptr<Memory> part(Memory& whole, std::int64_t offset, std::int64_t bytes);
  void release(Allocation& allocation) noexcept;
  /// Keeps programs until no launch can be using them.
  void retire(std::vector<std::shared_ptr<Program>> programs) noexcept;

  Tick add_checkpoint();
  bool has_passed(Tick tick);
  /// `download` may be null.
  void wait_for(Tick tick, Download* download);
  void wait();
  /// As `wait`, if an unfinished call can fault.
  void check_faults();
  /// Waits, and reports nothing.
  void drain() noexcept;

  /// For what an application asks of the API itself. What `action` queues counts as work.
  void use_queue(std::string_view verb, const std::function<void(Queue&)>& action);
  /// Notes that an application has its handle.
  void share(Allocation& allocation);

  // In engine_transfers.cpp. Offsets are from the start of the allocation.
  void upload(Allocation& allocation, std::span<const std::byte> data, std::int64_t offset);
  void start_upload(Allocation& allocation, std::span<const std::byte> data, std::int64_t offset);
  void download(Allocation& allocation, std::span<std::byte> data, std::int64_t offset);
  Tick start_download(Allocation& allocation, Download& download, std::int64_t offset);
  void release(Download& download) noexcept;
  void copy(const Buffer& source, const Buffer& destination);
  std::byte* host_view(Allocation& allocation);

  /// In engine_calls.cpp. With `times`, waits for each launch and adds its time.
  void run(const std::shared_ptr<const Executable>& executable, const ResolvedPlan& plan, const Call& call,
           std::unique_ptr<Recording>& recording, std::vector<LaunchTime>* times);

 private:
  static constexpr std::size_t kMaxKernelsNamed = 4;

  /// What a launch's `BufferRef`s and `ConstantRef`s refer to.
  struct Bindings {
    const ResolvedPlan& plan;
    const Call& call;
    std::vector<std::unique_ptr<Memory>> arenas = {};
    Memory* fault_word = nullptr;
  };

  std::unique_lock<std::mutex> enter();

  // All of these need `mutex_`.

  /// Turns a driver's failure into an `Error`, and finds out whether the device has survived it.
  template <typename Action>
  auto guarded(std::string_view verb, std::string_view subject, Action action) {
    if (loss_) throw Error(*loss_);
    try {
      return action();
    } catch (const DriverError& error) {
      throw_failure(verb, subject, error);
    }
  }
  [[noreturn]] void throw_failure(std::string_view verb, std::string_view subject, const DriverError& error);
  void finish();
  bool try_finish() noexcept;
  void reach(Tick tick);
  /// The tick of a command that is about to be queued.
  Tick begin_command(double seconds = 0);
  std::unique_ptr<Memory> obtain(std::int64_t bytes, std::string_view kernel);
  std::unique_ptr<Memory> ask_driver_for(std::int64_t capacity);
  void free_idle_memory(std::int64_t keep_bytes);

  /// `tick`, or the present if an application may have used the allocation since.
  Tick last_access(const Allocation& allocation, Tick tick);
  void fetch(Allocation& allocation, std::span<std::byte> data, std::int64_t offset);
  std::unique_ptr<Memory> take_pinned(std::int64_t bytes);
  void note_upload(Allocation& allocation, std::span<const std::byte> data, std::int64_t offset);
  /// Notes that the present command writes it. If it `updates` it, it keeps some of what was there.
  void note_write(Allocation& allocation, const std::shared_ptr<Outcome>& outcome, bool updates);
  /// On a CPU, where the caller cannot tell a mirror from borrowed memory, takes in changes to its original.
  void refresh(Allocation& allocation);
  /// Brings the originals up to date, of mirrors whose calls are known to have ended.
  void write_back();

  double estimate_seconds(const Executable& executable, const ResolvedPlan& plan);
  std::shared_ptr<Outcome> begin_call(const std::shared_ptr<const Executable>& executable, Bindings& bindings);
  Memory* memory_of(const BufferRef& buffer, const Bindings& bindings) const;
  /// Appends the launch's buffers to `bound_`, and its block to `block_`.
  void bind(const ResolvedLaunch& launch, const Bindings& bindings);
  void replay(const Signature& signature, const Bindings& bindings, std::unique_ptr<Recording>& recording);
  void launch_in_turn(const Signature& signature, const Bindings& bindings, std::vector<LaunchTime>* times);
  void launch_rounds(const OpenLoop& loop, const Signature& signature, const Bindings& bindings,
                     std::vector<LaunchTime>* times);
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
  Outcomes outcomes_;
  Timeline timeline_;
  Transfers transfers_;
  std::optional<Transfers> side_transfers_;
  PinnedPool pinned_;
  std::vector<Allocation*> changed_mirrors_;
  const Executable* last_executable_ = nullptr;
  DeviceCounters counters_;
  /// Since the device last finished.
  int unfinished_commands_ = 0;
  bool driver_is_compiling_ = false;
  std::vector<std::string> unfinished_kernels_;
  std::vector<std::shared_ptr<Program>> retired_;
  /// Kept between launches only to save allocations.
  std::vector<Memory*> bound_;
  std::vector<std::byte> block_;
  std::vector<Dispatch> dispatches_;
};

/// Makes the exit of the process wait for open devices before any driver that has started so far shuts down.
void drain_devices_at_exit();

}  // namespace lanecast::runtime
