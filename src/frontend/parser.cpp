#include "frontend/parser.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "frontend/expression_parser.h"
#include "support/characters.h"
#include "support/wording.h"

namespace lanecast::frontend {
namespace {

using syntax::Expr;
using syntax::ExprId;
using syntax::ExprKind;
using syntax::Statement;
using syntax::StatementKind;

constexpr std::size_t kMaxTypeVariables = 1'000;
constexpr int kMaxLoopNesting = 16;
constexpr std::string_view kSameIndices = "a loop's results all have the same indices, as in a[i], b[i] = loop...";

class Parser : ExpressionParser {
 public:
  explicit Parser(syntax::File& file) : ExpressionParser(file) {}

  void parse_file() {
    while (token_.kind != TokenKind::End) {
      cost_ = {};
      type_variables_ = {};
      if (accept("fn")) {
        parse_function();
      } else if (accept("kernel")) {
        parse_kernel();
      } else if (token_.kind == TokenKind::Name && look_ahead().next().text == "=") {
        parse_constant();
      } else {
        reject_token("'kernel' or 'fn', or a constant");
      }
    }
    if (file_.kernels.empty()) reject(token_.location, "there is no kernel in this file");
  }

  void parse_part(Grammar grammar) {
    syntax::Kernel kernel{.name = {intern("")}};
    if (grammar == Grammar::Signature) {
      parse_signature(kernel);
    } else {
      kernel.outputs = {{.name = kernel.name, .kind = ParameterKind::Tensor, .extents = parse_list("")}};
    }
    if (token_.kind != TokenKind::End) reject_token("nothing more");
    file_.kernels.push_back(std::move(kernel));
  }

 private:
  syntax::Name parse_callee_name() {
    const syntax::Name name = parse_name("a name");
    defining_ = text_of(name.id);
    if (callees_.contains(defining_)) reject(name.location, fmt::format("'{}' is already defined", defining_));
    return name;
  }

  void parse_constant() {
    syntax::Constant constant{parse_name("a constant's name")};
    defining_ = text_of(constant.name.id);
    if (file_.constants.contains(constant.name.id))
      reject(constant.name.location, fmt::format("'{}' is already defined", defining_));
    expect("=");
    constant.value = parse_expression();
    accept(";");
    std::unordered_set<syntax::NameId> visible;
    check_formula(constant.value, visible);
    file_.constants.emplace(constant.name.id, constant);
  }

  void parse_function() {
    syntax::Function function{.name = parse_callee_name()};
    std::unordered_set<syntax::NameId> visible;
    expect("(");
    while (!accept(")")) {
      const syntax::Name name = function.parameters.emplace_back(parse_name("an argument's name"));
      if (!visible.insert(name.id).second)
        reject(name.location, fmt::format("'{}' is already defined", text_of(name.id)));
      if (at(":")) reject(token_.location, "a fn's arguments have no written types; it is typed afresh at each use");
      if (!at(")") && !accept(",")) reject_token("',' or ')'");
    }
    expect("=");
    function.body = parse_expression();
    accept(";");
    check_formula(function.body, visible);
    function.cost = cost_;
    callees_[defining_] = {.is_kernel = false, .position = static_cast<int>(file_.functions.size())};
    file_.functions.push_back(std::move(function));
  }

  /// Finds a function's unknown names even if nothing calls it.
  void check_formula(ExprId id, std::unordered_set<syntax::NameId>& visible) const {
    const Expr& expr = file_.exprs[id];
    const bool is_constant = file_.constants.contains(expr.id);
    if (expr.kind == ExprKind::Read && !is_constant) {
      reject(expr.location, "a fn is a formula of scalars, and cannot read a tensor; pass the element as an argument");
    }
    if (expr.kind == ExprKind::Name && !visible.contains(expr.id) && !is_constant) {
      std::vector<std::string_view> known;
      for (const syntax::NameId name : visible) known.push_back(text_of(name));
      for (const auto& constant : file_.constants) known.push_back(text_of(constant.first));
      const std::string suggestion = did_you_mean(text_of(expr.id), known);
      reject(
          expr.location,
          fmt::format("unknown name '{}'{}", text_of(expr.id),
                      suggestion.empty() ? "; a fn sees only its arguments, and the constants before it" : suggestion));
    }
    for (const ExprId operand : expr.operands) check_formula(operand, visible);
    if (expr.kind == ExprKind::Index && !visible.insert(expr.id).second) {
      reject(expr.location, fmt::format("'{}' is already defined; give this index another name", text_of(expr.id)));
    }
    if (expr.kind != ExprKind::Reduction) return;
    for (std::size_t i = 0; i + 1 < expr.operands.size(); ++i) visible.erase(file_.exprs[expr.operands[i]].id);
  }

  void parse_signature(syntax::Kernel& kernel) {
    if (accept("<")) {
      do {
        if (kernel.type_variables.size() == kMaxTypeVariables) {
          reject(token_.location, "this is past the limit of 1,000 type variables");
        }
        const syntax::Name name = parse_name("a type variable");
        type_variables_[text_of(name.id)] = static_cast<std::int16_t>(kernel.type_variables.size());
        kernel.type_variables.push_back(name);
      } while (accept(","));
      expect(">");
    }
    kernel.inputs = parse_parameters();
    if (!accept("->")) reject_token("'->' and the outputs");
    const Location outputs = token_.location;
    if (!at("(")) reject_token("the outputs in brackets, as in -> (y: f32[N])");
    kernel.outputs = parse_parameters();
    if (kernel.outputs.empty()) reject(outputs, "a kernel needs at least one output");
  }

  void parse_kernel() {
    syntax::Kernel kernel{.name = parse_callee_name()};
    parse_signature(kernel);
    expect("{");
    while (!accept("}")) {
      kernel.statements.push_back(parse_statement());
      accept(";");
    }
    kernel.cost = cost_;
    callees_[defining_] = {.is_kernel = true, .position = static_cast<int>(file_.kernels.size())};
    file_.kernels.push_back(std::move(kernel));
  }

  std::vector<syntax::Parameter> parse_parameters() {
    std::vector<syntax::Parameter> parameters;
    expect("(");
    while (!accept(")")) {
      const syntax::Name name = parse_name("a parameter's name");
      if (!accept(":")) reject_token(fmt::format("':' and a type, as in {}: f32[N]", text_of(name.id)));
      parameters.push_back(parse_parameter(name));
      if (!at(")") && !accept(",")) reject_token("',' or ')'");
    }
    return parameters;
  }

  syntax::Parameter parse_parameter(syntax::Name name) {
    syntax::Parameter parameter{.name = name};
    if (accept("size")) {
      parameter.kind = ParameterKind::Size;
      parameter.type.fixed = ScalarType::I64;
    } else {
      parameter.type = parse_type();
      if (accept("[")) {
        parameter.kind = ParameterKind::Tensor;
        parameter.extents = parse_list("]");
        check_rank(parameter.extents.size(), name.location);
      }
    }
    if (accept("=")) parameter.value = parse_expression();
    return parameter;
  }

  syntax::TypeName parse_type() {
    if (token_.kind != TokenKind::Name) reject_token("a type");
    const auto type = find_type(token_.text);
    if (!type) {
      reject(token_.location, fmt::format("unknown type '{}'; the types are bool, i8 to i64, u8 to u64, f16, bf16, f32 "
                                          "and f64, and a type variable is declared as in kernel {}<T>(...)",
                                          token_.text, defining_));
    }
    advance();
    return *type;
  }

  Statement parse_statement() {
    Statement statement{.location = token_.location};
    if (accept("require")) {
      statement.kind = StatementKind::Require;
      statement.value = parse_expression();
      return statement;
    }
    if (at("for") || (at("while") && !starts_statement())) {
      reject(token_.location, fmt::format("'{}' starts no statement; y[i] = ... covers every i, and steps are written "
                                          "y = loop[k < 10](s = 0) while s < 5 {{ s' = s + 1 }}",
                                          token_.text));
    }
    // `and`, `or` and `if` are good names, but more often a habit from another language that ended a statement early.
    if ((at("kernel") || at("fn") || at("and") || at("or") || at("if")) && !starts_statement())
      reject_token("a statement or '}'");
    statement.targets = {accept_prime(parse_name("a statement or '}'"))};
    if (at(":") && text_of(statement.targets[0].id).ends_with('\''))
      reject(token_.location, "a next value has the type and shape of its state, and needs no declaration");
    if (accept(":")) {
      statement.kind = StatementKind::Declaration;
      statement.declared = parse_parameter(statement.targets[0]);
    } else if (accept("[")) {
      parse_subscripted(statement);
    } else {
      parse_whole(statement);
    }
    return statement;
  }

  /// The first word of a `//` comment passes for a divisor, and the second for the start of a statement.
  void check_stray_comment(syntax::Name word) const {
    const std::string_view before = std::string_view(file_.source->text).substr(0, word.location.offset);
    if (before.find("//", before.find_last_of("\r\n") + 1) == std::string_view::npos) return;
    reject(word.location,
           fmt::format("expected '=' after '{}'; '//' divides, and a comment starts with '#'", text_of(word.id)));
  }

  /// A definition with indices, or a scatter.
  void parse_subscripted(Statement& statement) {
    std::vector<ExprId> left = parse_list("]");
    check_rank(left.size(), statement.location);
    if (at(",") || starts_loop()) {
      take_result_indices(statement, left);
      return parse_whole(statement);
    }
    if (accept("+=")) {
      statement.combine = Reduction::Sum;
    } else if (at("max") || at("min")) {
      statement.combine = at("max") ? Reduction::Max : Reduction::Min;
      advance();
      expect("=");
    } else if (!accept("=")) {
      reject_token("'=' or '+=', 'max=' or 'min='");
    }
    statement.value = parse_expression();
    if (accept("for")) {
      do {
        const ExprId index = statement.indices.emplace_back(parse_expression());
        if (!convert_to_index(index))
          reject(file_.exprs[index].location, "expected an index, written 'i' or 'i < extent'");
      } while (accept(","));
    }
    if (at("if") && !starts_statement()) {
      const Location word = token_.location;
      advance();
      statement.condition = parse_expression();
      if (at("else") && !starts_statement()) reject(word, "write a choice as where(condition, a, b)");
    }
    const bool defines = !statement.combine && !statement.condition && statement.indices.empty() &&
                         std::all_of(left.begin(), left.end(), [&](ExprId index) { return convert_to_index(index); });
    statement.kind = defines ? StatementKind::Definition : StatementKind::Scatter;
    (defines ? statement.indices : statement.subscripts) = std::move(left);
  }

  /// Whether the present word is the name that a statement defines.
  bool starts_statement() const {
    Lexer ahead = look_ahead();
    Token next = ahead.next();
    if (next.text == "'") next = ahead.next();
    if (next.text != "[") return next.text == "=" || next.text == ":" || next.text == ",";
    return after_brackets(ahead).text != "[";
  }

  /// `ahead` has just given a '['.
  static Token after_brackets(Lexer& ahead) {
    for (int depth = 1; depth > 0;) {
      const Token next = ahead.next();
      depth += next.text == "[" ? 1 : next.text == "]" || next.kind == TokenKind::End ? -1 : 0;
    }
    return ahead.next();
  }

  /// Whether `= loop[...](` comes next.
  bool starts_loop() const {
    if (!at("=")) return false;
    Lexer ahead = look_ahead();
    return ahead.next().text == "loop" && ahead.next().text == "[" && after_brackets(ahead).text == "(";
  }

  void take_result_indices(Statement& statement, const std::vector<ExprId>& written) {
    for (const ExprId index : written) {
      if (!convert_to_index(index))
        reject(file_.exprs[index].location, "expected an index, written 'i' or 'i < extent'; a loop is not scattered");
    }
    if (statement.indices.empty()) {
      statement.indices = written;
      return;
    }
    const auto name_of = [&](ExprId index) { return file_.exprs[index].id; };
    if (!std::ranges::equal(written, statement.indices, {}, name_of, name_of))
      reject(statement.targets.back().location, std::string(kSameIndices));
    statement.repeated_indices.insert(statement.repeated_indices.end(), written.begin(), written.end());
  }

  void parse_states(syntax::Loop& loop) {
    expect("(");
    while (!accept(")")) {
      const syntax::Name name = parse_name("a state's name");
      if (!accept("=")) reject_token(fmt::format("'=' and its start, as in {} = 0", text_of(name.id)));
      const ExprId start = parse_expression();
      file_.exprs.push_back({.kind = ExprKind::Name, .id = name.id, .location = name.location});
      const syntax::Parameter next{.name = {intern(text_of(name.id) + "'"), name.location},
                                   .value = static_cast<ExprId>(file_.exprs.size() - 1)};
      loop.states.push_back({name, start, next});
      if (!at(")") && !accept(",")) reject_token("',' or ')'");
    }
  }

  void parse_loop(Statement& statement) {
    syntax::Loop loop{token_.location};
    if (++loop_depth_ > kMaxLoopNesting) reject(loop.location, "loops nest past the limit of 16 deep");
    advance();
    expect("[");
    const std::vector<ExprId> indices = parse_list("]");
    if (indices.size() != 1 || !convert_to_index(indices[0]) || file_.exprs[indices[0]].operands.empty())
      reject(loop.location, "a loop has one index, whose extent is written so that it ends, as in loop[k < 100]");
    loop.index = indices[0];
    parse_states(loop);
    if (statement.targets.size() > loop.states.size()) {
      reject(statement.location,
             fmt::format("this names {}, but the loop has {}; the results are the states, in order",
                         counted(statement.targets.size(), "result"), counted(loop.states.size(), "state")));
    }
    const std::int64_t terms = cost_.terms;
    const std::size_t first_expr = file_.exprs.size();
    if (accept("while")) loop.condition = parse_expression();
    if (!accept("{")) reject_token(loop.condition ? "'{'" : "'while' or '{'");
    for (const syntax::State& state : loop.states) states_.push_back(state.name.id);
    for (; !accept("}"); accept(";")) note_next_values(loop, loop.statements.emplace_back(parse_statement()));
    states_.resize(states_.size() - loop.states.size());
    if (token_.kind == TokenKind::Symbol && !at("}") && !at(";"))
      reject(token_.location, "a loop is the whole right side of a definition; name its result, and use that");
    loop.terms = cost_.terms - terms + std::ssize(loop.states);
    loop.reduces = std::ranges::count(std::span(file_.exprs).subspan(first_expr), ExprKind::Reduction, &Expr::kind) > 0;
    --loop_depth_;
    statement.kind = StatementKind::Loop;
    statement.loop = static_cast<std::int32_t>(file_.loops.size());
    file_.loops.push_back(std::move(loop));
  }

  void note_next_values(syntax::Loop& loop, const Statement& statement) const {
    for (const syntax::Name& target : statement.targets) {
      const auto is_next = [&](const syntax::State& state) { return state.next.name.id == target.id; };
      if (text_of(target.id).ends_with('\'') && std::ranges::none_of(loop.states, is_next)) {
        reject(target.location, fmt::format("{} belongs to a state of an outer loop; define it there, as by naming it "
                                            "on this loop's left side",
                                            text_of(target.id)));
      }
      for (syntax::State& state : loop.states) {
        state.has_next = state.has_next || target.id == state.next.name.id;
        if (target.id != state.name.id) continue;
        reject(target.location,
               fmt::format("'{0}' is a state, and keeps its value through a step; define its next one, {0}'",
                           text_of(target.id)));
      }
    }
  }

  /// A scalar's definition, a table, a kernel call or a loop.
  void parse_whole(Statement& statement) {
    std::size_t indexed = statement.indices.empty() ? 0 : 1;
    while (accept(",")) {
      statement.targets.push_back(accept_prime(parse_name("a name")));
      if (!accept("[")) continue;
      take_result_indices(statement, parse_list("]"));
      ++indexed;
    }
    if (starts_loop()) {
      const auto is_wanted = [&](const syntax::Name& name) { return text_of(name.id) != "_"; };
      if (indexed > 0 && std::ssize(statement.targets) > 1 &&
          static_cast<std::ptrdiff_t>(indexed) < std::ranges::count_if(statement.targets, is_wanted))
        reject(statement.location, std::string(kSameIndices));
      check_rank(statement.indices.size(), statement.location);
      advance();
      return parse_loop(statement);
    }
    if (indexed > 0) reject(statement.location, "only a loop defines several names with indices at once");
    if (at("+=")) reject(token_.location, "'+=' needs a subscripted target; a total is written y = sum[i](x[i])");
    if (!at("=")) check_stray_comment(statement.targets[0]);
    expect("=");
    statement.value = parse_expression_or_kernel_call();
    const ExprKind kind = file_.exprs[statement.value].kind;
    if (kind == ExprKind::KernelCall || kind == ExprKind::Gradient) {
      statement.kind = kind == ExprKind::KernelCall ? StatementKind::Call : StatementKind::Gradient;
    } else if (statement.targets.size() > 1) {
      reject(statement.location, "only a kernel call, a loop or 'grad' defines several names at once");
    } else if (kind == ExprKind::Table) {
      statement.kind = StatementKind::Table;
    }
  }

  int loop_depth_ = 0;
};

}  // namespace

syntax::File parse_syntax(Source source, Grammar grammar) {
  decode(source);
  syntax::File file;
  file.source = std::make_shared<const Source>(std::move(source));
  if (grammar == Grammar::File) {
    Parser(file).parse_file();
  } else {
    Parser(file).parse_part(grammar);
  }
  return file;
}

}  // namespace lanecast::frontend
