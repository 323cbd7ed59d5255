#pragma once

// Small keyed stores on disk, safe across threads and processes. Trouble with the disk is never an error:
// a damaged entry is a miss, and a write that fails is logged.

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace lanecast::runtime {

/// 32 hexadecimal digits that depend on every part and on where each ends. The same in every version.
std::string digest(std::initializer_list<std::string_view> parts);

class Store {
 public:
  /// Past `max_bytes`, the entries that were used longest ago go, and a damaged file starts afresh. Without a bound
  /// it holds users' data: nothing goes, and a damaged file is set aside. The file is opened on first use.
  Store(std::string path, std::optional<std::int64_t> max_bytes);
  ~Store();
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;

  /// In `LANECAST_CACHE_DIR` or the user's cache folder. Keep the object: each has a connection of its own.
  static std::unique_ptr<Store> kernel_cache();
  static std::unique_ptr<Store> tuning_results();

  std::optional<std::string> get(std::string_view key);
  /// Whether it was stored.
  bool put(std::string_view key, std::string_view value);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace lanecast::runtime
