#include <algorithm>
#include <array>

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

Value Handles::value(const SharedPool& pool, ir::Expr expr) {
  return Value(std::make_shared<const ValueState>(ValueState{expr, pool}));
}

Buffer Handles::buffer(const SharedPool& pool, const ir::Buffer* buffer) {
  return Buffer(std::make_shared<const BufferState>(BufferState{buffer, pool}));
}

ir::Expr expression(const SharedPool& pool, const Value& value, std::optional<ir::Type> type) {
  const ValueState& state = Handles::state(value);
  if (state.pool && state.pool != pool) fail(ErrorKind::Usage, "a value belongs to another module");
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
Value derive(const Value& value, const Build& build) {
  const detail::SharedPool& pool = pool_of({&value, 1});
  return Handles::value(pool, build(detail::expression(pool, value)));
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

Value call(std::string_view operation, const std::vector<Value>& operands) {
  const std::optional<ir::Op> op = ir::parse_op(operation);
  if (!op) fail(ErrorKind::Usage, "there is no operation '{}'", operation);
  const detail::SharedPool& pool = pool_of(operands);
  const std::size_t first = ir::text::first_peer(*op);
  std::vector<ir::Expr> exprs = detail::peers(pool, std::span(operands).subspan(first));
  if (first == 1) exprs.insert(exprs.begin(), detail::expression(pool, operands[0]));
  return Handles::value(pool, ir::call(*op, std::move(exprs)));
}

Value cast(ScalarType type, const Value& value) {
  return derive(value, [&](ir::Expr expr) { return ir::cast(type, expr); });
}

Value bitcast(Type type, const Value& value) {
  return derive(value, [&](ir::Expr expr) { return ir::bitcast({type.scalar, type.lanes}, expr); });
}

Value broadcast(const Value& scalar, int lanes) {
  return derive(scalar, [&](ir::Expr expr) { return ir::broadcast(expr, lanes); });
}

Value slice(const Value& vector, int first, int lanes) {
  return derive(vector, [&](ir::Expr expr) { return ir::slice(expr, first, lanes); });
}

Value ramp(const Value& base, const Value& stride, int lanes) {
  const std::array<Value, 2> operands = {base, stride};
  const detail::SharedPool& pool = pool_of(operands);
  const std::vector<ir::Expr> exprs = detail::peers(pool, operands);
  return Handles::value(pool, ir::ramp(exprs[0], exprs[1], lanes));
}

}  // namespace lanecast::kernel_ir
