#include "runtime/execute/extent.h"

#include <algorithm>

namespace lanecast::runtime {

Extent Extent::of_rows(std::int64_t offset, std::int64_t row_bytes, std::int64_t rows, std::int64_t pitch) {
  if (rows <= 1 || row_bytes == 0 || pitch == row_bytes) return {offset, rows * row_bytes};
  return {offset, row_bytes, rows, pitch};
}

bool Extent::overlaps(const Extent& other) const {
  if (bytes() == 0 || other.bytes() == 0 || end() <= other.offset || other.end() <= offset) return false;
  if (other.rows < rows) return other.overlaps(*this);
  if (other.is_dense()) return true;
  for (std::int64_t row = 0; row < rows; ++row) {
    const std::int64_t start = offset + row * pitch - other.offset;
    const std::int64_t first_to_end_later = start < other.row_bytes ? 0 : (start - other.row_bytes) / other.pitch + 1;
    if (first_to_end_later < other.rows && first_to_end_later * other.pitch < start + row_bytes) return true;
  }
  return false;
}

RowCopy::RowCopy(const Extent& from, const Extent& to)
    : rows(std::max(from.rows, to.rows)),
      row_bytes(from.bytes() / rows),
      from_pitch(from.is_dense() ? row_bytes : from.pitch),
      to_pitch(to.is_dense() ? row_bytes : to.pitch) {}

}  // namespace lanecast::runtime
