#include <filesystem>

#include "lanecast/lanecast.h"
#include "support/ascii.h"
#include "support/platform/read_file.h"

namespace lanecast {
namespace {

// Past the parsers' own limits, which they explain, yet a bound on what a wrong path costs.
constexpr std::size_t kMostTextBytes = (std::size_t{64} << 20) + 1;

}  // namespace

Program load_file(const std::string& path) {
  const std::string ending = lowered(std::filesystem::path(path).extension().string());
  if (ending == ".lcb") return load_bundle_file(path);
  const std::string text = read_file(path, kMostTextBytes);
  return ending == ".lcir" ? parse_ir(text, path) : parse(text, path);
}

}  // namespace lanecast
