#include "schedule/schedule.h"

#include <algorithm>

#include "schedule/contraction/contraction.h"
#include "schedule/fusion.h"
#include "schedule/nest.h"
#include "schedule/scan.h"
#include "schedule/scatter.h"
#include "schedule/single_pass.h"

namespace lanecast::schedule {
namespace {

/// Each size that ends a tensor's shape is assumed to make its rows whole vectors.
std::vector<std::int64_t> round_multiples(const frontend::Program& program, const Target& target) {
  std::vector<std::int64_t> multiples(program.signature.sizes.size(), 1);
  for (const frontend::Tensor& tensor : program.tensors) {
    const bool is_stored = tensor.input || tensor.output;
    if (!is_stored || tensor.shape.empty() || tensor.shape.back().op() != SizeOp::Symbol) continue;
    std::int64_t& multiple = multiples[tensor.shape.back().position()];
    const auto lanes = static_cast<std::int64_t>(kBufferAlignment / size_of(tensor.type));
    multiple = std::max(multiple, target.cpu ? 16 : lanes);
  }
  return multiples;
}

/// Fast variants first: for round sizes, then for any that 32-bit indices can serve, then for all.
std::vector<Assumptions> variants_for(const frontend::Program& program, const Target& target, const Options& options) {
  const std::vector<std::int64_t> ones(program.signature.sizes.size(), 1);
  std::vector<Assumptions> variants;
  if (!ones.empty() && !options.plain) {
    if (std::vector<std::int64_t> multiples = round_multiples(program, target); multiples != ones) {
      variants.push_back({std::move(multiples), true});
    }
    variants.push_back({ones, true});
  }
  variants.push_back({ones, false});
  return variants;
}

SizeExpr condition_for(const Signature& signature, const Assumptions& assumptions) {
  SizeExpr all = 1;
  const auto require = [&](SizeOp op, SizeExpr a, SizeExpr b) {
    all = SizeExpr::make(SizeOp::And, {all, SizeExpr::make(op, {std::move(a), std::move(b)})});
  };
  for (std::size_t n = 0; n < signature.sizes.size(); ++n) {
    const SizeExpr size = SizeExpr::symbol(static_cast<int>(n), signature.sizes[n]);
    if (assumptions.narrow) require(SizeOp::Less, 0, size);
    require(SizeOp::LessEqual, size, assumptions.size_limit());
    if (assumptions.multiples[n] > 1)
      require(SizeOp::Equal, SizeExpr::make(SizeOp::Mod, {size, assumptions.multiples[n]}), 0);
  }
  return all;
}

void schedule_group(Planner& planner, const Group& group) {
  planner.start_group(group.name);
  switch (group.pattern) {
    case Pattern::Scatter: schedule_scatter(planner, group); return;
    case Pattern::Scan: schedule_scan(planner, address(planner.graph(), group)); return;
    case Pattern::Contraction:
    case Pattern::Streamed:
      if (!planner.plain() && schedule_contraction(planner, group)) return;
      [[fallthrough]];
    case Pattern::Nest: schedule_nest(planner, address(planner.graph(), group));
  }
}

/// An update is in place only if nothing but its own copy reads the earlier values.
void keep_safe_updates(Plan& plan) {
  for (int output = 0; output < std::ssize(plan.signature.outputs); ++output) {
    std::optional<int>& input = plan.signature.outputs[output].in_place_of;
    if (!input) continue;
    const BufferRef before = {BufferRef::Kind::Input, *input};
    std::vector<Launch*> copies;
    for (Variant& variant : plan.variants) {
      for (Launch& launch : variant.launches) {
        if (launch.initialises_output == output) {
          copies.push_back(&launch);
        } else if (std::find(launch.buffers.begin(), launch.buffers.end(), before) != launch.buffers.end()) {
          input.reset();
        }
      }
    }
    for (Launch* copy : copies) {
      if (!input) copy->initialises_output.reset();
    }
  }
}

}  // namespace

Scheduled schedule(const frontend::Program& program, const Target& target, const Options& options) {
  Scheduled result;
  Plan& plan = result.module.plan;
  result.module.source = program.source;
  plan.signature = program.signature;
  for (const Assumptions& assumptions : variants_for(program, target, options)) {
    Planner planner(program, target, options, assumptions, result);
    planner.variant().condition = condition_for(plan.signature, assumptions);
    merge_passes(planner);
    for (const Group& group : fuse(planner)) schedule_group(planner, group);
    plan.variants.push_back(std::move(planner.variant()));
  }
  keep_safe_updates(plan);
  return result;
}

}  // namespace lanecast::schedule
