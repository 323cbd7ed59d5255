#pragma once

#include <gmock/gmock.h>

#include <string>

#include "lanecast/error.h"

namespace lanecast {

/// The message of the error of this kind that `action` throws.
template <typename Action>
std::string error_of(ErrorKind kind, Action action) {
  try {
    action();
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), kind) << error.what();
    return error.what();
  }
  return "no error";
}

template <typename... Parts>
auto has_all(const Parts&... parts) {
  return testing::AllOf(testing::HasSubstr(parts)...);
}

}  // namespace lanecast
