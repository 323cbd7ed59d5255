// Holds each maths function to the language's bound on every driver, against the C library in long double.
// SWEEP_POINTS sets how many arguments each function gets.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstdlib>
#include <numbers>

#include "algebra/random/random.h"
#include "harness/harness.h"
#include "ir/single_kernel.h"
#include "ir/writer.h"
#include "support/named_targets.h"

namespace lanecast::test {
namespace {

using ir::Op;
using Real = long double;

enum class Bound : std::uint8_t {
  Language,  ///< Relative or absolute.
  Relative,  ///< Also near 0, which is what some functions are for.
  Exact,
};

struct Function {
  Op op;
  Real (*reference)(Real, Real);
  Bound bound;
  double range;  ///< Where most of its arguments lie.
  std::optional<double> constant_y = {};
};

/// Past the point where the reduction of an `f32` angle changes its method.
constexpr double far_angle = 0x1p21;

/// Python's `divmod`, in the operands' own type.
template <typename Float>
std::pair<Real, Real> divmod(Real dividend, Real divisor) {
  const auto a = static_cast<Float>(dividend);
  const auto b = static_cast<Float>(divisor);
  Float rest = std::fmod(a, b);
  if (b == 0) return {a / b, rest};
  Float quotient = (a - rest) / b;
  if (rest != 0 && (rest < 0) != (b < 0)) {
    rest += b;
    quotient -= 1;
  }
  return {std::floor(quotient) + Float(quotient - std::floor(quotient) > 0.5), rest};
}

template <typename Float>
std::vector<Function> functions() {
  using enum Bound;
  std::vector<Function> all = {
      {Op::Sqrt, [](Real x, Real) { return std::sqrt(x); }, Relative, 100},
      {Op::Rsqrt, [](Real x, Real) { return 1 / std::sqrt(x); }, Relative, 100},
      {Op::Exp, [](Real x, Real) { return std::exp(x); }, Relative, 100},
      {Op::Exp2, [](Real x, Real) { return std::exp2(x); }, Relative, 140},
      {Op::Expm1, [](Real x, Real) { return std::expm1(x); }, Relative, 4},
      {Op::Log, [](Real x, Real) { return std::log(x); }, Language, 4},
      {Op::Log2, [](Real x, Real) { return std::log2(x); }, Language, 4},
      {Op::Log1p, [](Real x, Real) { return std::log1p(x); }, Relative, 2},
      {Op::Sin, [](Real x, Real) { return std::sin(x); }, Relative, far_angle},
      {Op::Cos, [](Real x, Real) { return std::cos(x); }, Relative, far_angle},
      {Op::Tan, [](Real x, Real) { return std::tan(x); }, Relative, far_angle},
      {Op::Asin, [](Real x, Real) { return std::asin(x); }, Relative, 1},
      {Op::Acos, [](Real x, Real) { return std::acos(x); }, Relative, 1},
      {Op::Atan, [](Real x, Real) { return std::atan(x); }, Relative, 4},
      {Op::Atan2, [](Real x, Real y) { return std::atan2(x, y); }, Language, 4},
      {Op::Tanh, [](Real x, Real) { return std::tanh(x); }, Language, 10},
      {Op::Sigmoid, [](Real x, Real) { return 1 / (1 + std::exp(-x)); }, Language, 20},
      {Op::Erf, [](Real x, Real) { return std::erf(x); }, Language, 6},
      {Op::Pow, [](Real x, Real y) { return std::pow(x, y); }, Relative, 4},
      {Op::Div, [](Real x, Real y) { return x / y; }, Relative, 100},
      {Op::Round, [](Real x, Real) { return std::nearbyint(x); }, Exact, 1e12},
      {Op::Floor, [](Real x, Real) { return std::floor(x); }, Exact, 1e12},
      {Op::Ceil, [](Real x, Real) { return std::ceil(x); }, Exact, 1e12},
      {Op::Trunc, [](Real x, Real) { return std::trunc(x); }, Exact, 1e12},
  };
  for (const double y : {0.0, 0.5, -0.5, 3.0, -2.0, 1.5}) {
    all.push_back({Op::Pow, [](Real x, Real power) { return std::pow(x, power); }, Language, 4, y});
  }
  for (const std::optional<double> y : {std::optional<double>(), {1.0}, {-8.0}, {0.1}}) {
    all.push_back({Op::FloorDiv, [](Real a, Real b) { return divmod<Float>(a, b).first; }, Exact, 1e4, y});
    all.push_back({Op::Mod, [](Real a, Real b) { return divmod<Float>(a, b).second; }, Exact, 1e4, y});
  }
  all.push_back({Op::Div, [](Real x, Real y) { return x / y; }, Exact, 4, 0.0});
  return all;
}

class Sweep {
 public:
  explicit Sweep(ScalarType type) : type_(type), wide_(type == ScalarType::F64) {
    const double least = wide_ ? DBL_MIN : FLT_MIN;
    const double most = wide_ ? DBL_MAX : FLT_MAX;
    for (const double value : {0.0, least / 8, least, 1e-20, 0.5, 1.0, 2.0, 3.0, 3.5, std::log(most), 0x1p24 - 1,
                               0x1p53, 1e30, most, HUGE_VAL, double{NAN}}) {
      specials_.insert(specials_.end(), {value, -value});
    }
    if (const char* points = std::getenv("SWEEP_POINTS")) points_ = static_cast<int>(round_up(std::atoi(points), 1024));
    for (const Function& function : functions_) {
      for (int point = 0; point < points_; ++point) {
        const auto [x, y] = arguments(function, point);
        x_.push_back(float_bits(type_, x));
        y_.push_back(float_bits(type_, function.constant_y.value_or(y)));
        expected_.push_back(function.reference(float_value(type_, x_.back()), float_value(type_, y_.back())));
      }
    }
  }

  void check(const std::shared_ptr<runtime::Device>& device, const Target& target, int lanes) const {
    const harness::Inputs inputs = {{harness::pack(type_, x_), harness::pack(type_, y_)}};
    const harness::Bytes output = harness::run(device, harness::compile(module(lanes), target), inputs)[0];
    const auto result = [&](std::size_t at) { return harness::bits_at(type_, output, at); };
    const std::string where = fmt::format("{} on {} as {}", name_of(type_), device->record().id(), target.name);

    std::string report;
    for (std::size_t row = 0; row < functions_.size(); ++row) {
      const Function& function = functions_[row];
      std::pair<double, std::size_t> worst = {0, 0};
      for (std::size_t at = row * points_; at < (row + 1) * points_; ++at) {
        worst = std::max(worst, {share_of_bound(function, at, float_value(type_, result(at))), at});
      }
      const std::size_t at = worst.second;
      EXPECT_LE(worst.first, 1) << fmt::format("{}: {}({}, {}) gives {}, not {}", where, name_of(function.op),
                                               format_scalar(type_, x_[at]), format_scalar(type_, y_[at]),
                                               format_scalar(type_, result(at)), expected_[at]);
      report += fmt::format(" {} {:.2g}", name_of(function.op), worst.first);
    }
    fmt::print("{}, the worst error over the bound:{}\n", where, report);
  }

 private:
  std::pair<double, double> arguments(const Function& function, std::size_t point) {
    const std::size_t count = specials_.size();
    if (point < count * count) return {specials_[point % count], specials_[point / count]};
    if ((function.op == Op::FloorDiv || function.op == Op::Mod) && random_.chance(40)) {
      // At and beside whole quotients of every size.
      const double divisor = function.constant_y.value_or(random_.between(1, 3000) * random_.pick({1.0, -1.0, 0.1}));
      const double quotient = std::floor(std::ldexp(random_.fraction() - 0.5, random_.below(wide_ ? 60 : 30)));
      return {divisor * quotient + random_.pick({0, 0, 1}), divisor};
    }
    // The angles that come nearest to a multiple of pi / 2.
    if (function.range == far_angle && point == count * count)
      return {wide_ ? 0x1.6ac5b262ca1ffp+849 : 0x1.47d0fep+34, 0};
    const double x = argument(function.range);
    if (function.op != Op::Pow || random_.chance(30)) return {x, argument(function.range)};
    // The error of a power is largest near the ends of the type's range.
    const double y = (random_.fraction() * 2 - 1) * (wide_ ? 1030 : 130) / std::log2(std::abs(x));
    return {x, x < 0 ? std::round(y) : y};
  }

  double argument(double range) {
    const double sign = random_.chance(50) ? 1 : -1;
    const double fraction = random_.fraction();
    const int exponents = wide_ ? 1022 : 126;
    switch (random_.below(8)) {
      case 0: return sign * std::ldexp(1 + fraction, random_.between(-exponents, exponents + 1));
      case 1: return sign * std::ldexp(fraction, random_.between(-20, 11));
      case 2: return sign + std::ldexp(fraction - 0.5, -random_.below(30));
      case 3: return sign * std::floor(std::ldexp(fraction, random_.between(1, 19))) * (std::numbers::pi / 2);
      default: return sign * fraction * range;
    }
  }

  ir::Module module(int lanes) const {
    ir::Module module;
    const Parameter tensor = {.name = "x", .type = type_, .shape = {std::ssize(x_)}};
    module.plan.signature = {"sweep", {}, {tensor, tensor}, {tensor}, {}};
    module.plan.signature.inputs[1].name = "y";
    module.plan.signature.outputs[0].name = "result";
    const int groups = points_ / lanes / 64;
    module.plan.variants = {ir::variant_of(module.plan.signature)};
    module.plan.variants[0].launches[0].groups[0] = groups;

    ir::Pool& pool = *module.pool;
    ir::Kernel& kernel = module.kernels.emplace_back(ir::kernel_of(module.plan.signature, pool));
    kernel.workgroup[0] = 64;
    ir::Writer out(pool, kernel.body);
    ir::Expr index = (group_id(pool, 0, groups) * 64 + local_id(pool, 0, 64)) * lanes;
    for (const Function& function : functions_) {
      std::vector<ir::Expr> operands = {out.load({kernel.buffers[0], index, {}}, lanes),
                                        out.load({kernel.buffers[1], index, {}}, lanes)};
      if (function.constant_y) operands[1] = real(pool, operands[1]->type, *function.constant_y);
      operands.resize(info_of(function.op).arity);
      out.store({kernel.buffers[2], index, {}}, call(function.op, operands));
      index = index + points_;
    }
    return module;
  }

  /// The error, as a share of what is allowed.
  double share_of_bound(const Function& function, std::size_t at, Real actual) const {
    const Real x = float_value(type_, x_[at]);
    const Real y = float_value(type_, y_[at]);
    const auto is_special = [](Real value) { return value == 0 || std::isinf(value); };
    const bool is_binary = info_of(function.op).arity == 2;
    const bool exact = (is_special(x) || (is_binary && is_special(y))) && expected_[at] == std::trunc(expected_[at]);
    int exponent = 0;
    if (function.op == Op::Log2 && x >= FLT_MIN && std::frexp(x, &exponent) == 0.5)
      return actual == exponent - 1 ? 0 : HUGE_VAL;
    const double share = share_of_bound(exact ? Bound::Exact : function.bound, expected_[at], actual);
    if (wide_) return share;
    const auto flushed = [](Real value) { return std::abs(value) < FLT_MIN ? std::copysign(0.0L, value) : value; };
    if (function.op == Op::Mod && flushed(expected_[at]) == flushed(actual)) return 0;
    if (flushed(x) == x && flushed(y) == y) return share;
    // A subnormal keeps its sign, and may then be flushed as the divisor is added to it.
    if (function.op == Op::Mod && flushed(x) != x && actual == y && std::signbit(x) != std::signbit(y)) return 0;
    return std::min(share, share_of_bound(function.bound, function.reference(flushed(x), flushed(y)), actual));
  }

  double share_of_bound(Bound bound, Real expected, Real actual) const {
    if (actual == expected || (std::isnan(actual) && std::isnan(expected))) return 0;
    if (bound == Bound::Exact || !std::isfinite(expected) || std::isnan(actual)) return HUGE_VAL;
    const Real relative = wide_ ? 1e-12 : 1e-5;
    const Real most = wide_ ? DBL_MAX : FLT_MAX;
    const Real absolute = bound == Bound::Language ? (wide_ ? 1e-12 : 1e-6) : 2 * (wide_ ? DBL_MIN : FLT_MIN);
    const Real error = std::abs(std::clamp(actual, -most, most) - std::clamp(expected, -most, most));
    return static_cast<double>(error / std::max(relative * std::min(std::abs(expected), most), absolute));
  }

  ScalarType type_;
  bool wide_;
  int points_ = 8192;
  Random random_{1};
  std::vector<Function> functions_ = wide_ ? functions<double>() : functions<float>();
  std::vector<double> specials_;
  std::vector<std::uint64_t> x_;
  std::vector<std::uint64_t> y_;
  std::vector<Real> expected_;
};

TEST(Maths, F32MeetsTheBound) {
  const Sweep sweep(ScalarType::F32);
  for (const auto& device : harness::devices()) {
    sweep.check(device, device->target(), 4);
    sweep.check(device, named_target("minimal", device->target().format), 1);
  }
}

/// PoCL's fast functions are accurate, so the formulas for GPUs run without one.
TEST(Maths, F32OnNativeFunctionsMeetsTheBound) {
  const Sweep sweep(ScalarType::F32);
  Target target = named_target("portable-opencl");
  target.accurate_native_maths = true;
  target.fused_multiply_add = true;
  for (const auto& device : harness::devices()) {
    if (device->target().format == target.format) sweep.check(device, target, 1);
  }
}

TEST(Maths, F64MeetsTheBound) {
  const Sweep sweep(ScalarType::F64);
  for (const auto& device : harness::devices()) {
    if (!device->target().float64) continue;
    sweep.check(device, device->target(), 2);
    sweep.check(device, named_target("portable", device->target().format), 1);
  }
}

}  // namespace
}  // namespace lanecast::test
