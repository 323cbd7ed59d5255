#pragma once

// What `devices` and `bench` print, for people and as JSON.

#include <optional>
#include <string>
#include <vector>

#include "lanecast/lanecast.h"

namespace lanecast::command {

struct Benchmark {
  std::string kernel;
  DeviceInfo device;
  double seconds = 0;
  double compile_seconds = 0;
  Preparation preparation = {};
  std::vector<LaunchTime> launches = {};
  std::vector<KnobInfo> knobs = {};
  std::optional<double> copy_bytes_per_second = {};
  bool checked = false;
  std::optional<Tuning> tuning = {};
  std::vector<Trial> sweep = {};
};

void print_devices(const DeviceList& list);
void print_benchmark(const Benchmark& benchmark);
void print_trial(const Trial& trial, double default_seconds);

/// "tile=64 (32, 64, 128)"
std::string describe_knob(const KnobInfo& knob);

std::string devices_json(const DeviceList& list);
std::string benchmark_json(const Benchmark& benchmark);

}  // namespace lanecast::command
