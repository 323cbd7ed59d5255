#include <gmock/gmock.h>

#include <random>

#include "common/source_tree.h"
#include "helpers.h"
#include "ir/single_kernel.h"
#include "ir/verify.h"
#include "ir/writer.h"

namespace lanecast::ir::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

Expr last_value(const Module& module) { return module.kernels[0].body.back().as<Let>()->value; }

Module empty_module() {
  Module module;
  module.plan.signature.name = "k";
  module.plan.variants = {variant_of(module.plan.signature)};
  module.kernels = {kernel_of(module.plan.signature, *module.pool)};
  return module;
}

/// Lists every node by its place, so that two kernels are alike exactly when their graphs are.
std::string structure(const Kernel& kernel) {
  std::unordered_map<Expr, std::size_t> places;
  std::ostringstream out;
  for_each_node(kernel.body, [&](Expr node) {
    out << name_of(node->op) << ' ' << to_string(node->type) << ' ' << node->bits << ' ' << node->count;
    for (Expr operand : node->operands) out << " #" << places.at(operand);
    out << '\n';
    places.emplace(node, places.size());
  });
  return out.str();
}

TEST(Text, ReadsAndPrintsTheKeptSampleOfVersion1) {
  const std::string text = source_text("tests/ir/version_1.lcir");
  const Module module = parse_text(text);
  verify(module);
  EXPECT_EQ(print(module), text);
  const Plan& plan = module.plan;
  EXPECT_THAT(plan.signature.sizes, ::testing::ElementsAre("M", "N"));
  EXPECT_EQ(plan.signature.outputs[1].in_place_of, 4);
  EXPECT_EQ(plan.signature.requirements[0].message, "M must be \"even\"\n");
  EXPECT_EQ(plan.variants[0].launches[1].groups[0].evaluate(std::vector<std::int64_t>{2, 130}), 3);
  EXPECT_EQ(module.kernels[1].locals[2]->table[3], 0x7fc00001U);
}

TEST(Text, OneKernelNeedsNoProgram) {
  const std::string text = R"(lcir 1

kernel scale(x: f32[N], a: f32 = 2.0) -> (y: f32[N]) workgroup(64) groups((N + 63) // 64)
  require 0 < N, "N is 0"
{
  let i = group_id.x * 64 + local_id.x
  check(a != 0.0, "a is 0")
  y[i if i < N] = a * x[i if i < N]
}
)";
  const Module module = parse_text(text);
  verify(module);
  EXPECT_EQ(print(module), text);
  EXPECT_EQ(module.plan.variants[0].condition.to_string(), "N <= 2147483647");
}

TEST(Text, NothingIsFolded) {
  const Module module = parse_text(in_kernel("let a = i32(1 + 2) * 1"));
  EXPECT_EQ(print(last_value(module)), "i32(1 + 2) * 1");
}

TEST(Text, PrintsFewParentheses) {
  const std::pair<std::string, std::string> cases[] = {
      {"((s + 1) * 2) - (s - 1)", "(s + 1) * 2 - (s - 1)"},
      {"((s & 1) == 0) || ((s < 2) && (3 < s))", "s & 1 == 0 || s < 2 && s > 3"},
      {"(s < 1) == (s < 2)", "(s < 1) == (s < 2)"},
      {"(-(x[0 +: 4]))[1]", "(-x[0 +: 4])[1]"},
      {"f32x4(x[0]) * x[0 +: 4] + f32x4(1)", "x[0] * x[0 +: 4] + 1.0"},
      {"select(s, 1, 0x10)", "select(s, 1, 16)"},
      {"f64x2(s)", "f64x2(f64(s))"},
      {"u64(18446744073709551615)", "u64(18446744073709551615)"},
      {"-2147483648", "-2147483648"},
  };
  for (const auto& [written, printed] : cases) {
    EXPECT_EQ(print(last_value(parse_text(in_kernel("let a = " + written)))), printed);
  }
}

TEST(Text, ReadsOfWritableBuffersBecomeStatements) {
  EXPECT_THAT(print(parse_text(in_kernel("y[0] = y[0] + y[1]"))),
              HasSubstr("  let y_value = y[0]\n  let y_value_1 = y[1]\n  y[0] = y_value + y_value_1\n"));
}

TEST(Text, NoWordIsReserved) {
  const std::string text =
      print(parse_text("lcir 1 kernel kernel(let: f32[for], if: f32) -> (shared: f32[1]) { var else = if  if if > 0 { "
                       "} else = let[for - 1] shared[0] = else }"));
  EXPECT_THAT(text, HasSubstr("  }\n  else = let[for - 1]\n  shared[0] = else\n"));
  EXPECT_EQ(print(parse_text(text)), text);
}

TEST(Text, AFileAsWindowsEditorsSaveItReadsTheSame) {
  EXPECT_EQ(print(parse_text("\xEF\xBB\xBFlcir 1 # note\r\nkernel k() -> (y: f32) {\r\n\ty[0] = 1\r\n}")),
            print(parse_text("lcir 1 kernel k() -> (y: f32[]) { y[0] = 1.0 }")));
}

TEST(Text, HintsBecomeDistinctNames) {
  Module module = empty_module();
  Writer writer(*module.pool, module.kernels[0].body);
  for (const char* hint : {"a", "a_1", "a", "", "inf", "2 b"}) writer.var(hint, boolean(*module.pool, true));
  const std::string text = print(module);
  EXPECT_THAT(
      text,
      HasSubstr(
          "var a = true\n  var a_1 = true\n  var a_2 = true\n  var v = true\n  var v_inf = true\n  var v_2 = true"));
  EXPECT_EQ(print(parse_text(text)), text);
}

TEST(Text, ADeepSharedGraphTakesLinearText) {
  Module module = empty_module();
  Writer writer(*module.pool, module.kernels[0].body);
  Expr value = writer.var("a", real(*module.pool, {ScalarType::F32}, 1));
  constexpr std::size_t kDepth = 20'000;
  for (std::size_t i = 0; i < kDepth; ++i) value = module.pool->make({Op::Mul, value->type, {value, value}});
  writer.let("b", value);
  const std::string text = print(module);
  EXPECT_LT(text.size(), kDepth * 30);
  const Module again = parse_text(text);
  verify(again);
  EXPECT_EQ(structure(again.kernels[0]), structure(module.kernels[0]));
}

TEST(Text, EveryOperationRoundTripsOnRandomOperands) {
  std::mt19937_64 random(1);
  Module module = empty_module();
  Pool& pool = *module.pool;
  Block& body = module.kernels[0].body;
  const Buffer* table =
      module.kernels[0].locals.emplace_back(pool.buffer({"t", ScalarType::I32, Space::Constant, false, 1, {7}}));
  std::vector<Type> types;
  std::vector<std::vector<Expr>> by_type;
  for (int scalar = 0; scalar <= static_cast<int>(ScalarType::F64); ++scalar) {
    for (const int lanes : {1, 2, 4}) {
      const Type type = types.emplace_back(Type{static_cast<ScalarType>(scalar), lanes});
      std::vector<Expr>& values = by_type.emplace_back();
      for (const std::uint64_t bits : {random(), random(), ~std::uint64_t{0}, std::uint64_t{0}}) {
        values.push_back(constant_bits(pool, type, bits >> (64 - (scalar == 0 ? 1 : bit_width(type.scalar)))));
      }
      values.push_back(Writer(pool, body).var("v", values[0]));
    }
  }
  for (int round = 0; round < 2; ++round) {
    for (int op = static_cast<int>(Op::LocalId); op < op_count; ++op) {
      int made = 0;
      for (int attempt = 0; made < 6; ++attempt) {
        ASSERT_LT(attempt, 100'000) << name_of(static_cast<Op>(op));
        const std::size_t usual = random() % types.size();
        const auto some_type = [&] { return random() % 3 == 0 ? random() % types.size() : usual; };
        NodeKey key = {static_cast<Op>(op), types[some_type()]};
        const OpInfo& info = info_of(key.op);
        for (int i = 0; i < (info.arity < 0 ? 1 + attempt % 2 : info.arity); ++i) {
          const std::vector<Expr>& values = by_type[some_type()];
          key.operands.push_back(values[random() % values.size()]);
        }
        if (key.op == Op::Slice || info.arity == 0) key.bits = random() % 3;
        if (info.arity == 0) key.count = static_cast<std::int64_t>(random() % 3);
        if (key.op == Op::Load) {
          key = {Op::Load, {ScalarType::I32, key.type.lanes}, {key.operands[0], by_type[0][random() % 5]}, 0, nullptr,
                 table};
        }
        try {
          if (info.typing != Typing::Stated) key.type = result_type(key.op, key.operands);
          const Expr node = pool.make(key);
          body.push_back({Let{pool.variable("r", node->type), node}});
          const auto type = std::find(types.begin(), types.end(), node->type);
          if (type != types.end()) by_type[type - types.begin()].push_back(node);
          ++made;
        } catch (const Error&) {
          continue;  // These operands do not suit the operation.
        }
      }
    }
  }
  const std::string text = print(module);
  const Module again = parse_text(text);
  EXPECT_EQ(structure(again.kernels[0]), structure(module.kernels[0]));
  EXPECT_EQ(print(again), text);
}

TEST(Text, ReadsTheDeepestNestingThatItAllows) {
  std::string nested;
  for (int i = 0; i < 990; ++i) nested += "s | s ^ s & s << s + s * (";
  EXPECT_EQ(last_value(parse_text(in_kernel("let a = " + nested + "s" + std::string(990, ')'))))->op, Op::BitOr);
}

TEST(Text, MistakesAreLocated) {
  const Refusal refusals[] = {
      {"", "1:1", "the version line 'lcir 1'"},
      {"lcir 3 kernel", "1:6", "version 3 of kernel IR"},
      {"lcir 1 kernel k() -> (y: f32[M]) {}", "1:30", "add the input 'M: size'"},
      {"lcir 1 kernel k(x: f32[N], x: f32) -> () {}", "1:28", "'x' is already defined"},
      {"lcir 1 kernel k(x: f32[N / 2]) -> () {}", "1:26", "'//'"},
      {"lcir 1 kernel k() -> () {} kernel j() -> () {}", "1:28", "need a 'program'"},
      {"lcir 1 program p() -> () { launch k() }", "1:35", "no kernel 'k'"},
      {"lcir 1 kernel k() -> () { let a = 1", "1:36", "the text ends"},
      {in_kernel("let a = b"), "2:9", "'b' is not defined"},
      {in_kernel("if s { let a = 1 } let b = a"), "2:28", "'a' is not defined here"},
      {in_kernel("let s = 1"), "2:5", "already defined"},
      {in_kernel("let a = x[0] + s"), "2:14", "add(f32, u32)"},
      {in_kernel("let a = s + -1"), "2:14", "-1 is not a value of u32"},
      {in_kernel("let a = s + 0.5"), "2:13", "0.5 is not a value of u32"},
      {in_kernel("let a = 1e39"), "2:9", "not a value of f32"},
      {in_kernel("let a = 12abc"), "2:9", "malformed number"},
      {in_kernel("let a = 99999999999999999999"), "2:9", "does not fit 64 bits"},
      {in_kernel("let a = 1 < s < 3"), "2:15", "do not chain"},
      {in_kernel("let a = x[0 +: 5]"), "2:16", "1, 2, 3, 4, 8 or 16 lanes"},
      {in_kernel("let a = x[0, 1]"), "2:12", "flat"},
      {in_kernel("let a = frob(1)"), "2:9", "no operation 'frob'"},
      {in_kernel("let a = sqrt()"), "2:9", "takes 1 operand"},
      {in_kernel("let a: f32 = s"), "2:5", "declared f32, but its value is u32"},
      {in_kernel("let a: u32 align 3 = s"), "2:18", "power of two"},
      {in_kernel("let a = 1;"), "2:10", "no ';'"},
      {in_kernel("check(true, “no”)"), "2:13", "typographic quotation mark"},
      {in_kernel("y[0 +: 2] = x[0 +: 4]"), "2:13", "f32x4 is stored to 2 elements"},
      {in_kernel("while y[0] > 0 { }"), "2:7", "read it into a variable"},
      {in_kernel("check(true, \"open)"), "2:13", "no closing"},
      {in_kernel("barrier() shared t: f32[1]"), "2:11", "at the start of the kernel"},
      {in_kernel("constant t: f32[2] = [1]"), "2:10", "2 elements, but 1 values"},
      {in_kernel("let a = " + std::string(5000, '(')), "2:1008", "limit of 1,000 deep"},
  };
  for (const Refusal& refusal : refusals) {
    const std::string message = error_of(ErrorKind::Program, [&] { parse_text(refusal.text); });
    EXPECT_THAT(message, StartsWith("k.lcir:" + refusal.place + ": error: "));
    EXPECT_THAT(message, HasSubstr(refusal.words));
  }
  EXPECT_THAT(error_of(ErrorKind::Program, [] { parse_text(std::string((16 << 20) + 1, ' ')); }), HasSubstr("16 MiB"));
}

}  // namespace
}  // namespace lanecast::ir::testing
