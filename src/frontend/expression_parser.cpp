#include "frontend/expression_parser.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "support/wording.h"

namespace lanecast::frontend {
namespace {

using syntax::Expr;
using syntax::ExprId;
using syntax::ExprKind;

constexpr int kMaxNesting = 1'000;
constexpr std::int64_t kMaxOperations = 1'000'000;
/// Bounds the work of inlining calls that hold no operation. The largest source has fewer terms.
constexpr std::int64_t kMaxTerms = 17'000'000;

constexpr int kComparisonLevel = 2;

struct BinaryOperator {
  std::string_view name;
  int level;
  Op op;
  ExprKind kind = ExprKind::Operation;
};

constexpr BinaryOperator kBinaryOperators[] = {
    // clang-format off
    {"+", 7, Op::Add}, {"-", 7, Op::Sub},
    {"*", 8, Op::Mul}, {"/", 8, Op::Div}, {"//", 8, Op::FloorDiv}, {"%", 8, Op::Mod},
    {"<<", 6, Op::ShiftLeft}, {">>", 6, Op::ShiftRight},
    {"&", 5, Op::BitAnd}, {"^", 4, Op::BitXor}, {"|", 3, Op::BitOr},
    {"==", 2, Op::Equal}, {"!=", 2, Op::NotEqual}, {"<", 2, Op::Less}, {"<=", 2, Op::LessEqual},
    {">", 2, Op::Less, ExprKind::Mirrored}, {">=", 2, Op::LessEqual, ExprKind::Mirrored},
    {"&&", 1, Op::And}, {"||", 0, Op::Or},
    // clang-format on
};

struct Builtin {
  std::string_view name;
  Op op;
  std::size_t arity = 1;
  ExprKind kind = ExprKind::Operation;
};

constexpr Builtin kBuiltins[] = {
    // clang-format off
    {"where", Op::Where, 3}, {"min", Op::Min, 2}, {"max", Op::Max, 2}, {"clamp", Op::Min, 3, ExprKind::Clamp},
    {"abs", Op::Abs}, {"sign", Op::Sign}, {"popcount", Op::Popcount}, {"clz", Op::Clz},
    {"round", Op::Round}, {"floor", Op::Floor}, {"ceil", Op::Ceil}, {"trunc", Op::Trunc},
    {"isnan", Op::IsNan}, {"isinf", Op::IsInf}, {"isfinite", Op::IsFinite},
    {"sqrt", Op::Sqrt}, {"rsqrt", Op::Rsqrt}, {"exp", Op::Exp}, {"exp2", Op::Exp2}, {"expm1", Op::Expm1},
    {"log", Op::Log}, {"log2", Op::Log2}, {"log1p", Op::Log1p},
    {"sin", Op::Sin}, {"cos", Op::Cos}, {"tan", Op::Tan}, {"asin", Op::Asin}, {"acos", Op::Acos}, {"atan", Op::Atan},
    {"atan2", Op::Atan2, 2}, {"tanh", Op::Tanh}, {"sigmoid", Op::Sigmoid}, {"erf", Op::Erf}, {"pow", Op::Pow, 2},
    {"random", Op::Constant, 2, ExprKind::Random},
    // clang-format on
};

/// In the order of `syntax::Reducer`.
constexpr std::string_view kReducers[] = {"sum", "prod",   "mean",   "max",     "min",    "argmax", "argmin", "any",
                                          "all", "cumsum", "cummax", "cumprod", "cummin", "sort",   "argsort"};

constexpr std::string_view kKeywords[] = {"kernel", "fn", "for", "require", "size", "true", "false", "inf", "nan"};
constexpr std::string_view kBitcastPrefix = "bitcast_";

/// What people bring from other languages.
struct Habit {
  std::string_view name;
  std::string_view mend;
};

constexpr Habit kTokenHabits[] = {
    {"**", "write a power as pow(a, b)"},
    {"//", "a comment starts with '#'"},
    {"/", "a comment starts with '#'"},
    {"and", "write '&&'"},
    {"or", "write '||'"},
    {"if", "write a choice as where(condition, a, b)"},
    {"[", "write all subscripts in one pair of brackets, as in x[i, j]"},
    {"lcir", "kernel IR is read from a file whose name ends in .lcir"},
};

/// These are good names, so the mistake shows only at the token that follows.
constexpr Habit kLeadingWordHabits[] = {
    {"not", "write 'not' as '!'"},
    {"in", "an index's extent is written i < N"},
    {"let", "a definition needs no 'let'"},
    {"return", "there is no 'return'; define each output by its name"},
};

constexpr Habit kFunctionHabits[] = {
    {"maximum", "max(a, b)"},
    {"minimum", "min(a, b)"},
    {"clip", "clamp(x, lo, hi)"},
    {"select", "where(c, a, b)"},
    {"relu", "max(x, 0)"},
    {"float", "f32(x)"},
    {"int", "i32(x)"},
    {"ln", "log(x)"},
    {"rand", "random(seed, i)"},
    {"sorted", "sort[i](x[i])"},
    {"not", "!(c)"},
};

/// `rest` follows a '['. Tells an entry such as `[a, b][c]` from a row.
bool is_subscripted_table(Lexer rest) {
  constexpr int kFarthest = 4096;
  for (int depth = 1, tokens = 0; depth > 0; ++tokens) {
    if (tokens == kFarthest) return false;
    const std::string_view text = rest.next().text;
    depth += text == "[" ? 1 : text == "]" ? -1 : 0;
  }
  return rest.next().text == "[";
}

template <typename Row, std::size_t N>
const Row* find_row(const Row (&table)[N], std::string_view name) {
  const Row* row = std::find_if(table, table + N, [&](const Row& candidate) { return candidate.name == name; });
  return row == table + N ? nullptr : row;
}

template <std::size_t N>
std::optional<int> find_word(const std::string_view (&words)[N], std::string_view name) {
  const auto position = static_cast<std::size_t>(std::find(words, words + N, name) - words);
  return position == N ? std::nullopt : std::optional(static_cast<int>(position));
}

bool is_reserved(std::string_view name) { return find_word(kKeywords, name) || parse_scalar_type(name); }

}  // namespace

ExpressionParser::ExpressionParser(syntax::File& file) : file_(file), lexer_(*file.source, language_dialect()) {
  advance();
}

ExpressionParser::Nested::Nested(ExpressionParser& parser) : parser_(parser) {
  if (++parser.depth_ > kMaxNesting) parser.reject(parser.token_.location, "nesting is past the limit of 1,000 deep");
}

void ExpressionParser::reject_token(std::string_view expected) const {
  if (token_.kind == TokenKind::End) reject(token_.location, fmt::format("expected {}, but the file ends", expected));
  const Habit* habit = find_row(kLeadingWordHabits, previous_text_);
  if (!habit) habit = find_row(kTokenHabits, token_.text);
  reject(token_.location, fmt::format("expected {}, but found '{}'{}{}", expected, token_.text, habit ? "; " : "",
                                      habit ? habit->mend : ""));
}

bool ExpressionParser::accept(std::string_view text) {
  if (!at(text)) return false;
  advance();
  return true;
}

void ExpressionParser::expect(std::string_view text) {
  if (!accept(text)) reject_token(fmt::format("'{}'", text));
}

syntax::NameId ExpressionParser::intern(std::string_view name) {
  const auto [place, added] = name_ids_.try_emplace(std::string(name), static_cast<syntax::NameId>(file_.names.size()));
  if (added) file_.names.emplace_back(name);
  return place->second;
}

syntax::Name ExpressionParser::parse_name(std::string_view expected) {
  if (token_.kind != TokenKind::Name) reject_token(expected);
  if (is_reserved(token_.text)) {
    reject(token_.location, fmt::format("expected {}, but '{}' is a reserved word", expected, token_.text));
  }
  const syntax::Name name{intern(token_.text), token_.location};
  spend({.terms = 1}, name.location);
  advance();
  return name;
}

syntax::Name ExpressionParser::accept_prime(syntax::Name name) {
  if (!at("'")) return name;
  const std::string text = text_of(name.id);
  if (std::ranges::count(states_, name.id) == 0) {
    reject(
        token_.location,
        fmt::format("{0}' is the next value of a loop's state, but '{0}' is {1}", text,
                    states_.empty() ? "in no loop; give this another name, and write a transpose as t[j, i] = x[i, j]"
                                    : fmt::format("no state; start it in the loop's brackets, as in ({} = 0)", text)));
  }
  advance();
  if (at("'")) reject(token_.location, "a state has only one next value; give this another name");
  return {intern(text + "'"), name.location};
}

std::optional<syntax::TypeName> ExpressionParser::find_type(std::string_view name) const {
  if (const auto fixed = parse_scalar_type(name)) return syntax::TypeName{.fixed = *fixed};
  const auto variable = type_variables_.find(std::string(name));
  if (variable == type_variables_.end()) return std::nullopt;
  return syntax::TypeName{.variable = variable->second};
}

void ExpressionParser::spend(syntax::Cost cost, Location where) {
  cost_.operations += in_table_ ? 0 : cost.operations;
  cost_.terms += cost.terms;
  if (cost_.operations > kMaxOperations || cost_.terms > kMaxTerms) {
    reject(where, fmt::format("'{}' is past the limit of a million (1,000,000) operations after inlining", defining_));
  }
}

ExprId ExpressionParser::add(Expr expr) {
  const bool is_call = expr.kind == ExprKind::FunctionCall || expr.kind == ExprKind::KernelCall;
  spend({.operations = expr.operands.empty() || is_call ? 0 : 1, .terms = 1}, expr.location);
  file_.exprs.push_back(std::move(expr));
  return static_cast<ExprId>(file_.exprs.size() - 1);
}

ExprId ExpressionParser::parse_expression_or_kernel_call() {
  kernel_call_place_ = token_.location;
  return parse_expression();
}

std::vector<ExprId> ExpressionParser::parse_list(std::string_view closer) {
  const Nested nested(*this);
  std::vector<ExprId> list;
  while (!accept(closer)) {
    if (!at(":")) list.push_back(parse_expression());
    if (at(":") && closer == "]")
      reject(token_.location, "there are no slices; name an index, as in t[i < N - 1] = x[i + 1]");
    if (at("=") && closer == ")")
      reject(token_.location,
             "expected ',' or ')', but found '='; arguments have no names, and a test for equality is '=='");
    if (!at(closer) && !accept(",")) reject_token(fmt::format("',' or '{}'", closer));
  }
  return list;
}

bool ExpressionParser::convert_to_index(ExprId id) {
  Expr& expr = file_.exprs[id];
  const bool has_extent = expr.kind == ExprKind::Operation && expr.op == Op::Less;
  const Expr& name = has_extent ? file_.exprs[expr.operands[0]] : expr;
  if (name.kind != ExprKind::Name) return false;
  Expr index{.kind = ExprKind::Index, .id = name.id, .location = name.location};
  if (has_extent) index.operands = {expr.operands[1]};
  expr = std::move(index);
  return true;
}

ExprId ExpressionParser::parse_binary(int loosest) {
  ExprId left = parse_unary();
  for (bool compared = false;;) {
    const BinaryOperator* binary = find_row(kBinaryOperators, token_.text);
    if (!binary || binary->level < loosest) return left;
    if (compared && binary->level == kComparisonLevel) {
      reject(token_.location, "comparisons do not chain; write a < b && b < c");
    }
    compared = binary->level == kComparisonLevel;
    Expr expr{.kind = binary->kind, .op = binary->op, .id = intern(token_.text), .location = token_.location};
    advance();
    expr.operands = {left, parse_binary(binary->level + 1)};
    left = add(std::move(expr));
  }
}

ExprId ExpressionParser::parse_unary() {
  Expr expr{.location = token_.location};
  if (at("-") || at("~") || at("!")) {
    expr.kind = at("!") ? ExprKind::LogicalNot : ExprKind::Operation;
    expr.op = at("-") ? Op::Negate : Op::Not;
    expr.id = intern(token_.text);
  } else {
    const ExprId primary = parse_primary();
    if (!at("??")) return primary;
    if (file_.exprs[primary].kind != ExprKind::Read) {
      reject(token_.location, "the left side of '?\?' must be a read, as in x[i - 1] ?\? 0");
    }
    expr = {.kind = ExprKind::Fallback, .location = token_.location, .operands = {primary}};
  }
  const Nested nested(*this);
  advance();
  expr.operands.push_back(parse_unary());
  return add(std::move(expr));
}

ExprId ExpressionParser::parse_number(const Literal& value) {
  const Expr expr{.id = static_cast<std::int32_t>(file_.numbers.size()), .location = token_.location};
  file_.numbers.push_back(value);
  advance();
  return add(expr);
}

ExprId ExpressionParser::parse_primary() {
  if (token_.kind == TokenKind::Integer || token_.kind == TokenKind::Float)
    return parse_number(value_of(token_, *file_.source));
  if (at("inf")) return parse_number(Literal::real(std::numeric_limits<double>::infinity()));
  if (at("nan")) return parse_number(Literal::real(std::numeric_limits<double>::quiet_NaN()));
  if (at("[")) return parse_table();
  if (at("(")) {
    const Nested nested(*this);
    advance();
    const ExprId inner = parse_expression();
    expect(")");
    return inner;
  }
  const bool is_bool = at("true") || at("false");
  if (token_.kind != TokenKind::Name || (!is_bool && find_word(kKeywords, token_.text))) reject_token("a value");
  Token name = token_;
  advance();
  const std::string primed = at("'") ? text_of(accept_prime({intern(name.text), name.location}).id) : "";
  if (!primed.empty()) name.text = primed;
  if (is_bool) return add({.kind = ExprKind::Bool, .id = name.text == "true" ? 1 : 0, .location = name.location});
  if (accept("(")) return parse_call(name);
  if (is_reserved(name.text)) reject(name.location, fmt::format("'{0}' is a type; a cast is {0}(x)", name.text));
  if (accept("[")) return parse_read_or_reduction(name);
  return add({.kind = ExprKind::Name, .id = intern(name.text), .location = name.location});
}

ExprId ExpressionParser::parse_table() {
  Expr table{.kind = ExprKind::Table, .location = token_.location};
  const bool was_in_table = std::exchange(in_table_, true);
  std::vector<std::int64_t> shape = parse_rows(table.operands, 1);
  in_table_ = was_in_table;
  table.id = static_cast<std::int32_t>(file_.table_shapes.size());
  file_.table_shapes.push_back(std::move(shape));
  Expr lookup{.kind = ExprKind::Lookup, .id = intern("[...]"), .location = table.location};
  const ExprId whole = add(std::move(table));
  if (!accept("[")) return whole;
  lookup.operands = parse_list("]");
  lookup.operands.insert(lookup.operands.begin(), whole);
  return add(std::move(lookup));
}

std::vector<std::int64_t> ExpressionParser::parse_rows(std::vector<ExprId>& entries, std::size_t rank) {
  const Location start = token_.location;
  check_rank(rank, start);
  expect("[");
  if (!at("[") || is_subscripted_table(look_ahead())) {
    const std::vector<ExprId> row = parse_list("]");
    if (row.empty()) reject(start, "a table needs at least one entry");
    entries.insert(entries.end(), row.begin(), row.end());
    return {static_cast<std::int64_t>(row.size())};
  }
  std::vector<std::int64_t> shape = parse_rows(entries, rank + 1);
  std::int64_t rows = 1;
  for (; accept(",") && !at("]"); ++rows) {
    const Location row = token_.location;
    if (!at("[") || parse_rows(entries, rank + 1) != shape) {
      reject(row, "a table is rectangular, but this row's shape is not that of the first");
    }
  }
  expect("]");
  shape.insert(shape.begin(), rows);
  return shape;
}

void ExpressionParser::check_rank(std::size_t rank, Location where) const {
  if (rank > syntax::kMaxRank)
    reject(where, fmt::format("a rank of {} is past the limit of {}", rank, syntax::kMaxRank));
}

ExprId ExpressionParser::parse_read_or_reduction(const Token& name) {
  Expr expr{.kind = ExprKind::Read, .id = intern(name.text), .location = name.location, .operands = parse_list("]")};
  if (name.text == "loop" && (at("(") || at("{"))) {
    reject(name.location, at("(")
                              ? "a loop is the whole right side of a definition; name its result, and use that"
                              : "a loop needs its states and their starts, as in loop[k < 10](s = 0) { s' = s + 1 }");
  }
  if (!at("(")) return add(std::move(expr));
  const auto reducer = find_word(kReducers, name.text);
  if (!reducer) {
    const std::string suggestion = did_you_mean(name.text, kReducers);
    reject(name.location, fmt::format("unknown reduction '{}'{}", name.text,
                                      suggestion.empty() ? "; to multiply a read, write '*' before '('" : suggestion));
  }
  if (expr.operands.empty()) reject(name.location, fmt::format("'{0}' needs an index, as in {0}[i](x[i])", name.text));
  for (const ExprId index : expr.operands) {
    if (!convert_to_index(index)) reject(file_.exprs[index].location, "expected an index, written 'i' or 'i < extent'");
  }
  const Nested nested(*this);
  advance();
  expr.kind = ExprKind::Reduction;
  expr.id = *reducer;
  expr.operands.push_back(parse_expression());
  expect(")");
  return add(std::move(expr));
}

ExprId ExpressionParser::parse_call(const Token& name) {
  const bool starts_statement = name.location.offset == kernel_call_place_.offset;
  if (name.text == "loop" && !callees_.contains("loop"))
    reject(name.location, "a loop needs an index and its extent, as in loop[k < 10](s = 0) { s' = s + 1 }");
  Expr call{.location = name.location, .operands = parse_list(")")};
  const auto found = find_type(name.text) ? callees_.end() : callees_.find(std::string(name.text));
  const Callee* callee = found == callees_.end() ? nullptr : &found->second;
  if (callee && callee->is_kernel && starts_statement && !find_row(kBinaryOperators, token_.text)) {
    call.kind = ExprKind::KernelCall;
    call.id = callee->position;
    spend(file_.kernels[call.id].cost, name.location);
    return add(std::move(call));
  }
  if (!callee && name.text == "grad" && !find_type(name.text)) {
    if (!starts_statement || find_row(kBinaryOperators, token_.text))
      reject(name.location, "'grad' is a whole statement, as in dx = grad(loss, x); use dx after it");
    if (call.operands.size() < 2)
      reject(name.location, "'grad' takes a loss and its variables, as in dx, dw = grad(loss, x, w)");
    call.kind = ExprKind::Gradient;
    return add(std::move(call));
  }
  std::size_t arity = 0;
  if (callee && !callee->is_kernel) {
    call.kind = ExprKind::FunctionCall;
    call.id = callee->position;
    arity = file_.functions[call.id].parameters.size();
    spend(file_.functions[call.id].cost, name.location);
  } else {
    arity = resolve_builtin(name, call);
  }
  if (call.kind == ExprKind::Random && call.operands.size() != arity)
    reject(name.location, "'random' takes a seed and a place, as in y[i] = random(seed, i)");
  if (call.operands.size() != arity) {
    const bool could_reduce = call.operands.size() == 1 && find_word(kReducers, name.text);
    reject(name.location,
           fmt::format("'{}' takes {}, not {}{}", name.text, counted(arity, "argument"), call.operands.size(),
                       could_reduce ? fmt::format("; a reduction is {}[i](x[i])", name.text) : ""));
  }
  return add(std::move(call));
}

std::size_t ExpressionParser::resolve_builtin(const Token& name, Expr& call) {
  const bool is_bitcast = name.text.starts_with(kBitcastPrefix);
  if (const auto type = find_type(is_bitcast ? name.text.substr(kBitcastPrefix.size()) : name.text)) {
    call.kind = is_bitcast ? ExprKind::Bitcast : ExprKind::Cast;
    call.type = *type;
    return 1;
  }
  const Builtin* builtin = find_row(kBuiltins, name.text);
  if (!builtin) reject_unknown_function(name);
  call.kind = builtin->kind;
  call.op = builtin->op;
  call.id = intern(name.text);
  return builtin->arity;
}

void ExpressionParser::reject_unknown_function(const Token& name) const {
  const std::string text(name.text);
  if (callees_.contains(text)) {
    reject(name.location, fmt::format("'{0}' is a kernel, so its call is a whole statement, as in y = {0}(x)", text));
  }
  if (text == defining_) reject(name.location, fmt::format("'{}' calls itself; there is no recursion", text));
  if (find_word(kReducers, text)) reject(name.location, fmt::format("'{0}' needs an index, as in {0}[i](x[i])", text));
  std::vector<std::string_view> known;
  for (const Builtin& builtin : kBuiltins) known.push_back(builtin.name);
  for (const auto& entry : callees_) known.push_back(entry.first);
  const Habit* habit = find_row(kFunctionHabits, text);
  std::string mend = habit ? fmt::format("; write {}", habit->mend) : did_you_mean(text, known);
  if (mend.empty()) mend = "; a function or kernel is defined before its use, and a read is written with '[' and ']'";
  reject(name.location, fmt::format("unknown function '{}'{}", text, mend));
}

}  // namespace lanecast::frontend
