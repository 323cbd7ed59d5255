#pragma once

#include <stdexcept>
#include <string>

#include "lanecast/export.h"

namespace lanecast {

enum class ErrorKind {
  Program,   ///< The source or IR is wrong, or needs something that the target lacks.
  Data,      ///< Shapes disagree, a file is damaged, a read is out of range, a tensor is too big.
  Usage,     ///< The call is wrong: a missing argument, an unknown name, a malformed selector.
  Device,    ///< There is no such device, or it failed.
  Internal,  ///< A bug in Lanecast.
};

/// The one exception that Lanecast throws, `std::bad_alloc` apart.
class LANECAST_API Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  ErrorKind kind() const noexcept { return kind_; }

 private:
  ErrorKind kind_;
};

}  // namespace lanecast
