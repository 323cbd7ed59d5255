#pragma once

#include <cstdint>
#include <vector>

#include "program/program.h"
#include "support/target.h"

namespace lanecast::schedule {

/// What a variant of the plan takes for granted about the dynamic sizes.
struct Assumptions {
  /// Leaves room to round a count up to whole workgroups.
  static constexpr std::int64_t kNarrowLimit = (std::int64_t{1} << 31) - (1 << 24);

  struct Size {
    std::int64_t multiple = 1;  ///< A number that divides it.
    bool is_positive = false;

    bool operator==(const Size&) const = default;
  };

  std::vector<Size> sizes;
  /// Every size, tensor and loop is small enough for 32-bit indices.
  bool narrow = false;

  std::int64_t size_limit() const { return narrow ? kNarrowLimit : std::int64_t{1} << 48; }
  std::int64_t index_limit() const { return narrow ? kNarrowLimit : std::int64_t{1} << 60; }
};

/// Fast variants first: for round sizes, then for any that 32-bit indices can serve, then for all.
std::vector<Assumptions> variants_for(const frontend::Program& program, const Target& target, bool plain);

/// What must all hold of the sizes themselves.
std::vector<SizeExpr> conditions_for(const Signature& signature, const Assumptions& assumptions);

}  // namespace lanecast::schedule
