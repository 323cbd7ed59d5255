#include "support/plan.h"

#include <algorithm>

#include "support/fail.h"

namespace lanecast {
namespace {

/// A host works out every launch of a call before the first, so a count that is absurd must not get that far.
constexpr std::int64_t kMaxLoopedLaunches = 1'000'000;

bool uses_size(const SizeExpr& formula, int position) {
  if (formula.op() == SizeOp::Symbol) return formula.position() == position;
  const auto operands = formula.operands();
  return std::any_of(operands.begin(), operands.end(), [&](const SizeExpr& e) { return uses_size(e, position); });
}

bool uses_size(const Launch& launch, int position) {
  bool used = uses_size(launch.operations, position) || uses_size(launch.bytes, position);
  for (const SizeExpr& groups : launch.groups) used = used || uses_size(groups, position);
  for (const ConstantRef& constant : launch.constants) used = used || uses_size(constant.size, position);
  return used;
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

}  // namespace

SizeExpr loop_step(const Signature& signature) {
  return SizeExpr::symbol(static_cast<int>(signature.sizes.size()), "step");
}

bool has_sound_loops(const Variant& variant, const Signature& signature) {
  const auto step = static_cast<int>(signature.sizes.size());
  const auto none_steps = [&](std::ptrdiff_t first, std::ptrdiff_t end) {
    return std::none_of(variant.launches.begin() + first, variant.launches.begin() + end,
                        [&](const Launch& launch) { return uses_size(launch, step); });
  };
  int next = 0;
  for (const LaunchLoop& loop : variant.loops) {
    if (loop.first < next || loop.end <= loop.first || loop.end > std::ssize(variant.launches)) return false;
    if (uses_size(loop.count, step) || !none_steps(next, loop.first)) return false;
    if (loop.progress && !has_sound_progress(variant, loop)) return false;
    next = loop.end;
  }
  return none_steps(next, std::ssize(variant.launches));
}

bool may_alias(const Signature& signature, const Variant& variant, const Alias& alias) {
  return signature.outputs[alias.output].in_place_of == alias.input ||
         std::find(variant.aliases.begin(), variant.aliases.end(), alias) != variant.aliases.end();
}

void for_each_launch(const Variant& variant, std::span<const std::int64_t> sizes,
                     const std::function<void(const Launch&, std::span<const std::int64_t>)>& visit,
                     const std::function<void(const LaunchLoop&)>& visit_open_loop) {
  std::vector<std::int64_t> with_step(sizes.begin(), sizes.end());
  std::int64_t& step = with_step.emplace_back();
  const auto visit_all = [&](std::size_t first, std::size_t end) {
    for (std::size_t i = first; i < end; ++i) visit(variant.launches[i], with_step);
  };
  std::int64_t room = kMaxLoopedLaunches;
  int next = 0;
  for (const LaunchLoop& loop : variant.loops) {
    visit_all(next, loop.first);
    next = loop.end;
    if (loop.progress) {
      visit_open_loop(loop);
      continue;
    }
    const std::int64_t count = loop.count.evaluate(sizes);
    if (count > room / (loop.end - loop.first)) {
      fail(ErrorKind::Data, "a loop of {} steps takes the call past the limit of {} launches", count,
           kMaxLoopedLaunches);
    }
    for (step = 0; step < count; ++step) visit_all(loop.first, loop.end);
    room -= step * (loop.end - loop.first);
  }
  visit_all(next, variant.launches.size());
}

void run_open_loop(std::int64_t count, const std::function<void(std::int64_t)>& run_round,
                   const std::function<std::int64_t()>& read_progress) {
  constexpr std::int64_t kMostRoundsBetweenReads = 1024;
  std::int64_t next_read = 8;
  for (std::int64_t step = 0; step < count; ++step) {
    if (step != next_read || step + 1 == count) {
      run_round(step);
      continue;
    }
    const std::int64_t before = read_progress();
    run_round(step);
    if (read_progress() == before) return;
    next_read += std::min(step / 2, kMostRoundsBetweenReads);
  }
}

bool uses_step(const SizeExpr& formula, const Signature& signature) {
  return uses_size(formula, static_cast<int>(signature.sizes.size()));
}

}  // namespace lanecast
