#include "codegen_opencl/names.h"

#include <fmt/core.h>

#include <algorithm>

#include "ir/outline.h"

namespace lanecast::codegen_opencl {
namespace {

/// Keywords, lower-case macros, and the functions that generated code calls. Other built-ins may be hidden.
constexpr std::string_view kReservedWords =
    " abs asm auto barrier bitselect break case ceil clz complex const constant continue default defined do else enum "
    "extern"
    " false floor fabs fma fmax fmin for generic global goto if imaginary inline isinf isnan kernel kernel_exec linux"
    " local mad main max min pipe popcount printf private read_only read_write register restrict return rint select "
    "signed"
    " sizeof sqrt static struct switch true trunc typedef typeof uniform union unix unsigned vec_step void volatile"
    " while write_only i386 ";

/// These are reserved with any lanes too: "int4", "float4x4".
constexpr std::string_view kTypeWords =
    " bool char double float half int long quad short uchar uint ulong ulonglong ushort ";

constexpr std::string_view kReservedPrefixes[] = {"_",   "as_",  "atom_", "atomic_", "cl_",     "cles_", "convert_",
                                                  "CL_", "CLK_", "get_",  "lc_",     "native_", "vload", "vstore"};

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_lower(char c) { return c >= 'a' && c <= 'z'; }

bool is_among(std::string_view words, std::string_view word) {
  return words.find(fmt::format(" {} ", word)) != std::string_view::npos;
}

bool is_reserved(std::string_view name) {
  // Drivers define macros of their own, in capitals.
  if (name.size() > 2 && std::none_of(name.begin(), name.end(), is_lower)) return true;
  const std::string_view stem = name.substr(0, name.find_first_of("0123456789"));
  return is_among(kReservedWords, name) || is_among(kTypeWords, stem) || name.ends_with("_t");
}

}  // namespace

std::string Names::fresh(std::string_view hint) {
  std::string base = ir::ascii_name(hint);
  const auto starts_base = [&](std::string_view prefix) { return (base + "_").starts_with(prefix); };
  if (base.empty() || is_digit(base.front()) || std::ranges::any_of(kReservedPrefixes, starts_base)) {
    base.insert(0, "v_");
  }
  if (is_reserved(base)) base += "_v";

  std::string name = base;
  while (!last_suffix_.emplace(name, 0).second) name = fmt::format("{}_{}", base, ++last_suffix_[base]);
  return name;
}

}  // namespace lanecast::codegen_opencl
