#pragma once

// The rules of types: how literals take one, how operands meet, and what each operation accepts and gives.

#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "frontend/literal.h"
#include "program/builder.h"

namespace lanecast::frontend {

/// What an expression comes to.
struct Value {
  enum class Kind : std::uint8_t {
    Typed,    ///< The node `id`. A read or a cast still has its storage type.
    Literal,  ///< `literal`
    Choice,   ///< A `where` between values with no type yet: the `id`th that `Typing` has seen.
  };
  Kind kind = Kind::Literal;
  std::int32_t id = -1;
  Literal literal = {};
  Location location = {};

  static Value typed(NodeId node, Location where) { return {.kind = Kind::Typed, .id = node, .location = where}; }
  bool is_typed() const { return kind == Kind::Typed; }
};

/// An operation as the user wrote it.
struct Operator {
  Op op = Op::Add;
  std::string_view spelling;
  Location location;
};

class Typing {
 public:
  explicit Typing(Builder& builder) : builder_(builder) {}

  /// Any operation from `Op::Where` on.
  Value apply(const Operator& how, std::span<const Value> operands);
  Value clamp(std::span<const Value> operands, Location where);
  Value cast(const Value& value, ScalarType type, Location where);
  Value bitcast(const Value& value, ScalarType type, Location where);

  /// The one type that `values` meet in. It is never `f16` or `bf16`.
  ScalarType meet(std::span<const Value> values, Location where) const;
  /// The language's cast, which refuses nothing.
  NodeId convert(const Value& value, ScalarType type);
  /// In its own type, or a literal's default one; `f16` and `bf16` become `f32`.
  NodeId settle(const Value& value);
  /// A `bool` from a `bool` or an integer. `user` names what needs it.
  NodeId condition(const Value& value, std::string_view user);
  void check_integer(const Value& value, std::string_view role) const;
  /// An `i64` from an integer. `role` is "a subscript" or the like.
  NodeId integer(const Value& value, std::string_view role);
  /// Refuses a value that `type` could lose part of. `target` names where it goes.
  void check_storable(const Value& value, ScalarType type, std::string_view target) const;
  NodeId store(const Value& value, ScalarType type, std::string_view target);

 private:
  /// The literals that an untyped value may come to. Always holds 0.
  struct Range {
    bool has_real = false;
    WideInt lowest = 0;
    WideInt highest = 0;

    void include(const Range& other);
    bool fits(ScalarType type) const { return lowest >= lowest_value(type) && highest <= highest_value(type); }
  };

  struct Choice {
    NodeId condition;
    Value if_true;
    Value if_false;
    Range range;
  };

  /// Keeps a total in the type that it has, whatever it goes on to: see `widen_totals`.
  Value pin(const Value& value);
  Range range_of(const Value& value) const;
  bool is_real(const Value& value) const;
  bool is_bool(const Value& value) const;
  ScalarType default_type(const Range& range, Location where) const;
  ScalarType meet_integers(std::span<const Value> values, Location where) const;
  void check_fits(const Value& value, ScalarType type) const;
  void check_operand_kinds(const Operator& how, std::span<const Value> operands) const;
  Value fold(const Operator& how, std::span<const Value> operands);
  Value choose(const Operator& how, std::span<const Value> operands);
  NodeId compare(const Operator& how, std::span<const Value> operands);
  NodeId shift(const Operator& how, std::span<const Value> operands);
  NodeId arithmetic(const Operator& how, std::span<const Value> operands);
  NodeId operate_in(ScalarType type, const Operator& how, std::span<const Value> operands);

  Builder& builder_;
  std::vector<Choice> choices_;
  std::map<std::pair<std::int32_t, ScalarType>, NodeId> converted_choices_;
};

/// `i32` for a `bool` or a narrow integer, as arithmetic widens them.
ScalarType widened(ScalarType type);

}  // namespace lanecast::frontend
