#include "ir/text/print_expr.h"

#include <algorithm>
#include <utility>

#include "ir/build.h"
#include "ir/text.h"
#include "ir/text/literals.h"

namespace lanecast::ir {
namespace text {
namespace {

constexpr std::size_t kLongestRepeated = 24;
constexpr std::size_t kLongestInline = 90;

/// The type that a bare literal has when nothing says otherwise.
Type default_type(Expr constant, int lanes) {
  const ScalarType scalar = constant->type.scalar;
  // Raw bits are written as an integer.
  if (is_float(scalar) && !print_bits(scalar, constant->bits).starts_with("bits")) return {ScalarType::F32, lanes};
  return {scalar == ScalarType::Bool ? scalar : ScalarType::I32, lanes};
}

bool is_constant(Expr expr) { return expr->op == Op::Constant; }
bool is_spread(Expr expr) { return expr->op == Op::Broadcast && expr->type.lanes > 1; }

std::string lanes_suffix(int lanes) { return lanes == 1 ? "" : fmt::format(" +: {}", lanes); }

}  // namespace

std::string comma_list(const std::vector<std::string>& items) {
  std::string list;
  for (const std::string& item : items) list += (&item == items.data() ? "" : ", ") + item;
  return list;
}

ExprPrinter::ExprPrinter(const Block& body, const std::array<int, 3>& workgroup, const GroupCounts& groups)
    : workgroup_(workgroup), groups_(groups) {
  for_each_stmt(body, [&](const Stmt& stmt) {
    for (Expr root : expressions_of(stmt))
      walk_nodes(
          root, [&](Expr node) { return ++uses_[node] == 1; }, [](Expr) {});
  });
}

std::string ExprPrinter::text(Expr expr, Type expected) {
  return is_constant(expr) && expr->type == expected ? print_bits(expected.scalar, expr->bits) : spelling(expr).text;
}

std::string ExprPrinter::text(Expr expr) { return text(expr, is_constant(expr) ? default_type(expr, 1) : Type{}); }

std::string ExprPrinter::access(const Access& access, int lanes) {
  std::string inside = text(access.index);
  if (access.index->type.lanes == 1) inside += lanes_suffix(lanes);
  const Expr predicate = access.predicate;
  if (predicate && (!is_true(predicate) || predicate->type != Type{ScalarType::Bool}))
    inside += " if " + text(predicate);
  return fmt::format("{}[{}]", name(access.buffer), inside);
}

std::vector<std::string> ExprPrinter::peers(std::span<const Expr> exprs) {
  std::vector<std::string> texts;
  for (Spelling& peer : spell_peers(exprs, 1)) texts.push_back(std::move(peer.text));
  return texts;
}

const ExprPrinter::Spelling& ExprPrinter::spelling(Expr expr) {
  const auto is_new = [&](Expr node) { return !spellings_.contains(node); };
  const auto settle = [&](Expr node) {
    Spelling spelt = spell(node);
    if (!node->operands.empty() && spelt.text.size() > (uses_[node] > 1 ? kLongestRepeated : kLongestInline)) {
      const std::string abbreviation = fmt::format("${}", ++abbreviations_);
      definitions.push_back(abbreviation + " = " + spelt.text);
      spelt = {abbreviation};
    }
    spellings_.emplace(node, std::move(spelt));
  };
  if (is_new(expr)) walk_nodes(expr, is_new, settle);
  return spellings_.at(expr);
}

std::vector<ExprPrinter::Spelling> ExprPrinter::spell_peers(std::span<const Expr> exprs, int lanes) {
  // One of them is spelt in full, for the others to take their type from, unless the defaults say it all.
  auto anchor = std::find_if(exprs.begin(), exprs.end(), [](Expr e) { return !is_constant(e) && !is_spread(e); });
  const bool are_defaults = std::all_of(exprs.begin(), exprs.end(), [&](Expr e) {
    return is_constant(e) && e->type == default_type(e, lanes) && e->type == exprs[0]->type;
  });
  if (anchor == exprs.end()) anchor = exprs.begin();
  std::vector<Spelling> spellings;
  for (auto peer = exprs.begin(); peer != exprs.end(); ++peer) {
    const bool follows = peer != anchor || are_defaults;
    if (follows && is_constant(*peer) && (*peer)->type == (*anchor)->type) {
      spellings.push_back({text(*peer, (*peer)->type), kUnary});
    } else if (follows && is_spread(*peer) && !spelling(*peer).text.starts_with('$')) {
      spellings.push_back(spelling((*peer)->operands[0]));
    } else {
      spellings.push_back(spelling(*peer));
    }
  }
  return spellings;
}

std::string ExprPrinter::spell_id(Expr node) const {
  const bool is_local = node->op == Op::LocalId;
  const std::int64_t usual = is_local ? workgroup_[node->bits] : groups_[node->bits];
  const std::string id = fmt::format("{}.{}", name_of(node->op), kAxisNames[node->bits]);
  return node->count == usual ? id : fmt::format("{}({})", id, node->count);
}

ExprPrinter::Spelling ExprPrinter::spell(Expr node) {
  const std::vector<Expr>& operands = node->operands;
  const std::string type = to_string(node->type);
  switch (node->op) {
    case Op::Constant: return {fmt::format("{}({})", type, print_bits(node->type.scalar, node->bits))};
    case Op::Variable: return {name(node->variable)};
    case Op::LocalId:
    case Op::GroupId: return {spell_id(node)};
    case Op::Load: return {access({node->buffer, operands[0], operands[1]}, node->type.lanes)};
    case Op::Broadcast:
      if (node->type.lanes == 1) return {fmt::format("broadcast({}, 1)", text(operands[0]))};
      [[fallthrough]];
    case Op::Cast: return {fmt::format("{}({})", type, spelling(operands[0]).text)};
    case Op::Ramp: return {fmt::format("ramp({}, {})", comma_list(peers(operands)), node->type.lanes)};
    case Op::Concat: {
      if (operands.size() == 1) return {fmt::format("concat({})", text(operands[0]))};
      std::vector<std::string> parts;
      parts.reserve(operands.size());
      for (Expr part : operands) parts.push_back(text(part, node->type.with_lanes(1)));
      return {fmt::format("{}({})", type, comma_list(parts))};
    }
    case Op::Slice:
      return {fmt::format("{}[{}{}]", spelling(operands[0]).at_least(kPrimary), node->bits,
                          lanes_suffix(node->type.lanes))};
    case Op::Bitcast:
    case Op::NativeFloatToInt: return {fmt::format("{}({}, {})", name_of(node->op), type, text(operands[0]))};
    default: return spell_operation(node);
  }
}

ExprPrinter::Spelling ExprPrinter::spell_operation(Expr node) {
  const std::span<const Expr> operands = node->operands;
  for (const Prefix& prefix : kPrefixOperators) {
    if (prefix.op == node->op) return {std::string(prefix.text) + spelling(operands[0]).at_least(kUnary), kUnary};
  }
  const std::size_t first = first_peer(node->op);
  std::vector<Spelling> parts = spell_peers(operands.subspan(first), first == 1 ? operands[0]->type.lanes : 1);
  const bool swaps =
      (node->op == Op::Less || node->op == Op::LessEqual) && is_constant(operands[0]) && !is_constant(operands[1]);
  for (const Infix& infix : kInfixOperators) {
    if (infix.op != node->op || infix.swaps != swaps) continue;
    if (swaps) std::swap(parts[0], parts[1]);
    const int tighter = infix.precedence + 1;
    const std::string left = parts[0].at_least(infix.precedence == kComparison ? tighter : infix.precedence);
    return {fmt::format("{} {} {}", left, infix.text, parts[1].at_least(tighter)), infix.precedence};
  }
  std::vector<std::string> arguments;
  if (first == 1) arguments.push_back(text(operands[0]));
  for (Spelling& part : parts) arguments.push_back(std::move(part.text));
  return {fmt::format("{}({})", name_of(node->op), comma_list(arguments))};
}

}  // namespace text

std::string print(Expr expr) {
  text::ExprPrinter printer({{Check{expr}}}, {}, {});
  const std::string last = printer.text(expr);
  std::string lines;
  for (const std::string& definition : printer.definitions) lines += definition + "\n";
  return lines + last;
}

}  // namespace lanecast::ir
