#include "runtime/kernels/affine.h"

#include <numeric>
#include <string>

namespace lanecast::runtime {
namespace {

constexpr int kThreads = 128;

constexpr const char* kOpenClSource = R"(
#if SPILLED
#define CONSTANTS global const uint* block
#define quads block[0]
#define width block[1]
#define a block[2]
#else
#define CONSTANTS uint quads, uint width, uint a
#endif

kernel void affine(global const uint4* x, global uint4* y, global uint* fault, CONSTANTS) {
  const uint i = get_global_id(1) * width * 128 + get_global_id(0);
  if (i >= quads) return;
  const uint4 quad = x[i];
  if (quad.x == 0xdeadbeefu) *fault = 1;
  y[i] = quad * a + 1;
}
)";

std::string spirv_module(bool by_address, bool spilled) {
  const Words modules[2][2] = {{{
#include "affine_00.inc"
                                },
                                {
#include "affine_01.inc"
                                }},
                               {{
#include "affine_10.inc"
                                },
                                {
#include "affine_11.inc"
                                }}};
  const Words& words = modules[by_address][spilled];
  return {reinterpret_cast<const char*>(words.data()), words.size() * sizeof words[0]};
}

KernelCode affine_code(Target target, bool spilled) {
  if (spilled) target.argument_bytes = 8;
  KernelCode code;
  code.entry = "affine";
  code.workgroup = {kThreads, 1, 1};
  code.writes = {false, true, true};
  code.arguments = lay_out_arguments(3, {ScalarType::U32, ScalarType::U32, ScalarType::U32}, target);
  code.code = target.format == CodeFormat::SpirV
                  ? spirv_module(code.arguments.by_address, spilled)
                  : "#define SPILLED " + std::to_string(static_cast<int>(spilled)) + kOpenClSource;
  return code;
}

}  // namespace

std::shared_ptr<Executable> affine_executable(const Target& target, const AffineOptions& options) {
  using Kind = BufferRef::Kind;
  const SizeExpr n = SizeExpr::symbol(0, "N");
  const SizeExpr quads = ceil_div(n, 4);
  const SizeExpr groups = ceil_div(quads, kThreads);
  const SizeExpr width = SizeExpr::make(SizeOp::Min, {groups, options.width});

  Variant variant;
  for (int i = 0; i < options.launches; ++i) {
    const bool last = i + 1 == options.launches;
    if (!last) variant.scratch.push_back({"step" + std::to_string(i), ScalarType::U32, n});
    const BufferRef from = i == 0 ? BufferRef{Kind::Input, 0} : BufferRef{Kind::Scratch, i - 1};
    const BufferRef to = last ? BufferRef{Kind::Output, 0} : BufferRef{Kind::Scratch, i};
    variant.launches.push_back({.groups = {width, ceil_div(groups, options.width), 1},
                                .buffers = {from, to, options.can_fault ? BufferRef{Kind::Fault, 0} : to},
                                .constants = {{.size = quads}, {.size = width}, {.input = 1}},
                                .operations = n * options.operations_per_element,
                                .bytes = n * 8});
  }

  auto executable = std::make_shared<Executable>();
  executable->format = target.format;
  executable->kernels = {affine_code(target, options.spilled)};
  Signature& signature = executable->plan.signature;
  signature.name = "affine";
  signature.sizes = {"N"};
  signature.inputs = {{"x", ParameterKind::Tensor, ScalarType::U32, {n}},
                      {"a", ParameterKind::Scalar, ScalarType::U32}};
  signature.outputs = {{.name = "y", .type = ScalarType::U32, .shape = {n}, .in_place_of = 0}};
  executable->plan.variants = {variant};
  executable->plan.faults = {"x is poisoned"};
  return executable;
}

Words counting(std::size_t count) {
  Words words(count);
  std::iota(words.begin(), words.end(), 0);
  return words;
}

Words affine(Words x, std::uint32_t a, int launches) {
  for (std::uint32_t& word : x) {
    for (int i = 0; i < launches; ++i) word = word * a + 1;
  }
  return x;
}

std::shared_ptr<Buffer> uploaded(Device& device, const Words& words) {
  std::shared_ptr<Buffer> buffer = device.allocate(std::ssize(words) * 4);
  buffer->upload(std::as_bytes(std::span(words)));
  return buffer;
}

Words downloaded(const Buffer& buffer) {
  Words words(buffer.bytes() / 4);
  buffer.download(std::as_writable_bytes(std::span(words)));
  return words;
}

}  // namespace lanecast::runtime
