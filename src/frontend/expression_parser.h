#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "frontend/syntax.h"
#include "frontend/tokens.h"

namespace lanecast::frontend {

/// The token stream and the expressions in it. It counts what inlining will come to, so that a program past a limit
/// is refused before anything is built.
class ExpressionParser {
 protected:
  explicit ExpressionParser(syntax::File& file);

  /// One level of brackets, calls or unary operators.
  class Nested {
   public:
    explicit Nested(ExpressionParser& parser);
    Nested(const Nested&) = delete;
    Nested& operator=(const Nested&) = delete;
    ~Nested() { --parser_.depth_; }

   private:
    ExpressionParser& parser_;
  };

  struct Callee {
    bool is_kernel = false;
    int position = 0;
  };

  [[noreturn]] void reject(Location where, std::string_view message) const { file_.source->reject(where, message); }
  [[noreturn]] void reject_token(std::string_view expected) const;
  void advance() { previous_text_ = std::exchange(token_, lexer_.next()).text; }
  bool at(std::string_view text) const { return token_.text == text; }
  bool accept(std::string_view text);
  void expect(std::string_view text);
  syntax::NameId intern(std::string_view name);
  syntax::Name parse_name(std::string_view expected);
  /// `name`, or its next value if a prime follows.
  syntax::Name accept_prime(syntax::Name name);
  const std::string& text_of(syntax::NameId name) const { return file_.names[name]; }
  std::optional<syntax::TypeName> find_type(std::string_view name) const;

  syntax::ExprId parse_expression() { return parse_binary(0); }
  /// The right side of `name = ...`, the one place where a kernel may be called.
  syntax::ExprId parse_expression_or_kernel_call();
  /// Up to and with `closer`, which is empty for the end of the text.
  std::vector<syntax::ExprId> parse_list(std::string_view closer);
  /// Reads `i` or `i < N`, parsed as an expression, as an `Index`.
  bool convert_to_index(syntax::ExprId id);
  void check_rank(std::size_t rank, Location where) const;
  /// Reads on from the token after the present one.
  Lexer look_ahead() const { return lexer_; }
  void spend(syntax::Cost cost, Location where);

  syntax::File& file_;
  Token token_;
  std::unordered_map<std::string, Callee> callees_;
  std::unordered_map<std::string, std::int16_t> type_variables_;
  std::string defining_;                ///< The name of the function or kernel being parsed.
  syntax::Cost cost_;                   ///< Its cost so far.
  std::vector<syntax::NameId> states_;  ///< Of the loops around the present token.

 private:
  syntax::ExprId add(syntax::Expr expr);
  syntax::ExprId parse_binary(int loosest);
  syntax::ExprId parse_unary();
  syntax::ExprId parse_primary();
  syntax::ExprId parse_number(const Literal& value);
  syntax::ExprId parse_table();
  /// Returns their shape.
  std::vector<std::int64_t> parse_rows(std::vector<syntax::ExprId>& entries, std::size_t rank);
  syntax::ExprId parse_read_or_reduction(const Token& name);
  syntax::ExprId parse_call(const Token& name);
  /// Returns how many arguments it takes.
  std::size_t resolve_builtin(const Token& name, syntax::Expr& call);
  [[noreturn]] void reject_unknown_function(const Token& name) const;

  Lexer lexer_;
  std::string previous_text_;
  std::unordered_map<std::string, syntax::NameId> name_ids_;
  bool in_table_ = false;
  int depth_ = 0;
  Location kernel_call_place_;
};

}  // namespace lanecast::frontend
