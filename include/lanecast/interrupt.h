#pragma once

#include <functional>

#include "lanecast/export.h"

namespace lanecast {

/// While it lives, this thread's calls on the `host` device run `check` on this thread, about every 20 ms. If that
/// throws, the call stops and throws the same. Drivers cannot cancel their work, so other devices never run it.
class LANECAST_API InterruptCheck {
 public:
  explicit InterruptCheck(std::function<void()> check);
  ~InterruptCheck();
  InterruptCheck(const InterruptCheck&) = delete;
  InterruptCheck& operator=(const InterruptCheck&) = delete;

 private:
  std::function<void()> check_;
  const std::function<void()>* outer_;
};

}  // namespace lanecast
