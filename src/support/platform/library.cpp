#include "support/platform/library.h"

#include <dlfcn.h>

namespace lanecast {

SharedLibrary::SharedLibrary(const char* file)
    : handle_(dlopen(file, RTLD_NOW | RTLD_LOCAL)), failure_(handle_ ? "" : dlerror()) {}

void* SharedLibrary::find(const char* symbol) const { return dlsym(handle_, symbol); }

void* SharedLibrary::find_as_linked(const char* symbol) const {
  void* preloaded = dlsym(RTLD_DEFAULT, symbol);
  return preloaded ? preloaded : find(symbol);
}

}  // namespace lanecast
