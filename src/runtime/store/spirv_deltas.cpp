#include "runtime/store/spirv_deltas.h"

#include <cstdint>
#include <cstring>
#include <unordered_map>
#include <vector>

namespace lanecast::runtime {
namespace {

void change_operands(std::string& code, bool restores) {
  constexpr std::size_t kHeaderWords = 5;
  std::vector<std::uint32_t> given(code.size() / sizeof(std::uint32_t));
  if (given.empty()) return;
  std::memcpy(given.data(), code.data(), given.size() * sizeof(std::uint32_t));
  std::vector<std::uint32_t> changed = given;
  std::unordered_map<std::uint32_t, std::size_t> last_with_first_word;
  for (std::size_t at = kHeaderWords; at < given.size();) {
    const std::size_t length = given[at] >> 16;
    if (length == 0 || length > given.size() - at) break;
    std::size_t& last = last_with_first_word[given[at]];
    for (std::size_t i = 1; last != 0 && i < length; ++i) {
      changed[at + i] = restores ? given[at + i] + changed[last + i] : given[at + i] - given[last + i];
    }
    last = at;
    at += length;
  }
  std::memcpy(code.data(), changed.data(), changed.size() * sizeof(std::uint32_t));
}

}  // namespace

void take_spirv_deltas(std::string& code) { change_operands(code, false); }
void restore_spirv_from_deltas(std::string& code) { change_operands(code, true); }

}  // namespace lanecast::runtime
