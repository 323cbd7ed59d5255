#include <algorithm>

#include "schedule/emit/loops/element_loop.h"

namespace lanecast::schedule {
namespace {

void write_parts(Lowering& lowering, std::span<const ResidentLaunch::Part> parts) {
  LaunchWriter& launch = lowering.launch();
  const auto number = [&](std::int64_t value) { return ir::integer(launch.pool(), {ScalarType::I32}, value); };
  for (const ResidentLaunch::Part& part : parts) {
    const auto write = [&](ir::Expr workgroup) {
      const Lowering::Scope scope(lowering);
      launch.begin_part(workgroup);
      emit(lowering, part.nest);
      if (part.workgroups > 1 && part.nest.layout.team > 1) launch.code().barrier();
    };
    if (part.workgroups == 1) {
      write(number(0));
    } else {
      launch.code().loop("part", number(0), number(part.workgroups), 1, write, 1);
    }
    if (launch.threads() > 1) launch.code().add({ir::Barrier{true}});
  }
}

}  // namespace

void emit(Lowering& lowering, const ResidentLaunch& launch) {
  ir::Writer& code = lowering.code();
  const StepLoop& loop = launch.loop;
  const std::span<const ResidentLaunch::Part> parts = launch.parts;
  if (!loop.progress) {
    return take_steps(lowering, loop.step, launch.first, launch.count, false, [&] {
      write_parts(lowering, parts);
      return ir::Expr();
    });
  }
  const auto steps_begun = [&] {
    const ir::Expr zero = ir::integer(code.pool(), {ScalarType::I32}, 0);
    return code.load({lowering.launch().source(*loop.progress), zero, {}}, 1);
  };
  const auto head = std::ranges::find(parts, true, &ResidentLaunch::Part::sets_progress) + 1 - parts.begin();
  const ir::Expr is_due = code.let("due", ir::equal(steps_begun(), lowering.value(launch.first)));
  if (lowering.launch().threads() > 1) code.add({ir::Barrier{true}});
  code.when(is_due, [&] {
    const Lowering::Scope scope(lowering);
    take_steps(lowering, loop.step, launch.first, launch.count, true, [&] {
      write_parts(lowering, parts.first(head));
      const ir::Expr goes_on = code.let("goes_on", lowering.value(loop.step) < steps_begun());
      code.when(goes_on, [&] { write_parts(lowering, parts.subspan(head)); });
      return goes_on;
    });
  });
}

}  // namespace lanecast::schedule
