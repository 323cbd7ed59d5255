#pragma once

#include <unistd.h>

namespace lanecast {

/// Closes a file descriptor, unless it has been handed on.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  void disown() { number_ = -1; }

 private:
  int number_;
};

}  // namespace lanecast
