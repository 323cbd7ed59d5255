// The functions of lanecast/opencl.h.

#include "lanecast/opencl.h"

#include "driver/calls/handles.h"
#include "runtime/execute/engine.h"
#include "runtime/opencl/api.h"
#include "runtime/opencl/memory.h"
#include "support/fail.h"

namespace lanecast::opencl {

using namespace runtime::opencl;

namespace {

runtime::Engine& engine_of(const Device& device) { return detail::opened_for(device, runtime::Api::OpenCl).engine(); }

template <typename T>
T buffer_info(cl_mem memory, cl_mem_info what) {
  return query<T>("clGetMemObjectInfo", cl().clGetMemObjectInfo, memory, what);
}

std::unique_ptr<runtime::Memory> retained(cl_mem buffer, cl_command_queue queue) {
  if (buffer_info<cl_context>(buffer, CL_MEM_CONTEXT) != queue_info<cl_context>(queue, CL_QUEUE_CONTEXT)) {
    fail(ErrorKind::Usage, "the buffer is of another context than the device's; adopt a queue of that context");
  }
  if (buffer_info<cl_mem_object_type>(buffer, CL_MEM_TYPE) != CL_MEM_OBJECT_BUFFER) {
    fail(ErrorKind::Usage, "a tensor wraps a buffer, not an image");
  }
  const auto bytes = static_cast<std::int64_t>(buffer_info<std::size_t>(buffer, CL_MEM_SIZE));
  check(cl().clRetainMemObject(buffer), "clRetainMemObject");
  auto memory = std::make_unique<ClMemory>(Owned<cl_mem>(buffer), bytes, nullptr);
  memory->owner = runtime::Memory::Owner::Application;
  if (cl_mem parent = buffer_info<cl_mem>(buffer, CL_MEM_ASSOCIATED_MEMOBJECT)) {
    memory->handle = reinterpret_cast<std::uintptr_t>(parent);
    memory->start = static_cast<std::int64_t>(buffer_info<std::size_t>(buffer, CL_MEM_OFFSET));
  }
  return memory;
}

}  // namespace

Device adopt(cl_command_queue queue) try {
  if (queue == nullptr) fail(ErrorKind::Usage, "the queue to adopt is null");
  if (queue_info<cl_command_queue_properties>(queue, CL_QUEUE_PROPERTIES) & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) {
    fail(ErrorKind::Usage, "Lanecast needs an in-order queue; make one on the same context, and order it by events");
  }
  return detail::adopt_device(read_adopted_record(queue));
} catch (const runtime::DriverError& error) {
  fail(ErrorKind::Device, "cannot adopt the OpenCL queue: {}", error.what());
}

Tensor wrap(const Device& device, const Buffer& buffer, ScalarType type, Shape shape) {
  if (buffer.memory == nullptr) fail(ErrorKind::Usage, "the buffer to wrap is null");
  std::unique_ptr<runtime::Memory> memory;
  engine_of(device).use_queue(
      "wrap", [&](runtime::Queue& queue) { memory = retained(buffer.memory, command_queue_of(queue)); });
  return detail::wrap_memory(device, std::move(memory), {type, std::move(shape)}, buffer.offset, buffer.row_pitch);
}

Buffer buffer_of(const Tensor& tensor) {
  runtime::Engine& engine = engine_of(tensor.device());
  const runtime::Buffer& buffer = *detail::storage_of(tensor).buffer;
  engine.share(buffer.allocation());
  return {ClMemory::of(*buffer.allocation().memory).buffer.get(), buffer.extent().offset, tensor.row_pitch()};
}

void wait_for(const Device& device, cl_event event) {
  engine_of(device).use_queue("wait for", [&](runtime::Queue& queue) {
    check(cl().clEnqueueBarrierWithWaitList(command_queue_of(queue), 1, &event, nullptr),
          "clEnqueueBarrierWithWaitList");
  });
}

cl_event signal(const Device& device) {
  Owned<cl_event> event;
  engine_of(device).use_queue("signal", [&](runtime::Queue& queue) {
    cl_event marker = nullptr;
    check(cl().clEnqueueMarkerWithWaitList(command_queue_of(queue), 0, nullptr, &marker),
          "clEnqueueMarkerWithWaitList");
    event.reset(marker);
    queue.submit();
  });
  return event.release();
}

}  // namespace lanecast::opencl
