// An OpenCL driver for the ICD loader. Commands run at once.

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl_icd.h>

#include <array>
#include <cstring>
#include <map>

#include "runtime/fakes/driver/machine.h"

namespace lanecast::runtime {
namespace {

const cl_icd_dispatch* dispatch_table();

/// Every kind of handle. The loader needs the table to come first.
struct Object {
  const cl_icd_dispatch* table = dispatch_table();
  FakeDevice* device = nullptr;
  std::string text = {};  ///< A platform's name, a program's code or a buffer's contents.
  bool is_binary = false;
  std::int64_t device_bytes = 0;
};

Object& object(void* handle) { return *static_cast<Object*>(handle); }

cl_int status_of(void* handle, std::string_view function) {
  return object(handle).device->fails(function) ? CL_OUT_OF_RESOURCES : CL_SUCCESS;
}

template <typename Handle>
Handle make(void* parent, std::string_view function, cl_int* status, Object contents = {}) {
  FakeDevice& device = *object(parent).device;
  *status = status_of(parent, function);
  if (device.used_bytes + contents.device_bytes > device.memory_bytes) *status = CL_MEM_OBJECT_ALLOCATION_FAILURE;
  if (*status != CL_SUCCESS) return nullptr;
  ++device.live_objects;
  device.used_bytes += contents.device_bytes;
  contents.device = &device;
  return reinterpret_cast<Handle>(new Object(std::move(contents)));
}

template <typename Handle>
cl_int release(Handle handle) {
  --object(handle).device->live_objects;
  object(handle).device->used_bytes -= object(handle).device_bytes;
  delete &object(handle);
  return CL_SUCCESS;
}

cl_int enqueue(cl_command_queue queue, std::string_view function, cl_event* event) {
  if (!event) return status_of(queue, function);
  cl_int status = CL_SUCCESS;
  *event = make<cl_event>(queue, function, &status);
  return status;
}

/// Where a query's answer goes.
struct Answer {
  std::size_t room;
  void* value;
  std::size_t* size;

  cl_int bytes(const void* data, std::size_t count) const {
    if (size) *size = count;
    if (value && room < count) return CL_INVALID_VALUE;
    if (value) std::memcpy(value, data, count);
    return CL_SUCCESS;
  }
  cl_int text(const std::string& answer) const { return bytes(answer.c_str(), answer.size() + 1); }
  template <typename T>
  cl_int of(const T& answer) const {
    return bytes(&answer, sizeof answer);
  }
};

cl_int list_platforms(cl_uint room, cl_platform_id* handles, cl_uint* count) {
  static std::array<Object, 3> platforms = {Object{.text = "Empty"}, Object{.text = "Failing"}, Object{.text = "Fake"}};
  if (count) *count = platforms.size();
  for (cl_uint i = 0; handles && i < room; ++i) handles[i] = reinterpret_cast<cl_platform_id>(&platforms.at(i));
  return CL_SUCCESS;
}

cl_int platform_info(cl_platform_id platform, cl_platform_info what, size_t room, void* value, size_t* size) {
  const Answer answer{room, value, size};
  if (what == CL_PLATFORM_EXTENSIONS) return answer.text("cl_khr_icd");
  if (what == CL_PLATFORM_VERSION) return answer.text("OpenCL 1.2 fake");
  return answer.text(object(platform).text);
}

cl_int list_devices(cl_platform_id platform, cl_device_type, cl_uint room, cl_device_id* handles, cl_uint* count) {
  static std::map<FakeDevice*, Object> devices;
  ++fake_machine().opencl_listings;
  if (object(platform).text == "Failing") return CL_OUT_OF_HOST_MEMORY;
  if (object(platform).text == "Empty" || fake_machine().opencl.empty()) return CL_DEVICE_NOT_FOUND;
  if (count) *count = fake_machine().opencl.size();
  for (FakeDevice& device : fake_machine().opencl) {
    if (room-- == 0) break;
    *handles++ = reinterpret_cast<cl_device_id>(&(devices[&device] = {.device = &device}));
  }
  return CL_SUCCESS;
}

cl_device_type type_bits(DeviceType type) {
  if (type == DeviceType::Cpu) return CL_DEVICE_TYPE_CPU;
  return type == DeviceType::Accelerator ? CL_DEVICE_TYPE_ACCELERATOR : CL_DEVICE_TYPE_GPU;
}

cl_int device_info(cl_device_id handle, cl_device_info what, size_t room, void* value, size_t* size) {
  const FakeDevice& device = *object(handle).device;
  const Answer answer{room, value, size};
  std::array<std::uint8_t, CL_UUID_SIZE_KHR> uuid{};
  uuid.fill(device.uuid);
  switch (what) {
    case CL_DEVICE_NAME: return answer.text(device.name);
    case CL_DRIVER_VERSION: return answer.text(device.driver);
    case CL_DEVICE_VERSION: return answer.text("OpenCL 1.2 fake");
    case CL_DEVICE_PROFILE: return answer.text("FULL_PROFILE");
    case CL_DEVICE_EXTENSIONS:
      return answer.text(std::string(device.uuid ? "cl_khr_device_uuid " : "") +
                         (device.pci_bus ? "cl_khr_pci_bus_info" : ""));
    case CL_DEVICE_TYPE: return answer.of(type_bits(device.type));
    case CL_DEVICE_UUID_KHR: return answer.of(uuid);
    case CL_DEVICE_PCI_BUS_INFO_KHR: return answer.of(cl_device_pci_bus_info_khr{0, cl_uint(*device.pci_bus), 0, 0});
    case CL_DEVICE_HOST_UNIFIED_MEMORY: return answer.of<cl_bool>(device.type != DeviceType::Discrete);
    case CL_DEVICE_GLOBAL_MEM_SIZE:
    case CL_DEVICE_MAX_MEM_ALLOC_SIZE: return answer.of(device.memory_bytes);
    case CL_DEVICE_LOCAL_MEM_SIZE: return answer.of<cl_ulong>(32768);
    case CL_DEVICE_SINGLE_FP_CONFIG:
      return answer.of<cl_device_fp_config>(device.has_infinities * CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST | CL_FP_FMA);
    case CL_DEVICE_MAX_WORK_GROUP_SIZE:
    case CL_DEVICE_MAX_PARAMETER_SIZE: return answer.of<size_t>(1024);
    case CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS: return answer.of<cl_uint>(3);
    case CL_DEVICE_MAX_WORK_ITEM_SIZES: return answer.of(std::array<size_t, 3>{1024, 1024, 64});
    case CL_DEVICE_ADDRESS_BITS: return answer.of<cl_uint>(64);
    case CL_DEVICE_MEM_BASE_ADDR_ALIGN: return answer.of<cl_uint>(1024);
    case CL_DEVICE_MAX_COMPUTE_UNITS:
    case CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT:
    case CL_DEVICE_AVAILABLE:
    case CL_DEVICE_COMPILER_AVAILABLE:
    case CL_DEVICE_ENDIAN_LITTLE: return answer.of<cl_uint>(1);
    default: return CL_INVALID_VALUE;
  }
}

void add_programs(cl_icd_dispatch& table) {
  table.clCreateProgramWithSource = [](cl_context context, auto, auto texts, auto sizes, cl_int* status) {
    return make<cl_program>(context, "clCreateProgramWithSource", status, {.text = {texts[0], sizes[0]}});
  };
  table.clCreateProgramWithBinary = [](cl_context context, auto, auto, auto, auto, auto, cl_int* status) {
    return make<cl_program>(context, "clCreateProgramWithBinary", status, {.is_binary = true});
  };
  table.clBuildProgram = [](cl_program program, auto...) {
    if (object(program).device->fails("clBuildProgram")) return CL_BUILD_PROGRAM_FAILURE;
    if (!object(program).is_binary) ++object(program).device->compilations;
    return CL_SUCCESS;
  };
  table.clGetProgramBuildInfo = [](auto, auto, auto, size_t room, void* value, size_t* size) {
    return Answer{room, value, size}.text("the fake compiler's log");
  };
  table.clGetProgramInfo = [](cl_program program, cl_program_info what, size_t room, void* value, size_t* size) {
    const std::string& code = object(program).text;
    if (what == CL_PROGRAM_BINARY_SIZES) return Answer{room, value, size}.of(code.size());
    std::memcpy(*static_cast<char**>(value), code.data(), code.size());
    return status_of(program, "clGetProgramInfo");
  };
  table.clCreateKernel = [](cl_program program, auto, cl_int* status) {
    return make<cl_kernel>(program, "clCreateKernel", status);
  };
  table.clSetKernelArg = [](cl_kernel kernel, auto...) { return status_of(kernel, "clSetKernelArg"); };
  table.clGetKernelWorkGroupInfo = [](cl_kernel kernel, auto, auto, auto, void* value, auto) {
    *static_cast<size_t*>(value) = object(kernel).device->kernel_threads;
    return status_of(kernel, "clGetKernelWorkGroupInfo");
  };
  table.clEnqueueNDRangeKernel = [](auto queue, auto, auto, auto, auto, const size_t* threads, auto...) {
    object(queue).device->launched_threads = static_cast<std::int64_t>(threads[0]);
    return status_of(queue, "clEnqueueNDRangeKernel");
  };
}

void add_memory(cl_icd_dispatch& table) {
  table.clCreateBuffer = [](cl_context context, cl_mem_flags flags, size_t bytes, void*, cl_int* status) {
    const std::int64_t device_bytes = (flags & CL_MEM_ALLOC_HOST_PTR) ? 0 : bytes;
    return make<cl_mem>(context, "clCreateBuffer", status,
                        {.text = std::string(bytes, '\0'), .device_bytes = device_bytes});
  };
  table.clCreateSubBuffer = [](cl_mem whole, auto, auto, auto, cl_int* status) {
    return make<cl_mem>(whole, "clCreateSubBuffer", status);
  };
  table.clEnqueueMigrateMemObjects = [](auto queue, auto...) { return status_of(queue, "clEnqueueMigrateMemObjects"); };
  table.clEnqueueMapBuffer = [](auto queue, cl_mem buffer, auto, auto, auto, auto, auto, auto, auto, cl_int* status) {
    *status = status_of(queue, "clEnqueueMapBuffer");
    return static_cast<void*>(object(buffer).text.data());
  };
  table.clEnqueueUnmapMemObject = [](auto...) { return CL_SUCCESS; };
  table.clEnqueueWriteBuffer = [](auto queue, cl_mem to, auto, size_t at, size_t bytes, auto from, auto, auto,
                                  auto event) {
    const cl_int status = enqueue(queue, "clEnqueueWriteBuffer", event);
    if (status == CL_SUCCESS) std::memcpy(&object(to).text[at], from, bytes);
    return status;
  };
  table.clEnqueueReadBuffer = [](auto queue, cl_mem from, auto, size_t at, size_t bytes, auto to, auto, auto,
                                 auto event) {
    const cl_int status = enqueue(queue, "clEnqueueReadBuffer", event);
    if (status == CL_SUCCESS) std::memcpy(to, &object(from).text[at], bytes);
    return status;
  };
}

cl_icd_dispatch make_table() {
  cl_icd_dispatch table{};
  table.clGetPlatformInfo = platform_info;
  table.clGetDeviceIDs = list_devices;
  table.clGetDeviceInfo = device_info;
  table.clCreateContext = [](auto, auto, const cl_device_id* devices, auto, auto, cl_int* status) {
    return make<cl_context>(devices[0], "clCreateContext", status);
  };
  table.clCreateCommandQueue = [](cl_context context, auto, auto, cl_int* status) {
    return make<cl_command_queue>(context, "clCreateCommandQueue", status);
  };
  table.clFlush = [](cl_command_queue queue) { return status_of(queue, "clFlush"); };
  table.clFinish = [](cl_command_queue queue) { return status_of(queue, "clFinish"); };
  table.clWaitForEvents = [](auto, const cl_event* events) { return status_of(events[0], "clWaitForEvents"); };
  table.clEnqueueMarkerWithWaitList = [](auto queue, auto, auto, auto event) {
    return enqueue(queue, "clEnqueueMarkerWithWaitList", event);
  };
  table.clReleaseContext = release;
  table.clReleaseCommandQueue = release;
  table.clReleaseMemObject = release;
  table.clReleaseProgram = release;
  table.clReleaseKernel = release;
  table.clReleaseEvent = release;
  add_programs(table);
  add_memory(table);
  return table;
}

const cl_icd_dispatch* dispatch_table() {
  static const cl_icd_dispatch table = make_table();
  return &table;
}

}  // namespace
}  // namespace lanecast::runtime

extern "C" LANECAST_API void* clGetExtensionFunctionAddress(const char* name) {
  const std::string_view wanted = name;
  if (wanted == "clIcdGetPlatformIDsKHR") return reinterpret_cast<void*>(lanecast::runtime::list_platforms);
  if (wanted == "clGetPlatformInfo") return reinterpret_cast<void*>(lanecast::runtime::platform_info);
  return nullptr;
}
