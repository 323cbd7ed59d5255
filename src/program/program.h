#pragma once

// The typed tensor program: one kernel with its calls and functions inlined, its types and static sizes
// fixed, and every conversion written out.

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/signature.h"
#include "support/source.h"

namespace lanecast::frontend {

using NodeId = std::int32_t;
using TensorId = std::int32_t;
using IndexId = std::int32_t;
using LoopId = std::int32_t;

/// Each means what docs/language.md says. Operands have the node's type unless noted. Only leaves, reads,
/// casts and bitcasts give or take `f16` and `bf16`; `Where`, `ReadOr`, `Min`, `Max`, the bitwise operations,
/// comparisons and the `Max`, `Min` and `Arg` reductions also take narrow integers.
///
/// The numbers of these, of `Reduction` and of `TensorKind` are in the keys of stored tuning results: add new ones
/// last.
enum class Op : std::uint8_t {
  // clang-format off
  Constant,  ///< `bits`
  Size,      ///< `i64`: the dynamic size `Signature::sizes[id]`
  Scalar,    ///< `Signature::inputs[id]`
  Index,     ///< `i64`: `Program::indices[id]`
  Read,      ///< Tensor `id` at the `i64` operands, in its own type. Out of range is an error.
  ReadOr,    ///< As `Read`, then cast to the node's type; one more operand, the guarded fallback, comes last.
  Reduce,    ///< `reduction` of the operand over `indices`
  Scan,      ///< `reduction` of the operand over values of index `id` up to its present one, or a sort along it
  Cast, Bitcast,
  Where,    ///< A `bool`, then two guarded branches.
  And, Or,  ///< On `bool`s; the second is guarded.
  Not,      ///< Logical on `bool`, bitwise on integers.
  BitAnd, BitOr, BitXor,
  /// Operands of one type, except that a signed integer may meet a `u64`, by value.
  Equal, NotEqual, Less, LessEqual,
  Negate, Abs, Sign, Add, Sub, Mul, Div, FloorDiv, Mod, Min, Max,
  ShiftLeft, ShiftRight,  ///< The count has any integer type.
  Popcount, Clz,
  Round, Floor, Ceil, Trunc, IsNan, IsInf, IsFinite,
  Sqrt, Rsqrt, Exp, Exp2, Expm1, Log, Log2, Log1p, Sin, Cos, Tan, Asin, Acos, Atan, Atan2, Tanh, Sigmoid, Erf, Pow,
  State,    ///< The present value of the state `Program::indices[id]`, in the `Loop` that binds that.
  Loop,     ///< Has no value of its own: see `LoopNode`.
  Result,   ///< The last value of the `id`th state of the operand, a `Loop`.
  Step,     ///< `i64`: the step of `Program::loops[id]`
  /// The `Recurrence` that it stands in, at the operands. Those are its indices, but for `Add`(index `id`, a formula of
  /// sizes). Out of range it is arbitrary.
  Earlier,
  // clang-format on
};

/// Whether the value follows from those of the operands alone.
constexpr bool is_operation(Op op) { return op >= Op::Cast && op <= Op::Pow; }

/// `mean` is a `Sum` and a division; `any` and `all` are `Max` and `Min` of `bool`s. The `Arg` kinds give `i64`.
/// `ArgMax` and `ArgMin` are never scans, and the sorts always are.
enum class Reduction : std::uint8_t { Sum, Product, Max, Min, ArgMax, ArgMin, Sort, ArgSort };

constexpr bool is_arg(Reduction kind) { return kind == Reduction::ArgMax || kind == Reduction::ArgMin; }
constexpr bool is_sort(Reduction kind) { return kind == Reduction::Sort || kind == Reduction::ArgSort; }

/// Operands come before their users in `Program::nodes`, and may be shared.
struct Node {
  Op op = Op::Constant;
  ScalarType type = ScalarType::F32;
  Reduction reduction = Reduction::Sum;
  std::int32_t id = 0;
  std::uint64_t bits = 0;
  std::vector<NodeId> operands = {};
  std::vector<IndexId> indices = {};  ///< Outermost first.
  Location location = {};
};

/// The parts of an `Op::Loop`, which each element takes on its own. Its `indices` are the step and the states.
struct LoopNode {
  const Node& node;

  IndexId step() const { return node.indices[0]; }
  std::span<const IndexId> states() const { return std::span(node.indices).subspan(1); }
  /// It takes at most `count` steps from the `first`, while the condition holds. Steps not taken raise nothing.
  NodeId first() const { return node.operands[0]; }
  NodeId count() const { return node.operands[1]; }
  NodeId condition() const { return node.operands[2]; }
  std::span<const NodeId> starts() const { return std::span(node.operands).subspan(3, states().size()); }
  std::span<const NodeId> nexts() const { return std::span(node.operands).last(states().size()); }
};

/// Bound by one definition, scatter, reduction or loop. The results of a loop share theirs.
struct Index {
  std::string name;
  /// Set where the extent depends on sizes alone, as a definition's and a scatter's always do. Never negative.
  std::optional<SizeExpr> extent = {};
  /// Otherwise this `i64` gives it, and may use outer indices, scalars and reads. Below 0 counts as 0.
  NodeId varying_extent = -1;

  /// Once its statement is complete, only a loop's state has no extent.
  bool is_state() const { return !extent && varying_extent < 0; }
};

enum class TensorKind : std::uint8_t {
  Input,    ///< `Signature::inputs[*input]`
  Table,    ///< `table`, row-major
  Map,      ///< `value` at each point of `indices`, which are its dimensions
  Scatter,  ///< Starts from `initial` or what `combine` makes of nothing, then takes `value` at `subscripts` for each
            ///< point of `indices`.
  Recurrence,  ///< As a `Map`, whose value holds `Op::Earlier`. Its elements are made in turn `along` one index.
  State,       ///< `initial` at the first step of its loop, and then what `next` was at the step before.
  Final,       ///< The value of the state `initial` after its loop.
};

struct Tensor {
  std::string name;  ///< The user's; tensors of inlined calls may share one.
  TensorKind kind = TensorKind::Map;
  ScalarType type = ScalarType::F32;
  std::vector<SizeExpr> shape = {};
  std::optional<int> input = {};
  std::optional<int> output = {};  ///< Its place in `Signature::outputs`.
  std::vector<std::uint64_t> table = {};
  std::vector<IndexId> indices = {};
  NodeId value = -1;  ///< Of the tensor's type.
  std::vector<NodeId> subscripts = {};
  /// A scatter's, if it has one. Points where this `bool` is false are left out, and raise nothing.
  NodeId condition = -1;
  bool accumulates = false;
  Reduction combine = Reduction::Sum;  ///< How it accumulates: `+=`, `max=` or `min=`.
  std::optional<TensorId> initial = {};
  bool covers_all = false;  ///< A scatter that stores every element, and so needs no start.
  Location location = {};
  IndexId along = -1;
  bool is_backward = false;
  TensorId next = -1;
  LoopId loop = -1;  ///< The innermost one at each step of which it is made.
};

/// A loop over tensors. Those that are made in it stand together: first its states, then its condition, then its body.
struct Loop {
  std::string name;  ///< Of its step.
  SizeExpr extent;
  LoopId outer = -1;        ///< It comes after that one.
  TensorId condition = -1;  ///< If it has one, a `bool` that ends it ahead of the step at which that is false.
};

struct Program {
  std::shared_ptr<const Source> source;
  /// `in_place_of` names each scatter output's initial input; the schedule keeps it only where that is safe.
  Signature signature;
  std::vector<Tensor> tensors;  ///< Each reads only those before it.
  std::vector<Index> indices;
  std::vector<Node> nodes;
  std::vector<Loop> loops;
};

/// The whole messages for a subscript that is out of range, the same on every device. `subscript` is the
/// offending value as text, or what stands for it until a device reports it.
std::string bad_read_message(const Program& program, const Node& read, std::size_t axis = 0,
                             std::string_view subscript = {});
std::string bad_store_message(const Program& program, const Tensor& scatter, std::size_t axis = 0,
                              std::string_view subscript = {});
/// The whole message for an `argmax` or `argmin` whose varying extent turns out empty.
std::string empty_reduction_message(const Program& program, Location where);

}  // namespace lanecast::frontend
