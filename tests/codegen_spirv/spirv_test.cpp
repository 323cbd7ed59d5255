#include "codegen_spirv/spirv.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <numeric>
#include <string>

#include "harness/harness.h"
#include "lanecast/error.h"
#include "support/named_targets.h"

namespace lanecast {
namespace {

using enum ScalarType;
using harness::agrees_with_interpreter;
using harness::pack;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

KernelCode compiled(const std::string& kernel, const Target& target) {
  const Executable executable = harness::compile(harness::parse("lcir 1 kernel " + kernel), target);
  codegen_spirv::validate(executable.kernels[0].code, target);
  return executable.kernels[0];
}

std::string assembly(const std::string& kernel, const std::string& target = "h100-vulkan") {
  return codegen_spirv::disassemble(compiled(kernel, named_target(target)).code);
}

int count(const std::string& text, const std::string& part) {
  int found = 0;
  for (std::size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++found;
  return found;
}

std::vector<std::uint64_t> counting(std::size_t length, std::uint64_t first = 1) {
  std::vector<std::uint64_t> values(length);
  std::iota(values.begin(), values.end(), first);
  return values;
}

const harness::Options kByDescriptor = {.adjust = [](Target& target) {
  target.buffer_addresses = false;
  target.max_buffers = std::min(target.max_buffers, 8);
  target.spirv_version = 13;
}};

TEST(Spelling, MovesSixteenAlignedBytesAtOnce) {
  for (const ir::Type type : {ir::Type{F32, 4}, {F16, 8}, {BF16, 8}, {U8, 16}, {I64, 2}}) {
    // The lone store keeps `y` a buffer of single elements.
    const std::string text = assembly(fmt::format(R"(k(x: {0}[1024]) -> (y: {0}[1025]) workgroup(64) groups(1) {{
        y[local_id.x * {1} +: {1}] = x[local_id.x * {1} +: {1}] * 3
        y[1024] = x[5]
      }})",
                                                  name_of(type.scalar), type.lanes));
    EXPECT_EQ(count(text, " Aligned "), 4) << text;
    EXPECT_EQ(count(text, " Aligned 16"), 2) << text;
    EXPECT_THAT(text, HasSubstr("NonWritable"));
  }
}

TEST(Spelling, MakesSharedArraysOfTheirWidestAccess) {
  const std::string text = assembly(R"(k(x: f16[512]) -> (y: f16[64]) workgroup(64) groups(1) {
      shared tile: f16[512]
      tile[local_id.x * 8 +: 8] = x[local_id.x * 8 +: 8]
      barrier()
      y[local_id.x] = tile[local_id.x * 7]
    })");
  EXPECT_THAT(text, HasSubstr("OpTypeArray %v4uint %uint_64"));
  EXPECT_EQ(count(text, "OpAccessChain %_ptr_Workgroup_v4uint %tile"), 1);
  EXPECT_EQ(count(text, "OpAccessChain %_ptr_Workgroup_uint %tile"), 1);
}

TEST(Spelling, ScalesIndicesInSixtyFourBits) {
  const std::string text = assembly("k(x: f32[N], i: i32) -> (y: f32[1]) workgroup(1) groups(1) { y[0] = x[i] }");
  EXPECT_THAT(text, HasSubstr("OpSConvert %ulong %i"));
  EXPECT_THAT(text, ContainsRegex("OpIMul %ulong %[0-9]+ %ulong_4"));
}

TEST(Spelling, PromisesNothingOfBuffersThatMayBeOne) {
  const ir::Module module = harness::parse(R"(lcir 1
    program p(x: f32[1]) -> (y: f32[1]) { launch k(x, y) }
    kernel k(x: may_alias f32*, y: may_alias mut f32*) { y[0] = x[0] })");
  const std::string text =
      codegen_spirv::disassemble(harness::compile(module, named_target("portable-vulkan")).kernels[0].code);
  EXPECT_EQ(count(text, "Aliased"), 2);
  EXPECT_EQ(count(text, "Restrict") + count(text, "NonWritable"), 0);
  EXPECT_THAT(harness::compile(module, named_target("portable-opencl")).kernels[0].code, Not(HasSubstr("restrict")));
}

TEST(Spelling, GivesLinesOnRequest) {
  ir::Module module =
      harness::parse("lcir 1\nkernel k(n: i32) -> (y: i32[4]) {\n  for i in 0..n {\n    y[i] = i\n  }\n}");
  const Target target = named_target("portable-vulkan");
  EXPECT_EQ(count(codegen_spirv::disassemble(harness::compile(module, target).kernels[0].code), "OpLine"), 0);
  module.wants_source_lines = true;
  const Executable code = harness::compile(module, target);
  harness::validate(code, target);
  EXPECT_THAT(codegen_spirv::disassemble(code.kernels[0].code), ContainsRegex("OpLine %[0-9]+ 4 5"));
}

TEST(Spelling, KeepsToWhatVulkanDefines) {
  const std::string text =
      assembly(R"(k(a: i32, b: i32, c: i64, x: f32) -> (y: i32[2], z: f32[1]) workgroup(1) groups(1) {
      y[0] = a % b
      y[1] = i32(popcount(c))
      z[0] = (x + 12582912) - 12582912 + x * fma(x, x, x)
    })");
  for (const char* undefined : {"OpSRem", "OpSMod", "OpBitCount %long", "OpBitCount %ulong"})
    EXPECT_THAT(text, Not(HasSubstr(undefined)));
  EXPECT_EQ(count(text, "NoContraction"), 5);
  EXPECT_EQ(count(text, " Fma "), 1);
  EXPECT_THAT(text, HasSubstr("SignedZeroInfNanPreserve 32"));
}

TEST(Spelling, AsksForNothingOnTheMinimalTarget) {
  const std::string text = assembly(R"(k(x: f16[4], at: i64[4]) -> (y: u8[4]) workgroup(4) groups(1) {
      y[at[local_id.x]] = u8(x[local_id.x])
    })",
                                    "minimal-vulkan");
  EXPECT_EQ(count(text, "OpCapability"), 1);
  EXPECT_EQ(count(text, "OpExtension"), 0);
}

TEST(Spelling, PassesOnUnrollHints) {
  const auto loop = [](int unroll) {
    return fmt::format("k() -> (y: i32[16]) workgroup(1) groups(1) {{ for i in 0..16 unroll {} {{ y[i] = i }} }}",
                       unroll);
  };
  EXPECT_THAT(assembly(loop(1)), HasSubstr(" DontUnroll"));
  EXPECT_THAT(assembly(loop(4)), HasSubstr(" PartialCount 4"));
  EXPECT_THAT(assembly(loop(16)), HasSubstr(" Unroll"));
  EXPECT_THAT(assembly(loop(4), "minimal-vulkan"), Not(HasSubstr("PartialCount")));
}

TEST(Spelling, KeepsNamesOfAnyScriptAndLength) {
  std::string long_name;
  for (int i = 0; i < 200; ++i) long_name += "σ";
  const std::string text = assembly(fmt::format(
      "k(μ: f32) -> (y: f32[1]) workgroup(1) groups(1) {{ let {0} = μ * μ  y[0] = {0} / {0} }}", long_name));
  EXPECT_THAT(text, HasSubstr("\"μ\""));
  EXPECT_THAT(text, HasSubstr("\"" + long_name.substr(0, 254) + "\""));
}

TEST(Spelling, AsksForFullSubgroupsOnlyToShuffle) {
  const auto kernel = [](const std::string& value) {
    return fmt::format("k() -> (y: i32[64]) workgroup(64) groups(1) {{ let i = local_id.x  let v = {}  y[i] = v }}",
                       value);
  };
  EXPECT_EQ(compiled(kernel("shuffle(i, (i ^ 1) % 32, 32)"), named_target("h100-vulkan")).subgroup_size, 32);
  EXPECT_EQ(compiled(kernel("i"), named_target("h100-vulkan")).subgroup_size, 0);
}

TEST(Spelling, IsCheckedByAValidatorThatCanFail) {
  const Target target = named_target("minimal-vulkan");
  std::string code = compiled("k() -> (y: i32[1]) workgroup(1) groups(1) { y[0] = 1 }", target).code;
  code.resize(code.size() - 4);
  EXPECT_THROW(codegen_spirv::validate(code, target), Error);
}

TEST(Running, TakesArgumentsEveryWay) {
  for (const int constants : {3, 40}) {
    std::string parameters;
    std::string body;
    harness::Inputs inputs = {{pack(I64, counting(40))}};
    for (int i = 0; i < constants; ++i) {
      const ScalarType type = i % 2 == 0 ? I32 : I64;
      parameters += fmt::format(", c{}: {}", i, name_of(type));
      body += fmt::format("y[{0}] = x[{0}] * i64(c{0})\n", i);
      inputs.values.push_back(pack(type, {0x100000003U * (i + 1)}));
    }
    const ir::Module module = harness::parse(
        fmt::format("lcir 1 kernel k(x: i64[40]{}) -> (y: i64[40]) workgroup(1) groups(1) {{ {} }}", parameters, body));
    EXPECT_TRUE(agrees_with_interpreter(module, inputs));
    EXPECT_TRUE(agrees_with_interpreter(module, inputs, kByDescriptor));
  }
}

TEST(Running, SeesOneBufferThroughSeveralWidths) {
  const ir::Module module = harness::parse(R"(lcir 1
    kernel k(x: i32[256]) -> (y: i32[512]) workgroup(4, 2, 2) groups(1, 2, 2) {
      shared tile: i32[64]
      let t = (local_id.z * 2 + local_id.y) * 4 + local_id.x
      let base = (group_id.z * 2 + group_id.y) * 64
      y[base + t * 4 +: 4] = x[base + t * 4 +: 4]
      tile[t * 4 +: 4] = x[base + t * 2 +: 4]
      barrier(global)
      let pair = y[base + (15 - t) * 2 +: 2] + tile[t * 2 + 2 +: 2]
      let triple = y[base + t + 1 +: 3] + tile[t * 3 +: 3]
      y[256 + base + t * 4 +: 3] = triple
      y[256 + base + t * 4 + 3] = pair[0] * pair[1]
    })");
  EXPECT_TRUE(agrees_with_interpreter(module, {{pack(I32, counting(256))}}));
  EXPECT_TRUE(agrees_with_interpreter(module, {{pack(I32, counting(256))}}, kByDescriptor));
}

TEST(Running, ShufflesWithinEachTeam) {
  std::string body;
  for (int row = 0; row < 6; ++row) {
    body += fmt::format("let v{0} = shuffle(x[i], (i * 5 + 1) % {1}, {1})  y[{0} * 128 + i] = v{0}\n", row, 2 << row);
  }
  const ir::Module module = harness::parse(fmt::format(
      "lcir 1 kernel k(x: i32[128]) -> (y: i32[768]) workgroup(128) groups(1) {{ let i = local_id.x {} }}", body));
  EXPECT_TRUE(agrees_with_interpreter(module, {{pack(I32, counting(128))}}));
}

TEST(Running, FollowsNestedControlFlowAndAtomics) {
  const ir::Module module = harness::parse(R"(lcir 1
    kernel k(x: i32[32]) -> (steps: i32[32], y: i32[4], z: u32[34]) workgroup(32) groups(1) {
      let i = local_id.x
      var n = x[i]
      var count = 0
      while n != 1 {
        if n % 2 == 0 { n = n // 2 } else { n = 3 * n + x[0 if n > 0] }
        for j in 0..n % 3 { count = count + x[j if j != 1] }
      }
      steps[i] = count
      atomic_min(y[0], 5 - count)
      atomic_max(y[1], -count)
      atomic_and(y[2], ~(1 << i % 9))
      atomic_or(y[3], count)
      atomic_min(z[0], u32(-count))
      atomic_max(z[1], u32(-count))
      let old = atomic_exchange(z[2 + i if i % 2 == 0], u32(i))
      let found = atomic_compare_exchange(z[2 + i], u32(i), old + 1)
    })");
  EXPECT_TRUE(agrees_with_interpreter(module, {{pack(I32, counting(32))}}));
}

TEST(Spelling, CutsALongTableIntoRows) {
  std::string table = "0";
  for (int i = 1; i < 70000; ++i) table += i % 2 == 0 ? ",1" : ",2";
  const std::string text = assembly(fmt::format(
      "k(i: i32) -> (y: i32[1]) workgroup(1) groups(1) {{ constant t: i32[70000] = [{}]  y[0] = t[i] }}", table));
  EXPECT_THAT(text, HasSubstr("OpTypeArray %_arr_int_uint_32768 %uint_3"));
}

}  // namespace
}  // namespace lanecast
