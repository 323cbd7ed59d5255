// No program falls off a cliff: whatever its spelling, its plan does little more than it says, in bounded scratch.
// LANECAST_TEST_THOROUGH=N tries N times as many programs.

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <set>

#include "floor/generators.h"
#include "schedule/explain.h"
#include "support/named_targets.h"
#include "support/platform/deep_stack.h"

namespace lanecast::floor_tests {
namespace {

using schedule_tests::program_of;

constexpr std::int64_t kMostScratch = std::int64_t{3} << 29;
/// Three passes over split operands, and a table that is made again for each way in which it is read.
constexpr double kMostExtraWork = 8;

unsigned seeds(unsigned usual) {
  const char* times = std::getenv("LANECAST_TEST_THOROUGH");
  return usual * (times ? std::max(std::atoi(times), 1) : 1);
}

/// Counts each operation of each statement once for each of the points around it.
double operations_as_written(const frontend::Program& program) {
  const auto points_of = [&](const std::vector<frontend::IndexId>& indices) {
    double points = 1;
    for (const frontend::IndexId index : indices)
      points *= static_cast<double>(*program.indices[index].extent->constant());
    return points;
  };
  // The indices that a node's value depends on.
  std::vector<std::set<frontend::IndexId>> free(program.nodes.size());
  double total = 0;
  for (const frontend::Tensor& tensor : program.tensors) total += points_of(tensor.indices);
  for (std::size_t id = 0; id < free.size(); ++id) {
    const frontend::Node& node = program.nodes[id];
    if (node.op == frontend::Op::Index) free[id] = {node.id};
    for (const frontend::NodeId operand : node.operands) free[id].insert(free[operand].begin(), free[operand].end());
    const bool is_work = node.op != frontend::Op::Read && node.op != frontend::Op::Cast && node.type != ScalarType::I64;
    if (is_work) total += points_of({free[id].begin(), free[id].end()});
    for (const frontend::IndexId bound : node.indices) free[id].erase(bound);
  }
  return total;
}

Explanation explained(const frontend::Program& program, const Target& target, const Sizes& sizes) {
  std::vector<std::optional<std::int64_t>> values;
  for (const std::string& name : program.signature.sizes) values.emplace_back(sizes.at(name));
  Explanation explanation;
  run_on_deep_stack([&] { explanation = schedule::explain(program, target, {}, values); });
  return explanation;
}

std::string summary(const Explanation& explanation) {
  std::string text;
  for (const Explanation::Launch& launch : explanation.launches)
    text += fmt::format("{} {} x{}: {:.3g} operations {}\n", launch.name, launch.kind, launch.slabs,
                        static_cast<double>(launch.operations), launch.note);
  return text;
}

Explanation expect_floor(const std::string& text, ScalarType type, const Sizes& sizes, const Sizes& fixed,
                         const char* target) {
  const Explanation plan = explained(program_of(text, fixed, {}, type), named_target(target), sizes);
  SCOPED_TRACE(fmt::format("for {} with {} static sizes:\n{}{}", target, fixed.size(), text, summary(plan)));
  double operations = 0;
  for (const Explanation::Launch& launch : plan.launches) {
    operations += static_cast<double>(launch.operations);
    EXPECT_EQ(launch.note.find("without tiles"), std::string::npos);
  }
  EXPECT_LE(operations, kMostExtraWork * operations_as_written(program_of(text, sizes, {}, type)));
  EXPECT_LE(plan.scratch_bytes, kMostScratch);
  return plan;
}

/// Small programs get the tiles, the streams and the slabs that large ones would.
Target shrunk(Target target, std::int64_t buffer_bytes) {
  target.compute_units = 1;
  target.max_buffer_bytes = buffer_bytes;
  return target;
}

void expect_right(const std::string& text, ScalarType type, const Sizes& sizes, const Sizes& fixed,
                  const Target& target) {
  const frontend::Program program = program_of(text, fixed, {}, type);
  const ir::Module module = schedule_tests::schedule_on_deep_stack(program, target).module;
  const harness::Inputs inputs = schedule_tests::random_inputs(program, sizes);
  EXPECT_TRUE(schedule_tests::agrees_with_reference(program, inputs, harness::interpret(module, inputs)))
      << "for " << target.name << " with " << fixed.size() << " static sizes:\n"
      << text;
}

const char* h100(unsigned seed) { return seed % 2 == 0 ? "h100-opencl" : "h100-vulkan"; }

TEST(Floor, SpellingsOfTheSameMathsTakeAboutTheSameTime) {
  for (const Family& family : families()) {
    for (const char* target : {"h100-opencl", "h100-vulkan"}) {
      std::map<double, std::string> by_time;
      for (unsigned seed = 0; seed < seeds(40); ++seed) {
        Dice dice(seed);
        const std::string text = family.spell(dice);
        const Explanation plan = expect_floor(text, ScalarType::F16, family.large, family.large, target);
        by_time[plan.seconds] = text + summary(plan);
        for (const Explanation::Launch& launch : plan.launches) EXPECT_EQ(launch.matrix_passes.value_or(1), 1) << text;
      }
      EXPECT_LE(by_time.rbegin()->first, 1.5 * by_time.begin()->first) << target << ":\n" << by_time.rbegin()->second;
    }
  }
}

TEST(Floor, SpellingsKeepTheirFloorWithDynamicSizes) {
  for (const Family& family : families()) {
    for (unsigned seed = 0; seed < seeds(6); ++seed) {
      Dice dice(seed);
      expect_floor(family.spell(dice), ScalarType::F16, family.large, {}, h100(seed));
    }
  }
}

TEST(Floor, GradientsDoLittleMoreThanTheirPrograms) {
  const Sizes sizes = {{"N", 1 << 20}, {"F", 64}};
  for (const std::string forward : {
           "y[i < N] = rsqrt(sum[k < F]((x[i + k] ?\? 0) * (x[i + k] ?\? 0)))",
           "y[i < N] = max[k < F](x[i + k] ?\? 0)",
           "y[i < N] = sum[f, g < f](x[at[i, f]] * x[at[i, g]])",
       }) {
    const auto operations = [&](const std::string& end) {
      const std::string text = "kernel k(x: f32[N], at: i32[N, F]) -> (z: f32[N]) {" + forward + ";" + end + "}";
      double total = 0;
      for (const auto& launch : explained(program_of(text, sizes), named_target(h100(0)), sizes).launches)
        total += static_cast<double>(launch.operations);
      return total;
    };
    EXPECT_LE(operations("z = grad(sum[i](y[i] * y[i]), x)"), 2 * kMostExtraWork * operations("z[i] = y[i]"))
        << forward;
  }
}

Explanation explained_body(const std::string& body) {
  const Sizes sizes = {{"N", 4096}};
  const std::string text = "kernel k(x: f32[N, N], n: i32[N]) -> (y: f32[N, N]) {" + body + "}";
  return explained(program_of(text, sizes), named_target(h100(0)), sizes);
}

TEST(Floor, NeitherAGuardNorAVaryingExtentRepeatsAReduction) {
  const std::vector<std::pair<std::string, double>> bodies = {
      {"y[i, j] = where(j < n[i], sum[k](x[i, n[k]]), 0)", 0x1p24},
      {"y[i, d] = sum[j < i + 1](tanh(sum[c](x[i, c] * x[j, c])) * x[j, d])", 0x1p38},
  };
  for (const auto& [body, needed] : bodies) {
    const Explanation plan = explained_body(body);
    double total = 0;
    for (const auto& launch : plan.launches) total += static_cast<double>(launch.operations);
    EXPECT_LE(total, 2 * kMostExtraWork * needed) << body << summary(plan);
  }
}

TEST(Floor, OnlyTheWantedPartOfAProductIsMade) {
  const Explanation plan =
      explained_body("z[i, j] = sum[k](x[i, k] * x[j, k]); w[i < 256, j] = z[n[i], j]; y[i, j] = w[i % 256, j]");
  ASSERT_EQ(plan.launches.front().kind, "product") << summary(plan);
  EXPECT_LE(plan.launches.front().operations, std::int64_t{1} << 34) << summary(plan);
}

TEST(Floor, FewLongRowsFillTheDevice) {
  const Sizes sizes = {{"N", 1 << 22}};
  for (const std::string body : {
           "y[c < 4] = sum[k < at[c + 1] - at[c]](v[at[c] + k])",
           "y[c < 4] = sum[k < at[0]](sum[i](x[i, k])) * c",
           "y[c < 4] = sum[i](v[i]) / sum[k](at[k] + c)",
           "y[c] = argmax[i](x[i, c])",
           "t[a, b] = argmax[i](x[i, a] + x[i, b]); y[c < 4] = sum[a](t[a, c])",
           "y[c < 4] = loop[k < 20](m = 0.0) { m' = mean[i](tanh(x[i, c] - m)) }",
       }) {
    const std::string text =
        "kernel k(x: f32[N, 8], v: f32[N], at: i32[40]) -> (z: f32[4]) {" + body + "; z[c < 4] = y[c] }";
    const Explanation plan = explained(program_of(text, sizes), named_target(h100(0)), sizes);
    for (const auto& launch : plan.launches)
      EXPECT_LE(launch.bytes / (launch.workgroups * launch.threads), 1 << 13) << body << summary(plan);
  }
}

TEST(Floor, AMatrixOfIndicesIsAnOperandOfTiles) {
  const char* text = "kernel k(x: f32[B, N]) -> (y: f32[B, N]) { y[b, k] = sum[n](x[b, n] * cos(0.1 * (k * n % N))) }";
  const Sizes sizes = {{"B", 256}, {"N", 4096}};
  const Explanation plan = expect_floor(text, ScalarType::F32, sizes, sizes, h100(0));
  EXPECT_EQ(std::ranges::count(plan.launches, "product", &Explanation::Launch::kind), 1) << summary(plan);
  const Sizes small = {{"B", 19}, {"N", 37}};
  expect_right(text, ScalarType::F32, small, small, shrunk(named_target(h100(1)), 1 << 20));
}

TEST(Floor, SpellingsAreRight) {
  for (const Family& family : families()) {
    for (unsigned seed = 0; seed < seeds(8); ++seed) {
      Dice dice(seed);
      expect_right(family.spell(dice), ScalarType::F16, family.small, family.small,
                   shrunk(named_target(h100(seed)), 1 << 20));
    }
  }
}

TEST(Floor, RandomChainsDoLittleMoreThanTheySayInBoundedScratch) {
  const Sizes sizes = {{"N", 65536}, {"M", 40000}, {"D", 128}, {"E", 512}};
  for (unsigned seed = 0; seed < seeds(200); ++seed) {
    Dice dice(seed);
    const Sizes fixed = seed % 5 == 0 ? Sizes{{"D", 128}} : sizes;
    expect_floor(random_chain(dice), seed % 3 == 0 ? ScalarType::F32 : ScalarType::F16, sizes, fixed, h100(seed));
  }
}

// No buffer holds a table of 75 × 66, so each is streamed or made in slabs.
TEST(Floor, RandomChainsAreRight) {
  const Sizes sizes = {{"N", 75}, {"M", 66}, {"D", 8}, {"E", 12}};
  for (unsigned seed = 0; seed < seeds(40); ++seed) {
    Dice dice(seed);
    const Sizes fixed = seed % 5 == 0 ? Sizes{{"D", 8}} : sizes;
    expect_right(random_chain(dice), seed % 3 == 0 ? ScalarType::F32 : ScalarType::F16, sizes, fixed,
                 shrunk(named_target(seed % 4 == 3 ? "cpu-opencl" : h100(seed)), 16384));
  }
}

}  // namespace
}  // namespace lanecast::floor_tests
