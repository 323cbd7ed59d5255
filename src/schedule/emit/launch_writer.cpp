#include "schedule/emit/launch_writer.h"

#include <algorithm>

#include "schedule/emit/description.h"
#include "support/fail.h"

namespace lanecast::schedule {
namespace {

/// Of all a kernel's tables; the rest go in buffers. lavapipe takes a second to compile 256, and hangs on thousands.
constexpr std::size_t kMaxTableEntriesInCode = 64;

std::size_t table_entries_in_code(const ir::Kernel& kernel) {
  std::size_t entries = 0;
  for (const ir::Buffer* local : kernel.locals) entries += local->table.size();
  return entries;
}

}  // namespace

BufferRef VariantWriter::home_of(StageId id) {
  Graph& graph = *schedule.graph;
  id = graph.stages[id].host.value_or(id);
  const Stage& stage = graph.stages[id];
  if (stage.home) return *stage.home;
  const auto [home, is_new] =
      scratch.try_emplace(id, BufferRef{BufferRef::Kind::Scratch, static_cast<int>(variant.scratch.size())});
  if (is_new) variant.scratch.push_back({stage.name, stage.type, to_size_expr(graph.terms.product(stage.shape))});
  for (std::size_t n = 0; is_new && stage.table && n < stage.table->size(); ++n)
    variant.scratch.back().add((*stage.table)[n]);
  return home->second;
}

LaunchWriter::LaunchWriter(VariantWriter& variant, const ChosenLaunch& chosen)
    : variant_(variant), code_(pool(), kernel_.body) {
  kernel_.name = variant.module.plan.signature.name + "_" + chosen.name;
  const Group& group = variant.schedule.groups[chosen.group];
  if (variant.module.source) kernel_.description = describe_statements(graph(), group, *variant.module.source);
  if (const frontend::Tensor* statement = graph().stages[group.root].statement) code_.move_to(statement->location);
  kernel_.workgroup = {chosen.threads, 1, 1};
  launch_.operations = to_size_expr(chosen.operations);
  launch_.bytes = to_size_expr(chosen.bytes);
  const auto find = [&](const std::vector<StageId>& stages, BufferRef home) {
    return std::ranges::find(stages, std::optional(home),
                             [&](StageId id) { return graph().stages[graph().stages[id].host.value_or(id)].home; });
  };
  for (const Alias& alias : variant.schedule.aliases) {
    const auto input = find(chosen.reads, {BufferRef::Kind::Input, alias.input});
    const auto output = find(chosen.writes, {BufferRef::Kind::Output, alias.output});
    if (input != chosen.reads.end() && output != chosen.writes.end()) aliased_.insert({*input, *output});
  }
  lay_out_grid(chosen.workgroups);
}

// Where one axis of the grid may be too short, the workgroups are folded onto two.
void LaunchWriter::lay_out_grid(Term groups) {
  Terms& terms = graph().terms;
  const ScalarType type = graph().limits.index_type(terms.mul(groups, threads()));
  const WideInt limit = (type == ScalarType::I32 ? Assumptions::kNarrowLimit : std::int64_t{1} << 60) / threads();
  const auto most = static_cast<std::int64_t>(std::clamp<WideInt>(groups->high, 1, limit));
  const std::int64_t longest = std::min<std::int64_t>(machine().target.max_groups[0], Assumptions::kNarrowLimit);
  if (most <= longest) {
    launch_.groups[0] = to_size_expr(groups);
    workgroup_ = ir::cast(type, ir::group_id(pool(), 0, most));
    return;
  }
  const Term rows = terms.ceil_div(groups, longest);
  const Term columns = terms.ceil_div(groups, terms.max(rows, terms.number(1)));
  launch_.groups = {to_size_expr(columns), to_size_expr(rows), 1};
  const ir::Expr row = ir::cast(type, ir::group_id(pool(), 1, ceil_div(most, longest)));
  const ir::Expr width = ir::cast(type, size(columns));
  const ir::Expr place = row * width + ir::cast(type, ir::group_id(pool(), 0, longest));
  in_grid_ = place < ir::cast(type, size(groups));
  workgroup_ = code_.let("workgroup", place, ir::Facts{0, most - 1, 0});
}

ir::Expr LaunchWriter::thread() const { return ir::local_id(pool(), 0, threads()); }

const ir::Buffer* LaunchWriter::buffer(StageId id, bool writable) {
  const ir::Buffer*& known = buffers_[id];
  if (known && known->writable != writable) bug("a launch both reads and writes {}", known->name);
  if (known) return known;
  const Stage& stage = graph().stages[id];
  if (stage.table && table_entries_in_code(kernel_) + stage.table->size() <= kMaxTableEntriesInCode) {
    known = pool().buffer({.name = stage.name,
                           .element = stage.type,
                           .space = ir::Space::Constant,
                           .elements = static_cast<std::int64_t>(stage.table->size()),
                           .table = *stage.table});
    kernel_.locals.push_back(known);
    return known;
  }
  known = pool().buffer(
      {.name = stage.name, .element = stage.type, .writable = writable, .may_alias = aliased_.contains(id)});
  kernel_.buffers.push_back(known);
  launch_.buffers.push_back(variant_.home_of(id));
  return known;
}

const ir::Buffer* LaunchWriter::shared(std::string name, ScalarType element, std::int64_t elements) {
  return kernel_.locals.emplace_back(pool().buffer({.name = std::move(name),
                                                    .element = element,
                                                    .space = ir::Space::Shared,
                                                    .writable = true,
                                                    .elements = elements}));
}

ir::Expr LaunchWriter::scalar(int input) {
  ir::Expr& known = scalars_[input];
  if (known) return known;
  const Parameter& parameter = variant_.module.plan.signature.inputs[input];
  kernel_.constants.push_back(pool().variable(parameter.name, {parameter.type}));
  launch_.constants.push_back({.input = input});
  return known = ir::use(pool(), kernel_.constants.back());
}

ir::Expr LaunchWriter::size(Term term) {
  if (const std::optional<std::int64_t> value = constant_of(term))
    return ir::integer(pool(), {ScalarType::I64}, *value);
  ir::Expr& known = sizes_[term];
  if (known) return known;
  ir::Facts facts = {term->low, term->high, 0};
  const bool is_step = term->kind == Kind::Step;
  if (graph().limits.assumptions().narrow) {
    graph().limits.limit(is_step ? term->extent : term);
    facts.high = std::min<WideInt>(facts.high, Assumptions::kNarrowLimit);
    facts.low = std::clamp<WideInt>(facts.low, -Assumptions::kNarrowLimit, facts.high);
  }
  const ScalarType type = facts.fits(ScalarType::I32) ? ScalarType::I32 : ScalarType::I64;
  kernel_.constants.push_back(pool().variable(term->operands.empty() ? term->name : "count", {type}, false, facts));
  launch_.constants.push_back({.size = is_step ? term->size : to_size_expr(term)});
  return known = ir::cast(ScalarType::I64, ir::use(pool(), kernel_.constants.back()));
}

void LaunchWriter::finish() {
  if (in_grid_ && !ir::is_true(in_grid_)) {
    ir::Block inside = std::move(kernel_.body);
    kernel_.body = {{ir::If{in_grid_, std::move(inside), {}}}};
  }
  std::vector<ir::Kernel>& kernels = variant_.module.kernels;
  launch_.kernel = static_cast<int>(kernels.size());
  kernels.push_back(std::move(kernel_));
  variant_.variant.launches.push_back(std::move(launch_));
}

}  // namespace lanecast::schedule
