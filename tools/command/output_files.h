#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <span>
#include <vector>

namespace lanecast::command {

/// Files that all appear whole, or not at all: each is written under a temporary name until `commit`.
class OutputFiles {
 public:
  using Sink = std::function<void(std::span<const std::byte>)>;

  OutputFiles() = default;
  OutputFiles(const OutputFiles&) = delete;
  OutputFiles& operator=(const OutputFiles&) = delete;
  ~OutputFiles();

  /// Makes the file's folder if need be, and has `write` give its bytes.
  void add(const std::filesystem::path& path, const std::function<void(const Sink&)>& write);
  void commit();

 private:
  struct Pending {
    std::filesystem::path temporary;
    std::filesystem::path destination;
  };
  std::vector<Pending> pending_;
};

}  // namespace lanecast::command
