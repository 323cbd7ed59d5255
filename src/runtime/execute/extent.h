#pragma once

#include <cstdint>

namespace lanecast::runtime {

/// Where a tensor's bytes lie in some memory: in rows, with gaps between them if there are several.
struct Extent {
  std::int64_t offset = 0;
  std::int64_t row_bytes = 0;
  std::int64_t rows = 1;
  std::int64_t pitch = 0;

  /// Joins rows that have no gaps.
  static Extent of_rows(std::int64_t offset, std::int64_t row_bytes, std::int64_t rows, std::int64_t pitch);

  std::int64_t bytes() const { return rows * row_bytes; }
  std::int64_t end() const { return offset + (rows - 1) * pitch + row_bytes; }
  bool is_dense() const { return rows == 1; }
  Extent shifted(std::int64_t bytes) const { return {offset + bytes, row_bytes, rows, pitch}; }
  /// Whether they have a byte in common.
  bool overlaps(const Extent& other) const;

  bool operator==(const Extent&) const = default;
};

/// The rows in which to copy between two extents of one size, of which at least one is dense.
struct RowCopy {
  RowCopy(const Extent& from, const Extent& to);

  std::int64_t rows;
  std::int64_t row_bytes;
  std::int64_t from_pitch;
  std::int64_t to_pitch;
};

}  // namespace lanecast::runtime
