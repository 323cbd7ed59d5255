// Reads a bundle: as it is, and as contents under a right checksum, which a fuzzer would never find.

#include "runtime/store/bundle.h"

#include "refusal.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace lanecast;
  const std::string_view bytes(data, size);
  fuzz::allow_refusal([&] { runtime::read_bundle(bytes, "fuzz.lcb"); });
  return fuzz::allow_refusal(
      [&] { runtime::write_bundle(runtime::read_bundle(runtime::seal_bundle(bytes), "fuzz.lcb")); });
}
