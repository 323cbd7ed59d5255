#include "support/code.h"

#include "support/fail.h"
#include "support/scalar.h"

namespace lanecast {
namespace {

constexpr std::int64_t kAddressBytes = 8;

}  // namespace

ArgumentLayout lay_out_arguments(std::size_t buffers, const std::vector<ScalarType>& constants, const Target& target) {
  const bool opencl = target.format == CodeFormat::OpenClC;
  const auto buffer_count = static_cast<std::int64_t>(buffers);

  ArgumentLayout layout;
  layout.by_address = !opencl && target.buffer_addresses && target.int64;
  std::int64_t end = layout.by_address ? buffer_count * kAddressBytes : 0;
  for (const ScalarType type : constants) {
    const std::int64_t bytes = size_of(type) == 8 ? 8 : 4;
    const std::int64_t offset = round_up(end, bytes);
    layout.constant_offsets.push_back(static_cast<std::uint32_t>(offset));
    layout.constant_bytes.push_back(static_cast<std::uint32_t>(bytes));
    end = offset + bytes;
  }
  layout.block_bytes = static_cast<std::uint32_t>(end);

  const std::int64_t pointer_bytes = opencl ? buffer_count * kAddressBytes : 0;
  layout.spilled = end > 0 && pointer_bytes + end > target.argument_bytes;

  const std::int64_t bound = buffer_count + (layout.spilled ? 1 : 0);
  if (!layout.by_address && bound > target.max_buffers) {
    fail(ErrorKind::Program, "a launch needs {} buffers{}, but target '{}' allows {}", bound,
         layout.spilled ? " (one of them for its constants)" : "", target.name, target.max_buffers);
  }
  return layout;
}

}  // namespace lanecast
