// Parses and checks a source, and elaborates its last kernel with static sizes.

#include "frontend/frontend.h"
#include "refusal.h"
#include "support/platform/deep_stack.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace lanecast;
  const auto read = [&] {
    const frontend::ParsedFile file = frontend::parse({"fuzz.lc", std::string(data, size)});
    frontend::check(file);
    const int kernel = frontend::find_kernel(file, "");
    const Declaration& declaration = file.kernels->back();
    Binder binder(declaration);
    for (int i = 0; i < std::ssize(declaration.type_variables); ++i)
      binder.bind_type(i, static_cast<ScalarType>(size % 13));
    for (int i = 0; i < std::ssize(declaration.sizes); ++i)
      binder.bind_size(i, static_cast<std::int64_t>((size >> i % 8) % 5));
    frontend::elaborate(file, kernel, binder.finish());
  };
  return fuzz::allow_refusal([&] { run_on_deep_stack(read); });
}
