#include <string>
#include <utility>
#include <vector>

#include "codegen_opencl/opencl.h"
#include "support/fail.h"
#include "support/platform/subprocess.h"

namespace lanecast::codegen_opencl {

void validate(std::string_view source, const Target& target) {
  std::string extensions = "-cl-ext=-all";
  if (target.float64) extensions += ",+cl_khr_fp64";
  if (target.int64_atomics) extensions += ",+cl_khr_int64_base_atomics,+cl_khr_int64_extended_atomics";
  const std::string triple = target.quirks.inline_ptx != 0 ? "nvptx64-nvidia-nvcl" : "spir64";
  std::vector<std::string> words = {"clang",           "-x",      "cl",   "-cl-std=CL1.2", "-fsyntax-only", "-w",
                                    "-ferror-limit=5", "-target", triple, "-Xclang",       extensions,      "-"};
  // Clang 14's quick table of built-ins hides `vload_half` without cl_khr_fp16. Its header is right, but slower.
  if (source.find("_half") != std::string_view::npos)
    words.insert(words.end(), {"-cl-no-stdinc", "-Xclang", "-finclude-default-header"});
  const ProcessResult clang = run_process(std::move(words), source);
  if (!clang.succeeded) bug("clang rejects the OpenCL C for target '{}':\n{}", target.name, clang.output);
}

}  // namespace lanecast::codegen_opencl
