// Has the first Vulkan device's driver build kernels' launches, and runs nothing, so the device may be a null one.
// Each line of standard input is: "FILE" KERNEL NAME=SIZE… NAME=TYPE…

#include <fmt/core.h>

#include <cstdint>
#include <exception>
#include <iomanip>
#include <iostream>
#include <map>
#include <sstream>
#include <string>

#include "driver/backend/backend.h"
#include "driver/calls/binding.h"
#include "driver/compiler/pipeline.h"
#include "ir/share_kernels.h"
#include "runtime/select/discovery.h"
#include "runtime/vulkan/pipeline.h"
#include "support/platform/deep_stack.h"

namespace lanecast {
namespace {

Options read_bindings(std::istream& words) {
  Options options;
  for (std::string binding; words >> binding;) {
    const std::string name = binding.substr(0, binding.find('='));
    const std::string value = binding.substr(name.size() + 1);
    if (const std::optional<ScalarType> type = parse_scalar_type(value)) {
      options.types[name] = *type;
    } else {
      options.sizes[name] = std::stoll(value);
    }
  }
  return options;
}

void build_pipelines(const std::string& line, const runtime::vulkan::Context& context, const Target& target) {
  std::istringstream words(line);
  std::string file;
  std::string name;
  words >> std::quoted(file) >> name;
  const Options options = read_bindings(words);
  const Kernel kernel = load_file(file).kernel(name, options);
  const driver::Compilable& definition = driver::Compilable::of(kernel, "building pipelines");
  const auto instance = definition.instantiate(
      definition.fixed_bindings(detail::bind_arguments(definition, options, {}), options, nullptr));

  std::map<std::string, std::string> kinds;  // By how their entries start.
  for (const Explanation::Launch& launch : instance->explain(target, {}, {}).launches)
    kinds[fmt::format("{}_{}_", name, launch.name)] = launch.kind;
  ir::Module module = instance->lower(target, {}).module;
  ir::share_kernels(module);
  for (const KernelCode& code : driver::generate_code(std::move(module), target).kernels) {
    std::string kind;
    for (const auto& [start, its_kind] : kinds) {
      if (code.entry.starts_with(start)) kind = its_kind;
    }
    fmt::print(stderr, "== {} ({})\n", code.entry, kind);
    const runtime::vulkan::Pipeline pipeline(context, code, {});
  }
}

}  // namespace
}  // namespace lanecast

int main() try {
  using namespace lanecast;
  runtime::DeviceRecord record = runtime::choose_device("vulkan").device;
  record.target.max_buffer_bytes = std::int64_t{4} << 30;  // A null device has no memory.
  VkPhysicalDevice handle = VK_NULL_HANDLE;
  std::uint32_t count = 1;
  runtime::vulkan::vkEnumeratePhysicalDevices(runtime::vulkan::instance(), &count, &handle);
  const runtime::vulkan::Context context(handle, record);
  for (std::string line; std::getline(std::cin, line);) {
    fmt::print(stderr, "#### {} on {}\n", line, record.name);
    run_on_deep_stack([&] { build_pipelines(line, context, record.target); });
  }
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
