#include "codegen_spirv/memory.h"

#include <algorithm>
#include <bit>

#include "codegen_spirv/arguments.h"
#include "ir/build.h"
#include "support/fail.h"

namespace lanecast::codegen_spirv {
namespace {

using ir::Buffer;
using ir::Expr;
using ir::Space;
using ir::Type;

/// One instruction holds under 65,536 operands, so a longer table is an array of rows.
constexpr std::int64_t kTableRow = 32768;

/// The largest power of two, up to a buffer's own alignment, that divides the byte offset of every `index`.
int alignment_bytes(Expr index, ScalarType element) {
  return std::min(kBufferAlignment, byte_width(element) << std::min(index->facts.zero_bits, 4));
}

/// The most lanes that alignment lets move at once, where `lanes` move in equal pieces.
int aligned_lanes(const ir::Access& access, int lanes) {
  const ScalarType element = access.buffer->element;
  return std::min(lanes & -lanes, alignment_bytes(access.index, element) / byte_width(element));
}

spv::Op atomic_instruction(ir::AtomicOp op, ScalarType type) {
  switch (op) {
    case ir::AtomicOp::Add: return is_float(type) ? spv::OpAtomicFAddEXT : spv::OpAtomicIAdd;
    case ir::AtomicOp::Min: return is_signed(type) ? spv::OpAtomicSMin : spv::OpAtomicUMin;
    case ir::AtomicOp::Max: return is_signed(type) ? spv::OpAtomicSMax : spv::OpAtomicUMax;
    case ir::AtomicOp::And: return spv::OpAtomicAnd;
    case ir::AtomicOp::Or: return spv::OpAtomicOr;
    case ir::AtomicOp::Exchange: return spv::OpAtomicExchange;
    case ir::AtomicOp::CompareExchange: return spv::OpAtomicCompareExchange;
  }
  bug("an unknown atomic operation");
}

Words with_access(Words operands, const Pointer& pointer) {
  operands.insert(operands.end(), pointer.access.begin(), pointer.access.end());
  return operands;
}

}  // namespace

Memory::Memory(Builder& builder, Values& values, const ir::Kernel& kernel, const std::vector<Id>& addresses)
    : builder_(builder), values_(values), by_address_(!addresses.empty()), vulkan_model_(!kernel.matrices.empty()) {
  if (vulkan_model_) builder_.require(spv::CapabilityVulkanMemoryModel, "SPV_KHR_vulkan_memory_model");
  for (std::size_t i = 0; i < kernel.buffers.size(); ++i)
    bindings_[kernel.buffers[i]] = {by_address_ ? addresses[i] : 0, i};
  survey(kernel);
  for (const Buffer* buffer : kernel.locals) declare_local(buffer);
}

void Memory::survey(const ir::Kernel& kernel) {
  std::unordered_map<const Buffer*, int> widest_allowed;
  const auto note = [&](const ir::Access& access, int lanes) {
    bindings_[access.buffer].piece_lanes.insert(aligned_lanes(access, lanes));
  };
  const auto limit = [&](const Buffer* buffer, int lanes) {
    bindings_[buffer].piece_lanes.insert(1);
    int& allowed = widest_allowed.try_emplace(buffer, kMaxLanes).first->second;
    allowed = std::clamp(lanes, 1, allowed);
  };
  for_each_node(kernel.body, [&](Expr node) {
    if (node->op == ir::Op::Load) note({node->buffer, node->operands[0], node->operands[1]}, node->type.lanes);
  });
  for_each_stmt(kernel.body, [&](const ir::Stmt& stmt) {
    if (const auto* load = stmt.as<ir::Load>()) note(load->from, load->variable->type.lanes);
    if (const auto* store = stmt.as<ir::Store>()) note(store->to, store->value->type.lanes);
    if (const auto* atomic = stmt.as<ir::Atomic>()) limit(atomic->at.buffer, 1);
    if (const auto* barrier = stmt.as<ir::Barrier>()) has_global_barrier_ = has_global_barrier_ || barrier->global;
    const auto* matrix = stmt.as<ir::MatrixStmt>();
    if (matrix == nullptr) return;
    for (const Buffer* buffer : matrix->buffers) {
      const ScalarType element = kernel.matrices[matrix->matrices[0]].element;
      for (const Expr operand : matrix->operands)
        limit(buffer, alignment_bytes(operand, element) / byte_width(buffer->element));
    }
  });
  for (const Buffer* buffer : kernel.locals) {
    Binding& binding = bindings_[buffer];
    if (buffer->space != Space::Shared || binding.piece_lanes.empty()) continue;
    const int allowed = widest_allowed.try_emplace(buffer, kMaxLanes).first->second;
    binding.array_lanes = std::min(*binding.piece_lanes.rbegin(), allowed);
  }
}

void Memory::declare_local(const Buffer* buffer) {
  Binding& binding = bindings_[buffer];
  if (binding.piece_lanes.empty()) return;
  if (buffer->space == Space::Constant) {
    binding.id = declare_table(buffer);
    return;
  }
  const std::int64_t count = std::max<std::int64_t>(1, ceil_div(buffer->elements, binding.array_lanes));
  const Id array = builder_.array_type(builder_.type_of({buffer->element, binding.array_lanes}), count);
  const auto storage = buffer->space == Space::Shared ? spv::StorageClassWorkgroup : spv::StorageClassFunction;
  binding.id = builder_.variable(storage, array, buffer->name);
}

Id Memory::declare_table(const Buffer* buffer) {
  const auto size = static_cast<std::int64_t>(buffer->table.size());
  const std::int64_t row_length = std::clamp<std::int64_t>(size, 1, kTableRow);
  const Id row_type = builder_.array_type(builder_.type_of({buffer->element}), row_length);
  Words rows;
  for (std::int64_t first = 0; first == 0 || first < size; first += row_length) {
    Words row;
    for (std::int64_t i = first; i < first + row_length; ++i) {
      row.push_back(builder_.constant({buffer->element}, i < size ? buffer->table[i] : 0));
    }
    rows.push_back(builder_.composite_constant(row_type, row));
  }
  if (rows.size() == 1) return builder_.variable(spv::StorageClassPrivate, row_type, buffer->name, rows[0]);
  const Id type = builder_.array_type(row_type, static_cast<std::int64_t>(rows.size()));
  return builder_.variable(spv::StorageClassPrivate, type, buffer->name, builder_.composite_constant(type, rows));
}

int Memory::piece_lanes(const ir::Access& access, int lanes) const {
  const int aligned = aligned_lanes(access, lanes);
  const int array_lanes = bindings_.at(access.buffer).array_lanes;
  int piece = aligned;
  if (access.buffer->space != Space::Global) piece = aligned >= array_lanes ? array_lanes : 1;
  if (lanes > kMaxLanes && piece != lanes)
    bug("an access to '{}' of {} lanes is not aligned", access.buffer->name, lanes);
  return piece;
}

Memory::Position Memory::position(const Buffer* buffer, Expr index, ScalarType element) {
  if (!is_by_address(buffer)) {
    const int own_bytes = byte_width(buffer->element);
    if (const auto known = constant_value(index))
      return {0, static_cast<std::int64_t>(*known) * byte_width(element) / own_bytes};
    const Id base = values_.convert(values_.emit(index), index->type, ScalarType::U32);
    return {apply(spv::OpUDiv, base, own_bytes / byte_width(element)), 0};
  }
  // A constant term is added last, in 64 bits, where it can become the instruction's own offset.
  const Id address = bindings_.at(buffer).id;
  std::int64_t offset = 0;
  if (const auto known = constant_value(index))
    return {address, static_cast<std::int64_t>(*known) * byte_width(element)};
  if (index->op == ir::Op::Add && !index->may_wrap) {
    if (const auto term = constant_value(index->operands[1])) {
      offset = static_cast<std::int64_t>(*term * byte_width(element));
      index = index->operands[0];
    }
  }
  // OpAccessChain would let the driver scale the index in 32 bits.
  const Id type = builder_.type_of(kAddress);
  Id bytes = values_.convert(values_.emit(index), index->type, ScalarType::U64);
  if (byte_width(element) > 1)
    bytes = builder_.emit(spv::OpIMul, type, {bytes, builder_.constant(kAddress, size_of(element))});
  return {builder_.emit(spv::OpIAdd, type, {address, bytes}), offset};
}

Type Memory::moved_type(const Buffer* buffer, int lanes) const {
  const int bytes = byte_width(buffer->element);
  // In large kernels NVIDIA 580 can give a loaded pair of 64-bit values its third word in place of the fourth. It takes
  // a vector of bytes apart, even to put it together again as a word.
  const bool in_words = (!buffer->writable && bytes == 8 && lanes == 2) || (bytes == 1 && lanes == 4);
  return in_words && is_by_address(buffer) ? kU32.with_lanes(bytes * lanes / 4) : Type{buffer->element, lanes};
}

Pointer Memory::pointer(const Buffer* buffer, Position position, int first, int lanes) {
  const Type pointee = {buffer->element, lanes};
  const Binding& binding = bindings_.at(buffer);
  const bool is_seen_by_others =
      buffer->space == Space::Shared || (buffer->space == Space::Global && buffer->writable && has_global_barrier_);
  const std::uint32_t sharing = vulkan_model_ && is_seen_by_others ? word(spv::MemoryAccessNonPrivatePointerMask) : 0;

  if (is_by_address(buffer)) {
    Id address = position.base;
    if (const std::int64_t bytes = position.offset + first * byte_width(buffer->element); bytes != 0) {
      const Id type = builder_.type_of(kAddress);
      address =
          builder_.emit(spv::OpIAdd, type, {address, builder_.constant(kAddress, static_cast<std::uint64_t>(bytes))});
    }
    const Words access = {sharing | word(spv::MemoryAccessAlignedMask), word(lanes * byte_width(buffer->element))};
    const Type moved = moved_type(buffer, lanes);
    return {pointer_by_address(buffer, address, moved), moved, access};
  }

  const std::int64_t offset = position.offset + first;
  const Id index = position.base != 0 ? apply(spv::OpIAdd, position.base, offset) : 0;
  const auto quotient = [&](std::int64_t by) {
    return index != 0 ? apply(spv::OpUDiv, index, by) : builder_.u32(word(offset / by));
  };
  const auto remainder = [&](std::int64_t by) {
    return index != 0 ? apply(spv::OpUMod, index, by) : builder_.u32(word(offset % by));
  };

  spv::StorageClass storage = spv::StorageClassFunction;
  Words chain;
  if (buffer->space == Space::Global) {
    storage = spv::StorageClassStorageBuffer;
    chain = {descriptor_view(buffer, lanes), builder_.u32(0), quotient(lanes)};
  } else {
    if (buffer->space == Space::Shared) storage = spv::StorageClassWorkgroup;
    if (buffer->space == Space::Constant) storage = spv::StorageClassPrivate;
    const bool has_rows = buffer->space == Space::Constant && std::ssize(buffer->table) > kTableRow;
    const std::int64_t inner = has_rows ? kTableRow : binding.array_lanes;
    chain = {binding.id, quotient(inner)};
    if (lanes < inner) chain.push_back(remainder(inner));
  }
  const Id id = builder_.emit(spv::OpAccessChain, builder_.pointer_type(storage, builder_.type_of(pointee)), chain);
  return {id, pointee, sharing != 0 ? Words{sharing} : Words{}};
}

/// Adds a number to a `u32`, or divides it by a power of two.
Id Memory::apply(spv::Op op, Id index, std::int64_t number) {
  if (number == (op == spv::OpIAdd ? 0 : 1) && op != spv::OpUMod) return index;
  const Id type = builder_.type_of(kU32);
  if (op == spv::OpUDiv)
    return builder_.emit(spv::OpShiftRightLogical, type, {index, builder_.u32(std::countr_zero(word(number)))});
  if (op == spv::OpUMod) return builder_.emit(spv::OpBitwiseAnd, type, {index, builder_.u32(word(number - 1))});
  return builder_.emit(op, type, {index, builder_.u32(word(number))});
}

/// Holds one `pointee` where buffers go by address, and otherwise an array of them.
Id Memory::buffer_block(const Buffer* buffer, Type pointee) {
  const Type spelled = spelled_type(pointee);
  const bool may_change = buffer->writable || buffer->may_alias;
  Id& block = blocks_[{spelled.scalar, spelled.lanes, may_change}];
  if (block != 0) return block;
  const int bytes = byte_width(spelled.scalar);
  if (bytes == 1) builder_.require(spv::CapabilityStorageBuffer8BitAccess, "SPV_KHR_8bit_storage");
  if (bytes == 2) builder_.require(spv::CapabilityStorageBuffer16BitAccess);
  Id member = builder_.type_of(spelled);
  if (!by_address_) {
    member = builder_.distinct_type(spv::OpTypeRuntimeArray, {member});
    builder_.decorate(member, spv::DecorationArrayStride, {word(bytes * spelled.lanes)});
  }
  block = block_type(builder_, {member}, {0});
  builder_.name(block, fmt::format("{}_{}", may_change ? "Writable" : "ReadOnly", to_string(spelled)));
  if (!may_change) builder_.decorate_member(block, 0, spv::DecorationNonWritable);
  if (may_change && has_global_barrier_ && !vulkan_model_) builder_.decorate_member(block, 0, spv::DecorationCoherent);
  return block;
}

Id Memory::pointer_by_address(const Buffer* buffer, Id address, Type pointee) {
  constexpr auto kStorage = spv::StorageClassPhysicalStorageBuffer;
  const Id block =
      builder_.emit(spv::OpConvertUToPtr, builder_.pointer_type(kStorage, buffer_block(buffer, pointee)), {address});
  const Id type = builder_.pointer_type(kStorage, builder_.type_of(pointee));
  return builder_.emit(spv::OpAccessChain, type, {block, builder_.u32(0)});
}

Id Memory::descriptor_view(const Buffer* buffer, int lanes) {
  Binding& binding = bindings_.at(buffer);
  Id& view = binding.views[lanes];
  if (view != 0) return view;
  const bool is_only_view = binding.piece_lanes.size() == 1;
  const std::string name = is_only_view || lanes == 1 ? buffer->name : fmt::format("{}_x{}", buffer->name, lanes);
  view = builder_.variable(spv::StorageClassStorageBuffer, buffer_block(buffer, {buffer->element, lanes}), name);
  bind_descriptor(builder_, view, binding.place);
  const bool is_aliased = buffer->may_alias || (buffer->writable && !is_only_view);
  builder_.decorate(view, is_aliased ? spv::DecorationAliased : spv::DecorationRestrict);
  return view;
}

void Memory::guarded(Expr predicate, const std::function<void()>& body) {
  if (is_true(predicate)) {
    body();
  } else {
    builder_.when(values_.emit(predicate), body);
  }
}

Id Memory::guarded(Expr predicate, Type type, const std::function<Id()>& body) {
  if (is_true(predicate)) return body();
  const Id condition = values_.emit(predicate);
  const Id zero = builder_.constant(type, 0);
  return builder_.value_when(condition, builder_.type_of(type), body, zero);
}

Id Memory::load(const ir::Access& from, Type type, Type wanted) {
  const int piece = piece_lanes(from, type.lanes);
  const Type moved = moved_type(from.buffer, piece);
  const Type joined = piece == type.lanes ? moved : type;
  const Id loaded = guarded(from.predicate, joined, [&] {
    const Position start = position(from.buffer, from.index, type.scalar);
    Words pieces;
    for (int first = 0; first < type.lanes; first += piece) {
      const Pointer source = pointer(from.buffer, start, first, piece);
      const Id part = builder_.emit(spv::OpLoad, builder_.type_of(moved), with_access({source.id}, source));
      pieces.push_back(piece == type.lanes ? part : values_.bitcast(part, moved, type.with_lanes(piece)));
    }
    return values_.concat(joined, pieces);
  });
  return values_.bitcast(loaded, joined, wanted);
}

void Memory::store(const ir::Access& to, Expr value) {
  guarded(to.predicate, [&] {
    const int piece = piece_lanes(to, value->type.lanes);
    const Type moved = moved_type(to.buffer, piece);
    const Expr source = piece == value->type.lanes && value->op == ir::Op::Bitcast ? value->operands[0] : value;
    const Id whole = values_.emit(source);
    const Position start = position(to.buffer, to.index, value->type.scalar);
    for (int first = 0; first < value->type.lanes; first += piece) {
      const Pointer target = pointer(to.buffer, start, first, piece);
      const Id part = source != value ? values_.bitcast(whole, source->type, moved)
                                      : values_.bitcast(values_.slice(whole, value->type, first, piece),
                                                        value->type.with_lanes(piece), moved);
      builder_.emit_void(spv::OpStore, with_access({target.id, part}, target));
    }
  });
}

Id Memory::atomic(const ir::Atomic& atomic) {
  const Buffer* buffer = atomic.at.buffer;
  const Type type = atomic.value->type;
  if (is_float(type.scalar)) {
    builder_.require(spv::CapabilityAtomicFloat32AddEXT, "SPV_EXT_shader_atomic_float_add");
  } else if (bit_width(type.scalar) == 64) {
    builder_.require(spv::CapabilityInt64Atomics);
  }
  spv::Scope scope = vulkan_model_ ? spv::ScopeQueueFamily : spv::ScopeDevice;
  if (buffer->space == Space::Shared) scope = spv::ScopeWorkgroup;

  const auto update = [&] {
    const Id target = pointer(buffer, position(buffer, atomic.at.index, type.scalar), 0, 1).id;
    const Id relaxed = builder_.u32(spv::MemorySemanticsMaskNone);
    Words operands = {target, builder_.u32(scope), relaxed};
    if (atomic.expected) operands.push_back(relaxed);
    operands.push_back(values_.emit(atomic.value));
    if (atomic.expected) operands.push_back(values_.emit(atomic.expected));
    return builder_.emit(atomic_instruction(atomic.op, type.scalar), builder_.type_of(type), operands);
  };
  if (atomic.previous != nullptr) return guarded(atomic.at.predicate, type, update);
  guarded(atomic.at.predicate, update);
  return 0;
}

void Memory::barrier(const ir::Barrier& barrier) {
  auto semantics = spv::MemorySemanticsAcquireReleaseMask | spv::MemorySemanticsWorkgroupMemoryMask;
  if (barrier.global) semantics = semantics | spv::MemorySemanticsUniformMemoryMask;
  if (vulkan_model_)
    semantics = semantics | spv::MemorySemanticsMakeAvailableMask | spv::MemorySemanticsMakeVisibleMask;
  const Id workgroup = builder_.u32(spv::ScopeWorkgroup);
  builder_.emit_void(spv::OpControlBarrier, {workgroup, workgroup, builder_.u32(semantics)});
}

Pointer Memory::matrix_pointer(const Buffer* buffer, Expr offset, ScalarType element) {
  return pointer(buffer, position(buffer, offset, element), 0, bindings_.at(buffer).array_lanes);
}

}  // namespace lanecast::codegen_spirv
