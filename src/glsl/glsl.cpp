#include "lanecast/glsl.h"

#include <glslang/Public/ResourceLimits.h>
#include <glslang/Public/ShaderLang.h>
#include <glslang/SPIRV/GlslangToSpv.h>

#include <climits>
#include <utility>
#include <vector>

#include "lanecast/error.h"

namespace lanecast {
namespace {

constexpr int kDefaultVersion = 450;
constexpr int kVulkanDialect = 100;
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

[[noreturn]] void reject(std::string report) {
  report.erase(report.find_last_not_of(" \n") + 1);
  throw Error(ErrorKind::Program, "the GLSL does not compile:\n" + report);
}

}  // namespace

NativeCode compile_glsl(std::string_view source, std::string signature, std::string groups) {
  [[maybe_unused]] static const bool initialised = glslang::InitializeProcess();
  if (source.starts_with(kByteOrderMark)) source.remove_prefix(kByteOrderMark.size());
  if (source.size() > INT_MAX) reject("it is longer than 2 GiB");

  const char* const text = source.empty() ? "" : source.data();
  const int length = static_cast<int>(source.size());
  const char* const name = "shader";
  glslang::TShader shader(EShLangCompute);
  shader.setStringsWithLengthsAndNames(&text, &length, &name, 1);
  shader.setEnvInput(glslang::EShSourceGlsl, EShLangCompute, glslang::EShClientVulkan, kVulkanDialect);
  shader.setEnvClient(glslang::EShClientVulkan, glslang::EShTargetVulkan_1_1);
  shader.setEnvTarget(glslang::EShTargetSpv, glslang::EShTargetSpv_1_3);
  const auto rules = static_cast<EShMessages>(EShMsgSpvRules | EShMsgVulkanRules);
  if (!shader.parse(GetDefaultResources(), kDefaultVersion, false, rules)) reject(shader.getInfoLog());

  glslang::TProgram program;
  program.addShader(&shader);
  if (!program.link(rules) || !program.buildReflection()) reject(program.getInfoLog());
  std::vector<unsigned> words;
  glslang::GlslangToSpv(*program.getIntermediate(EShLangCompute), words);

  NativeCode code;
  code.format = NativeCode::Format::SpirV;
  code.code.assign(reinterpret_cast<const char*>(words.data()), words.size() * sizeof(unsigned));
  code.signature = std::move(signature);
  code.groups = std::move(groups);
  for (int axis = 0; axis < 3; ++axis) code.workgroup[axis] = static_cast<int>(program.getLocalSize(axis));
  return code;
}

}  // namespace lanecast
