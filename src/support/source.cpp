#include "support/source.h"

#include <algorithm>

#include "support/characters.h"
#include "support/fail.h"

namespace lanecast {
namespace {

constexpr std::size_t kMilestoneSpacing = 256;
/// How many bytes of a long line are shown on each side of the caret.
constexpr std::size_t kContext = 100;

bool is_continuation(char byte) { return (byte & 0xC0) == 0x80; }
bool is_line_end(char byte) { return byte == '\n' || byte == '\r'; }

Source::Position advance(Source::Position position, std::string_view text, std::size_t from, std::size_t to) {
  for (std::size_t i = from; i < to; ++i) {
    if (is_line_end(text[i]) && text.substr(i, 2) != "\r\n") {
      position = {position.line + 1, 1};
    } else if (!is_continuation(text[i])) {
      ++position.column;
    }
  }
  return position;
}

/// The length of the printable UTF-8 character that starts `text`, or 0.
std::size_t printable_length(std::string_view text) {
  const auto [code, length] = first_character(text);
  const bool is_control = code < ' ' || (code >= 0x7F && code < 0xA0);
  return is_control && code != '\t' ? 0 : length;
}

/// The line around `offset`, and a second line with a caret under it.
std::string excerpt(std::string_view text, std::size_t offset) {
  std::size_t begin = offset;
  while (begin > 0 && offset - begin < kContext && !is_line_end(text[begin - 1])) --begin;
  while (begin < offset && is_continuation(text[begin])) ++begin;
  std::string line = begin > 0 && !is_line_end(text[begin - 1]) ? "..." : "";
  std::string caret(line.size(), ' ');
  for (std::size_t i = begin; i < text.size() && !is_line_end(text[i]);) {
    if (i > offset + kContext) {
      line += "...";
      break;
    }
    if (i < offset) caret += text[i] == '\t' ? '\t' : ' ';
    const std::size_t length = printable_length(text.substr(i));
    line += length == 0 ? "?" : text.substr(i, length);
    i += std::max<std::size_t>(length, 1);
  }
  return line + "\n" + caret + "^";
}

}  // namespace

void Source::index() {
  milestones = {Position{}};
  for (std::size_t end = kMilestoneSpacing; end <= text.size(); end += kMilestoneSpacing) {
    milestones.push_back(advance(milestones.back(), text, end - kMilestoneSpacing, end));
  }
}

Source::Position Source::position_of(Location where) const {
  const std::size_t offset = std::min<std::size_t>(where.offset, text.size());
  const std::size_t milestone = offset / kMilestoneSpacing;
  return milestone < milestones.size() ? advance(milestones[milestone], text, milestone * kMilestoneSpacing, offset)
                                       : advance({}, text, 0, offset);
}

std::string Source::describe(Location where, std::string_view message) const {
  if (where.offset == Location::kNowhere) return fmt::format("{}: error: {}", name, message);
  const std::size_t offset = std::min<std::size_t>(where.offset, text.size());
  const Position position = position_of(where);
  return fmt::format("{}:{}:{}: error: {}\n{}", name, position.line, position.column, message, excerpt(text, offset));
}

void Source::reject(Location where, std::string_view message) const {
  throw Error(ErrorKind::Program, describe(where, message));
}

}  // namespace lanecast
