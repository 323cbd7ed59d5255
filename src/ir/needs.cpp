#include "ir/needs.h"

#include <algorithm>

namespace lanecast::ir {

bool uses_type(const Kernel& kernel, const std::function<bool(Type)>& matches) {
  const auto holds = [&](const Buffer* buffer) { return matches({buffer->element}); };
  bool found = std::ranges::any_of(kernel.buffers, holds) || std::ranges::any_of(kernel.locals, holds);
  for_each_stmt(kernel.body, [&](const Stmt& stmt) {
    if (const Load* load = stmt.as<Load>()) found = found || matches(load->variable->type);
  });
  if (!found) for_each_node(kernel.body, [&](Expr node) { found = found || matches(node->type); });
  return found;
}

bool uses_f64(const Kernel& kernel) {
  const auto is_f64 = [](Type type) { return type.scalar == ScalarType::F64; };
  return uses_type(kernel, is_f64) ||
         std::ranges::any_of(kernel.constants, [&](const Variable* constant) { return is_f64(constant->type); });
}

bool has_integer(const Target& target, ScalarType type) {
  switch (bit_width(type)) {
    case 8: return target.int8;
    case 16: return target.int16;
    case 64: return target.int64;
    default: return true;
  }
}

std::int64_t shared_bytes_used(const Kernel& kernel, int alignment) {
  std::int64_t bytes = 0;
  for (const Buffer* buffer : kernel.locals) {
    if (buffer->space == Space::Shared)
      bytes += round_up(buffer->elements * (bit_width(buffer->element) / 8), alignment);
  }
  return bytes;
}

std::int64_t shared_bytes_allowed(const Target& target) {
  return std::max(target.shared_bytes, target.quirks.static_shared_bytes);
}

std::vector<ScalarType> constant_types(const Kernel& kernel) {
  std::vector<ScalarType> types;
  for (const Variable* constant : kernel.constants) {
    types.push_back(constant->type.lanes == 2 ? ScalarType::U64 : constant->type.scalar);
  }
  return types;
}

}  // namespace lanecast::ir
