#include <algorithm>
#include <array>
#include <unordered_set>
#include <utility>

#include "driver/backend/backend.h"
#include "driver/builder/handles.h"
#include "ir/complaint.h"
#include "ir/passes/rewriting.h"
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

  Value wrap(ir::Expr expr) const { return Handles::value({expr, pool}); }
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

/// Without the snapshots that nothing has needed.
ir::Module finished(const ModuleState& state) {
  ir::Module module = state.module;
  for (ir::Kernel& kernel : module.kernels) {
    std::unordered_set<const ir::Variable*> unused = state.snapshots;
    ir::for_each_node(kernel.body, [&](ir::Expr node) { unused.erase(node->variable); });
    ir::expand_statements(kernel.body, [&](ir::Stmt stmt, ir::Block& out) {
      const ir::Let* let = stmt.as<ir::Let>();
      if (!let || !unused.contains(let->variable)) out.push_back(std::move(stmt));
    });
  }
  return module;
}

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

Value Builder::constant(Type type, Value number) const {
  const detail::SharedPool pool = state_->module.pool;
  return detail::derive(pool, Handles::as_written({&number, 1}), [pool, type](std::span<const Value> values) {
    return ir::broadcast(ir::cast(type.scalar, detail::expression(pool, values[0], ir::Type{type.scalar})), type.lanes);
  });
}

Value Builder::let(std::string name, const Value& value) const {
  const Site site(state_, kernel_);
  return site.wrap(site.writer.let(std::move(name), site.unwrap(value)));
}

Value Builder::var(std::string name, const Value& initial) const {
  const Site site(state_, kernel_);
  return Handles::value({site.writer.var(std::move(name), site.unwrap(initial)), site.pool, state_, kernel_});
}

void Builder::assign(const Value& variable, const Value& value) const {
  const Site site(state_, kernel_);
  const ir::Expr target = site.unwrap(variable);
  ir::demand(target->is_volatile && !Handles::state(variable).snapshot, "only what 'var' gives can be assigned");
  site.writer.assign(target, site.unwrap(value, target->type.scalar));
  ++state_->epoch;
}

Value Builder::load(Access from, int lanes) const {
  const auto recipe = [state = state_, kernel = kernel_, buffer = from.buffer, lanes](std::span<const Value> values) {
    const Site site(state, kernel);
    const ir::Access access = site.unwrap({buffer, values[0], values[1]});
    return site.writer.load(access, lanes == 1 ? access.index->type.lanes : lanes);
  };
  const std::array operands = {std::move(from.index), std::move(from.predicate)};
  const bool is_statement = Handles::state(from.buffer).buffer->writable;
  return detail::derive(state_->module.pool, Handles::as_written(operands), recipe, is_statement);
}

void Builder::store(const Access& to, const Value& value) const {
  const Site site(state_, kernel_);
  const ir::Access access = site.unwrap(to);
  const ir::Expr stored = site.unwrap(value, access.buffer->element);
  const int lanes = std::max(access.index->type.lanes, access.predicate->type.lanes);
  site.writer.store(access, stored->type.lanes == 1 ? ir::broadcast(stored, lanes) : stored);
}

Value Builder::atomic(std::string_view operation, Access at, std::initializer_list<Value> operands) const {
  return atomic(operation, std::move(at), Handles::as_written(operands));
}

Value Builder::atomic(std::string_view operation, Access at, std::vector<Value> operands) const {
  const auto op = ir::text::find_name<ir::AtomicOp>(ir::text::kAtomicNames, operation);
  if (!op) fail(ErrorKind::Usage, "there is no atomic '{}'", operation);
  const std::size_t count = op == ir::AtomicOp::CompareExchange ? 2 : 1;
  if (operands.size() != count)
    fail(ErrorKind::Usage, "{} takes {} operands, not {}", operation, count, operands.size());
  const auto recipe = [state = state_, kernel = kernel_, buffer = at.buffer, op, count](std::span<const Value> values) {
    const Site site(state, kernel);
    const ir::Access access = site.unwrap({buffer, values[count], values[count + 1]});
    const ScalarType type = access.buffer->element;
    const ir::Atomic atomic = {*op, access, site.unwrap(values[count - 1], type),
                               count == 2 ? site.unwrap(values[0], type) : ir::Expr(),
                               site.pool->variable("old", {type})};
    site.writer.add({atomic});
    return ir::use(*site.pool, atomic.previous);
  };
  operands.push_back(std::move(at.index));
  operands.push_back(std::move(at.predicate));
  return detail::derive(state_->module.pool, std::move(operands), recipe, /*is_statement=*/true);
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
  ++state_->epoch;
  site.writer.loop(std::move(name), bounds[0], bounds[1], bounds[2],
                   [&](ir::Expr counter) { body(site.wrap(counter)); });
}

void Builder::loop_while(Value condition, const std::function<void()>& body) const {
  const Site site(state_, kernel_);
  const auto present = [&] { return site.unwrap(detail::made_again(condition)); };
  if (Handles::state(condition).takes_statements) {
    const ir::Expr again =
        site.writer.var("again", Handles::is_temporary(condition) ? site.unwrap(condition) : present());
    ++state_->epoch;
    return site.writer.loop_while(again, [&] {
      body();
      site.writer.assign(again, present());
    });
  }
  ++state_->epoch;
  const ir::Expr holds = present();
  ir::demand(holds->is_volatile || ir::is_false(holds),
             "the condition of loop_while never changes: a Value that has a C++ name keeps what it was, so write "
             "the variable or the load in the condition itself");
  ++state_->epoch;
  site.writer.loop_while(holds, body);
}

void Builder::barrier(bool global) const { Site(state_, kernel_).writer.add({ir::Barrier{global}}); }

Value Builder::shuffle(Value value, Value source, int width) const {
  const auto recipe = [state = state_, kernel = kernel_, width](std::span<const Value> values) {
    const Site site(state, kernel);
    return site.writer.shuffle(site.unwrap(values[0]), site.unwrap(values[1]), width);
  };
  const std::array operands = {std::move(value), std::move(source)};
  return detail::derive(state_->module.pool, Handles::as_written(operands), recipe, /*is_statement=*/true);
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
  run_on_deep_stack([&] { text = ir::print(finished(*state_)); });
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
