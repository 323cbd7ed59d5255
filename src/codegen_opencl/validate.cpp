#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <memory>
#include <string>
#include <system_error>
#include <vector>

#include "codegen_opencl/opencl.h"
#include "support/fail.h"

namespace lanecast::codegen_opencl {
namespace {

struct FileCloser {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, FileCloser>;

[[noreturn]] void cannot_validate(std::string_view step, int error) {
  fail(ErrorKind::Usage, "validating OpenCL C needs clang and a temporary file, but {} failed: {}", step,
       std::generic_category().message(error));
}

/// A nameless file that holds `text`, open at its start.
File temporary_file(std::string_view text) {
  File file(std::tmpfile());
  if (!file || std::fwrite(text.data(), 1, text.size(), file.get()) != text.size() ||
      std::fseek(file.get(), 0, SEEK_SET) != 0) {
    cannot_validate("writing the file", errno);
  }
  return file;
}

/// Returns whether the program succeeded. Both of its outputs go to `report`.
bool run_program(std::vector<std::string> words, std::FILE* input, std::FILE* report) {
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, fileno(input), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, fileno(report), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, fileno(report), STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) cannot_validate("starting clang", error);

  int status = 0;
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) cannot_validate("waiting for clang", errno);
  }
  return WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

std::string extensions_of(const Target& target) {
  std::string extensions = "-cl-ext=-all";
  if (target.float64) extensions += ",+cl_khr_fp64";
  if (target.int64_atomics) extensions += ",+cl_khr_int64_base_atomics,+cl_khr_int64_extended_atomics";
  return extensions;
}

}  // namespace

void validate(std::string_view source, const Target& target) {
  const File input = temporary_file(source);
  const File report = temporary_file("");
  const std::string triple = target.quirks.inline_ptx != 0 ? "nvptx64-nvidia-nvcl" : "spir64";
  if (run_program({"clang", "-x", "cl", "-cl-std=CL1.2", "-fsyntax-only", "-ferror-limit=5", "-target", triple,
                   "-Xclang", extensions_of(target), "-"},
                  input.get(), report.get())) {
    return;
  }
  constexpr std::size_t kLongestReport = 8192;
  std::string text(kLongestReport, '\0');
  std::rewind(report.get());
  text.resize(std::fread(text.data(), 1, text.size(), report.get()));
  bug("clang rejects the OpenCL C for target '{}':\n{}", target.name, text);
}

}  // namespace lanecast::codegen_opencl
