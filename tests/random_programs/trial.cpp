#include "trial.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "driver/backend/backend.h"
#include "frontend/frontend.h"
#include "ir/interpret.h"
#include "lanecast/lanecast.h"
#include "reference/reference.h"
#include "schedule/schedule.h"
#include "support/named_targets.h"
#include "support/platform/deep_stack.h"
#include "support/scalar.h"

namespace lanecast::random_programs {
namespace {

constexpr std::int64_t kComparisonEffort = 50'000'000;

/// This many take the IR interpreter a few seconds.
constexpr std::int64_t kMostInterpretedOperations = 1'000'000;

using Buffers = std::vector<std::vector<std::byte>>;

/// A sample, elaborated and with its data.
struct Call {
  frontend::Program program;
  std::vector<std::int64_t> sizes;
  Buffers inputs;
};

Call prepare_call(const Sample& sample, bool keeps_dynamic_sizes) {
  const frontend::ParsedFile file = frontend::parse({"sample.lc", sample.source()});
  const Declaration& kernel = file.kernels->back();
  const auto size_named = [&](const std::string& name) { return *std::ranges::find(sample.sizes, name, &Size::name); };
  Bindings bindings = Binder(kernel).finish();
  for (std::size_t place = 0; place < kernel.sizes.size(); ++place) {
    if (keeps_dynamic_sizes && size_named(kernel.sizes[place]).dynamic) bindings.sizes[place].reset();
  }
  Call call{frontend::elaborate(file, frontend::find_kernel(file, ""), bindings), {}, {}};
  for (const std::string& name : call.program.signature.sizes) call.sizes.push_back(size_named(name).value);
  for (const Array& input : sample.used_inputs()) {
    std::int64_t elements = 1;
    for (const int axis : input.axes) elements *= sample.sizes[axis].value;
    call.inputs.push_back(make_data(input, elements));
  }
  call.inputs.resize(call.program.signature.inputs.size());
  return call;
}

Argument scalar_argument(ScalarType type, const std::vector<std::byte>& bytes) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, bytes.data(), bytes.size());
  if (is_float(type)) return float_value(type, bits);
  if (type == ScalarType::Bool) return bits != 0;
  return is_signed(type) ? Argument(static_cast<std::int64_t>(integer_value(type, bits))) : Argument(bits);
}

template <typename Knobs>
schedule::Choices choose_knobs(const Sample& sample, const Knobs& offered, std::string& options_text) {
  Random dice(sample.knob_seed);
  schedule::Choices choices;
  for (const auto& knob : offered) {
    if (knob.values.empty() || dice.chance(50)) continue;
    options_text += fmt::format(" --set {}={}", knob.name, choices[knob.name] = dice.pick(knob.values));
  }
  return choices;
}

Buffers run_on_device(const Sample& sample, const Call& call, const Device& device, std::string& options_text) {
  std::vector<Argument> inputs;
  for (const Array& input : sample.used_inputs()) {
    const std::vector<std::byte>& bytes = call.inputs[inputs.size()];
    HostArray array{input.type};
    for (const int axis : input.axes) array.shape.push_back(sample.sizes[axis].value);
    array.data = bytes.data();
    inputs.push_back(input.axes.empty() ? scalar_argument(input.type, bytes) : Argument(array));
  }
  Options options{.device = device, .plain = sample.plain};
  for (const Size& size : sample.sizes) {
    if (size.dynamic) options.dynamic.push_back(size.name);
  }
  if (sample.knob_seed != 0 && device.info().api != "host")
    options.knobs = choose_knobs(sample, knobs(compile(sample.source(), options), inputs), options_text);
  Buffers outputs;
  for (const Tensor& output : compile(sample.source(), options).call(inputs))
    output.read(outputs.emplace_back(output.bytes()));
  return outputs;
}

/// A thread has work to do even where its tile is mostly padding.
std::int64_t operations_of(const ir::Module& module, std::span<const std::int64_t> sizes) {
  constexpr std::int64_t kPerThread = 30;
  std::int64_t operations = 0;
  const Variant& variant = module.plan.variants.front();
  const PlanVisitor count = [&](int place, std::span<const std::int64_t> with_steps) {
    const Launch& launch = variant.launches[place];
    std::int64_t threads = 1;
    for (int axis = 0; axis < 3; ++axis)
      threads *= launch.groups[axis].evaluate(with_steps) * module.kernels[launch.kernel].workgroup[axis];
    if (threads > 0) operations += launch.operations.evaluate(with_steps) + threads * kPerThread;
  };
  for_each_launch(variant, sizes, count, [&](int loop, std::span<const std::int64_t> with_steps) {
    run_loop(variant, loop, with_steps, count, {[](int) { return 0; }, 4});
  });
  return operations;
}

/// A program that would take too long is only compiled, and gives no outputs.
Buffers interpret_legal_form(const Sample& sample, const Call& call, const Target& target, std::string& options_text) {
  Buffers outputs;
  run_on_deep_stack([&] {
    schedule::Options options{.plain = sample.plain, .choices = {}};
    if (sample.knob_seed != 0)
      options.choices = choose_knobs(sample, schedule::schedule(call.program, target, options).knobs, options_text);
    ir::Module legal;
    driver::generate_code(schedule::schedule(call.program, target, options).module, target,
                          [&](std::string_view, const ir::Module& module) { legal = module; });
    if (operations_of(legal, call.sizes) > kMostInterpretedOperations) return;
    for (const Parameter& output : call.program.signature.outputs)
      outputs.emplace_back(product(output.shape).evaluate(call.sizes) * size_of(output.type), std::byte{0x5a});
    ir::interpret(legal, {call.sizes, {call.inputs.begin(), call.inputs.end()}, {outputs.begin(), outputs.end()}});
  });
  return outputs;
}

void compare(const Call& call, const Buffers& outputs, Verdict& verdict) {
  frontend::Arguments arguments = {call.sizes, {}};
  for (const auto& input : call.inputs) arguments.inputs.push_back(input.data());
  std::vector<const void*> results;
  for (const auto& output : outputs) results.push_back(output.data());
  for (const frontend::Comparison& output :
       frontend::compare_with_reference(call.program, arguments, results, kComparisonEffort)) {
    verdict.compared += output.compared;
    verdict.undecided += output.undecided.empty() ? 0 : 1;
    if (output.wrong == 0) continue;
    verdict.kind = Verdict::Kind::Differs;
    verdict.message = fmt::format("{}; {} of {} differ", output.first_wrong, output.wrong, output.compared);
  }
}

Verdict judge(const Sample& sample, bool keeps_dynamic_sizes,
              const std::function<Buffers(const Call&, std::string& options_text)>& run) {
  Call call;
  try {
    call = prepare_call(sample, keeps_dynamic_sizes);
  } catch (const Error& error) {
    return {Verdict::Kind::Invalid, error.what()};
  }
  Verdict verdict;
  if (sample.plain) verdict.options += " --plain";
  for (const Size& size : sample.sizes) {
    if (size.dynamic) verdict.options += " --dynamic " + size.name;
  }
  try {
    if (const Buffers outputs = run(call, verdict.options); !outputs.empty()) compare(call, outputs, verdict);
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

}  // namespace

Verdict try_on_device(const Sample& sample, const Device& device) {
  // `host` is held to the program with static sizes. Others cannot be: that folds exactly what they may round.
  return judge(sample, device.info().api != "host", [&](const Call& call, std::string& options_text) {
    return run_on_device(sample, call, device, options_text);
  });
}

Verdict try_for_target(const Sample& sample, const std::string& target) {
  const Target named = named_target(target);
  Verdict verdict = judge(sample, true, [&](const Call& call, std::string& options_text) {
    return interpret_legal_form(sample, call, named, options_text);
  });
  if (!named.int64_atomics && verdict.message.find("needs 64-bit atomics") != std::string::npos)
    verdict.kind = Verdict::Kind::Refused;
  if (!named.float64 && verdict.message.find("uses f64") != std::string::npos &&
      sample.source().find("f64") != std::string::npos)
    verdict.kind = Verdict::Kind::Refused;
  return verdict;
}

}  // namespace lanecast::random_programs
