#pragma once

// Spells buffers, and accesses to them.

#include <map>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "codegen_spirv/values.h"

namespace lanecast::codegen_spirv {

struct Pointer {
  Id id = 0;
  ir::Type pointee;
  /// The memory operands of a load or a store through it; may be empty.
  Words access = {};
};

class Memory {
 public:
  /// `addresses` are those of the kernel's buffers, or none if they are bound by descriptor.
  Memory(Builder& builder, Values& values, const ir::Kernel& kernel, const std::vector<Id>& addresses);

  /// Gives the bits of `type` as a value of `wanted`.
  Id load(const ir::Access& from, ir::Type type, ir::Type wanted);
  void store(const ir::Access& to, ir::Expr value);
  /// Gives the previous value, if the statement binds it.
  Id atomic(const ir::Atomic& atomic);
  void barrier(const ir::Barrier& barrier);

  /// Points into an array, at `offset` elements of type `element`, which need not be the buffer's own. What it points
  /// at may be a vector of words; it is never wider than the alignment of the matrix statement's operands.
  Pointer matrix_pointer(const ir::Buffer* buffer, ir::Expr offset, ScalarType element);

 private:
  struct Binding {
    Id id = 0;              ///< An address, or the variable of a local array.
    std::size_t place = 0;  ///< Among the kernel's buffers.
    /// The lanes of a shared array's elements. SPIR-V cannot view one array as two types.
    int array_lanes = 1;
    std::set<int> piece_lanes = {};  ///< How wide its accesses are.
    std::map<int, Id> views = {};    ///< The variables that share a descriptor, by lanes.
  };

  /// An index, evaluated once for all the pieces of an access.
  struct Position {
    Id base = 0;  ///< An address, or a `u32` index.
    std::int64_t offset = 0;
  };

  void survey(const ir::Kernel& kernel);
  void declare_local(const ir::Buffer* buffer);
  Id declare_table(const ir::Buffer* buffer);

  int piece_lanes(const ir::Access& access, int lanes) const;
  ir::Type moved_type(const ir::Buffer* buffer, int lanes) const;
  Position position(const ir::Buffer* buffer, ir::Expr index, ScalarType element);
  /// To `lanes` elements, `first` past the position.
  Pointer pointer(const ir::Buffer* buffer, Position position, int first, int lanes);
  Id pointer_by_address(const ir::Buffer* buffer, Id address, ir::Type pointee);
  Id descriptor_view(const ir::Buffer* buffer, int lanes);
  Id buffer_block(const ir::Buffer* buffer, ir::Type pointee);
  Id apply(spv::Op op, Id index, std::int64_t number);
  bool is_by_address(const ir::Buffer* buffer) const { return by_address_ && buffer->space == ir::Space::Global; }
  void guarded(ir::Expr predicate, const std::function<void()>& body);
  Id guarded(ir::Expr predicate, ir::Type type, const std::function<Id()>& body);

  Builder& builder_;
  Values& values_;
  bool by_address_;
  /// Matrices need Vulkan's memory model, under which shared accesses and barriers say more.
  bool vulkan_model_;
  bool has_global_barrier_ = false;
  std::unordered_map<const ir::Buffer*, Binding> bindings_;
  std::map<std::tuple<ScalarType, int, bool>, Id> blocks_;
};

}  // namespace lanecast::codegen_spirv
