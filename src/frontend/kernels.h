#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <unordered_set>
#include <vector>

#include "frontend/expressions.h"
#include "support/declaration.h"

namespace lanecast::frontend {

/// The sizes of a kernel, in the order of `Declaration::sizes`.
std::vector<syntax::Name> sizes_of(const syntax::File& file, const syntax::Kernel& kernel);

/// Elaborates one use of a kernel: as the whole program, or inlined at a call.
class KernelElaborator : ExpressionElaborator {
 public:
  KernelElaborator(Context& context, const syntax::Kernel& kernel) : ExpressionElaborator(context), kernel_(kernel) {
    find_variables(kernel.statements);
  }

  /// Reads the signature alone.
  Declaration declare();
  /// Makes the kernel the builder's program. Every type variable is bound.
  void elaborate_as_program(const Bindings& bindings);
  /// As much of that as needs no body.
  void elaborate_signature(const Bindings& bindings);
  /// The extents of the kernel's output, over those sizes.
  std::vector<SizeExpr> elaborate_formulas(std::span<const std::string> sizes);

 private:
  // The signature, in kernels.cpp.
  void define_type_variables();
  void define_size(syntax::Name name, const SizeExpr& value);
  std::vector<SizeExpr> elaborate_shape(const syntax::Parameter& parameter);
  void define_program_input(const syntax::Parameter& parameter);
  DeclaredParameter declare_parameter(const syntax::Parameter& parameter);
  void declare_tensor(const syntax::Parameter& parameter, std::optional<int> output);

  // The body, in statements.cpp.
  void elaborate_body();
  void elaborate_statements(std::span<const syntax::Statement> statements);
  void check_defined(syntax::Name name, std::string_view role);
  /// Gives a definition's open `indices` the extents of its declaration.
  void take_declared_extents(syntax::Name name, const DeclaredTensor& declared, std::span<const syntax::ExprId> written,
                             std::span<const IndexId> indices);
  /// In the declared type, if there is one.
  NodeId defined_value(const Value& value, syntax::ExprId written, const std::optional<DeclaredTensor>& declared,
                       syntax::Name name);
  void elaborate_declaration(const syntax::Parameter& parameter);
  void elaborate_require(const syntax::Statement& statement);
  /// Makes the tensor a recurrence if its definition has read it.
  void end_own_reads(Tensor& tensor);
  void elaborate_definition(syntax::Name name, std::span<const syntax::ExprId> indices, syntax::ExprId value);
  void elaborate_table(syntax::Name name, const syntax::Expr& table);
  void elaborate_scatter(const syntax::Statement& statement);
  /// Whether what was parsed as a definition stores one element, as its indices are the names of scalars.
  bool stores_one_element(const syntax::Statement& statement);
  TensorId find_initial(const DeclaredTensor& target);
  /// The declaration of a name that is about to be defined, if it has one.
  std::optional<DeclaredTensor> begin_definition(syntax::Name name);
  void end_definition(syntax::Name name, TensorId tensor, const std::optional<DeclaredTensor>& declared);
  void require_shape(std::span<const SizeExpr> actual, std::span<const SizeExpr> declared, syntax::Name name);
  /// A tensor of that type and shape with the elements of `from` under the `leading` subscripts.
  TensorId copy_tensor(TensorId from, std::vector<NodeId> leading, ScalarType type, const std::vector<SizeExpr>& shape,
                       syntax::Name name);
  TensorId scalar_tensor(NodeId node, syntax::Name name);
  /// A value that is computed once, however often it is used.
  Value hold(NodeId node, syntax::Name name);

  // Calls, in calls.cpp.
  struct Argument {
    Location location;
    TensorId tensor = -1;
    Value scalar = {};
    SizeExpr size = {};
  };
  void elaborate_call(const syntax::Statement& statement);
  /// A name for each of `count` results. A `_` may stand for several.
  std::vector<syntax::Name> match_targets(const syntax::Statement& statement, std::size_t count, std::string_view giver,
                                          std::string_view noun);
  void define_result(syntax::Name name, TensorId result);
  /// A tensor's name, with any leading subscripts.
  TensorId elaborate_part(const syntax::Expr& expr);
  /// The rank of what that stands for; 0 for any other expression.
  std::size_t rank_of_part(const syntax::Expr& expr);
  Argument elaborate_argument(const syntax::Parameter& parameter, syntax::ExprId id);
  void bind_types(std::span<const Argument> arguments, std::span<const std::optional<DeclaredTensor>> targets,
                  Location call);
  void bind_sizes(std::span<const Argument> arguments);
  void bind_inputs(std::span<const Argument> arguments);

  // Loops, in loops.cpp.
  struct Start {
    TensorId tensor = -1;
    Value scalar = {};
    std::optional<ScalarType> type = {};  ///< Missing while a literal's is yet to be found.
    bool is_inferred = false;
  };
  /// Elaborates a loop's condition and body, and gives the next values of the states whose type `is_inferred`.
  using LoopPass = std::function<std::vector<Value>(std::span<const Start>)>;
  void elaborate_loop(const syntax::Statement& statement);
  bool has_only_scalars(const syntax::Loop& loop);
  std::vector<Start> elaborate_starts(const syntax::Loop& loop, bool takes_tensors);
  void infer_types(const syntax::Statement& statement, std::vector<Start>& starts, const LoopPass& pass);
  /// Runs `body`, and then forgets the names that it defined. The states may take those of the statement's results.
  void in_loop_scope(const syntax::Statement& statement, const std::function<void()>& body);
  void declare_next(const syntax::State& state, ScalarType type, std::vector<SizeExpr> shape);
  /// The last values of the states.
  std::vector<NodeId> elaborate_element_loop(const syntax::Statement& statement);
  void elaborate_element_statement(const syntax::Statement& statement);
  void define_element_value(syntax::Name name, const Value& value, syntax::ExprId written);
  void define_element_results(const syntax::Statement& statement);
  std::vector<TensorId> elaborate_steps(const syntax::Loop& loop, std::span<const Start> starts, NodeId extent);
  void elaborate_tensor_loop(const syntax::Statement& statement);

  // `grad`, in gradients.cpp.
  void find_variables(std::span<const syntax::Statement> statements);
  /// If a gradient is taken for the name, gives it a tensor of its own: a scalar would be folded into its uses, and an
  /// argument `may_be_shared` with another.
  void set_variable_apart(syntax::Name name, bool may_be_shared);
  void elaborate_gradient(const syntax::Statement& statement);
  TensorId elaborate_variable(syntax::ExprId id);
  /// A tensor's name, or else a scalar, which gets that name.
  TensorId elaborate_whole(syntax::ExprId id, syntax::Name name);

  const syntax::Kernel& kernel_;
  std::unordered_set<syntax::NameId> variables_;
  bool has_discarded_ = false;  ///< `_` names an unwanted result, and so may be defined again.
};

}  // namespace lanecast::frontend
