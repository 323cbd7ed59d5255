#pragma once

#include <string>

namespace lanecast {

/// A shared library that is opened at run time, and never closed, since drivers keep threads and exit handlers.
class SharedLibrary {
 public:
  explicit SharedLibrary(const char* file);

  /// Why it could not be opened, or empty.
  const std::string& failure() const { return failure_; }
  /// Null if there is none.
  void* find(const char* symbol) const;
  /// What the process already has comes first, as if it were linked to the library.
  void* find_as_linked(const char* symbol) const;

 private:
  void* handle_;
  std::string failure_;
};

}  // namespace lanecast
