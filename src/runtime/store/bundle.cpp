#include "runtime/store/bundle.h"

#include <algorithm>

#include "runtime/store/archive.h"
#include "runtime/store/store.h"
#include "support/fail.h"

namespace lanecast::runtime {
namespace {

// As in PNG, a transfer that treats the file as text changes these bytes.
constexpr std::string_view kMagic = "\x89LCB\r\n\x1a\n";
constexpr std::size_t kVersionBytes = 4;
constexpr std::size_t kChecksumBytes = 32;
constexpr std::size_t kHeaderBytes = kMagic.size() + kVersionBytes + kChecksumBytes;

bool agree(const std::vector<DeclaredParameter>& declared, const std::vector<Parameter>& compiled) {
  return std::equal(declared.begin(), declared.end(), compiled.begin(), compiled.end(),
                    [](const DeclaredParameter& a, const Parameter& b) { return a.kind == b.kind; });
}

bool belongs_to(const BundledVariant& variant, const Declaration& kernel) {
  const Signature& signature = variant.executable.plan.signature;
  const auto& types = variant.bindings.types;
  return types.size() == kernel.type_variables.size() && variant.bindings.sizes.size() == kernel.sizes.size() &&
         std::find(types.begin(), types.end(), std::nullopt) == types.end() && agree(kernel.inputs, signature.inputs) &&
         agree(kernel.outputs, signature.outputs);
}

std::uint32_t read_version(std::string_view bytes) {
  std::uint32_t version = 0;
  for (std::size_t i = 0; i < kVersionBytes; ++i)
    version |= std::uint32_t{static_cast<std::uint8_t>(bytes[i])} << 8 * i;
  return version;
}

}  // namespace

void fields(Archive& archive, Need& need) { archive(need.name, need.amount); }

void fields(Archive& archive, BundledVariant& variant) {
  archive(variant.target, variant.cpu, variant.needs, variant.bindings, variant.executable);
}

void fields(Archive& archive, BundledKernel& kernel) {
  archive(kernel.declaration, kernel.variants);
  archive.expect(!kernel.variants.empty(), "a kernel without code");
  for (const BundledVariant& variant : kernel.variants) {
    archive.expect(belongs_to(variant, kernel.declaration), "a variant that does not fit its kernel");
  }
}

std::string seal_bundle(std::string_view contents) {
  std::string bytes(kMagic);
  for (std::size_t i = 0; i < kVersionBytes; ++i) bytes += static_cast<char>(kBundleVersion >> 8 * i);
  return bytes.append(digest({contents})).append(contents);
}

std::string write_bundle(const std::vector<BundledKernel>& kernels) { return seal_bundle(encode(kernels)); }

std::vector<BundledKernel> read_bundle(std::string_view bytes, std::string_view name) {
  if (!bytes.starts_with(kMagic)) fail(ErrorKind::Data, "{} is not a Lanecast bundle", name);
  if (bytes.size() > kMaxBundleBytes) fail(ErrorKind::Data, "{} is past the limit of 1 GiB for a bundle", name);
  if (bytes.size() < kHeaderBytes) fail(ErrorKind::Data, "{} is damaged: it ends within its header", name);
  const std::uint32_t version = read_version(bytes.substr(kMagic.size()));
  if (version > kBundleVersion) {
    fail(ErrorKind::Data,
         "{} is a bundle of version {}, and this Lanecast reads up to version {}; it needs a newer one", name, version,
         kBundleVersion);
  }
  const std::string_view contents = bytes.substr(kHeaderBytes);
  if (version == 0 || bytes.substr(kHeaderBytes - kChecksumBytes, kChecksumBytes) != digest({contents})) {
    fail(ErrorKind::Data, "{} is damaged: its checksum does not match, so it was cut short or changed", name);
  }
  try {
    auto kernels = decode<std::vector<BundledKernel>>(contents);
    if (kernels.empty()) fail(ErrorKind::Data, "it holds no kernel");
    return kernels;
  } catch (const Error& error) {
    fail(ErrorKind::Data, "{} is damaged: {}", name, error.what());
  }
}

}  // namespace lanecast::runtime
