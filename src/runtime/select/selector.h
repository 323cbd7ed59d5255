#pragma once

// The selectors of docs/devices.md.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/select/record.h"

namespace lanecast::runtime {

/// One item of a selector's comma list. A device matches if it meets all that is set.
struct SelectorTerm {
  std::string text;
  std::optional<Api> api = {};
  std::vector<DeviceType> types = {};
  std::optional<int> index = {};
  std::string name_part = {};    ///< In lower case.
  std::string uuid_prefix = {};  ///< In lower case, without dashes.

  bool matches(const DeviceRecord& device) const;
};

/// No terms for a blank text. Throws `ErrorKind::Usage`, with `origin` saying where the text came from.
std::vector<SelectorTerm> parse_selector(std::string_view text, std::string_view origin);

}  // namespace lanecast::runtime
