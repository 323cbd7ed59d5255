#pragma once

// Replays the launches of a repeated call from secondary command buffers.
//
// Calls seldom repeat exactly: a few launches take a position, or a new output. So the stretches between the launches
// that have been seen to vary are recorded, and those that vary are left to be recorded afresh each time.

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "runtime/vulkan/commands.h"

namespace lanecast::runtime::vulkan {

class VulkanRecording final : public Recording {
 public:
  /// Records one launch, with no barrier, into the buffer.
  using Record = std::function<void(VkCommandBuffer, const Dispatch&)>;

  void launch_all(std::span<const Dispatch> dispatches, const Context& context, Commands& commands,
                  const Record& record);

 private:
  /// A launch as it last was.
  struct Launch {
    const Program* program = nullptr;
    Grid groups = {};
    std::vector<std::byte> block;
    bool varies = false;
    /// Where a recorded stretch starts here.
    std::shared_ptr<const Stretch> stretch;
  };

  void note_changes(std::span<const Dispatch> dispatches);
  /// How many launches from `first` on can be recorded as one stretch.
  std::size_t steady_launches(std::span<const Dispatch> dispatches, std::size_t first) const;

  std::vector<Launch> launches_;
};

}  // namespace lanecast::runtime::vulkan
