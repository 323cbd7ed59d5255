#include "reference/reference.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "reference/bounds.h"
#include "reference/evaluator.h"
#include "support/platform/deep_stack.h"
#include "support/scalar.h"
#include "support/wording.h"

namespace lanecast::frontend {
namespace {

/// Neighbours share most of their work, so a sample is made of short runs.
constexpr std::int64_t kLongestRun = 16;
/// A batch of runs doubles while it costs less than this share of the effort.
constexpr std::int64_t kBatchesPerEffort = 16;

/// Visits 0, then `count - 1`, then all the others by steps of the golden ratio, which spread evenly.
class ScatteredOrder {
 public:
  explicit ScatteredOrder(std::int64_t count)
      : count_(count), step_(static_cast<std::int64_t>(static_cast<double>(count) * 0.6180339887) + 1) {
    while (count > 1 && std::gcd(step_, count - 1) != 1) ++step_;
  }

  bool done() const { return taken_ == count_; }

  std::int64_t next() {
    if (taken_++ < 2) return taken_ == 1 ? 0 : count_ - 1;
    return place_ = (place_ + step_) % (count_ - 1);
  }

 private:
  std::int64_t count_;
  std::int64_t step_;
  std::int64_t place_ = 0;
  std::int64_t taken_ = 0;
};

std::string describe_element(const Tensor& tensor, const std::vector<std::int64_t>& shape, std::int64_t offset) {
  std::vector<SizeExpr> subscripts(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0; offset /= shape[axis]) subscripts[axis] = offset % shape[axis];
  return tensor.name + (shape.empty() ? "" : describe_shape(subscripts));
}

void compare_runs(Evaluator& evaluator, const Program& program, TensorId id, const void* memory,
                  std::span<const Run> runs, Comparison& comparison) {
  const Tensor& tensor = program.tensors[id];
  const SharedColumn expected = evaluator.needed_elements(id, runs);
  std::vector<Cell> offsets;
  for (const Run& run : runs) {
    for (std::int64_t i = 0; i < run.count; ++i) offsets.push_back(run.first + i);
  }
  // True must be written as 1, so a bool is judged by its byte.
  const bool is_bool = tensor.type == ScalarType::Bool;
  const ScalarType stored = is_bool ? ScalarType::U8 : tensor.type;
  const Column actual = load(stored, memory, offsets);
  comparison.compared += std::ssize(offsets);
  for (std::size_t lane = 0; lane < offsets.size(); ++lane) {
    const Element want = expected->at(lane);
    const Cell got = actual.values[lane];
    if (want.radius == kUnbounded || (is_bool && want.radius > 0)) ++comparison.undecided;
    if (distance(stored, want.value, got) <= want.radius || comparison.wrong++ > 0) continue;
    const ScalarType shown = is_bool && got > 1 ? stored : tensor.type;
    comparison.first_wrong =
        fmt::format("{} is {}, but the reference gives {} (tolerance {:.2g})",
                    describe_element(tensor, evaluator.shape_of(id), static_cast<std::int64_t>(offsets[lane])),
                    format_scalar(shown, to_bits(shown, got)),
                    format_scalar(tensor.type, to_bits(tensor.type, want.value)), want.radius);
  }
}

Comparison compare_output(Evaluator& evaluator, const Program& program, TensorId id, const void* memory,
                          std::int64_t effort) {
  Comparison comparison;
  comparison.elements = evaluator.count_elements(id);
  const auto most_runs = evaluator.batch() / kLongestRun;
  ScatteredOrder order(ceil_div(comparison.elements, kLongestRun));
  std::size_t runs_per_batch = std::min<std::size_t>(2, most_runs);
  // The first batch is free: it pays for what all elements share, such as a scatter or the early layers of a network.
  std::optional<std::int64_t> start;
  do {
    std::vector<Run> runs;
    while (runs.size() < runs_per_batch && !order.done()) {
      const std::int64_t first = order.next() * kLongestRun;
      runs.push_back({first, std::min(kLongestRun, comparison.elements - first)});
    }
    const std::int64_t before = evaluator.operations_spent();
    compare_runs(evaluator, program, id, memory, runs, comparison);
    if (evaluator.operations_spent() - before < effort / kBatchesPerEffort)
      runs_per_batch = std::min(2 * runs_per_batch, most_runs);
    if (!start) start = evaluator.operations_spent();
    effort -= std::ssize(runs) * kLongestRun;
  } while (!order.done() && evaluator.operations_spent() - *start < effort);
  return comparison;
}

}  // namespace

void run_reference(const Program& program, const Arguments& arguments, std::span<void* const> outputs) {
  run_on_deep_stack([&] {
    Evaluator evaluator(program, arguments, {});
    const auto batch = static_cast<std::int64_t>(evaluator.batch());
    for (TensorId id = 0; id < std::ssize(program.tensors); ++id) {
      const Tensor& tensor = program.tensors[id];
      if (!tensor.output) continue;
      const std::int64_t elements = evaluator.count_elements(id);
      if (elements == 0) evaluator.needed_elements(id, {});
      for (std::int64_t first = 0; first < elements; first += batch) {
        const Run run{first, std::min(batch, elements - first)};
        store(tensor.type, outputs[*tensor.output], first, evaluator.needed_elements(id, {&run, 1})->values);
      }
      evaluator.note_stored(id, outputs[*tensor.output]);
    }
  });
}

std::vector<Comparison> compare_with_reference(const Program& program, const Arguments& arguments,
                                               std::span<const void* const> outputs, std::int64_t effort) {
  std::vector<Comparison> comparisons(outputs.size());
  run_on_deep_stack([&] {
    Evaluator evaluator(program, arguments, outputs);
    for (TensorId id = 0; id < std::ssize(program.tensors); ++id) {
      const std::optional<int> output = program.tensors[id].output;
      if (output)
        comparisons[*output] = compare_output(evaluator, program, id, outputs[*output], effort / std::ssize(outputs));
    }
  });
  return comparisons;
}

}  // namespace lanecast::frontend
