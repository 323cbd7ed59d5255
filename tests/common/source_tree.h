#pragma once

#include <cstdint>
#include <string>

#include "support/platform/read_file.h"

namespace lanecast {

/// The text of a file, by its path from the project's root.
inline std::string source_text(const std::string& path) { return read_file(LANECAST_SOURCE_DIR "/" + path, SIZE_MAX); }

}  // namespace lanecast
