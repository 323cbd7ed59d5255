#include "lanecast/device.h"

#include "driver/calls/handles.h"
#include "runtime/select/discovery.h"
#include "runtime/select/ranking.h"
#include "support/fail.h"
#include "support/platform/memory.h"
#include "support/platform/process.h"

namespace lanecast {
namespace {

DeviceInfo describe(const runtime::DeviceRecord& record) {
  DeviceInfo info;
  info.id = record.id();
  info.api = runtime::name_of(record.api);
  info.type = runtime::name_of(record.type);
  info.name = record.name;
  info.driver = record.driver;
  info.uuid = record.uuid;
  info.pci = record.pci;
  info.card = record.card;
  info.usable = record.left_out.empty();
  info.reason = record.left_out;
  if (record.api == runtime::Api::Host) {
    info.memory_bytes = info.max_tensor_bytes = physical_memory_bytes();
    return info;
  }
  info.memory_bytes = record.memory_bytes;
  info.max_tensor_bytes = record.target.max_buffer_bytes;
  if (info.usable) info.capabilities = runtime::capabilities(record.target);
  for (const runtime::QueueFamily& family : record.queue_families) {
    const bool used = record.queue_family == static_cast<int>(info.queue_families.size());
    info.queue_families.push_back({family.queues, family.graphics, family.compute, family.transfer, used});
  }
  return info;
}

runtime::Scorer on_records(const DeviceScorer& scorer) {
  if (!scorer) return {};
  return [&scorer](const runtime::DeviceRecord& record) { return scorer(describe(record)); };
}

Device open_chosen(std::string_view selector, const DeviceScorer& scorer) {
  const runtime::Choice choice = runtime::choose_device(selector, on_records(scorer));
  return detail::open_device(choice.device, choice.reason);
}

}  // namespace

Device detail::open_device(const runtime::DeviceRecord& record, std::string reason) {
  auto state = std::make_shared<DeviceState>();
  state->info = describe(record);
  state->info.selected = true;
  state->info.reason = std::move(reason);
  if (record.api != runtime::Api::Host) state->opened = runtime::Device::open(record);
  return Access::make<Device>(std::move(state));
}

Device detail::adopt_device(const runtime::DeviceRecord& record) {
  check_not_forked();
  auto state = std::make_shared<DeviceState>(DeviceState{describe(record), std::make_shared<runtime::Device>(record)});
  state->info.selected = true;
  state->info.reason = "it is the application's own";
  return Access::make<Device>(std::move(state));
}

runtime::Device& detail::opened_for(const Device& device, runtime::Api api) {
  if (!opened(device) || opened(device)->record().api != api) {
    fail(ErrorKind::Usage, "this takes a device of {}, not {}", runtime::name_of(api), device.info().id);
  }
  return *opened(device);
}

bool Event::ready() const { return !state_->event || state_->event->is_ready(); }

void Event::wait() const {
  if (state_->event) state_->event->wait();
}

DeviceList devices(std::string_view selector, const DeviceScorer& scorer) {
  const runtime::Survey survey = runtime::survey_devices();
  const runtime::Choice choice = runtime::choose_device(survey, selector, on_records(scorer));
  DeviceList list{.devices = {}, .notes = survey.notes};
  const runtime::DeviceRecord* above = nullptr;
  for (const runtime::DeviceRecord& record : survey.devices) {
    DeviceInfo& info = list.devices.emplace_back(describe(record));
    if (!info.usable) continue;
    info.selected = info.id == choice.device.id();
    if (info.selected) {
      info.reason = choice.reason;
    } else if (above != nullptr) {
      info.reason = fmt::format("after {}: {}", above->id(), runtime::why_ranked_above(*above, record));
    } else {
      info.reason = "it ranks first, but another was asked for";
    }
    above = &record;
  }
  return list;
}

Device::Device(std::string_view selector, const DeviceScorer& scorer) : Device(open_chosen(selector, scorer)) {}

const DeviceInfo& Device::info() const { return state_->info; }

void Device::wait() const {
  if (state_->opened) state_->opened->wait();
}

Event Device::record() const { return detail::make_event(state_->opened ? state_->opened->record_event() : nullptr); }

bool Device::operator==(const Device& other) const { return state_->opened == other.state_->opened; }

std::string_view version() { return LANECAST_VERSION; }

}  // namespace lanecast
