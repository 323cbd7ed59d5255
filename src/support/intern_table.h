#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace lanecast {

/// Finds nodes, which it does not own, by their hash. A search reads one cache line of it. The standard tables follow
/// several pointers, each a miss once a program is long, which makes compile time grow faster than the program.
template <typename Node>
class InternTable {
 public:
  /// The node with that hash for which `matches` holds, or null.
  template <typename Matches>
  const Node* find(std::uint64_t hash, const Matches& matches) const {
    for (std::size_t at = home_of(hash); slots_[at].node; at = after(at)) {
      if (slots_[at].hash == hash && matches(*slots_[at].node)) return slots_[at].node;
    }
    return nullptr;
  }

  void insert(std::uint64_t hash, const Node* node) {
    if (2 * ++count_ > slots_.size()) {
      for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(std::size_t{1} << ++bits_))) {
        if (slot.node) place(slot);
      }
    }
    place({hash, node});
  }

 private:
  struct Slot {
    std::uint64_t hash = 0;
    const Node* node = nullptr;
  };

  std::size_t home_of(std::uint64_t hash) const { return hash * 0x9E3779B97F4A7C15U >> (64 - bits_); }
  std::size_t after(std::size_t at) const { return (at + 1) & (slots_.size() - 1); }

  void place(const Slot& slot) {
    std::size_t at = home_of(slot.hash);
    while (slots_[at].node) at = after(at);
    slots_[at] = slot;
  }

  int bits_ = 8;
  std::size_t count_ = 0;
  std::vector<Slot> slots_ = std::vector<Slot>(std::size_t{1} << bits_);
};

}  // namespace lanecast
