// build_pipelines FILE KERNEL NAME=SIZE… NAME=TYPE…
//
// Has the first Vulkan device's driver build a kernel's launches, and runs nothing, so the device may be a null one.

#include <fmt/core.h>

#include <cstdint>
#include <exception>
#include <map>
#include <string>

#include "driver/backend/backend.h"
#include "driver/calls/binding.h"
#include "driver/compiler/pipeline.h"
#include "ir/share_kernels.h"
#include "runtime/select/discovery.h"
#include "runtime/vulkan/pipeline.h"
#include "support/platform/deep_stack.h"

int main(int argc, char** argv) try {
  using namespace lanecast;
  Options options;
  for (int i = 3; i < argc; ++i) {
    const std::string binding = argv[i];
    const std::string name = binding.substr(0, binding.find('='));
    const std::string value = binding.substr(name.size() + 1);
    if (const std::optional<ScalarType> type = parse_scalar_type(value)) {
      options.types[name] = *type;
    } else {
      options.sizes[name] = std::stoll(value);
    }
  }
  const Kernel kernel = load_file(argv[1]).kernel(argv[2], options);
  const driver::Compilable& definition = driver::Compilable::of(kernel, "building pipelines");
  const auto instance = definition.instantiate(
      definition.fixed_bindings(detail::bind_arguments(definition, options, {}), options, nullptr));

  runtime::DeviceRecord record = runtime::choose_device("vulkan").device;
  record.target.max_buffer_bytes = std::int64_t{4} << 30;  // A null device has no memory.
  std::map<std::string, std::string> kinds;
  Executable executable;
  run_on_deep_stack([&] {
    for (const Explanation::Launch& launch : instance->explain(record.target, {}, {}).launches)
      kinds[fmt::format("{}_{}_", argv[2], launch.name)] = launch.kind;
    ir::Module module = instance->lower(record.target, {}).module;
    ir::share_kernels(module);
    executable = driver::generate_code(std::move(module), record.target);
  });

  VkPhysicalDevice handle = VK_NULL_HANDLE;
  std::uint32_t count = 1;
  runtime::vulkan::vkEnumeratePhysicalDevices(runtime::vulkan::instance(), &count, &handle);
  const runtime::vulkan::Context context(handle, record);
  for (const KernelCode& code : executable.kernels) {
    std::string kind;
    for (const auto& [start, its_kind] : kinds) {
      if (code.entry.starts_with(start)) kind = its_kind;
    }
    fmt::print(stderr, "== {} ({}) on {}\n", code.entry, kind, record.name);
    const runtime::vulkan::Pipeline pipeline(context, code, {});
  }
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
