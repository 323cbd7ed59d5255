#pragma once

// Assembles the words of one SPIR-V module with one function. Types and constants are declared on first use.

#include <spirv/unified1/GLSL.std.450.h>

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <spirv/unified1/spirv.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "ir/expr.h"

namespace lanecast::codegen_spirv {

using Id = std::uint32_t;
using Words = std::vector<std::uint32_t>;

constexpr int kMaxLanes = 4;
constexpr ir::Type kU32 = {ScalarType::U32};
constexpr ir::Type kAddress = {ScalarType::U64};

/// A count, a place or an enumerator as an operand.
template <typename Value>
constexpr std::uint32_t word(Value value) {
  return static_cast<std::uint32_t>(value);
}

/// The type that stands for `type`: itself, or whole words for an 8- or 16-bit vector of more than four lanes.
ir::Type spelled_type(ir::Type type);

class Builder {
 public:
  /// `version` is as `Target::spirv_version`.
  explicit Builder(int version) : version_(version) {}

  int version() const { return version_; }
  Id new_id() { return next_id_++; }

  void require(spv::Capability capability, std::string_view extension = {});
  void execution_mode(spv::ExecutionMode mode, const Words& operands);
  void execution_mode_of_ids(spv::ExecutionMode mode, const Words& ids);
  /// The first name given to an id stands.
  void name(Id id, std::string_view text);
  void name_member(Id structure, std::uint32_t member, std::string_view text);
  void decorate(Id id, spv::Decoration decoration, const Words& operands = {});
  void decorate_member(Id structure, std::uint32_t member, spv::Decoration decoration, const Words& operands = {});

  /// The one type with these operands.
  Id type(spv::Op op, const Words& operands);
  /// A new type, to be decorated.
  Id distinct_type(spv::Op op, const Words& operands);
  Id type_of(ir::Type value_type);
  Id pointer_type(spv::StorageClass storage, Id pointee);
  Id array_type(Id element, std::int64_t count);

  /// `bits` in every lane.
  Id constant(ir::Type value_type, std::uint64_t bits);
  Id u32(std::uint32_t value) { return constant({ScalarType::U32}, value); }
  Id composite_constant(Id composite_type, const Words& parts);

  /// In the function, or outside it, as its storage class asks.
  Id variable(spv::StorageClass storage, Id pointee, std::string_view text, Id initialiser = 0);

  /// Appends an instruction to the present block.
  Id emit(spv::Op op, Id result_type, const Words& operands);
  void emit_as(Id result, spv::Op op, Id result_type, const Words& operands);
  void emit_void(spv::Op op, const Words& operands);
  Id glsl(GLSLstd450 function, Id result_type, Words operands);

  /// Says where in a file the instructions that follow in this block come from.
  void mark_line(std::string_view file, int line, int column);

  void begin_block(Id label);
  Id present_block() const { return present_block_; }
  void when(Id condition, const std::function<void()>& then, const std::function<void()>& otherwise = {});
  /// What `then` gives where the condition holds, and elsewhere `otherwise`.
  Id value_when(Id condition, Id result_type, const std::function<Id()>& then, Id otherwise);

  /// The module's bytes.
  std::string finish(std::string_view entry, const std::array<int, 3>& workgroup);

 private:
  Id declare(spv::Op op, Id result_type, const Words& operands);
  Id scalar_type(ScalarType scalar);

  int version_;
  Id next_id_ = 1;
  Id function_ = new_id();
  Id first_block_ = new_id();
  Id present_block_ = first_block_;
  Id glsl_ = 0;
  Id file_ = 0;

  std::set<spv::Capability> capabilities_ = {spv::CapabilityShader};
  std::set<std::string> extensions_;
  std::set<Words> execution_modes_;
  std::set<Words> execution_modes_of_ids_;
  std::set<Id> named_;
  std::map<Words, Id> declared_;
  Words interface_;

  // The module's sections.
  Words strings_;
  Words names_;
  Words decorations_;
  Words declarations_;
  Words function_variables_;
  Words body_;
};

}  // namespace lanecast::codegen_spirv
