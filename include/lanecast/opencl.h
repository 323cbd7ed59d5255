#pragma once

// Lanecast on an application's own OpenCL queue and buffers. This header needs OpenCL's; the library does not.

#include <CL/cl.h>

#include <cstdint>

#include "lanecast/tensor.h"

namespace lanecast::opencl {

/// A device whose work goes to this in-order queue, among the application's own commands. It retains the queue.
LANECAST_API Device adopt(cl_command_queue queue);

/// Where a tensor's elements lie.
struct Buffer {
  cl_mem memory = nullptr;
  std::int64_t offset = 0;
  std::int64_t row_pitch = 0;  ///< In bytes, from one index of the first axis to the next. 0 is dense.
};

/// A tensor in a buffer of the device's context, which it retains.
LANECAST_API Tensor wrap(const Device& device, const Buffer& buffer, ScalarType type, Shape shape);
/// The buffer is the tensor's own, so keep the tensor until your commands on it have ended.
LANECAST_API Buffer buffer_of(const Tensor& tensor);

/// Makes the device's later work wait for an event of another queue. The host does not wait.
LANECAST_API void wait_for(const Device& device, cl_event event);
/// Flushes the device's work so far, and gives an event for its end, which the caller releases.
LANECAST_API cl_event signal(const Device& device);

}  // namespace lanecast::opencl
