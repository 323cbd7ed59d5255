#include "frontend/harness.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "lanecast/error.h"
#include "support/scalar.h"

namespace lanecast::frontend::testing {

Program compile(const std::string& text, const Sizes& sizes) {
  const ParsedFile file = parse({"test.lc", text});
  const int kernel = find_kernel(file, "");
  const Declaration& declaration = file.kernels->back();
  Binder binder(declaration);
  for (int size = 0; size < std::ssize(declaration.sizes); ++size) {
    if (const auto given = sizes.find(declaration.sizes[size]); given != sizes.end())
      binder.bind_size(size, given->second);
  }
  return elaborate(file, kernel, binder.finish());
}

std::string refusal(const std::string& text, const Sizes& sizes) {
  try {
    check(parse({"test.lc", text}));
    if (!sizes.empty()) compile(text, sizes);
  } catch (const Error& error) {
    return (error.kind() == ErrorKind::Internal ? "internal error" : error.what());
  }
  return "accepted";
}

Call::Call(Program program, const std::vector<Numbers>& inputs, std::vector<std::int64_t> dynamic_sizes)
    : program_(std::move(program)) {
  arguments_.sizes = std::move(dynamic_sizes);
  for (const Parameter& input : program_.signature.inputs) {
    inputs_.push_back(make_buffer(input, inputs_.size() < inputs.size() ? inputs[inputs_.size()] : Numbers()));
    arguments_.inputs.push_back(inputs_.back().data());
  }
  for (const Parameter& output : program_.signature.outputs) outputs_.push_back(make_buffer(output, {0}));
}

std::vector<char> Call::make_buffer(const Parameter& parameter, const Numbers& numbers) const {
  if (parameter.kind == ParameterKind::Size) return {};
  const std::size_t width = size_of(parameter.type);
  std::vector<char> bytes(product(parameter.shape).evaluate(arguments_.sizes) * width);
  std::size_t filled = 0;
  for (; filled < bytes.size() && filled < std::max<std::size_t>(numbers.size(), 1) * width; filled += width) {
    const std::uint64_t bits = numbers.empty() ? parameter.default_bits.value()
                                               : convert_bits(ScalarType::F64, parameter.type,
                                                              float_bits(ScalarType::F64, numbers[filled / width]));
    std::memcpy(&bytes[filled], &bits, width);
  }
  for (; filled < bytes.size(); filled *= 2)
    std::memcpy(&bytes[filled], bytes.data(), std::min(filled, bytes.size() - filled));
  return bytes;
}

Call& Call::run() {
  std::vector<void*> outputs;
  for (std::vector<char>& output : outputs_) outputs.push_back(output.data());
  run_reference(program_, arguments_, outputs);
  return *this;
}

std::string Call::text(int output) const {
  const ScalarType type = program_.signature.outputs[output].type;
  std::string text;
  for (std::size_t offset = 0; offset < outputs_[output].size(); offset += size_of(type)) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &outputs_[output][offset], size_of(type));
    text += (offset == 0 ? "" : " ") + format_scalar(type, bits);
  }
  return text;
}

double Call::number(std::size_t offset, int output) const {
  const ScalarType type = program_.signature.outputs[output].type;
  std::uint64_t bits = 0;
  std::memcpy(&bits, &outputs_[output].at(offset * size_of(type)), size_of(type));
  return float_value(ScalarType::F64, convert_bits(type, ScalarType::F64, bits));
}

Call& Call::pretend(const Numbers& output) {
  outputs_[0] = make_buffer(program_.signature.outputs[0], output);
  return *this;
}

Comparison Call::compare(std::int64_t effort, std::int64_t limit) const {
  std::vector<const void*> outputs;
  for (const std::vector<char>& output : outputs_) outputs.push_back(output.data());
  return compare_with_reference(program_, arguments_, outputs, effort, limit)[0];
}

std::string repeated(const std::string& text, int times) {
  std::string result;
  for (int i = 0; i < times; ++i) result += text;
  return result;
}

}  // namespace lanecast::frontend::testing
