#include "driver/compiler/code_cache.h"

#include <string>

#include "driver/compiler/tuning_store.h"
#include "runtime/log.h"
#include "runtime/store/archive.h"
#include "runtime/store/store.h"
#include "support/fail.h"

namespace lanecast::driver {
namespace {

struct CachedCode {
  Executable executable;
};

void fields(runtime::Archive& archive, CachedCode& code) {
  archive(code.executable);
  for (Variant& variant : code.executable.plan.variants) {
    for (Launch& launch : variant.launches) archive(launch.name);
  }
}

}  // namespace

Executable cached_code(const CodeKey& key, const std::function<Executable()>& compile) {
  runtime::DeviceRecord record = key.device.record();
  record.target = key.device.target();
  const std::string name = runtime::digest({"code", compiler_identity(), record.fingerprint(), key.source_digest,
                                            key.kernel, runtime::encode(key.bindings),
                                            key.schedule.plain ? "plain" : encode_knobs(key.schedule.choices)});

  const auto store = runtime::Store::kernel_cache();
  if (const std::optional<std::string> stored = store->get(name)) {
    runtime::log(LogLevel::Debug, fmt::format("kernel '{}' comes from the cache", key.kernel));
    return runtime::decode<CachedCode>(*stored).executable;
  }
  runtime::log(LogLevel::Debug, fmt::format("compiling kernel '{}' for {}", key.kernel, record.label()));
  Executable executable = compile();
  store->put(name, runtime::encode(CachedCode{executable}));
  return executable;
}

}  // namespace lanecast::driver
