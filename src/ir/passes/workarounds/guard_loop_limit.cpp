// The driver gives each thread one budget of rounds for all its loops. Once that is spent, every loop ends after one
// round. So a short loop at the kernel's end tells whether any before it was cut, and the others cost nothing more.

#include <algorithm>

#include "ir/passes/workarounds.h"
#include "ir/writer.h"
#include "support/fail.h"

namespace lanecast::ir {
namespace {

constexpr int kProbeRounds = 4;

/// The most that a block can spend, or `limit` if that is less. A loop's failing test counts as a round.
WideInt rounds_spent(const Block& block, WideInt limit) {
  WideInt total = 0;
  for (const Stmt& stmt : block) {
    if (stmt.as<While>()) return limit;
    WideInt inner = 0;
    for (const Block* nested : blocks_of(stmt)) inner += rounds_spent(*nested, limit);
    if (const For* loop = stmt.as<For>()) {
      const WideInt span = std::max<WideInt>(loop->end->facts.high - loop->begin->facts.low, 0);
      const WideInt step = std::max<WideInt>(loop->step->facts.low, 1);
      inner = (std::min((span + step - 1) / step, limit) + 1) * (inner + 1);
    }
    total = std::min(total + inner, limit);
  }
  return total;
}

/// It counts in floats, from a start just past 0 that no compiler knows, since one would work out any simpler loop.
void add_probe(Kernel& kernel, Pool& pool, int fault) {
  Writer writer(pool, kernel.body);
  const Expr rounds = writer.var("probe_rounds", integer(pool, {ScalarType::I32}, 0));
  const Expr place = writer.var("probe", cast(ScalarType::F32, group_id(pool, 0, 0)) * 0x1p-34);
  writer.loop_while(place < kProbeRounds, [&] {
    writer.assign(place, place + 1);
    writer.assign(rounds, rounds + 1);
  });
  writer.check(equal(rounds, kProbeRounds), fault);
}

}  // namespace

void guard_loop_limit(Module& module, const Target& target) {
  const std::int64_t limit = target.quirks.loop_iteration_limit;
  if (limit == 0) return;
  for (Kernel& kernel : module.kernels) {
    if (rounds_spent(kernel.body, limit) < limit) continue;
    // The last fault wins, so one that a cut loop causes does not hide this one.
    add_probe(kernel, *module.pool, static_cast<int>(module.plan.faults.size()));
    module.plan.faults.push_back(
        fmt::format("a thread of kernel '{}' needs more than the {} loop iterations that the driver of {} allows; use "
                    "another device",
                    kernel.name, limit, target.name));
  }
}

}  // namespace lanecast::ir
