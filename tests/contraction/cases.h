#pragma once

// The kernels of programs.lc at given sizes, and the ways to run them against the reference.

#include <algorithm>
#include <ostream>
#include <set>
#include <string>
#include <vector>

#include "common/source_tree.h"
#include "schedule/programs.h"
#include "support/named_targets.h"

namespace lanecast::contraction_tests {

using schedule_tests::Sizes;

constexpr ScalarType kF32 = ScalarType::F32;
constexpr ScalarType kF16 = ScalarType::F16;
constexpr ScalarType kBF16 = ScalarType::BF16;

inline Sizes product_sizes(int m, int k, int n) { return {{"M", m}, {"K", k}, {"N", n}}; }

struct Case {
  std::string kernel;
  ScalarType type = ScalarType::F32;
  Sizes sizes = {};
  std::set<std::string> dynamic = {};
};

inline std::ostream& operator<<(std::ostream& out, const Case& given) {
  out << given.kernel << " " << name_of(given.type);
  for (const auto& [name, size] : given.sizes) out << " " << name << (given.dynamic.contains(name) ? "~" : "=") << size;
  return out;
}

inline frontend::Program program_of(const Case& given) {
  Sizes fixed = given.sizes;
  std::erase_if(fixed, [&](const auto& size) { return given.dynamic.contains(size.first); });
  return schedule_tests::program_of(source_text("tests/contraction/programs.lc"), fixed, given.kernel, given.type);
}

/// With one compute unit, small programs get the tiles and the streams that large ones would.
inline Target small(Target target) {
  target.compute_units = 1;
  return target;
}

/// Matrices of 8 × 8, whose cells go through shared memory.
inline Target unknown_layout_target() {
  Target target = named_target("cpu-vulkan");
  target.cpu = false;
  target.matrix_shapes = {{8, 8, 8, ScalarType::F16, ScalarType::F32}};
  return target;
}

/// Runs the schedule's IR, in which the interpreter also finds races and accesses out of range.
inline testing::AssertionResult is_right_when_interpreted(const Case& given, const Target& target,
                                                          const schedule::Choices& choices = {}) {
  const frontend::Program program = program_of(given);
  const ir::Module module = schedule_tests::schedule_on_deep_stack(program, target, {.choices = choices}).module;
  const harness::Inputs inputs = schedule_tests::random_inputs(program, given.sizes);
  return schedule_tests::agrees_with_reference(program, inputs, harness::interpret(module, inputs));
}

inline void expect_every_knob_value_right(const Case& given, const Target& target) {
  for (const schedule::Knob& knob : schedule_tests::schedule_on_deep_stack(program_of(given), target).knobs) {
    for (const std::int64_t value : knob.values) {
      // A knob with a longer name belongs to a nest that prepares or finishes the tiles.
      if (value == knob.chosen || std::ranges::count(knob.name, '.') > 1) continue;
      EXPECT_TRUE(is_right_when_interpreted(given, target, {{knob.name, value}}))
          << given << " for " << target.name << " with " << knob.name << "=" << value;
    }
  }
}

inline std::vector<harness::Bytes> run_on(const std::shared_ptr<runtime::Device>& device,
                                          const frontend::Program& program, const harness::Inputs& inputs,
                                          const schedule::Choices& choices = {}) {
  const Target target = small(device->target());
  ir::Module module = schedule_tests::schedule_on_deep_stack(program, target, {.choices = choices}).module;
  const Executable executable = harness::compile(std::move(module), target);
  harness::validate(executable, target);
  return harness::run(device, executable, inputs);
}

}  // namespace lanecast::contraction_tests
