#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

#include "driver/builder/handles.h"
#include "ir/complaint.h"
#include "ir/text/syntax.h"

namespace lanecast::kernel_ir {
namespace detail {

const ValueState& Handles::state(const Value& value) {
  if (!value.state_) fail(ErrorKind::Usage, "a value is used after it was moved from");
  return *value.state_;
}

const BufferState& Handles::state(const Buffer& buffer) {
  if (!buffer.state_) fail(ErrorKind::Usage, "a buffer is used after it was moved from");
  return *buffer.state_;
}

Value Handles::value(ValueState state) { return Value(std::make_shared<const ValueState>(std::move(state))); }

std::vector<Value> Handles::as_written(std::span<const Value> values) {
  std::vector<Value> copies(values.begin(), values.end());
  for (std::size_t n = 0; n < copies.size(); ++n) copies[n].is_temporary_ = values[n].is_temporary_;
  return copies;
}

Buffer Handles::buffer(const SharedPool& pool, const ir::Buffer* buffer) {
  return Buffer(std::make_shared<const BufferState>(BufferState{buffer, pool}));
}

namespace {

bool is_made_again(const Value& operand) { return Handles::is_temporary(operand) && Handles::state(operand).recipe; }

}  // namespace

Value derive(const SharedPool& pool, std::vector<Value> operands, Recipe recipe, bool is_statement) {
  const ir::Expr expr = recipe(operands);
  ValueState made = {.content = expr, .pool = pool, .takes_statements = is_statement};
  bool may_change = is_statement;
  for (Value& operand : operands) {
    const ValueState& given = Handles::state(operand);
    may_change = may_change || is_made_again(operand) || (given.module && !given.snapshot);
    made.takes_statements = made.takes_statements || (is_made_again(operand) && given.takes_statements);
    if (expr->is_volatile && given.module) std::tie(made.module, made.kernel) = std::tie(given.module, given.kernel);
    // What is never made again needs no history, which would grow with each step of a long computation.
    if (given.recipe && !is_made_again(operand)) {
      operand = Handles::value({given.content, given.pool, given.module, given.kernel, given.snapshot, given.epoch});
    }
  }
  if (made.module) {
    made.snapshot = made.module->writers[made.kernel].let("earlier", expr);
    made.epoch = made.module->epoch;
    made.module->snapshots.insert(made.snapshot->variable);
  }
  if (may_change) {
    made.recipe = std::move(recipe);
    made.operands = std::move(operands);
  }
  return Handles::value(std::move(made));
}

Value made_again(const Value& value) {
  const ValueState& state = Handles::state(value);
  if (!state.recipe) return value;
  std::vector<Value> operands;
  for (const Value& operand : state.operands) operands.push_back(made_again(operand));
  return derive(state.pool, std::move(operands), state.recipe);
}

ir::Expr expression(const SharedPool& pool, const Value& value, std::optional<ir::Type> type) {
  const ValueState& state = Handles::state(value);
  if (state.pool && state.pool != pool) fail(ErrorKind::Usage, "a value belongs to another module");
  if (state.snapshot && state.epoch != state.module->epoch) return state.snapshot;
  if (const auto* expr = std::get_if<ir::Expr>(&state.content)) return *expr;
  if (const auto* flag = std::get_if<bool>(&state.content)) return ir::boolean(*pool, *flag);
  const ir::Type wanted = type.value_or(ir::Type{value.type().scalar});
  if (const auto* real = std::get_if<double>(&state.content)) return ir::real(*pool, wanted, *real);
  const WideInt number = std::get<WideInt>(state.content);
  ir::demand(is_float(wanted.scalar) || ir::Facts{number, number}.fits(wanted.scalar), "{} is not a value of {}",
             number, wanted);
  return ir::integer(*pool, wanted, number);
}

std::vector<ir::Expr> peers(const SharedPool& pool, std::span<const Value> values) {
  auto anchor = std::find_if(values.begin(), values.end(),
                             [](const Value& value) { return Handles::state(value).pool != nullptr; });
  if (anchor == values.end()) {
    anchor =
        std::find_if(values.begin(), values.end(), [](const Value& value) { return is_float(value.type().scalar); });
  }
  const ir::Type type = {anchor == values.end() ? ScalarType::I32 : anchor->type().scalar};
  std::vector<ir::Expr> exprs;
  for (const Value& value : values) exprs.push_back(expression(pool, value, type));
  return exprs;
}

}  // namespace detail

namespace {

using detail::Handles;
using detail::ValueState;

const detail::SharedPool& pool_of(std::span<const Value> operands) {
  for (const Value& operand : operands) {
    if (Handles::state(operand).pool) return Handles::state(operand).pool;
  }
  fail(ErrorKind::Usage, "an operation needs an operand that is not a C++ number; Builder::constant makes one");
}

template <typename Build>
Value transform(Value value, Build build) {
  const detail::SharedPool pool = pool_of({&value, 1});
  return detail::derive(pool, Handles::as_written({&value, 1}), [pool, build](std::span<const Value> operands) {
    return build(detail::expression(pool, operands[0]));
  });
}

}  // namespace

Value::Value(bool flag) : state_(std::make_shared<const ValueState>(ValueState{flag})) {}
Value::Value(std::int64_t number) : state_(std::make_shared<const ValueState>(ValueState{WideInt{number}})) {}
Value::Value(std::uint64_t number) : state_(std::make_shared<const ValueState>(ValueState{WideInt{number}})) {}
Value::Value(double number) : state_(std::make_shared<const ValueState>(ValueState{number})) {}

Type Value::type() const {
  const auto& content = Handles::state(*this).content;
  if (const auto* expr = std::get_if<ir::Expr>(&content)) return {(*expr)->type.scalar, (*expr)->type.lanes};
  if (std::holds_alternative<bool>(content)) return {ScalarType::Bool};
  return {std::holds_alternative<double>(content) ? ScalarType::F32 : ScalarType::I32};
}

Value call(std::string_view operation, std::initializer_list<Value> operands) {
  return call(operation, Handles::as_written(operands));
}

Value call(std::string_view operation, std::vector<Value> operands) {
  const std::optional<ir::Op> op = ir::parse_op(operation);
  if (!op) fail(ErrorKind::Usage, "there is no operation '{}'", operation);
  const detail::SharedPool pool = pool_of(operands);
  return detail::derive(pool, std::move(operands), [pool, op = *op](std::span<const Value> values) {
    const std::size_t first = ir::text::first_peer(op);
    std::vector<ir::Expr> exprs = detail::peers(pool, values.subspan(first));
    if (first == 1) exprs.insert(exprs.begin(), detail::expression(pool, values[0]));
    return ir::call(op, std::move(exprs));
  });
}

Value cast(ScalarType type, Value value) {
  return transform(std::move(value), [=](ir::Expr expr) { return ir::cast(type, expr); });
}

Value bitcast(Type type, Value value) {
  return transform(std::move(value), [=](ir::Expr expr) { return ir::bitcast({type.scalar, type.lanes}, expr); });
}

Value broadcast(Value scalar, int lanes) {
  return transform(std::move(scalar), [=](ir::Expr expr) { return ir::broadcast(expr, lanes); });
}

Value slice(Value vector, int first, int lanes) {
  return transform(std::move(vector), [=](ir::Expr expr) { return ir::slice(expr, first, lanes); });
}

Value ramp(Value base, Value stride, int lanes) {
  const std::array operands = {std::move(base), std::move(stride)};
  const detail::SharedPool pool = pool_of(operands);
  return detail::derive(pool, Handles::as_written(operands), [pool, lanes](std::span<const Value> values) {
    const std::vector<ir::Expr> exprs = detail::peers(pool, values);
    return ir::ramp(exprs[0], exprs[1], lanes);
  });
}

}  // namespace lanecast::kernel_ir
