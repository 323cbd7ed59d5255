#pragma once

// The program as stages. Each reduction and scan is a stage of its own, unless it is tiny, and so unrolled, or
// lies inside one whose extent varies. Guards and bounds checks are written out as `Where` and `Checked` terms.

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "schedule/assumptions.h"
#include "schedule/term.h"
#include "support/plan.h"

namespace lanecast::schedule {

struct Scatter {
  std::vector<Term> subscripts;
  bool accumulates = false;
  std::optional<StageId> initial = {};
};

struct Stage {
  std::string name;
  ScalarType type = ScalarType::F32;
  std::vector<Term> shape = {};
  std::vector<Term> axes = {};
  Term value = nullptr;  ///< At `axes`. Null for an input, a table and a schedule's own scratch.
  std::optional<Scatter> scatter = {};
  const std::vector<std::uint64_t>* table = nullptr;
  std::optional<BufferRef> home = {};  ///< Set for inputs and outputs, and for the rest once they are stored.
  bool is_kept = false;                ///< It is stored even where fusion would rather not.

  bool is_map() const { return value && !scatter && value->kind != Kind::Reduce && value->kind != Kind::Scan; }
  bool is_output() const { return home && home->kind == BufferRef::Kind::Output; }
};

struct Graph {
  Terms terms;
  std::deque<Stage> stages;
  std::vector<StageId> order;  ///< Of the program's stages. Each reads only those before it here.

  /// The value of a `Read` of a stage that is not a scatter, as that stage's formula.
  Term expand(Term read);
  /// `term` with every `Read` made a `Load`, predicated wherever its subscripts are not provably in range.
  /// From then on axes may be replaced by any terms that stay in their range.
  Term address(Term term);
  Term offset_in(StageId stage, std::span<const Term> subscripts);

 private:
  TermMap addressed_;
};

/// Adds the messages of the checks that it writes to `faults`, unless they are there.
void build_graph(const frontend::Program& program, const Assumptions& assumptions, Graph& graph,
                 std::vector<std::string>& faults);

/// A reduction of constant extents that is not an `Arg` one, written out step by step.
Term unroll(Terms& terms, Term reduce);
/// Where each axis stands at `offset` in a row-major walk of `extents`.
TermMap positions_at(Terms& terms, Term offset, std::span<const Term> axes, std::span<const Term> extents);

}  // namespace lanecast::schedule
