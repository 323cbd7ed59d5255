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

bool uses_boxes(const Kernel& kernel) {
  bool found = false;
  for_each_stmt(kernel.body, [&](const Stmt& stmt) {
    if (const MatrixStmt* matrix = stmt.as<MatrixStmt>()) found = found || is_box_op(matrix->op);
  });
  return found;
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
    if (buffer->space == Space::Shared) bytes += round_up(buffer->elements * byte_width(buffer->element), alignment);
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

const Routine* find_routine(const Module& module, Expr node) {
  const auto serves = [&](const Routine& routine) { return routine.op == node->op && routine.type == node->type; };
  const auto found = std::ranges::find_if(module.routines, serves);
  return found == module.routines.end() ? nullptr : &*found;
}

Target used_features(const Module& module, Target target) {
  int integer_widths = target.buffer_addresses ? 64 : 0;
  int float_widths = 0;
  int stored_widths = 0;
  bool fuses = false;
  bool computes_pairs = false;
  bool converts_halves = false;
  bool has_matrices = false;
  bool has_boxes = false;
  bool shuffles = false;
  bool has_float_atomics = false;
  bool has_long_atomics = false;
  bool has_shared_long_atomics = false;
  std::int64_t shared_bytes = 0;
  const auto note = [&](Type type) {
    if (type.scalar != ScalarType::Bool)
      (is_float(type.scalar) ? float_widths : integer_widths) |= bit_width(type.scalar);
    return false;
  };
  std::vector<const Kernel*> all;
  for (const Kernel& kernel : module.kernels) all.push_back(&kernel);
  for (const Routine& routine : module.routines) all.push_back(&routine.kernel);
  for (const Kernel* each : all) {
    const Kernel& kernel = *each;
    uses_type(kernel, note);
    for (const Variable* constant : kernel.constants) note(constant->type);
    for (const Buffer* buffer : kernel.buffers) stored_widths |= bit_width(buffer->element);
    has_matrices = has_matrices || !kernel.matrices.empty();
    has_boxes = has_boxes || uses_boxes(kernel);
    shared_bytes = std::max(shared_bytes, shared_bytes_used(kernel));
    for_each_node(kernel.body, [&](Expr node) {
      fuses = fuses || node->op == Op::Fma;
      computes_pairs = computes_pairs || node->op == Op::MulSubF16;
      converts_halves = converts_halves || computes_pairs || node->op == Op::PackF16 || node->op == Op::UnpackF16;
      // Without float controls, SPIR-V tests the bits.
      if (node->op == Op::IsNan || node->op == Op::IsInf) integer_widths |= bit_width(node->operands[0]->type.scalar);
    });
    for_each_stmt(kernel.body, [&](const Stmt& stmt) {
      shuffles = shuffles || stmt.as<Shuffle>() != nullptr;
      if (const MatrixStmt* pack = stmt.as<MatrixStmt>(); pack && pack->op == MatrixOp::Pack)
        converts_halves |= target.exact_f16_conversion && kernel.matrices[pack->matrices[0]].element == ScalarType::F16;
      const Atomic* atomic = stmt.as<Atomic>();
      if (atomic == nullptr) return;
      const Buffer& buffer = *atomic->at.buffer;
      has_float_atomics = has_float_atomics || is_float(buffer.element);
      if (bit_width(buffer.element) == 64)
        (buffer.space == Space::Shared ? has_shared_long_atomics : has_long_atomics) = true;
    });
  }
  // Matrices bring types of their own.
  if (!has_matrices) {
    target.matrix_shapes.clear();
    target.known_matrix_layout &= computes_pairs;
    target.background_copies = target.background_products = false;
    target.int8 = (integer_widths & 8) != 0;
    target.int16 = (integer_widths & 16) != 0;
    target.float16 = target.float16 && converts_halves;
    if (!shuffles) target.subgroup_size = 0;
  }
  target.box_copies = has_boxes;
  target.int64 = target.int64 && (integer_widths & 64) != 0;
  target.float64 = (float_widths & 64) != 0;
  target.storage8 = (stored_widths & 8) != 0;
  target.storage16 = (stored_widths & 16) != 0;
  target.exact_f16_conversion = converts_halves;
  target.fused_multiply_add = target.fused_multiply_add && fuses;
  target.float32_atomic_add = has_float_atomics;
  target.int64_atomics = has_long_atomics;
  target.shared_int64_atomics = has_shared_long_atomics;
  target.preserves_special_floats &= float_widths;
  if (!converts_halves && !target.float64) target.preserves_subnormals = target.rounds_to_nearest = 0;
  target.shared_bytes = std::min(target.shared_bytes, shared_bytes);
  return target;
}

}  // namespace lanecast::ir
