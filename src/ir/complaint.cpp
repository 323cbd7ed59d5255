#include "ir/complaint.h"

namespace lanecast::ir {

void complain(const Module& module, Location where, std::string_view subject, std::string_view message) {
  if (module.source && where.offset != Location::kNowhere) module.source->reject(where, message);
  fail(ErrorKind::Program, "in '{}': {}", subject, message);
}

}  // namespace lanecast::ir
