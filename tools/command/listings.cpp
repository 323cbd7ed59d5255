#include "command/commands.h"
#include "command/reports.h"

namespace lanecast::command {

void list_devices(const Request& request) {
  const DeviceList list = devices(request.device);
  if (request.json) return fmt::print("{}", devices_json(list));
  print_devices(list);
}

void list_targets(const Request& /*request*/) {
  for (const TargetInfo& target : targets()) fmt::print("{:<17}{}\n", target.name, target.description);
}

}  // namespace lanecast::command
