#include "ir/outline.h"

#include <fmt/core.h>

#include <cstddef>
#include <unordered_map>
#include <utility>
#include <vector>

#include "ir/needs.h"

namespace lanecast::ir {
namespace {

constexpr std::size_t kLongestName = 48;

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool is_word_character(char c) { return is_letter(c) || (c >= '0' && c <= '9') || c == '_'; }

/// With its suffix, an entry shares no name with a keyword, a built-in function, or one that a driver links.
std::string fresh_entry(std::string_view kernel_name, std::unordered_map<std::string, int>& taken) {
  std::string base = ascii_name(kernel_name);
  if (base.empty() || !is_letter(base.front())) base.insert(0, "k");
  std::string name = base;
  while (!taken.emplace(name, 0).second) name = fmt::format("{}_{}", base, ++taken[base]);
  return name + "_kernel";
}

}  // namespace

std::string ascii_name(std::string_view name) {
  std::string ascii;
  bool escaping = false;
  for (const char c : name.substr(0, kLongestName)) {
    if (is_word_character(c)) {
      ascii += c;
    } else {
      ascii += fmt::format("{}{:02x}", escaping ? "" : "x", static_cast<unsigned char>(c));
    }
    escaping = !is_word_character(c);
  }
  return ascii;
}

std::vector<std::string> entry_names(const Module& module) {
  std::unordered_map<std::string, int> taken;
  std::vector<std::string> entries;
  for (const Kernel& kernel : module.kernels) entries.push_back(fresh_entry(kernel.name, taken));
  return entries;
}

Executable outline_executable(const Module& module, const Target& target) {
  Executable executable{target.format, module.plan, {}};
  const std::vector<std::string> entries = entry_names(module);
  for (const Kernel& kernel : module.kernels) {
    KernelCode code;
    code.entry = entries[executable.kernels.size()];
    code.workgroup = kernel.workgroup;
    for (const Buffer* buffer : kernel.buffers) code.writes.push_back(buffer->writable);
    code.arguments = lay_out_arguments(kernel.buffers.size(), constant_types(kernel), target);
    executable.kernels.push_back(std::move(code));
  }
  return executable;
}

}  // namespace lanecast::ir
