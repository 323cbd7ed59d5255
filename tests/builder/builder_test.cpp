#include <gmock/gmock.h>

#include <filesystem>

#include "ir/helpers.h"
#include "ir/interpret.h"
#include "ir/text.h"
#include "lanecast/ir.h"
#include "support/platform/subprocess.h"

namespace lanecast::kernel_ir {
namespace {

using testing::HasSubstr;

Module scale() {
  const Module module("lcir 1 kernel scale(x: f32[N], a: f32) -> (y: f32[N]) workgroup(64) groups((N + 63) // 64) {}");
  const Builder k = module.kernel("scale");
  const Value i = k.let("i", k.group_id(0) * 64 + k.local_id(0));
  k.when(i < k.parameter("N"), [&] { k.store({k.buffer("y"), i}, k.load({k.buffer("x"), i}) * k.parameter("a")); });
  return module;
}

TEST(Builder, EmitsBothFormatsAndAPlan) {
  const Module module = scale();
  const std::string text = module.print();
  const Code opencl = module.emit("portable-opencl");
  ASSERT_EQ(opencl.files.size(), 1U);
  EXPECT_THAT(opencl.files[0].contents, HasSubstr("void scale_kernel("));
  EXPECT_THAT(opencl.plan, HasSubstr(opencl.files[0].name));
  EXPECT_THAT(module.emit("minimal-vulkan").files.at(0).contents, testing::StartsWith("\x03\x02\x23\x07"));
  EXPECT_EQ(module.print(), text);
  EXPECT_EQ(Module(text).emit("portable-opencl").files.at(0).contents, opencl.files[0].contents);
}

/// The two elements of `y`, which start as 0, after what `build` adds.
std::vector<std::int32_t> result_of(const std::function<void(const Builder&, const Buffer&)>& build) {
  const Module module("lcir 1 kernel k() -> (y: i32[2]) { y[0 +: 2] = i32x2(0) }");
  const Builder k = module.kernel("k");
  build(k, k.buffer("y"));
  std::vector<std::int32_t> y(2);
  ir::interpret(ir::parse({"built", module.print()}), {.outputs = {std::as_writable_bytes(std::span(y))}});
  return y;
}

TEST(Builder, KeepsWhatAValueWasWhenItWasMade) {
  const auto build = [](const Builder& k, const Buffer& y) {
    const Value v = k.var("v", 1);
    const Value twice = v * 2;
    k.assign(v, 5);
    k.store({y, 0}, twice);
    const Value step = v + 1;
    k.loop("j", 0, 3, 1, [&](const Value&) { k.assign(v, v + step); });
    k.store({y, 1}, v);
  };
  EXPECT_THAT(result_of(build), testing::ElementsAre(2, 23));
}

TEST(Builder, EvaluatesAgainWhatIsWrittenInALoopsCondition) {
  const auto loads = [](const Builder& k, const Buffer& y) {
    const Value first = k.load({y, 0});
    k.loop_while(k.load({y, 0}) < first + 7, [&] { k.store({y, 0}, k.load({y, 0}) + 2); });
    k.loop_while(k.atomic("atomic_add", {y, 1}, {1}) < 4, [] {});
  };
  EXPECT_THAT(result_of(loads), testing::ElementsAre(8, 5));

  const auto variables = [](const Builder& k, const Buffer& y) {
    const Value i = k.var("i", 3);
    const Value end = i + 8;
    k.loop_while(call("min", {i + 1, 100}) < end, [&] { k.assign(i, i + 1); });
    k.store({y, 0}, i);
    const Value is_small = i < 20;
    k.loop_while(is_small, [&] { k.assign(i, i * 2); });
    k.store({y, 1}, i);
  };
  EXPECT_THAT(result_of(variables), testing::ElementsAre(10, 20));
}

TEST(Builder, RefusesALoopWhoseConditionCannotChange) {
  const auto build = [](const Builder& k, const Buffer& y) {
    const Value first = k.load({y, 0});
    k.loop_while(first < 7, [&] { k.store({y, 0}, 7); });
  };
  EXPECT_THAT(error_of(ErrorKind::Program, [&] { result_of(build); }), HasSubstr("never changes"));
}

TEST(Builder, BuildsEveryKindOfStatement) {
  const Module module("lcir 1 kernel k(x: u32[64]) -> (y: i32[64]) workgroup(8) groups(4) { shared t: i32[8] }");
  const Builder k = module.kernel("k");
  const Value id = k.local_id(0);
  const Value v = k.let("v", k.load({k.buffer("x"), ramp(id, 8, 4)}));
  const Value sum = k.var("sum", k.constant({ScalarType::I32, 4}, 0));
  k.loop("j", 0, k.group_id(0), 1, [&](const Value& j) { k.assign(sum, sum + j); });
  k.when(
      v && sum == 0,
      [&] {
        k.assign(sum, bitcast({ScalarType::I32, 4}, v));
      },
      [&] { k.check(v < 9, "too big"); });
  k.loop_while(slice(sum, 0) > 9, [&] { k.assign(sum, sum >> 1); });
  k.store({k.buffer("t"), id}, slice(sum, 1));
  k.barrier();
  const Value other = k.shuffle(k.load({k.buffer("t"), 0}), 1, 8);
  k.atomic("atomic_compare_exchange", {k.buffer("y"), id, other != 0}, {0, call("min", {other, 5})});
  module.verify();
  EXPECT_EQ(module.print(), R"(lcir 1

kernel k(x: u32[64]) -> (y: i32[64]) workgroup(8) groups(4) {
  shared t: i32[8]
  let v = x[ramp(local_id.x, 8, 4)]
  var sum = i32x4(0)
  for j in 0..group_id.x {
    sum = sum + j
  }
  if v && sum == 0 {
    sum = bitcast(i32x4, v)
  } else {
    check(v < 9, "too big")
  }
  while sum[0] > 9 {
    sum = sum >> 1
  }
  t[local_id.x] = sum[1]
  barrier()
  let t_value = t[0]
  let other = shuffle(t_value, 1, 8)
  let old = atomic_compare_exchange(y[local_id.x if other != 0], 0, min(other, 5))
}
)");
}

TEST(Builder, RefusesMistakes) {
  const Module module = scale();
  const Builder k = module.kernel("scale");
  const Value a = k.parameter("a");
  const Value n = k.parameter("N");
  const auto misuse = [](const auto& work) { return error_of(ErrorKind::Usage, work); };
  EXPECT_THAT(error_of(ErrorKind::Program, [&] { a + n; }), HasSubstr("add(f32, i32)"));
  EXPECT_THAT(error_of(ErrorKind::Program, [&] { cast(ScalarType::U8, n) + 256; }),
              HasSubstr("256 is not a value of u8"));
  EXPECT_THAT(error_of(ErrorKind::Program, [&] { k.assign(n, 1); }), HasSubstr("'var'"));
  EXPECT_THAT(error_of(ErrorKind::Program, [&] { k.loop("i", 0, a, 1, {}); }), HasSubstr("scalar integer"));
  EXPECT_THAT(misuse([&] { k.buffer("z"); }), HasSubstr("no buffer 'z'"));
  EXPECT_THAT(misuse([&] { call("frob", {a}); }), HasSubstr("no operation 'frob'"));
  EXPECT_THAT(misuse([&] { a* scale().kernel("scale").parameter("a"); }), HasSubstr("another module"));
  EXPECT_THAT(misuse([&] { module.emit("abacus"); }), HasSubstr("portable-opencl"));
  k.store({k.buffer("x"), 0}, 1.5);
  EXPECT_EQ(error_of(ErrorKind::Program, [&] { module.emit("portable-opencl"); }), "in 'scale': 'x' is read-only");
}

TEST(Builder, LinksWithoutTheFrontEndOrADriver) {
  const std::string symbols =
      run_process({NM, "--demangle", std::filesystem::read_symlink("/proc/self/exe")}, "").output;
  EXPECT_TRUE(symbols.find("lanecast::kernel_ir::Module::emit") != std::string::npos);
  for (const char* stranger :
       {"lanecast::frontend::", "lanecast::schedule::", "lanecast::runtime::", "dlopen", "vkCreate", "clCreate"}) {
    EXPECT_TRUE(symbols.find(stranger) == std::string::npos) << stranger;
  }
}

}  // namespace
}  // namespace lanecast::kernel_ir
