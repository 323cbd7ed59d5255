#pragma once

#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "frontend/scope.h"
#include "program/formula.h"

namespace lanecast::frontend {

/// What all the scopes of one elaboration share.
struct Context {
  explicit Context(const syntax::File& parsed) : file(parsed), builder(parsed.source), typing(builder) {}

  const syntax::File& file;
  Builder builder;
  Typing typing;
  std::unordered_map<syntax::NameId, Entity> constants;  ///< Those of the file that have been used.
  std::int64_t trial_terms = 0;                          ///< Elaborated only to find the types of loops' states.
};

/// Turns the expressions of one scope into nodes, and finds the extents of the indices in them.
class ExpressionElaborator {
 public:
  explicit ExpressionElaborator(Context& context)
      : context_(context), file_(context.file), builder_(context.builder), typing_(context.typing) {}

  /// Null if the name is no constant of the file, or is hidden here.
  const Entity* find_constant(syntax::Name name);

 protected:
  /// Who binds an index.
  enum class Binding : std::uint8_t { Definition, Scatter, Reduction };

  Value elaborate(syntax::ExprId id);
  /// `role` is "an extent" or the like.
  SizeExpr elaborate_size(syntax::ExprId id, std::string_view role);
  /// A size that must not be negative.
  SizeExpr elaborate_extent(syntax::ExprId id);
  /// Leading subscripts of a tensor of that shape. An index that stands alone gains a clue of that kind, if one is
  /// given.
  std::vector<NodeId> elaborate_subscripts(syntax::Name tensor, const std::vector<SizeExpr>& shape,
                                           std::span<const syntax::ExprId> subscripts,
                                           std::optional<ExtentClue::Kind> kind);

  std::vector<IndexId> open_indices(std::span<const syntax::ExprId> indices, Binding binding);
  void close_indices(std::span<const syntax::ExprId> indices);

  // In tables.cpp.
  std::vector<Value> elaborate_entries(const syntax::Expr& table);
  TensorId make_table(syntax::Name name, const syntax::Expr& written, std::vector<Value> entries,
                      std::optional<ScalarType> declared);

  void define(syntax::Name name, Entity entity);
  TensorId find_tensor(syntax::Name name);
  [[noreturn]] void reject_name(syntax::Name name, std::string_view wanted);
  void check_subscript_count(syntax::Name tensor, std::size_t rank, std::size_t count) const;
  /// `describe` is called only where the two may differ.
  template <typename Describe>
  void require_equal(const SizeExpr& a, const SizeExpr& b, Location where, const Describe& describe) {
    if (!(a == b)) builder_.require(SizeExpr::make(SizeOp::Equal, {a, b}), where, describe());
  }

  const syntax::Expr& expr_at(syntax::ExprId id) const { return file_.exprs[id]; }
  const std::string& text_of(syntax::NameId name) const { return file_.names[name]; }
  Tensor& tensor_at(TensorId id) { return builder_.program().tensors[id]; }
  Index& index_at(IndexId id) { return builder_.program().indices[id]; }

  Context& context_;
  const syntax::File& file_;
  Builder& builder_;
  Typing& typing_;
  Scope scope_;
  int guard_depth_ = 0;

 private:
  Value elaborate_guarded(syntax::ExprId id);
  Value elaborate_name(const syntax::Expr& expr);
  Value elaborate_read(const syntax::Expr& expr, bool gives_clues);
  Value elaborate_fallback(const syntax::Expr& expr);
  Value elaborate_operation(const syntax::Expr& expr);
  Value elaborate_random(const syntax::Expr& expr);
  Value elaborate_function_call(const syntax::Expr& expr);
  SizeExpr extent_from_clues(const syntax::Expr& index, const std::vector<ExtentClue>& clues);

  // In reductions.cpp.
  Value elaborate_reduction(const syntax::Expr& expr);
  Value elaborate_scan(const syntax::Expr& expr);
  NodeId reduce(Reduction reduction, NodeId operand, std::vector<IndexId> indices, Location where);
  NodeId count_points(std::span<const syntax::ExprId> written, const std::vector<IndexId>& indices, Location where);

  // In recurrences.cpp.
  bool is_own(const syntax::Expr& read) const { return scope_.own && scope_.own->name == read.id; }
  /// Gives the element, and the subscripts at which it lies.
  std::pair<Value, Formulas> elaborate_earlier(const syntax::Expr& read);
  Value elaborate_own_read(const syntax::Expr& read);
  Value elaborate_own_fallback(const syntax::Expr& expr);
  std::optional<SizeExpr> offset_from(NodeId subscript, IndexId index);

  // In tables.cpp.
  Value elaborate_lookup(const syntax::Expr& expr);
  bool are_constant(std::span<const Value> entries) const;
};

}  // namespace lanecast::frontend
