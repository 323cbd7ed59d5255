#include "schedule/choose/layout_builder.h"

#include <algorithm>

#include "schedule/graph/cost.h"
#include "schedule/terms/typical.h"

namespace lanecast::schedule {
namespace {

/// A CPU thread's share of the work, in points: enough to hide the cost of starting it.
constexpr double kSerialShare = 16384;
/// What a window's loads and each of a thread's points need, by NVIDIA's and AMD's compilers.
constexpr double kWindowRegisters = 96;
constexpr double kPointRegisters = 2.4;

}  // namespace

LayoutBuilder::LayoutBuilder(Chooser& chooser, const Nest& nest, const Traffic& traffic, const std::string& role,
                             std::vector<Term> axes)
    : chooser_(chooser),
      terms_(chooser.terms),
      nest_(nest),
      traffic_(traffic),
      on_cpu_(chooser.target.cpu),
      usual_threads_(std::min(on_cpu_ ? 64 : 256, chooser.machine.most_threads())),
      role_(role.empty() ? "" : role + ".") {
  tiling_.axes = std::move(axes);
  for (Term reduce : find_all(terms_of(nest.stores), Kind::Reduce)) {
    has_loops_ = true;
    for (Term extent : bounds_of(reduce)) {
      loop_axes_.insert(loop_axes_.end(), extent->axes.begin(), extent->axes.end());
    }
  }
  for (Term loop : find_all(terms_of(nest.stores), Kind::Loop)) {
    has_loops_ = true;
    loop_axes_ = joined(std::move(loop_axes_), loop->axes);
  }
  is_large_ = cost_of(terms_of(nest.stores)) > kLargeBody;
}

double LayoutBuilder::items() { return typical(ItemGrid(terms_, tiling_).items); }

int LayoutBuilder::choose(const std::string& knob, int preferred, std::vector<std::int64_t> values) {
  return chooser_.choose(role_ + knob, preferred, std::move(values));
}

NestLayout LayoutBuilder::plain() {
  tiling_.slots = std::min(64, chooser_.machine.most_threads());
  loop_.straight_steps = 0;
  return layout_;
}

int LayoutBuilder::choose_lanes(int natural, std::int64_t alignment) {
  const int most = static_cast<int>(std::min<std::int64_t>(alignment, 16));
  return choose("lanes", std::min(natural, most), powers(1, std::min(4 * natural, most)));
}

void LayoutBuilder::choose_unrolled() {
  std::int64_t copies = 1;
  for (std::size_t n = tiling_.axes.size(); n-- > 0 && !is_large_;) {
    const Term axis = tiling_.axes[n];
    const std::int64_t extent = constant_of(axis->extent).value_or(INT32_MAX);
    if (copies * extent > 16 || contains(loop_axes_, axis) || tiling_.axes.size() == 1) continue;
    const auto [fraction, instructions] = traffic_.shared_work_along(axis);
    const bool shares_work = fraction >= 0.3 && instructions >= 8;
    // Four channels fill a short vector, which will do unless there are registers for several pixels' windows.
    const bool has_room = chooser_.target.hardware.thread_registers > 2 * kWindowRegisters;
    const int lanes = extent == 4 && has_room ? traffic_.natural_lanes() : 4;
    const bool is_stub = n + 1 == tiling_.axes.size() && extent < 8 && extent % lanes != 0 &&
                         traffic_.gathers_if_flattened(tiling_.axes, lanes) > 0;
    const auto interleaves = [&](const Traffic::Access& access) {
      return traffic_.is_heavy(access) && stride_of(access.offset, axis) == 1;
    };
    const bool is_interleaved = n + 1 < tiling_.axes.size() && extent <= 4 &&
                                std::any_of(traffic_.accesses().begin(), traffic_.accesses().end(), interleaves);
    if (!shares_work && !is_stub && !is_interleaved) continue;
    // A thread with a long run that no vector can store would write each sector many times over.
    const auto is_long_run = [&](const Traffic::Access& access) {
      return !access.load && stride_of(access.offset, axis) == copies && copies * extent * access.element_bytes > 32 &&
             copies * extent % 4 != 0;
    };
    if (copies > 1 && !on_cpu_ && std::ranges::any_of(traffic_.accesses(), is_long_run)) continue;
    copies *= extent;
    tiling_.unrolled.insert(tiling_.unrolled.begin(), axis);
    tiling_.axes.erase(tiling_.axes.begin() + static_cast<std::ptrdiff_t>(n));
  }
  unrolled_ = static_cast<int>(copies);
}

// A 64-bit division for each lane costs more than vectors save.
bool LayoutBuilder::divides_in_64_bits() {
  return tiling_.axes.size() > 1 && chooser_.graph.limits.index_type(terms_.points(tiling_.axes)) == ScalarType::I64;
}

void LayoutBuilder::choose_outer_lanes(int natural, bool may_cross_rows) {
  if (tiling_.axes.empty() || contains(loop_axes_, tiling_.axes.back())) return;
  const double most_points = is_large_ ? 4 : std::max((chooser_.target.hardware.thread_registers + 1) / 8.0, 16.0);
  if (!chooser_.machine.serial_threads()) natural = std::min(natural, power_at_most(most_points / unrolled_));
  std::int64_t alignment = alignment_of(tiling_.axes.back()->extent);
  if (may_cross_rows && alignment < natural && traffic_.gathers_if_flattened(tiling_.axes, natural) <= 2 &&
      typical_points(tiling_.axes) >= 4 * natural && !divides_in_64_bits()) {
    alignment = natural;
  }
  tiling_.lanes = choose_lanes(natural, alignment);
}

void LayoutBuilder::choose_copies(double work, int most) {
  if (tiling_.axes.size() < 2 || is_large_ ||
      !is_constant(terms_.mod(tiling_.axes.back()->extent, terms_.number(tiling_.lanes)), 0))
    return;
  const bool has_channels = tiling_.axes.back()->high > 0 && tiling_.axes.back()->high < 4;
  double best = 0.2;
  for (std::size_t n = tiling_.axes.size() - 1; n-- > 0 && n + 4 >= tiling_.axes.size();) {
    if (contains(loop_axes_, tiling_.axes[n]) || typical(tiling_.axes[n]->extent) < 4) continue;
    const auto [fraction, instructions] = traffic_.shared_work_along(tiling_.axes[n]);
    const double saving =
        std::max(traffic_.saving_along(tiling_.axes[n], 4), instructions >= 16 && !has_loops_ ? fraction : 0);
    // Beside a pixel's channels, rows are better than columns: they also share their rows' results.
    if (saving > best || (saving == best && tiling_.down && has_channels)) {
      best = saving;
      tiling_.down = n;
    }
  }
  if (!tiling_.down) return;
  // Where most is shared, as by the rows of a tall window, a thread takes four vectors' worth of points.
  const double fitting = (chooser_.target.hardware.thread_registers - kWindowRegisters) / kPointRegisters;
  const int filling = power_at_most(std::min(4.0 * traffic_.natural_lanes(), fitting) / (tiling_.lanes * unrolled_));
  const int for_sharing = best > 0.5 && !on_cpu_ && !has_loops_ ? std::min(filling, 8) : 1;
  const int wanted = std::min(std::max(std::min(most, power_at_most(8.0 / unrolled_)), for_sharing),
                              power_at_most(work / chooser_.machine.full_load()));
  tiling_.copies = choose("copies", wanted, powers(1, 8));
  if (tiling_.copies == 1) tiling_.down.reset();
}

void LayoutBuilder::choose_slots(double points) {
  if (tiling_.width > 0) return;
  if (chooser_.machine.serial_threads()) {
    const double per_item = std::max(points / std::max(items(), 1.0), 1.0);
    tiling_.rounds =
        choose("rounds", power_at_most(std::min(kSerialShare / per_item, items() / chooser_.machine.full_load())),
               powers(1, 4096));
    return;
  }
  const int fitting =
      std::clamp(power_at_least(items() / chooser_.target.compute_units), std::min(32, usual_threads_), usual_threads_);
  tiling_.slots = choose("threads", fitting, powers(32, std::min(chooser_.machine.most_threads(), 512)));
}

void LayoutBuilder::choose_team(int wanted, int most, double points) {
  most = std::max(most, 1);
  if (!chooser_.machine.serial_threads()) layout_.team = choose("team", std::clamp(wanted, 1, most), powers(1, most));
  if (layout_.team == 1) {
    choose_slots(points);
    return;
  }
  const int useful =
      std::clamp(power_at_least(items()) * layout_.team, layout_.team, std::max(usual_threads_, layout_.team));
  const int threads = choose("threads", useful, powers(layout_.team, std::min(chooser_.machine.most_threads(), 512)));
  tiling_.slots = threads / layout_.team;
}

}  // namespace lanecast::schedule
