#pragma once

// The whole of Lanecast: the runtime and the compiler.

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lanecast/explain.h"
#include "lanecast/runtime.h"

namespace lanecast {

/// Reads `.lc` text. `name` is for messages.
LANECAST_API Program parse(std::string_view source, std::string_view name = "<string>");
/// Reads and verifies `.lcir` text.
LANECAST_API Program parse_ir(std::string_view source, std::string_view name = "<string>");
/// Reads a `.lc`, `.lcir` or `.lcb` file, which it tells apart by the ending.
LANECAST_API Program load_file(const std::string& path);
/// Throws a fault of any kernel that no choice of sizes and types avoids.
LANECAST_API void check(const Program& program);

/// The last kernel of `.lc` text.
LANECAST_API Kernel compile(std::string_view source, const Options& options = {});

// Generated code

struct TargetInfo {
  std::string name;
  std::string description;
};

/// The targets that need no device, named "FAMILY-opencl" and "FAMILY-vulkan".
LANECAST_API std::vector<TargetInfo> targets();

enum class Emit : std::uint8_t { Ir, OpenCl, SpirV, SpirVAssembly, Plan };

struct GenerateOptions {
  /// A target or a family. If it is empty, the kernel's `Options::device` is meant or, without one, "portable".
  std::string target = {};
  /// Has clang or SPIRV-Tools check the code.
  bool validate = false;
  /// Sees the kernel IR as it is scheduled, and after each pass.
  std::function<void(std::string_view pass, std::string_view ir)> on_pass = {};
  /// SPIR-V says which line of the source each part comes from, for debuggers and profilers.
  bool lines = false;
};

struct GeneratedFile {
  std::string name;
  std::string contents;
};

/// One file for `Ir` and `Plan`, and otherwise one for each launch. Sizes that nothing binds are dynamic.
LANECAST_API std::vector<GeneratedFile> generate(const Kernel& kernel, Emit form, Arguments inputs = {},
                                                 const GenerateOptions& options = {});

/// The bytes of a bundle with each kernel for each target or family, and for its `Options::device` with any tuning
/// results; with neither, for "portable". Sizes that its options do not fix are dynamic.
LANECAST_API std::string make_bundle(List<Kernel> kernels, List<std::string> targets = {}, bool validate = false);

/// The launches that the schedule makes of a `.lc` kernel, with no device. `target` is as in `GenerateOptions`. Inputs
/// need no data, and sizes that nothing binds are dynamic.
LANECAST_API Explanation explain(const Kernel& kernel, Arguments inputs = {}, const std::string& target = {});

// Checking and tuning

struct Comparison {
  std::int64_t elements = 0;
  /// Fewer than `elements` where a sample was taken. One that its tolerance dwarfs counts only if it is wrong.
  std::int64_t compared = 0;
  std::int64_t wrong = 0;
  std::string first_wrong;
  std::string undecided;  ///< Why, if there are elements and none could be compared.

  bool passed() const { return wrong == 0 && undecided.empty(); }
};

/// Compares each output of a call with the reference interpreter's.
LANECAST_API std::vector<Comparison> compare_with_reference(const Kernel& kernel, Arguments inputs, Tensors outputs);

struct KnobInfo {
  std::string name;
  std::int64_t chosen = 0;
  std::vector<std::int64_t> values;
};

/// What the schedule of this call lets a tuner set. Inputs need no data.
LANECAST_API std::vector<KnobInfo> knobs(const Kernel& kernel, Arguments inputs);

struct Trial {
  Knobs knobs;
  double seconds = 0;   ///< Of one call; 0 if it did not run.
  std::string problem;  ///< Empty if it ran, and agreed with the default schedule's outputs.
};

/// Checks and times the call under each set of knobs, added to the kernel's own, and reports each in order.
LANECAST_API void sweep(const Kernel& kernel, Arguments inputs, List<Knobs> candidates,
                        const std::function<void(const Trial&)>& report);

struct Tuning {
  double progress = 0;  ///< From 0 to 1.
  int trials = 0;
  double default_seconds = 0;
  Trial best;
  bool stored = false;  ///< Later calls on this kind of device, in any process, use `best`.
};

struct TuneOptions {
  double seconds = 30;
  std::function<void(const Tuning&)> on_progress = {};
};

/// Searches the knobs for this call, checking each candidate's outputs, and stores the winner.
LANECAST_API Tuning tune(const Kernel& kernel, Arguments inputs, const TuneOptions& options = {});

// Hand-written kernels

/// The code's arguments are the input tensors, the outputs, the scalars, and then each size as a 32-bit unsigned
/// integer. In SPIR-V the tensors are bindings 0, 1, ... of set 0, and the rest are the push constants.
struct NativeCode {
  enum class Format : std::uint8_t { OpenClC, SpirV };
  Format format = Format::OpenClC;
  std::string code = {};
  std::string entry = "main";
  /// As in the language: "(x: f32[N], alpha: f32) -> (y: f32[N])".
  std::string signature = {};
  std::array<int, 3> workgroup = {1, 1, 1};
  /// Up to three formulas of the sizes, for the workgroups along each axis: "(N + 255) // 256".
  std::string groups = "1";
};

/// A kernel that runs the caller's own code. Nothing checks its accesses.
LANECAST_API Kernel native_kernel(const NativeCode& code, const Options& options = {});

}  // namespace lanecast
