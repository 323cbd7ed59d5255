#pragma once

// The hardware that the fake drivers offer. Its devices hold and copy memory, but their kernels do nothing.

#include <cstdint>
#include <list>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "lanecast/export.h"
#include "runtime/select/record.h"

namespace lanecast::runtime {

struct QueueRequest {
  int family = 0;
  int queues = 0;
  float priority = 0;
  bool low_global_priority = false;

  bool operator==(const QueueRequest&) const = default;
};

struct FakeDevice {
  std::string name;
  /// OpenCL shows `Discrete` as a GPU, and `Integrated` as a GPU with unified memory.
  DeviceType type = DeviceType::Discrete;
  std::uint8_t uuid = 0;  ///< Every byte of it. 0 is none.
  std::optional<int> pci_bus = {};
  std::string driver = "fake 1";
  std::int64_t memory_bytes = std::int64_t{1} << 30;
  std::vector<QueueFamily> families = {{1, true, true, true}};
  bool has_global_priority = false;
  bool has_infinities = true;             ///< Under OpenCL.
  bool has_subgroups = false;             ///< Under Vulkan, of 32 or 64.
  int kernel_threads = 1024;              ///< What OpenCL allows any kernel, once it is built.
  std::uint32_t most_allocations = 4096;  ///< Under Vulkan.
  double group_seconds = 0;               ///< What a workgroup takes under Vulkan.

  /// Every call of this function fails, and so does the call with this number.
  std::string failing_function = {};
  std::int64_t failing_call = -1;

  // What the driver has seen.
  std::vector<QueueRequest> requested_queues = {};
  std::set<std::pair<int, int>> fetched_queues = {};  ///< Family and index.
  std::set<int> pool_families = {};
  std::int64_t calls = 0;  ///< Those that can fail.
  std::int64_t live_objects = 0;
  std::int64_t used_bytes = 0;
  std::int64_t compilations = 0;
  std::int64_t launched_threads = 0;  ///< In a workgroup of OpenCL's last launch.
  std::uint32_t allocations = 0;
  std::vector<std::int64_t> dispatched_groups = {};  ///< If they take time.

  bool fails(std::string_view function) { return calls++ == failing_call || function == failing_function; }
};

struct FakeMachine {
  std::list<FakeDevice> vulkan;
  /// On the third platform: the first is empty, and the second fails.
  std::list<FakeDevice> opencl;
  int vulkan_listings = 0;
  int opencl_listings = 0;
};

LANECAST_API FakeMachine& fake_machine();

}  // namespace lanecast::runtime
