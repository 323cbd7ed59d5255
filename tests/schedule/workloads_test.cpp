// Every program of the benchmark gives the reference's values, at round and at odd sizes.

#include "common/source_tree.h"
#include "frontend/frontend.h"
#include "schedule/programs.h"

namespace lanecast::schedule_tests {
namespace {

frontend::ParsedFile read_benchmark(const std::string& name) {
  return frontend::parse({name, source_text("tools/bench/programs/" + name)});
}

/// The more sizes a kernel has, the smaller each is.
Bindings sizes_for(const Declaration& kernel, bool odd) {
  constexpr std::int64_t kSizes[] = {0, 8192, 256, 64, 16, 16};
  Bindings bindings;
  for (std::size_t n = 0; n < kernel.sizes.size(); ++n) {
    const std::int64_t round = kernel.name == "gravity" ? 512 : kSizes[kernel.sizes.size()];
    bindings.sizes.emplace_back(odd ? round - 1 - 2 * static_cast<std::int64_t>(n) : round);
  }
  return bindings;
}

void expect_all_right(const frontend::ParsedFile& file, bool odd) {
  for (int kernel = 0; kernel < std::ssize(*file.kernels); ++kernel) {
    const frontend::Program program = frontend::elaborate(file, kernel, sizes_for((*file.kernels)[kernel], odd));
    for (const auto& device : harness::devices()) {
      const Target& target = device->target();
      const Executable executable = harness::compile(schedule_on_deep_stack(program, target).module, target);
      harness::validate(executable, target);
      EXPECT_TRUE(matches_reference(program, executable, device, {}))
          << program.signature.name << " on " << target.name;
    }
  }
}

TEST(Workloads, RoundSizes) { expect_all_right(read_benchmark("basics.lc"), false); }
TEST(Workloads, OddSizes) { expect_all_right(read_benchmark("basics.lc"), true); }

}  // namespace
}  // namespace lanecast::schedule_tests
