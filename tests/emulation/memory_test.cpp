// Buffers and atomics that a target lacks.

#include <gmock/gmock.h>

#include "emulation/targets.h"
#include "support/named_targets.h"

namespace lanecast::emulation_test {
namespace {

using harness::agrees_with_interpreter;
using harness::pack;
using testing::HasSubstr;

class Storage : public testing::TestWithParam<ScalarType> {};

// `whole` is stored only in aligned vectors. In `mixed`, neighbouring threads share words, and some elements stay.
TEST_P(Storage, MovesEveryWidthAtEveryAlignment) {
  std::string body;
  int row = 0;
  for (const int lanes : {1, 2, 3, 4, 8, 16}) {
    body += fmt::format("mixed[{0} + i * {1} +: {1} if i != 2] = x[i * 5 + 1 +: {1} if i != 5]\n", 128 * row++, lanes);
  }
  const ir::Module module = harness::parse(fmt::format(R"(lcir 1
    kernel move(x: {0}[128]) -> (whole: {0}[256], mixed: {0}[9, 128]) workgroup(8) groups(1) {{
      shared vectors: {0}[128]
      shared singles: {0}[8]
      private own: {0}[4]
      let i = local_id.x
      var ahead = x[i * 16 +: 16]
      for round in 0..2 {{
        whole[round * 128 + i * 16 +: 16] = ahead
        ahead = x[(7 - i) * 16 +: 16 if i > 0]
      }}
      vectors[i * 16 +: 16] = ahead
      singles[i] = x[i * 3]
      own[0 +: 4] = x[i + 64 +: 4]
      barrier()
      {1}
      mixed[768 + i * 8 +: 8] = vectors[(i ^ 3) * 8 +: 8]
      mixed[896 + i] = vectors[i * 13]
      mixed[904 + i] = singles[7 - i]
      mixed[912 + i] = own[i % 4]
      mixed[1024 + i * 4 +: 4] = whole[i * 16 + 3 +: 4]
    }})",
                                                       name_of(GetParam()), body));
  std::vector<std::uint64_t> values = scrambled(128);
  for (std::uint64_t& value : values) value &= GetParam() == Bool ? 0x81 : ~std::uint64_t{0};
  for (const harness::Options& options : {kAsGpu, kMinimal}) {
    EXPECT_TRUE(agrees_with_interpreter(module, {{pack(GetParam(), values)}}, options));
  }
}

INSTANTIATE_TEST_SUITE_P(, Storage, testing::Values(Bool, I8, F16, I64),
                         [](const auto& test) { return type_name(test.param); });

TEST(Tables, HoldEveryType) {
  const ir::Module module = harness::parse(R"(lcir 1
    kernel tables() -> (y: i64[3], z: f16[3]) workgroup(3) groups(1) {
      constant bytes: i8[3] = [-128, 5, -1]
      constant flags: bool[3] = [true, false, true]
      constant halves: f16[3] = [1.5, -0.25, 100]
      constant longs: i64[3] = [-5000000000, 7, 9000000000]
      let i = local_id.x
      y[i] = longs[i] + i64(bytes[i])
      z[i] = select(flags[i], halves[i], halves[2 - i] * 2)
    })");
  for (const harness::Options& options : {harness::Options{}, kWithoutStorage, kMinimal}) {
    EXPECT_TRUE(agrees_with_interpreter(module, {}, options));
  }
}

TEST(SharedBytes, StayPackedWhenWordsWouldNotFit) {
  const ir::Module module = harness::parse(R"(lcir 1
    kernel reverse(x: u8[64]) -> (y: u32[64]) workgroup(64) groups(1) {
      shared tile: u8[16000]
      tile[15000 + local_id.x] = x[local_id.x]
      barrier()
      y[local_id.x] = u32(tile[15063 - local_id.x])
    })");
  EXPECT_TRUE(agrees_with_interpreter(module, {{pack(U8, scrambled(64))}}, kMinimal));
}

TEST(CollidingStores, LeaveOneOfTheValues) {
  const ir::Module module = harness::parse(R"(lcir 1
    kernel collide() -> (y: u8[4]) workgroup(64) groups(16) {
      y[local_id.x // 16] = u8(1 << local_id.x % 8)
    })");
  for (const auto& device : harness::devices()) {
    const Executable code = harness::compile(module, named_target("minimal", device->target().format));
    const std::vector<harness::Bytes> outputs = harness::run(device, code, {});
    EXPECT_THAT(harness::elements_of<std::uint8_t>(outputs[0]),
                testing::Each(testing::AnyOf(1, 2, 4, 8, 16, 32, 64, 128)));
  }
}

// The floats are whole numbers, so every order gives the same sum.
TEST(Atomics, AddFloatsAndCarryBetweenWords) {
  const ir::Module module = harness::parse(R"(lcir 1
    kernel tally(x: i64[256]) -> (sums: f32[4], longs: i64[8], tickets: f32[64]) workgroup(64) groups(1) {
      shared partial: f32[1]
      let i = local_id.x
      if i == 0 { sums[0 +: 4] = f32x4(0)  partial[0] = f32(0) }
      barrier(global)
      for round in 0..4 {
        let value = x[round * 64 + i]
        atomic_add(sums[i % 3 if i != 7], f32(value & 255))
        atomic_add(longs[i % 4], value)
        atomic_or(longs[4 + i % 2], value & (i64(1) << i))
        atomic_and(longs[6 + i % 2], value | ~(i64(1) << i))
      }
      let ticket = atomic_add(partial[0], f32(1))
      tickets[i32(ticket)] = ticket
    })");
  for (const harness::Options& options : {harness::Options{}, kWithoutStorage, kMinimal}) {
    EXPECT_TRUE(agrees_with_interpreter(module, {{pack(I64, scrambled(256))}}, options));
  }
}

TEST(Atomics, AddF64) {
  const ir::Module module = harness::parse(R"(lcir 1
    kernel total() -> (y: f64[1]) workgroup(64) groups(1) {
      if local_id.x == 0 { y[0] = f64(0.5) }
      barrier(global)
      atomic_add(y[0], f64(local_id.x) * 4294967297)
    })");
  EXPECT_TRUE(agrees_with_interpreter(module, {}));
}

TEST(Atomics, AreRefusedWhereWordsCannotDoThem) {
  const ir::Module module =
      harness::parse("lcir 1 kernel top() -> (y: i64[1]) workgroup(4) groups(1) { atomic_max(y[0], i64(local_id.x)) }");
  EXPECT_THAT(
      error_of(ErrorKind::Program, [&] { harness::compile(module, named_target("portable-vulkan")); }),
      HasSubstr("the i64 elements of 'y' in a way that needs 64-bit atomics, which portable-vulkan does not have"));
}

TEST(ManyBuffers, ShareTwoPacks) {
  const ir::Module module = harness::parse(R"(lcir 1
    kernel many(a: f32[N], b: u8[N], c: i64[N], d: f16[N, 4], e: i32[N])
        -> (v: f32[N, 4], w: i16[N], x: i64[N], y: i32[3], z: bool[N]) workgroup(16) groups((N + 15) // 16) {
      let i = group_id.x * 16 + local_id.x
      if i < N {
        check(e[i] != 12345, "never")
        v[i * 4 +: 4] = f32x4(d[i * 4 +: 4]) * 0.5
        if i % 3 != 0 { w[i] = i16(b[i]) - 100 }
        x[i] = c[i] + i64(e[i])
        atomic_add(y[i % 3], e[i])
        z[i] = a[i] > 0
      }
    })");
  const harness::Options narrow_storage = {.adjust = [](Target& target) {
    target.buffer_addresses = false;
    target.max_buffers = 4;
  }};
  for (const std::size_t count : {0, 37}) {
    const harness::Inputs inputs = {
        {pack(F32, scrambled(count, 1)), pack(U8, scrambled(count, 2)), pack(I64, scrambled(count, 3)),
         pack(F16, scrambled(count * 4, 4)), pack(I32, scrambled(count, 5))},
        {static_cast<std::int64_t>(count)}};
    EXPECT_TRUE(agrees_with_interpreter(module, inputs, kMinimal));
    EXPECT_TRUE(agrees_with_interpreter(module, inputs, narrow_storage));
  }
}

TEST(ManyBuffers, AreCopiedOnlyAsFarAsNeeded) {
  const ir::Module module = harness::parse(R"(lcir 1
    kernel five(a: f32[4], b: f32[4], c: f32[4], d: f32[4]) -> (y: f32[4]) workgroup(4) groups(1) {
      let i = local_id.x
      y[i] = a[i] + b[i] + c[i] + d[i]
    })");
  EXPECT_EQ(harness::compile(module, named_target("minimal-vulkan")).plan.variants[0].launches.size(), 3);
  EXPECT_EQ(harness::compile(module, named_target("portable-vulkan")).plan.variants[0].launches.size(), 1);
}

TEST(Atomics, ExchangeFloats) {
  const ir::Module module = harness::parse(R"(lcir 1
    kernel k(x: f32[2]) -> (y: f32[3]) {
      y[0] = x[0]  atomic_add(y[0], 1.0)
      let old = atomic_exchange(y[0], x[1])  y[1] = old
      let none = atomic_exchange(y[0 if x[0] < 0.0], 9.0)  y[2] = none
    })");
  const harness::Inputs inputs = {{harness::bytes_of<float>({2.5, 7})}};
  EXPECT_EQ(harness::interpret(module, inputs)[0], harness::bytes_of<float>({7, 3.5, 0}));
  EXPECT_TRUE(harness::agrees_with_interpreter(module, inputs));
  EXPECT_TRUE(harness::agrees_with_interpreter(module, inputs, kMinimal));
}

}  // namespace
}  // namespace lanecast::emulation_test
