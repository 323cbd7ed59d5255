// What the drivers of AMD, Intel and mobile GPUs get. Any driver can run these forms.

#include <cmath>
#include <vector>

#include "emulation/targets.h"
#include "ir/needs.h"
#include "ir/passes/passes.h"
#include "runtime/store/bundle.h"
#include "support/driver_faults.h"
#include "support/named_targets.h"

namespace lanecast::emulation_test {
namespace {

/// The passes' result must be right in the interpreter too, as most drivers here are right without them.
void expect_right_against(DriverFault fault, const std::string& kernel, const harness::Inputs& inputs) {
  ir::Module module = harness::parse("lcir 1 " + kernel);
  EXPECT_TRUE(harness::agrees_with_interpreter(module, inputs,
                                               {.adjust = [&](Target& target) { target.faults.add({fault}); }}));
  const std::vector<harness::Bytes> expected = harness::interpret(module, inputs);
  Target target = named_target("portable-vulkan");
  target.faults = {fault};
  ir::legalise(module, target);
  EXPECT_TRUE(harness::same_outputs(module.plan.signature, expected, harness::interpret(module, inputs)));
}

TEST(OtherDrivers, IntegersRoundToNearest) {
  std::vector<std::uint64_t> bits = scrambled(256);
  bits[0] = 2774991517;
  expect_right_against(DriverFault::TruncatedIntegers, R"(
    kernel k(x: u64[256]) -> (y: f32[1024]) workgroup(64) groups(4) {
      let i = group_id.x * 64 + local_id.x  let v = x[i]
      y[i * 4 +: 4] = f32x4(f32(u32(v)), f32(i32(v)), f32(v), f32(i64(v)))
    })",
                       {{harness::pack(U64, bits)}});
}

TEST(OtherDrivers, DoublesDivideToNearest) {
  std::vector<std::uint64_t> a = scrambled(1024, 1);
  std::vector<std::uint64_t> b = scrambled(1024, 2);
  const std::vector<std::uint64_t> edges = harness::edge_values(F64);
  for (std::size_t i = 0; i < 1024; ++i) {
    if (i < 256) {
      a[i] = edges[i / 16];
      b[i] = edges[i % 16];
    } else if (i < 512) {
      a[i] = b[i] = float_bits(F64, static_cast<double>(i) - 255);
    }
    // A subnormal quotient may be an ulp off.
    if (std::fpclassify(float_value(F64, a[i]) / float_value(F64, b[i])) == FP_SUBNORMAL) b[i] = float_bits(F64, 1);
  }
  expect_right_against(DriverFault::RoughF64Division, R"(
    kernel k(a: f64[1024], b: f64[1024]) -> (q: f64[1024], whole: f64[1024]) workgroup(64) groups(16) {
      let i = group_id.x * 64 + local_id.x  q[i] = a[i] / b[i]  whole[i] = a[i] // b[i]
    })",
                       {{harness::pack(F64, a), harness::pack(F64, b)}});
}

TEST(OtherDrivers, FunctionsKeepInfinitiesAndNan) {
  expect_right_against(DriverFault::LooseFunctions, R"(
    kernel k(x: f32[16]) -> (y: f32[64]) {
      let v = x[0 +: 16]
      y[0 +: 16] = abs(v)  y[16 +: 16] = floor(v)  y[32 +: 16] = round(v)  y[48 +: 16] = sqrt(v)
    })",
                       {{harness::pack(F32, harness::edge_values(F32))}});
}

TEST(OtherDrivers, AConvertedMaskPicksItsSide) {
  expect_right_against(DriverFault::ConvertedMasks, R"(
    kernel k(n: i32[16], a: i64[16]) -> (y: i64[16], z: f32[16]) {
      y[0 +: 16] = select(n[0 +: 16] > 50, a[0 +: 16], -1)  z[0 +: 16] = select(a[0 +: 16] > 0, f32x16(2), -1.0)
    })",
                       {{harness::pack(I32, scrambled(16)), harness::pack(I64, scrambled(16, 2))}});
}

// A newer lavapipe crashes on each of these loads, if it sees that all threads have the same address.
TEST(OtherDrivers, ALoadThatNoThreadReachesIsNotMade) {
  for (const int threads : {1, 32}) {
    const std::string kernel = fmt::format(R"(
      kernel k(x: i32[4], far: i32) -> (y: i32[{0}]) workgroup({0}) {{
        var sum = x[1] + x[far if far < 4]
        if local_id.x > far {{ sum = x[far + 1] }}
        for i in far..4 {{ sum = sum + x[i] }}
        y[local_id.x] = sum
      }})",
                                           threads);
    expect_right_against(DriverFault::UniformLoads, kernel,
                         {{harness::pack(I32, scrambled(4)), harness::pack(I32, {2000000000})}});
  }
}

TEST(NamedTargets, OfGpusHaveNothingOfLlvmpipes) {
  for (const NamedTarget& named : named_targets()) {
    const Target& target = named.target;
    if (target.cpu || target.name.starts_with("portable") || target.name.starts_with("minimal")) continue;
    EXPECT_EQ(target.quirks.loop_iteration_limit, 0) << target.name;
    EXPECT_FALSE(target.faults.has(DriverFault::ZeroProducts)) << target.name;
  }
}

/// What `device` lacks for the code that `target` gets.
std::string unmet(const std::string& type, const Target& target, const Target& device) {
  const std::string text = fmt::format("lcir 1 kernel k(x: {0}[4]) -> (y: {0}[4]) {{ y[0] = x[0] * x[1] }}", type);
  ir::Module module = harness::parse(text);
  ir::legalise(module, target);
  const Executable code = harness::compile(harness::parse(text), target);
  return runtime::unmet_need(runtime::make_variant(ir::used_features(module, target), {}, code), device).value_or("");
}

TEST(Needs, AreWhatTheCodeUses) {
  const Target portable = named_target("portable-vulkan");
  const Target minimal = named_target("minimal-vulkan");
  EXPECT_EQ(unmet("f32", portable, minimal), "");
  EXPECT_EQ(unmet("u8", portable, minimal), "i8");
  EXPECT_EQ(unmet("f64", portable, minimal), "f64");
}

TEST(Needs, IncludeADriverWithoutTheFaultsThatTheCodeDoesNotAvoid) {
  EXPECT_EQ(unmet("f32", named_target("cpu-opencl"), named_target("h100-opencl")), "a CPU");
  EXPECT_EQ(unmet("f32", named_target("portable-opencl"), named_target("h100-opencl")),
            "a driver without the fault 'narrow arithmetic'");
}

}  // namespace
}  // namespace lanecast::emulation_test
