// `lanecast selftest`: runs built-in kernels on a device, and compares them with the reference interpreter.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstring>
#include <random>

#include "command/commands.h"
#include "command/self_test_cases.h"
#include "command/values.h"

namespace lanecast::command {
namespace {

/// Only the generator's own output is used, so that every machine tests the same values.
void write_element(ScalarType type, Filling filling, std::mt19937_64& random, std::byte* to) {
  constexpr double kEdges[] = {0, -0.0, 1, -1, 0.5, 2.5, 49, -49, 1024, HUGE_VAL, -HUGE_VAL, NAN};
  constexpr std::int64_t kIntegerEdges[] = {0,         0,         1,         -1,         7,        INT8_MIN,
                                            INT16_MIN, INT32_MIN, INT32_MAX, 2774991517, INT64_MIN};
  const bool is_ordinary = filling == Filling::Ordinary;
  const std::uint64_t kind = random() % 4;
  std::uint64_t bits = random();
  if (is_float(type) && (is_ordinary || kind < 3)) {
    const double fraction = static_cast<double>(bits >> 11) * 0x1p-52 - 1;
    const double value = is_ordinary || kind == 0 ? fraction
                         : kind == 1              ? fraction * 300
                                                  : kEdges[bits % std::size(kEdges)];
    return convert({ScalarType::F64, {}, &value}, type, to);
  }
  if (is_ordinary) {
    bits %= 100;
  } else if (kind == 0) {
    bits = static_cast<std::uint64_t>(kIntegerEdges[bits % std::size(kIntegerEdges)]);
  }
  if (type == ScalarType::Bool) bits %= 2;
  std::memcpy(to, &bits, size_of(type));
}

/// What went wrong, or nothing.
std::vector<std::string> problems_of(const SelfTestCase& test, const Device& device) {
  const Kernel kernel = compile(test.source, {.device = device});
  std::mt19937_64 random(1);
  std::vector<Argument> inputs;
  for (HostArray layout : kernel.shapes({}).inputs) {
    std::vector<std::byte> bytes(static_cast<std::size_t>(layout.bytes()));
    for (std::size_t at = 0; at < bytes.size(); at += size_of(layout.type))
      write_element(layout.type, test.filling, random, &bytes[at]);
    layout.data = bytes.data();
    inputs.emplace_back(Tensor(device, layout));
  }
  const std::vector<Tensor> outputs = kernel.call(inputs);
  const std::vector<Comparison> comparisons = compare_with_reference(kernel, inputs, outputs);
  std::vector<std::string> problems;
  for (std::size_t i = 0; i < comparisons.size(); ++i) {
    const Comparison& found = comparisons[i];
    const std::string& name = kernel.info().outputs[i].name;
    if (found.compared == 0) problems.push_back(fmt::format("{}: nothing could be compared", name));
    if (found.wrong > 0)
      problems.push_back(
          fmt::format("{}: {} of {} are wrong; {}", name, found.wrong, found.compared, found.first_wrong));
  }
  return problems;
}

}  // namespace

void test_device(const Request& request) {
  const DeviceInfo info = Device(request.device).info();
  if (info.api == "host")
    refuse(ErrorKind::Device, "the host device is what others are tested against; see 'lanecast devices'");
  fmt::print("lanecast  {}\ndevice    {} ({}, {})\ndriver    {}\nhas       {}\n\n", version(), info.name, info.id,
             info.type, info.driver, fmt::join(info.capabilities, ", "));
  const bool has_f64 = std::ranges::find(info.capabilities, "f64") != info.capabilities.end();
  const std::vector<SelfTestCase> cases = self_test_cases(has_f64);
  int failures = 0;
  std::optional<Device> device;
  for (const SelfTestCase& test : cases) {
    // The name goes out first, so that a report names the case even if its driver crashes.
    fmt::print("{:<32}", test.name);
    std::fflush(stdout);
    std::vector<std::string> problems;
    try {
      if (!device) device.emplace(info.id);
      problems = problems_of(test, *device);
    } catch (const Error& error) {
      problems = {error.what()};
      device.reset();  // It may be lost.
    }
    fmt::print("{}\n", problems.empty() ? "ok" : "FAILED");
    for (const std::string& problem : problems) fmt::print("  {}\n", problem);
    failures += problems.empty() ? 0 : 1;
  }
  fmt::print("\n{} of {} passed{}\n", std::ssize(cases) - failures, cases.size(),
             has_f64 ? "" : "; the device has no f64 to test");
  if (failures > 0)
    refuse(ErrorKind::Data, "do not trust {} with the kinds of work that failed, and please report this output",
           info.id);
}

}  // namespace lanecast::command
