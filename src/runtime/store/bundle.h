#pragma once

// Kernels that were compiled ahead of time, and their file. docs/cpp.md gives its layout.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/code.h"
#include "support/declaration.h"

namespace lanecast::runtime {

constexpr std::size_t kMaxBundleBytes = std::size_t{1} << 30;

/// What code asks of a device. Needs go by name, so that targets can gain features with no new version of the file.
struct Need {
  std::string name;
  std::int64_t amount = 1;
};

struct BundledVariant {
  std::string target;
  bool cpu = false;
  std::vector<Need> needs = {};
  Bindings bindings = {};  ///< The sizes that are not bound are dynamic.
  Executable executable = {};
};

struct BundledKernel {
  Declaration declaration;
  std::vector<BundledVariant> variants = {};
};

class Archive;
void fields(Archive& archive, BundledKernel& kernel);

BundledVariant make_variant(const Target& target, Bindings bindings, Executable executable);

/// In words, the first thing that the variant needs and the device lacks.
std::optional<std::string> unmet_need(const BundledVariant& variant, const Target& device);

std::string write_bundle(std::vector<BundledKernel> kernels);

/// Throws an `ErrorKind::Data` that starts with `name` if the bytes are no bundle, or a damaged or too new one.
std::vector<BundledKernel> read_bundle(std::string_view bytes, std::string_view name);

/// Compresses a bundle's contents, and puts the header, with its checksum, before them.
std::string seal_bundle(std::string_view contents);

}  // namespace lanecast::runtime
