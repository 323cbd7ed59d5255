#pragma once

// The tuner's winners, on disk.

#include <optional>
#include <string>
#include <string_view>

#include "driver/compiler/pipeline.h"

namespace lanecast::driver {

/// JSON: {"knobs": {NAME: VALUE, ...}, "version": 1}
std::string encode_knobs(const Knobs& knobs);
/// Nothing for text that is damaged, or of a later version.
std::optional<Knobs> decode_knobs(std::string_view text);

/// Results belong to an API and a model of device, and outlast changes of driver and compiler: a schedule ignores
/// knobs that it no longer has. Empty if there is none.
Knobs load_tuning(const Instance& instance, const Device& device);
bool store_tuning(const Instance& instance, const Device& device, const Knobs& knobs);

}  // namespace lanecast::driver
