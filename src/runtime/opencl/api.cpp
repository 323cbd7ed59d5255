#include "runtime/opencl/api.h"

#include <fmt/core.h>

#include "support/platform/library.h"

namespace lanecast::runtime::opencl {
namespace {

template <typename Function>
void find(const SharedLibrary& library, const char* name, Function& function) {
  // `oclgrind` preloads its own.
  function = reinterpret_cast<Function>(library.find_as_linked(name));
  if (!function) throw DriverError(fmt::format("the loader, libOpenCL.so.1, is older than 1.2: it has no {}", name));
}

Functions load() {
  const SharedLibrary library("libOpenCL.so.1");
  if (!library.failure().empty()) throw DriverError("no loader (ocl-icd-libopencl1 on Debian): " + library.failure());
  Functions functions;
#define LANECAST_FIND(name) find(library, #name, functions.name);
  LANECAST_OPENCL_FUNCTIONS(LANECAST_FIND)
#undef LANECAST_FIND
  functions.clCreateBufferWithProperties = reinterpret_cast<decltype(functions.clCreateBufferWithProperties)>(
      library.find_as_linked("clCreateBufferWithProperties"));
  return functions;
}

std::string status_name(cl_int status) {
#define LANECAST_NAME(code) \
  case code: return #code
  switch (status) {
    LANECAST_NAME(CL_DEVICE_NOT_AVAILABLE);
    LANECAST_NAME(CL_COMPILER_NOT_AVAILABLE);
    LANECAST_NAME(CL_MEM_OBJECT_ALLOCATION_FAILURE);
    LANECAST_NAME(CL_OUT_OF_RESOURCES);
    LANECAST_NAME(CL_OUT_OF_HOST_MEMORY);
    LANECAST_NAME(CL_BUILD_PROGRAM_FAILURE);
    LANECAST_NAME(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    LANECAST_NAME(CL_INVALID_VALUE);
    LANECAST_NAME(CL_INVALID_COMMAND_QUEUE);
    LANECAST_NAME(CL_INVALID_BINARY);
    LANECAST_NAME(CL_INVALID_KERNEL_NAME);
    LANECAST_NAME(CL_INVALID_ARG_INDEX);
    LANECAST_NAME(CL_INVALID_ARG_VALUE);
    LANECAST_NAME(CL_INVALID_ARG_SIZE);
    LANECAST_NAME(CL_INVALID_KERNEL_ARGS);
    LANECAST_NAME(CL_INVALID_WORK_GROUP_SIZE);
    LANECAST_NAME(CL_INVALID_BUFFER_SIZE);
    LANECAST_NAME(CL_INVALID_GLOBAL_WORK_SIZE);
    default: return fmt::format("error {}", status);
  }
#undef LANECAST_NAME
}

}  // namespace

const Functions& cl() {
  static const Functions functions = load();
  return functions;
}

void check(cl_int status, std::string_view function) {
  if (status != CL_SUCCESS) throw DriverError(fmt::format("{} gave {}", function, status_name(status)));
}

}  // namespace lanecast::runtime::opencl
