#pragma once

// The characters of source text, the same for the language and for kernel IR.

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "support/source.h"

namespace lanecast {

/// Turns a file's bytes (UTF-8, or UTF-16 with a byte order mark) into UTF-8 with no mark, and indexes it.
/// Refuses more than 16 MiB.
void decode(Source& source);

struct Character {
  std::int32_t code = 0;
  std::size_t length = 0;  ///< In bytes; 0 at the end of the text, or where it is not UTF-8.
};

Character first_character(std::string_view text);

/// The bytes of white space of any kind, and of `#` comments, that start `text`.
std::size_t blank_length(std::string_view text);

/// The bytes of the name that starts `text`: letters of any script, `_`, and after the first also digits and accents.
std::size_t name_length(std::string_view text);

/// A name in Unicode's composed form, so that it matches however an editor saves its accents.
std::string composed(std::string_view name);

}  // namespace lanecast
