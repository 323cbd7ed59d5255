// The order of the passes.

#include "ir/passes/emulate.h"
#include "ir/passes/lower.h"
#include "ir/passes/passes.h"
#include "ir/passes/simplify.h"
#include "ir/passes/workarounds.h"

namespace lanecast::ir {
namespace {

struct Pass {
  std::string_view name;
  void (*run)(Module&, const Target&);
};

constexpr Pass kPasses[] = {
    // Statements first, so that no later pass meets a per-lane `if`, or a shuffle of anything but a word.
    {"predicate_lanes", predicate_lanes},
    {"lower_matrix_cells", lower_matrix_cells},
    {"lower_shuffles", lower_shuffles},

    // The better the facts, the fewer fix-ups the lowerings need. The maths library is written with every operation.
    {"simplify", simplify},
    {"lower_maths", lower_maths},
    {"lower_arithmetic", lower_arithmetic},

    // After the maths library, which gathers from tables. These two leave emulation few forms to handle.
    {"vectorise_accesses", vectorise_accesses},
    {"match_types", match_types},

    // What the target lacks. Memory comes first, as reaching it takes loops, buffers and narrow or 64-bit values.
    {"check_target_limits", check_target_limits},
    {"lower_constants", lower_constants},
    {"pair_halves", pair_halves},
    {"lower_small_floats", lower_small_floats},
    {"lower_bool_storage", lower_bool_storage},
    {"lower_atomics", lower_atomics},
    {"lower_storage", lower_storage},
    {"guard_loop_limit", guard_loop_limit},
    {"lower_checks", lower_checks},
    {"pack_buffers", pack_buffers},
    {"pack_narrow_vectors", pack_narrow_vectors},
    {"widen_narrow_integers", widen_narrow_integers},
    {"split_long_products", split_long_products},
    {"expand_routines", expand_routines},
    {"round_long_integers", round_long_integers},
    {"emulate_int64", emulate_int64},

    // Emulation is also written with every operation, and leaves much to fold.
    {"simplify", simplify},
    {"convert_fields", convert_fields},
    {"lower_arithmetic", lower_arithmetic},

    // What drivers get wrong, now that the operations are those that they will see.
    {"round_words", round_words},
    {"guard_functions", guard_functions},
    {"guard_comparisons", guard_comparisons},
    {"hide_negations", hide_negations},
    {"split_lanes", split_lanes},
    {"split_vectors", split_vectors},

    // Nothing folds from here on: these choose spellings that folding would undo.
    {"expand_ramps", expand_ramps},
    {"cast_to", cast_to},
    {"hide_zero_factors", hide_zero_factors},
    {"hide_distant_indices", hide_distant_indices},
    {"define_routines", define_routines},
    {kLastPass, name_values},
};

}  // namespace

void legalise(Module& module, const Target& target, const PassObserver& observer) {
  for (const Pass& pass : kPasses) {
    pass.run(module, target);
    if (observer) observer(pass.name, module);
  }
}

}  // namespace lanecast::ir
