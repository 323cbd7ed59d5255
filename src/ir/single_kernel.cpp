#include "ir/single_kernel.h"

namespace lanecast::ir {

Kernel kernel_of(const Signature& signature, Pool& pool) {
  Kernel kernel;
  kernel.name = signature.name;
  for (const Parameter& input : signature.inputs) {
    if (input.kind == ParameterKind::Tensor) kernel.buffers.push_back(pool.buffer({input.name, input.type}));
    if (input.kind == ParameterKind::Scalar) kernel.constants.push_back(pool.variable(input.name, {input.type}));
  }
  for (const Parameter& output : signature.outputs) {
    kernel.buffers.push_back(pool.buffer({output.name, output.type, Space::Global, true}));
  }
  for (const std::string& size : signature.sizes) {
    kernel.constants.push_back(pool.variable(size, {ScalarType::I32}, false, Facts{0, INT32_MAX}));
  }
  return kernel;
}

Variant variant_of(const Signature& signature) {
  Variant variant;
  Launch& launch = variant.launches.emplace_back();
  for (int i = 0; i < std::ssize(signature.inputs); ++i) {
    if (signature.inputs[i].kind == ParameterKind::Tensor) launch.buffers.push_back({BufferRef::Kind::Input, i});
    if (signature.inputs[i].kind == ParameterKind::Scalar) launch.constants.push_back({i});
  }
  for (int i = 0; i < std::ssize(signature.outputs); ++i) launch.buffers.push_back({BufferRef::Kind::Output, i});
  for (int i = 0; i < std::ssize(signature.sizes); ++i) {
    const SizeExpr size = SizeExpr::symbol(i, signature.sizes[i]);
    launch.constants.push_back({.size = size});
    const SizeExpr fits = SizeExpr::make(SizeOp::LessEqual, {size, INT32_MAX});
    variant.condition = SizeExpr::make(SizeOp::And, {variant.condition, fits});
  }
  return variant;
}

}  // namespace lanecast::ir
