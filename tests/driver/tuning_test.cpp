#include <algorithm>

#include "driver/compiler/trials.h"
#include "driver/compiler/tuning_store.h"
#include "driver/helpers.h"
#include "support/platform/read_file.h"
#include "support/stopwatch.h"

namespace lanecast {
namespace {

constexpr const char* kRowSum = "kernel row_sum(x: f32[M, N]) -> (y: f32[M]) { y[i] = sum[j](x[i, j]) }";

class Tuned : public testing::Test {
 protected:
  /// A value for one knob that the cost model does not choose.
  Knobs unusual_knob() const {
    for (const KnobInfo& knob : knobs(kernel, inputs)) {
      for (const std::int64_t value : knob.values) {
        if (value != knob.chosen) return {{knob.name, value}};
      }
    }
    throw std::runtime_error("the schedule has no knobs");
  }

  Knobs chosen(const Kernel& of) const {
    Knobs all;
    for (const KnobInfo& knob : knobs(of, inputs)) all[knob.name] = knob.chosen;
    return all;
  }

  const FreshCache cache;
  const Options options{.device = Device("vulkan")};
  const Kernel kernel = compile(kRowSum, options);
  const std::vector<Argument> inputs = {upload(*options.device, Floats(256 * 1024, 1)).reshape({256, 1024})};
};

TEST_F(Tuned, WithinTheTimeWithProgressAndTheWinnerIsUsed) {
  std::vector<double> progress;
  const Stopwatch watch;
  const Tuning result = tune(kernel, inputs, {2, [&](const Tuning& state) { progress.push_back(state.progress); }});
  EXPECT_LT(watch.seconds(), 20) << "ten times the limit, for busy machines and sanitizers";
  EXPECT_TRUE(result.stored);
  EXPECT_EQ(std::ssize(progress), result.trials + 1);
  EXPECT_TRUE(std::is_sorted(progress.begin(), progress.end()));
  EXPECT_EQ(progress.back(), 1);
  EXPECT_LE(result.best.seconds, result.default_seconds);
  EXPECT_EQ(chosen(compile(kRowSum, options)), result.best.knobs);
  EXPECT_EQ(kernel.call(inputs)[0].to_vector<float>(), Floats(256, 1024));
}

TEST_F(Tuned, ResultsOutlastEditsAroundTheKernelAndReachBundlesButNotNamedTargets) {
  const Knobs knob = unusual_knob();
  const Options sized{.device = options.device, .sizes = {{"M", 256}, {"N", 1024}}};
  Options with_knob = sized;
  with_knob.knobs = knob;
  const auto bundle = [](const Options& how) { return make_bundle({compile(kRowSum, how)}); };
  const auto named = [&] { return generate(kernel, Emit::Ir, inputs, {.target = "cpu-vulkan"})[0].contents; };
  const std::string untuned_bundle = bundle(sized);
  const std::string untuned_ir = named();

  ASSERT_TRUE(driver::store_tuning(driver::TestBench(kernel, inputs).instance(), *options.device, knob));
  EXPECT_THAT(chosen(compile(std::string("# A comment\n") + kAxpy + kRowSum, options)), testing::IsSupersetOf(knob));
  EXPECT_NE(bundle(sized), untuned_bundle);
  EXPECT_EQ(bundle(sized), bundle(with_knob));
  EXPECT_EQ(named(), untuned_ir);
}

TEST_F(Tuned, CandidatesWithOtherValuesOrNoneAreCaught) {
  driver::TestBench bench(kernel, inputs);
  bench.expect_outputs_of(kernel);
  const auto problem = [&](const Kernel& other) { return bench.measure({{}, other}, 0).problem; };
  EXPECT_EQ(problem(kernel), "");
  const char* idle = "lcir 1 kernel k(x: f32[M, N]) -> (y: f32[M]) workgroup(1) groups(1) { y[0] = 1024 }";
  EXPECT_THAT(problem(parse_ir(idle).kernel()), HasSubstr("255 of the 256 elements of y differ"));
  const char* wrong = "kernel k(x: f32[M, N]) -> (y: f32[M]) { y[i] = where(i == 77, 1030.0, 1024.0) }";
  EXPECT_THAT(problem(compile(wrong)), HasSubstr("1 of the 256"));
}

TEST_F(Tuned, NotOnInputsThatCannotTellRightFromWrong) {
  const Kernel lost = compile("kernel k(x: f32[M, N]) -> (y: f32[M]) { y[i] = sqrt(-sum[j](x[i, j])) }", options);
  EXPECT_THAT([&] { tune(lost, inputs, {1, {}}); }, testing::ThrowsMessage<Error>(HasSubstr("cannot be checked")));
}

TEST_F(Tuned, SweepsReportEachCandidateInOrder) {
  std::vector<Trial> trials;
  sweep(kernel, inputs, {Knobs{{"no_such_knob", 1}}, unusual_knob()},
        [&](const Trial& trial) { trials.push_back(trial); });
  ASSERT_EQ(trials.size(), 2U);
  EXPECT_EQ(trials[0].problem, "the schedule does not offer no_such_knob=1");
  EXPECT_EQ(trials[1].problem, "");
  EXPECT_GT(trials[1].seconds, 0);
}

TEST(TuningResults, KeepTheirKeysAsTheLanguageGrows) {
  const Kernel kernel = compile(R"(kernel k(x: f16[M, N], at: i32[M]) -> (y: f32[M], h: i32[4], best: i64[M]) {
    w = [1, 2]; c[i, j] = cumsum[j](pow(x[i, j], w[j % 2])); y[i] = where(at[i] > 0, sum[j](c[i, j - 1] ?? x[i, j]), 0)
    h[at[i] & 3] += at[i] + 1 for i; best[i] = argmin[j](x[i, j]) })",
                                {.sizes = {{"M", 3}}});
  const Bindings sizes{.types = {}, .sizes = {3, 5}};
  EXPECT_EQ(driver::Compilable::of(kernel, "").instantiate(sizes)->identity(), "bd662fdf179532e7785035c898bb7ae4");
}

TEST(TuningResults, OfVersionOneStillReadAndOthersAreIgnored) {
  const std::string sample = read_file(LANECAST_SOURCE_DIR "/tests/driver/samples/tuning-version-1.json", 1000);
  EXPECT_EQ(driver::decode_knobs(sample), (Knobs{{"threads", 128}, {"unroll", 4}}));
  for (const char* text : {R"({"knobs":{},"version":2})", R"({"knobs":{"a":"b"},"version":1})", "[]", "{", ""}) {
    EXPECT_EQ(driver::decode_knobs(text), std::nullopt) << text;
  }
}

}  // namespace
}  // namespace lanecast
