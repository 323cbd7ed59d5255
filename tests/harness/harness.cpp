#include "harness/harness.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <utility>

#include "driver/backend/backend.h"
#include "ir/interpret.h"
#include "ir/text.h"
#include "ir/verify.h"
#include "runtime/execute/loaded_executable.h"
#include "runtime/select/discovery.h"
#include "support/fail.h"
#include "support/named_targets.h"
#include "support/platform/deep_stack.h"

namespace lanecast::harness {
namespace {

std::vector<std::shared_ptr<runtime::Device>> open_devices() {
  std::vector<std::shared_ptr<runtime::Device>> opened;
  for (const runtime::DeviceRecord& record : runtime::survey_devices().devices) {
    if (record.api != runtime::Api::Host && record.left_out.empty()) opened.push_back(runtime::Device::open(record));
  }
  for (const runtime::Api api : {runtime::Api::OpenCl, runtime::Api::Vulkan}) {
    if (std::none_of(opened.begin(), opened.end(), [&](const auto& device) { return device->record().api == api; })) {
      fail(ErrorKind::Device, "the tests need a device for {}; ./dev test installs one", name_of(api));
    }
  }
  return opened;
}

std::vector<Bytes> unwritten_outputs(const Signature& signature, const Inputs& inputs) {
  std::vector<Bytes> outputs;
  for (const Parameter& output : signature.outputs) {
    const auto elements = static_cast<std::size_t>(product(output.shape).evaluate(inputs.sizes));
    outputs.emplace_back(elements * size_of(output.type), kUnwritten);
  }
  return outputs;
}

/// Floats in order, with neighbours 1 apart.
WideInt float_rank(ScalarType type, std::uint64_t bits) {
  const std::uint64_t sign = std::uint64_t{1} << (bit_width(type) - 1);
  return (bits & sign) != 0 ? -WideInt{bits ^ sign} : WideInt{bits};
}

}  // namespace

Bytes pack(ScalarType type, const std::vector<std::uint64_t>& bits) {
  Bytes bytes(bits.size() * size_of(type));
  for (std::size_t index = 0; index < bits.size(); ++index) {
    std::memcpy(&bytes[index * size_of(type)], &bits[index], size_of(type));
  }
  return bytes;
}

std::uint64_t bits_at(ScalarType type, const Bytes& bytes, std::size_t index) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &bytes.at(index * size_of(type)), size_of(type));
  return bits;
}

std::vector<std::uint64_t> edge_values(ScalarType type) {
  const int width = bit_width(type);
  std::vector<std::uint64_t> edges;
  if (is_float(type)) {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    for (const double value :
         {0.0, -0.0, 1.0, -1.0, 0.5, 2.5, -3.5, 256.0, -40000.0, 0x1p31, 0x1p63, kInfinity, -kInfinity, std::nan("")}) {
      edges.push_back(float_bits(type, value));
    }
    const std::uint64_t highest = float_bits(type, kInfinity) - 1;
    edges.push_back(highest | float_bits(type, -0.0));
    edges.push_back(highest);
    return edges;
  }
  if (type == ScalarType::Bool) return {0, 1, 0, 1, 1, 0, 0, 0, 1, 1, 1, 0, 1, 0, 0, 1};
  const WideInt top = WideInt{1} << (width - 1);
  const WideInt half = WideInt{1} << (width / 2);
  for (const WideInt value :
       {WideInt{0}, WideInt{1}, WideInt{2}, WideInt{7}, WideInt{-1}, WideInt{-2}, WideInt{-7}, WideInt{width - 1},
        WideInt{width}, top, top - 1, top + 1, half, -half, half - 1, top / 3}) {
    edges.push_back(integer_bits(type, value));
  }
  return edges;
}

const std::vector<std::shared_ptr<runtime::Device>>& devices() {
  static const std::vector<std::shared_ptr<runtime::Device>> opened = open_devices();
  return opened;
}

ir::Module parse(std::string text) {
  ir::Module module = ir::parse({"test.lcir", std::move(text)});
  ir::verify(module);
  return module;
}

Executable compile(ir::Module module, const Target& target) {
  return driver::generate_code(std::move(module), target, [&](std::string_view pass, const ir::Module& after) {
    if (pass == "name_values") ir::verify_legal(after, target);
  });
}

void validate(const Executable& executable, const Target& target) {
  if (!std::getenv("LANECAST_TEST_WITHOUT_VALIDATORS")) driver::validate(executable, target);
}

std::vector<Bytes> interpret(const ir::Module& module, const Inputs& inputs) {
  std::vector<Bytes> outputs = unwritten_outputs(module.plan.signature, inputs);
  const ir::Arguments arguments{
      inputs.sizes, {inputs.values.begin(), inputs.values.end()}, {outputs.begin(), outputs.end()}};
  run_on_deep_stack([&] { ir::interpret(module, arguments); });
  return outputs;
}

std::vector<Bytes> run(const std::shared_ptr<runtime::Device>& device, Executable executable, const Inputs& inputs) {
  const auto shared = std::make_shared<const Executable>(std::move(executable));
  const Signature& signature = shared->plan.signature;
  std::vector<std::shared_ptr<runtime::Buffer>> held;
  const auto upload = [&](const Bytes& bytes) {
    held.push_back(device->allocate(static_cast<std::int64_t>(bytes.size())));
    held.back()->upload(bytes);
    return held.back().get();
  };

  std::vector<runtime::Argument> arguments(signature.inputs.size());
  for (std::size_t place = 0; place < arguments.size(); ++place) {
    const Parameter& input = signature.inputs[place];
    if (input.kind == ParameterKind::Tensor) arguments[place].buffer = upload(inputs.values.at(place));
    if (input.kind == ParameterKind::Scalar) arguments[place].bits = bits_at(input.type, inputs.values.at(place), 0);
  }
  std::vector<Bytes> outputs = unwritten_outputs(signature, inputs);
  std::vector<runtime::Buffer*> results;
  for (const Bytes& output : outputs) results.push_back(upload(output));

  runtime::LoadedExecutable loaded(device, shared);
  loaded.run({inputs.sizes, arguments, results});
  device->wait();
  for (std::size_t place = 0; place < outputs.size(); ++place) results[place]->download(outputs[place]);
  return outputs;
}

bool same_value(ScalarType type, std::uint64_t expected, std::uint64_t actual, int ulps) {
  if (expected == actual || !is_float(type)) return expected == actual;
  const double wanted = float_value(type, expected);
  const double found = float_value(type, actual);
  if (!std::isfinite(wanted) || !std::isfinite(found)) return std::isnan(wanted) && std::isnan(found);
  const double least_normal = std::numeric_limits<float>::min();
  if (type != ScalarType::F64 && std::abs(wanted) < least_normal && std::abs(found) < least_normal) return true;
  const WideInt distance = float_rank(type, expected) - float_rank(type, actual);
  return distance >= -ulps && distance <= ulps;
}

testing::AssertionResult same_outputs(const Signature& signature, const std::vector<Bytes>& expected,
                                      const std::vector<Bytes>& actual, int ulps) {
  for (std::size_t place = 0; place < expected.size(); ++place) {
    const Parameter& output = signature.outputs[place];
    for (std::size_t index = 0; index < expected[place].size() / size_of(output.type); ++index) {
      const std::uint64_t wanted = bits_at(output.type, expected[place], index);
      const std::uint64_t found = bits_at(output.type, actual[place], index);
      if (same_value(output.type, wanted, found, ulps)) continue;
      return testing::AssertionFailure() << fmt::format("{}[{}] is {} ({:#x}), not {} ({:#x})", output.name, index,
                                                        format_scalar(output.type, found), found,
                                                        format_scalar(output.type, wanted), wanted);
    }
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult agrees_with_interpreter(const ir::Module& module, const Inputs& inputs,
                                                 const Options& options) {
  const std::vector<Bytes> expected = interpret(module, inputs);
  for (const std::shared_ptr<runtime::Device>& device : devices()) {
    const Target& own = device->target();
    Target target = options.family.empty() ? own : named_target(options.family, own.format);
    if (options.adjust) options.adjust(target);
    Executable executable = compile(module, target);
    validate(executable, target);
    const std::vector<Bytes> actual = run(device, std::move(executable), inputs);
    testing::AssertionResult result = same_outputs(module.plan.signature, expected, actual, options.ulps);
    if (!result) return result << " on " << device->record().label() << ", for target " << target.name;
  }
  return testing::AssertionSuccess();
}

}  // namespace lanecast::harness
