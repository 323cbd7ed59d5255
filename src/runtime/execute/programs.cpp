#include "runtime/execute/programs.h"

#include <algorithm>
#include <optional>
#include <thread>

#include "runtime/execute/parallel.h"
#include "runtime/log.h"
#include "support/fail.h"

namespace lanecast::runtime {
namespace {

/// Drivers need not check any of this, and may crash or compute nonsense instead.
void check_fits(const KernelCode& kernel, CodeFormat format, const Target& target) {
  if (format != target.format) throw DriverError("it was compiled for the other API");
  std::int64_t threads = 1;
  for (int axis = 0; axis < 3; ++axis) {
    if (kernel.workgroup[axis] < 1 || kernel.workgroup[axis] > target.max_workgroup[axis]) {
      throw DriverError(fmt::format("its workgroup has {} threads along axis {}, and the device allows 1 to {}",
                                    kernel.workgroup[axis], axis, target.max_workgroup[axis]));
    }
    threads *= kernel.workgroup[axis];
  }
  if (threads > target.max_workgroup_threads) {
    throw DriverError(
        fmt::format("its workgroup has {} threads, and the device allows {}", threads, target.max_workgroup_threads));
  }
  if (kernel.subgroup_size != 0 && kernel.subgroup_size != target.subgroup_size) {
    throw DriverError(fmt::format("it needs subgroups of {}, which the device lacks", kernel.subgroup_size));
  }
  if (kernel.arguments.by_address && !target.buffer_addresses) {
    throw DriverError("it needs buffer addresses, which the device lacks");
  }
}

std::string key_of(const KernelCode& kernel, std::string_view fingerprint) {
  const ArgumentLayout& arguments = kernel.arguments;
  const std::string form =
      fmt::format("{} {} {} {} {} {}", kernel.writes.size(), arguments.by_address, arguments.spilled,
                  arguments.block_bytes, kernel.subgroup_size, kernel.needs_ptx_retarget);
  return digest({"driver binary 2", fingerprint, kernel.entry, form, kernel.code});
}

}  // namespace

Programs::Programs(Queue& queue, const DeviceRecord& device)
    : queue_(queue), device_(device), fingerprint_(device.fingerprint()), disk_(Store::kernel_cache()) {}

std::vector<std::shared_ptr<Program>> Programs::build(std::span<const KernelCode* const> kernels,
                                                      const Executable& owner) {
  std::vector<std::shared_ptr<Program>> programs(kernels.size());
  // Oclgrind, which is of this type, has one LLVM context for all builds, and crashes if two use it at once.
  for_each_in_parallel(kernels.size(), device_.type == DeviceType::Other ? 1 : std::thread::hardware_concurrency(),
                       [&](std::size_t i, int /*worker*/) { programs[i] = build_one(*kernels[i], owner); });
  return programs;
}

std::shared_ptr<Program> Programs::build_one(const KernelCode& kernel, const Executable& owner) try {
  check_fits(kernel, owner.format, device_.target);
  const std::string key = key_of(kernel, fingerprint_);
  const std::shared_ptr<Entry> entry = entry_for(key);
  const std::lock_guard lock(entry->building);
  if (!entry->program) {
    std::unique_ptr<Program> program = queue_.build(kernel, disk_->get(key).value_or(""));
    if (!program->from_binary) {
      ++compiled_;
      if (const std::string binary = program->binary(); !binary.empty()) disk_->put(key, binary);
    }
    log(LogLevel::Debug, fmt::format("{} {} '{}'{}", device_.id(), program->from_binary ? "loaded" : "compiled",
                                     kernel.entry, program->from_binary ? " from the cache" : ""));
    entry->program = std::move(program);
  }
  return {entry, entry->program.get()};
} catch (const DriverError& error) {
  const std::string message = fmt::format("{} cannot build '{}' (launch '{}'): {}", device_.label(),
                                          owner.plan.signature.name, kernel.entry, error.what());
  if (const auto* refusal = dynamic_cast<const TooManyThreads*>(&error))
    throw WorkgroupRefused(message, refusal->allowed);
  throw Error(ErrorKind::Device, message);
}

std::shared_ptr<Programs::Entry> Programs::entry_for(const std::string& key) {
  const std::lock_guard lock(mutex_);
  if (entries_.size() >= sweep_at_) {
    std::erase_if(entries_, [](const auto& item) { return item.second.expired(); });
    sweep_at_ = std::max(sweep_at_, 2 * entries_.size());
  }
  std::weak_ptr<Entry>& known = entries_[key];
  std::shared_ptr<Entry> entry = known.lock();
  if (!entry) known = entry = std::make_shared<Entry>();
  return entry;
}

}  // namespace lanecast::runtime
