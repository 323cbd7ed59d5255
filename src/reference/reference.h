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
  std::int64_t compared = 0;  ///< Fewer than `elements` where a sample was taken.
  std::int64_t wrong = 0;
  /// Of those compared, the ones for which any value is allowed, as after a near-tie that picks a gather's row.
  std::int64_t undecided = 0;
  /// If any is wrong: "y[3, 4] is 1.5, but the reference gives 1.25 (tolerance 2.1e-06)".
  std::string first_wrong;
};

/// Compares a device's outputs, one result for each. The tolerance of an element is a bound on the error that the
/// language allows, carried through the program beside its value. Once about `effort` operations are spent, the
/// rest is left out; elements are taken in a fixed scattered order that starts with the first and the last.
std::vector<Comparison> compare_with_reference(const Program& program, const Arguments& arguments,
                                               std::span<const void* const> outputs, std::int64_t effort = 400'000'000);

}  // namespace lanecast::frontend
