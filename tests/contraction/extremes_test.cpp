// Where a GPU's schedule regroups floats or takes them in parts, extreme values give what they do as written.

#include <algorithm>
#include <cmath>
#include <limits>

#include "contraction/cases.h"

namespace lanecast::contraction_tests {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// Sets an input's element, or with `kAll` multiplies all of them.
struct Change {
  static constexpr int kAll = -1;

  int input = 0;
  int element = 0;
  double value = 0;
};

harness::Inputs changed(const frontend::Program& program, const std::vector<Change>& changes) {
  harness::Inputs inputs = schedule_tests::random_inputs(program, {});
  for (const auto& [input, element, value] : changes) {
    const ScalarType type = program.signature.inputs[input].type;
    std::vector<std::uint64_t> bits(inputs.values[input].size() / size_of(type));
    for (int n = 0; n < std::ssize(bits); ++n) {
      const double old = float_value(type, harness::bits_at(type, inputs.values[input], n));
      bits[n] = float_bits(type, element == Change::kAll ? old * value : n == element ? value : old);
    }
    inputs.values[input] = harness::pack(type, bits);
  }
  return inputs;
}

/// The reference judges finite values, and the plain schedule says which must be infinite or NaN.
void expect_as_written(const Case& given, const std::vector<std::vector<Change>>& trials) {
  const frontend::Program program = program_of(given);
  const Target target = small(named_target("h100-opencl"));
  const ir::Module fast = schedule_tests::schedule_on_deep_stack(program, target).module;
  const ir::Module plain = schedule_tests::schedule_on_deep_stack(program, target, {.plain = true}).module;
  const ScalarType type = program.signature.outputs[0].type;
  for (std::size_t trial = 0; trial < trials.size(); ++trial) {
    const harness::Inputs inputs = changed(program, trials[trial]);
    const std::vector<harness::Bytes> outputs = harness::interpret(fast, inputs);
    EXPECT_TRUE(schedule_tests::agrees_with_reference(program, inputs, outputs)) << given << ", trial " << trial;
    const harness::Bytes expected = harness::interpret(plain, inputs)[0];
    for (std::size_t n = 0; n < expected.size() / size_of(type); ++n) {
      const double wanted = float_value(type, harness::bits_at(type, expected, n));
      const double got = float_value(type, harness::bits_at(type, outputs[0], n));
      const bool is_alike = std::isfinite(wanted) ? std::isfinite(got)
                            : std::isnan(wanted)  ? std::isnan(got)
                                                  : got == wanted;
      ASSERT_TRUE(is_alike) << given << ", trial " << trial << ": element " << n << " is " << got << ", not " << wanted;
    }
  }
}

TEST(Extremes, OperandsInPartsKeepTheirRangeAndTheirInfinities) {
  for (const ScalarType type : {ScalarType::F16, ScalarType::BF16}) {
    expect_as_written({"mixed", type, {{"M", 16}, {"K", 128}, {"N", 16}}},
                      {{{0, Change::kAll, 1e-25}},
                       {{0, Change::kAll, 1e30}},
                       {{0, 3, kInfinity}},
                       {{1, 5, -kInfinity}, {0, 0, 1}, {0, 128, 0}},
                       {{0, 0, kInfinity}, {1, 0, kInfinity}, {1, 1, 0}, {1, 2, 1}},
                       {{1, Change::kAll, 0.25}, {0, 7, std::numeric_limits<float>::max()}}});
  }
}

// Tiles that the mask rules out are skipped, but 0 times these is NaN.
TEST(Extremes, MaskedTermsKeepTheirInfinities) {
  const Case given = {"causal_backward", ScalarType::F16, {{"B", 1}, {"S", 264}, {"D", 16}}};
  const schedule::Scheduled scheduled =
      schedule_tests::schedule_on_deep_stack(program_of(given), small(named_target("h100-opencl")));
  EXPECT_EQ(std::ranges::count_if(scheduled.knobs, [](const auto& knob) { return knob.name.ends_with("together"); }),
            2);
  expect_as_written(given, {{{3, 5, kInfinity}}, {{5, 2, kInfinity}}, {{4, 1, -kInfinity}}, {{0, 7, kInfinity}}});
}

// One row's blocks are summed before they are scaled, but an infinite scale makes infinities of both signs.
TEST(Extremes, BlocksWithInfiniteScalesAreSummedAsWritten) {
  const Case given = {"nibbles", ScalarType::F32, {{"M", 1}, {"K", 1024}, {"N", 8}}};
  expect_as_written(given, {{{2, 3, kInfinity}, {2, 100, -kInfinity}},
                            {{2, Change::kAll, kInfinity}},
                            {{0, 5, kInfinity}, {2, 0, 0}},
                            {{0, Change::kAll, 6e4}, {2, Change::kAll, 6e4}}});
}

// Weights of four bits times these scales are past the range of f16, or among its subnormals.
TEST(Extremes, QuantisedWeightsInHalfPartsKeepTheirRange) {
  expect_as_written({"nibbles", ScalarType::F32, {{"M", 8}, {"K", 1024}, {"N", 8}}},
                    {{{2, Change::kAll, 6e4}}, {{2, Change::kAll, 1e-6}}, {{0, 5, kInfinity}, {2, 40, kInfinity}}});
  expect_as_written({"packed_across", ScalarType::F32, {{"M", 2}, {"K", 1032}, {"N", 256}}},
                    {{{2, Change::kAll, 1e-6}, {3, Change::kAll, 1e-3}, {2, 7, 6e4}, {2, 128 * 256, kInfinity}}});
}

TEST(Extremes, ScalesLeaveTheSumOnlyWhereThatIsHarmless) {
  expect_as_written({"scaled", ScalarType::F16, {{"M", 16}, {"K", 32}, {"N", 16}}},
                    {{{2, Change::kAll, 1e25}, {3, Change::kAll, 1e25}},
                     {{2, Change::kAll, 1e-25}, {3, Change::kAll, 1e-25}},
                     {{2, 1, kInfinity}, {2, 2, 0}, {3, 3, 0}, {3, 4, kInfinity}}});
}

TEST(Extremes, ScalesOfWideRangeMakeNoOverflowOrUnderflow) {
  const Sizes sizes = {{"M", 16}, {"K", 128}, {"N", 16}};
  const std::vector<Change> huge = {{0, Change::kAll, 1e19}, {1, Change::kAll, 1e19}, {2, Change::kAll, 1e-19}};
  const std::vector<Change> tiny = {{0, Change::kAll, 1e-25}, {1, Change::kAll, 1e-25}, {2, Change::kAll, 1e25}};
  const std::vector<Change> special = {{2, 1, kInfinity}, {2, 2, 0}, {2, 3, std::nan("")}, {0, 128 * 4, kInfinity}};
  expect_as_written({"scaled_operands", ScalarType::BF16, sizes},
                    {huge, tiny, special, {{3, 1, kInfinity}, {3, 2, 0}, {3, 3, std::nan("")}}});
  expect_as_written({"scaled_terms", ScalarType::BF16, sizes}, {huge, special});
  expect_as_written({"scaled_blocks", ScalarType::BF16, sizes},
                    {{{0, Change::kAll, 1e30}, {1, Change::kAll, 1e-6}, {2, Change::kAll, 1e-34}},
                     {{0, Change::kAll, 1e-30}, {2, Change::kAll, 1e35}},
                     special});
}

TEST(Extremes, ALabelKeepsOutTheInfinitiesOfOtherLabels) {
  expect_as_written({"by_label", ScalarType::F16, {{"N", 64}, {"D", 16}, {"K", 8}}},
                    {{{0, 3, kInfinity}}, {{0, 40, std::nan("")}}});
}

TEST(Extremes, AMaskedProductIgnoresTheInfinitiesThatItMasks) {
  expect_as_written({"triangular", ScalarType::F32, {{"M", 24}, {"K", 24}, {"N", 24}}},
                    {{{1, 24 * 20, kInfinity}}, {{0, 23, std::nan("")}}});
}

TEST(Extremes, AnInnerProductMeetsInfinitiesTermByTerm) {
  for (const ScalarType type : {ScalarType::F16, ScalarType::F32})
    expect_as_written({"bilinear", type, {{"M", 16}, {"K", 16}, {"N", 16}}},
                      {{{2, 5, kInfinity}}, {{0, 5, kInfinity}}});
}

TEST(Extremes, IdleTapsStillSpreadAnInfiniteWeight) {
  expect_as_written(
      {"upconv", ScalarType::F16, {{"N", 2}, {"H", 3}, {"W", 4}, {"C", 8}, {"K", 8}, {"R", 3}, {"stride", 2}}},
      {{{1, 3, kInfinity}}, {{0, 40, kInfinity}}});
}

TEST(Extremes, AStreamsWeightsAndValuesMayBeOfAnySize) {
  for (const ScalarType type : {ScalarType::F16, ScalarType::BF16}) {
    expect_as_written(
        {"weighted", type, {{"S", 16}, {"L", 128}, {"D", 16}, {"E", 16}}},
        {{{3, Change::kAll, 1e-25}}, {{3, 9, 1e30}, {2, 9 * 16, 0}}, {{3, 9, kInfinity}}, {{2, 40, -kInfinity}}});
  }
}

// The sum of unnormalised weights times these values would overflow.
TEST(Extremes, ARunningSoftmaxLeavesRoomForHugeValues) {
  expect_as_written(
      {"causal", ScalarType::BF16, {{"B", 1}, {"S", 130}, {"H", 1}, {"D", 16}, {"window", 1000}}},
      {{{2, Change::kAll, 1e38}, {0, Change::kAll, 0}}, {{0, Change::kAll, 1e18}, {1, Change::kAll, 1e18}}});
}

}  // namespace
}  // namespace lanecast::contraction_tests
