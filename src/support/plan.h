#pragma once

// The launch plan: all that a host needs, beside the code, to run a kernel.
//
// Every buffer starts on a 16-byte boundary and owns its bytes up to the next one, even when it is empty.
// Launches run in order, and each sees the writes of those before it.

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "support/signature.h"

namespace lanecast {

constexpr int kBufferAlignment = 16;

struct BufferRef {
  enum class Kind : std::uint8_t {
    Input,    ///< `Signature::inputs[index]`
    Output,   ///< `Signature::outputs[index]`
    Scratch,  ///< `Variant::scratch[index]`
    Fault,    ///< A `FaultRecord`, as four `u32`.
  };
  Kind kind = Kind::Input;
  int index = 0;

  bool operator==(const BufferRef&) const = default;
};

/// The value of a kernel's constant: the scalar `Signature::inputs[*input]`, or else `size`.
struct ConstantRef {
  std::optional<int> input = {};
  SizeExpr size = {};
};

struct Launch {
  int kernel = 0;
  /// Workgroups along each axis. With a 0 among them the launch is left out.
  std::array<SizeExpr, 3> groups = {1, 1, 1};
  std::vector<BufferRef> buffers = {};
  std::vector<ConstantRef> constants = {};
  /// This launch only copies `in_place_of` to that output, so it is left out when the two are one buffer.
  std::optional<int> initialises_output = {};
  /// Estimates, for reports and for cutting long work short.
  SizeExpr operations = {};
  SizeExpr bytes = {};
  /// For reports, in place of its kernel's entry. Bundles do not hold it.
  std::string name = {};
};

/// A temporary buffer, whose first contents are arbitrary, or else a table.
struct Scratch {
  std::string name;
  ScalarType type = ScalarType::F32;
  SizeExpr elements = {};
  /// A table's bytes, all of them. No launch writes it, so a host fills it once for all calls.
  std::string contents = {};

  bool is_table() const { return !contents.empty(); }
  /// Appends an element to a table's contents.
  void add(std::uint64_t bits) {
    for (std::size_t i = 0; i < size_of(type); ++i) contents += static_cast<char>(bits >> 8 * i);
  }
  /// Whether the contents, if there are any, are exactly its elements.
  bool is_whole() const {
    return !is_table() || (contents.size() % size_of(type) == 0 &&
                           elements.constant() == static_cast<std::int64_t>(contents.size() / size_of(type)));
  }
};

/// The launches from `first` to before `end` run `count` times. Their formulas may use one more size, the step, which
/// counts from 0 and comes after `Signature::sizes` and the steps of the loops around this one.
struct LaunchLoop {
  int first = 0;
  int end = 0;
  SizeExpr count = {};
  /// Makes the loop open: a scratch whose first `i64` changes in every round until the rest would do nothing, so that
  /// a host may leave them out.
  std::optional<int> progress = {};
};

/// The launches give the result of separate buffers if these two are one buffer, whichever other aliases are too.
struct Alias {
  int output = 0;
  int input = 0;

  bool operator==(const Alias&) const = default;
};

struct Variant {
  SizeExpr condition = 1;
  std::vector<Scratch> scratch = {};
  std::vector<Launch> launches = {};
  std::vector<LaunchLoop> loops = {};  ///< In order, each ahead of those inside it.
  std::vector<Alias> aliases = {};     ///< Beside those that `in_place_of` names.
};

struct Plan {
  Signature signature;
  /// The first whose condition holds runs. If none does, the sizes are too large for the target.
  std::vector<Variant> variants;
  /// Messages, each an `ErrorKind::Data`. That of a check with a value has `{}` in its place.
  std::vector<std::string> faults;
};

constexpr int kMaxLoopDepth = 32;

/// The step of a `LaunchLoop` inside `depth` others, for formulas.
SizeExpr loop_step(const Signature& signature, int depth = 0);
/// Whether the formula uses the step of a loop inside `depth` others, or more.
bool uses_step(const SizeExpr& formula, const Signature& signature, int depth = 0);

/// Whether the loops are in order, nested or apart, not empty and within the launches, only their launches use their
/// steps, and their progress is in a scratch of `i64` that one of those takes.
bool has_sound_loops(const Variant& variant, const Signature& signature);

/// Whether the output and the input may be one buffer.
bool may_alias(const Signature& signature, const Variant& variant, const Alias& alias);

/// Takes the place of a launch or a loop in its variant, and the sizes followed by the steps of the loops around it.
using PlanVisitor = std::function<void(int place, std::span<const std::int64_t> sizes)>;

/// Visits the launches in the order in which they run. A loop that is open, or too long to be written out, goes whole
/// to `visit_loop` instead.
void for_each_launch(const Variant& variant, std::span<const std::int64_t> sizes, const PlanVisitor& visit,
                     const PlanVisitor& visit_loop);

/// How a host follows open loops.
struct ProgressReader {
  std::function<std::int64_t(int scratch)> read;
  std::int64_t first_round = 8;  ///< It reads around this one, and then ever more seldom.
};

/// Visits the launches of such a loop, and of those inside it, as they are due.
void run_loop(const Variant& variant, int loop, std::span<const std::int64_t> sizes, const PlanVisitor& visit,
              const ProgressReader& progress);

}  // namespace lanecast
