#include <unordered_map>
#include <utility>
#include <vector>

#include "ir/build.h"
#include "ir/passes/lower.h"
#include "ir/passes/rewriting.h"

namespace lanecast::ir {
namespace {

/// Whether lane k of a vector index is lane 0 plus k, wherever all of them are in range.
bool is_consecutive(Expr index) {
  const int lanes = index->type.lanes;
  const Expr first = lane(index, 0);
  for (int place = 1; place < lanes; ++place) {
    if (constant_value(lane(index, place) - first) != place) return false;
  }
  // A signed index that wraps is out of range, but an unsigned one comes back to the buffer's start.
  const ScalarType type = index->type.scalar;
  const bool stays_in_aligned_run = first->facts.zero_bits >= 4 || lanes <= (1 << first->facts.zero_bits);
  return is_signed(type) || type == ScalarType::U64 || stays_in_aligned_run ||
         first->facts.high + lanes - 1 <= highest_value(type);
}

Expr at_least_32_bits(Expr index) { return bit_width(index->type.scalar) < 32 ? cast(ScalarType::I32, index) : index; }

/// One access for all the lanes, or one for each.
std::vector<Access> split(const Access& access, int lanes) {
  const Expr predicate = access.predicate ? access.predicate : boolean(*access.index->pool, true);
  const bool scalar_index = access.index->type.lanes == 1;
  const Expr first = at_least_32_bits(lane(access.index, 0));
  if (is_uniform(predicate) && (scalar_index || is_consecutive(access.index))) {
    return {{access.buffer, first, lane(predicate, 0)}};
  }
  std::vector<Access> parts;
  for (int place = 0; place < lanes; ++place) {
    const Expr index = scalar_index ? first + place : at_least_32_bits(lane(access.index, place));
    parts.push_back({access.buffer, index, lane(predicate, predicate->type.lanes == 1 ? 0 : place)});
  }
  return parts;
}

Expr split_pure_load(const Access& from, int lanes) {
  const std::vector<Access> parts = split(from, lanes);
  if (parts.size() == 1) return load(parts.front(), lanes);
  std::vector<Expr> values;
  for (const Access& part : parts) values.push_back(load(part, 1));
  return concat(std::move(values));
}

void split_load(const Load& whole, Location location, Block& out) {
  Pool& pool = *whole.from.index->pool;
  const Type type = whole.variable->type;
  const std::vector<Access> parts = split(whole.from, type.lanes);
  if (parts.size() == 1) return out.push_back({Load{whole.variable, parts.front()}, location});
  std::vector<Expr> values;
  for (const Access& part : parts) {
    const Variable* element = pool.variable(whole.variable->name, type.with_lanes(1));
    out.push_back({Load{element, part}, location});
    values.push_back(use(pool, element));
  }
  out.push_back({Let{whole.variable, concat(std::move(values))}, location});
}

void split_store(const Store& whole, Location location, Block& out) {
  const std::vector<Access> parts = split(whole.to, whole.value->type.lanes);
  if (parts.size() == 1) return out.push_back({Store{parts.front(), whole.value}, location});
  int place = 0;
  for (const Access& part : parts) out.push_back({Store{part, lane(whole.value, place++)}, location});
}

void vectorise_kernel(Kernel& kernel) {
  // A name must not hide that an index is a ramp, or that a predicate is the same in every lane.
  std::unordered_map<const Variable*, Expr> patterns;
  Rewriter rewrite([&](Expr node, std::vector<Expr> operands) {
    if (node->op == Op::Load) return split_pure_load({node->buffer, operands[0], operands[1]}, node->type.lanes);
    if (const auto pattern = patterns.find(node->variable); pattern != patterns.end()) return pattern->second;
    return operands == node->operands ? node : rebuild(node, std::move(operands));
  });
  for_each_stmt(kernel.body, [&](Stmt& stmt) {
    for (Expr* expr : expressions_of(stmt)) *expr = rewrite(*expr);
    const Let* let = stmt.as<Let>();
    if (!let || let->variable->is_mutable || let->value->is_volatile) return;
    if (let->value->op == Op::Ramp || let->value->op == Op::Broadcast) patterns.emplace(let->variable, let->value);
  });

  expand_statements(kernel.body, [](Stmt stmt, Block& out) {
    if (const Load* load = stmt.as<Load>()) return split_load(*load, stmt.location, out);
    if (const Store* store = stmt.as<Store>()) return split_store(*store, stmt.location, out);
    if (Atomic* atomic = stmt.as<Atomic>()) atomic->at = split(atomic->at, 1).front();
    out.push_back(std::move(stmt));
  });
}

}  // namespace

void vectorise_accesses(Module& module, const Target& /*target*/) {
  for (Kernel& kernel : module.kernels) vectorise_kernel(kernel);
}

}  // namespace lanecast::ir
