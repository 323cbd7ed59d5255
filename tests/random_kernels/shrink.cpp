#include <algorithm>
#include <chrono>
#include <unordered_set>

#include "algebra/random/expressions.h"
#include "ir/passes/rewriting.h"
#include "ir/verify.h"
#include "lanecast/error.h"
#include "random_kernels/kernels.h"

namespace lanecast::test {
namespace {

using namespace ir;
using Clock = std::chrono::steady_clock;

int count_statements(const Block& body) {
  int count = 0;
  for_each_stmt(body, [&](const Stmt&) { ++count; });
  return count;
}

/// The sums and products that give each thread its own elements. Changing one would make threads race.
std::unordered_set<Expr> placements(const Block& body) {
  std::unordered_set<Expr> found;
  const auto add = [&](Expr root) {
    const auto enter = [&](Expr node) {
      return found.insert(node).second && (node->op == Op::Add || node->op == Op::Mul || node->op == Op::Ramp);
    };
    walk_nodes(root, enter, [](Expr) {});
  };
  for_each_stmt(body, [&](const Stmt& stmt) {
    if (const Load* load = stmt.as<Load>()) add(load->from.index);
    if (const Store* store = stmt.as<Store>()) add(store->to.index);
  });
  for_each_stmt(body, [&](const Stmt& stmt) {
    const Let* let = stmt.as<Let>();
    if (let != nullptr && std::ranges::any_of(found, [&](Expr node) { return node->variable == let->variable; }))
      add(let->value);
  });
  return found;
}

/// Removes statement number `place`, counting from the end, unless it is a barrier. With `keep_inside`, its first block
/// takes its place. Gives false if there are not that many.
bool remove_statement(Block& body, int place, bool keep_inside) {
  const int count = count_statements(body);
  int left = count - place;
  expand_statements(body, [&](Stmt stmt, Block& out) {
    if (--left != 0 || stmt.as<Barrier>()) return out.push_back(std::move(stmt));
    const std::vector<Block*> inside = blocks_of(stmt);
    if (keep_inside && !inside.empty()) out.insert(out.end(), inside[0]->begin(), inside[0]->end());
  });
  return place < count;
}

/// Simpler expressions of the same type.
std::vector<Expr> stand_ins(Expr node) {
  if (node->op == Op::Constant) return {};
  std::vector<Expr> found = {number_like(node, 1), number_like(node, 0)};
  if (node->op == Op::Load) return found;
  for (Expr operand : node->operands) {
    if (operand->type.lanes == node->type.lanes) found.push_back(converted(node->type.scalar, operand));
  }
  std::erase(found, node);
  return found;
}

/// Whether each `while` still counts down, as the generator wrote it.
bool surely_ends(const Block& body) {
  bool ends = true;
  for_each_stmt(body, [&](const Stmt& stmt) {
    const While* loop = stmt.as<While>();
    if (loop == nullptr) return;
    const Assign* last = loop->body.empty() ? nullptr : loop->body.back().as<Assign>();
    const auto reads_counter = [&](Expr node, Op op, int side) {
      return node->op == op && node->operands[side]->variable == last->variable;
    };
    ends = ends && last != nullptr && reads_counter(last->value, Op::Add, 0) &&
           reads_counter(loop->condition, Op::Less, 1);
  });
  return ends;
}

bool is_valid(const Module& module) {
  try {
    verify(module);
    return true;
  } catch (const Error&) {
    return false;
  }
}

/// What nothing has stored is arbitrary, so such a kernel would differ whatever the driver does.
bool reads_unwritten_memory(const Block& body) {
  std::unordered_set<const Buffer*> written;
  bool found = false;
  for_each_stmt(body, [&](const Stmt& stmt) {
    if (const Store* store = stmt.as<Store>()) written.insert(store->to.buffer);
    if (const Load* load = stmt.as<Load>()) {
      const Buffer* buffer = load->from.buffer;
      found =
          found || ((buffer->space == Space::Shared || buffer->space == Space::Private) && !written.contains(buffer));
    }
  });
  return found;
}

class Shrinker {
 public:
  Shrinker(Module module, const std::function<bool(const Module&)>& fails, int seconds)
      : best_(std::move(module)), fails_(fails), deadline_(Clock::now() + std::chrono::seconds(seconds)) {}

  Module run() && {
    while (halve_stores(true) || halve_stores(false)) {
    }
    for (bool changed = true; changed;) {
      changed = remove_statements(false);
      changed = remove_statements(true) || changed;
      changed = replace_nodes() || changed;
    }
    Kernel& kernel = best_.kernels[0];
    for (const Buffer* local : std::vector(kernel.locals)) {
      Module candidate = best_;
      std::erase(candidate.kernels[0].locals, local);
      if (is_valid(candidate)) std::erase(kernel.locals, local);
    }
    return std::move(best_);
  }

 private:
  bool accept(Module candidate) {
    if (Clock::now() >= deadline_) return false;
    const Block& body = candidate.kernels[0].body;
    if (!is_valid(candidate) || !surely_ends(body) || reads_unwritten_memory(body) || !fails_(candidate)) return false;
    best_ = std::move(candidate);
    return true;
  }

  /// Whatever feeds only the removed stores is dead code, so each attempt builds sooner than the one before.
  bool halve_stores(bool keep_first) {
    Module candidate = best_;
    int count = 0;
    for_each_stmt(candidate.kernels[0].body, [&](const Stmt& stmt) { count += stmt.as<Store>() ? 1 : 0; });
    int place = 0;
    expand_statements(candidate.kernels[0].body, [&](Stmt stmt, Block& out) {
      if (!stmt.as<Store>() || (place++ < count / 2) == keep_first) out.push_back(std::move(stmt));
    });
    return count > 1 && accept(std::move(candidate));
  }

  bool remove_statements(bool keep_inside) {
    bool changed = false;
    for (int place = 0;;) {
      Module candidate = best_;
      if (!remove_statement(candidate.kernels[0].body, place, keep_inside)) return changed;
      const bool is_smaller = count_statements(candidate.kernels[0].body) < count_statements(best_.kernels[0].body);
      is_smaller&& accept(std::move(candidate)) ? changed = true : ++place;
    }
  }

  /// The outermost node that has not been tried.
  Expr next_node() {
    Expr last;
    for_each_node(best_.kernels[0].body, [&](Expr node) { last = tried_.contains(node) ? last : node; });
    tried_.insert(last);
    return last;
  }

  bool replace_nodes() {
    bool changed = false;
    while (const Expr old = next_node()) {
      if (placements(best_.kernels[0].body).contains(old)) continue;
      changed = std::ranges::any_of(stand_ins(old), [&](Expr stand_in) { return replace(old, stand_in); }) || changed;
    }
    return changed;
  }

  bool replace(Expr old, Expr stand_in) {
    Module candidate = best_;
    rewrite_nodes(candidate.kernels[0].body, [&](Expr node, std::vector<Expr> operands) {
      if (node == old) return stand_in;
      const Expr rebuilt = unfolded::rebuild(node, std::move(operands));
      if (tried_.contains(node)) tried_.insert(rebuilt);
      return rebuilt;
    });
    return accept(std::move(candidate));
  }

  Module best_;
  const std::function<bool(const Module&)>& fails_;
  Clock::time_point deadline_;
  std::unordered_set<Expr> tried_;
};

}  // namespace

Module shrink(Module module, const std::function<bool(const Module&)>& fails, int seconds) {
  return Shrinker(std::move(module), fails, seconds).run();
}

}  // namespace lanecast::test
