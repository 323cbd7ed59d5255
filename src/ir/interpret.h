#pragma once

// Runs a module on the host, before or after any pass. It defines what kernel IR means.

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "ir/module.h"

namespace lanecast::ir {

struct Arguments {
  std::vector<std::int64_t> sizes = {};  ///< As `Signature::sizes` lists them.
  /// For each of `Signature::inputs`: a tensor's bytes, a scalar's bytes, or nothing for a size.
  std::vector<std::span<const std::byte>> inputs = {};
  /// Elements that no launch writes keep their bytes. One may be the memory of an input that it `may_alias`.
  std::vector<std::span<std::byte>> outputs = {};
};

/// Runs a verified module. Throws `ErrorKind::Data` for a requirement or a `Check` that fails, with the plan's message.
/// Throws a located `ErrorKind::Program` for what a device would leave undefined: an access out of range, a broken
/// fact, a race in shared memory, a loop whose variable wraps.
void interpret(const Module& module, const Arguments& arguments);

}  // namespace lanecast::ir
