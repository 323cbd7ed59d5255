#include "reference/reference.h"

#include <algorithm>

#include "reference/evaluator.h"
#include "support/platform/deep_stack.h"

namespace lanecast::frontend {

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

}  // namespace lanecast::frontend
