#include "runtime/opencl/program.h"

#include <fmt/core.h>

#include "runtime/opencl/ptx.h"

namespace lanecast::runtime::opencl {
namespace {

constexpr std::size_t kMaxLogBytes = 4000;
/// Without `-w`, some drivers print a count of warnings on the program's standard error.
constexpr const char* kOptions = "-cl-std=CL1.2 -w";

}  // namespace

ClKernel::ClKernel(cl_program program, const std::string& entry)
    : handle_(create("clCreateKernel", cl().clCreateKernel, program, entry.c_str())) {}

ClProgram::ClProgram(const Context& context, const KernelCode& code, std::string_view binary) : context_(context) {
  compiles_at_launch = context.is_pocl;
  if (!binary.empty()) {
    try {
      load(binary);
      from_binary = true;
    } catch (const DriverError&) {
      // The driver has changed without saying so.
    }
  }
  if (!from_binary) compile(code.code);
  if (!from_binary && context.is_nvidia) {
    const std::string ptx = read_binary();
    const std::string edited = mend_complements(code.needs_ptx_retarget ? retarget_ptx(ptx) : ptx);
    if (edited != ptx) load(edited);
  }
  kernel_ = ClKernel(program_.get(), code.entry);
  // NVIDIA answers 256 for every kernel, and runs any workgroup that the kernel requires.
  if (!context.is_nvidia) check_threads(code.workgroup[0] * code.workgroup[1] * code.workgroup[2]);
}

void ClProgram::check_threads(int threads) const {
  std::size_t allowed = 0;
  check(cl().clGetKernelWorkGroupInfo(kernel_.handle(), context_.device, CL_KERNEL_WORK_GROUP_SIZE, sizeof allowed,
                                      &allowed, nullptr),
        "clGetKernelWorkGroupInfo");
  if (allowed == 0 || allowed >= static_cast<std::size_t>(threads)) return;
  throw TooManyThreads(
      fmt::format("its workgroup has {} threads, and the driver allows this kernel {}", threads, allowed),
      static_cast<int>(allowed));
}

std::string ClProgram::binary() const {
  // PoCL would compile the kernel a second time to answer, and keeps a cache of its own.
  return context_.is_pocl ? std::string() : read_binary();
}

void ClKernel::set_argument(cl_uint position, std::size_t bytes, const void* value, std::uint64_t identity) {
  if (position >= arguments_.size()) arguments_.resize(position + 1);
  if (arguments_[position] == identity) return;
  arguments_[position].reset();
  check(cl().clSetKernelArg(handle_.get(), position, bytes, value), "clSetKernelArg");
  arguments_[position] = identity;
}

void ClProgram::load(std::string_view binary) {
  const std::size_t size = binary.size();
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  program_ = create("clCreateProgramWithBinary", cl().clCreateProgramWithBinary, context_.handle.get(), 1U,
                    &context_.device, &size, &bytes, nullptr);
  build();
}

void ClProgram::compile(std::string_view source) {
  const std::size_t size = source.size();
  const char* text = source.data();
  program_ =
      create("clCreateProgramWithSource", cl().clCreateProgramWithSource, context_.handle.get(), 1U, &text, &size);
  build();
}

void ClProgram::build() {
  const cl_int status = cl().clBuildProgram(program_.get(), 1, &context_.device, kOptions, nullptr, nullptr);
  if (status == CL_BUILD_PROGRAM_FAILURE) {
    const std::string log = query_text("clGetProgramBuildInfo", cl().clGetProgramBuildInfo, program_.get(),
                                       context_.device, CL_PROGRAM_BUILD_LOG);
    throw DriverError(fmt::format("the driver's compiler said:\n{}", log.substr(0, kMaxLogBytes)));
  }
  check(status, "clBuildProgram");
}

/// Empty if the driver gives none.
std::string ClProgram::read_binary() const {
  std::size_t size = 0;
  if (cl().clGetProgramInfo(program_.get(), CL_PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr) != CL_SUCCESS)
    return {};
  std::string binary(size, '\0');
  char* bytes = binary.data();
  if (cl().clGetProgramInfo(program_.get(), CL_PROGRAM_BINARIES, sizeof bytes, &bytes, nullptr) != CL_SUCCESS)
    return {};
  return binary;
}

}  // namespace lanecast::runtime::opencl
