#include "driver/compiler/tuning_store.h"

#include <nlohmann/json.hpp>

#include "runtime/log.h"
#include "runtime/store/store.h"

namespace lanecast::driver {
namespace {

constexpr int kTuningVersion = 1;

std::string key_of(const Instance& instance, const Device& device) {
  return runtime::digest({"tuning", device.info().api, device.info().name, instance.identity()});
}

}  // namespace

std::string encode_knobs(const Knobs& knobs) {
  return nlohmann::json{{"version", kTuningVersion}, {"knobs", knobs}}.dump();
}

std::optional<Knobs> decode_knobs(std::string_view text) {
  try {
    const nlohmann::json stored = nlohmann::json::parse(text);
    if (stored.at("version") != kTuningVersion) return std::nullopt;
    return stored.at("knobs").get<Knobs>();
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

Knobs load_tuning(const Instance& instance, const Device& device) {
  const std::optional<std::string> stored = runtime::Store::tuning_results()->get(key_of(instance, device));
  if (!stored) return {};
  const std::optional<Knobs> knobs = decode_knobs(*stored);
  if (!knobs) runtime::log(LogLevel::Warning, "a tuning result is from a later version, and is not used");
  return knobs.value_or(Knobs{});
}

bool store_tuning(const Instance& instance, const Device& device, const Knobs& knobs) {
  return runtime::Store::tuning_results()->put(key_of(instance, device), encode_knobs(knobs));
}

}  // namespace lanecast::driver
