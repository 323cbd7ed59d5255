#include "runtime/select/selector.h"

#include <algorithm>
#include <charconv>

#include "support/ascii.h"
#include "support/fail.h"

namespace lanecast::runtime {
namespace {

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  const std::size_t first = text.find_first_not_of(kBlanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kBlanks) - first + 1);
}

std::string without_dashes(std::string text) {
  std::erase(text, '-');
  return text;
}

std::optional<Api> parse_api(std::string_view word) {
  for (const Api api : {Api::Vulkan, Api::OpenCl, Api::Host}) {
    if (word == name_of(api)) return api;
  }
  return std::nullopt;
}

std::vector<DeviceType> parse_types(std::string_view word) {
  using enum DeviceType;
  if (word == "gpu") return {Discrete, Integrated, Virtual};
  for (const DeviceType type : {Discrete, Integrated, Virtual, Cpu, Other, Accelerator}) {
    if (word == name_of(type)) return {type};
  }
  return {};
}

std::optional<int> parse_index(std::string_view word) {
  int index = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), index);
  if (error != std::errc() || end != word.data() + word.size() || index < 0) return std::nullopt;
  return index;
}

std::optional<SelectorTerm> parse_term(std::string_view text) {
  SelectorTerm term{.text = std::string(text)};
  const std::string lower = lowered(text);
  const std::size_t split = lower.find_first_of(":=");
  if (split == std::string::npos) {
    term.api = parse_api(lower);
    term.types = parse_types(lower);
    return term.api || !term.types.empty() ? std::optional(term) : std::nullopt;
  }

  const std::string_view head = trimmed(std::string_view(lower).substr(0, split));
  std::string_view tail = trimmed(std::string_view(lower).substr(split + 1));
  if (lower[split] == ':') {
    term.api = parse_api(head);
    term.types = parse_types(tail);
    term.index = parse_index(tail);
    return term.api && (term.index || !term.types.empty()) ? std::optional(term) : std::nullopt;
  }
  if (head == "name") term.name_part = tail;
  if (head == "uuid") {
    // As nvidia-smi prints it.
    if (tail.starts_with("gpu-")) tail.remove_prefix(4);
    term.uuid_prefix = without_dashes(std::string(tail));
  }
  return term.name_part.empty() && term.uuid_prefix.empty() ? std::nullopt : std::optional(term);
}

}  // namespace

bool SelectorTerm::matches(const DeviceRecord& device) const {
  if (api && device.api != *api) return false;
  if (index && device.index != *index) return false;
  if (!types.empty() && std::find(types.begin(), types.end(), device.type) == types.end()) return false;
  return lowered(device.name).find(name_part) != std::string::npos &&
         without_dashes(device.uuid).starts_with(uuid_prefix);
}

std::vector<SelectorTerm> parse_selector(std::string_view text, std::string_view origin) {
  std::vector<SelectorTerm> terms;
  if (trimmed(text).empty()) return terms;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(',', start), text.size());
    const std::string_view item = trimmed(text.substr(start, end - start));
    std::optional<SelectorTerm> term = parse_term(item);
    if (!term) {
      fail(ErrorKind::Usage,
           "{} '{}' has {}; a selector is an API (vulkan, opencl, host), a type (gpu, discrete, integrated, virtual, "
           "cpu, other, accelerator), API:TYPE, API:INDEX, name=SUBSTRING or uuid=PREFIX, or a comma list of them",
           origin, text, item.empty() ? "an empty item" : fmt::format("the unknown item '{}'", item));
    }
    terms.push_back(std::move(*term));
    start = end + 1;
  }
  return terms;
}

}  // namespace lanecast::runtime
