// Reads a .npy file, header and elements.

#include "npy/npy.h"

#include <vector>

#include "refusal.h"

extern "C" int LLVMFuzzerTestOneInput(const std::byte* data, std::size_t size) {
  using namespace lanecast;
  return fuzz::allow_refusal([&] {
    npy::Reader reader = npy::open_memory({data, size}, "fuzz.npy");
    if (!reader.header().type) return;
    std::vector<std::byte> elements(reader.layout().bytes());
    reader.read(elements.data());
  });
}
