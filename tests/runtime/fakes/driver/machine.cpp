#include "runtime/fakes/driver/machine.h"

namespace lanecast::runtime {

FakeMachine& fake_machine() {
  static FakeMachine machine;
  return machine;
}

}  // namespace lanecast::runtime
