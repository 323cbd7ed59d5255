#include "runtime/store/store.h"

#include <fmt/core.h>
#include <sqlite3.h>
#include <xxhash.h>

#include <chrono>
#include <filesystem>
#include <mutex>
#include <stdexcept>
#include <system_error>
#include <utility>

#include "runtime/log.h"
#include "support/platform/process.h"

namespace lanecast::runtime {
namespace {

constexpr std::int64_t kKernelCacheBytes = std::int64_t{256} << 20;
constexpr int kBusyMilliseconds = 2000;
/// A hit refreshes an entry's age only this often, so that warm starts do not write.
constexpr std::int64_t kRefreshMicroseconds = 3'600'000'000;

// The format's version is in the file's name, so that versions of Lanecast can share a folder.
constexpr std::string_view kKernelCacheFile = "kernels-v1.sqlite";
constexpr std::string_view kTuningFile = "tuning-v1.sqlite";
constexpr const char* kSchema =
    "CREATE TABLE IF NOT EXISTS entries"
    " (key BLOB PRIMARY KEY, used INTEGER NOT NULL, checksum BLOB NOT NULL, value BLOB NOT NULL);"
    "CREATE INDEX IF NOT EXISTS entries_by_use ON entries (used)";

class SqliteError : public std::runtime_error {
 public:
  explicit SqliteError(int code) : std::runtime_error(sqlite3_errstr(code)), code_(code) {}

  /// `SQLITE_ERROR` from fixed statements means that the schema is not ours.
  bool damaged() const { return code_ == SQLITE_CORRUPT || code_ == SQLITE_NOTADB || code_ == SQLITE_ERROR; }

 private:
  int code_;
};

int check(int code) {
  if (code != SQLITE_OK && code != SQLITE_ROW && code != SQLITE_DONE) throw SqliteError(code);
  return code;
}

class Statement {
 public:
  template <typename... Values>
  Statement(sqlite3* database, const char* sql, const Values&... values) {
    sqlite3_stmt* statement = nullptr;
    check(sqlite3_prepare_v2(database, sql, -1, &statement, nullptr));
    statement_.reset(statement);
    [[maybe_unused]] int position = 0;
    (bind(++position, values), ...);
  }

  /// Whether there is a row.
  bool step() { return check(sqlite3_step(statement_.get())) == SQLITE_ROW; }
  std::int64_t integer(int column) { return sqlite3_column_int64(statement_.get(), column); }
  std::string_view blob(int column) {
    const void* data = sqlite3_column_blob(statement_.get(), column);
    return {static_cast<const char*>(data), static_cast<std::size_t>(sqlite3_column_bytes(statement_.get(), column))};
  }

 private:
  void bind(int position, std::int64_t value) { check(sqlite3_bind_int64(statement_.get(), position, value)); }
  void bind(int position, std::string_view value) {
    check(sqlite3_bind_blob64(statement_.get(), position, value.empty() ? "" : value.data(), value.size(), nullptr));
  }

  std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)> statement_{nullptr, sqlite3_finalize};
};

std::int64_t now_in_microseconds() {
  return std::chrono::duration_cast<std::chrono::microseconds>(std::chrono::system_clock::now().time_since_epoch())
      .count();
}

/// Empty if there is no place for it.
std::string path_in_cache_folder(std::string_view file) {
  for (const auto& [variable, below] : {std::pair{"LANECAST_CACHE_DIR", ""}, std::pair{"XDG_CACHE_HOME", "/lanecast"},
                                        std::pair{"HOME", "/.cache/lanecast"}}) {
    const std::string folder = environment_variable(variable);
    if (!folder.empty()) return fmt::format("{}{}/{}", folder, below, file);
  }
  return {};
}

}  // namespace

std::string digest(std::initializer_list<std::string_view> parts) {
  std::string joined;
  for (const std::string_view part : parts) joined.append(std::to_string(part.size())).append(":").append(part);
  const XXH128_hash_t hash = XXH3_128bits(joined.data(), joined.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

class Store::State {
 public:
  State(const std::string& path, std::optional<std::int64_t> max_bytes) : max_bytes_(max_bytes) {
    // An absolute path survives a change of directory, and SQLite never takes it for a URI.
    std::error_code ignored;
    path_ = std::filesystem::absolute(path, ignored);
  }

  std::optional<std::string> get(std::string_view key) {
    std::optional<std::string> value;
    attempt("read", LogLevel::Debug, [&] { read(key, value); });
    return value;
  }

  bool put(std::string_view key, std::string_view value) {
    if (max_bytes_ && static_cast<std::int64_t>(value.size()) > *max_bytes_ / 2) return false;
    return attempt("write", max_bytes_ ? LogLevel::Debug : LogLevel::Warning, [&] { write(key, value); });
  }

 private:
  template <typename Action>
  bool attempt(std::string_view verb, LogLevel level, Action action) {
    const std::lock_guard lock(mutex_);
    for (int tries = 0; tries < 2 && !path_.empty() && !locked_out_; ++tries) {
      const auto start = std::chrono::steady_clock::now();
      try {
        if (!database_) open();
        action();
        return true;
      } catch (const SqliteError& error) {
        // Closing also rolls back.
        database_.reset();
        log(level, fmt::format("cannot {} {}: {}", verb, path_.string(), error.what()));
        // A stopped process may hold the lock for good, and a cache is not worth that wait for every kernel.
        locked_out_ =
            max_bytes_ && std::chrono::steady_clock::now() - start >= std::chrono::milliseconds(kBusyMilliseconds);
        if (!error.damaged()) break;
        discard_damaged_file();
      }
    }
    return false;
  }

  void open() {
    std::error_code ignored;
    std::filesystem::create_directories(path_.parent_path(), ignored);
    sqlite3* database = nullptr;
    const int code = sqlite3_open_v2(path_.c_str(), &database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, nullptr);
    database_.reset(database);
    check(code);
    sqlite3_busy_timeout(database, kBusyMilliseconds);
    // The journal alone survives a kill. Surviving a power cut is worth its cost only for users' data.
    if (max_bytes_) execute("PRAGMA synchronous = OFF");
    execute(kSchema);
  }

  void discard_damaged_file() {
    std::error_code error;
    if (max_bytes_) {
      std::filesystem::remove(path_, error);
      return;
    }
    const std::string aside = fmt::format("{}.damaged-{}", path_.string(), now_in_microseconds());
    std::filesystem::rename(path_, aside, error);
    if (!error) log(LogLevel::Warning, fmt::format("{} is damaged, and is now {}", path_.string(), aside));
  }

  void execute(const char* sql) { check(sqlite3_exec(database_.get(), sql, nullptr, nullptr, nullptr)); }

  template <typename... Values>
  Statement statement(const char* sql, const Values&... values) {
    return Statement(database_.get(), sql, values...);
  }

  void read(std::string_view key, std::optional<std::string>& value) {
    std::int64_t used = 0;
    {
      Statement row = statement("SELECT used, checksum, value FROM entries WHERE key = ?", key);
      if (!row.step() || row.blob(1) != digest({key, row.blob(2)})) return;
      used = row.integer(0);
      value = row.blob(2);
    }
    const std::int64_t now = now_in_microseconds();
    if (max_bytes_ && used < now - kRefreshMicroseconds && sqlite3_db_readonly(database_.get(), "main") == 0) {
      statement("UPDATE entries SET used = ? WHERE key = ?", now, key).step();
    }
  }

  void write(std::string_view key, std::string_view value) {
    const std::string checksum = digest({key, value});
    execute("BEGIN IMMEDIATE");
    if (max_bytes_) make_room(*max_bytes_ - static_cast<std::int64_t>(value.size()));
    statement("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?)", key, now_in_microseconds(), checksum, value).step();
    execute("COMMIT");
  }

  void make_room(std::int64_t limit) {
    while (bytes_in_use() > limit) {
      execute("DELETE FROM entries WHERE rowid = (SELECT rowid FROM entries ORDER BY used LIMIT 1)");
      if (sqlite3_changes(database_.get()) == 0) return;
    }
  }

  std::int64_t bytes_in_use() {
    Statement row = statement(
        "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, "
        "pragma_page_size");
    return row.step() ? row.integer(0) : 0;
  }

  std::filesystem::path path_;
  std::optional<std::int64_t> max_bytes_;
  std::mutex mutex_;
  std::unique_ptr<sqlite3, decltype(&sqlite3_close)> database_{nullptr, sqlite3_close};
  bool locked_out_ = false;
};

Store::Store(std::string path, std::optional<std::int64_t> max_bytes)
    : state_(std::make_unique<State>(path, max_bytes)) {}

Store::~Store() = default;

std::unique_ptr<Store> Store::kernel_cache() {
  return std::make_unique<Store>(path_in_cache_folder(kKernelCacheFile), kKernelCacheBytes);
}

std::unique_ptr<Store> Store::tuning_results() {
  return std::make_unique<Store>(path_in_cache_folder(kTuningFile), std::nullopt);
}

std::optional<std::string> Store::get(std::string_view key) { return state_->get(key); }

bool Store::put(std::string_view key, std::string_view value) { return state_->put(key, value); }

}  // namespace lanecast::runtime
