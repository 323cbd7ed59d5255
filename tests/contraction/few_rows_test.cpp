// A few rows beside a long operand: products that compute it in registers, and streams whose teams share the keys.

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "contraction/cases.h"
#include "ir/build.h"
#include "ir/passes/lower.h"
#include "ir/passes/rewriting.h"
#include "lanecast/error.h"

namespace lanecast::contraction_tests {
namespace {

const std::vector<Case> kProducts = {
    {"nibbles", kF16, product_sizes(3, 1024, 256)},
    {"nibbles", kF16, product_sizes(17, 288, 257)},
    {"quantised", kF16, product_sizes(2, 320, 260)},
    {"packed_across", kF16, product_sizes(4, 264, 256)},
    {"linear", kBF16, product_sizes(8, 296, 258)},
    {"linear", kF16, product_sizes(5, 256, 264), {"K", "N"}},
    {"matmul", kF16, product_sizes(32, 256, 256)},
    {"transposed", kF16, product_sizes(256, 256, 9)},
    {"mixed", kF16, product_sizes(8, 256, 256)},
    {"shifted_rows", kF16, product_sizes(8, 256, 256)},
    {"gated", kF16, product_sizes(8, 256, 256)},
    {"batched", kF16, {{"B", 2}, {"M", 8}, {"K", 256}, {"N", 256}}},
    {"matmul", kF16, product_sizes(260, 256, 12)},
    {"gated", kF16, product_sizes(256, 256, 8)},
    {"looked_up", kF16, {{"V", 10}, {"M", 8}, {"K", 256}, {"N", 256}}},
};

const std::vector<Case> kStreams = {
    {"grouped", kF16, {{"H", 6}, {"G", 2}, {"L", 260}, {"D", 64}}},
    {"grouped", kF16, {{"H", 2}, {"G", 2}, {"L", 300}, {"D", 32}}},
    {"grouped", kBF16, {{"H", 8}, {"G", 2}, {"L", 7}, {"D", 64}}, {"L"}},
    {"attention", kF16, {{"B", 1}, {"S", 20}, {"L", 150}, {"D", 40}, {"E", 24}}},
    {"paged", kF16, {{"H", 8}, {"G", 2}, {"P", 10}, {"L", 17}, {"D", 64}}},
};

/// Sets each knob whose name ends so to its highest value. The case must have one.
schedule::Choices most_of(const std::string& ending, const Case& given, const Target& target) {
  schedule::Choices choices;
  for (const schedule::Knob& knob : schedule_tests::schedule_on_deep_stack(program_of(given), target).knobs) {
    if (knob.name.ends_with(ending)) choices[knob.name] = std::ranges::max(knob.values);
  }
  EXPECT_FALSE(choices.empty()) << given << " has no " << ending << " for " << target.name;
  return choices;
}

TEST(FewRows, ProductsInRegistersAreRight) {
  const Target target = small(named_target("h100-opencl"));
  for (const Case& given : kProducts)
    EXPECT_TRUE(is_right_when_interpreted(given, target, most_of(".direct", given, target))) << given;
}

TEST(FewRows, EveryKnobValueIsRight) {
  expect_every_knob_value_right({"quantised", kF16, product_sizes(3, 640, 256)}, small(named_target("h100-vulkan")));
}

// NVIDIA's Vulkan driver truncates what it packs as `bf16`.
TEST(FewRows, OperandsAreRoundedBeforeTheyArePacked) {
  const Target target = small(named_target("h100-vulkan"));
  const std::vector<Case> cases = {{"rounded_weights", kBF16, product_sizes(8, 256, 256)},
                                   {"rounded_powers", kBF16, {{"S", 16}, {"L", 64}, {"D", 16}}},
                                   {"weighted", kBF16, {{"S", 20}, {"L", 136}, {"D", 16}, {"E", 16}}}};
  for (const Case& given : cases) {
    const frontend::Program program = program_of(given);
    const harness::Inputs inputs = schedule_tests::random_inputs(program, {});
    ir::Module module = schedule_tests::schedule_on_deep_stack(program, target).module;
    ir::lower_matrix_cells(module, target);
    const std::vector<harness::Bytes> rounded = harness::interpret(module, inputs);
    EXPECT_TRUE(schedule_tests::agrees_with_reference(program, inputs, rounded)) << given;
    int packs = 0;
    for (ir::Kernel& kernel : module.kernels) {
      ir::expand_statements(kernel.body, [&](ir::Stmt stmt, ir::Block& out) {
        auto* pack = stmt.as<ir::MatrixStmt>();
        if (pack && pack->op == ir::MatrixOp::Pack && kernel.matrices[pack->matrices[0]].element == kBF16) {
          ++packs;
          for (ir::Expr& cell : pack->operands)
            cell = ir::bitcast(cell->type, ir::bitcast({ScalarType::U32}, cell) & 0xFFFF0000U);
        }
        out.push_back(std::move(stmt));
      });
    }
    EXPECT_GT(packs, 0) << given;
    EXPECT_TRUE(harness::interpret(module, inputs) == rounded) << given;
  }
}

TEST(FewRows, TeamsThatShareTheKeysAreRight) {
  for (const Target& target : {small(named_target("h100-vulkan")), small(unknown_layout_target())}) {
    for (const Case& given : kStreams) {
      if (!target.known_matrix_layout && (given.type != kF16 || given.kernel == "attention")) continue;
      schedule::Choices choices = most_of(".key_teams", given, target);
      EXPECT_TRUE(is_right_when_interpreted(given, target, choices)) << given << " for " << target.name;
      choices["o.slices"] = 2;
      EXPECT_TRUE(is_right_when_interpreted(given, target, choices)) << given << " for " << target.name;
    }
  }
}

TEST(FewRows, AreRightOnEveryDevice) {
  for (const auto& device : harness::devices()) {
    // A CPU's schedule has neither form, and its driver compiles tiles slowly.
    const auto some = [&](const std::vector<Case>& cases) {
      return std::span(cases).last(device->target().cpu ? 1 : cases.size());
    };
    for (const std::span<const Case> cases : {some(kProducts), some(kStreams)}) {
      for (const Case& given : cases) {
        const frontend::Program program = program_of(given);
        const harness::Inputs inputs = schedule_tests::random_inputs(program, given.sizes);
        const schedule::Choices choices = {{"y.direct", 1}, {"c.direct", 1}, {"o.key_teams", 4}};
        EXPECT_TRUE(schedule_tests::agrees_with_reference(program, inputs, run_on(device, program, inputs, choices)))
            << given << " on " << device->target().name;
      }
    }
  }
}

TEST(FewRows, OneRowIsStreamedUnlessItsScoresAreNeededElsewhere) {
  const auto module_of = [](const frontend::Program& program) {
    return schedule_tests::schedule_on_deep_stack(program, small(named_target("h100-opencl"))).module;
  };
  for (const int depth : {64, 128}) {
    const Case alone = {"grouped", kF16, {{"H", 3}, {"G", 3}, {"L", 600}, {"D", depth}}};
    EXPECT_LT(schedule_tests::scratch_elements(module_of(program_of(alone))), 3 * 600);
    EXPECT_TRUE(is_right_when_interpreted(alone, small(named_target("h100-opencl")))) << alone;
  }
  const frontend::Program program = schedule_tests::program_of(
      R"(kernel k(q: f16[H, D], k: f16[H, L, D], v: f16[H, L, D]) -> (o: f32[H, D], tops: i32[H]) {
           s[h, j] = sum[d](q[h, d] * k[h, j, d])
           m[h]    = max[j](s[h, j])
           tops[h] = sum[j](i32(s[h, j] == m[h]))
           o[h, d] = sum[j](exp(s[h, j] - m[h]) * v[h, j, d])
         })",
      {{"H", 8}, {"L", 600}, {"D", 64}});
  const std::vector<harness::Bytes> outputs =
      harness::interpret(module_of(program), schedule_tests::random_inputs(program, {}));
  EXPECT_THAT(harness::elements_of<std::int32_t>(outputs[1]), testing::Each(1));
}

// Only keys that the mask rules out are searched for what would spoil a sum.
TEST(FewRows, AnInfinityPastTheLastKeyStillSpreads) {
  const Target target = small(named_target("h100-vulkan"));
  const frontend::Program program = program_of({"cached", kF16, {{"B", 1}, {"S", 16}, {"L", 576}, {"D", 64}}});
  const schedule::Scheduled scheduled = schedule_tests::schedule_on_deep_stack(program, target);
  ASSERT_EQ(std::ranges::count(scheduled.knobs, "o.together", &schedule::Knob::name), 1);
  for (const int key : {0, 99, 100, 575}) {
    harness::Inputs inputs = schedule_tests::random_inputs(program, {});
    std::vector<std::uint16_t> values = harness::elements_of<std::uint16_t>(inputs.values[2]);
    values[key * 64] = static_cast<std::uint16_t>(float_bits(kF16, HUGE_VAL));
    inputs.values[2] = harness::bytes_of(values);
    inputs.values[3] = harness::bytes_of(std::vector<std::uint8_t>{100});
    const std::vector<float> output = harness::elements_of<float>(harness::interpret(scheduled.module, inputs)[0]);
    EXPECT_FALSE(std::isfinite(output[0])) << key;
    EXPECT_TRUE(key < 100 || std::isnan(output[0])) << key;
    EXPECT_TRUE(std::isfinite(output[1])) << key;
  }
}

TEST(FewRows, PagesAreCopiedAndStillChecked) {
  const Case large = {"paged", kF16, {{"H", 32}, {"G", 8}, {"P", 256}, {"L", 256}, {"D", 128}}};
  const ir::Module module =
      schedule_tests::schedule_on_deep_stack(program_of(large), named_target("h100-opencl")).module;
  EXPECT_LT(schedule_tests::scratch_elements(module), 32 * 4096);

  const std::vector<Case> cases = {{"paged", kF16, {{"H", 8}, {"G", 2}, {"P", 3}, {"L", 17}, {"D", 64}}},
                                   {"looked_up", kF16, {{"V", 3}, {"M", 70}, {"K", 64}, {"N", 64}}},
                                   {"looked_up", kF16, {{"V", 3}, {"M", 8}, {"K", 256}, {"N", 256}}}};
  for (const char* name : {"h100-opencl", "h100-vulkan"}) {
    EXPECT_TRUE(is_right_when_interpreted(kStreams.back(), small(named_target(name)))) << name;
    for (const Case& given : cases) {
      EXPECT_THAT([&] { (void)is_right_when_interpreted(given, small(named_target(name))); },
                  testing::ThrowsMessage<Error>(testing::HasSubstr("axis 0")))
          << given << " for " << name;
    }
  }
}

}  // namespace
}  // namespace lanecast::contraction_tests
