#include "codegen_opencl/printer.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace lanecast::codegen_opencl {

const std::string& Printer::name(const void* owner, std::string_view hint) {
  const auto [entry, is_new] = identifiers_.try_emplace(owner);
  if (is_new) entry->second = names_.fresh(hint);
  return entry->second;
}

void Printer::line(std::string_view text) {
  constexpr int kDeepestIndent = 20;
  lines_.append(static_cast<std::size_t>(std::min(depth_, kDeepestIndent)) * 2, ' ').append(text) += '\n';
}

void Printer::indented(const std::function<void()>& body) {
  ++depth_;
  body();
  --depth_;
}

std::string Printer::apart(const std::function<void()>& body) {
  std::string lines = std::exchange(lines_, {});
  Names names = std::exchange(names_, {});
  const int depth = std::exchange(depth_, 0);
  body();
  depth_ = depth;
  names_ = std::move(names);
  return std::exchange(lines_, std::move(lines));
}

void Printer::declare(const ir::Variable* variable, std::string_view value) {
  line(fmt::format("{}{} {} = {};", variable->is_mutable ? "" : "const ", type_name(variable->type), name(variable),
                   value));
}

std::string Printer::define(std::string name, const std::function<std::string()>& definition) {
  if (defined_.insert(name).second) {
    std::string text = definition();
    definitions_.emplace_back(name, std::move(text));
  }
  return name;
}

void Printer::enable_extension(std::string_view extension) { extensions_.emplace(extension); }

std::string Printer::program(bool may_be_joined) const {
  // Only `Fma` may fuse, or a product would have one value where it is kept and another where it is added.
  std::string head = "#pragma OPENCL FP_CONTRACT OFF\n";
  for (const std::string& extension : extensions_)
    head += fmt::format("#pragma OPENCL EXTENSION {} : enable\n", extension);
  head += '\n';
  for (const auto& [name, text] : definitions_) {
    head += may_be_joined ? fmt::format("#ifndef {0}\n#define {0} {0}\n{1}\n#endif\n\n", name, text) : text + "\n\n";
  }
  return head + lines_;
}

}  // namespace lanecast::codegen_opencl
