#include <gtest/gtest.h>

#include <clocale>
#include <cstdlib>
#include <fstream>
#include <locale>
#include <set>

#include "codegen_spirv/spirv.h"
#include "driver/backend/backend.h"
#include "golden/samples/samples.h"
#include "support/named_targets.h"
#include "support/platform/subprocess.h"

namespace lanecast::samples {
namespace {

namespace fs = std::filesystem;

/// What each golden file should hold, which is what `lanecast compile` prints.
std::map<fs::path, std::string> generate() {
  std::map<fs::path, std::string> sources;
  for (const Sample& sample : golden_cases()) {
    for (const std::string& name : sample.targets) {
      const Target target = named_target(name);
      const bool is_opencl = target.format == CodeFormat::OpenClC;
      std::string& text = sources[fs::path(sample.file).replace_extension(name + (is_opencl ? ".cl" : ".spvasm"))];
      for (const KernelCode& kernel : driver::generate_code(sample.module(target), target).kernels) {
        text += (text.empty() ? "" : "\n") + (is_opencl ? kernel.code : codegen_spirv::disassemble(kernel.code));
      }
    }
  }
  return sources;
}

std::set<fs::path> kept_files() {
  std::set<fs::path> files;
  for (const auto& entry : fs::directory_iterator(golden_cases().at(0).file.parent_path())) {
    if (entry.path().extension() == ".cl" || entry.path().extension() == ".spvasm") files.insert(entry.path());
  }
  return files;
}

void expect_kept(const std::map<fs::path, std::string>& sources) {
  for (const auto& [file, text] : sources) {
    if (read_text(file) == text) continue;
    ADD_FAILURE() << run_process({"diff", "--unified", "--new-file", file, "-"}, text).output
                  << "If the change is meant, run ./dev goldens";
  }
  for (const fs::path& file : kept_files()) EXPECT_TRUE(sources.contains(file)) << "no case gives " << file;
}

TEST(Golden, MatchesTheKeptSources) {
  const std::map<fs::path, std::string> sources = generate();
  if (std::getenv("LANECAST_UPDATE_GOLDENS")) {
    for (const fs::path& file : kept_files()) fs::remove(file);
    for (const auto& [file, text] : sources) std::ofstream(file, std::ios::binary) << text;
  }
  expect_kept(sources);
}

TEST(Golden, IsTheSameInADecimalCommaLocale) {
  const fs::path folder = fs::path(testing::TempDir()) / "lanecast-locales";
  fs::create_directories(folder);
  const ProcessResult made = run_process({"localedef", "-i", "de_DE", "-f", "ISO-8859-1", folder / "comma"}, "");
  ASSERT_TRUE(made.succeeded) << made.output;
  setenv("LOCPATH", folder.c_str(), 1);
  std::locale::global(std::locale("comma"));
  EXPECT_STREQ(std::localeconv()->decimal_point, ",");
  const std::map<fs::path, std::string> sources = generate();
  std::locale::global(std::locale::classic());
  unsetenv("LOCPATH");
  expect_kept(sources);
}

TEST(GoldenCode, RunsAsTheInterpreterDoes) {
  for (const Sample& sample : golden_cases()) {
    for (const Target& target : sample.runnable_targets()) {
      EXPECT_TRUE(sample.runs_right(target)) << sample.file.filename() << " for " << target.name;
    }
  }
}

}  // namespace
}  // namespace lanecast::samples
