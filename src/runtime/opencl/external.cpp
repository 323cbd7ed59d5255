#include "runtime/opencl/external.h"

#include <fmt/core.h>

#include <array>
#include <vector>

#include "runtime/opencl/memory.h"
#include "support/platform/descriptor.h"

namespace lanecast::runtime::opencl {
namespace {

cl_device_id device_with(cl_command_queue queue, std::string_view extension) {
  auto* device = queue_info<cl_device_id>(queue, CL_QUEUE_DEVICE);
  if (query_text("clGetDeviceInfo", cl().clGetDeviceInfo, device, CL_DEVICE_EXTENSIONS).find(extension) ==
      std::string::npos) {
    throw DriverError(fmt::format("it lacks {}", extension));
  }
  return device;
}

void* extension_function(cl_device_id device, const char* name) {
  void* function =
      cl().clGetExtensionFunctionAddressForPlatform(device_info<cl_platform_id>(device, CL_DEVICE_PLATFORM), name);
  if (function == nullptr) throw DriverError(fmt::format("it lacks {}", name));
  return function;
}

void hand_over(decltype(&clEnqueueAcquireExternalMemObjectsKHR) function, std::string_view name, Queue& queue,
               std::span<const Memory* const> memories) {
  std::vector<cl_mem> buffers;
  for (const Memory* memory : memories) buffers.push_back(ClMemory::of(*memory).buffer.get());
  if (buffers.empty()) return;
  check(function(command_queue_of(queue), static_cast<cl_uint>(buffers.size()), buffers.data(), 0, nullptr, nullptr),
        name);
}

}  // namespace

std::unique_ptr<Memory> import_memory(Queue& queue, int descriptor, std::int64_t bytes) {
  Descriptor file(descriptor);
  cl_command_queue commands = command_queue_of(queue);
  device_with(commands, "cl_khr_external_memory_opaque_fd");
  if (!cl().clCreateBufferWithProperties) throw DriverError("the loader, libOpenCL.so.1, is older than 3.0");
  const std::array<cl_properties, 3> properties = {CL_EXTERNAL_MEMORY_HANDLE_OPAQUE_FD_KHR,
                                                   static_cast<cl_properties>(descriptor), 0};
  Owned<cl_mem> buffer =
      create("clCreateBufferWithProperties", cl().clCreateBufferWithProperties,
             queue_info<cl_context>(commands, CL_QUEUE_CONTEXT), properties.data(), CL_MEM_READ_WRITE, bytes, nullptr);
  file.disown();
  return std::make_unique<ClMemory>(std::move(buffer), bytes, nullptr);
}

ImportedSemaphore::ImportedSemaphore(Queue& queue, int descriptor) {
  Descriptor file(descriptor);
  cl_command_queue commands = command_queue_of(queue);
  cl_device_id device = device_with(commands, "cl_khr_external_semaphore_opaque_fd");
#define LANECAST_EXTENSION(name) reinterpret_cast<decltype(&(name))>(extension_function(device, #name))
  wait_ = LANECAST_EXTENSION(clEnqueueWaitSemaphoresKHR);
  signal_ = LANECAST_EXTENSION(clEnqueueSignalSemaphoresKHR);
  acquire_ = LANECAST_EXTENSION(clEnqueueAcquireExternalMemObjectsKHR);
  release_ = LANECAST_EXTENSION(clEnqueueReleaseExternalMemObjectsKHR);
  const auto make = LANECAST_EXTENSION(clCreateSemaphoreWithPropertiesKHR);
  const auto destroy = LANECAST_EXTENSION(clReleaseSemaphoreKHR);
#undef LANECAST_EXTENSION

  const std::array<cl_properties, 5> properties = {CL_SEMAPHORE_TYPE_KHR, CL_SEMAPHORE_TYPE_BINARY_KHR,
                                                   CL_SEMAPHORE_HANDLE_OPAQUE_FD_KHR,
                                                   static_cast<cl_properties>(descriptor), 0};
  cl_int status = CL_SUCCESS;
  cl_semaphore_khr handle = make(queue_info<cl_context>(commands, CL_QUEUE_CONTEXT), properties.data(), &status);
  check(status, "clCreateSemaphoreWithPropertiesKHR");
  file.disown();
  handle_.reset(handle, destroy);
}

void ImportedSemaphore::acquire(Queue& queue, std::span<const Memory* const> memories) const {
  cl_semaphore_khr handle = handle_.get();
  check(wait_(command_queue_of(queue), 1, &handle, nullptr, 0, nullptr, nullptr), "clEnqueueWaitSemaphoresKHR");
  hand_over(acquire_, "clEnqueueAcquireExternalMemObjectsKHR", queue, memories);
}

void ImportedSemaphore::release(Queue& queue, std::span<const Memory* const> memories) const {
  hand_over(release_, "clEnqueueReleaseExternalMemObjectsKHR", queue, memories);
  cl_semaphore_khr handle = handle_.get();
  check(signal_(command_queue_of(queue), 1, &handle, nullptr, 0, nullptr, nullptr), "clEnqueueSignalSemaphoresKHR");
  queue.submit();
}

}  // namespace lanecast::runtime::opencl
