#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <utility>
#include <vector>

#include "runtime/backend.h"
#include "runtime/opencl/api.h"
#include "runtime/opencl/nvidia.h"
#include "runtime/opencl/program.h"
#include "support/platform/memory.h"

namespace lanecast::runtime::opencl {
namespace {

/// A flush adds a fifth to the cost of a tiny call, so a busy device gets one only for this much work.
constexpr double kMaxHeldSeconds = 20e-6;

struct ClMemory final : Memory {
  std::unique_ptr<void, decltype(&std::free)> storage{nullptr, std::free};
  Owned<cl_mem> handle;
  /// Unlike the handle, never used again for other memory.
  std::uint64_t serial = 0;
};

struct StagingSlot {
  Owned<cl_mem> buffer;
  void* host = nullptr;
  Owned<cl_event> last_copy;
};

cl_mem handle_of(const Memory& memory) { return static_cast<const ClMemory&>(memory).handle.get(); }

bool is_out_of_memory(cl_int status) {
  return status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_RESOURCES || status == CL_OUT_OF_HOST_MEMORY;
}

void wait_for(const Owned<cl_event>& event) {
  cl_event handle = event.get();
  check(cl().clWaitForEvents(1, &handle), "clWaitForEvents");
}

class ClQueue final : public Queue {
 public:
  ClQueue(Context context, const DeviceRecord& record)
      : record_(record),
        context_(std::move(context)),
        queue_(context_.make_queue(0)),
        fault_stride_(std::max<std::size_t>(
            kBufferAlignment, device_info<cl_uint>(context_.device, CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8)) {}

  ~ClQueue() override {
    for (const StagingSlot& slot : staging_) {
      if (slot.host) cl().clEnqueueUnmapMemObject(queue_.get(), slot.buffer.get(), slot.host, 0, nullptr, nullptr);
    }
    cl().clFinish(queue_.get());
  }

  Target checked_target() override { return without_failed_quirks(context_, record_); }
  std::int64_t max_bound_bytes() const override { return record_.target.max_buffer_bytes; }

  std::unique_ptr<Memory> allocate(std::int64_t bytes) override {
    auto memory = std::make_unique<ClMemory>();
    if (record_.type == DeviceType::Cpu) {
      memory->storage.reset(allocate_aligned(bytes));
      if (!memory->storage) return nullptr;
    }
    return attach(*memory, memory->storage.get(), bytes) ? std::move(memory) : nullptr;
  }

  std::unique_ptr<Memory> borrow(std::span<std::byte> data) override {
    auto memory = std::make_unique<ClMemory>();
    memory->borrowed = true;
    return attach(*memory, data.data(), std::ssize(data)) ? std::move(memory) : nullptr;
  }

  void map(Memory& memory) override { map_whole(handle_of(memory), memory.capacity); }

  void unmap(Memory& memory) override {
    check(cl().clEnqueueUnmapMemObject(queue_.get(), handle_of(memory), memory.host, 0, nullptr, nullptr),
          "clEnqueueUnmapMemObject");
    finish({});
  }

  std::byte* staging(int index) override {
    StagingSlot& slot = staging_slot(index);
    if (slot.last_copy) wait_for(std::exchange(slot.last_copy, nullptr));
    return static_cast<std::byte*>(slot.host);
  }

  void copy(Direction direction, int index, Memory& memory, std::int64_t offset, std::int64_t bytes) override {
    StagingSlot& slot = staging_slot(index);
    cl_mem buffer = handle_of(memory);
    cl_event event = nullptr;
    if (direction == Direction::ToDevice) {
      check(cl().clEnqueueWriteBuffer(queue_.get(), buffer, CL_FALSE, offset, bytes, slot.host, 0, nullptr, &event),
            "clEnqueueWriteBuffer");
    } else {
      check(cl().clEnqueueReadBuffer(queue_.get(), buffer, CL_FALSE, offset, bytes, slot.host, 0, nullptr, &event),
            "clEnqueueReadBuffer");
    }
    slot.last_copy.reset(event);
  }

  void duplicate(Memory& source, Memory& destination, std::int64_t bytes) override {
    check(cl().clEnqueueCopyBuffer(queue_.get(), handle_of(source), handle_of(destination), 0, 0, bytes, 0, nullptr,
                                   nullptr),
          "clEnqueueCopyBuffer");
  }

  std::unique_ptr<Program> build(const KernelCode& code, std::string_view binary) override {
    return std::make_unique<ClProgram>(context_, code, binary);
  }

  void launch(const Dispatch& dispatch) override {
    enqueue(queue_.get(), dispatch, nullptr);
    // With no estimate, it may be long.
    held_seconds_ += dispatch.seconds > 0 ? dispatch.seconds : kMaxHeldSeconds;
  }

  /// On a queue of its own, because profiling makes every launch dearer.
  double time(const Dispatch& dispatch) override {
    if (!profiling_queue_) profiling_queue_ = context_.make_queue(CL_QUEUE_PROFILING_ENABLE);
    finish({});
    cl_event handle = nullptr;
    enqueue(profiling_queue_.get(), dispatch, &handle);
    const Owned<cl_event> event(handle);
    check(cl().clFinish(profiling_queue_.get()), "clFinish");
    const auto nanoseconds = [&](cl_profiling_info what) {
      cl_ulong value = 0;
      check(cl().clGetEventProfilingInfo(handle, what, sizeof value, &value, nullptr), "clGetEventProfilingInfo");
      return value;
    };
    return static_cast<double>(nanoseconds(CL_PROFILING_COMMAND_END) - nanoseconds(CL_PROFILING_COMMAND_START)) * 1e-9;
  }

  /// The words are parts of one buffer, so that one read fetches them all.
  Memory& fault_word(int slot) override {
    if (!fault_buffer_) {
      fault_copy_.assign(kFaultWords * fault_stride_ / sizeof(FaultRecord), {});
      fault_buffer_ = context_.make_buffer(CL_MEM_COPY_HOST_PTR, kFaultWords * fault_stride_, fault_copy_.data());
    }
    ClMemory& word = fault_words_.at(slot);
    if (!word.handle) {
      word.serial = ++last_serial_;
      const cl_buffer_region region = {slot * fault_stride_, kBufferAlignment};
      word.handle = create("clCreateSubBuffer", cl().clCreateSubBuffer, fault_buffer_.get(), CL_MEM_READ_WRITE,
                           CL_BUFFER_CREATE_TYPE_REGION, &region);
    }
    return word;
  }

  void offer() override {
    if (idle_ || held_seconds_ >= kMaxHeldSeconds) submit();
  }

  void submit() override {
    ++submissions_;
    idle_ = false;
    held_seconds_ = 0;
    check_queue(cl().clFlush(queue_.get()), "clFlush");
  }

  std::int64_t submissions() const override { return submissions_; }

  void finish(std::span<FaultRecord> fault_words) override {
    if (!failure_.empty()) throw DriverError(failure_);
    if (!fault_words.empty()) collect(fault_words);
    check_queue(cl().clFinish(queue_.get()), "clFinish");
    idle_ = true;
  }

 private:
  /// After such a failure nobody knows which commands ran, whatever later calls answer.
  void check_queue(cl_int status, std::string_view function) try {
    check(status, function);
  } catch (const DriverError& error) {
    failure_ = error.what();
    throw;
  }

  /// False if the device is out of memory.
  bool attach(ClMemory& memory, void* host, std::int64_t bytes) {
    cl_int status = CL_SUCCESS;
    cl_mem handle = cl().clCreateBuffer(context_.handle.get(), CL_MEM_READ_WRITE | (host ? CL_MEM_USE_HOST_PTR : 0),
                                        bytes, host, &status);
    memory.handle.reset(handle);
    memory.host = static_cast<std::byte*>(host);
    memory.capacity = bytes;
    memory.serial = ++last_serial_;
    if (is_out_of_memory(status)) return false;
    check(status, "clCreateBuffer");
    if (host) return true;
    // Drivers put off allocating until first use, which is too late to make room.
    status = cl().clEnqueueMigrateMemObjects(queue_.get(), 1, &handle, CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0,
                                             nullptr, nullptr);
    if (is_out_of_memory(status)) return false;
    check(status, "clEnqueueMigrateMemObjects");
    return true;
  }

  void* map_whole(cl_mem buffer, std::int64_t bytes) {
    cl_int status = CL_SUCCESS;
    void* host = cl().clEnqueueMapBuffer(queue_.get(), buffer, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, bytes, 0,
                                         nullptr, nullptr, &status);
    check(status, "clEnqueueMapBuffer");
    return host;
  }

  StagingSlot& staging_slot(int index) {
    StagingSlot& slot = staging_.at(index);
    if (!slot.host) {
      slot.buffer = context_.make_buffer(CL_MEM_ALLOC_HOST_PTR, kStagingBytes, nullptr);
      slot.host = map_whole(slot.buffer.get(), kStagingBytes);
    }
    return slot;
  }

  void enqueue(cl_command_queue queue, const Dispatch& dispatch, cl_event* event) {
    auto& program = static_cast<ClProgram&>(*dispatch.program);
    cl_uint position = 0;
    for (const Memory* memory : dispatch.buffers) {
      cl_mem handle = handle_of(*memory);
      program.set_argument(position++, sizeof(cl_mem), &handle, static_cast<const ClMemory*>(memory)->serial);
    }
    const ArgumentLayout& layout = dispatch.code->arguments;
    for (std::size_t i = 0; !layout.spilled && i < layout.constant_offsets.size(); ++i) {
      std::uint64_t bits = 0;
      std::memcpy(&bits, &dispatch.block[layout.constant_offsets[i]], layout.constant_bytes[i]);
      program.set_argument(position++, layout.constant_bytes[i], &bits, bits);
    }

    std::array<std::size_t, 3> local{};
    std::array<std::size_t, 3> offset{};
    std::array<std::size_t, 3> global{};
    for (int axis = 0; axis < 3; ++axis) {
      local[axis] = dispatch.code->workgroup[axis];
      offset[axis] = dispatch.first_group[axis] * local[axis];
      global[axis] = dispatch.groups[axis] * local[axis];
    }
    check(cl().clEnqueueNDRangeKernel(queue, program.kernel(), 3,
                                      dispatch.first_group == Grid{} ? nullptr : offset.data(), global.data(),
                                      local.data(), 0, nullptr, event),
          "clEnqueueNDRangeKernel");
  }

  void collect(std::span<FaultRecord> words) {
    const std::size_t bytes = words.size() * fault_stride_;
    cl_mem buffer = fault_buffer_.get();
    check_queue(
        cl().clEnqueueReadBuffer(queue_.get(), buffer, CL_TRUE, 0, bytes, fault_copy_.data(), 0, nullptr, nullptr),
        "clEnqueueReadBuffer");
    for (std::size_t i = 0; i < words.size(); ++i) {
      words[i] = std::exchange(fault_copy_[i * fault_stride_ / sizeof(FaultRecord)], {});
    }
    if (std::all_of(words.begin(), words.end(), [](const FaultRecord& record) { return record.greatest == 0; })) return;
    check_queue(
        cl().clEnqueueWriteBuffer(queue_.get(), buffer, CL_TRUE, 0, bytes, fault_copy_.data(), 0, nullptr, nullptr),
        "clEnqueueWriteBuffer");
  }

  const DeviceRecord& record_;
  Context context_;
  Owned<cl_command_queue> queue_;
  Owned<cl_command_queue> profiling_queue_;
  std::string failure_;
  std::int64_t submissions_ = 0;
  std::uint64_t last_serial_ = 0;
  bool idle_ = true;
  double held_seconds_ = 0;
  std::array<StagingSlot, kStagingSlots> staging_;

  std::size_t fault_stride_;
  std::vector<FaultRecord> fault_copy_;
  Owned<cl_mem> fault_buffer_;
  std::array<ClMemory, kFaultWords> fault_words_;
};

}  // namespace

std::unique_ptr<Queue> open_queue(Context context, const DeviceRecord& record) {
  return std::make_unique<ClQueue>(std::move(context), record);
}

}  // namespace lanecast::runtime::opencl
