// Random kernels give the interpreter's results. FIRST_SEED and SEED_COUNT choose the cases; STOP_SECONDS bounds the
// whole run, and SHRINK_SECONDS the work on a failure. campaign.sh runs many processes.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>

#include "ir/passes/passes.h"
#include "ir/text.h"
#include "ir/verify.h"
#include "lanecast/error.h"
#include "random_kernels/kernels.h"
#include "support/driver_faults.h"
#include "support/named_targets.h"

namespace lanecast::test {
namespace {

int setting(const char* name, int otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::atoi(text) : otherwise;
}

using Outputs = std::vector<harness::Bytes>;

struct Runner {
  Target target;
  std::shared_ptr<runtime::Device> device;  ///< Null stands for the interpreter, on the legal form.

  Outputs run(ir::Module module, const harness::Inputs& inputs) const {
    if (device) return harness::run(device, harness::compile(std::move(module), target), inputs);
    ir::legalise(module, target);
    ir::verify_legal(module, target);
    return harness::interpret(module, inputs);
  }
};

/// Empty if the runner gives the expected results.
std::string difference(const Case& data, const ir::Module& module, const Outputs& expected, const Runner& runner) {
  try {
    const auto same = harness::same_outputs(module.plan.signature, expected, runner.run(module, data.inputs));
    return same ? "" : fmt::format("differs: {}", same.message());
  } catch (const Error& error) {
    return fmt::format("throws: {}", error.what());
  }
}

std::string shrunk_report(const Case& data, const Runner& runner, std::string fault) {
  const auto fails_alike = [&](const ir::Module& module) {
    try {
      const std::string found = difference(data, module, harness::interpret(module, data.inputs), runner);
      if (found.empty() || found[0] != fault[0]) return false;
      fault = found;
      return true;
    } catch (const Error&) {
      return false;  // The smaller kernel is itself at fault.
    }
  };
  const ir::Module smallest = shrink(data.module, fails_alike, setting("SHRINK_SECONDS", 60));
  return fault + "\n" + ir::print(smallest);
}

/// Of four seeds, one is for the minimal targets, and one takes a CPU for a GPU, half the time NVIDIA's.
void compare(const std::vector<Runner>& runners, int default_count) {
  const int first = setting("FIRST_SEED", 0);
  const int count = setting("SEED_COUNT", default_count);
  const auto stop = std::chrono::steady_clock::now() + std::chrono::seconds(setting("STOP_SECONDS", 86400));
  int failures = 0;
  int seed = first;
  for (; seed < first + count && failures < 5 && std::chrono::steady_clock::now() < stop; ++seed) {
    const bool minimal = seed % 4 == 3;
    const Case data = random_case(seed, minimal);
    ASSERT_NO_THROW(ir::verify(data.module)) << "seed " << seed;
    const Outputs expected = harness::interpret(data.module, data.inputs);
    for (const Runner& each : runners) {
      Runner runner = {minimal ? named_target("minimal", each.target.format) : each.target, each.device};
      if (seed % 4 == 2) runner.target.cpu = false;
      // The minimal variant of a bundle avoids NVIDIA's faults too.
      runner.target.faults.add(each.target.faults);
      if (seed % 8 == 2) runner.target.faults.add(nvidia_faults(each.target.format));
      // A driver's compiler may take the process down with it.
      if (runner.device) fmt::print(stderr, "trying seed {} under {}\n", seed, api_name(runner.target.format));
      const std::string fault = difference(data, data.module, expected, runner);
      if (fault.empty()) continue;
      ADD_FAILURE() << "seed " << seed << " for " << runner.target.name << " under " << api_name(runner.target.format)
                    << " " << shrunk_report(data, runner, fault);
      ++failures;
      break;
    }
  }
  fmt::print("seeds {} to {} on {} targets: {} failed\n", first, seed - 1, runners.size(), failures);
}

TEST(RandomKernels, InTheLegalForm) {
  std::vector<Runner> runners;
  for (const char* name : {"cpu-opencl", "h100-vulkan"}) runners.push_back({named_target(name), nullptr});
  compare(runners, 200);
}

TEST(RandomKernels, OnDevices) {
  std::vector<Runner> runners;
  for (const auto& device : harness::devices()) runners.push_back({device->target(), device});
  compare(runners, 20);
}

TEST(RandomKernels, ShrinkKeepsTheStoreThatALoadNeeds) {
  const ir::Module module = harness::parse(R"(lcir 1
    kernel k(x: f32[8]) -> (y: f32[8]) workgroup(8) groups(1) {
      shared tile: f32[8]
      tile[local_id.x] = x[local_id.x] * 2.0
      barrier()
      y[local_id.x] = tile[local_id.x]
    })");
  const auto reads_tile = [](const ir::Module& candidate) {
    return ir::print(candidate).find("= tile[") != std::string::npos;
  };
  const std::string smallest = ir::print(shrink(module, reads_tile, 60));
  EXPECT_NE(smallest.find("\n  tile["), std::string::npos) << smallest;
  EXPECT_EQ(smallest.find("2.0"), std::string::npos) << smallest;
}

TEST(RandomKernels, ShrinkToTheFault) {
  const auto has_min = [](const ir::Module& module) {
    bool found = false;
    ir::for_each_node(module.kernels[0].body, [&](ir::Expr node) { found = found || node->op == ir::Op::Min; });
    return found;
  };
  int seed = 0;
  while (!has_min(random_case(seed, false).module)) ++seed;
  const ir::Module smallest = shrink(random_case(seed, false).module, has_min, 60);
  int nodes = 0;
  ir::for_each_node(smallest.kernels[0].body, [&](ir::Expr) { ++nodes; });
  EXPECT_TRUE(has_min(smallest));
  EXPECT_LE(nodes, 16) << ir::print(smallest);
}

}  // namespace
}  // namespace lanecast::test
