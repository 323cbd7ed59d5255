#include "support/characters.h"

#include <iconv.h>
#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <new>
#include <utility>

namespace lanecast {
namespace {

constexpr std::size_t kMaxSourceBytes = std::size_t{16} << 20;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::int32_t kDosEndOfFile = 0x1A;

bool is_blank(std::int32_t code) {
  if (code < 0x80) return code == ' ' || (code >= '\t' && code <= '\r') || code == kDosEndOfFile;
  const auto category = utf8proc_category(code);
  return category == UTF8PROC_CATEGORY_CF || (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

bool starts_name(std::int32_t code) {
  const auto category = utf8proc_category(code);
  return code == '_' || category == UTF8PROC_CATEGORY_NL ||
         (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO);
}

bool continues_name(std::int32_t code) {
  const auto category = utf8proc_category(code);
  const bool is_joiner = code == 0x200C || code == 0x200D;
  return starts_name(code) || is_joiner || (category >= UTF8PROC_CATEGORY_MN && category <= UTF8PROC_CATEGORY_ND);
}

void convert_from_utf16(Source& source) {
  std::string converted(source.text.size() * 2, '\0');
  char* from = source.text.data();
  char* to = converted.data();
  std::size_t unread = source.text.size();
  std::size_t room = converted.size();
  if (iconv_t converter = iconv_open("UTF-8", "UTF-16"); reinterpret_cast<std::intptr_t>(converter) != -1) {
    iconv(converter, &from, &unread, &to, &room);
    iconv_close(converter);
  }
  if (unread != 0) source.reject({}, "the file starts as UTF-16 but cannot be read as that; save it as UTF-8");
  converted.resize(converted.size() - room);
  source.text = std::move(converted);
}

}  // namespace

void decode(Source& source) {
  if (source.text.size() > kMaxSourceBytes) source.reject({}, "the source is past the limit of 16 MiB");
  if (source.text.starts_with("\xFF\xFE") || source.text.starts_with("\xFE\xFF")) convert_from_utf16(source);
  if (source.text.starts_with(kByteOrderMark)) source.text.erase(0, kByteOrderMark.size());
  if (source.text.substr(0, 2).find('\0') != std::string::npos) {
    source.reject({}, "this is binary data, or UTF-16 with no byte order mark; save the file as UTF-8");
  }
  source.index();
}

Character first_character(std::string_view text) {
  std::int32_t code = 0;
  const auto length = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code);
  return length <= 0 ? Character{} : Character{code, static_cast<std::size_t>(length)};
}

std::size_t blank_length(std::string_view text) {
  for (std::size_t length = 0;;) {
    const Character next = first_character(text.substr(length));
    if (next.code == '#') {
      // A comment's bytes are not decoded, so one in a legacy code page does no harm.
      length = std::min(text.find_first_of("\r\n", length), text.size());
    } else if (is_blank(next.code)) {
      length += next.length;
    } else {
      return length;
    }
  }
}

std::size_t name_length(std::string_view text) {
  if (!starts_name(first_character(text).code)) return 0;
  for (std::size_t length = 0;;) {
    const Character next = first_character(text.substr(length));
    if (!continues_name(next.code)) return length;
    length += next.length;
  }
}

std::string composed(std::string_view name) {
  std::string text(name);
  if (std::all_of(name.begin(), name.end(), [](unsigned char byte) { return byte < 0x80; })) return text;
  utf8proc_uint8_t* bytes = nullptr;
  const auto length = utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(name.data()), std::ssize(name), &bytes,
                                   static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE));
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> result(bytes, std::free);
  if (length == UTF8PROC_ERROR_NOMEM) throw std::bad_alloc();
  return length < 0 ? text : std::string(reinterpret_cast<const char*>(bytes), static_cast<std::size_t>(length));
}

}  // namespace lanecast
