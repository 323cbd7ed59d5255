// build_pipelines FILE KERNEL SIZE=VALUE…
//
// Has the first Vulkan device's driver build a kernel's launches, and runs nothing, so the device may be a null one.

#include <fmt/core.h>

#include <cstdint>
#include <exception>
#include <string>

#include "driver/calls/binding.h"
#include "driver/compiler/pipeline.h"
#include "runtime/select/discovery.h"
#include "runtime/vulkan/pipeline.h"

int main(int argc, char** argv) try {
  using namespace lanecast;
  Options options;
  for (int i = 3; i < argc; ++i) {
    const std::string size = argv[i];
    options.sizes[size.substr(0, size.find('='))] = std::stoll(size.substr(size.find('=') + 1));
  }
  const Kernel kernel = load_file(argv[1]).kernel(argv[2], options);
  const driver::Compilable& definition = driver::Compilable::of(kernel, "building pipelines");
  const Bindings fixed = definition.fixed_bindings(detail::bind_arguments(definition, options, {}), options, nullptr);

  runtime::DeviceRecord record = runtime::choose_device("vulkan").device;
  record.target.max_buffer_bytes = std::int64_t{4} << 30;  // A null device has no memory.
  VkPhysicalDevice handle = VK_NULL_HANDLE;
  std::uint32_t count = 1;
  runtime::vulkan::vkEnumeratePhysicalDevices(runtime::vulkan::instance(), &count, &handle);
  const runtime::vulkan::Context context(handle, record);
  for (const KernelCode& code : driver::build(*definition.instantiate(fixed), record.target, {}).kernels) {
    fmt::print(stderr, "== {} on {}\n", code.entry, record.name);
    const runtime::vulkan::Pipeline pipeline(context, code, {});
  }
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
