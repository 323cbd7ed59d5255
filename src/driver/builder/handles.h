#pragma once

// What the builder's public handles hold.

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <unordered_map>
#include <unordered_set>
#include <variant>
#include <vector>

#include "ir/module.h"
#include "ir/writer.h"
#include "lanecast/ir.h"

namespace lanecast::kernel_ir::detail {

using SharedPool = std::shared_ptr<ir::Pool>;

/// Makes a value from its operands, adding any statement that this takes.
using Recipe = std::function<ir::Expr(std::span<const Value>)>;

struct ValueState {
  std::variant<ir::Expr, bool, WideInt, double> content;
  SharedPool pool = {};  ///< Null for a number.

  /// If `content` reads a variable: its module and kernel.
  std::shared_ptr<ModuleState> module = {};
  std::size_t kernel = 0;
  /// Unless it is the variable itself: a name for what it was when made, to be used once the module's epoch moves on.
  ir::Expr snapshot = {};
  int epoch = 0;

  /// Kept if making it again might give another value.
  Recipe recipe = {};
  std::vector<Value> operands = {};
  bool takes_statements = false;
};

struct BufferState {
  const ir::Buffer* buffer = nullptr;
  SharedPool pool;
};

struct ModuleState {
  ir::Module module;
  std::vector<ir::Writer> writers = {};  ///< One for each kernel.
  std::unordered_map<std::string, int> fault_numbers = {};
  /// Moves on wherever a variable may have changed.
  int epoch = 0;
  std::unordered_set<const ir::Variable*> snapshots = {};
};

struct Handles {
  static const ValueState& state(const Value& value);
  static const BufferState& state(const Buffer& buffer);
  static Value value(ValueState state);
  static bool is_temporary(const Value& value) { return value.is_temporary_; }
  /// Copies that stay temporaries.
  static std::vector<Value> as_written(std::span<const Value> values);
  static Buffer buffer(const SharedPool& pool, const ir::Buffer* buffer);
};

/// `is_statement` says that the recipe's result can change though its operands do not.
Value derive(const SharedPool& pool, std::vector<Value> operands, Recipe recipe, bool is_statement = false);

/// Makes a value once more, from the present values of its variables and temporaries.
Value made_again(const Value& value);

/// The value as an expression of `pool`. A number takes `type`, or else its default one.
ir::Expr expression(const SharedPool& pool, const Value& value, std::optional<ir::Type> type = {});

/// Numbers among the values take the type of the first expression.
std::vector<ir::Expr> peers(const SharedPool& pool, std::span<const Value> values);

}  // namespace lanecast::kernel_ir::detail
