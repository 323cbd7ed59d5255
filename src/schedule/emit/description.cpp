#include "schedule/emit/description.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace lanecast::schedule {
namespace {

constexpr std::size_t kMostStatementsShown = 16;
constexpr std::size_t kLongestStatement = 200;

/// Line ends do not end statements, so one is taken to go on while a bracket is open or its next line is further in.
std::string statement_at(std::string_view text, std::size_t start) {
  const std::size_t line = text.rfind('\n', start) + 1;
  const std::size_t indent = text.find_first_not_of(" \t", line) - line;
  std::string statement;
  int depth = 0;
  for (std::size_t at = start; at < text.size(); ++at) {
    if (text[at] == '#') at = std::min(text.find('\n', at), text.size() - 1);
    const char c = text[at];
    depth += (c == '(' || c == '[') - (c == ')' || c == ']');
    const bool ends_line = c == '\n' && depth == 0 && text.find_first_not_of(" \t", at + 1) - (at + 1) <= indent;
    if (ends_line || depth < 0 || c == ';' || c == '{' || c == '}') break;
    const bool continues_character = (static_cast<unsigned char>(c) & 0xC0) == 0x80;
    if (statement.size() >= kLongestStatement && !continues_character) return statement + "...";
    const bool is_blank = static_cast<unsigned char>(c) <= ' ';
    if (!is_blank || !statement.ends_with(' ')) statement += is_blank ? ' ' : c;
  }
  return statement;
}

}  // namespace

std::string describe_statements(const Graph& graph, const Group& group, const Source& source) {
  if (group.is_start) return fmt::format("The first values of {}.\n", graph.stages[group.root].name);
  std::set<const frontend::Tensor*> statements;  // Their addresses are in the program's order.
  for (const StageId id : group.computed) statements.insert(graph.stages[id].statement);
  statements.erase(nullptr);

  std::string description;
  std::set<std::string> shown;
  for (const frontend::Tensor* statement : statements) {
    if (shown.size() == kMostStatementsShown) return description + "... and more\n";
    const std::size_t start = statement->location.offset;
    std::string line = start < source.text.size() ? statement_at(source.text, start) : "";
    // What the compiler derives, such as a gradient, has no place, or that of what it comes from.
    if (!line.starts_with(statement->name)) line.insert(0, statement->name + (line.empty() ? "" : ", from "));
    if (shown.insert(line).second) description += line + "\n";
  }
  return description;
}

}  // namespace lanecast::schedule
