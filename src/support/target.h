#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <vector>

#include "lanecast/scalar_type.h"

namespace lanecast {

enum class CodeFormat : std::uint8_t { OpenClC, SpirV };

/// A product that a subgroup's matrix unit computes: (m × k) by (k × n), added to (m × n).
struct MatrixShape {
  int m = 0;
  int n = 0;
  int k = 0;
  ScalarType operand = ScalarType::F16;
  ScalarType accumulator = ScalarType::F32;

  bool operator==(const MatrixShape&) const = default;
};

/// The first architecture that rounds two floats to 16 bits in one instruction.
constexpr int kFirstPtxWithPackedConversion = 80;

/// What particular drivers do beside their specifications.
struct Quirks {
  /// llvmpipe silently ends a thread's loops after this many iterations in all. 0 is no limit.
  std::int64_t loop_iteration_limit = 0;
  /// NVIDIA's OpenCL takes inline PTX for this architecture (90 is sm_90). 0 is none.
  int inline_ptx = 0;
  /// NVIDIA's OpenCL loads a program's PTX again with its target changed to sm_90a.
  bool ptx_retarget = false;
  /// NVIDIA's OpenCL allows this much statically sized local memory, more than it reports. 0 is no more.
  std::int64_t static_shared_bytes = 0;

  bool operator==(const Quirks&) const = default;
};

/// support/driver_faults.h lists them.
enum class DriverFault : std::uint8_t;

class DriverFaults {
 public:
  constexpr DriverFaults() = default;
  constexpr DriverFaults(std::initializer_list<DriverFault> faults) {
    for (const DriverFault fault : faults) bits_ |= bit(fault);
  }

  constexpr bool has(DriverFault fault) const { return (bits_ & bit(fault)) != 0; }
  constexpr void add(DriverFaults others) { bits_ |= others.bits_; }
  bool operator==(const DriverFaults&) const = default;

 private:
  static constexpr std::uint64_t bit(DriverFault fault) { return std::uint64_t{1} << static_cast<int>(fault); }

  std::uint64_t bits_ = 0;
};

/// Estimates for weighing schedules: no code is wrong for them. The defaults are a modest GPU's, and
/// support/hardware.h has those of known designs.
struct Hardware {
  double cycles_per_second = 1.2e9;
  std::int64_t cache_bytes = 2 << 20;  ///< The device's last level.

  /// What one compute unit does in a cycle.
  double f32_multiply_adds = 64;
  double f64_multiply_adds = 2;
  double matrix_multiply_adds = 0;  ///< Of 16-bit operands, at the peak. `i8` is about twice as fast.
  double memory_bytes = 4;          ///< Its share of the device's bandwidth.

  /// What the workgroups on one compute unit share.
  int registers = 32768;  ///< Of 32 bits, for all threads.
  int resident_threads = 1024;
  std::int64_t shared_bytes = 65536;

  int thread_registers = 128;  ///< A thread that needs more spills.

  bool operator==(const Hardware&) const = default;
};

/// What generated code may use. The defaults are the least that Vulkan 1.1 allows.
struct Target {
  std::string name;
  CodeFormat format = CodeFormat::SpirV;
  int spirv_version = 13;  ///< 13 is SPIR-V 1.3, which Vulkan 1.1 takes; Vulkan 1.2 takes 14.
  /// Wants few large threads, wide vectors and no shared memory.
  bool cpu = false;
  int compute_units = 16;
  Hardware hardware;

  /// Values of these types, and arithmetic on them.
  bool int8 = false;
  bool int16 = false;
  bool int64 = false;
  bool float16 = false;
  bool float64 = false;
  /// Loads and stores of single 8- and 16-bit elements.
  bool storage8 = false;
  bool storage16 = false;
  /// Converts `f32` to `f16`, rounding to nearest even and keeping subnormals, even without `float16`.
  bool exact_f16_conversion = false;
  /// `Fma` rounds once.
  bool fused_multiply_add = false;
  /// The `Native` exp2, log2, reciprocal and square roots are within 2 ulp (log2: 2^-22) and keep special values.
  bool accurate_native_maths = false;
  /// `Min` and `Max` of `f32` are one instruction.
  bool nan_keeping_min_max = false;
  bool int64_atomics = false;  ///< In global memory.
  bool shared_int64_atomics = false;
  bool float32_atomic_add = false;
  /// The widths (32 | 64) for which SPIR-V may ask to preserve infinities and NaN.
  int preserves_special_floats = 0;
  /// The request also covers GLSL.std.450, by `SPV_KHR_float_controls2`.
  bool float_controls2 = false;
  /// The widths (16 | 32 | 64) for which SPIR-V asks to keep subnormals, and to round to nearest even. A driver may
  /// tie widths together, so each set is asked for whole or not at all.
  int preserves_subnormals = 0;
  int rounds_to_nearest = 0;

  int max_lanes = 4;
  int vector_bytes = 32;  ///< The width of a CPU's vector registers.
  /// Vectors of `bool` exist. Without them, vector conditions are integer masks.
  bool bool_vectors = true;
  /// Threads that can exchange values without memory. 0 is none, or no fixed size.
  int subgroup_size = 0;
  std::vector<MatrixShape> matrix_shapes;
  /// A thread's elements of a matrix are the cells that `ir::cell_of` names, as on NVIDIA's units.
  bool known_matrix_layout = false;
  /// Copies to shared memory, and products of matrices that lie there, can run while a thread goes on.
  bool background_copies = false;
  bool background_products = false;
  /// One thread can start the copy of a whole tile.
  bool box_copies = false;

  int max_workgroup_threads = 128;
  std::array<int, 3> max_workgroup = {128, 128, 64};
  std::array<std::int64_t, 3> max_groups = {65535, 65535, 65535};
  std::int64_t shared_bytes = 16384;
  std::int64_t max_buffer_bytes = std::int64_t{1} << 27;
  bool buffer_addresses = false;
  int max_buffers = 4;       ///< In one launch.
  int argument_bytes = 128;  ///< Push constants, or OpenCL's kernel arguments.

  Quirks quirks;
  DriverFaults faults;  ///< Those that the code must avoid.

  bool operator==(const Target&) const = default;
};

}  // namespace lanecast
