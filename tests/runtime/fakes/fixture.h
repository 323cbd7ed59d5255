#pragma once

#include <string>
#include <vector>

#include "common/environment.h"
#include "common/errors.h"
#include "runtime/fakes/driver/machine.h"
#include "runtime/log.h"
#include "runtime/select/discovery.h"

namespace lanecast::runtime {

/// An empty fake machine behind the real loaders, whose own sorting is off.
class WithFakeDrivers : public testing::Test {
 protected:
  WithFakeDrivers() {
    machine_ = {};
    set_log_callback([this](LogLevel level, std::string_view message) {
      if (level == LogLevel::Warning) warnings_.emplace_back(message);
    });
  }
  ~WithFakeDrivers() override { set_log_callback({}); }

  FakeMachine& machine_ = fake_machine();
  std::vector<std::string> warnings_;
  ScratchFolder cache_;

 private:
  ScopedVariable variables_[9] = {{"VK_DRIVER_FILES", LANECAST_FAKES_DIR "/fake.json"},
                                  {"OCL_ICD_VENDORS", LANECAST_FAKES_DIR "/vendors"},
                                  {"VK_LOADER_DISABLE_SELECT", "1"},
                                  {"NODEVICE_SELECT", "1"},
                                  {"OCL_ICD_PLATFORM_SORT", "none"},
                                  {"VK_INSTANCE_LAYERS", nullptr},
                                  {"LANECAST_DEVICE", nullptr},
                                  {"LANECAST_VK_QUEUE_PRIORITY", nullptr},
                                  {"LANECAST_VK_GLOBAL_PRIORITY", nullptr}};
};

}  // namespace lanecast::runtime
