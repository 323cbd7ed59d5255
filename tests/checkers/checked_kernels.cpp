// Runs kernels for test_checkers.py, which reads what Oclgrind and the validation layers say of them.

#include <gtest/gtest.h>

#include "frontend/frontend.h"
#include "golden/samples/samples.h"
#include "support/named_targets.h"

namespace lanecast::samples {
namespace {

/// Oclgrind corrupts the heap if it is called once exit has destroyed its thread-local state, so it is never closed.
class KeepOclgrindOpen : public testing::Environment {
  void SetUp() override {
    static auto* const kept = new std::vector<std::shared_ptr<runtime::Device>>;
    for (const auto& device : harness::devices()) {
      if (device->target().format == CodeFormat::OpenClC) kept->push_back(device);
    }
  }
};

[[maybe_unused]] const auto* const kEnvironment = testing::AddGlobalTestEnvironment(new KeepOclgrindOpen);

void run_golden_cases(CodeFormat format) {
  for (const Sample& sample : golden_cases()) {
    for (const Target& target : sample.runnable_targets()) {
      if (target.format != format) continue;
      EXPECT_TRUE(sample.runs_right(target)) << sample.file.filename() << " for " << target.name;
    }
  }
}

// The portable and minimal targets get a GPU's schedules, and bind buffers by descriptor, which the layers can follow.
void run_every_schedule(CodeFormat format) {
  const frontend::ParsedFile file = frontend::parse({"kernels.lc", read_text(LANECAST_KERNELS)});
  for (const Declaration& kernel : *file.kernels) {
    for (const std::string family : {"portable", "minimal", "cpu"}) {
      const bool dynamic = family == "minimal";
      const Sample sample = {LANECAST_KERNELS, {{"N", 37}, {"D", 133}, {"M", 19}, {"K", 6}}, {}, kernel.name, dynamic};
      EXPECT_TRUE(sample.runs_right(named_target(family, format))) << kernel.name << " for " << family;
    }
  }
}

TEST(OpenCl, GoldenCases) { run_golden_cases(CodeFormat::OpenClC); }
TEST(OpenCl, EverySchedule) { run_every_schedule(CodeFormat::OpenClC); }
TEST(Vulkan, GoldenCases) { run_golden_cases(CodeFormat::SpirV); }
TEST(Vulkan, EverySchedule) { run_every_schedule(CodeFormat::SpirV); }

/// Runs a wrong kernel, to show that Oclgrind is awake.
void plant(const std::string& body) {
  const ir::Module module = harness::parse("lcir 1 kernel planted() -> (y: i32[8]) workgroup(8) {" + body + "}");
  const Executable executable = harness::compile(module, named_target("portable-opencl"));
  for (const auto& device : harness::devices()) {
    if (device->target().format == executable.format) harness::run(device, executable, {});
  }
}

TEST(Planted, Race) { plant("shared t: i32[8]  t[local_id.x] = local_id.x  y[local_id.x] = t[7 - local_id.x]"); }

TEST(Planted, WriteOutOfBounds) { plant("y[local_id.x << 24] = 1"); }

}  // namespace
}  // namespace lanecast::samples
