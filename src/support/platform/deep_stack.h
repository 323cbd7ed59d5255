#pragma once

#include <functional>

namespace lanecast {

/// Runs `work` on a stack deep enough to recurse once for each of the language's million operations, and
/// rethrows what it throws. The stack is only reserved, so shallow work pays little. Calls may nest.
void run_on_deep_stack(const std::function<void()>& work);

/// Sets this thread's check, which may be null, and gives the one before.
const std::function<void()>* exchange_interrupt_check(const std::function<void()>* check);

/// As `run_on_deep_stack`, while this thread calls its check from time to time. If that throws,
/// `throw_if_interrupted` ends the work, and the check's exception is rethrown.
void run_interruptibly(const std::function<void()>& work);

/// For the long loops of interpreters. It costs two loads.
void throw_if_interrupted();

}  // namespace lanecast
