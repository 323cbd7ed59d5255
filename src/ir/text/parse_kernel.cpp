#include "ir/text/parse_kernel.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "ir/build.h"
#include "ir/matrix_hooks.h"
#include "ir/text/parse_expr.h"

namespace lanecast::ir::text {
namespace {

/// `NAME [: TYPE [in [LOW, HIGH]] [align N]]`
struct Binding {
  Token name;
  std::optional<Type> type = {};
  std::optional<Facts> promise = {};
};

class BodyParser {
 public:
  BodyParser(Tokens& tokens, Module& module, Kernel& kernel, const GroupCounts& groups, FaultNumbers& faults)
      : tokens_(tokens),
        pool_(*module.pool),
        plan_(module.plan),
        kernel_(kernel),
        faults_(faults),
        exprs_(tokens, pool_, kernel.workgroup, groups) {}

  void run() {
    for (const Buffer* buffer : kernel_.buffers) define({{}, buffer->name, kernel_.location}, {.buffer = buffer});
    for (const Variable* constant : kernel_.constants) define({{}, constant->name, kernel_.location}, {constant});
    tokens_.expect("{");
    while (declaration()) continue;
    kernel_.body = rest_of_block();
  }

 private:
  void define(const Token& name, const Symbol& symbol) {
    if (!exprs_.symbols.emplace(name.text, symbol).second) {
      tokens_.reject(name.location, "'{}' is already defined", name.text);
    }
    defined_.push_back(name.text);
  }

  void forget_from(std::size_t count) {
    for (; defined_.size() > count; defined_.pop_back()) exprs_.symbols.erase(defined_.back());
  }

  bool at_declaration() const {
    const bool is_word = tokens_.at("matrix") || find_name<Space>(kSpaceNames, tokens_.peek().text);
    return is_word && tokens_.peek_second().kind == TokenKind::Name;
  }

  bool declaration() {
    if (!at_declaration()) return false;
    const std::optional<Space> space = find_name<Space>(kSpaceNames, tokens_.take().text);
    const Token name = tokens_.name();
    tokens_.expect(":");
    define(name, space ? local_buffer(name, *space) : matrix(name));
    return true;
  }

  Symbol local_buffer(const Token& name, Space space) {
    Buffer buffer = {std::string(name.text), parse_element_type(tokens_), space, space != Space::Constant};
    tokens_.expect("[");
    buffer.elements = static_cast<std::int64_t>(tokens_.integer(0, INT32_MAX));
    tokens_.expect("]");
    if (space == Space::Constant) {
      tokens_.expect("=");
      tokens_.expect("[");
      tokens_.list("]", [&] { buffer.table.push_back(parse_bits(tokens_, buffer.element)); });
      if (std::ssize(buffer.table) != buffer.elements) {
        tokens_.reject(name.location, "'{}' has {} elements, but {} values", name.text, buffer.elements,
                       buffer.table.size());
      }
    }
    kernel_.locals.push_back(pool_.buffer(std::move(buffer)));
    return {.buffer = kernel_.locals.back()};
  }

  Symbol matrix(const Token& name) {
    Matrix& matrix = kernel_.matrices.emplace_back();
    matrix.name = name.text;
    const std::optional<MatrixUse> use = find_name<MatrixUse>(kMatrixUseNames, tokens_.peek().text);
    if (!use) tokens_.unexpected("left, right or accumulator");
    tokens_.take();
    matrix.use = *use;
    matrix.element = parse_element_type(tokens_);
    tokens_.expect("[");
    matrix.rows = static_cast<int>(tokens_.integer(1, 1024));
    tokens_.expect(",");
    matrix.columns = static_cast<int>(tokens_.integer(1, 1024));
    tokens_.expect("]");
    tokens_.expect("team");
    tokens_.expect("(");
    matrix.team = static_cast<int>(tokens_.integer(1, 1024));
    tokens_.expect(")");
    for (const MatrixForm form : {MatrixForm::RowMajorView, MatrixForm::ColumnMajorView}) {
      if (tokens_.accept_keyword(kMatrixFormNames[static_cast<int>(form)])) matrix.form = form;
    }
    return {.matrix = static_cast<int>(kernel_.matrices.size() - 1)};
  }

  /// Gathers the statements that `read` adds, in a scope of their own.
  template <typename Read>
  Block scope(const Read& read) {
    const Tokens::Nesting nesting(tokens_);
    const std::size_t outer_names = defined_.size();
    Block block;
    Block* outer = std::exchange(exprs_.loads, &block);
    read();
    exprs_.loads = outer;
    forget_from(outer_names);
    return block;
  }

  Block rest_of_block() {
    return scope([&] {
      while (!tokens_.accept("}")) statement();
    });
  }

  Block block() {
    tokens_.expect("{");
    return rest_of_block();
  }

  /// For an expression that is evaluated later, or more than once.
  Expr expression_without_loads() {
    Block* block = std::exchange(exprs_.loads, nullptr);
    const Expr expr = exprs_.expression();
    exprs_.loads = block;
    return expr;
  }

  void statement() {
    if (tokens_.peek().kind == TokenKind::Abbreviation) return abbreviation();
    if (tokens_.peek().kind != TokenKind::Name) tokens_.unexpected("a statement or '}'");
    if (at_declaration())
      tokens_.reject(tokens_.here(), "buffers and matrices are declared at the start of the kernel");
    const Location where = tokens_.here();
    Stmt stmt = statement_kind();
    stmt.location = where;
    exprs_.loads->push_back(std::move(stmt));
  }

  void abbreviation() {
    const Token name = tokens_.take();
    tokens_.expect("=");
    if (!exprs_.abbreviations.emplace(name.text, expression_without_loads()).second) {
      tokens_.reject(name.location, "'{}' is already defined", name.text);
    }
  }

  Stmt statement_kind() {
    if (tokens_.accept_keyword("let")) return let(false);
    if (tokens_.accept_keyword("var")) return let(true);
    if (tokens_.accept_keyword("if")) return {branch()};
    if (tokens_.accept_keyword("for")) return {counted_loop()};
    if (tokens_.accept_keyword("while")) {
      const Expr condition = expression_without_loads();
      return {While{condition, block()}};
    }
    const std::string_view next = tokens_.peek_second().text;
    if (next == "(") return call_statement();
    if (next != "=" && next != "[") tokens_.unexpected("a statement or '}'");
    if (exprs_.find(tokens_.peek()).buffer) return {store()};
    const Token name = tokens_.take();
    const Variable* variable = exprs_.find(name).variable;
    if (!variable || next == "[")
      tokens_.reject(name.location, "only a whole variable or a buffer's elements can be set");
    tokens_.take();
    return {Assign{variable, exprs_.typed(exprs_.value(), variable->type)}};
  }

  Stmt call_statement() {
    if (at_atomic()) return {atomic()};
    const Token name = tokens_.take();
    tokens_.expect("(");
    if (name.text == "check") return {check()};
    if (name.text == "barrier") {
      const bool global = tokens_.accept("global");
      tokens_.expect(")");
      return {Barrier{global}};
    }
    if (name.text.starts_with(kMatrixPrefix)) {
      if (const auto op = parse_matrix_op(name.text.substr(kMatrixPrefix.size()))) return {matrix_statement(*op)};
    }
    tokens_.reject(name.location, "there is no statement '{}'; give a value a name with 'let'", name.text);
  }

  Binding binding() {
    Binding binding = {tokens_.name()};
    if (!tokens_.accept(":")) return binding;
    binding.type = parse_type(tokens_);
    if (tokens_.at("align") || (tokens_.at("in") && tokens_.peek_second().text == "[")) {
      binding.promise = parse_promise(tokens_, *binding.type, Facts::of(binding.type->scalar));
    }
    return binding;
  }

  const Variable* bind(const Binding& binding, Type type, std::optional<Facts> known = {}, bool is_mutable = false) {
    if (binding.type && *binding.type != type) {
      tokens_.reject(binding.name.location, "'{}' is declared {}, but its value is {}", binding.name.text,
                     to_string(*binding.type), to_string(type));
    }
    const Variable* variable =
        pool_.variable(std::string(binding.name.text), type, is_mutable, binding.promise ? binding.promise : known);
    define(binding.name, {variable});
    return variable;
  }

  Expr value_for(const Binding& binding) {
    const Value value = exprs_.value();
    return binding.type ? exprs_.typed(value, *binding.type) : exprs_.typed(value);
  }

  Stmt let(bool is_mutable) {
    const Binding target = binding();
    tokens_.expect("=");
    if (!is_mutable && at_atomic()) {
      Atomic update = atomic();
      update.previous = bind(target, {update.at.buffer->element});
      return {update};
    }
    if (!is_mutable && tokens_.peek_second().text == "(" && tokens_.accept("shuffle")) return {shuffle(target)};
    Block& block = *exprs_.loads;
    const std::size_t count = block.size();
    const Expr value = value_for(target);
    if (is_mutable) return {Let{bind(target, value->type, {}, true), value}};
    if (block.size() > count && block.back().as<Load>()->variable == value->variable) {
      const Access from = block.back().as<Load>()->from;
      block.pop_back();
      return {Load{bind(target, value->type), from}};
    }
    return {Let{bind(target, value->type, value->facts), value}};
  }

  Shuffle shuffle(const Binding& target) {
    Shuffle shuffle;
    tokens_.expect("(");
    shuffle.value = value_for(target);
    tokens_.expect(",");
    shuffle.source = exprs_.expression();
    tokens_.expect(",");
    shuffle.width = static_cast<int>(tokens_.integer(1, INT32_MAX));
    tokens_.expect(")");
    shuffle.variable = bind(target, shuffle.value->type);
    return shuffle;
  }

  bool at_atomic() const {
    return tokens_.peek_second().text == "(" && find_name<AtomicOp>(kAtomicNames, tokens_.peek().text);
  }

  Atomic atomic() {
    Atomic atomic;
    atomic.op = *find_name<AtomicOp>(kAtomicNames, tokens_.take().text);
    tokens_.expect("(");
    const Location where = tokens_.here();
    const WrittenAccess at = exprs_.access();
    if (at.lanes > 1) tokens_.reject(where, "an atomic updates one element, not {}", at.lanes);
    atomic.at = at.access;
    const auto operand = [&] {
      tokens_.expect(",");
      return exprs_.typed(exprs_.value(), {atomic.at.buffer->element});
    };
    if (atomic.op == AtomicOp::CompareExchange) atomic.expected = operand();
    atomic.value = operand();
    tokens_.expect(")");
    return atomic;
  }

  Store store() {
    const auto [to, lanes] = exprs_.access();
    tokens_.expect("=");
    const Value written = exprs_.value();
    const Expr value = exprs_.typed(written, {to.buffer->element, lanes != 0 ? lanes : to.predicate->type.lanes});
    if (lanes != 0 && value->type.lanes != lanes) {
      tokens_.reject(written.location, "this {} is stored to {} elements", to_string(value->type), lanes);
    }
    return {to, value};
  }

  Check check() {
    const Expr condition = exprs_.expression();
    tokens_.expect(",");
    const auto [entry, is_new] = faults_.emplace(tokens_.string(), static_cast<int>(plan_.faults.size()));
    if (is_new) plan_.faults.push_back(entry->first);
    const int fault = entry->second;
    const Expr value = tokens_.accept(",") ? exprs_.expression() : Expr();
    tokens_.expect(")");
    return {condition, fault, value};
  }

  If branch() {
    If branch;
    branch.condition = exprs_.expression();
    branch.then = block();
    if (tokens_.accept_keyword("else")) branch.otherwise = tokens_.at("if") ? scope([&] { statement(); }) : block();
    return branch;
  }

  For counted_loop() {
    const Binding counter = binding();
    tokens_.expect("in");
    std::vector<Value> values = {exprs_.value()};
    tokens_.expect("..");
    values.push_back(exprs_.value());
    if (tokens_.accept("step")) values.push_back(exprs_.value());
    if (counter.type) {
      for (Value& value : values) value.expr = exprs_.typed(value, *counter.type);
    }
    const std::vector<Expr> bounds = exprs_.peers(values);
    const Type type = bounds[0]->type;
    if (!is_integer(type.scalar))
      tokens_.reject(values[0].location, "a loop counts in integers, not {}", to_string(type));
    For loop;
    loop.begin = bounds[0];
    loop.end = bounds[1];
    loop.step = bounds.size() > 2 ? bounds[2] : integer(pool_, type, 1);
    if (tokens_.accept("unroll")) loop.unroll = static_cast<int>(tokens_.integer(0, INT32_MAX));
    const std::size_t outer_names = defined_.size();
    loop.variable = bind(counter, type, loop_facts(loop.begin, loop.end, loop.step));
    loop.body = block();
    forget_from(outer_names);
    return loop;
  }

  MatrixStmt matrix_statement(MatrixOp op) {
    MatrixStmt stmt;
    stmt.op = op;
    tokens_.list(")", [&] {
      const auto found = exprs_.symbols.find(tokens_.peek().text);
      const std::string_view next = tokens_.peek_second().text;
      if (found == exprs_.symbols.end() || found->second.variable || (next != "," && next != ")")) {
        return stmt.operands.push_back(exprs_.expression());
      }
      tokens_.take();
      if (found->second.buffer) stmt.buffers.push_back(found->second.buffer);
      if (found->second.matrix) stmt.matrices.push_back(*found->second.matrix);
    });
    stmt.column_major = tokens_.accept_keyword("column_major");
    if (!tokens_.accept("->")) return stmt;
    tokens_.expect("(");
    tokens_.list(")", [&] {
      const Binding result = binding();
      if (!result.type) tokens_.unexpected("':' and a type");
      stmt.results.push_back(bind(result, *result.type));
    });
    return stmt;
  }

  Tokens& tokens_;
  Pool& pool_;
  Plan& plan_;
  Kernel& kernel_;
  FaultNumbers& faults_;
  ExprParser exprs_;
  std::vector<std::string_view> defined_;  ///< The names in scope, innermost last.
};

}  // namespace

Facts parse_promise(Tokens& tokens, Type type, Facts facts) {
  const bool has_range = tokens.at("in") && tokens.peek_second().text == "[";
  if (is_float(type.scalar) && (has_range || tokens.at("align"))) {
    tokens.reject(tokens.here(), "only integers and bools take a range or an alignment");
  }
  if (has_range) {
    tokens.take();
    tokens.take();
    facts.low = tokens.integer(lowest_value(type.scalar), highest_value(type.scalar));
    tokens.expect(",");
    facts.high = tokens.integer(facts.low, highest_value(type.scalar));
    tokens.expect("]");
  }
  if (tokens.accept("align")) {
    const Location where = tokens.here();
    const auto multiple = static_cast<std::uint64_t>(tokens.integer(1, UINT64_MAX));
    if (!std::has_single_bit(multiple)) tokens.reject(where, "an alignment is a power of two, not {}", multiple);
    facts.zero_bits = std::countr_zero(multiple);
  }
  return facts;
}

void parse_kernel_body(Tokens& tokens, Module& module, Kernel& kernel, const GroupCounts& groups,
                       FaultNumbers& faults) {
  BodyParser(tokens, module, kernel, groups, faults).run();
}

}  // namespace lanecast::ir::text
