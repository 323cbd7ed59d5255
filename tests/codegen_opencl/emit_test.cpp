#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "codegen_opencl/opencl.h"
#include "harness/harness.h"
#include "support/named_targets.h"
#include "support/scalar.h"

namespace lanecast {
namespace {

using testing::HasSubstr;
using testing::Not;

std::string source_for(const ir::Module& module, const char* target) {
  return harness::compile(module, named_target(target)).kernels[0].code;
}

struct Spelling {
  const char* target;
  const char* statements;
  const char* expected;
};

constexpr Spelling kSpellings[] = {
    // Parentheses, and casts.
    {"portable", "y[i] = s * s + (s - (s - 1)) / s", "y[i] = s * s + (s - (s - 1.0f)) / s;"},
    {"portable", "y[i] = select(n < 3 && s > 0 || n == 9, s, 0)", "(n < 3 && s > 0.0f) || n == 9 ? s : 0.0f"},
    {"portable", "z[i] = i * 3 - 5", "z[i] = i * 3 - 5;"},
    {"portable", "z[i] = n * n - i", "z[i] = (int)((uint)n * n - i);"},
    {"portable", "z[i] = i32(bytes[i] + bytes[0])", "(uchar)(bytes_value + bytes_value_1)"},
    {"portable", "y[i * 4 +: 4] = x[i * 4 +: 4] * s", "x_value * s;"},
    // Accesses are as wide as the proven alignment allows.
    {"h100", "y[i * 4 +: 4] = x[i * 4 +: 4 if i < n]", "i < n ? *(global const float4*)(x + x_at) : (float4)(0.0f)"},
    {"h100", "y[i * 4 +: 4] = x[i +: 4]", "vload4(0, x + i)"},
    {"h100", "y[i * 4 +: 4] = x[i * 2 +: 4]", "(float4)(p[0], p[1])"},
    {"h100", "y[i * 8 +: 8] = x[i * 8 +: 8]", "p[1] = value.s4567;"},
    {"h100", "y[i * 4 +: 3] = x[i * 4 +: 3]", "vstore3("},
    {"h100", "y[i * 8 +: 8] = f32x8(h[i * 8 +: 8])", "*(global const uint4*)(h + "},
    // Inline PTX.
    {"h100", "let p = shuffle(x[i], local_id.x & 31 ^ 1, 32)  y[i] = p", "shfl.sync.idx.b32"},
    {"h100", "atomic_add(y[0], x[i])", "atom.global.add.f32"},
    {"h100", "y[i * 4 +: 4] = f32x4(f16x4(exp2(x[i * 4 +: 4])))", "cvt.rn.f16x2.f32"},
    // Statements.
    {"portable", "for k in 0..n & 63 unroll 4 { y[k] = s }",
     "#pragma unroll 4\n  for (int k = 0; k < (n & 63); ++k) {"},
    {"portable", "y[i] = s", "global const float* restrict x,"},
    {"portable", "y[i] = s  barrier(global)  y[i ^ 1] = y[i ^ 1] + 1", "global float* y,"},
    {"portable", "y[i] = s", "(int)(get_group_id(0) + get_global_offset(0) / 64)"},
};

TEST(OpenClC, SpellsWhatAReaderWouldWrite) {
  for (const Spelling& spelling : kSpellings) {
    const ir::Module module = harness::parse(fmt::format(R"(lcir 1
      kernel k(x: f32[1024], h: f16[1024], bytes: u8[1024], s: f32, n: i32) -> (y: f32[1024], z: i32[1024])
          workgroup(64) groups(2) {{
        let i = group_id.x * 64 + local_id.x
        {}
      }})",
                                                         spelling.statements));
    const Target target = named_target(spelling.target, CodeFormat::OpenClC);
    const std::string source = harness::compile(module, target).kernels[0].code;
    EXPECT_THAT(source, HasSubstr(spelling.expected)) << source;
    EXPECT_NO_THROW(codegen_opencl::validate(source, target)) << source;
  }
}

TEST(OpenClC, MakesEveryNameSafe) {
  const std::vector<std::string> names = {
      "half",  "global",      "kernel_exec", "float4",    "max",   "fabs",         "as_int",  "convert_int4",
      "NAN",   "M_PI",        "size_t",      "σ",         "xcf83", "get_local_id", "_x",      "__global",
      "linux", "cl_khr_fp64", "t",           "t_1",       "exp",   "main",         "INT_MIN", "lc_pack_f16",
      "int",   "vload4",      "step_kernel", "image2d_t", "M",     "M_1"};
  std::string body = "var total = f32(local_id.x)\n";
  for (const std::string& name : names) {
    body += fmt::format("let {0} = total + 1  total = f32(max(i32(abs({0})), 2) + 1) + f32(f16({0})) / 4\n", name);
  }
  const ir::Module module = harness::parse(fmt::format(
      "lcir 1\nkernel step() -> (double: f32[2]) workgroup(2) groups(1) {{\n{}double[local_id.x] = total }}", body));
  EXPECT_TRUE(harness::agrees_with_interpreter(module, {}));
  EXPECT_THAT(source_for(module, "portable-opencl"), HasSubstr("const float exp = total + 1.0f;"));
}

TEST(OpenClC, WritesLiteralsAndTablesExactly) {
  std::string outputs, tables, body;
  for (const char* name : {"i8", "u16", "i32", "u32", "i64", "u64", "f32", "f64"}) {
    const ScalarType type = *parse_scalar_type(name);
    std::vector<std::uint64_t> values = harness::edge_values(type);
    if (is_float(type))
      values.insert(values.end(), {float_bits(type, 0.1), float_bits(type, 1e22), float_bits(type, 1e-30)});
    std::string entries;
    for (std::size_t place = 0; place < values.size(); ++place) {
      const std::string literal = format_scalar(type, values[place]);
      entries += literal + ", ";
      body += fmt::format("y_{}[{}] = {}\n", name, place, literal);
    }
    outputs += fmt::format("y_{0}: {0}[40], ", name);
    tables += fmt::format("constant table_{0}: {0}[{1}] = [{2}]\n", name, values.size(), entries);
    body += fmt::format("for k in 0..{1} {{ y_{0}[20 + k] = table_{0}[k] }}\n", name, values.size());
  }
  EXPECT_TRUE(harness::agrees_with_interpreter(
      harness::parse(
          fmt::format("lcir 1\nkernel k() -> ({}) workgroup(1) groups(1) {{\n{}{}}}", outputs, tables, body)),
      {}));
}

/// C computes these as `int`, and each overloaded function must still see the narrow type.
TEST(OpenClC, CutsNarrowScalarsBackToTheirWidth) {
  std::string inputs, outputs, body;
  harness::Inputs values;
  for (const char* name : {"i8", "u8", "i16", "u16"}) {
    inputs += fmt::format("x_{0}: {0}[16], ", name);
    outputs += fmt::format("y_{0}: i32[1024], ", name);
    body += fmt::format(R"(let a_{0} = x_{0}[i % 16]  let b_{0} = x_{0}[i // 16]
      y_{0}[i * 4 +: 4] = i32x4(i32(a_{0} * b_{0} >> 1), i32(max(~a_{0}, b_{0} & 7)), i32(abs(a_{0} | b_{0}) < -b_{0}),
                                i32(({0}x2(a_{0}, b_{0} << 3) + (a_{0} ^ 5))[1]))
    )",
                        name);
    const ScalarType type = *parse_scalar_type(name);
    values.values.push_back(harness::pack(type, harness::edge_values(type)));
  }
  const std::string text = fmt::format(
      "lcir 1\nkernel k({}) -> ({}) workgroup(1) groups(256) {{ let i = group_id.x\n{}}}", inputs, outputs, body);
  EXPECT_TRUE(harness::agrees_with_interpreter(harness::parse(text), values));
}

/// The portable target is not a CPU's, so this runs the pieces and words that a GPU gets.
TEST(OpenClC, MovesVectorsAtEveryAlignment) {
  std::string inputs, outputs, body;
  harness::Inputs values;
  for (const char* name : {"u8", "i16", "f32", "i64"}) {
    inputs += fmt::format("x_{0}: {0}[64], ", name);
    outputs += fmt::format("y_{0}: {0}[640], ", name);
    int row = 0;
    for (const int lanes : {2, 4, 16}) {
      for (const int alignment : {1, 4, 16}) {
        body += fmt::format("y_{0}[{1} + i * {2} +: {3} if i == 1] = x_{0}[i * {2} +: {3} if i > 0]\n", name,
                            64 * row++, alignment, lanes);
      }
    }
    const ScalarType type = *parse_scalar_type(name);
    std::vector<std::uint64_t> bits;
    for (int element = 0; element < 64; ++element) bits.push_back(convert_bits(ScalarType::I32, type, element));
    values.values.push_back(harness::pack(type, bits));
  }
  const std::string text = fmt::format(
      "lcir 1\nkernel k({}) -> ({}) workgroup(1) groups(3) {{ let i = group_id.x\n{}}}", inputs, outputs, body);
  EXPECT_TRUE(harness::agrees_with_interpreter(harness::parse(text), values, {"portable"}));
}

TEST(OpenClC, SpillsConstantsThatDoNotFitTheArguments) {
  std::string inputs = "wide: i64, narrow: i8, ";
  std::string sum = "f32(narrow)";
  harness::Inputs values{{harness::pack(ScalarType::I64, {0x123456789a}), harness::pack(ScalarType::I8, {0xfe})}};
  for (int place = 0; place < 300; ++place) {
    inputs += fmt::format("c{}: f32, ", place);
    sum += fmt::format(" + c{}", place);
    values.values.push_back(harness::pack(ScalarType::F32, {float_bits(ScalarType::F32, place)}));
  }
  const ir::Module module = harness::parse(
      fmt::format("lcir 1\nkernel k({}) -> (y: f32[1], z: i64[1]) workgroup(1) groups(1) {{ y[0] = {}  z[0] = wide }}",
                  inputs, sum));
  EXPECT_THAT(source_for(module, "portable-opencl"), Not(HasSubstr("float c0,")));
  EXPECT_TRUE(harness::agrees_with_interpreter(module, values, {"portable"}));
}

TEST(OpenClC, StreamsOneRunOfWholeLinesPastTheCache) {
  const auto module = [](const char* statement, int elements = 1 << 22) {
    return harness::parse(fmt::format(R"(lcir 1
      kernel k(x: f32[16]) -> (y: f32[{}]) workgroup(1) groups(4) {{
        for round in 0..8 {{ let i = (group_id.x * 256 + round) * 16  {} }}
      }})",
                                      elements, statement));
  };
  const ir::Module large = module("y[i +: 16] = x[0 +: 16]");
  EXPECT_THAT(source_for(large, "cpu-opencl"), HasSubstr("nontemporal"));
  const harness::Inputs inputs = {{harness::pack(ScalarType::F32, harness::edge_values(ScalarType::F32))}};
  EXPECT_TRUE(harness::agrees_with_interpreter(large, inputs));

  EXPECT_THAT(source_for(large, "h100-opencl"), Not(HasSubstr("nontemporal")));
  EXPECT_THAT(source_for(module("y[i +: 16] = x[0 +: 16]", 1 << 16), "cpu-opencl"), Not(HasSubstr("nontemporal")));
  for (const char* statement : {"y[i + 4 +: 16] = x[0 +: 16]", "y[i +: 8] = x[0 +: 8]", "y[i +: 16] = y[i +: 16] + 1",
                                "y[i * 2 +: 16] = x[0 +: 16]", "y[i +: 16] = 1  y[i + 1024 +: 16] = 2"}) {
    EXPECT_THAT(source_for(module(statement), "cpu-opencl"), Not(HasSubstr("nontemporal"))) << statement;
  }
}

TEST(OpenClC, IsValidatedWithTheTargetsOwnExtensions) {
  const char* source = "kernel void k(global double* y) { y[0] = y[1] * y[1]; }";
  EXPECT_NO_THROW(codegen_opencl::validate(source, named_target("portable-opencl")));
  EXPECT_THAT([&] { codegen_opencl::validate(source, named_target("minimal-opencl")); },
              testing::ThrowsMessage<Error>(HasSubstr("cl_khr_fp64")));
}

}  // namespace
}  // namespace lanecast
