#pragma once

// Pure expressions: immutable, type-checked when built, and interned, so equal means identical.

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/op.h"
#include "support/scalar.h"
#include "support/size_expr.h"

namespace lanecast::ir {

struct Type {
  ScalarType scalar = ScalarType::I32;
  int lanes = 1;  ///< 1, 2, 3, 4, 8 or 16.

  Type with_lanes(int count) const { return {scalar, count}; }
  Type with_scalar(ScalarType other) const { return {other, lanes}; }
  bool operator==(const Type&) const = default;
};

constexpr bool is_lane_count(int lanes) { return (lanes >= 1 && lanes <= 4) || lanes == 8 || lanes == 16; }

/// "f32", "u8x4".
std::string to_string(Type type);

/// What range analysis knows of every lane of an integer or `bool`, wherever it is evaluated.
struct Facts {
  WideInt low = 0;
  WideInt high = 0;
  int zero_bits = 0;  ///< The value is a multiple of 2^zero_bits.

  static Facts of(ScalarType type);
  bool within(WideInt least, WideInt most) const { return least <= low && high <= most; }
  bool fits(ScalarType type) const { return within(lowest_value(type), highest_value(type)); }
  bool operator==(const Facts&) const = default;
};

/// Told apart by address. The name is a hint, in any script, and need not be unique.
struct Variable {
  std::string name;
  Type type;
  bool is_mutable = false;
  Facts facts;  ///< Promised by whoever binds it, for its whole scope.
};

enum class Space : std::uint8_t {
  Global,    ///< A parameter of the kernel.
  Shared,    ///< One for each workgroup.
  Private,   ///< One for each thread.
  Constant,  ///< A table held in the code.
};

/// A flat array of scalars, told apart by address. Those of one kernel overlap a writable one only if they `may_alias`.
struct Buffer {
  std::string name;
  ScalarType element = ScalarType::F32;
  Space space = Space::Global;
  bool writable = false;
  std::int64_t elements = 0;  ///< Unless `Global`.
  std::vector<std::uint64_t> table = {};
  /// A launch may give one memory to a read-only buffer and a writable one that both have this. Each element is then
  /// read before it is written, by a `Let` of the thread that writes it.
  bool may_alias = false;
};

class Pool;
struct Node;

/// A handle to a node; null by default.
class Expr {
 public:
  Expr() = default;
  explicit Expr(const Node* node) : node_(node) {}

  const Node* operator->() const { return node_; }
  const Node* get() const { return node_; }
  explicit operator bool() const { return node_ != nullptr; }
  bool operator==(const Expr&) const = default;

 private:
  const Node* node_ = nullptr;
};

/// What tells one node from another.
struct NodeKey {
  Op op = Op::Constant;
  Type type;
  std::vector<Expr> operands = {};
  std::uint64_t bits = 0;
  const Variable* variable = nullptr;
  const Buffer* buffer = nullptr;
  std::int64_t count = 0;  ///< A `LocalId` or `GroupId` is below this. 0 is unknown.

  bool operator==(const NodeKey&) const = default;
};

struct Node : NodeKey {
  Pool* pool = nullptr;
  int id = 0;  ///< Dense, and greater than its operands'.
  Facts facts;
  /// Integer arithmetic whose exact result may not fit its type.
  bool may_wrap = false;
  /// It reads a mutable variable, so its value is that at the statement which holds it.
  bool is_volatile = false;
  /// What `fold` made of it, so that no rewrite is worked out twice.
  mutable Expr folded;
};

/// Owns one compilation's nodes, variables and buffers.
class Pool {
 public:
  Pool();
  ~Pool();
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;

  /// Builds exactly this node; ir/build.h simplifies as it builds. Throws `ErrorKind::Program` if it is ill-typed.
  Expr make(NodeKey key);

  const Variable* variable(std::string name, Type type, bool is_mutable = false, std::optional<Facts> facts = {});
  const Buffer* buffer(Buffer description);
  int node_count() const;

 private:
  struct Storage;
  std::unique_ptr<Storage> storage_;
};

/// The type that `op` gives these operands, for the operations whose operands decide it.
Type result_type(Op op, std::span<const Expr> operands);

}  // namespace lanecast::ir

template <>
struct std::hash<lanecast::ir::Expr> {
  std::size_t operator()(lanecast::ir::Expr expr) const noexcept { return std::hash<const void*>()(expr.get()); }
};
