#pragma once

// What the builder's public handles hold.

#include <memory>
#include <optional>
#include <span>
#include <unordered_map>
#include <variant>
#include <vector>

#include "ir/module.h"
#include "ir/writer.h"
#include "lanecast/ir.h"

namespace lanecast::kernel_ir::detail {

using SharedPool = std::shared_ptr<ir::Pool>;

struct ValueState {
  std::variant<ir::Expr, bool, WideInt, double> content;
  SharedPool pool = {};  ///< Null for a number.
};

struct BufferState {
  const ir::Buffer* buffer = nullptr;
  SharedPool pool;
};

struct ModuleState {
  ir::Module module;
  std::vector<ir::Writer> writers = {};  ///< One for each kernel.
  std::unordered_map<std::string, int> fault_numbers = {};
};

struct Handles {
  static const ValueState& state(const Value& value);
  static const BufferState& state(const Buffer& buffer);
  static Value value(const SharedPool& pool, ir::Expr expr);
  static Buffer buffer(const SharedPool& pool, const ir::Buffer* buffer);
};

/// The value as an expression of `pool`. A number takes `type`, or else its default one.
ir::Expr expression(const SharedPool& pool, const Value& value, std::optional<ir::Type> type = {});

/// Numbers among the values take the type of the first expression.
std::vector<ir::Expr> peers(const SharedPool& pool, std::span<const Value> values);

}  // namespace lanecast::kernel_ir::detail
