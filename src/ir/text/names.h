#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace lanecast::ir::text {

/// Whether the text form can spell it as a name.
bool is_name(std::string_view text);

/// Turns hints into names that differ from all those in scope.
class Names {
 public:
  std::string claim(std::string_view hint);

  std::size_t count() const { return claimed_.size(); }
  /// Frees all but the first `count` names.
  void release_from(std::size_t count);

 private:
  struct Claim {
    std::string name;
    std::string stem;
    int previous_suffix = 0;
  };

  std::unordered_map<std::string, int> last_suffix_;  ///< For each name in scope.
  std::vector<Claim> claimed_;
};

}  // namespace lanecast::ir::text
