#include "runtime/execute/resolved_plan.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <utility>

#include "runtime/execute/slices.h"
#include "support/fail.h"
#include "support/scalar.h"

namespace lanecast::runtime {
namespace {

static_assert(std::endian::native == std::endian::little, "constants are passed by their low bytes");

/// An estimate that overflows must not fail a call that would otherwise run.
std::int64_t estimate(const SizeExpr& formula, std::span<const std::int64_t> sizes) {
  try {
    return formula.evaluate(sizes);
  } catch (const Error&) {
    return INT64_MAX;
  }
}

class Resolver {
 public:
  Resolver(const Executable& executable, std::span<const std::int64_t> sizes, const DeviceRecord& device,
           std::int64_t max_bound_bytes)
      : executable_(executable),
        signature_(executable.plan.signature),
        sizes_(sizes),
        device_(device),
        max_bound_bytes_(max_bound_bytes) {}

  ResolvedPlan resolve() {
    check_sizes(signature_, sizes_);
    plan_.sizes.assign(sizes_.begin(), sizes_.end());
    for (const Parameter& input : signature_.inputs) plan_.input_bytes.push_back(bytes_of(input));
    for (const Parameter& output : signature_.outputs) plan_.output_bytes.push_back(bytes_of(output));

    const Variant& variant = choose_variant();
    plan_.variant = &variant;
    for (const Scratch& scratch : variant.scratch) {
      scratch_bytes_.push_back(bytes_of("the temporary", scratch.name, scratch.type, scratch.elements));
    }
    for_each_launch(
        variant, sizes_, [&](int launch, auto sizes) { add_launch(variant.launches[launch], sizes); },
        [&](int loop, auto sizes) { add_open_loop(loop, sizes); });
    share_scratch();
    return std::move(plan_);
  }

 private:
  std::int64_t bytes_of(const Parameter& parameter) const {
    if (parameter.kind != ParameterKind::Tensor) return 0;
    return bytes_of("the tensor", parameter.name, parameter.type, product(parameter.shape));
  }

  std::int64_t bytes_of(std::string_view role, std::string_view name, ScalarType type, const SizeExpr& elements) const {
    const std::int64_t bytes = (elements * static_cast<std::int64_t>(size_of(type))).evaluate(sizes_);
    if (bytes > device_.target.max_buffer_bytes) {
      fail(ErrorKind::Data, "{} '{}' of '{}' takes {}, but the largest buffer on {} is {}", role, name, signature_.name,
           describe_bytes(bytes), device_.label(), describe_bytes(device_.target.max_buffer_bytes));
    }
    return std::max<std::int64_t>(bytes, 0);
  }

  const Variant& choose_variant() const {
    for (const Variant& variant : executable_.plan.variants) {
      if (variant.condition.evaluate(sizes_) != 0) return variant;
    }
    fail(ErrorKind::Data, "the sizes are too large for the target that '{}' was compiled for{}", signature_.name,
         with_sizes(signature_, sizes_));
  }

  void add_open_loop(int place, std::span<const std::int64_t> sizes) {
    const LaunchLoop& loop = plan_.variant->loops[place];
    if (loop.count.evaluate(sizes_) <= 0) return;
    OpenLoop open = {plan_.launches.size(), 0, place, {sizes.begin(), sizes.end()}};
    std::vector<std::int64_t> first_round = open.sizes;
    first_round.resize(sizes_.size() + kMaxLoopDepth);
    const auto varies = [&](const SizeExpr& groups) { return uses_step(groups, signature_); };
    for (int i = loop.first; i < loop.end; ++i) {
      const Launch& launch = plan_.variant->launches[i];
      add_launch(launch, first_round, std::any_of(launch.groups.begin(), launch.groups.end(), varies));
    }
    open.end = plan_.launches.size();
    if (open.end > open.first) plan_.open_loops.push_back(std::move(open));
  }

  void add_launch(const Launch& launch, std::span<const std::int64_t> sizes, bool even_if_empty = false) {
    ResolvedLaunch resolved{.launch = &launch, .code = &executable_.kernels.at(launch.kernel)};
    resolved.block.resize(resolved.code->arguments.block_bytes);
    if (!resolve_launch(resolved, signature_, sizes, device_) && !even_if_empty) return;
    check_bound_bytes(resolved);
    for (const BufferRef& buffer : launch.buffers) plan_.can_fault |= buffer.kind == BufferRef::Kind::Fault;
    if (resolved.code->arguments.spilled) plan_.spill_bytes = std::max(plan_.spill_bytes, std::ssize(resolved.block));
    plan_.seconds += resolved.seconds;
    plan_.launches.push_back(std::move(resolved));
  }

  void check_bound_bytes(const ResolvedLaunch& resolved) const {
    if (resolved.code->arguments.by_address) return;
    for (const BufferRef& buffer : resolved.launch->buffers) {
      if (bytes_behind(buffer) <= max_bound_bytes_) continue;
      fail(ErrorKind::Data, "'{}' binds a buffer of {}, but without buffer addresses {} allows {}", signature_.name,
           describe_bytes(bytes_behind(buffer)), device_.label(), describe_bytes(max_bound_bytes_));
    }
  }

  std::int64_t bytes_behind(const BufferRef& buffer) const {
    switch (buffer.kind) {
      case BufferRef::Kind::Input: return plan_.input_bytes.at(buffer.index);
      case BufferRef::Kind::Output: return plan_.output_bytes.at(buffer.index);
      case BufferRef::Kind::Scratch: return scratch_bytes_.at(buffer.index);
      default: return sizeof(std::uint32_t);
    }
  }

  void share_scratch() {
    std::vector<std::size_t> last_use(scratch_bytes_.size(), SIZE_MAX);
    for (std::size_t i = 0; i < plan_.launches.size(); ++i) {
      for (const int scratch : scratch_of(i)) last_use.at(scratch) = i;
    }
    // What an open loop uses last, its next round uses again.
    std::vector<std::vector<int>> ending(plan_.launches.size());
    for (std::size_t scratch = 0; scratch < last_use.size(); ++scratch) {
      std::size_t last = last_use[scratch];
      const auto loop = std::ranges::upper_bound(plan_.open_loops, last, {}, &OpenLoop::end);
      if (loop != plan_.open_loops.end() && loop->first <= last) last = loop->end - 1;
      if (last < ending.size()) ending[last].push_back(static_cast<int>(scratch));
    }
    plan_.arena_of_scratch.assign(scratch_bytes_.size(), -1);
    std::multimap<std::int64_t, int> free_arenas;
    for (std::size_t i = 0; i < plan_.launches.size(); ++i) {
      for (const int scratch : scratch_of(i)) {
        int& arena = plan_.arena_of_scratch[scratch];
        if (arena < 0) arena = take_arena(free_arenas, scratch_bytes_[scratch]);
      }
      for (const int scratch : ending[i]) {
        const int arena = plan_.arena_of_scratch[scratch];
        free_arenas.emplace(plan_.arena_bytes[arena], arena);
      }
    }
  }

  /// The smallest free arena that is large enough, or else the largest, grown.
  int take_arena(std::multimap<std::int64_t, int>& free_arenas, std::int64_t bytes) {
    if (free_arenas.empty()) {
      plan_.arena_bytes.push_back(bytes);
      return static_cast<int>(plan_.arena_bytes.size()) - 1;
    }
    auto found = free_arenas.lower_bound(bytes);
    if (found == free_arenas.end()) --found;
    const int arena = found->second;
    free_arenas.erase(found);
    plan_.arena_bytes[arena] = std::max(plan_.arena_bytes[arena], bytes);
    return arena;
  }

  /// Each once, and no table.
  std::vector<int> scratch_of(std::size_t launch) const {
    std::vector<int> used;
    for (const BufferRef& buffer : plan_.launches[launch].launch->buffers) {
      if (buffer.kind != BufferRef::Kind::Scratch || plan_.variant->scratch[buffer.index].is_table()) continue;
      used.push_back(buffer.index);
    }
    std::sort(used.begin(), used.end());
    used.erase(std::unique(used.begin(), used.end()), used.end());
    return used;
  }

  const Executable& executable_;
  const Signature& signature_;
  std::span<const std::int64_t> sizes_;
  const DeviceRecord& device_;
  std::int64_t max_bound_bytes_;
  std::vector<std::int64_t> scratch_bytes_;
  ResolvedPlan plan_;
};

}  // namespace

ResolvedPlan resolve_plan(const Executable& executable, std::span<const std::int64_t> sizes, const DeviceRecord& device,
                          std::int64_t max_bound_bytes) {
  return Resolver(executable, sizes, device, max_bound_bytes).resolve();
}

bool resolve_launch(ResolvedLaunch& launch, const Signature& signature, std::span<const std::int64_t> sizes,
                    const DeviceRecord& device) {
  const Launch& formulas = *launch.launch;
  for (int axis = 0; axis < 3; ++axis) launch.groups[axis] = formulas.groups[axis].evaluate(sizes);
  if (*std::min_element(launch.groups.begin(), launch.groups.end()) <= 0) return false;
  for (int axis = 0; axis < 3; ++axis) {
    if (launch.groups[axis] <= device.target.max_groups[axis]) continue;
    fail(ErrorKind::Data, "'{}' needs {} workgroups along axis {}, but {} allows {}{}", signature.name,
         launch.groups[axis], axis, device.label(), device.target.max_groups[axis], with_sizes(signature, sizes));
  }
  for (std::size_t i = 0; i < formulas.constants.size(); ++i) {
    if (formulas.constants[i].input) continue;
    const auto bits = static_cast<std::uint64_t>(formulas.constants[i].size.evaluate(sizes));
    place_constant(launch.block, launch.code->arguments, i, bits);
  }
  launch.operations = estimate(formulas.operations, sizes);
  launch.bytes = estimate(formulas.bytes, sizes);
  double threads = 1;
  for (int axis = 0; axis < 3; ++axis)
    threads *= static_cast<double>(launch.groups[axis]) * launch.code->workgroup[axis];
  launch.seconds = estimate_seconds(launch.operations, launch.bytes, threads, device.target);
  return true;
}

void place_constant(std::span<std::byte> block, const ArgumentLayout& layout, std::size_t constant,
                    std::uint64_t bits) {
  std::memcpy(block.data() + layout.constant_offsets.at(constant), &bits, layout.constant_bytes.at(constant));
}

std::string describe_bytes(std::int64_t bytes) {
  constexpr double kMiB = 1 << 20;
  constexpr double kGiB = 1 << 30;
  const auto amount = static_cast<double>(bytes);
  if (amount >= kGiB) return fmt::format("{} bytes ({:.1f} GiB)", bytes, amount / kGiB);
  if (amount >= kMiB) return fmt::format("{} bytes ({:.1f} MiB)", bytes, amount / kMiB);
  return fmt::format("{} bytes", bytes);
}

}  // namespace lanecast::runtime
