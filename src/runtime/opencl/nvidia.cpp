#include "runtime/opencl/nvidia.h"

#include <fmt/core.h>

#include <array>
#include <optional>

#include "runtime/log.h"
#include "runtime/opencl/program.h"
#include "runtime/store/store.h"
#include "support/box_functions.h"
#include "support/driver_faults.h"
#include "support/hardware.h"

namespace lanecast::runtime::opencl {
namespace {

constexpr int kWarp = 32;
/// The first with `shfl.sync` and independent threads.
constexpr int kVolta = 70;
/// The first with these `mma.sync` shapes, `bf16` and `cp.async`.
constexpr int kAmpere = 80;
constexpr int kHopper = 90;
constexpr int kFirstBlackwellGeForce = 120;
/// The chip allows 227 KiB, of which the driver takes a few bytes.
constexpr std::int64_t kHopperSharedBytes = 226 * 1024;

constexpr std::size_t kProbeThreads = 128;
/// Each thread gives its neighbour's number, by way of the far end of local memory and a shuffle.
constexpr std::string_view kProbe = R"(
kernel __attribute__((reqd_work_group_size(128, 1, 1))) void probe(global int* out) {
  local int cells[CELLS];
  const int thread = get_local_id(0);
  for (int i = thread; i < CELLS; i += 128) cells[i] = CELLS - 1 - i;
  barrier(CLK_LOCAL_MEM_FENCE);
  int value = cells[CELLS - 1 - thread];
#if WGMMA
  asm volatile("//sm_90a wgmma.fence.sync.aligned;");
#endif
  asm volatile("shfl.sync.bfly.b32 %0, %0, 1, 31, -1;" : "+r"(value));
  out[thread] = value;
}
)";

/// The same values, by way of a box. Drivers differ in the unit of a map's strides.
constexpr std::string_view kBoxProbe = R"(
kernel __attribute__((reqd_work_group_size(128, 1, 1))) void probe(global int* out) {
  local int box[8 * 32] __attribute__((aligned(1024)));
  local uint signal[2] __attribute__((aligned(8)));
  const int thread = get_local_id(0);
  global uint* map = (global uint*)out + 128;
  global int* source = out + 256;
  source[4 + thread / 32 * 64 + thread % 32] = thread ^ 1;
  asm volatile("fence.proxy.async;" ::: "memory");
  lc_describe(map, (global uint4*)source, 8, 4, 16, 8);
  barrier(CLK_GLOBAL_MEM_FENCE);
  lc_start_boxes(signal, map, 1, 1);
  barrier(CLK_LOCAL_MEM_FENCE);
  lc_copy_box((local uint4*)box, signal, map, 8, 0, 0, 1);
  lc_commit_boxes(signal);
  lc_await_boxes(signal, 0);
  out[thread] = box[thread ^ thread / 32 * 4] + box[128 + thread];
}
)";
/// Room for strides that are taken as 16 times too long.
constexpr std::size_t kProbeWords = 8192;

bool gives_neighbours(const Context& context, std::string source, bool retargets) try {
  KernelCode code;
  code.entry = "probe";
  code.needs_ptx_retarget = retargets;
  code.code = std::move(source);
  ClProgram program(context, code, {});

  std::array<cl_int, kProbeWords> values{};
  const Owned<cl_command_queue> queue = context.make_queue(0);
  const Owned<cl_mem> buffer = context.make_buffer(CL_MEM_COPY_HOST_PTR, sizeof values, values.data());
  cl_mem handle = buffer.get();
  check(cl().clSetKernelArg(program.kernel().handle(), 0, sizeof(cl_mem), &handle), "clSetKernelArg");
  check(cl().clEnqueueNDRangeKernel(queue.get(), program.kernel().handle(), 1, nullptr, &kProbeThreads, &kProbeThreads,
                                    0, nullptr, nullptr),
        "clEnqueueNDRangeKernel");
  check(cl().clEnqueueReadBuffer(queue.get(), handle, CL_TRUE, 0, sizeof values, values.data(), 0, nullptr, nullptr),
        "clEnqueueReadBuffer");
  for (std::size_t thread = 0; thread < kProbeThreads; ++thread) {
    if (values[thread] != static_cast<cl_int>(thread ^ 1)) throw DriverError("it gave wrong values");
  }
  return true;
} catch (const DriverError& error) {
  log(LogLevel::Debug, fmt::format("a check of the driver's quirks failed: {}", error.what()));
  return false;
}

bool holds(const Context& context, const Quirks& quirks) {
  const std::int64_t cells = quirks.static_shared_bytes > 0 ? quirks.static_shared_bytes / 4 : kProbeThreads;
  return gives_neighbours(context,
                          fmt::format("#define CELLS {}\n#define WGMMA {:d}\n{}", cells, quirks.ptx_retarget, kProbe),
                          quirks.ptx_retarget);
}

std::string box_probe() {
  return fmt::format("{}\n{}\n{}\n{}\n{}\n{}", kDescribeFunction, kStartBoxesFunction, kCopyBoxFunction,
                     kCommitBoxesFunction, kAwaitBoxesFunction, kBoxProbe);
}

}  // namespace

void add_nvidia_quirks(Target& target, int architecture) {
  using enum ScalarType;
  target.accurate_native_maths = true;
  target.faults = nvidia_faults(CodeFormat::OpenClC);
  // Within a generation, the minor version 0 is the data centre's chip.
  const bool is_large = architecture >= kVolta && architecture % 10 == 0 && architecture < kFirstBlackwellGeForce;
  target.hardware = !is_large ? hardware::kGeForce : architecture < kHopper ? hardware::kAmpere : hardware::kHopper;
  if (architecture != kHopper) target.shared_bytes -= kNvidiaReservedSharedBytes;
  if (architecture < kVolta) return;
  target.quirks.inline_ptx = architecture;
  target.subgroup_size = kWarp;
  target.float32_atomic_add = true;
  if (architecture >= kAmpere) {
    target.matrix_shapes = {{16, 16, 16, F16, F32}, {16, 16, 16, BF16, F32}, {16, 16, 32, I8, I32}};
    target.known_matrix_layout = target.background_copies = target.nan_keeping_min_max = true;
  }
  if (architecture == kHopper) {
    target.matrix_shapes.push_back({16, 16, 8, F64, F64});
    target.quirks.ptx_retarget = target.background_products = target.box_copies = true;
    target.quirks.static_shared_bytes = kHopperSharedBytes;
  }
}

Target without_failed_quirks(const Context& context, const DeviceRecord& record) {
  Target target = record.target;
  Quirks& quirks = target.quirks;
  if (quirks.inline_ptx == 0) return target;

  // Only success is remembered, since a check may also fail for a passing reason.
  const std::unique_ptr<Store> cache = Store::kernel_cache();
  const auto is_shown = [&](std::string_view probe, const auto& check) {
    const std::string key = digest({"quirks hold", record.fingerprint(), probe});
    if (cache->get(key)) return true;
    if (!check()) return false;
    cache->put(key, "yes");
    return true;
  };
  target.box_copies =
      target.box_copies && is_shown(box_probe(), [&] { return gives_neighbours(context, box_probe(), true); });
  if (is_shown(kProbe, [&] { return holds(context, quirks); })) return target;

  quirks.ptx_retarget = quirks.ptx_retarget && holds(context, {.ptx_retarget = true});
  target.background_products = quirks.ptx_retarget;
  target.box_copies = target.box_copies && quirks.ptx_retarget;
  if (quirks.static_shared_bytes > 0 && !holds(context, quirks)) {
    quirks.static_shared_bytes = 0;
    target.shared_bytes -= kNvidiaReservedSharedBytes;
  }
  if (!holds(context, {})) {
    quirks.inline_ptx = 0;
    target.known_matrix_layout = target.background_copies = target.nan_keeping_min_max = false;
    target.subgroup_size = 0;
    target.float32_atomic_add = false;
    target.matrix_shapes.clear();
  }
  return target;
}

}  // namespace lanecast::runtime::opencl
