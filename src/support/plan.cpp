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
    next = loop.end;
  }
  return none_steps(next, std::ssize(variant.launches));
}

bool may_alias(const Signature& signature, const Variant& variant, const Alias& alias) {
  return signature.outputs[alias.output].in_place_of == alias.input ||
         std::find(variant.aliases.begin(), variant.aliases.end(), alias) != variant.aliases.end();
}

void for_each_launch(const Variant& variant, std::span<const std::int64_t> sizes,
                     const std::function<void(const Launch&, std::span<const std::int64_t>)>& visit) {
  std::vector<std::int64_t> with_step(sizes.begin(), sizes.end());
  std::int64_t& step = with_step.emplace_back();
  const auto visit_all = [&](std::size_t first, std::size_t end) {
    for (std::size_t i = first; i < end; ++i) visit(variant.launches[i], with_step);
  };
  std::int64_t room = kMaxLoopedLaunches;
  int next = 0;
  for (const LaunchLoop& loop : variant.loops) {
    visit_all(next, loop.first);
    const std::int64_t count = loop.count.evaluate(sizes);
    if (count > room / (loop.end - loop.first)) {
      fail(ErrorKind::Data, "a loop of {} steps takes the call past the limit of {} launches", count,
           kMaxLoopedLaunches);
    }
    for (step = 0; step < count; ++step) visit_all(loop.first, loop.end);
    room -= step * (loop.end - loop.first);
    next = loop.end;
  }
  visit_all(next, variant.launches.size());
}

}  // namespace lanecast
