#pragma once

// How the verifier and the interpreter say what is wrong with a module.

#include <fmt/format.h>

#include <string_view>

#include "ir/module.h"
#include "support/fail.h"

template <>
struct fmt::formatter<lanecast::ir::Type> {
  static constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
  static auto format(lanecast::ir::Type type, fmt::format_context& context) {
    return fmt::format_to(context.out(), "{}", to_string(type));
  }
};

template <>
struct fmt::formatter<lanecast::ir::Facts> {
  static constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
  static auto format(const lanecast::ir::Facts& facts, fmt::format_context& context) {
    const auto out = fmt::format_to(context.out(), "in [{}, {}]", facts.low, facts.high);
    if (facts.low == facts.high || facts.zero_bits == 0) return out;
    return fmt::format_to(out, " align {}", lanecast::WideInt{1} << facts.zero_bits);
  }
};

namespace lanecast::ir {

inline bool keeps(const Facts& facts, WideInt value) {
  return facts.low <= value && value <= facts.high && (value & ((WideInt{1} << facts.zero_bits) - 1)) == 0;
}

/// Throws `message` as an `ErrorKind::Program`: at `where` in the module's source, or else naming `subject`.
[[noreturn]] void complain(const Module& module, Location where, std::string_view subject, std::string_view message);

/// States a rule, to be placed by the caller that catches it.
template <typename... Args>
void demand(bool holds, fmt::format_string<Args...> format, Args&&... args) {
  if (!holds) throw Error(ErrorKind::Program, fmt::vformat(format, fmt::make_format_args(args...)));
}

/// Runs `work`, and gives the rule that it breaks a place.
template <typename Work>
void placed(const Module& module, Location where, std::string_view subject, const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Program) throw;
    complain(module, where, subject, error.what());
  }
}

}  // namespace lanecast::ir
