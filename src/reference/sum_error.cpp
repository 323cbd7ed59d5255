#include "reference/sum_error.h"

#include <cfloat>

#include "reference/bounds.h"

namespace lanecast::frontend {
namespace {

/// Matrix units cut their partial sums short, which costs more than rounding.
constexpr double kUlpsPerTerm = 2;
/// Terms of mixed signs keep their partial sums, in any order, within this many steps of a random walk.
constexpr double kWalkMargin = 64;
/// What a long sum loses, as a share of its partial sums, in a rerun.
constexpr double kUsualSumError = 7e-6;

/// Errors that terms share are known from eight reruns alone, so the margin is that of Student's t. Those that they
/// do not share are pooled by their squares, and are normal.
constexpr double kSharedMargin = 16;
constexpr double kPooledMargin = 8;
/// Below this many ulps of the magnitudes the worst case is close enough, and is kept.
constexpr double kHarmlessUlps = 128;

}  // namespace

void bound_sum(ScalarType type, double stated_error, const SumSize& size, const SumDrift* drift, NodeId node,
               Element& total) {
  const double value = real_of(total.value);
  const double epsilon = epsilon_of(type);
  // In some order, the partial sums overflow.
  if (!(size.magnitude + size.inherited <= largest_of(type))) {
    total.radius = kUnbounded;
    return;
  }
  const bool is_exact = size.whole && size.inherited == 0 && size.magnitude * epsilon <= 1;
  if (!std::isfinite(value) || is_exact || size.magnitude + size.inherited == 0) return;

  double inherited = size.inherited;
  const double unfollowed = drift ? std::max(size.inherited - drift->radii, 0.0) : 0;
  if (drift && drift->squares > 0) {
    const double likely = std::max({kSharedMargin * drift->deviation.size(), kPooledMargin * std::sqrt(drift->squares),
                                    kHarmlessUlps * epsilon * size.magnitude});
    inherited = std::min(inherited, unfollowed + likely);
  }
  const auto count = static_cast<double>(size.count);
  const double walk = size.magnitude / std::sqrt(count);
  const double partial_sums = std::min(size.magnitude, size.peak + kWalkMargin * walk) + inherited;
  const double flushed = type == ScalarType::F32 ? count * FLT_MIN : 0;
  total.radius = inherited + std::min(kUlpsPerTerm * epsilon * count, stated_error) * partial_sums + flushed;
  if (!drift) return;

  const double usual_share = std::min(epsilon * count / 8, kUsualSumError * stated_error / kReductionError);
  const double own = epsilon * size.magnitude / 2 + usual_share * std::max(size.peak, walk) + flushed;
  Deviation deviation = drift->deviation;
  deviation.add_error(error_key(node, total.value ^ cell_of(size.peak)), own + kUsualShare * unfollowed, value, true);
  total.drift = deviation.relative_to(total.radius);
}

}  // namespace lanecast::frontend
