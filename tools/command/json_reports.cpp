#include <nlohmann/json.hpp>

#include "command/reports.h"

namespace lanecast::command {
namespace {

using Json = nlohmann::ordered_json;

std::string dump(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"; }

Json describe(const DeviceInfo& device) {
  Json families = Json::array();
  for (const QueueFamilyInfo& family : device.queue_families) {
    families.push_back({{"queues", family.queues},
                        {"graphics", family.graphics},
                        {"compute", family.compute},
                        {"transfer", family.transfer},
                        {"used", family.used}});
  }
  return {{"id", device.id},
          {"api", device.api},
          {"type", device.type},
          {"name", device.name},
          {"uuid", device.uuid},
          {"selected", device.selected},
          {"reason", device.reason},
          {"driver", device.driver},
          {"pci", device.pci},
          {"card", device.card},
          {"memory_bytes", device.memory_bytes},
          {"max_tensor_bytes", device.max_tensor_bytes},
          {"capabilities", device.capabilities},
          {"queue_families", families}};
}

Json describe(const Trial& trial) {
  return {{"knobs", trial.knobs}, {"seconds", trial.seconds}, {"problem", trial.problem}};
}

}  // namespace

std::string devices_json(const DeviceList& list) {
  Json devices = Json::array();
  for (const DeviceInfo& device : list.devices) {
    if (device.usable) devices.push_back(describe(device));
  }
  return dump(devices);
}

std::string benchmark_json(const Benchmark& benchmark) {
  Json json = {{"kernel", benchmark.kernel},
               {"device", benchmark.device.id},
               {"device_name", benchmark.device.name},
               {"seconds", benchmark.seconds},
               {"launches", benchmark.preparation.launches},
               {"compile_seconds", benchmark.compile_seconds},
               {"driver_seconds", benchmark.preparation.driver_seconds},
               {"checked", benchmark.checked},
               {"launch_times", Json::array()},
               {"knobs", Json::object()}};
  for (const LaunchTime& launch : benchmark.launches) {
    json["launch_times"].push_back({{"name", launch.name},
                                    {"seconds", launch.seconds},
                                    {"bytes", launch.bytes},
                                    {"operations", launch.operations}});
  }
  for (const KnobInfo& knob : benchmark.knobs) json["knobs"][knob.name] = knob.chosen;
  if (benchmark.copy_bytes_per_second) json["copy_bytes_per_second"] = *benchmark.copy_bytes_per_second;
  if (const auto& tuning = benchmark.tuning) {
    json["tuning"] = {{"trials", tuning->trials},
                      {"default_seconds", tuning->default_seconds},
                      {"best", describe(tuning->best)},
                      {"stored", tuning->stored}};
  }
  for (const Trial& trial : benchmark.sweep) json["sweep"].push_back(describe(trial));
  return dump(json);
}

}  // namespace lanecast::command
