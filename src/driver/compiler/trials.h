#pragma once

// Running one call under many sets of knobs.

#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "driver/compiler/pipeline.h"

namespace lanecast::driver {

/// The kernel under some knobs, compiled and ready to run unless `trial` has a problem.
struct Candidate {
  Trial trial;
  std::optional<Kernel> kernel = {};
};

class TestBench {
 public:
  /// Runs nothing yet.
  TestBench(const Kernel& kernel, Arguments inputs);

  const Device& device() const { return device_; }
  const Instance& instance() const { return *instance_; }
  Arguments inputs() const { return inputs_; }
  Tensors expected() const { return expected_; }

  /// What the schedule chooses, and offers, when asked for `knobs`.
  std::vector<schedule::Knob> offered(const Knobs& knobs) const;

  /// Compiles on every core.
  std::vector<Candidate> compile(std::span<const Knobs> all) const;

  /// Takes the outputs of `kernel` as the right ones.
  void expect_outputs_of(const Kernel& kernel);

  /// Checks and times a candidate. One that is clearly slower than `seconds_to_beat` is timed only roughly.
  Trial measure(const Candidate& candidate, double seconds_to_beat = std::numeric_limits<double>::infinity()) const;

 private:
  Candidate compile_one(const Knobs& knobs) const;
  void spoil_outputs() const;
  std::string find_difference() const;

  Kernel kernel_;
  Device device_;
  std::shared_ptr<const Instance> instance_;
  std::vector<Argument> inputs_;
  std::vector<Tensor> expected_;
  std::vector<Tensor> outputs_;

  /// Outputs are large, so they are spoilt and compared where they are: one kernel for floats, one for the rest.
  struct Checker {
    Kernel spoil;
    Kernel count_differences;
  };
  std::vector<Checker> checkers_;  ///< For each output.
};

int compile_threads();

}  // namespace lanecast::driver
