#include "ir/writer.h"

#include <algorithm>
#include <utility>

namespace lanecast::ir {
namespace {

Access with_predicate(Pool& pool, Access access) {
  if (!access.predicate) access.predicate = boolean(pool, true);
  return access;
}

bool is_ruled_out(const Access& access) { return access.predicate && is_false(access.predicate); }

}  // namespace

void Writer::add(Stmt stmt) {
  if (stmt.location.offset == Location::kNowhere) stmt.location = location_;
  block_->push_back(std::move(stmt));
}

Expr Writer::let(std::string name, Expr value, std::optional<Facts> facts) {
  Facts known = value->facts;
  if (facts) {
    known = {std::max(known.low, facts->low), std::min(known.high, facts->high),
             std::max(known.zero_bits, facts->zero_bits)};
    // Promises that contradict what is known are made only in code that never runs.
    if (known.low > known.high) known = value->facts;
  }
  const bool is_news =
      known.low > value->facts.low || known.high < value->facts.high || known.zero_bits > value->facts.zero_bits;
  if (value->op == Op::Constant || (value->op == Op::Variable && !value->is_volatile && !is_news)) return value;
  const Variable* variable = pool_.variable(std::move(name), value->type, false, known);
  add({Let{variable, value}});
  return use(pool_, variable);
}

Expr Writer::var(std::string name, Expr initial) {
  const Variable* variable = pool_.variable(std::move(name), initial->type, true);
  add({Let{variable, initial}});
  return use(pool_, variable);
}

void Writer::assign(Expr variable, Expr value) {
  if (value != variable) add({Assign{variable->variable, broadcast(value, variable->type.lanes)}});
}

Expr Writer::load(const Access& from, int lanes) {
  if (!from.buffer->writable) return ir::load(from, lanes);
  const Type type = {from.buffer->element, lanes};
  if (is_ruled_out(from)) return constant_bits(pool_, type, 0);
  const Variable* variable = pool_.variable(from.buffer->name + "_value", type);
  add({Load{variable, with_predicate(pool_, from)}});
  return use(pool_, variable);
}

void Writer::store(const Access& to, Expr value) {
  if (!is_ruled_out(to)) add({Store{with_predicate(pool_, to), value}});
}

void Writer::atomic(AtomicOp op, const Access& at, Expr value) {
  if (!is_ruled_out(at)) add({Atomic{op, with_predicate(pool_, at), value}});
}

Expr Writer::fetching_atomic(AtomicOp op, const Access& at, Expr value) {
  const Variable* previous = pool_.variable("previous", value->type);
  add({Atomic{op, with_predicate(pool_, at), value, {}, previous}});
  return use(pool_, previous);
}

void Writer::when(Expr condition, const std::function<void()>& then, const std::function<void()>& otherwise) {
  if (const auto known = constant_value(condition)) {
    const auto& taken = *known != 0 ? then : otherwise;
    if (taken) taken();
    return;
  }
  Block first = nested(then);
  Block second = nested(otherwise);
  if (!first.empty() || !second.empty()) add({If{condition, std::move(first), std::move(second)}});
}

void Writer::loop(std::string name, Expr begin, Expr end, const Operand& step, const std::function<void(Expr)>& body,
                  int unroll) {
  if (begin->facts.low >= end->facts.high) return;
  const Expr stride = step.beside(begin);
  const Variable* variable = pool_.variable(std::move(name), begin->type, false, loop_facts(begin, end, stride));
  Block block = nested([&] { body(use(pool_, variable)); });
  if (!block.empty()) add({For{variable, begin, end, stride, std::move(block), unroll}});
}

void Writer::loop_while(Expr condition, const std::function<void()>& body) {
  if (is_false(condition)) return;
  Block block = nested(body);
  add({While{condition, std::move(block)}});
}

Expr Writer::shuffle(Expr value, Expr source, int width) {
  const Variable* variable = pool_.variable("other", value->type);
  add({Shuffle{variable, value, source, width}});
  return use(pool_, variable);
}

void Writer::check(Expr condition, int fault, Expr value) {
  if (is_true(condition)) return;
  if (value && condition->type.lanes == 1) condition = broadcast(condition, value->type.lanes);
  if (!condition->is_volatile && !(value && value->is_volatile)) {
    const std::array key = {condition->id, fault, value ? value->id : -1};
    if (std::ranges::any_of(checks_, [&](const auto& made) { return made.contains(key); })) return;
    checks_.back().insert(key);
  }
  add({Check{condition, fault, value}});
}

Block Writer::nested(const std::function<void()>& body) {
  Block block;
  if (!body) return block;
  Block* outer = std::exchange(block_, &block);
  checks_.emplace_back();
  const auto close = [&] {
    block_ = outer;
    checks_.pop_back();
  };
  try {
    body();
  } catch (...) {
    close();
    throw;
  }
  close();
  return block;
}

}  // namespace lanecast::ir
