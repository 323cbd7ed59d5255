#pragma once

#include <array>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "ir/text/syntax.h"

namespace lanecast::ir::text {

std::string comma_list(const std::vector<std::string>& items);

/// Spells the expressions of one kernel. What is long or shared is spelt once, as an abbreviation, so the text grows
/// with the count of nodes and never nests deeply.
class ExprPrinter {
 public:
  ExprPrinter(const Block& body, const std::array<int, 3>& workgroup, const GroupCounts& groups);

  /// The names of variables and buffers. One that is not here goes by its hint.
  std::unordered_map<const void*, std::string> names;
  /// Definitions of abbreviations, which the caller puts before the text that uses them.
  std::vector<std::string> definitions;

  /// A constant of the type that the reader expects here is a bare literal.
  std::string text(Expr expr, Type expected);
  std::string text(Expr expr);
  std::string access(const Access& access, int lanes);
  /// As `ExprParser::peers` reads them.
  std::vector<std::string> peers(std::span<const Expr> exprs);

  template <typename Named>
  const std::string& name(const Named* named) const {
    const auto found = names.find(named);
    return found == names.end() ? named->name : found->second;
  }

 private:
  struct Spelling {
    std::string text;
    int precedence = kPrimary;

    std::string at_least(int tightness) const { return precedence < tightness ? "(" + text + ")" : text; }
  };

  const Spelling& spelling(Expr expr);
  Spelling spell(Expr node);
  Spelling spell_operation(Expr node);
  std::vector<Spelling> spell_peers(std::span<const Expr> exprs, int lanes);
  std::string spell_id(Expr node) const;

  std::array<int, 3> workgroup_;
  GroupCounts groups_;
  std::unordered_map<Expr, int> uses_;
  std::unordered_map<Expr, Spelling> spellings_;
  int abbreviations_ = 0;
};

}  // namespace lanecast::ir::text
