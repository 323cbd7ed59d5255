#pragma once

// The target as cost models see it.

#include <algorithm>
#include <bit>

#include "support/target.h"

namespace lanecast::schedule {

struct Machine {
  /// Between the starts of two short launches on an H100.
  static constexpr double kLaunchSeconds = 3e-6;

  const Target& target;
  /// Use only the plain schedule: one thread for each point, and no vectors or tiles.
  bool plain = false;

  /// Threads run one at a time, and all their speed comes from wide vectors.
  bool serial_threads() const { return target.cpu && target.max_lanes >= 8; }
  /// The largest power of two that a workgroup's threads may number.
  int most_threads() const {
    const int most = std::min(target.max_workgroup_threads, target.max_workgroup[0]);
    return static_cast<int>(std::bit_floor(static_cast<unsigned>(most)));
  }
  /// Threads that keep the whole device busy.
  double full_load() const {
    return target.compute_units * (serial_threads() ? 8.0 : target.cpu ? 256.0 : target.hardware.resident_threads);
  }
  /// The shared memory that a workgroup may declare.
  std::int64_t shared_budget() const { return std::max(target.shared_bytes, target.quirks.static_shared_bytes); }
  /// The most that one temporary may take, if it outgrows the program's arguments.
  std::int64_t table_budget() const { return std::min(std::int64_t{256} << 20, target.max_buffer_bytes / 2); }
  /// The largest tile that one workgroup sorts, with room for its padding.
  std::int64_t sort_tile_bytes() const {
    const std::int64_t most = std::min<std::int64_t>(target.shared_bytes * 7 / 8, target.cpu ? 8192 : 32768);
    return static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(most)));
  }

  /// Multiply-adds in a cycle of one compute unit's matrix units, at their peak.
  double matrix_rate() const {
    return std::max(target.hardware.matrix_multiply_adds, 4 * target.hardware.f32_multiply_adds);
  }
  /// Of all compute units together.
  double cycles_per_second() const { return target.hardware.cycles_per_second * target.compute_units; }
  double seconds_to_move(double bytes) const { return bytes / target.hardware.memory_bytes / cycles_per_second(); }
  /// A multiply-add is one instruction.
  double seconds_to_run(double instructions) const {
    return instructions / target.hardware.f32_multiply_adds / cycles_per_second();
  }
};

}  // namespace lanecast::schedule
