#include "runtime/select/discovery.h"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <utility>

#include "runtime/backend.h"
#include "runtime/log.h"
#include "runtime/select/ranking.h"
#include "runtime/select/selector.h"
#include "support/fail.h"
#include "support/platform/process.h"

namespace lanecast::runtime {
namespace {

using Candidates = std::vector<const DeviceRecord*>;

struct Request {
  std::string origin;
  std::string text;
  std::vector<SelectorTerm> terms;
};

Request read_request(std::string_view selector) {
  Request request{"the device selector", std::string(selector), {}};
  request.terms = parse_selector(request.text, request.origin);
  if (request.terms.empty()) {
    request.origin = "LANECAST_DEVICE";
    request.text = environment_variable("LANECAST_DEVICE");
    request.terms = parse_selector(request.text, request.origin);
  }
  return request;
}

void list_devices(Api api, Survey& survey) {
  if (api != Api::Host) check_not_forked();
  // Loaders and drivers start up lazily, and not all of them do so safely from several threads.
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (api == Api::Vulkan) list_vulkan_devices(survey);
  if (api == Api::OpenCl) list_opencl_devices(survey);
  if (api == Api::Host) survey.devices.push_back({.name = "reference interpreter", .driver = "Lanecast"});
}

Candidates matching(const Survey& survey, const SelectorTerm* term) {
  Candidates candidates;
  for (const DeviceRecord& device : survey.devices) {
    const bool wanted = term ? term->matches(device) : device.type != DeviceType::Accelerator;
    if (wanted && device.left_out.empty()) candidates.push_back(&device);
  }
  return candidates;
}

std::optional<Choice> best_scored(const Candidates& candidates, const Scorer& scorer) {
  const DeviceRecord* best = nullptr;
  double best_score = 0;
  for (const DeviceRecord* device : candidates) {
    const std::optional<double> score = scorer(*device);
    if (!score || std::isnan(*score) || (best && *score <= best_score)) continue;
    best = device;
    best_score = *score;
  }
  if (!best) return std::nullopt;
  return Choice{*best, fmt::format("the scoring function gave it the highest score, {}", best_score)};
}

std::optional<Choice> best_of(const Candidates& candidates, const Scorer& scorer) {
  if (scorer) return best_scored(candidates, scorer);
  if (candidates.empty()) return std::nullopt;
  if (candidates.size() == 1) return Choice{*candidates[0], "it is the only such device"};
  return Choice{*candidates[0], why_ranked_above(*candidates[0], *candidates[1])};
}

std::string listing(const Survey& survey) {
  std::string text;
  for (const DeviceRecord& device : survey.devices) {
    text += fmt::format("\n  {:<9} {:<11} {}", device.id(), name_of(device.type), device.name);
    if (!device.left_out.empty()) text += fmt::format(" (left out: {})", device.left_out);
  }
  for (const std::string& note : survey.notes) text += "\n  note: " + note;
  return text;
}

Choice choose_by_ranking(const Survey& survey, const Scorer& scorer) {
  const Candidates candidates = matching(survey, nullptr);
  std::optional<Choice> choice = best_of(candidates, scorer);
  if (!choice) fail(ErrorKind::Device, "the scoring function refused every device:{}", listing(survey));
  if (candidates[0]->api == Api::Host) {
    choice->reason = "no OpenCL or Vulkan driver offers a GPU or a CPU";
    log(LogLevel::Warning,
        "no OpenCL or Vulkan device was found, so the slow reference interpreter runs; install your GPU's driver, or "
        "for the CPU, PoCL (pocl-opencl-icd) or lavapipe (mesa-vulkan-drivers)");
  }
  return std::move(*choice);
}

std::optional<Choice> choose_by_term(const Survey& survey, const Request& request, const SelectorTerm& term,
                                     const Scorer& scorer) {
  std::optional<Choice> choice = best_of(matching(survey, &term), scorer);
  if (choice) choice->reason = fmt::format("{} asks for '{}', and {}", request.origin, term.text, choice->reason);
  return choice;
}

Choice choose(const Survey& survey, const Request& request, const Scorer& scorer) {
  if (request.terms.empty()) return choose_by_ranking(survey, scorer);
  for (const SelectorTerm& term : request.terms) {
    if (std::optional<Choice> choice = choose_by_term(survey, request, term, scorer)) return std::move(*choice);
  }
  fail(ErrorKind::Device, "{} '{}' matches no device{}; the devices are:{}", request.origin, request.text,
       scorer ? " that the scoring function accepts" : "", listing(survey));
}

/// Whether the other API could change which of these devices `term` means, by supplying a type or an address.
bool depends_on_other_api(const Survey& one_api, const SelectorTerm& term) {
  const auto count = [&](auto predicate) {
    return std::count_if(one_api.devices.begin(), one_api.devices.end(), predicate);
  };
  const auto cards = count([](const DeviceRecord& device) { return device.type < DeviceType::Cpu; });
  if (term.api == Api::OpenCl) return cards > 1 || (cards == 1 && term.types.size() == 1);
  return cards > 1 && count([](const DeviceRecord& d) { return d.type < DeviceType::Cpu && d.pci.empty(); }) > 0;
}

std::optional<Choice> choose_within_one_api(const Request& request) {
  if (request.terms.empty() || !request.terms[0].api) return std::nullopt;
  const SelectorTerm& term = request.terms[0];
  Survey survey;
  list_devices(*term.api, survey);
  if (depends_on_other_api(survey, term)) return std::nullopt;
  survey.devices = rank_devices(std::move(survey.devices));
  return choose_by_term(survey, request, term, {});
}

}  // namespace

Survey survey_devices() {
  Survey survey;
  for (const Api api : {Api::Vulkan, Api::OpenCl, Api::Host}) list_devices(api, survey);
  survey.devices = rank_devices(std::move(survey.devices));
  return survey;
}

Choice choose_device(const Survey& survey, std::string_view selector, const Scorer& scorer) {
  return choose(survey, read_request(selector), scorer);
}

Choice choose_device(std::string_view selector, const Scorer& scorer) {
  const Request request = read_request(selector);
  if (!scorer) {
    if (std::optional<Choice> choice = choose_within_one_api(request)) return std::move(*choice);
  }
  return choose(survey_devices(), request, scorer);
}

}  // namespace lanecast::runtime
