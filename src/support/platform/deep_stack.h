#pragma once

#include <functional>

namespace lanecast {

/// Runs `work` on a stack deep enough to recurse once for each of the language's million operations, and
/// rethrows what it throws. The stack is only reserved, so shallow work pays little. Calls may nest.
void run_on_deep_stack(const std::function<void()>& work);

}  // namespace lanecast
