#include <algorithm>
#include <array>
#include <cstring>
#include <new>
#include <optional>
#include <utility>
#include <vector>

#include "runtime/backend.h"
#include "runtime/opencl/api.h"
#include "runtime/opencl/memory.h"
#include "runtime/opencl/nvidia.h"
#include "runtime/opencl/program.h"
#include "runtime/opencl/stream.h"
#include "support/platform/memory.h"

namespace lanecast::runtime::opencl {
namespace {

/// A flush adds a fifth to the cost of a tiny call, so a busy device gets one only for this much work.
constexpr double kMaxHeldSeconds = 20e-6;

bool is_out_of_memory(cl_int status) {
  return status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_RESOURCES || status == CL_OUT_OF_HOST_MEMORY;
}

/// A kernel object for each launch. Launches that share a program, such as a network's layers, would otherwise set
/// all their arguments each time.
struct ClRecording final : Recording {
  struct Launch {
    const Program* program = nullptr;
    ClKernel kernel;
  };
  std::vector<Launch> launches;
};

ClProgram& program_of(const Dispatch& dispatch) { return static_cast<ClProgram&>(*dispatch.program); }

class ClQueue final : public Queue {
 public:
  ClQueue(Context context, Owned<cl_command_queue> queue, const DeviceRecord& record)
      : record_(record),
        context_(std::move(context)),
        main_(queue ? std::move(queue) : context_.make_queue(0)),
        part_alignment_(std::max<std::int64_t>(
            kBufferAlignment, device_info<cl_uint>(context_.device, CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8)) {}

  cl_command_queue for_command() { return main_.for_command(); }

  Target checked_target() override { return without_failed_quirks(context_, record_); }
  std::int64_t max_bound_bytes() const override { return record_.target.max_buffer_bytes; }

  std::unique_ptr<Memory> allocate(std::int64_t bytes) override {
    if (record_.type != DeviceType::Cpu) return make_memory(nullptr, bytes);
    decltype(ClMemory::storage) storage(allocate_aligned(bytes), std::free);
    std::unique_ptr<ClMemory> memory = storage ? make_memory(storage.get(), bytes) : nullptr;
    if (memory) memory->storage = std::move(storage);
    return memory;
  }

  std::unique_ptr<Memory> pin(std::int64_t bytes) override {
    if (record_.type == DeviceType::Cpu) {
      auto memory = std::make_unique<ClMemory>(nullptr, bytes, allocate_aligned(bytes));
      memory->storage.reset(memory->host);
      if (!memory->host) throw std::bad_alloc();
      return memory;
    }
    auto memory =
        std::make_unique<ClMemory>(context_.make_buffer(CL_MEM_ALLOC_HOST_PTR, bytes, nullptr), bytes, nullptr);
    memory->host = map_whole(*memory, CL_MAP_READ | CL_MAP_WRITE);
    memory->mapped_by = side().for_command();
    return memory;
  }

  std::unique_ptr<Memory> borrow(std::span<std::byte> data) override {
    std::unique_ptr<Memory> memory = make_memory(data.data(), std::ssize(data));
    if (memory) memory->owner = Memory::Owner::Host;
    return memory;
  }

  std::unique_ptr<Memory> part(Memory& whole, std::int64_t offset, std::int64_t bytes) override {
    if (whole.host && context_.is_pocl) return make_memory(whole.host + offset, bytes);
    if (offset % part_alignment_ != 0) return nullptr;
    const cl_buffer_region region = {static_cast<std::size_t>(offset), static_cast<std::size_t>(bytes)};
    cl_int status = CL_SUCCESS;
    Owned<cl_mem> buffer(
        cl().clCreateSubBuffer(ClMemory::of(whole).buffer.get(), 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &status));
    if (status == CL_INVALID_MEM_OBJECT) return nullptr;  // An application's buffer may be a part already.
    check(status, "clCreateSubBuffer");
    return std::make_unique<ClMemory>(std::move(buffer), bytes, nullptr);
  }

  /// PoCL works in the host's memory itself, and would run a map only once its threads were free.
  void map(Memory& memory, Direction direction) override {
    if (!context_.is_pocl) map_whole(memory, CL_MAP_READ | (direction == Direction::ToDevice ? CL_MAP_WRITE : 0));
  }

  void unmap(Memory& memory) override {
    if (context_.is_pocl) return;
    check(cl().clEnqueueUnmapMemObject(side().for_command(), ClMemory::of(memory).buffer.get(), memory.host, 0, nullptr,
                                       nullptr),
          "clEnqueueUnmapMemObject");
    side().finish();
  }

  Stream* side_stream() override {
    if (context_.keeps_to_one_queue) return nullptr;
    side_is_busy_ = true;
    return &side();
  }

  void copy(const Region& from, const Region& to, std::int64_t row_bytes, std::int64_t rows) override {
    main_.copy(from, to, row_bytes, rows);
  }
  Mark mark() override { return main_.mark(); }
  bool has_passed(Mark mark) override { return main_.has_passed(mark); }
  void wait_for(Mark mark) override { main_.wait_for(mark); }

  std::unique_ptr<Program> build(const KernelCode& code, std::string_view binary) override {
    return std::make_unique<ClProgram>(context_, code, binary);
  }

  void launch(const Dispatch& dispatch) override { launch(dispatch, program_of(dispatch).kernel()); }

  void launch_all(std::span<const Dispatch> dispatches, std::unique_ptr<Recording>& recording) override {
    if (!recording) recording = std::make_unique<ClRecording>();
    std::vector<ClRecording::Launch>& launches = static_cast<ClRecording&>(*recording).launches;
    launches.resize(dispatches.size());
    for (std::size_t i = 0; i < dispatches.size(); ++i) {
      const Dispatch& dispatch = dispatches[i];
      if (launches[i].program != dispatch.program) {
        launches[i] = {dispatch.program, ClKernel(program_of(dispatch).handle(), dispatch.code->entry)};
      }
      launch(dispatch, launches[i].kernel);
    }
  }

  /// On a queue of its own, because profiling makes every launch dearer.
  double time(const Dispatch& dispatch) override {
    if (!profiling_queue_) profiling_queue_ = context_.make_queue(CL_QUEUE_PROFILING_ENABLE);
    finish();
    cl_event handle = nullptr;
    enqueue(profiling_queue_.get(), dispatch, program_of(dispatch).kernel(), &handle);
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
    if (!faults_) {
      const std::int64_t bytes = kFaultWords * part_alignment_;
      fetched_faults_ = pin(bytes);
      std::vector<std::byte> zeros(bytes);
      faults_.emplace(context_.make_buffer(CL_MEM_COPY_HOST_PTR, bytes, zeros.data()), bytes, nullptr);
    }
    std::unique_ptr<Memory>& word = fault_words_.at(slot);
    if (!word) word = part(*faults_, slot * part_alignment_, kBufferAlignment);
    return *word;
  }

  void fetch_faults(int first, int end) override {
    const std::int64_t offset = first * part_alignment_;
    main_.copy({*faults_, offset}, {*fetched_faults_, offset}, (end - first) * part_alignment_, 1);
  }

  FaultRecord fault(int slot) const override {
    FaultRecord record;
    std::memcpy(&record, fetched_faults_->host + slot * part_alignment_, sizeof record);
    return record;
  }

  void clear_faults(int end) override {
    std::memset(fetched_faults_->host, 0, end * part_alignment_);
    main_.copy({*fetched_faults_}, {*faults_}, end * part_alignment_, 1);
    main_.finish();
  }

  void offer() override {
    if (idle_ || held_seconds_ >= kMaxHeldSeconds) submit();
  }

  void submit() override {
    ++submissions_;
    idle_ = false;
    held_seconds_ = 0;
    main_.submit();
  }

  std::int64_t submissions() const override { return submissions_; }

  void finish() override {
    main_.finish();
    if (std::exchange(side_is_busy_, false)) side().finish();
    idle_ = true;
  }

 private:
  ClStream& side() {
    if (context_.keeps_to_one_queue) return main_;
    return side_ ? *side_ : side_.emplace(context_.make_queue(0));
  }

  /// Null if the device is out of memory.
  std::unique_ptr<ClMemory> make_memory(void* host, std::int64_t bytes) {
    cl_int status = CL_SUCCESS;
    cl_mem buffer = cl().clCreateBuffer(context_.handle.get(), CL_MEM_READ_WRITE | (host ? CL_MEM_USE_HOST_PTR : 0),
                                        bytes, host, &status);
    auto memory = std::make_unique<ClMemory>(Owned<cl_mem>(buffer), bytes, host);
    if (is_out_of_memory(status)) return nullptr;
    check(status, "clCreateBuffer");
    if (host) return memory;
    // Drivers put off allocating until first use, which is too late to make room.
    status = cl().clEnqueueMigrateMemObjects(main_.for_command(), 1, &buffer, CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED,
                                             0, nullptr, nullptr);
    if (is_out_of_memory(status)) return nullptr;
    check(status, "clEnqueueMigrateMemObjects");
    return memory;
  }

  std::byte* map_whole(const Memory& memory, cl_map_flags flags) {
    cl_int status = CL_SUCCESS;
    void* host = cl().clEnqueueMapBuffer(side().for_command(), ClMemory::of(memory).buffer.get(), CL_TRUE, flags, 0,
                                         memory.capacity, 0, nullptr, nullptr, &status);
    check(status, "clEnqueueMapBuffer");
    return static_cast<std::byte*>(host);
  }

  void launch(const Dispatch& dispatch, ClKernel& kernel) {
    enqueue(main_.for_command(), dispatch, kernel, nullptr);
    // With no estimate, it may be long.
    held_seconds_ += dispatch.seconds > 0 ? dispatch.seconds : kMaxHeldSeconds;
  }

  static void enqueue(cl_command_queue queue, const Dispatch& dispatch, ClKernel& kernel, cl_event* event) {
    cl_uint position = 0;
    for (const Memory* memory : dispatch.buffers) {
      cl_mem handle = ClMemory::of(*memory).buffer.get();
      kernel.set_argument(position++, sizeof(cl_mem), &handle, ClMemory::of(*memory).serial);
    }
    const ArgumentLayout& layout = dispatch.code->arguments;
    for (std::size_t i = 0; !layout.spilled && i < layout.constant_offsets.size(); ++i) {
      std::uint64_t bits = 0;
      std::memcpy(&bits, &dispatch.block[layout.constant_offsets[i]], layout.constant_bytes[i]);
      kernel.set_argument(position++, layout.constant_bytes[i], &bits, bits);
    }

    std::array<std::size_t, 3> local{};
    std::array<std::size_t, 3> offset{};
    std::array<std::size_t, 3> global{};
    for (int axis = 0; axis < 3; ++axis) {
      local[axis] = dispatch.code->workgroup[axis];
      offset[axis] = dispatch.first_group[axis] * local[axis];
      global[axis] = dispatch.groups[axis] * local[axis];
    }
    check(
        cl().clEnqueueNDRangeKernel(queue, kernel.handle(), 3, dispatch.first_group == Grid{} ? nullptr : offset.data(),
                                    global.data(), local.data(), 0, nullptr, event),
        "clEnqueueNDRangeKernel");
  }

  const DeviceRecord& record_;
  Context context_;
  ClStream main_;
  std::optional<ClStream> side_;
  bool side_is_busy_ = false;
  Owned<cl_command_queue> profiling_queue_;
  std::int64_t submissions_ = 0;
  bool idle_ = true;
  double held_seconds_ = 0;

  std::int64_t part_alignment_;
  std::optional<ClMemory> faults_;
  std::unique_ptr<Memory> fetched_faults_;
  std::array<std::unique_ptr<Memory>, kFaultWords> fault_words_;
};

}  // namespace

std::unique_ptr<Queue> open_queue(Context context, Owned<cl_command_queue> queue, const DeviceRecord& record) {
  return std::make_unique<ClQueue>(std::move(context), std::move(queue), record);
}

cl_command_queue command_queue_of(Queue& queue) { return static_cast<ClQueue&>(queue).for_command(); }

}  // namespace lanecast::runtime::opencl
