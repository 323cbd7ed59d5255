#include "driver/backend/backend.h"

#include "codegen_opencl/opencl.h"
#include "codegen_spirv/spirv.h"
#include "ir/verify.h"
#include "support/platform/deep_stack.h"

namespace lanecast::driver {

Executable generate_code(ir::Module module, const Target& target, const ir::PassObserver& observer) {
  Executable executable;
  run_on_deep_stack([&] {
    ir::Module legal = std::move(module);
    ir::verify(legal);
    ir::legalise(legal, target, observer);
    const auto emit = target.format == CodeFormat::OpenClC ? codegen_opencl::emit : codegen_spirv::emit;
    executable = emit(legal, target);
  });
  return executable;
}

void validate(const Executable& executable, const Target& target) {
  const auto check = target.format == CodeFormat::OpenClC ? codegen_opencl::validate : codegen_spirv::validate;
  for (const KernelCode& kernel : executable.kernels) check(kernel.code, target);
}

std::string file_name(const KernelCode& kernel, CodeFormat format) {
  return kernel.entry + (format == CodeFormat::OpenClC ? ".cl" : ".spv");
}

}  // namespace lanecast::driver
