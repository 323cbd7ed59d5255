// Runs kernels for test_checkers.py, which reads what Oclgrind and the validation layers say of them.

#include <gtest/gtest.h>

#include "frontend/frontend.h"
#include "golden/samples/samples.h"
#include "support/named_targets.h"

namespace lanecast::samples {
namespace {

TEST(Generated, FromKernelIr) {
  for (const Sample& sample : golden_cases()) {
    for (const std::string& name : sample.targets) {
      if (name.starts_with("h100")) continue;
      EXPECT_TRUE(sample.runs_right(named_target(name))) << sample.file.filename() << " for " << name;
    }
  }
}

// The portable and minimal targets get a GPU's schedules, and bind buffers by descriptor, which the layers can follow.
TEST(Generated, ByEverySchedule) {
  const frontend::ParsedFile file = frontend::parse({"kernels.lc", read_text(LANECAST_KERNELS)});
  for (const Declaration& kernel : *file.kernels) {
    for (const std::string family : {"portable", "minimal", "cpu"}) {
      const bool dynamic = family == "minimal";
      const Sample sample = {LANECAST_KERNELS, {{"N", 37}, {"D", 133}, {"K", 16}}, {}, kernel.name, dynamic};
      for (const CodeFormat format : {CodeFormat::OpenClC, CodeFormat::SpirV}) {
        const Target target = named_target(family, format);
        EXPECT_TRUE(sample.runs_right(target)) << kernel.name << " for " << target.name;
      }
    }
  }
}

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
