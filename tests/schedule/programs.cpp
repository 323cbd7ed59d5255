#include "schedule/programs.h"

#include <random>

#include "frontend/frontend.h"
#include "reference/reference.h"
#include "support/platform/deep_stack.h"

namespace lanecast::schedule_tests {
namespace {

harness::Bytes random_elements(ScalarType type, std::int64_t count, std::mt19937& random) {
  std::vector<std::uint64_t> bits(count);
  for (std::uint64_t& element : bits) {
    const int draw = static_cast<int>(random() % 4000);
    element = is_float(type) ? float_bits(type, (draw - 2000) / 1000.0) : integer_bits(type, draw % 10);
  }
  return harness::pack(type, bits);
}

}  // namespace

frontend::Program program_of(const std::string& text, const Sizes& sizes, const std::string& name, ScalarType type) {
  const frontend::ParsedFile file = frontend::parse({"test.lc", text});
  const int kernel = frontend::find_kernel(file, name);
  Bindings bindings;
  bindings.types.assign((*file.kernels)[kernel].type_variables.size(), type);
  for (const std::string& size : (*file.kernels)[kernel].sizes) {
    bindings.sizes.push_back(sizes.contains(size) ? std::optional(sizes.at(size)) : std::nullopt);
  }
  return frontend::elaborate(file, kernel, bindings);
}

schedule::Scheduled schedule_on_deep_stack(const frontend::Program& program, const Target& target,
                                           const schedule::Options& options) {
  schedule::Scheduled scheduled;
  run_on_deep_stack([&] { scheduled = schedule::schedule(program, target, options); });
  return scheduled;
}

std::int64_t scratch_elements(const ir::Module& module) {
  std::int64_t total = 0;
  for (const Scratch& scratch : module.plan.variants.front().scratch) total += scratch.elements.evaluate({});
  return total;
}

harness::Inputs random_inputs(const frontend::Program& program, const Sizes& sizes) {
  std::mt19937 random(1);
  harness::Inputs inputs;
  for (const std::string& name : program.signature.sizes) inputs.sizes.push_back(sizes.at(name));
  for (const Parameter& input : program.signature.inputs) {
    const std::int64_t count = input.kind == ParameterKind::Size ? 0 : product(input.shape).evaluate(inputs.sizes);
    inputs.values.push_back(random_elements(input.type, count, random));
  }
  return inputs;
}

testing::AssertionResult agrees_with_reference(const frontend::Program& program, const harness::Inputs& inputs,
                                               const std::vector<harness::Bytes>& outputs) {
  frontend::Arguments arguments = {inputs.sizes, {}};
  for (const harness::Bytes& input : inputs.values) arguments.inputs.push_back(input.data());
  std::vector<const void*> results;
  for (const harness::Bytes& output : outputs) results.push_back(output.data());
  for (const frontend::Comparison& comparison : frontend::compare_with_reference(program, arguments, results)) {
    if (comparison.wrong > 0)
      return testing::AssertionFailure() << comparison.wrong << " wrong: " << comparison.first_wrong;
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult matches_reference(const frontend::Program& program, const Executable& executable,
                                           const std::shared_ptr<runtime::Device>& device, const Sizes& sizes) {
  const harness::Inputs inputs = random_inputs(program, sizes);
  return agrees_with_reference(program, inputs, harness::run(device, executable, inputs));
}

Target as_gpu(Target target, int compute_units) {
  target.cpu = false;
  target.compute_units = compute_units;
  return target;
}

void expect_right_as_on_gpus(const frontend::Program& program, const std::function<Target(Target)>& adapt) {
  for (const auto& device : harness::devices()) {
    const Target& target = device->target();
    if (target.cpu && target.format == CodeFormat::OpenClC) continue;
    const ir::Module module = schedule_on_deep_stack(program, adapt(target)).module;
    EXPECT_TRUE(matches_reference(program, harness::compile(module, target), device, {})) << target.name;
  }
}

}  // namespace lanecast::schedule_tests
