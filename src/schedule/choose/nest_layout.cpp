#include "schedule/choose/nest_layout.h"

#include <array>

namespace lanecast::schedule {

ItemGrid::ItemGrid(Terms& terms, const Tiling& tiling)
    : outer_axes(std::span(tiling.axes).first(tiling.down.value_or(0))),
      across_axes(std::span(tiling.axes).subspan(tiling.down ? *tiling.down + 1 : 0)),
      outer(terms.points(outer_axes)),
      down(tiling.down ? terms.ceil_div(tiling.axes[*tiling.down]->extent, tiling.copies) : terms.number(1)),
      across(terms.floor_div(terms.points(across_axes), tiling.lanes)),
      left_over(terms.mod(terms.points(across_axes), terms.number(tiling.lanes))),
      items(terms.product(std::array{outer, down, across})) {
  if (tiling.width > 0) {
    const Term rows = terms.ceil_div(down, tiling.slots / tiling.width);
    workgroups = terms.product(std::array{outer, rows, terms.ceil_div(across, tiling.width)});
  } else {
    const Term count = terms.ceil_div(items, tiling.slots * tiling.repeat * tiling.rounds);
    workgroups = terms.max(count, terms.min(left_over, terms.number(1)));
  }
}

}  // namespace lanecast::schedule
