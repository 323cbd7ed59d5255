#include "support/platform/read_file.h"

#include <array>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "support/fail.h"

namespace lanecast {

std::string read_file(const std::string& path, std::size_t most) {
  std::ifstream file(path, std::ios::binary);
  std::string bytes;
  std::array<char, 16384> block{};
  while (file && bytes.size() < most) {
    file.read(block.data(), block.size());
    bytes.append(block.data(), static_cast<std::size_t>(file.gcount()));
  }
  if (!file && !file.eof()) fail(ErrorKind::Data, "cannot read {}: {}", path, std::generic_category().message(errno));
  if (bytes.size() > most) bytes.resize(most);
  return bytes;
}

}  // namespace lanecast
