#pragma once

#include <array>
#include <csignal>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

namespace lanecast::command {

/// Makes the folder that -o names, for files that end in `ending`. A name with that ending was probably meant as one
/// of the files, so it gets a note.
void make_folder(const std::filesystem::path& folder, std::string_view ending = {});

/// Files that all appear whole, or not at all: each is written under a temporary name until `commit`.
/// While this lives, a signal that asks the process to end first lets it clear those away.
class OutputFiles {
 public:
  using Sink = std::function<void(std::span<const std::byte>)>;

  OutputFiles();
  OutputFiles(const OutputFiles&) = delete;
  OutputFiles& operator=(const OutputFiles&) = delete;
  ~OutputFiles();

  /// Makes the file's folder if need be, and has `write` give its bytes. A file that is replaced keeps its permissions.
  void add(const std::filesystem::path& path, const std::function<void(const Sink&)>& write);
  void commit();

 private:
  struct Pending {
    std::filesystem::path temporary;
    std::filesystem::path destination;
  };
  static constexpr std::array kEndingSignals = {SIGINT, SIGTERM, SIGHUP};

  std::vector<Pending> pending_;
  std::array<struct sigaction, kEndingSignals.size()> earlier_actions_ = {};
};

}  // namespace lanecast::command
