#pragma once

#include <cstddef>
#include <string>

namespace lanecast {

/// The file's bytes, or the first `most` of them. Throws an `ErrorKind::Data` that gives the path and the reason.
std::string read_file(const std::string& path, std::size_t most);

}  // namespace lanecast
