#pragma once

#include <cstdlib>
#include <functional>
#include <memory>
#include <optional>

#include "reference/column.h"

namespace lanecast::frontend {

/// Remembers a function of points, in bounded memory: a small domain whole, and of a large one what was seen last.
class Cache {
 public:
  /// Gives the function at the `lanes` distinct points that the cache lacks.
  using Compute = std::function<SharedColumn(const Points& points, std::size_t lanes)>;

  /// An extent is missing where it varies. Caches with different `salt`s collide on different points, so that
  /// misses cannot multiply down a chain of temporaries.
  Cache(const std::vector<std::optional<std::int64_t>>& extents, std::size_t most_slots, Tracking tracking, Cell salt);

  Column look_up(const Points& points, std::size_t lanes, const Compute& compute);

 private:
  // A slot is a state, a value, perhaps a radius and a drift, and then its point: one word, or each subscript where one
  // is too few.
  enum Word : std::size_t { kState, kValue, kRadius, kDrift };

  std::size_t key_start() const;
  Element element_in(const Cell* slot) const;
  void fill(Cell* slot, const Element& element) const;
  Cell* slot_of(Cell place) const;
  bool holds(const Cell* slot, Cell place, const Points& points, std::size_t lane) const;
  void claim(Cell* slot, Cell place, const Points& points, std::size_t lane) const;

  std::vector<Cell> strides_;  ///< Of each axis within the one before it.
  bool place_is_key_ = true;
  Tracking tracking_;
  Cell scrambler_;
  int slot_bits_ = 0;
  std::size_t slot_words_ = 0;
  /// From `calloc`, so that only the pages in use cost anything.
  std::unique_ptr<Cell, void (*)(void*)> slots_{nullptr, std::free};
};

}  // namespace lanecast::frontend
