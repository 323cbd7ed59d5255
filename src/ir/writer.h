#pragma once

#include <array>
#include <functional>
#include <set>
#include <string>
#include <utility>

#include "ir/build.h"

namespace lanecast::ir {

/// Appends statements to a block. A null predicate is true, and what a constant condition rules out is left out.
class Writer {
 public:
  Writer(Pool& pool, Block& block) : pool_(pool), block_(&block) {}

  Pool& pool() const { return pool_; }
  void add(Stmt stmt);
  /// Gives the statements from now on this place in the source, and returns the one before.
  Location move_to(Location location) { return std::exchange(location_, location); }

  /// Evaluates `value` here, under a name. Constants and immutable variables come back as they are, unless
  /// `facts` promises more than is known.
  Expr let(std::string name, Expr value, std::optional<Facts> facts = {});
  /// A new mutable variable, as the expression that reads it.
  Expr var(std::string name, Expr initial);
  void assign(Expr variable, Expr value);

  /// From any buffer: a statement if it is writable, else a pure expression.
  Expr load(const Access& from, int lanes);
  void store(const Access& to, Expr value);
  /// Drops the previous value.
  void atomic(AtomicOp op, const Access& at, Expr value);
  /// Gives the previous value, or 0 where the predicate is false.
  Expr fetching_atomic(AtomicOp op, const Access& at, Expr value);

  void when(Expr condition, const std::function<void()>& then, const std::function<void()>& otherwise = {});
  /// The variable given to `body` has the type of `begin`, and the facts that follow from the bounds.
  void loop(std::string name, Expr begin, Expr end, const Operand& step, const std::function<void(Expr)>& body,
            int unroll = 0);
  void loop_while(Expr condition, const std::function<void()>& body);

  void barrier() { add({Barrier{}}); }
  Expr shuffle(Expr value, Expr source, int width);
  /// Adds nothing where the same check has been made on every way here: its branch would hold loads back.
  void check(Expr condition, int fault, Expr value = {});

 private:
  Block nested(const std::function<void()>& body);

  Pool& pool_;
  Block* block_;
  Location location_;
  /// The condition's node, the fault and the value's node of each check so far: a set for each open block.
  std::vector<std::set<std::array<int, 3>>> checks_ = {{}};
};

}  // namespace lanecast::ir
