#include <algorithm>
#include <filesystem>

#include "driver/calls/read_file.h"
#include "lanecast/lanecast.h"

namespace lanecast {
namespace {

// Past the parsers' own limits, which they explain, yet a bound on what a wrong path costs.
constexpr std::size_t kMostTextBytes = (std::size_t{64} << 20) + 1;

}  // namespace

Program load_file(const std::string& path) {
  std::string ending = std::filesystem::path(path).extension();
  std::transform(ending.begin(), ending.end(), ending.begin(),
                 [](char c) { return c >= 'A' && c <= 'Z' ? c | 0x20 : c; });
  if (ending == ".lcb") return load_bundle_file(path);
  const std::string text = detail::read_file(path, kMostTextBytes);
  return ending == ".lcir" ? parse_ir(text, path) : parse(text, path);
}

}  // namespace lanecast
