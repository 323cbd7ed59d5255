// Parses and verifies kernel IR. What is accepted must print as text that reads back the same.

#include "ir/text.h"
#include "ir/verify.h"
#include "refusal.h"
#include "support/fail.h"
#include "support/platform/deep_stack.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace lanecast;
  const auto read = [&] {
    const ir::Module module = ir::parse({"fuzz.lcir", std::string(data, size)});
    ir::verify(module);
    const std::string printed = ir::print(module);
    std::string again;
    try {
      again = ir::print(ir::parse({"printed.lcir", printed}));
    } catch (const Error& error) {
      again = error.what();
    }
    if (again != printed) bug("the text\n{}\nreads back as\n{}", printed, again);
  };
  return fuzz::allow_refusal([&] { run_on_deep_stack(read); });
}
