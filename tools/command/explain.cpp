#include "command/bindings.h"

namespace lanecast::command {

void explain_kernel(const Request& request) {
  if (request.targets.size() + (request.device.empty() ? 0 : 1) > 1) {
    refuse(ErrorKind::Usage, "explain takes one --target or one -d");
  }
  const BoundKernel bound = bind_chosen_kernel(request, load_file(request.file));
  const Explanation explanation =
      explain(bound.kernel, bound.arguments, request.targets.empty() ? "" : request.targets[0]);
  fmt::print("{}", request.json ? to_json(explanation) + "\n" : to_string(explanation));
}

}  // namespace lanecast::command
