#include "support/signature.h"

#include "support/fail.h"

namespace lanecast {

void check_sizes(const Signature& signature, std::span<const std::int64_t> sizes) {
  if (sizes.size() != signature.sizes.size()) {
    fail(ErrorKind::Usage, "'{}' takes {} sizes, but got {}", signature.name, signature.sizes.size(), sizes.size());
  }
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] < 0) fail(ErrorKind::Data, "the size {} is dynamic, so it cannot be {}", signature.sizes[i], sizes[i]);
  }
  for (const Requirement& requirement : signature.requirements) {
    if (requirement.condition.evaluate(sizes) != 0) continue;
    fail(ErrorKind::Data, "{}{}", requirement.message, with_sizes(signature, sizes));
  }
}

std::string with_sizes(const Signature& signature, std::span<const std::int64_t> sizes) {
  std::string text;
  for (std::size_t i = 0; i < signature.sizes.size(); ++i) {
    text += fmt::format("{}{} = {}", i == 0 ? "\n  with " : ", ", signature.sizes[i], sizes[i]);
  }
  return text;
}

}  // namespace lanecast
