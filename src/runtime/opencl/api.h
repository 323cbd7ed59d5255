#pragma once

// The OpenCL ICD loader, opened at run time.

#include <CL/cl.h>
#include <CL/cl_ext.h>

#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

#include "runtime/backend.h"

namespace lanecast::runtime::opencl {

// clang-format off
#define LANECAST_OPENCL_FUNCTIONS(X) \
  X(clBuildProgram) X(clCreateBuffer) X(clCreateCommandQueue) X(clCreateContext) X(clCreateKernel) \
  X(clCreateProgramWithBinary) X(clCreateProgramWithSource) X(clCreateSubBuffer) X(clEnqueueBarrierWithWaitList) \
  X(clEnqueueCopyBuffer) X(clEnqueueCopyBufferRect) X(clEnqueueMapBuffer) X(clEnqueueMarkerWithWaitList) \
  X(clEnqueueMigrateMemObjects) X(clEnqueueNDRangeKernel) X(clEnqueueReadBuffer) X(clEnqueueUnmapMemObject) \
  X(clEnqueueWriteBuffer) X(clFinish) X(clFlush) X(clGetCommandQueueInfo) X(clGetDeviceIDs) X(clGetDeviceInfo) \
  X(clGetEventInfo) X(clGetEventProfilingInfo) X(clGetKernelWorkGroupInfo) X(clGetMemObjectInfo) \
  X(clGetExtensionFunctionAddressForPlatform) X(clGetPlatformIDs) X(clGetPlatformInfo) \
  X(clGetProgramBuildInfo) X(clGetProgramInfo) X(clReleaseCommandQueue) X(clReleaseContext) X(clReleaseEvent) \
  X(clReleaseKernel) X(clReleaseMemObject) X(clReleaseProgram) X(clRetainCommandQueue) X(clRetainContext) \
  X(clRetainMemObject) X(clSetKernelArg) X(clWaitForEvents)
// clang-format on

struct Functions {
#define LANECAST_DECLARE(name) decltype(&::name) name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  LANECAST_OPENCL_FUNCTIONS(LANECAST_DECLARE)
#undef LANECAST_DECLARE
  /// Null in a loader that is older than 3.0.
  cl_mem(CL_API_CALL* clCreateBufferWithProperties)(cl_context, const cl_properties*, cl_mem_flags, std::size_t, void*,
                                                    cl_int*) = nullptr;
};

/// Throws `DriverError` if there is no loader.
const Functions& cl();

/// Throws `DriverError`, naming the function and the status.
void check(cl_int status, std::string_view function);

struct Release {
  void operator()(cl_context handle) const { cl().clReleaseContext(handle); }
  void operator()(cl_command_queue handle) const { cl().clReleaseCommandQueue(handle); }
  void operator()(cl_mem handle) const { cl().clReleaseMemObject(handle); }
  void operator()(cl_program handle) const { cl().clReleaseProgram(handle); }
  void operator()(cl_kernel handle) const { cl().clReleaseKernel(handle); }
  void operator()(cl_event handle) const { cl().clReleaseEvent(handle); }
};

template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

/// Calls a function whose last parameter takes the status, and owns what it gives.
template <typename Function, typename... Arguments>
auto create(std::string_view name, Function function, Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  Owned<decltype(function(arguments..., &status))> handle(function(arguments..., &status));
  check(status, name);
  return handle;
}

/// Calls one of the `clGet…Info` functions for a text.
template <typename Function, typename... Arguments>
std::string query_text(std::string_view name, Function function, Arguments... arguments) {
  std::size_t size = 0;
  check(function(arguments..., 0, nullptr, &size), name);
  std::string text(size, '\0');
  check(function(arguments..., size, text.data(), nullptr), name);
  text.resize(text.find_last_not_of(std::string_view(" \n\0", 3)) + 1);
  return text;
}

/// Calls one of them for a value.
template <typename T, typename Function, typename... Arguments>
T query(std::string_view name, Function function, Arguments... arguments) {
  T value{};
  check(function(arguments..., sizeof(T), &value, nullptr), name);  // NOLINT(bugprone-sizeof-expression)
  return value;
}

template <typename T>
T device_info(cl_device_id device, cl_device_info what) {
  return query<T>("clGetDeviceInfo", cl().clGetDeviceInfo, device, what);
}

template <typename T>
T queue_info(cl_command_queue queue, cl_command_queue_info what) {
  return query<T>("clGetCommandQueueInfo", cl().clGetCommandQueueInfo, queue, what);
}

/// One device, with the context that its objects live in.
struct Context {
  cl_device_id device = nullptr;
  Owned<cl_context> handle;
  bool is_pocl = false;
  bool is_nvidia = false;
  /// rusticl 22 loses what is mapped on one queue and used on another.
  bool keeps_to_one_queue = false;

  Owned<cl_command_queue> make_queue(cl_command_queue_properties properties) const {
    return create("clCreateCommandQueue", cl().clCreateCommandQueue, handle.get(), device, properties);
  }
  Owned<cl_mem> make_buffer(cl_mem_flags flags, std::size_t bytes, void* host) const {
    return create("clCreateBuffer", cl().clCreateBuffer, handle.get(), flags, bytes, host);
  }
};

/// Makes a command queue, unless it is given one.
std::unique_ptr<Queue> open_queue(Context context, Owned<cl_command_queue> queue, const DeviceRecord& record);

/// For a command that is about to be queued.
cl_command_queue command_queue_of(Queue& queue);

/// The record of an application's queue, which opening it retains.
DeviceRecord read_adopted_record(cl_command_queue queue);

}  // namespace lanecast::runtime::opencl
