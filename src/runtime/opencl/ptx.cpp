#include "runtime/opencl/ptx.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>
#include <vector>

#include "runtime/backend.h"

namespace lanecast::runtime::opencl {
namespace {

using Words = std::vector<std::string_view>;

Words words_between(std::string_view separators, std::string_view text) {
  Words words;
  for (std::size_t start = 0; (start = text.find_first_not_of(separators, start)) != std::string_view::npos;) {
    start += words.emplace_back(text.substr(start, text.find_first_of(separators, start) - start)).size();
  }
  return words;
}

/// The opcode, the result, and the operands.
Words parts_of(std::string_view instruction) { return words_between(" \t,;", instruction); }

/// The registers that a bitwise operation reads, or one that the assembler may see through.
std::unordered_set<std::string_view> read_as_bits(const Words& lines) {
  constexpr std::string_view kOpcodes[] = {"and.", "or.", "xor.", "mov.", "cvt.", "shl.", "shr."};
  std::unordered_set<std::string_view> registers;
  for (const std::string_view line : lines) {
    const Words parts = parts_of(line);
    if (parts.size() > 2 && std::ranges::any_of(kOpcodes, [&](auto opcode) { return parts[0].starts_with(opcode); }))
      registers.insert(parts.begin() + 2, parts.end());
  }
  return registers;
}

}  // namespace

std::string retarget_ptx(std::string ptx) {
  constexpr std::string_view kTarget = "\n.target sm_90";
  const std::size_t found = ptx.find(kTarget);
  if (found == std::string::npos) throw DriverError("the program's binary is not PTX for sm_90");
  if (ptx[found + kTarget.size()] != 'a') ptx.insert(found + kTarget.size(), "a");

  constexpr std::string_view kMarker = "//sm_90a ";
  std::string result;
  std::size_t start = 0;
  for (std::size_t marker = ptx.find(kMarker); marker != std::string::npos; marker = ptx.find(kMarker, start)) {
    result.append(ptx, start, marker - start);
    start = marker + kMarker.size();
  }
  return result.append(ptx, start);
}

std::string mend_complements(std::string_view ptx) {
  constexpr std::string_view kNot = "not.b";
  const auto has = [&](std::string_view text) { return ptx.find(text) != std::string_view::npos; };
  if (!has(kNot) || !(has("setp.eq.") || has("setp.ne."))) return std::string(ptx);

  const Words lines = words_between("\n", ptx);
  const std::unordered_set<std::string_view> at_risk = read_as_bits(lines);
  std::string mended;
  const char* copied = ptx.data();
  for (const std::string_view line : lines) {
    const Words parts = parts_of(line);
    if (parts.size() != 3 || !parts[0].starts_with(kNot) || !at_risk.contains(parts[1])) continue;
    mended.append(copied, line.data());
    mended += fmt::format("\tsub.s{} {}, -1, {};", parts[0].substr(kNot.size()), parts[1], parts[2]);
    copied = line.data() + line.size();
  }
  return mended.append(copied, ptx.data() + ptx.size());
}

}  // namespace lanecast::runtime::opencl
