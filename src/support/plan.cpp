#include "support/plan.h"

#include <algorithm>

namespace lanecast {
namespace {

/// A host keeps what it has worked out for this many launches of loops. The rest it works out as it goes.
constexpr double kMostWrittenOut = 16384;
constexpr std::int64_t kMostRoundsBetweenReads = 1024;

bool uses_step(const Launch& launch, const Signature& signature, int depth) {
  const auto uses = [&](const SizeExpr& formula) { return lanecast::uses_step(formula, signature, depth); };
  return uses(launch.operations) || uses(launch.bytes) || std::ranges::any_of(launch.groups, uses) ||
         std::ranges::any_of(launch.constants, uses, &ConstantRef::size);
}

bool has_sound_progress(const Variant& variant, const LaunchLoop& loop) {
  const int index = *loop.progress;
  if (index < 0 || index >= std::ssize(variant.scratch) || variant.scratch[index].type != ScalarType::I64 ||
      variant.scratch[index].is_table()) {
    return false;
  }
  return std::any_of(
      variant.launches.begin() + loop.first, variant.launches.begin() + loop.end, [&](const Launch& launch) {
        return std::count(launch.buffers.begin(), launch.buffers.end(), BufferRef{BufferRef::Kind::Scratch, index}) > 0;
      });
}

/// Visits the launches and loops that lie directly in loop `outer`, or in none if that is -1.
template <typename OnLaunch, typename OnLoop>
void for_each_part(const Variant& variant, int outer, const OnLaunch& on_launch, const OnLoop& on_loop) {
  const std::vector<LaunchLoop>& loops = variant.loops;
  int next = outer < 0 ? 0 : loops[outer].first;
  const int end = outer < 0 ? static_cast<int>(variant.launches.size()) : loops[outer].end;
  for (int inner = outer + 1; inner < std::ssize(loops) && loops[inner].first < end; ++inner) {
    if (loops[inner].first < next) continue;
    for (; next < loops[inner].first; ++next) on_launch(next);
    on_loop(inner);
    next = loops[inner].end;
  }
  for (; next < end; ++next) on_launch(next);
}

class LoopWriter {
 public:
  LoopWriter(const Variant& variant, std::span<const std::int64_t> sizes, const PlanVisitor& visit,
             const PlanVisitor& visit_loop)
      : variant_(variant), sizes_(sizes.begin(), sizes.end()), visit_(visit), visit_loop_(visit_loop) {}

  void write_round(int outer) {
    for_each_part(
        variant_, outer, [&](int launch) { visit_(launch, sizes_); }, [&](int loop) { write_loop(loop, outer < 0); });
  }

 private:
  void write_loop(int place, bool is_outermost) {
    const LaunchLoop& loop = variant_.loops[place];
    const double length = is_outermost ? written_length(place) : 0;
    if (loop.progress || length > room_) return visit_loop_(place, sizes_);
    room_ -= length;
    const std::int64_t count = loop.count.evaluate(sizes_);
    for (sizes_.push_back(0); sizes_.back() < count; ++sizes_.back()) write_round(place);
    sizes_.pop_back();
  }

  double written_length(int place) const {
    const LaunchLoop& loop = variant_.loops[place];
    if (loop.progress) return loop.end - loop.first;
    double round = 1;
    for_each_part(
        variant_, place, [&](int) { ++round; }, [&](int inner) { round += written_length(inner); });
    return std::min(round * static_cast<double>(std::max<std::int64_t>(loop.count.evaluate(sizes_), 0)), 1e30);
  }

  const Variant& variant_;
  std::vector<std::int64_t> sizes_;
  const PlanVisitor& visit_;
  const PlanVisitor& visit_loop_;
  double room_ = kMostWrittenOut;
};

}  // namespace

SizeExpr loop_step(const Signature& signature, int depth) {
  return SizeExpr::symbol(static_cast<int>(signature.sizes.size()) + depth, "step");
}

bool uses_step(const SizeExpr& formula, const Signature& signature, int depth) {
  if (formula.op() == SizeOp::Symbol) return formula.position() >= std::ssize(signature.sizes) + depth;
  return std::ranges::any_of(formula.operands(),
                             [&](const SizeExpr& operand) { return uses_step(operand, signature, depth); });
}

bool has_sound_loops(const Variant& variant, const Signature& signature) {
  std::vector<int> ends;  // Of the loops around the present launch.
  auto loop = variant.loops.begin();
  for (int place = 0; place < std::ssize(variant.launches); ++place) {
    std::erase(ends, place);
    for (; loop != variant.loops.end() && loop->first == place; ++loop) {
      if (loop->end <= place || loop->end > (ends.empty() ? std::ssize(variant.launches) : ends.back()) ||
          ends.size() == kMaxLoopDepth || uses_step(loop->count, signature) ||
          (loop->progress && !has_sound_progress(variant, *loop)))
        return false;
      ends.push_back(loop->end);
    }
    if (uses_step(variant.launches[place], signature, static_cast<int>(ends.size()))) return false;
  }
  return loop == variant.loops.end();
}

bool may_alias(const Signature& signature, const Variant& variant, const Alias& alias) {
  return signature.outputs[alias.output].in_place_of == alias.input ||
         std::find(variant.aliases.begin(), variant.aliases.end(), alias) != variant.aliases.end();
}

void for_each_launch(const Variant& variant, std::span<const std::int64_t> sizes, const PlanVisitor& visit,
                     const PlanVisitor& visit_loop) {
  LoopWriter(variant, sizes, visit, visit_loop).write_round(-1);
}

void run_loop(const Variant& variant, int place, std::span<const std::int64_t> outer_sizes, const PlanVisitor& visit,
              const ProgressReader& progress) {
  const LaunchLoop& loop = variant.loops[place];
  const std::int64_t count = loop.count.evaluate(outer_sizes);
  std::vector<std::int64_t> sizes(outer_sizes.begin(), outer_sizes.end());
  std::int64_t next_read = progress.first_round;
  for (std::int64_t& step = sizes.emplace_back(); step < count; ++step) {
    const bool reads = loop.progress && step == next_read && step + 1 < count;
    const std::int64_t before = reads ? progress.read(*loop.progress) : 0;
    for_each_part(
        variant, place, [&](int launch) { visit(launch, sizes); },
        [&](int inner) { run_loop(variant, inner, sizes, visit, progress); });
    if (!reads) continue;
    if (progress.read(*loop.progress) == before) return;
    next_read += std::clamp<std::int64_t>(step / 2, 1, kMostRoundsBetweenReads);
  }
}

}  // namespace lanecast
