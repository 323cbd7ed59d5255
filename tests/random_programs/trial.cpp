#include "trial.h"

#include <fmt/core.h>

#include <cstring>

#include "frontend/frontend.h"
#include "frontend/reference/reference.h"
#include "lanecast/lanecast.h"
#include "support/scalar.h"

namespace lanecast::random_programs {
namespace {

constexpr std::int64_t kComparisonEffort = 20'000'000;

Argument scalar_argument(ScalarType type, const std::vector<std::byte>& bytes) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, bytes.data(), bytes.size());
  if (is_float(type)) return float_value(type, bits);
  if (type == ScalarType::Bool) return bits != 0;
  return is_signed(type) ? Argument(static_cast<std::int64_t>(integer_value(type, bits))) : Argument(bits);
}

/// With every size static, whatever the device was given.
frontend::Program reference_program(const std::string& source) {
  const frontend::ParsedFile file = frontend::parse({"sample.lc", source});
  return frontend::elaborate(file, frontend::find_kernel(file, ""), Binder(file.kernels->back()).finish());
}

Options choose_options(const Sample& sample, const Device& device, Arguments inputs, std::string& text) {
  Options options{.device = device, .plain = sample.plain};
  if (sample.plain) text += " --plain";
  for (const Size& size : sample.sizes) {
    if (size.dynamic) text += " --dynamic " + options.dynamic.emplace_back(size.name);
  }
  if (sample.knob_seed == 0 || device.info().api == "host") return options;
  Random dice(sample.knob_seed);
  for (const KnobInfo& knob : knobs(compile(sample.source(), options), inputs)) {
    if (knob.values.empty() || dice.chance(50)) continue;
    text += fmt::format(" --set {}={}", knob.name, options.knobs[knob.name] = dice.pick(knob.values));
  }
  return options;
}

}  // namespace

Verdict try_target(const Sample& sample, const std::string& target) {
  Options options{.plain = sample.plain};
  for (const Size& size : sample.sizes) {
    if (size.dynamic) options.dynamic.push_back(size.name);
  }
  try {
    generate(compile(sample.source(), options), Emit::Plan, {}, {.target = target});
  } catch (const Error& error) {
    return {Verdict::Kind::Throws, error.what()};
  }
  return {};
}

Verdict try_sample(const Sample& sample, const Device& device) {
  const std::string source = sample.source();
  frontend::Program program;
  try {
    program = reference_program(source);
  } catch (const Error& error) {
    return {Verdict::Kind::Invalid, error.what()};
  }
  std::vector<std::vector<std::byte>> data;
  std::vector<Argument> inputs;
  frontend::Arguments arguments;
  for (const Array& input : sample.used_inputs()) {
    HostArray array{input.type};
    for (const int axis : input.axes) array.shape.push_back(sample.sizes[axis].value);
    array.data = data.emplace_back(make_data(input, array.elements())).data();
    arguments.inputs.push_back(array.data);
    inputs.push_back(input.axes.empty() ? scalar_argument(input.type, data.back()) : Argument(array));
  }
  Verdict verdict;
  try {
    std::vector<const void*> outputs;
    for (const Tensor& output : compile(source, choose_options(sample, device, inputs, verdict.options)).call(inputs)) {
      output.read(data.emplace_back(output.bytes()));
      outputs.push_back(data.back().data());
    }
    for (const frontend::Comparison& output :
         frontend::compare_with_reference(program, arguments, outputs, kComparisonEffort)) {
      verdict.compared += output.compared;
      verdict.undecided += output.undecided;
      if (output.wrong == 0) continue;
      verdict.kind = Verdict::Kind::Differs;
      verdict.message = fmt::format("{}; {} of {} differ", output.first_wrong, output.wrong, output.compared);
    }
  } catch (const Error& error) {
    verdict.message = error.what();
    // llvmpipe cuts long loops short, so Lanecast refuses to run them there.
    const bool too_long = verdict.message.find("loop iterations that the driver") != std::string::npos;
    // Knobs that are each offered may together need more than the device has.
    const bool too_large = verdict.options.find("--set") != std::string::npos &&
                           verdict.message.find("bytes of shared memory") != std::string::npos;
    verdict.kind = too_long || too_large ? Verdict::Kind::Refused : Verdict::Kind::Throws;
  }
  return verdict;
}

}  // namespace lanecast::random_programs
