#include "driver/compiler/code_cache.h"

#include <link.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <string>

#include "driver/compiler/tuning_store.h"
#include "runtime/log.h"
#include "runtime/store/archive.h"
#include "runtime/store/store.h"
#include "support/fail.h"
#include "support/scalar.h"

namespace lanecast::driver {
namespace {

std::string_view find_build_id(std::string_view notes, std::int64_t alignment) {
  ElfW(Nhdr) note{};
  while (notes.size() >= sizeof note) {
    std::memcpy(&note, notes.data(), sizeof note);
    const auto start = static_cast<std::size_t>(round_up(std::int64_t{sizeof note} + note.n_namesz, alignment));
    if (note.n_type == NT_GNU_BUILD_ID) return notes.substr(start, note.n_descsz);
    notes.remove_prefix(std::min(notes.size(), start + static_cast<std::size_t>(round_up(note.n_descsz, alignment))));
  }
  return {};
}

int read_own_build_id(dl_phdr_info* object, std::size_t /*size*/, void* result) {
  const std::span segments(object->dlpi_phdr, object->dlpi_phnum);
  const auto here = reinterpret_cast<ElfW(Addr)>(&read_own_build_id) - object->dlpi_addr;
  const auto holds_this_code = [here](const ElfW(Phdr) & segment) {
    return segment.p_type == PT_LOAD && here - segment.p_vaddr < segment.p_memsz;
  };
  if (std::none_of(segments.begin(), segments.end(), holds_this_code)) return 0;
  auto& id = *static_cast<std::string_view*>(result);
  for (const ElfW(Phdr) & segment : segments) {
    if (segment.p_type != PT_NOTE || !id.empty()) continue;
    const std::string_view notes(reinterpret_cast<const char*>(object->dlpi_addr + segment.p_vaddr), segment.p_memsz);
    id = find_build_id(notes, segment.p_align == 8 ? 8 : 4);
  }
  return 1;
}

/// The linker's hash of the program or library that holds the compiler. Unlike a version, it misses no change.
std::string_view compiler_identity() {
  std::string_view id;
  dl_iterate_phdr(read_own_build_id, &id);
  return id;
}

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
  const std::string_view compiler = compiler_identity();
  if (compiler.empty()) return compile();
  runtime::DeviceRecord record = key.device.record();
  record.target = key.device.target();
  const std::string name = runtime::digest({"code", compiler, record.fingerprint(), key.source_digest, key.kernel,
                                            runtime::encode(key.bindings),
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
