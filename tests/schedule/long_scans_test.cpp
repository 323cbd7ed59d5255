// A GPU scans few long rows, and columns, in one pass.

#include <algorithm>

#include "schedule/programs.h"
#include "support/named_targets.h"

namespace lanecast::schedule_tests {
namespace {

struct LongScan {
  std::string text;
  Sizes sizes;
};

const std::vector<LongScan> kLongRows = {
    {"kernel k(x: f32[N]) -> (y: f32[N]) { y[i] = cumsum[i](x[i]) * 2 }", {{"N", 70004}}},
    {"kernel k(x: f16[N]) -> (y: f32[N]) { y[i] = cumsum[i](x[i]) }", {{"N", 50001}}},
    {"kernel k(x: i32[2, N]) -> (y: i64[2, N]) { y[r, i] = cumsum[i](i64(x[r, i]) << 30) }", {{"N", 18001}}},
    {"kernel k(x: f64[N]) -> (y: f64[N]) { y[i] = cummax[i](x[i] + f64(i) / 1000) }", {{"N", 20000}}},
};

const std::vector<LongScan> kColumns = {
    {"kernel k(x: f32[N, D]) -> (y: f32[N, D]) { y[i, j] = cumsum[i](x[i, j]) }", {{"N", 301}, {"D", 64}}},
    {"kernel k(x: u8[2, N, D]) -> (y: i32[2, N, D]) { y[b, i, j] = cumsum[i](x[b, i, j]) }", {{"N", 150}, {"D", 17}}},
    {"kernel k(x: f32[N, D]) -> (y: i64[D]) { s[i, j] = cumsum[i](x[i, j])\n y[j] = argmax[i](s[i, j]) }",
     {{"N", 256}, {"D", 80}}},
};

Target gpu_with(int compute_units) { return as_gpu(named_target("h100-vulkan"), compute_units); }

std::vector<harness::Bytes> interpreted(const frontend::Program& program, const harness::Inputs& inputs,
                                        const schedule::Choices& choices) {
  return harness::interpret(schedule_on_deep_stack(program, gpu_with(8), {.choices = choices}).module, inputs);
}

TEST(LongScans, SegmentsLookBack) {
  for (const LongScan& scan : kLongRows) {
    SCOPED_TRACE(scan.text);
    const frontend::Program program = program_of(scan.text, scan.sizes);
    const schedule::Scheduled scheduled = schedule_on_deep_stack(program, gpu_with(8));
    EXPECT_EQ(std::ranges::count(scheduled.knobs, "y.patience", &schedule::Knob::name), 1);
    const harness::Inputs inputs = random_inputs(program, {});
    // Short segments make a tree of two levels.
    const std::vector<harness::Bytes> outputs = interpreted(program, inputs, {{"y.steps", 2}});
    EXPECT_TRUE(agrees_with_reference(program, inputs, outputs));
    EXPECT_EQ(interpreted(program, inputs, {{"y.steps", 2}, {"y.patience", 0}}), outputs) << "where workgroups give up";
  }
}

TEST(LongScans, AnyLengthIsRight) {
  const frontend::Program program = program_of(kLongRows[0].text, {});
  for (const std::int64_t length : {0, 5, 32768, 40001}) {
    const harness::Inputs inputs = random_inputs(program, {{"N", length}});
    EXPECT_TRUE(agrees_with_reference(program, inputs, interpreted(program, inputs, {}))) << length;
  }
}

TEST(LongScans, TeamsGoDownColumns) {
  for (const LongScan& scan : kColumns) {
    const frontend::Program program = program_of(scan.text, scan.sizes);
    const schedule::Scheduled scheduled = schedule_on_deep_stack(program, gpu_with(1));
    EXPECT_EQ(scheduled.module.kernels.size(), 1U) << scan.text;
    EXPECT_EQ(std::ranges::count(scheduled.knobs, "y.team", &schedule::Knob::name), 1) << scan.text;
    const harness::Inputs inputs = random_inputs(program, {});
    EXPECT_TRUE(agrees_with_reference(program, inputs, harness::interpret(scheduled.module, inputs))) << scan.text;
  }
}

TEST(LongScans, ChannelsAreScannedSideBySide) {
  const std::string text = "kernel k(x: f32[H, W, C]) -> (y: f32[H, W, C]) { y[i, j, c] = cumsum[j](x[i, j, c]) }";
  for (const Sizes& sizes : {Sizes{{"H", 9}, {"W", 300}, {"C", 3}}, Sizes{{"H", 5}, {"W", 77}, {"C", 4}},
                             Sizes{{"H", 2}, {"W", 20000}, {"C", 2}}}) {
    for (const Sizes& fixed : {sizes, Sizes{{"C", sizes.at("C")}}}) {
      const frontend::Program program = program_of(text, fixed);
      const harness::Inputs inputs = random_inputs(program, sizes);
      for (const int one_pass : {0, 1})
        EXPECT_TRUE(agrees_with_reference(program, inputs, interpreted(program, inputs, {{"y.one_pass", one_pass}})));
    }
  }
}

TEST(LongScans, AreRightOnEveryDevice) {
  for (const auto& [scans, compute_units] : {std::pair(&kLongRows, 8), std::pair(&kColumns, 1)}) {
    const auto adapt = [units = compute_units](const Target& target) { return as_gpu(target, units); };
    for (const LongScan& scan : *scans) {
      SCOPED_TRACE(scan.text);
      expect_right_as_on_gpus(program_of(scan.text, scan.sizes), adapt);
    }
  }
}

}  // namespace
}  // namespace lanecast::schedule_tests
