#include "codegen_opencl/streaming.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "ir/build.h"

namespace lanecast::codegen_opencl {
namespace {

constexpr std::int64_t kCachedBytes = std::int64_t{16} << 20;
constexpr int kCacheLineBytes = 64;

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

bool fills_cache_lines(const ir::Store& store) {
  const int element_bytes = byte_width(store.value->type.scalar);
  const int aligned_lanes = 1 << std::min(store.to.index->facts.zero_bits, 4);
  return element_bytes * std::min(store.value->type.lanes, aligned_lanes) >= kCacheLineBytes;
}

/// How much integers grow from one round of a loop to the next.
class Strides {
 public:
  explicit Strides(const ir::For& loop) {
    variables_[loop.variable] = constant_value(loop.step);
    for_each_stmt(loop.body, [&](const ir::Stmt& stmt) {
      for (const ir::Variable* variable : variables_of(stmt)) {
        variables_[variable] = stmt.as<ir::Let>() ? of(stmt.as<ir::Let>()->value) : std::nullopt;
      }
    });
  }

  /// Nothing unless it is plainly constant.
  std::optional<WideInt> of(ir::Expr node) const {
    if (node->is_volatile) return std::nullopt;
    if (const auto inner = variables_.find(node->variable); inner != variables_.end()) return inner->second;
    std::vector<WideInt> strides;
    for (const ir::Expr operand : node->operands) {
      const std::optional<WideInt> stride = of(operand);
      if (!stride || *stride > INT32_MAX || *stride < INT32_MIN) return std::nullopt;
      strides.push_back(*stride);
    }
    if (std::ranges::all_of(strides, [](WideInt stride) { return stride == 0; })) return 0;
    if (node->op == ir::Op::Cast) return strides[0];
    if (node->op == ir::Op::Add) return strides[0] + strides[1];
    const std::optional<WideInt> factor = node->op == ir::Op::Mul ? constant_value(node->operands[1]) : std::nullopt;
    return factor ? std::optional(strides[0] * *factor) : std::nullopt;
  }

 private:
  std::unordered_map<const ir::Variable*, std::optional<WideInt>> variables_;
};

const ir::Store* streaming_store(const ir::Kernel& kernel, const std::unordered_set<const ir::Buffer*>& large) {
  std::vector<const ir::Store*> stores;
  std::unordered_set<const ir::Buffer*> read;
  for_each_stmt(kernel.body, [&](const ir::Stmt& stmt) {
    if (const auto* load = stmt.as<ir::Load>()) read.insert(load->from.buffer);
    if (const auto* atomic = stmt.as<ir::Atomic>()) read.insert(atomic->at.buffer);
    if (const auto* store = stmt.as<ir::Store>(); store && fills_cache_lines(*store)) stores.push_back(store);
  });
  if (stores.size() != 1 || !large.contains(stores[0]->to.buffer) || read.contains(stores[0]->to.buffer))
    return nullptr;

  const ir::For* innermost = nullptr;
  for_each_stmt(kernel.body, [&](const ir::Stmt& stmt) {
    const auto* loop = stmt.as<ir::For>();
    if (loop == nullptr) return;
    for_each_stmt(loop->body,
                  [&](const ir::Stmt& inner) { innermost = inner.as<ir::Store>() == stores[0] ? loop : innermost; });
  });
  return innermost && Strides(*innermost).of(stores[0]->to.index) == stores[0]->value->type.lanes ? stores[0] : nullptr;
}

}  // namespace

std::vector<const ir::Store*> streaming_stores(const ir::Module& module, const Target& target) {
  std::vector<const ir::Store*> stores(module.kernels.size());
  if (!target.cpu) return stores;
  for (const Variant& variant : module.plan.variants) {
    for (const Launch& launch : variant.launches) {
      const ir::Kernel& kernel = module.kernels[launch.kernel];
      std::unordered_set<const ir::Buffer*> large;
      for (std::size_t place = 0; place < launch.buffers.size(); ++place) {
        if (is_past_cache(launch.buffers[place], module.plan.signature, variant)) large.insert(kernel.buffers[place]);
      }
      if (!large.empty()) stores[launch.kernel] = streaming_store(kernel, large);
    }
  }
  return stores;
}

}  // namespace lanecast::codegen_opencl
