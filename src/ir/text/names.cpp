#include "ir/text/names.h"

#include "ir/text/tokens.h"
#include "support/characters.h"

namespace lanecast::ir::text {
namespace {

/// A name that is as much like `hint` as can be.
std::string stem_of(std::string_view hint) {
  if (is_name(hint)) return composed(hint);
  const std::string padded = "v_" + std::string(hint);
  return hint.empty() ? "v" : composed(padded.substr(0, name_length(padded)));
}

}  // namespace

bool is_name(std::string_view text) {
  return !text.empty() && name_length(text) == text.size() && !is_value_word(text);
}

std::string Names::claim(std::string_view hint) {
  const std::string stem = stem_of(hint);
  const auto [entry, is_free] = last_suffix_.emplace(stem, 0);
  int& suffix = entry->second;
  Claim claim = {stem, stem, suffix};
  for (bool found = is_free; !found; found = last_suffix_.emplace(claim.name, 0).second) {
    claim.name = fmt::format("{}_{}", stem, ++suffix);
  }
  claimed_.push_back(claim);
  return claim.name;
}

void Names::release_from(std::size_t count) {
  for (; claimed_.size() > count; claimed_.pop_back()) {
    last_suffix_[claimed_.back().stem] = claimed_.back().previous_suffix;
    last_suffix_.erase(claimed_.back().name);
  }
}

}  // namespace lanecast::ir::text
