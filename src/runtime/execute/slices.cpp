#include "runtime/execute/slices.h"

#include <algorithm>

namespace lanecast::runtime {
namespace {

/// Desktops allow two seconds, and Mali's driver half of one.
constexpr double kSliceSeconds = 0.2;
/// A slice with fewer workgroups would leave the device idle and be no shorter.
constexpr double kMinGroupsPerComputeUnit = 4;

/// What one compute unit of a modest device does in a second.
constexpr double kGpuOperations = 64e9;
constexpr double kCpuOperations = 8e9;
constexpr double kBytes = 5e9;
/// So few threads wait for each operation, and the rest of their workgroups may be idle.
constexpr double kFewThreads = 4096;
constexpr double kThreadOperations = 2e7;

/// A GPU of any other type may be a phone's, whose compute units are not even counted.
bool meets_estimates(const DeviceRecord& device) {
  return device.type == DeviceType::Discrete || device.type == DeviceType::Cpu;
}
constexpr double kWorstSlowness = 100;

double slowness(const Program& program, const DeviceRecord& device) {
  if (program.slowness > 0) return program.slowness;
  return meets_estimates(device) ? 1 : kWorstSlowness;
}

}  // namespace

double estimate_seconds(std::int64_t operations, std::int64_t bytes, double threads, const Target& target) {
  const double computing = static_cast<double>(operations) / (target.cpu ? kCpuOperations : kGpuOperations);
  const double in_turn = threads <= kFewThreads ? static_cast<double>(operations) / threads / kThreadOperations : 0;
  return std::max(std::max(computing, static_cast<double>(bytes) / kBytes) / target.compute_units, in_turn);
}

bool is_short_launch(double seconds, const Program& program, const DeviceRecord& device) {
  return seconds * slowness(program, device) <= kSliceSeconds;
}

Slices::Slices(const Dispatch& whole, const DeviceRecord& device)
    : device_(device),
      program_(*whole.program),
      grid_(whole.groups),
      total_(static_cast<double>(grid_[0]) * static_cast<double>(grid_[1]) * static_cast<double>(grid_[2])),
      group_seconds_(whole.seconds / total_),
      fewest_groups_(kMinGroupsPerComputeUnit * device.target.compute_units),
      // Timing waits, and an application's queue may be waiting for this very thread.
      may_measure_(!meets_estimates(device) && !device.adapter->is_adopted()) {}

bool Slices::next(Dispatch& dispatch) {
  if (next_[2] == grid_[2]) return false;
  const double seconds_each = group_seconds_ * slowness(program_, device_);
  const bool is_short = is_short_launch(total_ * group_seconds_, program_, device_);
  double room = is_short ? total_ : std::max(fewest_groups_, kSliceSeconds / seconds_each);

  // A slice is a box: a part of a row, or some whole rows, or some whole planes.
  dispatch.first_group = next_;
  dispatch.groups = {1, 1, 1};
  count_ = 1;
  int axis = 0;
  for (;; ++axis) {
    const std::int64_t left = grid_[axis] - next_[axis];
    dispatch.groups[axis] = is_short || room >= static_cast<double>(left) ? left : static_cast<std::int64_t>(room);
    count_ *= static_cast<double>(dispatch.groups[axis]);
    if (axis == 2 || dispatch.groups[axis] < grid_[axis]) break;
    room /= static_cast<double>(grid_[axis]);
  }
  next_[axis] += dispatch.groups[axis];
  for (; axis < 2 && next_[axis] == grid_[axis]; ++axis) {
    next_[axis] = 0;
    ++next_[axis + 1];
  }
  dispatch.seconds = count_ * group_seconds_ * std::max(program_.slowness, 1.0);
  return true;
}

void Slices::took(double seconds) {
  // The first workgroups may have little to do, as under a mask, so nothing is taken to beat its estimate.
  if (wants_time()) program_.slowness = std::max(seconds / (count_ * group_seconds_), 1.0);
}

}  // namespace lanecast::runtime
