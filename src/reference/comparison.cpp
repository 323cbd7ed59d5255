// The comparison of a device's outputs with the reference: which elements are taken, and what they decide.

#include <fmt/core.h>

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numeric>

#include "reference/bounds.h"
#include "reference/evaluator.h"
#include "reference/stages.h"
#include "support/platform/deep_stack.h"
#include "support/scalar.h"
#include "support/wording.h"

namespace lanecast::frontend {
namespace {

/// Neighbours share most of their work, so a sample is made of short runs.
constexpr std::int64_t kLongestRun = 16;
/// A batch doubles while it costs less than this share of the effort.
constexpr std::int64_t kBatchesPerEffort = 16;
/// Single elements that may take any of the work limit, until one decides something.
constexpr int kMostProbes = 8;
constexpr std::int64_t kJudgingCost = 8;
/// Those of both kernels, and as many again for their growth.
constexpr double kRoundingsPerStage = 4;
/// A tolerance past this share of a value dwarfs it, unless it only allows for subnormals that are flushed.
constexpr double kDwarfingShare = 0.5;
constexpr double kNegligible = 0x1p24 * FLT_MIN;

/// Visits every element: the last run, the first, then the others by steps of the golden ratio, which spread evenly.
class ScatteredOrder {
 public:
  explicit ScatteredOrder(std::int64_t elements)
      : elements_(elements),
        runs_(ceil_div(elements, kLongestRun)),
        step_(static_cast<std::int64_t>(static_cast<double>(runs_) * 0.6180339887) + 1) {
    while (runs_ > 1 && std::gcd(step_, runs_ - 1) != 1) ++step_;
  }

  /// At most `most` elements, and none when all are visited.
  Run next(std::int64_t most) {
    if (rest_.count == 0 && taken_ < runs_) {
      if (taken_ > 1) place_ = (place_ + step_) % (runs_ - 1);
      const std::int64_t first = (taken_++ == 0 ? runs_ - 1 : place_) * kLongestRun;
      rest_ = {first, std::min(kLongestRun, elements_ - first)};
    }
    const std::int64_t count = std::min(most, rest_.count);
    rest_.count -= count;
    return {rest_.first + rest_.count, count};
  }

 private:
  std::int64_t elements_;
  std::int64_t runs_;
  std::int64_t step_;
  std::int64_t place_ = 0;
  std::int64_t taken_ = 0;
  Run rest_;
};

/// What some distinct elements came to.
struct Tally {
  std::int64_t seen = 0;
  std::int64_t compared = 0;
  std::int64_t nans = 0;  ///< Among those compared.
  std::int64_t wrong = 0;
  std::string first_wrong;
  std::string first_open;

  bool decides() const { return wrong > 0 || compared > nans; }
  auto worth() const { return std::tuple(wrong, compared - nans, seen); }
};

class OutputComparison {
 public:
  OutputComparison(Evaluator& evaluator, const Program& program, TensorId id, const void* memory)
      : evaluator_(evaluator),
        id_(id),
        tensor_(program.tensors[id]),
        memory_(memory),
        elements_(evaluator.count_elements(id)) {}

  /// `limit` counts from the evaluator's start, as outputs share most of their work.
  Comparison run(std::int64_t effort, std::int64_t limit) {
    if (elements_ == 0) {
      evaluator_.needed_elements(id_, {});
      return {};
    }
    Tally best = probe(limit);
    const auto keep_better = [&](const Tally& tally) { best = tally.worth() > best.worth() ? tally : best; };
    ScatteredOrder order(elements_);
    const Tally spread = sample([&](std::int64_t most) { return order.next(most); }, effort);
    keep_better(spread);
    if (spread.seen <= kLongestRun && spread.seen < elements_) {
      // Distant elements are out of reach, as another image is in a network. Those beside the last may not be.
      std::int64_t end = elements_;
      const auto before = [&](std::int64_t most) {
        const std::int64_t count = std::min(most, end);
        return Run{end -= count, count};
      };
      keep_better(sample(before, effort / 2));
    }
    if (best.decides()) return {elements_, best.compared, best.wrong, best.first_wrong, {}};
    return {.elements = elements_, .undecided = explain(best)};
  }

  const SampledError& error() const { return error_; }

 private:
  /// The first elements pay for what all share, such as a scatter or the early layers of a network.
  Tally probe(std::int64_t limit) {
    Tally tally;
    ScatteredOrder order(elements_);
    for (int probes = 0; probes < kMostProbes && !tally.decides(); ++probes) {
      const Run run = order.next(1);
      if (run.count == 0 || !judge({&run, 1}, limit, tally)) break;
    }
    return tally;
  }

  Tally sample(const std::function<Run(std::int64_t most)>& next, std::int64_t effort) {
    Tally tally;
    const std::int64_t limit = evaluator_.work_done() + effort;
    for (std::int64_t size = 1;;) {
      std::vector<Run> runs;
      for (std::int64_t room = size; room > 0; room -= runs.back().count) {
        const Run run = next(room);
        if (run.count == 0) break;
        runs.push_back(run);
      }
      const std::int64_t before = evaluator_.work_done();
      if (runs.empty() || !judge(runs, limit, tally)) return tally;
      if (evaluator_.work_done() - before < effort / kBatchesPerEffort)
        size = std::min(2 * size, static_cast<std::int64_t>(evaluator_.batch()));
    }
  }

  /// False if the work passed `limit` first.
  bool judge(std::span<const Run> runs, std::int64_t limit, Tally& tally) {
    std::vector<Cell> offsets;
    for (const Run& run : runs) {
      for (std::int64_t i = 0; i < run.count; ++i) offsets.push_back(run.first + i);
    }
    SharedColumn expected;
    try {
      evaluator_.limit_work(limit);
      evaluator_.spend(std::ssize(offsets) * kJudgingCost);
      expected = evaluator_.needed_elements(id_, runs);
    } catch (const Evaluator::OutOfWork&) {
      evaluator_.limit_work(INT64_MAX);
      return false;
    }
    evaluator_.limit_work(INT64_MAX);
    // True must be written as 1, so a bool is judged by its byte.
    const ScalarType stored = tensor_.type == ScalarType::Bool ? ScalarType::U8 : tensor_.type;
    const Column actual = load(stored, memory_, offsets);
    for (std::size_t lane = 0; lane < offsets.size(); ++lane) {
      judge_element(offsets[lane], expected->values[lane], expected->radius(lane), stored, actual.values[lane], tally);
      if (is_float(stored)) error_.add(expected->at(lane));
    }
    return true;
  }

  void judge_element(Cell offset, Cell want, double radius, ScalarType stored, Cell got, Tally& tally) const {
    ++tally.seen;
    const double value = number_of(tensor_.type, want);
    const auto reference = [&] { return format_scalar(tensor_.type, to_bits(tensor_.type, want)); };
    if (distance(stored, want, got) > radius) {
      ++tally.compared;
      if (tally.wrong++ > 0) return;
      const ScalarType shown = got > 1 ? stored : tensor_.type;
      tally.first_wrong = fmt::format("{} is {}, but the reference gives {} (tolerance {:.2g})", describe(offset),
                                      format_scalar(shown, to_bits(shown, got)), reference(), radius);
    } else if (radius <= kNegligible || (radius < kUnbounded && radius <= kDwarfingShare * std::abs(value))) {
      ++tally.compared;
      tally.nans += std::isnan(value) ? 1 : 0;
    } else if (tally.first_open.empty()) {
      tally.first_open =
          radius < kUnbounded
              ? fmt::format("rounding alone can move {} by {:.2g}, and it is {}", describe(offset), radius, reference())
              : fmt::format(
                    "a right device may give anything for {} ({} in the reference), as after an overflow, a "
                    "division by what may be 0, or a near-tie that picks a place",
                    describe(offset), reference());
    }
  }

  std::string describe(Cell place) const {
    const std::vector<std::int64_t>& shape = evaluator_.shape_of(id_);
    auto offset = static_cast<std::int64_t>(place);
    std::vector<SizeExpr> subscripts(shape.size());
    for (std::size_t axis = shape.size(); axis-- > 0; offset /= shape[axis]) subscripts[axis] = offset % shape[axis];
    return tensor_.name + (shape.empty() ? "" : describe_shape(subscripts));
  }

  static std::string explain(const Tally& tally) {
    if (tally.seen == 0) return "one element takes more work than a check may do; check at smaller sizes";
    const std::string cause =
        tally.first_open.empty() ? "the reference gives NaN for every element that was tried" : tally.first_open;
    return cause + "; check on better-scaled data";
  }

  Evaluator& evaluator_;
  TensorId id_;
  const Tensor& tensor_;
  const void* memory_;
  std::int64_t elements_;
  SampledError error_;
};

struct SampledStages {
  std::vector<SampledError> errors;  ///< Of those that passed.
  std::string doubt;                 ///< Of the next one, and so of all that follows it.
};

/// One kernel made them all, so each follows from the very values of those before it. The outputs came from another,
/// whose roundings may have drifted apart from the first stage on.
SampledStages sample_stages(Evaluator evaluator, const Program& program, std::span<const TensorId> stages,
                            std::span<const void* const> memories, std::int64_t effort, std::int64_t limit) {
  SampledStages found;
  for (std::size_t n = 0; n < stages.size(); ++n) {
    OutputComparison sample(evaluator, program, stages[n], memories[n]);
    const Comparison comparison = sample.run(effort, limit);
    found.doubt = comparison.wrong > 0 ? "on the way to it, " + comparison.first_wrong : comparison.undecided;
    if (!found.doubt.empty()) break;
    found.errors.push_back(sample.error());
    found.errors.back().repeat(kRoundingsPerStage * static_cast<double>(n + 1));
    evaluator.note_stored(stages[n], memories[n]);
  }
  return found;
}

}  // namespace

std::vector<Comparison> compare_with_reference(const Program& program, const Arguments& arguments,
                                               std::span<const void* const> outputs, std::int64_t effort,
                                               std::int64_t limit) {
  std::vector<Comparison> comparisons(program.signature.outputs.size());
  const std::span<const void* const> memories = outputs.subspan(comparisons.size());
  const std::vector<TensorId> stages =
      memories.empty() ? std::vector<TensorId>() : choose_stages(program, arguments.sizes, effort);
  const std::int64_t share = effort / std::ssize(outputs);
  run_on_deep_stack([&] {
    const SampledStages sampled =
        stages.empty() ? SampledStages()
                       : sample_stages({program, arguments, outputs}, program, stages, memories, share, limit);
    Evaluator evaluator(program, arguments, outputs);
    std::size_t passed = 0;
    for (TensorId id = 0; id < std::ssize(program.tensors); ++id) {
      if (const std::optional<int> output = program.tensors[id].output) {
        comparisons[*output] = passed <= sampled.errors.size()
                                   ? OutputComparison(evaluator, program, id, outputs[*output]).run(share, limit)
                                   : Comparison{.elements = evaluator.count_elements(id), .undecided = sampled.doubt};
      }
      if (passed == stages.size() || stages[passed] != id) continue;
      if (passed < sampled.errors.size()) evaluator.note_stored(id, memories[passed], sampled.errors[passed]);
      ++passed;
    }
  });
  return comparisons;
}

}  // namespace lanecast::frontend
