#pragma once

// A file as parsed. Calls are resolved; the names of values are not.

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "frontend/literal.h"
#include "program/program.h"

namespace lanecast::frontend::syntax {

using ExprId = std::int32_t;
using NameId = std::int32_t;

constexpr std::size_t kMaxRank = 8;

enum class ExprKind : std::uint8_t {
  Number,     ///< `File::numbers[id]`
  Bool,       ///< `id` is 0 or 1.
  Name,       ///< `File::names[id]`
  Read,       ///< The name `id`, at the operands.
  Fallback,   ///< A `Read`, then its fallback.
  Operation,  ///< `op`, spelt `File::names[id]`
  Mirrored,   ///< `>` or `>=`: an `Operation` with its operands the other way round.
  LogicalNot,
  Clamp,
  Cast,          ///< To `type`.
  Bitcast,       ///< To `type`.
  FunctionCall,  ///< `File::functions[id]`
  KernelCall,    ///< `File::kernels[id]`
  /// `grad`: a loss, then the variables. If `id` is not 0: that many results, their gradients, then the variables.
  Gradient,
  Random,
  Table,      ///< Of the shape `File::table_shapes[id]`, row-major.
  Lookup,     ///< A `Table`, then its subscripts. Messages call it `File::names[id]`.
  Reduction,  ///< The `Reducer` `id` over `Index` operands, of the last operand.
  Index,      ///< The name `id`, with its written extent as operand, if any.
};

enum class Reducer : std::uint8_t {
  Sum,
  Prod,
  Mean,
  Max,
  Min,
  ArgMax,
  ArgMin,
  Any,
  All,
  CumSum,
  CumMax,
  CumProd,
  CumMin,
  Sort,
  ArgSort
};

constexpr bool is_scan(Reducer reducer) { return reducer >= Reducer::CumSum; }

struct TypeName {
  ScalarType fixed = ScalarType::F32;
  std::int16_t variable = -1;  ///< If not negative, its place among the kernel's type variables.
};

struct Expr {
  ExprKind kind = ExprKind::Number;
  Op op = Op::Constant;
  TypeName type = {};
  std::int32_t id = 0;
  Location location = {};
  std::vector<ExprId> operands = {};
};

struct Name {
  NameId id = 0;
  Location location = {};
};

struct Parameter {
  Name name;
  ParameterKind kind = ParameterKind::Scalar;
  TypeName type = {};
  std::vector<ExprId> extents = {};
  std::optional<ExprId> value = {};  ///< A default, or the tensor that it starts from.
};

enum class StatementKind : std::uint8_t { Definition, Table, Scatter, Call, Gradient, Declaration, Require, Loop };

struct Statement {
  StatementKind kind = StatementKind::Definition;
  Location location = {};
  std::vector<Name> targets = {};
  std::vector<ExprId> indices = {};       ///< Each an `Index`.
  std::vector<ExprId> subscripts = {};    ///< A scatter's.
  std::optional<Reduction> combine = {};  ///< For `+=`, `max=` and `min=`.
  ExprId value = -1;
  std::optional<ExprId> condition = {};
  Parameter declared = {};
  std::int32_t loop = -1;                     ///< Its place in `File::loops`.
  std::vector<ExprId> repeated_indices = {};  ///< Those of a loop's other results, one after another.
};

struct State {
  Name name;
  ExprId start = -1;
  Parameter next;  ///< `name'`, which starts from `name`.
  bool has_next = false;
};

struct Loop {
  Location location;
  ExprId index = -1;
  std::vector<State> states = {};
  std::optional<ExprId> condition = {};
  std::vector<Statement> statements = {};
  std::int64_t terms = 0;  ///< Of its condition and statements, as in `Cost`.
  bool reduces = false;    ///< Either holds a reduction.
};

/// What inlining a function or kernel comes to.
struct Cost {
  std::int64_t operations = 0;
  std::int64_t terms = 0;  ///< Names, numbers, calls and statements too.
};

struct Function {
  Name name;
  std::vector<Name> parameters = {};
  ExprId body = -1;
  Cost cost = {};
};

struct Kernel {
  Name name;
  std::vector<Name> type_variables = {};
  std::vector<Parameter> inputs = {};
  std::vector<Parameter> outputs = {};
  std::vector<Statement> statements = {};
  Cost cost = {};
};

struct Constant {
  Name name;
  ExprId value = -1;
};

struct File {
  std::shared_ptr<const Source> source;
  std::vector<std::string> names;
  std::vector<Literal> numbers;
  std::vector<Expr> exprs;
  std::vector<Function> functions;
  std::vector<Kernel> kernels;
  std::vector<Loop> loops;
  std::vector<std::vector<std::int64_t>> table_shapes;
  std::map<NameId, Constant> constants;

  /// Null unless one of that name is defined ahead of this use.
  const Constant* find_constant(Name use) const {
    const auto found = constants.find(use.id);
    return found != constants.end() && found->second.name.location.offset < use.location.offset ? &found->second
                                                                                                : nullptr;
  }
};

}  // namespace lanecast::frontend::syntax
