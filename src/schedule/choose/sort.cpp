// A workgroup sorts whole tiles in its shared memory.

#include <algorithm>
#include <bit>

#include "schedule/choose/nest.h"
#include "schedule/graph/cost.h"
#include "schedule/terms/typical.h"

namespace lanecast::schedule {
namespace {

/// Of all the banks of shared memory together.
constexpr int kBankBytes = 128;
/// A CPU's driver is slow to compile long networks.
constexpr int kCpuWords = 8;
/// Beside the comparisons, each round moves a word to shared memory and back.
constexpr double kInstructionsPerComparison = 5;

}  // namespace

void choose_sort(Chooser& chooser, const Nest& nest) {
  Terms& terms = chooser.terms;
  const Term sort = find_all(terms_of(nest.stores), Kind::Scan)[0];
  const Term along = sort->operands[1];
  SortLaunch launch = {sort, nest.stores, nest.axes};
  std::erase(launch.rows, along);
  const Term rows = terms.points(launch.rows);
  if (is_constant(rows, 0)) return;

  const auto length = static_cast<int>(*constant_of(along->extent));
  const int most_words = chooser.target.cpu ? kCpuWords : kBankBytes / static_cast<int>(size_of(sort->type));
  // Few rows are spread over more threads.
  const double spare = typical(rows) * length / chooser.machine.full_load() * 4;
  const int words = std::clamp(power_at_most(spare), kCpuWords, most_words);
  launch.words = chooser.choose("words", words, powers(kCpuWords, most_words));
  const int wanted = std::min(power_at_most(typical(rows) * length / chooser.target.compute_units), 64 * launch.words);
  launch.together = std::max(wanted, std::max(length, launch.words)) / length;
  const int threads = chooser.machine.serial_threads()
                          ? 1
                          : std::min(launch.together * length / launch.words, chooser.machine.most_threads());

  const int levels = std::countr_zero(static_cast<unsigned>(length));
  const Term comparisons = terms.mul(rows, std::int64_t{length} * levels * (levels + 1) / 4);
  const Work work = work_of(terms, {nest.axes}, terms_of(nest.stores));
  const double instructions = typical(comparisons) * kInstructionsPerComparison * size_of(sort->type) / 4;
  chooser.add(
      {launch, nest.role, terms.ceil_div(rows, launch.together), threads, terms.add(work.operations, comparisons),
       chooser.machine.seconds_to_run(work.instructions + instructions)},
      nest.stores);
}

}  // namespace lanecast::schedule
