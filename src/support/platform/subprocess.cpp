#include "support/platform/subprocess.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "support/fail.h"

namespace lanecast {
namespace {

struct FileCloser {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, FileCloser>;

[[noreturn]] void cannot(std::string_view action, std::string_view program, int error) {
  fail(ErrorKind::Usage, "cannot {} {}: {}", action, program, std::generic_category().message(error));
}

/// A nameless file that holds `text`, open at its start. Unlike a pipe, it never fills.
File temporary_file(std::string_view text, std::string_view program) {
  File file(std::tmpfile());
  if (!file || std::fwrite(text.data(), 1, text.size(), file.get()) != text.size() ||
      std::fseek(file.get(), 0, SEEK_SET) != 0) {
    cannot("write a temporary file for", program, errno);
  }
  return file;
}

std::string contents_of(std::FILE* file) {
  std::fseek(file, 0, SEEK_END);
  std::string text(static_cast<std::size_t>(std::ftell(file)), '\0');
  std::rewind(file);
  text.resize(std::fread(text.data(), 1, text.size(), file));
  return text;
}

}  // namespace

ProcessResult run_process(std::vector<std::string> words, std::string_view input) {
  const std::string& program = words.front();
  const File source = temporary_file(input, program);
  const File sink = temporary_file("", program);
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, fileno(source.get()), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, fileno(sink.get()), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, fileno(sink.get()), STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, program.c_str(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) cannot("run", program, error);

  int status = 0;
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) cannot("wait for", program, errno);
  }
  return {WIFEXITED(status) && WEXITSTATUS(status) == 0, contents_of(sink.get())};
}

}  // namespace lanecast
