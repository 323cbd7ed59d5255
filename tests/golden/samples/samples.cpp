#include "golden/samples/samples.h"

#include <algorithm>
#include <array>
#include <fstream>
#include <random>
#include <sstream>

#include "frontend/frontend.h"
#include "ir/text.h"
#include "ir/verify.h"
#include "schedule/schedule.h"
#include "support/fail.h"
#include "support/named_targets.h"

namespace lanecast::samples {
namespace {

/// Room for the maths functions, and for another order of rounding.
constexpr int kUlps = 64;

/// Small values, so that sums are exact, zeros and ties are common, and unsigned ones serve as indices below 8.
std::uint64_t small_value(ScalarType type, std::mt19937& random) {
  const int value = static_cast<int>(random() % 8);
  if (is_float(type)) return float_bits(type, (value - 3) * 0.25);
  return integer_bits(type, is_signed(type) ? value - 3 : type == ScalarType::Bool ? value % 2 : value);
}

harness::Inputs inputs_for(const Signature& signature, const Sample& sample) {
  harness::Inputs inputs;
  for (const std::string& size : signature.sizes) inputs.sizes.push_back(sample.sizes.at(size));
  std::mt19937 random(1);
  for (const Parameter& input : signature.inputs) {
    std::vector<std::uint64_t> bits(input.kind == ParameterKind::Size ? 0
                                                                      : product(input.shape).evaluate(inputs.sizes));
    for (std::uint64_t& element : bits) element = small_value(input.type, random);
    inputs.values.push_back(harness::pack(input.type, bits));
  }
  return inputs;
}

}  // namespace

std::string read_text(const std::filesystem::path& file) {
  std::ostringstream text;
  text << std::ifstream(file, std::ios::binary).rdbuf();
  return text.str();
}

ir::Module Sample::module(const Target& target) const {
  Source source = {file.filename(), read_text(file)};
  if (file.extension() == ".lcir") return ir::parse(std::move(source));
  const frontend::ParsedFile parsed = frontend::parse(std::move(source));
  const int place = frontend::find_kernel(parsed, kernel);
  Bindings bindings;
  for (const std::string& size : (*parsed.kernels)[place].sizes) {
    bindings.sizes.push_back(dynamic ? std::nullopt : std::optional(sizes.at(size)));
  }
  return schedule::schedule(frontend::elaborate(parsed, place, bindings), target).module;
}

std::vector<Target> Sample::runnable_targets() const {
  std::vector<Target> runnable;
  for (const std::string& name : targets) {
    // Every driver that the tests need has what these families do.
    const auto is_of = [&](const char* family) { return name.starts_with(family); };
    if (std::ranges::any_of(std::array{"portable", "minimal", "cpu", "mobile"}, is_of))
      runnable.push_back(named_target(name));
  }
  return runnable;
}

testing::AssertionResult Sample::runs_right(const Target& target) const {
  const ir::Module lowered = module(target);
  ir::verify(lowered);
  const harness::Inputs inputs = inputs_for(lowered.plan.signature, *this);
  const std::vector<harness::Bytes> expected = harness::interpret(lowered, inputs);
  const Executable executable = harness::compile(lowered, target);
  harness::validate(executable, target);
  for (const auto& device : harness::devices()) {
    if (device->target().format != target.format) continue;
    auto result =
        harness::same_outputs(lowered.plan.signature, expected, harness::run(device, executable, inputs), kUlps);
    if (!result) return result << " on " << device->record().label();
  }
  return testing::AssertionSuccess();
}

std::vector<Sample> golden_cases() {
  std::vector<Sample> cases;
  for (const auto& entry : std::filesystem::directory_iterator(LANECAST_GOLDEN_CASES)) {
    if (entry.path().extension() != ".lcir" && entry.path().extension() != ".lc") continue;
    Sample& sample = cases.emplace_back(Sample{entry.path()});
    const std::string text = read_text(sample.file);
    constexpr std::string_view kMark = "# golden: ";
    if (!text.starts_with(kMark)) fail(ErrorKind::Usage, "{} must start with '{}'", sample.file.string(), kMark);
    std::istringstream words(text.substr(kMark.size(), text.find('\n') - kMark.size()));
    for (std::string word; words >> word;) {
      if (const std::size_t equals = word.find('='); equals != std::string::npos) {
        sample.sizes[word.substr(0, equals)] = std::stoll(word.substr(equals + 1));
      } else {
        sample.targets.push_back(word);
      }
    }
  }
  std::sort(cases.begin(), cases.end(), [](const Sample& a, const Sample& b) { return a.file < b.file; });
  return cases;
}

}  // namespace lanecast::samples
