#pragma once

#include "schedule/nest_shape.h"

namespace lanecast::schedule {

/// Cutting rows into segments that separate workgroups take, where there are too few to fill the device.
struct Segments {
  Term wanted = nullptr;  ///< A `bool` of sizes.
  Term count = nullptr;
  Term length = nullptr;  ///< Of all but the last.
};

Segments plan_segments(Planner& planner, const Nest& nest, const NestShape& shape, Term length);

/// Where `condition` holds and the segments are wanted, stores each segment's part of the nest's `reductions`, which
/// are of one length, and finishes the nest from those in a second, ordered launch.
void reduce_in_segments(Planner& planner, const Nest& nest, const std::vector<Term>& reductions,
                        const Segments& segments, Term condition);

/// The reduction of `body` over one segment of the row that `axes` span.
Term reduce_segment(Planner& planner, Reduction reduction, Term body, std::span<const Term> axes, Term length,
                    const Segments& segments, Term segment);

}  // namespace lanecast::schedule
