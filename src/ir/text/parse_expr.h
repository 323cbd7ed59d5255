#pragma once

#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ir/module.h"
#include "ir/text/literals.h"
#include "ir/text/syntax.h"

namespace lanecast::ir::text {

/// What a name in a kernel stands for: exactly one of these.
struct Symbol {
  const Variable* variable = nullptr;
  const Buffer* buffer = nullptr;
  std::optional<int> matrix = {};
};

/// An expression, or a literal that still waits for its type.
struct Value {
  Location location;
  Expr expr = {};
  Literal literal = {};
};

struct WrittenAccess {
  Access access;
  int lanes = 0;  ///< 0 if the text does not say.
};

/// Reads the expressions of one kernel.
class ExprParser {
 public:
  ExprParser(Tokens& tokens, Pool& pool, const std::array<int, 3>& workgroup, const GroupCounts& groups)
      : tokens_(tokens), pool_(pool), workgroup_(workgroup), groups_(groups) {}

  std::unordered_map<std::string_view, Symbol> symbols;
  std::unordered_map<std::string_view, Expr> abbreviations;
  /// Where reads of writable buffers go, as statements. If null, they are refused.
  Block* loads = nullptr;

  Value value();
  Expr expression() { return typed(value()); }
  /// `NAME[INDEX +: LANES if PREDICATE]`
  WrittenAccess access();
  const Symbol& find(const Token& name) const;

  /// A literal takes its default type.
  Expr typed(const Value& value);
  /// A literal takes this type, and a scalar its lanes. Other mismatches are left to be reported.
  Expr typed(const Value& value, Type type);
  /// Gives literals the others' type, and scalars their lanes, or at least `lanes`.
  std::vector<Expr> peers(const std::vector<Value>& values, int lanes = 1);

 private:
  Value unary();
  Value primary();
  Expr named();
  Expr read(const Buffer* buffer);
  Expr value_of(const Variable* variable);
  Expr id(Op op);
  Expr call(const Token& name);
  Expr construct(Type type, Location where);
  Expr apply(Op op, Location where, const std::vector<Value>& values);
  std::vector<Value> arguments();
  Expr make(Location where, NodeKey key);

  Tokens& tokens_;
  Pool& pool_;
  std::array<int, 3> workgroup_;
  GroupCounts groups_;
};

}  // namespace lanecast::ir::text
