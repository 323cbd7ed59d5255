#include <fmt/core.h>
#include <zip.h>

#include <algorithm>
#include <memory>

#include "lanecast/error.h"
#include "lanecast/kernel.h"
#include "npy/npy.h"

namespace lanecast::npy {
namespace {

[[noreturn]] void cannot_unzip(const std::string& name, std::string_view why) {
  throw Error(ErrorKind::Data, fmt::format("cannot read {}: {}", name, why));
}

std::shared_ptr<zip_t> open_zip(const std::string& path) {
  int code = 0;
  if (zip_t* archive = zip_open(path.c_str(), ZIP_RDONLY, &code)) return {archive, zip_discard};
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  const std::string why = code == ZIP_ER_NOZIP ? "it is cut short, or is not an .npz file" : zip_error_strerror(&error);
  zip_error_fini(&error);
  cannot_unzip(path, why);
}

Reader open_entry(const std::shared_ptr<zip_t>& archive, const zip_stat_t& entry, const std::string& name) {
  zip_file_t* opened = zip_fopen_index(archive.get(), entry.index, 0);
  if (opened == nullptr) cannot_unzip(name, zip_strerror(archive.get()));
  const std::shared_ptr<zip_file_t> file(opened, [archive](zip_file_t* handle) { zip_fclose(handle); });
  const auto read = [file, name](std::span<std::byte> to) {
    // zlib counts in 32 bits.
    constexpr std::size_t kMostAtOnce = 1 << 30;
    std::size_t done = 0;
    while (done < to.size()) {
      const zip_int64_t count = zip_fread(file.get(), &to[done], std::min(to.size() - done, kMostAtOnce));
      if (count < 0) cannot_unzip(name, zip_file_strerror(file.get()));
      if (count == 0) break;
      done += static_cast<std::size_t>(count);
    }
    return done;
  };
  return {{read, entry.size}, name};
}

}  // namespace

std::map<std::string, std::function<Reader()>> open_archive(const std::string& path) {
  constexpr std::string_view kEnding = ".npy";
  const std::shared_ptr<zip_t> archive = open_zip(path);
  std::map<std::string, std::function<Reader()>> arrays;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    zip_stat_t entry;
    if (zip_stat_index(archive.get(), static_cast<zip_uint64_t>(i), 0, &entry) != 0) {
      cannot_unzip(path, zip_strerror(archive.get()));
    }
    std::string_view key = entry.name;
    if (key.ends_with(kEnding)) key.remove_suffix(kEnding.size());
    const std::string canonical = canonical_name(key);
    if (arrays.contains(canonical)) cannot_unzip(path, fmt::format("it holds two arrays called '{}'", canonical));
    arrays[canonical] = [archive, entry, name = fmt::format("{} in {}", entry.name, path)] {
      return open_entry(archive, entry, name);
    };
  }
  return arrays;
}

}  // namespace lanecast::npy
