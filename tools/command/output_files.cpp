#include "command/output_files.h"

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <memory>
#include <system_error>

#include "command/commands.h"

namespace lanecast::command {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void cannot_write(const fs::path& path, std::error_code why = {errno, std::generic_category()}) {
  refuse(ErrorKind::Data, "cannot write {}: {}", path.string(), why.message());
}

struct Closer {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

/// A signal's handler can reach nothing but a global.
std::atomic<int> deferred_signal = 0;

}  // namespace

void make_folder(const fs::path& folder, std::string_view ending) {
  if (folder.empty()) return;
  std::error_code error;
  const bool is_new = fs::create_directories(folder, error);
  if (error) cannot_write(folder, error);
  if (is_new && folder.has_extension() && folder.extension() == ending) {
    note(fmt::format("-o names a folder, so the {} files go inside {}/", ending, folder.string()));
  }
}

OutputFiles::OutputFiles() {
  struct sigaction defer = {};
  defer.sa_handler = [](int signal) { deferred_signal = signal; };
  for (std::size_t i = 0; i < kEndingSignals.size(); ++i) {
    sigaction(kEndingSignals[i], nullptr, &earlier_actions_[i]);
    if (earlier_actions_[i].sa_handler != SIG_IGN) sigaction(kEndingSignals[i], &defer, nullptr);
  }
}

OutputFiles::~OutputFiles() {
  std::error_code ignored;
  for (const Pending& file : pending_) fs::remove(file.temporary, ignored);
  for (std::size_t i = 0; i < kEndingSignals.size(); ++i) sigaction(kEndingSignals[i], &earlier_actions_[i], nullptr);
  if (deferred_signal != 0) std::raise(deferred_signal);
}

void OutputFiles::add(const fs::path& path, const std::function<void(const Sink&)>& write) {
  make_folder(path.parent_path());

  // A pipe or a device is written in place; a folder then fails to open.
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (!fs::status_known(status)) cannot_write(path, error);
  const bool in_place = fs::exists(status) && !fs::is_regular_file(status);
  if (!in_place) {
    const fs::path destination = fs::weakly_canonical(fs::absolute(path));
    const std::string hidden = fmt::format(".lanecast-{}-{}.part", getpid(), pending_.size());
    pending_.push_back({destination.parent_path() / hidden, destination});
  }
  std::unique_ptr<std::FILE, Closer> file(in_place ? std::fopen(path.c_str(), "wb")
                                                   : std::fopen(pending_.back().temporary.c_str(), "wbx"));
  if (!file) cannot_write(path);
  // Some file systems have no permissions, so a failure here is none of the write's.
  if (fs::is_regular_file(status)) fs::permissions(pending_.back().temporary, status.permissions(), error);
  write([&](std::span<const std::byte> bytes) {
    if (deferred_signal != 0) cannot_write(path, std::make_error_code(std::errc::interrupted));
    if (!bytes.empty() && std::fwrite(bytes.data(), 1, bytes.size(), file.get()) < bytes.size()) cannot_write(path);
  });
  if (std::fclose(file.release()) != 0) cannot_write(path);
}

void OutputFiles::commit() {
  for (; !pending_.empty(); pending_.pop_back()) {
    std::error_code error;
    fs::rename(pending_.back().temporary, pending_.back().destination, error);
    if (error) cannot_write(pending_.back().destination, error);
  }
}

}  // namespace lanecast::command
