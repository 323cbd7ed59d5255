#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <cstdio>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lanecast/lanecast.h"

namespace lanecast::command {

/// The command line. Each subcommand reads its own flags.
struct Request {
  std::string file;
  std::vector<std::string> bindings;
  std::vector<std::string> kernels;
  std::string inputs;
  std::vector<std::string> dynamic;
  bool plain = false;
  std::vector<std::string> knobs;

  std::string device;
  std::optional<std::uint64_t> random;
  std::string output;
  bool check = false;
  bool json = false;

  bool tune = false;
  double tune_seconds = TuneOptions().seconds;
  std::vector<std::string> sweeps;
  bool copy_rate = false;

  std::vector<std::string> targets;
  std::string emit;
  bool validate = false;
  bool print_passes = false;
  bool lines = false;
};

void list_devices(const Request& request);
void list_targets(const Request& request);
void test_device(const Request& request);
void check_file(const Request& request);
void run_kernel(const Request& request);
void bench_kernel(const Request& request);
void compile_kernel(const Request& request);
void explain_kernel(const Request& request);

template <typename... Args>
[[noreturn]] void refuse(ErrorKind kind, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(kind, fmt::vformat(format, fmt::make_format_args(args...)));
}

/// Never throws for a standard error that is closed or full: no result depends on it, and any thread may log.
inline void tell(const std::string& text) { std::fputs(text.c_str(), stderr); }

inline void note(std::string_view message) { tell(fmt::format("note: {}\n", message)); }

}  // namespace lanecast::command
