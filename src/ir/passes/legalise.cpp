// The order of the passes.

#include "ir/passes/algebra.h"
#include "ir/passes/passes.h"

namespace lanecast::ir {
namespace {

struct Pass {
  std::string_view name;
  void (*run)(Module&, const Target&);
};

constexpr Pass kPasses[] = {
    // Statements first, so that no later pass meets a per-lane `if`, a check, or a shuffle of anything but a word.
    {"predicate_lanes", predicate_lanes},
    {"lower_checks", lower_checks},
    {"lower_shuffles", lower_shuffles},

    // The better the facts, the fewer fix-ups the lowerings need. The maths library is written with every operation.
    {"simplify", simplify},
    {"lower_maths", lower_maths},
    {"lower_arithmetic", lower_arithmetic},

    // After the maths library, which gathers from tables. These two leave emulation few forms to handle.
    {"vectorise_accesses", vectorise_accesses},
    {"match_types", match_types},

    // Emulation is also written with every operation, and leaves much to fold.
    {"simplify", simplify},
    {"lower_arithmetic", lower_arithmetic},

    // Nothing folds from here on: these choose spellings that folding would undo.
    {"expand_ramps", expand_ramps},
    {"cast_to", cast_to},
    {"name_values", name_values},
};

}  // namespace

void legalise(Module& module, const Target& target, const PassObserver& observer) {
  for (const Pass& pass : kPasses) {
    pass.run(module, target);
    if (observer) observer(pass.name, module);
  }
}

}  // namespace lanecast::ir
