#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "lanecast/error.h"
#include "runtime/backend.h"
#include "runtime/store/store.h"

namespace lanecast::runtime {

/// A kernel that would be built if its workgroup had at most `allowed` threads.
struct WorkgroupRefused : Error {
  WorkgroupRefused(const std::string& message, int most) : Error(ErrorKind::Device, message), allowed(most) {}

  int allowed;
};

/// Has a device's driver build kernels: identical code once, and from the disk cache if it can. Any thread may call.
class Programs {
 public:
  Programs(Queue& queue, const DeviceRecord& device);

  /// In parallel. Throws `ErrorKind::Device` for the first that fails.
  std::vector<std::shared_ptr<Program>> build(std::span<const KernelCode* const> kernels, const Executable& owner);

  std::int64_t compiled() const { return compiled_; }

 private:
  struct Entry {
    std::mutex building;
    std::unique_ptr<Program> program;
  };

  std::shared_ptr<Program> build_one(const KernelCode& kernel, const Executable& owner);
  std::shared_ptr<Entry> entry_for(const std::string& key);

  Queue& queue_;
  const DeviceRecord& device_;
  std::string fingerprint_;
  std::unique_ptr<Store> disk_;

  std::mutex mutex_;
  std::map<std::string, std::weak_ptr<Entry>> entries_;
  std::size_t sweep_at_ = 64;
  std::atomic<std::int64_t> compiled_ = 0;
};

}  // namespace lanecast::runtime
