#include "program/prune.h"

#include <algorithm>
#include <utility>

#include "program/links.h"

namespace lanecast::frontend {
namespace {

class Pruner {
 public:
  explicit Pruner(Program& program) : program_(program) {
    places(Part::Node).assign(program.nodes.size(), kDead);
    places(Part::Index).assign(program.indices.size(), kDead);
    places(Part::Tensor).assign(program.tensors.size(), kDead);
    places(Part::Loop).assign(program.loops.size(), kDead);
  }

  void run(std::span<const TensorId> order) {
    mark_live();
    for (auto& list : places_) {
      std::int32_t next = 0;
      for (std::int32_t& place : list) place = place == kDead ? kDead : next++;
    }
    std::int32_t next = 0;
    for (const TensorId id : order) {
      if (places(Part::Tensor)[id] != kDead) places(Part::Tensor)[id] = next++;
    }
    compact(Part::Node, program_.nodes);
    compact(Part::Index, program_.indices);
    compact(Part::Tensor, program_.tensors);
    compact(Part::Loop, program_.loops);
  }

 private:
  static constexpr std::int32_t kDead = -1;

  std::vector<std::int32_t>& places(Part part) { return places_[static_cast<int>(part)]; }

  void mark_live() {
    std::vector<std::pair<Part, std::int32_t>> pending;
    const auto reach = [&](Part part, std::int32_t id) {
      if (std::exchange(places(part)[id], 0) == kDead) pending.emplace_back(part, id);
    };
    for (TensorId id = 0; id < std::ssize(program_.tensors); ++id) {
      if (program_.tensors[id].input || program_.tensors[id].output) reach(Part::Tensor, id);
    }
    while (!pending.empty()) {
      const auto [part, id] = pending.back();
      pending.pop_back();
      for_each_link(program_, part, id, reach);
    }
  }

  template <typename Item>
  void compact(Part part, std::vector<Item>& items) {
    std::vector<Item> live(items.size() - std::ranges::count(places(part), kDead));
    for (std::size_t id = 0; id < items.size(); ++id) {
      if (places(part)[id] == kDead) continue;
      for_each_link(live[places(part)[id]] = std::move(items[id]),
                    [&](Part to, std::int32_t& link) { link = places(to)[link]; });
    }
    items = std::move(live);
  }

  Program& program_;
  std::vector<std::int32_t> places_[4];
};

}  // namespace

void prune(Program& program, std::span<const TensorId> order) { Pruner(program).run(order); }

}  // namespace lanecast::frontend
