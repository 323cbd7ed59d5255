#include <algorithm>
#include <array>
#include <utility>

#include "driver/backend/backend.h"
#include "driver/builder/handles.h"
#include "ir/complaint.h"
#include "ir/text.h"
#include "ir/text/syntax.h"
#include "ir/verify.h"
#include "support/named_targets.h"
#include "support/platform/deep_stack.h"

namespace lanecast::kernel_ir {
namespace {

using detail::Handles;
using detail::ModuleState;

/// One kernel of a module, and the crossings between its public handles and the IR.
struct Site {
  Site(const std::shared_ptr<ModuleState>& state, std::size_t index)
      : pool(state->module.pool), kernel(state->module.kernels[index]), writer(state->writers[index]) {}

  Value wrap(ir::Expr expr) const { return Handles::value(pool, expr); }
  ir::Expr unwrap(const Value& value) const { return detail::expression(pool, value); }
  ir::Expr unwrap(const Value& value, ScalarType type) const { return detail::expression(pool, value, ir::Type{type}); }

  ir::Access unwrap(const Access& access) const {
    const detail::BufferState& buffer = Handles::state(access.buffer);
    if (buffer.pool != pool) fail(ErrorKind::Usage, "the buffer '{}' belongs to another module", buffer.buffer->name);
    return {buffer.buffer, unwrap(access.index), unwrap(access.predicate)};
  }

  const detail::SharedPool& pool;
  const ir::Kernel& kernel;
  ir::Writer& writer;
};

int checked_axis(int axis) {
  if (axis < 0 || axis > 2) fail(ErrorKind::Usage, "an axis is 0, 1 or 2, not {}", axis);
  return axis;
}

}  // namespace

Buffer Builder::buffer(std::string_view name) const {
  const Site site(state_, kernel_);
  for (const auto* buffers : {&site.kernel.buffers, &site.kernel.locals}) {
    for (const ir::Buffer* buffer : *buffers) {
      if (buffer->name == name) return Handles::buffer(site.pool, buffer);
    }
  }
  fail(ErrorKind::Usage, "the kernel '{}' has no buffer '{}'", site.kernel.name, name);
}

Value Builder::parameter(std::string_view name) const {
  const Site site(state_, kernel_);
  for (const ir::Variable* constant : site.kernel.constants) {
    if (constant->name == name) return site.wrap(ir::use(*site.pool, constant));
  }
  fail(ErrorKind::Usage, "the kernel '{}' has no scalar or size '{}'", site.kernel.name, name);
}

Value Builder::local_id(int axis) const {
  const Site site(state_, kernel_);
  const int threads = site.kernel.workgroup[checked_axis(axis)];
  return site.wrap(ir::local_id(*site.pool, axis, threads));
}

Value Builder::group_id(int axis) const {
  const Site site(state_, kernel_);
  checked_axis(axis);
  std::int64_t most = 0;
  for (const Variant& variant : state_->module.plan.variants) {
    for (const Launch& launch : variant.launches) {
      if (launch.kernel != static_cast<int>(kernel_)) continue;
      const std::optional<std::int64_t> groups = launch.groups[axis].constant();
      if (!groups) return site.wrap(ir::group_id(*site.pool, axis, 0));
      most = std::max(most, *groups);
    }
  }
  return site.wrap(ir::group_id(*site.pool, axis, most));
}

Value Builder::constant(Type type, const Value& number) const {
  const Site site(state_, kernel_);
  return site.wrap(ir::broadcast(ir::cast(type.scalar, site.unwrap(number, type.scalar)), type.lanes));
}

Value Builder::let(std::string name, const Value& value) const {
  const Site site(state_, kernel_);
  return site.wrap(site.writer.let(std::move(name), site.unwrap(value)));
}

Value Builder::var(std::string name, const Value& initial) const {
  const Site site(state_, kernel_);
  return site.wrap(site.writer.var(std::move(name), site.unwrap(initial)));
}

void Builder::assign(const Value& variable, const Value& value) const {
  const Site site(state_, kernel_);
  const ir::Expr target = site.unwrap(variable);
  ir::demand(target->op == ir::Op::Variable && target->is_volatile, "only what 'var' gives can be assigned");
  site.writer.assign(target, site.unwrap(value, target->type.scalar));
}

Value Builder::load(const Access& from, int lanes) const {
  const Site site(state_, kernel_);
  const ir::Access access = site.unwrap(from);
  return site.wrap(site.writer.load(access, lanes == 1 ? access.index->type.lanes : lanes));
}

void Builder::store(const Access& to, const Value& value) const {
  const Site site(state_, kernel_);
  const ir::Access access = site.unwrap(to);
  const ir::Expr stored = site.unwrap(value, access.buffer->element);
  const int lanes = std::max(access.index->type.lanes, access.predicate->type.lanes);
  site.writer.store(access, stored->type.lanes == 1 ? ir::broadcast(stored, lanes) : stored);
}

Value Builder::atomic(std::string_view operation, const Access& at, const std::vector<Value>& operands) const {
  const Site site(state_, kernel_);
  const auto op = ir::text::find_name<ir::AtomicOp>(ir::text::kAtomicNames, operation);
  if (!op) fail(ErrorKind::Usage, "there is no atomic '{}'", operation);
  const std::size_t count = op == ir::AtomicOp::CompareExchange ? 2 : 1;
  if (operands.size() != count)
    fail(ErrorKind::Usage, "{} takes {} operands, not {}", operation, count, operands.size());
  const ir::Access access = site.unwrap(at);
  const ScalarType type = access.buffer->element;
  const ir::Atomic atomic = {*op, access, site.unwrap(operands.back(), type),
                             count == 2 ? site.unwrap(operands[0], type) : ir::Expr(),
                             site.pool->variable("old", {type})};
  site.writer.add({atomic});
  return site.wrap(ir::use(*site.pool, atomic.previous));
}

void Builder::when(const Value& condition, const std::function<void()>& then,
                   const std::function<void()>& otherwise) const {
  const Site site(state_, kernel_);
  site.writer.when(site.unwrap(condition), then, otherwise);
}

void Builder::loop(std::string name, const Value& begin, const Value& end, const Value& step,
                   const std::function<void(Value)>& body) const {
  const Site site(state_, kernel_);
  const std::vector<ir::Expr> bounds = detail::peers(site.pool, std::array{begin, end, step});
  for (ir::Expr bound : bounds) {
    ir::demand(is_integer(bound->type.scalar) && bound->type == bounds[0]->type.with_lanes(1),
               "a loop counts in one scalar integer type, not {} and {}", bounds[0]->type, bound->type);
  }
  site.writer.loop(std::move(name), bounds[0], bounds[1], bounds[2],
                   [&](ir::Expr counter) { body(site.wrap(counter)); });
}

void Builder::loop_while(const Value& condition, const std::function<void()>& body) const {
  const Site site(state_, kernel_);
  site.writer.loop_while(site.unwrap(condition), body);
}

void Builder::barrier(bool global) const { Site(state_, kernel_).writer.add({ir::Barrier{global}}); }

Value Builder::shuffle(const Value& value, const Value& source, int width) const {
  const Site site(state_, kernel_);
  return site.wrap(site.writer.shuffle(site.unwrap(value), site.unwrap(source), width));
}

void Builder::check(const Value& condition, const std::string& message) const {
  const Site site(state_, kernel_);
  const ir::Expr holds = site.unwrap(condition);
  std::vector<std::string>& faults = state_->module.plan.faults;
  const auto [entry, is_new] = state_->fault_numbers.emplace(message, static_cast<int>(faults.size()));
  if (is_new) faults.push_back(message);
  site.writer.check(holds, entry->second);
}

Module::Module(std::string text, std::string file_name)
    : state_(std::make_shared<ModuleState>(ModuleState{ir::parse({std::move(file_name), std::move(text)})})) {
  ir::Module& module = state_->module;
  for (ir::Kernel& kernel : module.kernels) state_->writers.emplace_back(*module.pool, kernel.body);
  for (int i = 0; i < std::ssize(module.plan.faults); ++i) state_->fault_numbers.emplace(module.plan.faults[i], i);
}

Builder Module::kernel(std::string_view name) const {
  for (std::size_t i = 0; i < state_->module.kernels.size(); ++i) {
    if (state_->module.kernels[i].name == name) return {state_, i};
  }
  fail(ErrorKind::Usage, "there is no kernel '{}'", name);
}

void Module::verify() const {
  run_on_deep_stack([&] { ir::verify(state_->module); });
}

std::string Module::print() const {
  std::string text;
  run_on_deep_stack([&] { text = ir::print(state_->module); });
  return text;
}

Code Module::emit(std::string_view target) const {
  const Executable executable = driver::generate_code(state_->module, named_target(target));
  Code code;
  for (const KernelCode& kernel : executable.kernels)
    code.files.push_back({driver::file_name(kernel, executable.format), kernel.code});
  code.plan = driver::plan_json(executable);
  return code;
}

}  // namespace lanecast::kernel_ir
