#include "command/random_fill.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numbers>
#include <thread>

#include "command/commands.h"
#include "command/values.h"

namespace lanecast::command {
namespace {

constexpr std::size_t kQuantileSteps = 4096;
// The outermost steps curve too much to interpolate.
constexpr std::size_t kCurvedSteps = 2;
constexpr std::size_t kHalves = 1 << 16;
constexpr std::size_t kLeastBytesForThread = 1 << 18;

/// SplitMix64's output at a place in its sequence.
std::uint64_t random_bits(std::uint64_t key, std::uint64_t place) {
  std::uint64_t bits = key + (place + 1) * 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return bits ^ bits >> 31;
}

/// Strictly between 0 and 1.
double share_of(std::uint64_t bits) {
  return (static_cast<double>(static_cast<std::int64_t>(bits >> 12)) + 0.5) * 0x1p-52;
}

/// Newton's method on the logarithm of the tail, which is concave, from a start that lies beyond the root.
double normal_quantile(double share) {
  const double log_tail = std::log(std::min(share, 1 - share));
  double x = std::sqrt(-2 * log_tail);
  for (int step = 0; step < 4; ++step) {
    const double tail = std::erfc(x / std::numbers::sqrt2) / 2;
    const double density = std::exp(-x * x / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
    x += (std::log(tail) - log_tail) * tail / density;
  }
  return share < 0.5 ? -x : x;
}

template <typename T, typename Make>
void fill_with(std::span<std::byte> to, std::uint64_t key, std::uint64_t first, const Make& make) {
  for (std::size_t i = 0; i < to.size() / sizeof(T); ++i) {
    const auto value = static_cast<T>(make(random_bits(key, first + i)));
    std::memcpy(to.data() + i * sizeof(T), &value, sizeof(T));
  }
}

/// The least `float` that is not below `value`.
float float_from(double value) {
  const auto rounded = static_cast<float>(value);
  return rounded < value ? std::nextafter(rounded, INFINITY) : rounded;
}

[[noreturn]] void refuse_range(const std::string& name, ScalarType type) {
  refuse(ErrorKind::Usage, "in {}=random:LOW:HIGH, LOW must be below HIGH, and the range one of {} values", name,
         name_of(type));
}

}  // namespace

RandomFill::RandomFill(ScalarType type, const std::optional<RandomRange>& range, std::uint64_t seed,
                       const std::string& name)
    : type_(type), key_(random_bits(seed, 0)) {
  for (const char character : name) key_ = random_bits(key_, static_cast<unsigned char>(character));
  if (!is_float(type)) {
    set_integer_range(range.value_or(RandomRange{"0", type == ScalarType::Bool ? "2" : "100"}), name);
    return;
  }
  if (range) {
    set_float_range(*range, name);
  } else {
    quantiles_.resize(kQuantileSteps);
    for (std::size_t i = 1; i < kQuantileSteps; ++i) {
      quantiles_[i] = normal_quantile(static_cast<double>(i) / kQuantileSteps);
    }
  }
  if (size_of(type) == 2) tabulate_halves(name);
}

void RandomFill::set_integer_range(const RandomRange& range, const std::string& name) {
  const Integer values = type_ == ScalarType::Bool ? 2 : Integer{1} << 8 * size_of(type_);
  const Integer lowest = name_of(type_).starts_with('i') ? -values / 2 : 0;
  const std::optional<Integer> low = parse_integer(range.low);
  const std::optional<Integer> high = parse_integer(range.high);
  if (!low || !high || *low >= *high || *low < lowest || *high > lowest + values) refuse_range(name, type_);
  lowest_integer_ = static_cast<std::uint64_t>(*low);
  integer_span_ = static_cast<std::uint64_t>(*high - *low - 1);
}

void RandomFill::set_float_range(const RandomRange& range, const std::string& name) {
  low_ = parse_float(range.low).value_or(NAN);
  high_ = parse_float(range.high).value_or(NAN);
  const double most = type_ == ScalarType::F64 ? std::numeric_limits<double>::max() : std::numeric_limits<float>::max();
  const bool ordered = -most <= low_ && low_ < high_ && high_ <= most;
  if (!ordered || (type_ == ScalarType::F32 && float_from(low_) >= high_)) refuse_range(name, type_);
}

void RandomFill::tabulate_halves(const std::string& name) {
  std::vector<double> values(kHalves);
  for (std::size_t i = 0; i < kHalves; ++i) values[i] = float_at((static_cast<double>(i) + 0.5) / kHalves);
  std::vector<std::uint16_t> rounded(kHalves);
  convert(view(values, {kHalves}), type_, rounded.data());
  convert({type_, {kHalves}, rounded.data()}, ScalarType::F64, values.data());
  for (std::size_t i = 0; i < kHalves; ++i) {
    if (!quantiles_.empty() || (low_ <= values[i] && values[i] < high_)) halves_.push_back(rounded[i]);
  }
  if (halves_.empty()) refuse_range(name, type_);
}

double RandomFill::float_at(double share) const {
  if (quantiles_.empty()) return low_ * (1 - share) + high_ * share;
  const double place = share * kQuantileSteps;
  const auto step = static_cast<std::size_t>(static_cast<int>(place));
  if (step < kCurvedSteps || step >= kQuantileSteps - kCurvedSteps) return normal_quantile(share);
  return quantiles_[step] + (place - static_cast<int>(place)) * (quantiles_[step + 1] - quantiles_[step]);
}

void RandomFill::fill_part(std::span<std::byte> to, std::uint64_t first) const {
  const auto integer = [low = lowest_integer_, count = Integer{integer_span_} + 1](std::uint64_t bits) {
    __extension__ using Product = unsigned __int128;
    return low + static_cast<std::uint64_t>(static_cast<Product>(count) * bits >> 64);
  };
  // Rounding can reach the end of a range.
  const bool ranged = quantiles_.empty();
  const double least = !ranged ? -HUGE_VAL : type_ == ScalarType::F32 ? float_from(low_) : low_;
  const double below_high =
      type_ == ScalarType::F32 ? std::nextafter(float_from(high_), -INFINITY) : std::nextafter(high_, -HUGE_VAL);
  const auto real = [this, least, most = ranged ? below_high : HUGE_VAL](std::uint64_t bits) {
    return std::clamp(float_at(share_of(bits)), least, most);
  };
  const auto half = [table = std::span(halves_)](std::uint64_t bits) {
    return table[(bits >> 32) * table.size() >> 32];
  };

  if (type_ == ScalarType::F32) return fill_with<float>(to, key_, first, real);
  if (type_ == ScalarType::F64) return fill_with<double>(to, key_, first, real);
  if (is_float(type_)) return fill_with<std::uint16_t>(to, key_, first, half);
  switch (size_of(type_)) {
    case 1: return fill_with<std::uint8_t>(to, key_, first, integer);
    case 2: return fill_with<std::uint16_t>(to, key_, first, integer);
    case 4: return fill_with<std::uint32_t>(to, key_, first, integer);
    default: return fill_with<std::uint64_t>(to, key_, first, integer);
  }
}

void RandomFill::fill(std::span<std::byte> to, std::uint64_t first) const {
  const std::size_t size = size_of(type_);
  const std::size_t cores = std::clamp(std::thread::hardware_concurrency(), 1U, 32U);
  const std::size_t part = std::max(kLeastBytesForThread, (to.size() / size / cores + 1) * size);
  std::vector<std::jthread> threads;
  for (std::size_t at = 0; at < to.size(); at += part) {
    threads.emplace_back([=, this] { fill_part(to.subspan(at, std::min(part, to.size() - at)), first + at / size); });
  }
}

}  // namespace lanecast::command
