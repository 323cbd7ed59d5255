// Lists OpenCL's devices, and reads each into a record.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <sstream>
#include <utility>
#include <vector>

#include "runtime/backend.h"
#include "runtime/opencl/api.h"
#include "runtime/opencl/nvidia.h"
#include "support/driver_faults.h"
#include "support/hardware.h"

namespace lanecast::runtime {
namespace opencl {
namespace {

// NVIDIA's driver answers these, but the Khronos headers do not name them.
constexpr cl_device_info kPciBusNv = 0x4008;
constexpr cl_device_info kPciSlotNv = 0x4009;
constexpr cl_device_info kPciDomainNv = 0x400A;

class ClAdapter final : public Adapter {
 public:
  /// `adopted` is an application's queue, or null.
  ClAdapter(cl_platform_id platform, cl_device_id device, bool is_pocl, cl_command_queue adopted)
      : platform_(platform), device_(device), is_pocl_(is_pocl), adopted_(adopted) {}

  std::unique_ptr<Queue> open(const DeviceRecord& record) const override {
    Context context = {device_, open_context(), is_pocl_, record.target.faults.has(DriverFault::Complements)};
    context.keeps_to_one_queue = record.driver.starts_with("rusticl");
    if (adopted_) check(cl().clRetainCommandQueue(adopted_), "clRetainCommandQueue");
    return open_queue(std::move(context), Owned<cl_command_queue>(adopted_), record);
  }

  bool is_adopted() const override { return adopted_ != nullptr; }

 private:
  Owned<cl_context> open_context() const {
    if (adopted_) {
      auto* context = queue_info<cl_context>(adopted_, CL_QUEUE_CONTEXT);
      check(cl().clRetainContext(context), "clRetainContext");
      return Owned<cl_context>(context);
    }
    const std::array<cl_context_properties, 3> properties = {CL_CONTEXT_PLATFORM,
                                                             reinterpret_cast<cl_context_properties>(platform_), 0};
    return create("clCreateContext", cl().clCreateContext, properties.data(), 1U, &device_, nullptr, nullptr);
  }

  cl_platform_id platform_;
  cl_device_id device_;
  bool is_pocl_;
  cl_command_queue adopted_;
};

class DeviceReader {
 public:
  explicit DeviceReader(cl_device_id device) : device_(device) {}

  /// What is read before a failure stays in `record`, so that the device can be listed with the reason.
  void read(DeviceRecord& record, std::string_view platform_name) {
    record.name = text(CL_DEVICE_NAME);
    record.driver = fmt::format("{} {}", platform_name, text(CL_DRIVER_VERSION));
    extensions_ = " " + text(CL_DEVICE_EXTENSIONS) + " ";
    record.type = type();
    record.memory_bytes = bytes(CL_DEVICE_GLOBAL_MEM_SIZE);
    if (has("cl_khr_device_uuid")) record.uuid = format_uuid(info<std::array<std::uint8_t, 16>>(CL_DEVICE_UUID_KHR));
    record.pci = pci();
    record.left_out = objection();
    if (!record.left_out.empty()) return;
    record.target.name = record.name;
    record.target.cpu = record.type == DeviceType::Cpu;
    if (record.target.cpu) record.target.hardware = hardware::kCpu;
    read_types(record.target);
    read_limits(record.target);
    if (platform_name == "rusticl") add_rusticl_faults(record.target);
    if (has("cl_nv_device_attribute_query") && platform_name.starts_with("NVIDIA")) {
      add_nvidia_quirks(record.target, count(CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV) * 10 +
                                           count(CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV));
    }
  }

 private:
  template <typename T>
  T info(cl_device_info what) const {
    return device_info<T>(device_, what);
  }
  std::string text(cl_device_info what) const {
    return query_text("clGetDeviceInfo", cl().clGetDeviceInfo, device_, what);
  }
  int count(cl_device_info what) const { return static_cast<int>(info<cl_uint>(what)); }
  std::int64_t bytes(cl_device_info what) const {
    return static_cast<std::int64_t>(std::min<cl_ulong>(info<cl_ulong>(what), INT64_MAX / 2));
  }
  bool has(std::string_view extension) const {
    return extensions_.find(fmt::format(" {} ", extension)) != std::string::npos;
  }

  DeviceType type() const {
    const auto bits = info<cl_device_type>(CL_DEVICE_TYPE);
    const bool cpu = (bits & CL_DEVICE_TYPE_CPU) != 0;
    const bool gpu = (bits & CL_DEVICE_TYPE_GPU) != 0;
    // A simulator such as Oclgrind claims to be everything.
    if (cpu && gpu) return DeviceType::Other;
    if (cpu) return DeviceType::Cpu;
    if (gpu) return info<cl_bool>(CL_DEVICE_HOST_UNIFIED_MEMORY) ? DeviceType::Integrated : DeviceType::Discrete;
    return DeviceType::Accelerator;
  }

  std::string pci() const try {
    if (has("cl_khr_pci_bus_info")) {
      const auto bus = info<cl_device_pci_bus_info_khr>(CL_DEVICE_PCI_BUS_INFO_KHR);
      return format_pci(bus.pci_domain, bus.pci_bus, bus.pci_device, bus.pci_function);
    }
    if (has("cl_nv_device_attribute_query")) {
      const int slot = count(kPciSlotNv);
      return format_pci(count(kPciDomainNv), count(kPciBusNv), slot >> 3, slot & 7);
    }
    if (has("cl_amd_device_attribute_query")) {
      const auto bus = info<cl_device_topology_amd>(CL_DEVICE_TOPOLOGY_AMD).pcie;
      if (bus.type == CL_DEVICE_TOPOLOGY_TYPE_PCIE_AMD) {
        return format_pci(0, static_cast<std::uint8_t>(bus.bus), bus.device, bus.function);
      }
    }
    return {};
  } catch (const DriverError&) {
    // Older versions of the vendors' extensions lack these queries.
    return {};
  }

  std::string objection() const {
    const std::string version = text(CL_DEVICE_VERSION);
    if (version.starts_with("OpenCL 1.0") || version.starts_with("OpenCL 1.1")) return "it is older than OpenCL 1.2";
    if (!info<cl_bool>(CL_DEVICE_AVAILABLE)) return "its driver says that it is not available";
    if (!info<cl_bool>(CL_DEVICE_COMPILER_AVAILABLE)) return "its driver has no compiler";
    if (!info<cl_bool>(CL_DEVICE_ENDIAN_LITTLE)) return "it is big-endian";
    // The embedded profile may do without either.
    const auto floats = info<cl_device_fp_config>(CL_DEVICE_SINGLE_FP_CONFIG);
    if ((floats & CL_FP_INF_NAN) == 0) return "its floats have no infinities or NaN";
    if ((floats & CL_FP_ROUND_TO_NEAREST) == 0) return "its floats do not round to nearest";
    return {};
  }

  void read_types(Target& target) const {
    target.format = CodeFormat::OpenClC;
    target.int8 = target.int16 = target.storage8 = target.storage16 = true;
    const bool is_full_profile = text(CL_DEVICE_PROFILE) == "FULL_PROFILE";
    target.int64 = is_full_profile || has("cles_khr_int64");
    target.float16 = has("cl_khr_fp16");
    target.float64 = has("cl_khr_fp64");
    target.exact_f16_conversion = is_full_profile;  // The embedded one may flush subnormals.
    target.fused_multiply_add = (info<cl_device_fp_config>(CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_FMA) != 0;
    target.int64_atomics = target.int64 && has("cl_khr_int64_base_atomics") && has("cl_khr_int64_extended_atomics");
    target.shared_int64_atomics = target.int64_atomics;
    target.max_lanes = 16;
    target.vector_bytes = std::max(16, 4 * count(CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT));
    target.bool_vectors = false;
  }

  void add_rusticl_faults(Target& target) const {
    target.faults = {DriverFault::ConvertedMasks};
    if (!target.name.starts_with("llvmpipe")) return;
    target.faults.add({DriverFault::ZeroProducts});
    target.cpu = false;  // It fills its vectors with threads, so it wants many small ones.
    int major = 0;
    int minor = 0;
    char point = 0;
    std::istringstream(text(CL_DRIVER_VERSION)) >> major >> point >> minor;
    target.quirks.loop_iteration_limit = llvmpipe_loop_limit(major, minor);
  }

  void read_limits(Target& target) const {
    const auto threads = [](std::size_t value) { return static_cast<int>(std::min<std::size_t>(value, 1 << 20)); };
    target.compute_units = std::max(1, count(CL_DEVICE_MAX_COMPUTE_UNITS));
    target.max_workgroup_threads = threads(info<std::size_t>(CL_DEVICE_MAX_WORK_GROUP_SIZE));
    std::vector<std::size_t> extents(std::max(3, count(CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS)), 1);
    check(cl().clGetDeviceInfo(device_, CL_DEVICE_MAX_WORK_ITEM_SIZES, extents.size() * sizeof(std::size_t),
                               extents.data(), nullptr),
          "clGetDeviceInfo");
    for (int axis = 0; axis < 3; ++axis) target.max_workgroup[axis] = threads(extents[axis]);
    // OpenCL has no query for the grid. These are NVIDIA's limits, and a thread's number must fit `size_t`.
    const bool narrow = count(CL_DEVICE_ADDRESS_BITS) < 64;
    target.max_groups = {narrow ? INT32_MAX / target.max_workgroup_threads : INT32_MAX, 65535, 65535};
    target.shared_bytes = bytes(CL_DEVICE_LOCAL_MEM_SIZE);
    target.max_buffer_bytes = bytes(CL_DEVICE_MAX_MEM_ALLOC_SIZE) / kBufferAlignment * kBufferAlignment;
    target.argument_bytes = threads(info<std::size_t>(CL_DEVICE_MAX_PARAMETER_SIZE));
    target.max_buffers = target.argument_bytes / 8;
  }

  cl_device_id device_;
  std::string extensions_;
};

DeviceRecord read_record(cl_platform_id platform, std::string_view platform_name, cl_device_id device,
                         cl_command_queue adopted) {
  DeviceRecord record{.api = Api::OpenCl, .type = DeviceType::Other};
  record.adapter =
      std::make_shared<ClAdapter>(platform, device, platform_name == "Portable Computing Language", adopted);
  try {
    DeviceReader(device).read(record, platform_name);
  } catch (const DriverError& error) {
    record.left_out = error.what();
  }
  return record;
}

void list_platform(cl_platform_id platform, Survey& survey) {
  std::string name = "a platform";
  try {
    name = query_text("clGetPlatformInfo", cl().clGetPlatformInfo, platform, CL_PLATFORM_NAME);
    cl_uint count = 0;
    const cl_int status = cl().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count);
    if (status != CL_DEVICE_NOT_FOUND) check(status, "clGetDeviceIDs");
    if (status == CL_DEVICE_NOT_FOUND || count == 0) throw DriverError("it has no devices");
    std::vector<cl_device_id> devices(count);
    check(cl().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, devices.data(), nullptr), "clGetDeviceIDs");

    for (cl_device_id device : devices) survey.devices.push_back(read_record(platform, name, device, nullptr));
  } catch (const DriverError& error) {
    survey.notes.push_back(fmt::format("OpenCL: {}: {}", name, error.what()));
  }
}

std::vector<cl_platform_id> list_platforms() {
  cl_uint count = 0;
  const cl_int status = cl().clGetPlatformIDs(0, nullptr, &count);
  if (status != CL_PLATFORM_NOT_FOUND_KHR) check(status, "clGetPlatformIDs");
  if (status == CL_PLATFORM_NOT_FOUND_KHR || count == 0) throw DriverError("no driver is installed");
  std::vector<cl_platform_id> platforms(count);
  check(cl().clGetPlatformIDs(count, platforms.data(), nullptr), "clGetPlatformIDs");
  return platforms;
}

}  // namespace

DeviceRecord read_adopted_record(cl_command_queue queue) {
  auto* device = queue_info<cl_device_id>(queue, CL_QUEUE_DEVICE);
  auto* platform = device_info<cl_platform_id>(device, CL_DEVICE_PLATFORM);
  return read_record(platform, query_text("clGetPlatformInfo", cl().clGetPlatformInfo, platform, CL_PLATFORM_NAME),
                     device, queue);
}

}  // namespace opencl

void list_opencl_devices(Survey& survey) {
  try {
    for (cl_platform_id platform : opencl::list_platforms()) opencl::list_platform(platform, survey);
  } catch (const DriverError& error) {
    survey.notes.push_back(fmt::format("OpenCL: {}", error.what()));
  }
}

}  // namespace lanecast::runtime
