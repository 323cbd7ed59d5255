#include "runtime/store/bundle.h"

#include <zlib.h>

#include <algorithm>
#include <new>

#include "runtime/store/archive.h"
#include "runtime/store/spirv_deltas.h"
#include "runtime/store/store.h"
#include "support/fail.h"

namespace lanecast::runtime {
namespace {

// As in PNG, a transfer that treats the file as text changes these bytes.
constexpr std::string_view kMagic = "\x89LCB\r\n\x1a\n";
constexpr std::size_t kWordBytes = 4;
constexpr std::size_t kChecksumBytes = 32;
constexpr std::size_t kHeaderBytes = kMagic.size() + kWordBytes + kChecksumBytes;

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

std::uint32_t read_word(std::string_view bytes) {
  std::uint32_t word = 0;
  for (std::size_t i = 0; i < kWordBytes; ++i) word |= std::uint32_t{static_cast<std::uint8_t>(bytes[i])} << 8 * i;
  return word;
}

std::string word_bytes(std::size_t word) {
  std::string bytes;
  for (std::size_t i = 0; i < kWordBytes; ++i) bytes += static_cast<char>(word >> 8 * i);
  return bytes;
}

/// The length of the contents, and then the contents as a zlib stream.
std::string compressed(std::string_view contents) {
  if (contents.size() > kMaxBundleBytes) fail(ErrorKind::Data, "the code is past the limit of 1 GiB for a bundle");
  uLongf size = compressBound(contents.size());
  std::string stream(size, '\0');
  if (compress(reinterpret_cast<Bytef*>(stream.data()), &size, reinterpret_cast<const Bytef*>(contents.data()),
               contents.size()) != Z_OK) {
    throw std::bad_alloc();
  }
  return word_bytes(contents.size()).append(stream, 0, size);
}

std::string expanded(std::string_view bytes) {
  if (bytes.size() < kWordBytes || read_word(bytes) > kMaxBundleBytes) fail(ErrorKind::Data, "its length is wrong");
  std::string contents(read_word(bytes), '\0');
  bytes.remove_prefix(kWordBytes);
  uLongf size = contents.size();
  const int status = uncompress(reinterpret_cast<Bytef*>(contents.data()), &size,
                                reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  if (status == Z_MEM_ERROR) throw std::bad_alloc();
  if (status != Z_OK || size != contents.size()) fail(ErrorKind::Data, "its contents do not expand");
  return contents;
}

void change_spirv(std::vector<BundledKernel>& kernels, void (*change)(std::string&)) {
  for (BundledKernel& kernel : kernels) {
    for (BundledVariant& variant : kernel.variants) {
      if (variant.executable.format != CodeFormat::SpirV) continue;
      for (KernelCode& code : variant.executable.kernels) change(code.code);
    }
  }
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
  const std::string body = compressed(contents);
  return std::string(kMagic) + word_bytes(kBundleVersion) + digest({body}) + body;
}

std::string write_bundle(std::vector<BundledKernel> kernels) {
  change_spirv(kernels, take_spirv_deltas);
  return seal_bundle(encode(kernels));
}

std::vector<BundledKernel> read_bundle(std::string_view bytes, std::string_view name) {
  if (!bytes.starts_with(kMagic)) fail(ErrorKind::Data, "{} is not a Lanecast bundle", name);
  if (bytes.size() > kMaxBundleBytes) fail(ErrorKind::Data, "{} is past the limit of 1 GiB for a bundle", name);
  if (bytes.size() < kHeaderBytes) fail(ErrorKind::Data, "{} is damaged: it ends within its header", name);
  const std::uint32_t version = read_word(bytes.substr(kMagic.size()));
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
    auto kernels =
        decode<std::vector<BundledKernel>>(version == 1 ? std::string(contents) : expanded(contents), version);
    if (kernels.empty()) fail(ErrorKind::Data, "it holds no kernel");
    if (version >= 2) change_spirv(kernels, restore_spirv_from_deltas);
    return kernels;
  } catch (const Error& error) {
    fail(ErrorKind::Data, "{} is damaged: {}", name, error.what());
  }
}

}  // namespace lanecast::runtime
