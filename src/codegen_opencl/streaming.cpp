#include "codegen_opencl/streaming.h"

#include <cstdint>

namespace lanecast::codegen_opencl {
namespace {

constexpr std::int64_t kCachedBytes = std::int64_t{16} << 20;

bool is_past_cache(const BufferRef& given, const Signature& signature, const Variant& variant) {
  const auto reaches = [](ScalarType type, const SizeExpr& elements) {
    return elements.constant().value_or(0) >= kCachedBytes / static_cast<std::int64_t>(size_of(type));
  };
  if (given.kind == BufferRef::Kind::Scratch) {
    return reaches(variant.scratch[given.index].type, variant.scratch[given.index].elements);
  }
  if (given.kind != BufferRef::Kind::Output) return false;
  return reaches(signature.outputs[given.index].type, product(signature.outputs[given.index].shape));
}

}  // namespace

std::vector<BufferSet> streamed_buffers(const ir::Module& module, const Target& target) {
  std::vector<BufferSet> streamed(module.kernels.size());
  if (!target.cpu) return streamed;
  for (const Variant& variant : module.plan.variants) {
    for (const Launch& launch : variant.launches) {
      for (std::size_t place = 0; place < launch.buffers.size(); ++place) {
        if (!is_past_cache(launch.buffers[place], module.plan.signature, variant)) continue;
        streamed[launch.kernel].insert(module.kernels[launch.kernel].buffers[place]);
      }
    }
  }
  for (std::size_t place = 0; place < streamed.size(); ++place) {
    for_each_stmt(module.kernels[place].body, [&](const ir::Stmt& stmt) {
      if (const auto* load = stmt.as<ir::Load>()) streamed[place].erase(load->from.buffer);
      if (const auto* atomic = stmt.as<ir::Atomic>()) streamed[place].erase(atomic->at.buffer);
    });
  }
  return streamed;
}

}  // namespace lanecast::codegen_opencl
