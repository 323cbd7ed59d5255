// Reductions along both axes of a tensor, from one read of it. A team takes a band of rows in turn: it does each row's
// own work, and keeps running results for the columns, which a later launch merges.

#pragma once

#include "schedule/graph/group.h"
#include "schedule/graph/machine.h"

namespace lanecast::schedule {

struct Band {
  struct Total {
    Term reduce = nullptr;          ///< Of a later group.
    std::vector<Term> its_columns;  ///< Some of them may be bound by it.
    Term body = nullptr;            ///< At the band's axes.
  };

  std::vector<Term> rows;
  std::vector<Term> columns;
  std::vector<Total> totals = {};
};

/// Null unless the first group walks the rows of a tensor, and every reduction of the others runs down its columns.
std::optional<Band> find_band(Graph& graph, const Machine& machine, std::span<const Group> groups);

/// Puts such groups behind the first, and marks them.
void form_bands(Graph& graph, const Machine& machine, std::vector<Group>& groups);

}  // namespace lanecast::schedule
