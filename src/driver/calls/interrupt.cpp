#include "lanecast/interrupt.h"

#include <utility>

#include "support/platform/deep_stack.h"

namespace lanecast {

InterruptCheck::InterruptCheck(std::function<void()> check)
    : check_(std::move(check)), outer_(exchange_interrupt_check(&check_)) {}

InterruptCheck::~InterruptCheck() { exchange_interrupt_check(outer_); }

}  // namespace lanecast
