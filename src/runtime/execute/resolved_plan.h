#pragma once

// A plan with its sizes filled in: all of a call that does not depend on the buffers and scalars.

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "runtime/backend.h"
#include "support/code.h"

namespace lanecast::runtime {

class Buffer;

struct ResolvedLaunch {
  const Launch* launch = nullptr;
  const KernelCode* code = nullptr;
  Program* program = nullptr;  ///< Left for the caller to set.
  Grid groups = {};
  std::vector<std::byte> block = {};  ///< With the sizes in place.
  std::int64_t operations = 0;
  std::int64_t bytes = 0;
  double seconds = 0;  ///< An estimate, on the high side.
};

/// A loop that may end early or is very long, whose launches are worked out afresh for each round.
struct OpenLoop {
  std::size_t first = 0;  ///< In `ResolvedPlan::launches`, which has those of the first round.
  std::size_t end = 0;
  int loop = 0;                     ///< Its place in the variant.
  std::vector<std::int64_t> sizes;  ///< With the steps of the loops around it.
};

struct ResolvedPlan {
  std::vector<std::int64_t> sizes;
  std::vector<std::int64_t> input_bytes;  ///< 0 for what is not a tensor.
  std::vector<std::int64_t> output_bytes;
  /// Temporaries whose lifetimes do not meet share an arena.
  std::vector<std::int64_t> arena_bytes;
  std::vector<int> arena_of_scratch;
  const Variant* variant = nullptr;
  /// For each scratch that is a table, its buffer. Left for the caller to set.
  std::vector<const Buffer*> tables;
  std::vector<ResolvedLaunch> launches;  ///< With closed loops written out, and without what is always empty.
  std::vector<OpenLoop> open_loops;
  std::int64_t spill_bytes = 0;  ///< The largest block of arguments that lies in a buffer.
  double seconds = 0;            ///< The sum of the launches' estimates.
  bool can_fault = false;
};

/// The result points into `executable`. Throws `ErrorKind::Data` if the sizes break a requirement or a limit.
ResolvedPlan resolve_plan(const Executable& executable, std::span<const std::int64_t> sizes, const DeviceRecord& device,
                          std::int64_t max_bound_bytes);

/// Works out the launch for `sizes`, which end in the steps. False if it has no workgroups.
bool resolve_launch(ResolvedLaunch& launch, const Signature& signature, std::span<const std::int64_t> sizes,
                    const DeviceRecord& device);

/// Writes a constant's bits where `layout` has it.
void place_constant(std::span<std::byte> block, const ArgumentLayout& layout, std::size_t constant, std::uint64_t bits);

/// For messages: "5368709120 bytes (5.0 GiB)".
std::string describe_bytes(std::int64_t bytes);

}  // namespace lanecast::runtime
