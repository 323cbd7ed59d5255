#pragma once

// Turns addressed terms (`Graph::address`) into kernel IR.
//
// A schedule replaces a group's axes by formulas of its own axes, such as chunk * 4 + lane, binds those to IR
// expressions, and asks for values. A term that depends on a lane axis becomes a vector. Axes must be bound to
// positions in their range, since loads rely on it: past the end, clamp the position and drop the result.

#include <deque>
#include <map>
#include <tuple>

#include "schedule/emit/launch_writer.h"

namespace lanecast::schedule {

/// Lane `n` of a vector, or a scalar, which stands for every lane.
inline ir::Expr at_lane(ir::Expr value, int n) { return value->type.lanes == 1 ? value : ir::lane(value, n); }

class Lowering {
 public:
  explicit Lowering(LaunchWriter& launch);

  LaunchWriter& launch() const { return launch_; }
  ir::Writer& code() const { return launch_.code(); }
  Graph& graph() const { return launch_.graph(); }
  Terms& terms() const { return graph().terms; }

  using Bindings = std::unordered_map<Term, ir::Expr>;

  /// While it lives, new bindings and values are kept apart; then they are forgotten. Open one inside each IR
  /// block, and for each new binding of an axis.
  class Scope {
   public:
    explicit Scope(Lowering& lowering, Bindings bindings = {}) : lowering_(lowering) {
      lowering_.frames_.push_back(std::move(bindings));
    }
    ~Scope() { lowering_.frames_.pop_back(); }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

    /// Those of the innermost scope, with which a later one in the same IR block can go on.
    const Bindings& bindings() const { return lowering_.frames_.back(); }

   private:
    Lowering& lowering_;
  };

  /// Gives an axis its position, a scalar of any integer type; or any other term, such as a `Reduce`, its value.
  void bind(Term term, ir::Expr value);
  /// As `bind`, under the axis's name and with the promise that the position is in the axis's range.
  void place(Term axis, ir::Expr position);
  bool is_known(Term term) const { return static_cast<bool>(find(term)); }
  /// All its free axes are bound, or are lanes.
  bool is_ready(Term term) const;

  /// The terms' values; one that follows no lane axis is a scalar. Terms asked for together share work: loads
  /// of neighbouring elements merge into aligned vectors, and reductions of one extent share a serial loop.
  std::vector<ir::Expr> values(std::span<const Term> roots);
  ir::Expr value(Term term) { return values({&term, 1}).front(); }
  ir::Expr value_as(ScalarType type, Term term) { return ir::cast(type, value(term)); }
  /// Evaluates here, before a loop, the loads, reductions and long functions in `roots` that are ready.
  void hoist(std::span<const Term> roots);
  /// Starts here, before a branch, the loads in `roots` that are ready. Their elements are taken apart where used.
  void fetch(std::span<const Term> roots);

  /// Evaluates every value and then stores them, where `active`, a scalar `bool` or null, holds.
  void store(std::span<const Store> stores, ir::Expr active = {});
  /// The elements that a store names, one index for each lane.
  ir::Access access(const Store& store);
  /// The element that a `Load` names.
  ir::Access source(Term load);

 private:
  /// Elements that one aligned load can fetch: the stage, the offset less its constant, and the block's number.
  using BlockKey = std::tuple<StageId, Term, std::int64_t>;
  struct BlockUse {
    std::uint32_t elements = 0;  ///< A bit for each that is wanted.
    Term predicate = nullptr;    ///< Holds if any of them is loaded.
    ir::Expr fetched = {};
  };
  struct Element {
    Term base = nullptr;
    std::int64_t shift = 0;
    Term predicate = nullptr;
  };

  ir::Expr find(Term term) const;
  ir::Expr lower(Term term);
  ir::Expr compute(Term term);
  ir::Expr named(Term term, ir::Expr value);
  ir::Expr lower_operand(Term term);
  ir::Expr lower_sum(const Sum& sum);
  ir::Expr lower_apply(Term term);
  void interleave_chains(std::span<const Term> roots);
  ir::Expr lower_truncation(Term cast, ir::Expr real);
  ir::Expr lower_fused(Term term);
  ir::Expr lower_edge_select(Term where);

  // In lowering_memory.cpp.
  std::vector<Element> elements_of(Term offset, Term predicate);
  int block_width(StageId stage, Term base);
  void note_blocks(std::span<const Term> roots);
  ir::Expr offset_in(StageId stage, Term offset);
  ir::Expr lower_load(Term load);
  ir::Expr load_element(StageId stage, const Element& element);
  void store_elements(std::span<const Store> stores, std::span<const ir::Expr> values, ir::Expr active);
  bool is_contiguous(Term offset, Term predicate) const;

  LaunchWriter& launch_;
  std::deque<Bindings> frames_;
  std::map<BlockKey, BlockUse> blocks_;
  bool names_loads_ = false;
};

}  // namespace lanecast::schedule
