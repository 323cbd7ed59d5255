#pragma once

// Runs kernel IR on devices, and compares the results with the interpreter's.

#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "ir/module.h"
#include "lanecast/error.h"
#include "runtime/execute/device.h"
#include "support/code.h"

namespace lanecast::harness {

using Bytes = std::vector<std::byte>;

template <typename Element>
Bytes bytes_of(const std::vector<Element>& elements) {
  Bytes bytes(elements.size() * sizeof(Element));
  if (!bytes.empty()) std::memcpy(bytes.data(), elements.data(), bytes.size());
  return bytes;
}

template <typename Element>
std::vector<Element> elements_of(const Bytes& bytes) {
  std::vector<Element> elements(bytes.size() / sizeof(Element));
  if (!bytes.empty()) std::memcpy(elements.data(), bytes.data(), bytes.size());
  return elements;
}

/// Elements of any type, from their bits, and back.
Bytes pack(ScalarType type, const std::vector<std::uint64_t>& bits);
std::uint64_t bits_at(ScalarType type, const Bytes& bytes, std::size_t index);

/// Sixteen values: the limits, 0, 1, only the top bit, only high bits, NaN, infinities, halves.
std::vector<std::uint64_t> edge_values(ScalarType type);

struct Inputs {
  std::vector<Bytes> values;  ///< For each of `Signature::inputs`: a tensor's bytes, a scalar's, or none for a size.
  std::vector<std::int64_t> sizes = {};
};

/// Every byte of every output holds this beforehand.
constexpr std::byte kUnwritten{0x5a};

/// Every device but `host`. Throws unless both APIs have one.
const std::vector<std::shared_ptr<runtime::Device>>& devices();

/// Parses and verifies.
ir::Module parse(std::string text);

/// Legalises, verifies the legal form, and emits.
Executable compile(ir::Module module, const Target& target);

/// With clang or SPIRV-Tools. LANECAST_TEST_WITHOUT_VALIDATORS leaves that out, on a machine that lacks them.
void validate(const Executable& executable, const Target& target);

/// These give the outputs, and throw what the call throws.
std::vector<Bytes> interpret(const ir::Module& module, const Inputs& inputs);
std::vector<Bytes> run(const std::shared_ptr<runtime::Device>& device, Executable executable, const Inputs& inputs);

/// Floats may be `ulps` apart. As the language allows, NaNs are alike, zeros are, and `f32` subnormals count as zero.
bool same_value(ScalarType type, std::uint64_t expected, std::uint64_t actual, int ulps = 0);

testing::AssertionResult same_outputs(const Signature& signature, const std::vector<Bytes>& expected,
                                      const std::vector<Bytes>& actual, int ulps = 0);

struct Options {
  /// Compile for this family of named targets, such as "minimal", and not for each device's own.
  std::string family = {};
  int ulps = 0;
  /// Changes the target before compiling, say to switch a capability off.
  std::function<void(Target&)> adjust = {};
};

/// Compiles, validates and runs the module on every device.
testing::AssertionResult agrees_with_interpreter(const ir::Module& module, const Inputs& inputs,
                                                 const Options& options = {});

}  // namespace lanecast::harness
