// Reads a .npy file, header and elements.

#include "npy/npy.h"

#include <algorithm>
#include <vector>

#include "refusal.h"

extern "C" int LLVMFuzzerTestOneInput(const std::byte* data, std::size_t size) {
  using namespace lanecast;
  return fuzz::allow_refusal([&] {
    const auto read = [bytes = std::span(data, size)](std::span<std::byte> to) mutable {
      const std::size_t count = std::min(to.size(), bytes.size());
      std::copy_n(bytes.begin(), count, to.begin());
      bytes = bytes.subspan(count);
      return count;
    };
    npy::Reader reader({read, size}, "fuzz.npy");
    if (!reader.header().type) return;
    std::vector<std::byte> elements(reader.layout().bytes());
    reader.read(elements.data());
  });
}
