#include "schedule/team_launch.h"

#include "schedule/estimate.h"
#include "schedule/team.h"

namespace lanecast::schedule {

void launch_teams(Planner& planner, const Nest& nest, const NestShape& shape, const LengthClass& lengths,
                  const TeamWork& work) {
  Terms& terms = planner.terms();
  const Term groups = terms.where(lengths.condition, workgroup_count(terms, shape.tiling), terms.number(0));
  LaunchWriter launch(planner, lengths.role, groups, shape.threads());
  Lowering lowering(launch);
  Team team(lowering, shape.team, shape.adjacent);
  Gait gait = shape.gait;
  gait.team = &team;
  for_each_tile(lowering, shape.tiling, team.slot(), shape.team > 1,
                [&](std::span<const Copy> copies) { work(lowering, gait, copies); });
  launch.finish(operation_count(terms, nest.axes, terms_of(nest.stores)));
}

}  // namespace lanecast::schedule
