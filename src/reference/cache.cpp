#include "reference/cache.h"

#include <algorithm>
#include <cstring>
#include <new>

namespace lanecast::frontend {
namespace {

// A slot's state is 0 while it is empty. Otherwise its low half is a fault's site, or a place in the list of misses.
constexpr Cell kReady = Cell{1} << 32;
constexpr Cell kPending = Cell{2} << 32;

constexpr Cell kScrambler = 0x9E3779B97F4A7C15;

}  // namespace

Cache::Cache(const std::vector<std::optional<std::int64_t>>& extents, std::size_t most_slots, Tracking tracking,
             Cell salt)
    : tracking_(tracking), scrambler_(kScrambler * (2 * salt + 1)) {
  Cell domain = 1;
  for (const auto& extent : extents) {
    strides_.push_back(extent.value_or(0));
    if (!extent || __builtin_mul_overflow(domain, strides_.back(), &domain)) place_is_key_ = false;
  }
  if (!place_is_key_) strides_.assign(extents.size(), kScrambler);
  const Cell slots = place_is_key_ ? std::clamp<Cell>(domain, 2, most_slots) : most_slots;
  slot_bits_ = static_cast<int>(std::bit_width(slots - 1));
  slot_words_ = key_start() + (place_is_key_ ? 1 : extents.size());
  slots_.reset(static_cast<Cell*>(std::calloc(slot_words_ << slot_bits_, sizeof(Cell))));
  if (!slots_) throw std::bad_alloc();
}

std::size_t Cache::key_start() const {
  if (tracking_ == Tracking::Drifts) return kDrift + sizeof(Drift) / sizeof(Cell);
  return tracking_ == Tracking::Radii ? kDrift : kRadius;
}

/// A fault's subscript stands in the place of the value.
Element Cache::element_in(const Cell* slot) const {
  Element element{slot[kValue]};
  if (const auto site = static_cast<std::uint32_t>(slot[kState])) element = {.fault = {site, slot[kValue]}};
  if (tracking_ != Tracking::Values) element.radius = real_of(slot[kRadius]);
  if (tracking_ == Tracking::Drifts) std::memcpy(element.drift.data(), &slot[kDrift], sizeof(Drift));
  return element;
}

void Cache::fill(Cell* slot, const Element& element) const {
  slot[kState] = kReady | element.fault.site;
  slot[kValue] = element.fault ? element.fault.subscript : element.value;
  if (tracking_ != Tracking::Values) slot[kRadius] = cell_of(element.radius);
  if (tracking_ == Tracking::Drifts) std::memcpy(&slot[kDrift], element.drift.data(), sizeof(Drift));
}

Cell* Cache::slot_of(Cell place) const {
  // Neighbours stay neighbours, while places a power of two apart do not collide.
  const Cell mixed = place + (((place >> slot_bits_) * scrambler_) >> (64 - slot_bits_));
  return slots_.get() + (mixed & ((Cell{1} << slot_bits_) - 1)) * slot_words_;
}

bool Cache::holds(const Cell* slot, Cell place, const Points& points, std::size_t lane) const {
  if (slot[kState] == 0) return false;
  if (place_is_key_) return slot[key_start()] == place;
  for (std::size_t axis = 0; axis < points.size(); ++axis) {
    if (slot[key_start() + axis] != points[axis]->values[lane]) return false;
  }
  return true;
}

void Cache::claim(Cell* slot, Cell place, const Points& points, std::size_t lane) const {
  if (place_is_key_) slot[key_start()] = place;
  for (std::size_t axis = 0; !place_is_key_ && axis < points.size(); ++axis) {
    slot[key_start() + axis] = points[axis]->values[lane];
  }
}

Column Cache::look_up(const Points& points, std::size_t lanes, const Compute& compute) {
  std::vector<Cell> places(lanes);
  for (std::size_t axis = 0; axis < points.size(); ++axis) {
    for (std::size_t lane = 0; lane < lanes; ++lane)
      places[lane] = places[lane] * strides_[axis] + points[axis]->values[lane];
  }
  Column result(lanes);
  Lanes misses;
  std::vector<std::pair<std::int32_t, std::int32_t>> waiting;
  for (std::size_t lane = 0; lane < lanes; ++lane) {
    Cell* slot = slot_of(places[lane]);
    if (!holds(slot, places[lane], points, lane)) {
      claim(slot, places[lane], points, lane);
      slot[kState] = kPending | misses.size();
      misses.push_back(static_cast<std::int32_t>(lane));
    }
    if ((slot[kState] & kPending) != 0) {
      waiting.emplace_back(lane, static_cast<std::int32_t>(slot[kState]));
    } else {
      result.set(lane, element_in(slot));
    }
  }
  if (misses.empty()) return result;

  Points missed;
  for (const SharedColumn& axis : points)
    missed.push_back(misses.size() == lanes ? axis : share(gather(*axis, misses)));
  // No slot stays pending, in case the work is cut short.
  for (const std::int32_t lane : misses) slot_of(places[lane])[kState] = 0;
  const SharedColumn found = compute(missed, misses.size());
  for (std::size_t i = 0; i < misses.size(); ++i) {
    Cell* slot = slot_of(places[misses[i]]);
    claim(slot, places[misses[i]], points, misses[i]);
    fill(slot, found->at(i));
  }
  for (const auto& [lane, miss] : waiting) result.set(lane, found->at(miss));
  return result;
}

}  // namespace lanecast::frontend
