#include "codegen_spirv/arguments.h"

#include <string>

namespace lanecast::codegen_spirv {
namespace {

struct Member {
  std::string name;
  ir::Type type;
  std::uint32_t offset = 0;
};

std::vector<Member> members_of(const ir::Kernel& kernel, const ArgumentLayout& layout) {
  std::vector<Member> members;
  if (layout.by_address) {
    for (const ir::Buffer* buffer : kernel.buffers)
      members.push_back({buffer->name, kAddress, word(members.size() * 8)});
  }
  for (std::size_t i = 0; i < kernel.constants.size(); ++i) {
    members.push_back({kernel.constants[i]->name, kernel.constants[i]->type, layout.constant_offsets[i]});
  }
  return members;
}

Id declare_block(Builder& builder, const std::vector<Member>& members, bool in_buffer) {
  Words types;
  Words offsets;
  for (const Member& member : members) {
    types.push_back(builder.type_of(member.type));
    offsets.push_back(member.offset);
  }
  const Id block = block_type(builder, types, offsets);
  builder.name(block, "Arguments");
  for (std::uint32_t i = 0; i < members.size(); ++i) {
    builder.name_member(block, i, members[i].name);
    if (in_buffer) builder.decorate_member(block, i, spv::DecorationNonWritable);
  }
  return block;
}

Id load_member(Builder& builder, spv::StorageClass storage, Id block, std::uint32_t place, ir::Type type) {
  const Id member_type = builder.type_of(type);
  const Id pointer_type = builder.pointer_type(storage, member_type);
  Words operands = {builder.emit(spv::OpAccessChain, pointer_type, {block, builder.u32(place)})};
  if (storage == spv::StorageClassPhysicalStorageBuffer) {
    operands.insert(operands.end(), {spv::MemoryAccessAlignedMask, word(size_of(type.scalar) * type.lanes)});
  }
  return builder.emit(spv::OpLoad, member_type, operands);
}

Id pointer_to_block(Builder& builder, spv::StorageClass storage, Id block, std::size_t buffer_count) {
  if (storage == spv::StorageClassPhysicalStorageBuffer) {
    const Id holder_type = block_type(builder, {builder.type_of(kAddress)}, {0});
    const Id holder = builder.variable(spv::StorageClassPushConstant, holder_type, "arguments_address");
    const Id address = load_member(builder, spv::StorageClassPushConstant, holder, 0, kAddress);
    return builder.emit(spv::OpConvertUToPtr, builder.pointer_type(storage, block), {address});
  }
  const Id variable = builder.variable(storage, block, "arguments");
  if (storage == spv::StorageClassStorageBuffer) bind_descriptor(builder, variable, buffer_count);
  return variable;
}

}  // namespace

std::vector<Id> read_arguments(Builder& builder, Values& values, const ir::Kernel& kernel,
                               const ArgumentLayout& layout) {
  const std::vector<Member> members = members_of(kernel, layout);
  if (members.empty()) return {};
  if (layout.by_address)
    builder.require(spv::CapabilityPhysicalStorageBufferAddresses, "SPV_KHR_physical_storage_buffer");

  spv::StorageClass storage = spv::StorageClassPushConstant;
  if (layout.spilled)
    storage = layout.by_address ? spv::StorageClassPhysicalStorageBuffer : spv::StorageClassStorageBuffer;
  const Id block =
      pointer_to_block(builder, storage, declare_block(builder, members, layout.spilled), kernel.buffers.size());

  std::vector<Id> addresses;
  const std::size_t address_count = members.size() - kernel.constants.size();
  for (std::uint32_t i = 0; i < members.size(); ++i) {
    const Id value = load_member(builder, storage, block, i, members[i].type);
    builder.name(value, members[i].name);
    if (i < address_count) {
      addresses.push_back(value);
    } else {
      values.bind(kernel.constants[i - address_count], value);
    }
  }
  return addresses;
}

Id block_type(Builder& builder, const Words& members, const Words& offsets) {
  const Id block = builder.distinct_type(spv::OpTypeStruct, members);
  builder.decorate(block, spv::DecorationBlock);
  for (std::uint32_t i = 0; i < members.size(); ++i)
    builder.decorate_member(block, i, spv::DecorationOffset, {offsets[i]});
  return block;
}

void bind_descriptor(Builder& builder, Id variable, std::size_t binding) {
  builder.decorate(variable, spv::DecorationDescriptorSet, {0});
  builder.decorate(variable, spv::DecorationBinding, {word(binding)});
}

}  // namespace lanecast::codegen_spirv
