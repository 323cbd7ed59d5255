#pragma once

#include <string>

#include "common/errors.h"
#include "ir/text.h"

namespace lanecast::ir::testing {

inline Module parse_text(const std::string& text) { return parse({"k.lcir", text}); }

/// One kernel with parameters of many kinds, whose body starts on line 2.
inline std::string in_kernel(const std::string& body) {
  return "lcir 1 kernel k(x: f32[N], n: i32[64], s: u32) -> (y: f32[N], z: i32[64]) workgroup(8) groups(2) {\n" + body +
         "\n}";
}

/// A text, the line and column of its fault, and words of the message.
struct Refusal {
  std::string text;
  std::string place;
  std::string words;
};

}  // namespace lanecast::ir::testing
