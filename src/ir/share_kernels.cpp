#include "ir/share_kernels.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "ir/build.h"
#include "ir/outline.h"
#include "ir/passes/rewriting.h"
#include "ir/text/print_kernel.h"

namespace lanecast::ir {
namespace {

/// Starts are multiples of this many elements, so that every access stays provably aligned.
constexpr unsigned kStartStep = 16;

/// An element for each of a kernel's buffers. Indices wrap, so any choice is right: it decides only what is shared.
using Starts = std::vector<std::int64_t>;

/// Replaces the `i32` index of each read of a read-only global buffer, given the buffer's place among the kernel's.
void rewrite_reads(Kernel& kernel, const std::function<Expr(std::size_t, Expr)>& rewrite) {
  std::unordered_map<const Buffer*, std::size_t> places;
  for (std::size_t place = 0; place < kernel.buffers.size(); ++place) places[kernel.buffers[place]] = place;
  const auto visit = [&](const Buffer* buffer, Expr& index) {
    const auto found = places.find(buffer);
    if (found != places.end() && index->type.scalar == ScalarType::I32) index = rewrite(found->second, index);
  };
  rewrite_nodes(kernel.body, [&](Expr node, std::vector<Expr> operands) {
    if (node->op == Op::Load) visit(node->buffer, operands[0]);
    return unfolded::rebuild(node, std::move(operands));
  });
  for_each_stmt(kernel.body, [&](Stmt& stmt) {
    auto* matrix = stmt.as<MatrixStmt>();
    if (matrix && matrix->op == MatrixOp::Copy) visit(matrix->buffers[1], matrix->operands[1]);
  });
}

/// Folding puts an index's constant last.
WideInt constant_part(Expr index) {
  return constant_value(index->op == Op::Add ? index->operands[1] : index).value_or(0);
}

Starts starts_of(Kernel kernel) {
  std::vector<std::optional<WideInt>> least(kernel.buffers.size());
  rewrite_reads(kernel, [&](std::size_t place, Expr index) {
    least[place] = std::min(constant_part(index), least[place].value_or(INT32_MAX));
    return index;
  });
  Starts starts;
  for (const std::optional<WideInt>& part : least) {
    starts.push_back(static_cast<std::int64_t>(std::max<WideInt>(part.value_or(0), 0)) / kStartStep * kStartStep);
  }
  return starts;
}

/// Equal for kernels that can be one. The text form is used because it leaves nothing out.
std::string essence_of(Kernel kernel, const Starts& starts, const Plan& plan) {
  rewrite_reads(kernel,
                [&](std::size_t place, Expr index) { return starts[place] == 0 ? index : index - starts[place]; });
  return text::print_without_names(kernel, plan);
}

/// Kernels that become one.
struct Family {
  Kernel kernel;
  std::vector<Starts> members = {};       ///< The first is that of `kernel`.
  std::vector<std::size_t> varying = {};  ///< The buffers whose starts differ.
};

void take_starts_as_constants(Family& family, Pool& pool) {
  Kernel& kernel = family.kernel;
  std::vector<Expr> given(kernel.buffers.size());
  for (std::size_t place = 0; place < kernel.buffers.size(); ++place) {
    Facts facts = {INT32_MAX, 0, std::countr_zero(kStartStep)};
    for (const Starts& starts : family.members) {
      facts.low = std::min<WideInt>(facts.low, starts[place]);
      facts.high = std::max<WideInt>(facts.high, starts[place]);
    }
    if (facts.low == facts.high) continue;
    family.varying.push_back(place);
    kernel.constants.push_back(pool.variable(kernel.buffers[place]->name + "_start", {ScalarType::I32}, false, facts));
    given[place] = use(pool, kernel.constants.back());
  }
  rewrite_reads(kernel, [&](std::size_t place, Expr index) {
    return given[place] ? index - family.members.front()[place] + given[place] : index;
  });
}

}  // namespace

void share_kernels(Module& module) {
  if (module.kernels.size() < 2) return;
  const std::vector<std::string> entries = entry_names(module);
  std::vector<Family> families;
  std::unordered_map<std::string, int> family_with_essence;
  std::vector<int> family_of;
  std::vector<Starts> starts;
  for (Kernel& kernel : std::exchange(module.kernels, {})) {
    starts.push_back(starts_of(kernel));
    const auto [found, is_new] =
        family_with_essence.emplace(essence_of(kernel, starts.back(), module.plan), std::ssize(families));
    if (is_new) families.push_back({std::move(kernel)});
    families[found->second].members.push_back(starts.back());
    family_of.push_back(found->second);
  }

  for (Family& family : families) {
    if (family.members.size() > 1) {
      take_starts_as_constants(family, *module.pool);
      family.kernel.name += "_and_others";
      if (!family.kernel.description.empty()) family.kernel.description += "Other launches run it on other tensors.";
    }
    module.kernels.push_back(std::move(family.kernel));
  }
  for (Variant& variant : module.plan.variants) {
    for (Launch& launch : variant.launches) {
      const int own = std::exchange(launch.kernel, family_of[launch.kernel]);
      launch.name = entries[own];
      for (const std::size_t place : families[launch.kernel].varying) {
        launch.constants.push_back({.size = starts[own][place]});
      }
    }
  }
}

}  // namespace lanecast::ir
