#pragma once

// The program as stages. Each reduction and scan is a stage of its own, unless it is tiny, and so unrolled, or
// lies inside one whose extent varies. Guards and bounds checks are written out as `Where` and `Checked` terms.

#include <deque>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "schedule/graph/index_limits.h"
#include "schedule/graph/magnitudes.h"
#include "support/plan.h"

namespace lanecast::schedule {

struct Scatter {
  std::vector<Term> subscripts;
  bool accumulates = false;
  Reduction combine = Reduction::Sum;
  std::optional<StageId> initial = {};
  bool covers_all = false;
};

/// A stage whose value follows variables that stand for its own earlier elements.
struct Recurrence {
  struct Earlier {
    Term distance;  ///< Of sizes, and at least 1.
    Term variable;
  };

  Term along = nullptr;
  bool is_backward = false;
  std::vector<Earlier> earlier = {};
  Term value = nullptr;  ///< Only in a group. A stage has its own.
};

/// A loop over tensors, whose groups stand together.
struct StepLoop {
  int outer = -1;
  int depth = 0;  ///< How many loops lie around it.
  Term step = nullptr;
  Term steps = nullptr;
  /// If it may stop early: a state that counts the steps begun. Groups after the one that sets it are the body.
  std::optional<StageId> progress = {};
  bool is_resident = false;  ///< One workgroup takes all its groups, for many steps in one launch.
};

/// A stage's part in a loop over tensors. The `host` of a `Start` and of a `Next` is the state, and a state's is its
/// `Last`, if that is needed. What comes `Before` a state's start lies where its first next value will.
enum class Role : std::uint8_t { None, Start, State, Next, Last, Before };

struct Stage {
  std::string name;
  ScalarType type = ScalarType::F32;
  std::vector<Term> shape = {};
  std::vector<Term> axes = {};
  Term value = nullptr;  ///< At `axes`. Null for an input, a table and a schedule's own scratch.
  std::optional<Scatter> scatter = {};
  const std::vector<std::uint64_t>* table = nullptr;
  std::optional<BufferRef> home = {};  ///< Set for inputs and outputs.
  std::optional<StageId> host = {};    ///< It lies in this later stage's buffer.
  bool is_kept = false;                ///< It is stored even where fusion would rather not.
  bool is_part = false;                ///< Of a wide operand, as operand_parts.h makes them.
  bool is_shared = false;              ///< Each workgroup has its own, of a constant shape, in shared memory.
  bool is_repaired = false;            ///< Its elements that are not finite are made again, so they may be wrong.
  const frontend::Tensor* statement = nullptr;  ///< That it is, or is a part of.

  std::optional<Recurrence> recurrence = {};
  int step_loop = -1;  ///< The innermost one that it is made in.
  Role role = Role::None;
  std::optional<StageId> spare = {};  ///< A state that is not updated in place lies in this one at every other step.

  bool is_map() const {
    return value && !scatter && !recurrence && value->kind != Kind::Reduce && value->kind != Kind::Scan;
  }
  bool is_reduction() const { return value && !scatter && !recurrence && value->kind == Kind::Reduce; }
  bool is_output() const { return home && home->kind == BufferRef::Kind::Output; }
};

/// Sets a stage's element.
struct Write {
  StageId stage = 0;
  std::vector<Term> subscripts;
  Term value = nullptr;
};

/// An addressed write.
struct Store {
  StageId stage = 0;
  Term offset = nullptr;
  Term predicate = nullptr;
  Term value = nullptr;
};

std::vector<Store> substitute(Terms& terms, std::vector<Store> stores, const TermMap& axes);
/// The offsets, predicates and values.
std::vector<Term> terms_of(std::span<const Store> stores);
/// The subscripts and values.
std::vector<Term> terms_of(std::span<const Write> writes);

class Graph {
 public:
  /// Adds the messages of the checks that it writes to `faults`, unless they are there.
  Graph(const frontend::Program& program, const Assumptions& assumptions, std::vector<std::string>& faults);
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  Terms terms;
  IndexLimits limits;
  std::deque<Stage> stages;
  std::list<StageId> order;  ///< Of the program's stages. Each reads only those before it here.
  std::vector<StepLoop> loops;

  /// Puts the stage last in the order, or else just ahead of `before`.
  StageId add_stage(Stage stage, std::optional<StageId> before = {});
  /// A new stage ahead of `before`, and under its name, that has `value` at `axes`. Gives the `Read` of it there.
  Term name_value(StageId before, const std::vector<Term>& axes, Term value);
  /// The same, for one that is stored whatever fusion would rather do.
  Term keep_value(StageId before, const std::vector<Term>& axes, Term value);
  /// A stage outside the order, for a launch's own results.
  StageId add_scratch(std::string name, ScalarType type, std::vector<Term> shape);

  /// The value of a `Read` of a stage that is not a scatter, as that stage's formula.
  Term expand(Term read);
  /// Takes a `Read`, and how many reductions it lies in.
  using ReadFilter = std::function<bool(Term read, int depth)>;
  /// Expands the reads of maps and reductions that `wanted` takes, and those that they lead to, up to a few dozen.
  Term expand_all(Term term, const ReadFilter& wanted);

  /// `term` with every `Read` made a `Load`, predicated wherever its subscripts are not provably in range.
  /// From then on axes may be replaced by any terms that stay in their range.
  Term address(Term term);
  Store address(const Write& write);

  /// The last of its hosts, or itself.
  StageId owner_of(StageId stage) const;
  /// The step of a loop over launches that lies directly in `step_loop`, or inside `others` there.
  SizeExpr step_inside(int step_loop, int others = 0) const;
  bool lies_in(int step_loop, int outer) const;

  Term bytes_of(StageId stage);
  /// Whether a tensor of this shape is, or for some dynamic sizes can be, over `times` as large as every argument.
  bool outgrows_arguments(std::span<const Term> shape, double times) const;
  Magnitudes magnitudes(Term term);

 private:
  std::vector<std::list<StageId>::iterator> places_;
  std::vector<StageId> arguments_;
  int size_count_;
  TermMap addressed_;
  std::unordered_map<Term, Magnitudes> magnitudes_;
};

}  // namespace lanecast::schedule
