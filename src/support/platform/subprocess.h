#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lanecast {

struct ProcessResult {
  bool succeeded = false;
  std::string output;  ///< Standard output and standard error together.
};

/// Runs `words[0]`, found on the PATH, with no shell. Throws `ErrorKind::Usage` if it cannot be run.
ProcessResult run_process(std::vector<std::string> words, std::string_view input);

}  // namespace lanecast
