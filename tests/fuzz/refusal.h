#pragma once

#include "lanecast/error.h"

namespace lanecast::fuzz {

/// Bad input may be refused. Any other exception, an internal error among them, ends the process as a finding.
template <typename Work>
int allow_refusal(const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Internal) throw;
  }
  return 0;
}

}  // namespace lanecast::fuzz
