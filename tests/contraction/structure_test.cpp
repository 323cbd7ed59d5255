// What the schedules choose for large programs, and the rules of matrix statements.

#include <gmock/gmock.h>

#include "contraction/cases.h"
#include "ir/text.h"
#include "lanecast/error.h"

namespace lanecast::contraction_tests {
namespace {

ir::Module module_of(const Case& given, const char* target) {
  return schedule_tests::schedule_on_deep_stack(program_of(given), named_target(target)).module;
}

using schedule_tests::scratch_elements;

TEST(ContractionPlan, AlignedProductsAndAttentionAreOneLaunchOnMatrixUnits) {
  const std::vector<Case> cases = {
      {"linear", ScalarType::F16, {{"M", 4096}, {"K", 4096}, {"N", 4096}}},
      {"transposed", ScalarType::BF16, {{"M", 2048}, {"K", 1000}, {"N", 2048}}},
      {"conv", ScalarType::F16, {{"N", 64}, {"H", 56}, {"W", 56}, {"C", 128}, {"K", 128}, {"R", 3}, {"stride", 2}}},
      {"attention", ScalarType::F16, {{"B", 64}, {"S", 2048}, {"L", 2048}, {"D", 64}, {"E", 64}}},
      {"nested_taps", ScalarType::F16, {{"M", 4096}, {"K", 1024}, {"N", 4096}}},
      {"kept_layer", ScalarType::BF16, {{"M", 4096}, {"K", 1024}, {"N", 4096}}},
      {"grouped", ScalarType::F16, {{"H", 1024}, {"G", 256}, {"L", 256}, {"D", 128}}},
  };
  for (const char* target : {"h100-opencl", "h100-vulkan"}) {
    for (const Case& given : cases) {
      ir::Module module = module_of(given, target);
      const bool has_setup = module.kernels.front().name.find("_maps") != std::string::npos;
      ASSERT_EQ(module.kernels.size(), has_setup ? 2U : 1U) << given << " for " << target;
      EXPECT_FALSE(module.kernels.back().matrices.empty()) << given << " for " << target;
      const std::string text = ir::print(module);
      EXPECT_EQ(ir::print(harness::parse(text)), text);
      // Debian's SPIRV-Tools do not know cooperative matrices; the run on a newer lavapipe validates those.
      const Executable executable = harness::compile(std::move(module), named_target(target));
      if (executable.format == CodeFormat::OpenClC) harness::validate(executable, named_target(target));
    }
  }
}

TEST(ContractionPlan, FewQueriesOverManyKeysAreOneLaunchOnMatrixUnitsAndAtMostAFinish) {
  const Case given = {"grouped", ScalarType::F16, {{"H", 1024}, {"G", 256}, {"L", 2048}, {"D", 128}}};
  const auto launches = [&](const char* target) {
    std::vector<bool> on_units;
    for (const ir::Kernel& kernel : module_of(given, target).kernels) {
      if (kernel.name.find("_maps") == std::string::npos) on_units.push_back(!kernel.matrices.empty());
    }
    return on_units;
  };
  EXPECT_THAT(launches("h100-opencl"), testing::ElementsAre(true));
  // Through Vulkan, teams share the keys, and a second launch merges their results.
  EXPECT_THAT(launches("h100-vulkan"), testing::ElementsAre(true, false));
}

TEST(ContractionPlan, ScalesMasksPicksAndScattersLeaveAProductOnMatrixUnits) {
  const Sizes large = {{"M", 4096}, {"K", 4096}, {"N", 4096}};
  const std::vector<Case> cases = {
      {"scaled_operands", ScalarType::BF16, large},
      {"scaled_terms", ScalarType::BF16, large},
      {"scaled_blocks", ScalarType::BF16, large},
      {"by_label", ScalarType::F32, {{"N", 1 << 20}, {"D", 64}, {"K", 64}}},
      {"experts", ScalarType::BF16, {{"M", 128}, {"K", 2048}, {"N", 1408}, {"E", 64}}},
      {"joined_experts", ScalarType::BF16, {{"M", 4096}, {"K", 2048}, {"N", 1408}, {"E", 64}}},
      {"experts_gradient", ScalarType::BF16, {{"M", 4096}, {"K", 2048}, {"N", 1408}, {"E", 64}}},
      {"scattered", ScalarType::F16, large},
      {"zero_points", ScalarType::F32, large},
      {"toeplitz", ScalarType::F16, {{"M", 256}, {"N", 4096}}},
      {"retention", ScalarType::F16, {{"S", 4096}, {"D", 64}}},
  };
  const auto has_matrices = [](const ir::Kernel& kernel) { return !kernel.matrices.empty(); };
  for (const Case& given : cases)
    EXPECT_TRUE(std::ranges::any_of(module_of(given, "h100-vulkan").kernels, has_matrices)) << given;
}

TEST(ContractionPlan, ManyRowsAreSortedByTheMatrixThatTheyPick) {
  const Case given = {"experts", ScalarType::BF16, {{"M", 4096}, {"K", 2048}, {"N", 1408}, {"E", 64}}};
  EXPECT_LT(scratch_elements(module_of(given, "h100-opencl")), 3 * 4096 * 2 * 1408);
}

TEST(ContractionPlan, StreamsNeverStoreTheSquare) {
  constexpr std::int64_t kSide = 8192;
  const std::vector<Case> cases = {
      {"causal", ScalarType::F16, {{"B", 1}, {"S", kSide}, {"H", 4}, {"D", 64}, {"window", kSide}}},
      {"masked", ScalarType::F32, {{"S", kSide}, {"L", kSide}, {"D", 64}, {"E", 64}}},
      {"zeroed", ScalarType::F16, {{"S", kSide}, {"L", kSide}, {"D", 64}, {"E", 64}}},
      {"log_sum_exp", ScalarType::BF16, {{"M", kSide}, {"N", kSide}, {"D", 256}}},
      {"nearest", ScalarType::F32, {{"N", kSide}, {"K", kSide}, {"D", 256}}},
  };
  for (const char* target : {"h100-opencl", "h100-vulkan", "cpu-opencl", "minimal-vulkan"}) {
    for (const Case& given : cases) {
      const ir::Module module = module_of(given, target);
      EXPECT_LT(scratch_elements(module), kSide * kSide / 8) << given << " for " << target;
      EXPECT_THAT(ir::print(module), testing::HasSubstr("for tile")) << given << " for " << target;
    }
  }
}

TEST(ContractionPlan, GroupedAttentionIsOneStreamWhateverReadsIt) {
  const Case given = {
      "grouped_and_merged", ScalarType::F16, {{"H", 32}, {"G", 8}, {"L", 512}, {"D", 128}, {"N", 4096}}};
  const auto has_matrices = [](const ir::Kernel& kernel) { return !kernel.matrices.empty(); };
  EXPECT_EQ(std::ranges::count_if(module_of(given, "h100-vulkan").kernels, has_matrices), 1);
}

TEST(ContractionPlan, TheGradientOfAttentionIsStreamedOnMatrixUnits) {
  constexpr std::int64_t kSide = 8192;
  const Case given = {
      "attention_gradient", ScalarType::F16, {{"B", 4}, {"S", kSide}, {"L", kSide}, {"D", 64}, {"E", 64}}};
  for (const char* target : {"h100-opencl", "h100-vulkan"})
    EXPECT_LT(scratch_elements(module_of(given, target)), kSide * kSide) << target;
}

TEST(ContractionPlan, SkinnyProductsAreSlicedToFillTheDevice) {
  const ir::Module module = module_of({"matmul", ScalarType::F32, {{"M", 16}, {"K", 65536}, {"N", 64}}}, "h100-vulkan");
  EXPECT_GE(module.plan.variants[0].launches[0].groups[0].evaluate({}), 100);
}

TEST(MatrixStatements, MistakesAreNamed) {
  const std::vector<std::pair<std::string, std::string>> mistakes = {
      {"matrix_fill(a, 0.0)", "matrix_fill takes an accumulator"},
      {"matrix_fill(c, 0)", "takes cells as f32 or i32"},
      {"matrix_load(a, y, 0, 16)", "needs a shared buffer"},
      {"matrix_load(a, tile, 0)", "the count of values in matrix_load must be 2, not 1"},
      {"matrix_multiply(c, b, a)", "takes an accumulator, a left and a right matrix"},
      {"matrix_multiply(c, a, short)", "has shapes that disagree"},
      {"matrix_view(a, tile, 0, 16)", "takes a view"},
      {"matrix_await_copies(local_id.x)", "takes a constant from 0 to 7"},
      {"matrix_load(a, tile, 4, 16)", "needs multiples of 16 bytes"},
      {"matrix_load(a, tile, local_id.x * 8, 16)", "different offsets"},
      {"matrix_multiply(c, a, b)", "matrix 'a' is read before it is set"},
      {"matrix_fill(c, 0.0)", "has no matrix unit for 'c'"},
  };
  for (const auto& mistake : mistakes) {
    const auto attempt = [&] {
      const ir::Module module = harness::parse(R"(lcir 1
        kernel k() -> (y: f32[1]) workgroup(32) groups(1) {
          shared tile: f16[512]
          matrix a: left f16[16, 16] team(32)
          matrix b: right f16[16, 16] team(32)
          matrix short: right f16[8, 16] team(32)
          matrix c: accumulator f32[16, 16] team(32)
          )" + mistake.first + "\n}");
      harness::interpret(module, {});
      harness::compile(module, named_target("portable-vulkan"));
    };
    EXPECT_THAT(attempt, testing::ThrowsMessage<Error>(testing::HasSubstr(mistake.second))) << mistake.first;
  }
}

}  // namespace
}  // namespace lanecast::contraction_tests
