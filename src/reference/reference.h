#pragma once

// The reference interpreter: the `host` device, and the oracle for `--check`. It shares nothing with the kernel IR.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "program/program.h"

namespace lanecast::frontend {

/// The caller has checked `Signature::requirements`, and that each tensor has its declared type and shape.
struct Arguments {
  std::vector<std::int64_t> sizes;  ///< One for each of `Signature::sizes`.
  /// One for each of `Signature::inputs`: a tensor's dense elements, or a scalar's bytes. A size's is ignored.
  std::vector<const void*> inputs;
};

/// Computes every output. They must overlap no input and no other output. Throws `ErrorKind::Data` for a
/// subscript out of range.
void run_reference(const Program& program, const Arguments& arguments, std::span<void* const> outputs);

/// How one output of a device compares with the reference.
struct Comparison {
  std::int64_t elements = 0;
  /// Fewer than `elements` where a sample was taken. One that its tolerance dwarfs counts only if it is wrong.
  std::int64_t compared = 0;
  std::int64_t wrong = 0;
  /// If any is wrong: "y[3, 4] is 1.5, but the reference gives 1.25 (tolerance 2.1e-06)".
  std::string first_wrong = {};
  /// If there are elements and none was compared: why.
  std::string undecided = {};
};

/// In units of work, which take about 4 ns each.
constexpr std::int64_t kUsualEffort = 400'000'000;
constexpr std::int64_t kWorkLimit = 12'000'000'000;

/// Compares a device's outputs, one result for each, as docs/checking.md says. The work that outputs need to decide
/// anything at all stops at `limit`, and `effort` more goes to a wider sample. The tensors of `choose_stages` may
/// follow the outputs.
std::vector<Comparison> compare_with_reference(const Program& program, const Arguments& arguments,
                                               std::span<const void* const> outputs, std::int64_t effort = kUsualEffort,
                                               std::int64_t limit = kWorkLimit);

}  // namespace lanecast::frontend
