#include "command/reports.h"

#include <fmt/core.h>

#include <algorithm>

#include "command/values.h"

namespace lanecast::command {
namespace {

void print_field(std::string_view name, const std::string& value) {
  if (!value.empty()) fmt::print("     {:<10}{}\n", name, value);
}

std::string describe_queues(const DeviceInfo& device) {
  std::vector<std::string> families;
  for (const QueueFamilyInfo& family : device.queue_families) {
    std::vector<std::string> kinds;
    if (family.graphics) kinds.emplace_back("graphics");
    if (family.compute) kinds.emplace_back("compute");
    if (family.transfer) kinds.emplace_back("transfer");
    families.push_back(fmt::format("family {}: {} x {}{}", families.size(), family.queues,
                                   kinds.empty() ? "other" : join(kinds, "+"), family.used ? " (used)" : ""));
  }
  return join(families, "; ");
}

std::string same_card(const DeviceInfo& device, const DeviceList& list) {
  std::vector<std::string> others;
  for (const DeviceInfo& other : list.devices) {
    if (&other != &device && other.usable && other.card == device.card) others.push_back(other.id);
  }
  return join(others);
}

std::string describe_knobs(const Knobs& knobs) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : knobs) parts.push_back(fmt::format("{}={}", name, value));
  return join(parts, " ");
}

void print_launches(const Benchmark& benchmark) {
  std::size_t width = std::string_view("launch").size();
  for (const LaunchTime& launch : benchmark.launches) width = std::max(width, launch.name.size());
  const std::optional<double> copy = benchmark.copy_bytes_per_second;
  fmt::print("\n  {:<{}} {:>12} {:>9} {:>8} {:>9}\n", "launch", width, "time", "GB/s", "of copy", "GFLOP/s");
  for (const LaunchTime& launch : benchmark.launches) {
    const auto rate = [&](std::int64_t amount) { return static_cast<double>(amount) / std::max(launch.seconds, 1e-9); };
    const std::string share = copy ? fmt::format("{:.0f}%", 100 * rate(launch.bytes) / *copy) : "-";
    fmt::print("  {:<{}} {:>12} {:>9.1f} {:>8} {:>9.1f}\n", launch.name, width, format_seconds(launch.seconds),
               rate(launch.bytes) / 1e9, share, rate(launch.operations) / 1e9);
  }
  if (copy) fmt::print("  {:<{}} {:>12} {:>9.1f}\n", "copy", width, "", *copy / 1e9);
}

}  // namespace

void print_devices(const DeviceList& list) {
  int rank = 0;
  for (const DeviceInfo& device : list.devices) {
    fmt::print("{}{:>2}  {:<10}{:<12}{}\n", device.selected ? '*' : ' ', device.usable ? std::to_string(++rank) : "-",
               device.id, device.type, device.name);
    print_field(!device.usable ? "left out" : device.selected ? "selected" : "rank", device.reason);
    print_field("driver", device.driver);
    if (!device.usable) continue;
    print_field("memory", fmt::format("{}, and {} in one tensor", format_bytes(device.memory_bytes),
                                      format_bytes(device.max_tensor_bytes)));
    print_field("has", join(device.capabilities));
    print_field("queues", describe_queues(device));
    print_field("uuid", device.uuid);
    print_field("pci", device.pci);
    print_field("also is", same_card(device, list));
  }
  for (const std::string& note : list.notes) fmt::print("note: {}\n", note);
}

std::string describe_knob(const KnobInfo& knob) {
  std::vector<std::string> values;
  for (const std::int64_t value : knob.values) values.push_back(std::to_string(value));
  return fmt::format("{}={} ({})", knob.name, knob.chosen, join(values));
}

void print_benchmark(const Benchmark& benchmark) {
  fmt::print("{} on {} ({}): {} a call\n", benchmark.kernel, benchmark.device.id, benchmark.device.name,
             format_seconds(benchmark.seconds));
  if (benchmark.device.api == "host") return;
  fmt::print("compiled in {}, and by the driver in {}\n", format_seconds(benchmark.compile_seconds),
             format_seconds(benchmark.preparation.driver_seconds));
  if (const auto& tuning = benchmark.tuning) {
    fmt::print("tuned in {} trials from {} to {}{}\n", tuning->trials, format_seconds(tuning->default_seconds),
               format_seconds(tuning->best.seconds), tuning->stored ? "" : ", but the result could not be stored");
  }
  for (const KnobInfo& knob : benchmark.knobs) fmt::print("knob {}\n", describe_knob(knob));
  print_launches(benchmark);
}

void print_trial(const Trial& trial, double default_seconds) {
  const std::string time = trial.seconds == 0 ? "-" : format_seconds(trial.seconds);
  const std::string speed = trial.seconds == 0 ? "-" : fmt::format("{:.2f}x", default_seconds / trial.seconds);
  const std::string problem = trial.problem.substr(0, trial.problem.find('\n'));
  fmt::print("{:>12} {:>7}  {}{}\n", time, speed, describe_knobs(trial.knobs),
             problem.empty() ? "" : "  FAILED: " + problem);
  std::fflush(stdout);
}

}  // namespace lanecast::command
