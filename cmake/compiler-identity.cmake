# Writes ${output}, which defines the digest of ${sources} that code_cache.h declares.
foreach(source ${sources})
  file(SHA256 ${source} digest)
  string(SHA256 identity "${identity}${digest}")
endforeach()

file(WRITE ${output} "#include <string_view>

namespace lanecast::driver {
std::string_view compiler_identity() { return \"${identity}\"; }
}  // namespace lanecast::driver
")
