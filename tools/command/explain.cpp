#include "command/bindings.h"

namespace lanecast::command {

void explain_kernel(const Request& request) {
  if (request.targets.size() + (request.device.empty() ? 0 : 1) > 1) {
    refuse(ErrorKind::Usage, "explain takes one --target or one -d");
  }
  const Program program = load_file(request.file);
  const KernelInfo info = chosen_kernel(request, program);
  check_names(request, {info});
  KernelBindings bound = read_bindings(request, info);
  if (!request.device.empty()) bound.options.device = Device(request.device);
  const Explanation explanation = explain(program.kernel(info.name, bound.options), bound.arguments(),
                                          request.targets.empty() ? "" : request.targets[0]);
  fmt::print("{}", request.json ? to_json(explanation) + "\n" : to_string(explanation));
}

}  // namespace lanecast::command
