#include "ir/passes/emulate/lowering.h"

#include <algorithm>
#include <utility>
#include <variant>

namespace lanecast::ir {

Expr with_type(Expr node, Type type, std::vector<Expr> operands) {
  NodeKey key = *node.get();
  key.type = type;
  key.operands = std::move(operands);
  return fold(*node->pool, std::move(key));
}

void Lowering::run() {
  kernel_.body = lower_block(kernel_.body);
  for (const Buffer*& buffer : kernel_.buffers) buffer = replacement(buffer);
  for (const Buffer*& buffer : kernel_.locals) buffer = replacement(buffer);
}

Lowering::Parts Lowering::lower(Expr node) {
  if (node->op == Op::Load) return load({node->buffer, node->operands[0], node->operands[1]}, node->type);
  if (const auto known = variables_.find(node->variable); known != variables_.end()) return known->second;
  return {rebuild(node, first_parts(node->operands))};
}

Lowering::Parts Lowering::load(const Access& from, Type type) { return {writer().load(lowered(from), type.lanes)}; }

void Lowering::store(const Access& to, Expr value) {
  const Access target = lowered(to);
  writer().store(target, one(value));
}

void Lowering::atomic(const Atomic& old) {
  writer().add(
      {Atomic{old.op, lowered(old.at), one(old.value), old.expected ? one(old.expected) : Expr(), old.previous}});
}

std::optional<Facts> Lowering::facts_of_part(const Variable& old, std::size_t /*place*/) {
  return is_float(old.type.scalar) ? std::nullopt : std::optional(old.facts);
}

const Lowering::Parts& Lowering::parts(Expr old) {
  if (const auto known = parts_.find(old); known != parts_.end()) return known->second;
  Parts result = lower(old);
  return parts_[old] = std::move(result);
}

std::vector<Expr> Lowering::first_parts(const std::vector<Expr>& old) {
  std::vector<Expr> result;
  for (const Expr value : old) result.push_back(one(value));
  return result;
}

Access Lowering::lowered(const Access& old) {
  return {replacement(old.buffer), one(old.index), old.predicate ? one(old.predicate) : boolean(pool_, true)};
}

void Lowering::replace_buffer(const Buffer* old, Buffer description) {
  buffers_[old] = pool_.buffer(std::move(description));
}

void Lowering::reinterpret_buffer(const Buffer* old, ScalarType element) {
  const int from = bit_width(old->element);
  const int to = bit_width(element);
  Buffer description = *old;
  description.element = element;
  description.elements = ceil_div(old->elements * from, to);
  if (from != to && !old->table.empty()) {
    description.table.assign(description.elements, 0);
    const int step = std::min(from, to);
    for (std::int64_t bit = 0; bit < std::ssize(old->table) * from; bit += step) {
      const std::uint64_t piece = old->table[bit / from] >> bit % from & ((std::uint64_t{1} << step) - 1);
      description.table[bit / to] |= piece << bit % to;
    }
  }
  replace_buffer(old, std::move(description));
}

std::vector<const Buffer*> Lowering::all_buffers() const {
  std::vector<const Buffer*> all = kernel_.buffers;
  all.insert(all.end(), kernel_.locals.begin(), kernel_.locals.end());
  return all;
}

const Buffer* Lowering::replacement(const Buffer* old) const {
  const auto known = buffers_.find(old);
  return known == buffers_.end() ? old : known->second;
}

Block Lowering::lower_block(const Block& old) {
  Block block;
  Writer inner(pool_, block);
  Writer* const outer = std::exchange(writer_, &inner);
  for (const Stmt& stmt : old) {
    const std::size_t first = block.size();
    std::visit([&](const auto& kind) { lower_stmt(kind); }, stmt.kind);
    for (std::size_t i = first; i < block.size(); ++i) block[i].location = stmt.location;
  }
  writer_ = outer;
  return block;
}

void Lowering::lower_stmt(const Let& old) {
  const Variable& variable = *old.variable;
  Parts values = held(&variable, old.value);
  for (std::size_t place = 0; place < values.size(); ++place) {
    const std::string name = values.size() == 1 ? variable.name : variable.name + "_" + std::to_string(place);
    const std::optional<Facts> facts = facts_of_part(variable, place);
    if (variable.is_mutable) {
      const Variable* part = pool_.variable(name, values[place]->type, true, facts);
      writer().add({Let{part, values[place]}});
      values[place] = use(pool_, part);
    } else {
      values[place] = writer().let(name, values[place], facts);
    }
  }
  substitute(&variable, std::move(values));
}

void Lowering::lower_stmt(const Assign& old) {
  const Parts& targets = variables_.at(old.variable);
  Parts values = held(old.variable, old.value);
  // A later part may read an earlier one, which must still have its old value.
  for (std::size_t place = 1; place < values.size(); ++place) {
    if (values[place]->is_volatile) values[place] = writer().let("next", values[place]);
  }
  for (std::size_t place = 0; place < values.size(); ++place) writer().assign(targets[place], values[place]);
}

void Lowering::lower_stmt(const Load& old) {
  const Variable& variable = *old.variable;
  Parts values = load(old.from, variable.type);
  const Facts whole = Facts::of(variable.type.scalar);
  const bool is_promised = is_integer(variable.type.scalar) &&
                           (variable.facts.zero_bits > 0 || !whole.within(variable.facts.low, variable.facts.high));
  for (std::size_t place = 0; place < values.size(); ++place) {
    if (is_promised || values[place]->is_volatile)
      values[place] = writer().let(variable.name, values[place], facts_of_part(variable, place));
  }
  substitute(&variable, std::move(values));
}

void Lowering::lower_stmt(const If& old) {
  writer().add({If{one(old.condition), lower_block(old.then), lower_block(old.otherwise)}});
}

void Lowering::lower_stmt(const For& old) {
  const Expr begin = one(old.begin);
  const Variable* variable = old.variable;
  if (begin->type != variable->type) {
    variable = pool_.variable(variable->name, begin->type, false, variable->facts);
    substitute(old.variable, {use(pool_, variable)});
  }
  writer().add({For{variable, begin, one(old.end), one(old.step), lower_block(old.body), old.unroll}});
}

void Lowering::lower_stmt(const While& old) { writer().add({While{one(old.condition), lower_block(old.body)}}); }

void Lowering::lower_stmt(const Shuffle& old) {
  writer().add({Shuffle{old.variable, one(old.value), one(old.source), old.width}});
}

void Lowering::lower_stmt(const Check& old) {
  writer().check(one(old.condition), old.fault, old.value ? one(old.value) : Expr());
}

void Lowering::lower_stmt(const MatrixStmt& old) {
  MatrixStmt stmt = old;
  stmt.operands = first_parts(old.operands);
  for (const Buffer*& buffer : stmt.buffers) buffer = replacement(buffer);
  writer().add({std::move(stmt)});
}

}  // namespace lanecast::ir
