// SPIRV-Tools runs as programs, so that the library stays small and a newer version is used wherever one is found.

#include <utility>
#include <vector>

#include "codegen_spirv/spirv.h"
#include "support/fail.h"
#include "support/platform/subprocess.h"

namespace lanecast::codegen_spirv {
namespace {

std::string run_tool(const std::string& tool, std::vector<std::string> words, std::string_view binary) {
  words.insert(words.begin(), tool);
  words.emplace_back("-");
  ProcessResult result = run_process(std::move(words), binary);
  if (result.succeeded) return std::move(result.output);
  if (result.output.find("Invalid capability operand") != std::string::npos) {
    fail(ErrorKind::Usage,
         "this {} is older than SPV_KHR_cooperative_matrix; put SPIRV-Tools 2023.4 or later first on the PATH", tool);
  }
  bug("{} rejects the SPIR-V:\n{}", tool, result.output);
}

}  // namespace

void validate(std::string_view binary, const Target& target) {
  run_tool("spirv-val", {"--target-env", target.spirv_version >= 14 ? "vulkan1.2" : "vulkan1.1"}, binary);
}

std::string disassemble(std::string_view binary) {
  return run_tool("spirv-dis", {"--no-header", "--no-color"}, binary);
}

}  // namespace lanecast::codegen_spirv
