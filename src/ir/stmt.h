#pragma once

// Statements form a structured tree. A variable is in scope from the statement that binds it to the end of
// that block, and is bound once.

#include <functional>
#include <variant>
#include <vector>

#include "ir/expr.h"
#include "ir/matrix.h"
#include "support/source.h"

namespace lanecast::ir {

struct Stmt;
using Block = std::vector<Stmt>;

/// Elements of a buffer. A scalar index names consecutive ones, as many as the value has lanes; they move as
/// one access where the index's facts prove it aligned. A vector index names one for each lane.
///
/// The predicate is a `bool`, scalar or lane by lane. Where it is false memory is not touched, and a load gives 0.
/// Where it is true, the index must be in range.
struct Access {
  const Buffer* buffer = nullptr;
  Expr index;
  Expr predicate;
};

/// Binds a variable, or gives a mutable one its first value.
struct Let {
  const Variable* variable = nullptr;
  Expr value;
};

struct Assign {
  const Variable* variable = nullptr;
  Expr value;
};

/// Binds a variable to what a writable buffer holds now.
struct Load {
  const Variable* variable = nullptr;
  Access from;
};

struct Store {
  Access to;
  Expr value;
};

enum class AtomicOp : std::uint8_t { Add, Min, Max, And, Or, Exchange, CompareExchange };

/// A relaxed update of one 32- or 64-bit element, global or shared. Floats have only `Add` and `Exchange`.
struct Atomic {
  AtomicOp op = AtomicOp::Add;
  Access at;
  Expr value;
  Expr expected = {};                  ///< For `CompareExchange`.
  const Variable* previous = nullptr;  ///< Bound if not null.
};

/// The condition is `bool` or an integer. If it is a vector, each lane takes its own branch: assignments to
/// outer variables, loads, stores and checks there have as many lanes, and affect only those that take it.
struct If {
  Expr condition;
  Block then;
  Block otherwise;
};

/// variable = begin, begin + step, … while below end. The bounds are evaluated once; step > 0, and must not wrap.
struct For {
  const Variable* variable = nullptr;
  Expr begin;
  Expr end;
  Expr step;
  Block body;
  /// A hint: 0 leaves it to the driver, 1 forbids unrolling, more asks for that many copies.
  int unroll = 0;
};

/// The scalar condition is evaluated before each round.
struct While {
  Expr condition;
  Block body;
};

/// Every thread of the workgroup must reach it. It orders their accesses to shared memory, and to global if asked.
struct Barrier {
  bool global = false;
};

/// A one-dimensional workgroup's threads form teams of `width`, a power of two, with consecutive local ids.
/// Binds the `value` of the team's member number `source`, an `i32` below `width`. Every thread must reach it.
struct Shuffle {
  const Variable* variable = nullptr;
  Expr value;
  Expr source;
  int width = 1;
};

/// Records `Plan::faults[fault]` if any lane of the `bool` is false, and goes on.
struct Check {
  Expr condition;
  int fault = 0;
  /// If not null, an integer for the message's `{}`, as an `i64`. Of a vector, the first failing lane's counts.
  Expr value = {};
};

struct Stmt {
  std::variant<Let, Assign, Load, Store, Atomic, If, For, While, Barrier, Shuffle, Check, MatrixStmt> kind;
  Location location = {};

  template <typename Kind>
  Kind* as() {
    return std::get_if<Kind>(&kind);
  }
  template <typename Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&kind);
  }
};

/// The statement's own non-null expressions, not those of the blocks in it.
std::vector<Expr*> expressions_of(Stmt& stmt);
std::vector<Expr> expressions_of(const Stmt& stmt);
std::vector<Block*> blocks_of(Stmt& stmt);
std::vector<const Block*> blocks_of(const Stmt& stmt);
/// The variables that it binds.
std::vector<const Variable*> variables_of(const Stmt& stmt);

/// Visits every statement, outer ones first.
void for_each_stmt(Block& block, const std::function<void(Stmt&)>& visit);
void for_each_stmt(const Block& block, const std::function<void(const Stmt&)>& visit);
/// Walks the nodes under `root` without recursion. A node for which `enter` is true has its operands walked, in
/// order, and is then given to `leave`.
void walk_nodes(Expr root, const std::function<bool(Expr)>& enter, const std::function<void(Expr)>& leave);
/// Visits each distinct node once, operands first.
void for_each_node(const Block& block, const std::function<void(Expr)>& visit);
/// Replaces each distinct node, operands first, by `rewrite(node, its rewritten operands)`.
void rewrite_nodes(Block& block, const std::function<Expr(Expr, std::vector<Expr>)>& rewrite);

/// What holds of the variable of a `For` with these bounds.
Facts loop_facts(Expr begin, Expr end, Expr step);

}  // namespace lanecast::ir
