#include "schedule/emit/launch_writer.h"

#include <algorithm>
#include <utility>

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

/// False if they cannot all hold.
bool add_parities(std::vector<std::pair<SizeExpr, bool>>& known, std::span<const std::pair<SizeExpr, bool>> more) {
  for (const auto& [turn, is_odd] : more) {
    const auto same = std::ranges::find(known, turn, &std::pair<SizeExpr, bool>::first);
    if (turn.constant() ? (*turn.constant() % 2 != 0) != is_odd : same != known.end() && same->second != is_odd)
      return false;
    if (!turn.constant() && same == known.end()) known.emplace_back(turn, is_odd);
  }
  return true;
}

/// Whether such a stage is its host's value at some turn of the loop.
bool is_turn(Role role) { return role == Role::Start || role == Role::Next || role == Role::Before; }

/// A loop's `v'` as a name that code can have.
std::string spelt_for_code(std::string name) {
  for (std::size_t at = name.find('\''); at != std::string::npos; at = name.find('\'')) name.replace(at, 1, "_next");
  return name;
}

}  // namespace

std::vector<VariantWriter::Home> VariantWriter::homes_of(StageId id) {
  Graph& graph = *schedule.graph;
  const Stage& stage = graph.stages[id];
  const Stage& state = is_turn(stage.role) ? graph.stages[*stage.host] : stage;
  if (state.spare) {
    // A loop of known length starts so that it ends in the state's own buffer.
    const StepLoop& loop = graph.loops[state.step_loop];
    const bool is_ahead = stage.role == Role::Start || stage.role == Role::Before;
    const bool is_other = stage.role == Role::Next || stage.role == Role::Before;
    const SizeExpr turn = (loop.progress ? 0 : to_size_expr(loop.steps)) + (is_ahead ? 0 : loop.step->size);
    std::vector<Home> homes =
        state.host ? homes_of(*state.host) : std::vector<Home>{{own_buffer(&state == &stage ? id : *stage.host)}};
    for (Home& home : homes) home.parities.emplace_back(turn, is_other);
    homes.push_back({own_buffer(*state.spare), {{turn, !is_other}}});
    return homes;
  }
  return stage.host ? homes_of(*stage.host) : std::vector<Home>{{own_buffer(id)}};
}

BufferRef VariantWriter::own_buffer(StageId id) {
  Graph& graph = *schedule.graph;
  const Stage& stage = graph.stages[id];
  if (stage.home) return *stage.home;
  const auto [home, is_new] =
      scratch.try_emplace(id, BufferRef{BufferRef::Kind::Scratch, static_cast<int>(variant.scratch.size())});
  if (is_new)
    variant.scratch.push_back({spelt_for_code(stage.name), stage.type, to_size_expr(graph.terms.product(stage.shape))});
  for (std::size_t n = 0; is_new && stage.table && n < stage.table->size(); ++n)
    variant.scratch.back().add((*stage.table)[n]);
  return home->second;
}

LaunchWriter::LaunchWriter(VariantWriter& variant, const ChosenLaunch& chosen)
    : variant_(variant), code_(pool(), kernel_.body) {
  kernel_.name = variant.module.plan.signature.name + "_" + spelt_for_code(chosen.name);
  const Group& group = variant.schedule.groups[chosen.group];
  if (variant.module.source) kernel_.description = describe_statements(graph(), group, *variant.module.source);
  if (const frontend::Tensor* statement = graph().stages[group.root].statement) code_.move_to(statement->location);
  kernel_.workgroup = {chosen.threads, 1, 1};
  launch_.operations = to_size_expr(chosen.operations);
  launch_.bytes = to_size_expr(chosen.bytes);
  const auto find = [&](const std::vector<StageId>& stages, BufferRef home) {
    return std::ranges::find(stages, std::optional(home),
                             [&](StageId id) { return graph().stages[graph().owner_of(id)].home; });
  };
  for (const StageId id : chosen.writes) written_.insert(buffer_key(id));
  for (const Alias& alias : variant.schedule.aliases) {
    const auto input = find(chosen.reads, {BufferRef::Kind::Input, alias.input});
    const auto output = find(chosen.writes, {BufferRef::Kind::Output, alias.output});
    if (input != chosen.reads.end() && output != chosen.writes.end()) aliased_.insert({*input, buffer_key(*output)});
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

void LaunchWriter::begin_part(ir::Expr workgroup) {
  workgroup_ = workgroup;
  free_shared_ = kernel_.locals;
}

StageId LaunchWriter::buffer_key(StageId id) const {
  const Stage& stage = graph().stages[id];
  return !stage.host || (is_turn(stage.role) ? graph().stages[*stage.host] : stage).spare ? id
                                                                                          : buffer_key(*stage.host);
}

const ir::Buffer* LaunchWriter::buffer(StageId id) {
  const Stage& stage = graph().stages[id];
  id = buffer_key(id);
  const bool writable = written_.contains(id);
  const ir::Buffer*& known = buffers_[id];
  if (known) return known;
  if (stage.is_shared) {
    free_shared_.clear();
    const std::int64_t block = kBufferAlignment / static_cast<std::int64_t>(size_of(stage.type));
    return known = shared(spelt_for_code(stage.name), stage.type,
                          round_up(*constant_of(graph().terms.product(stage.shape)), block));
  }
  known = pool().buffer({.name = spelt_for_code(stage.name),
                         .element = stage.type,
                         .writable = writable,
                         .may_alias = aliased_.contains(id)});
  kernel_.buffers.push_back(known);
  bound_.push_back(id);
  return known;
}

const ir::Buffer* LaunchWriter::source(StageId id, Term offset) {
  const Stage& stage = graph().stages[id];
  // A GPU's constant memory serves one address at a time, and data give each thread its own.
  if (!stage.table || (offset->reads_memory && !machine().target.cpu)) return buffer(id);
  const ir::Buffer*& known = tables_[id];
  if (!known && table_entries_in_code(kernel_) + stage.table->size() <= kMaxTableEntriesInCode) {
    known = kernel_.locals.emplace_back(pool().buffer({.name = stage.name,
                                                       .element = stage.type,
                                                       .space = ir::Space::Constant,
                                                       .elements = static_cast<std::int64_t>(stage.table->size()),
                                                       .table = *stage.table}));
  }
  return known ? known : buffer(id);
}

const ir::Buffer* LaunchWriter::shared(std::string name, ScalarType element, std::int64_t elements) {
  const auto unused = std::ranges::find_if(free_shared_, [&](const ir::Buffer* buffer) {
    return buffer->space == ir::Space::Shared && buffer->element == element && buffer->elements == elements;
  });
  if (unused != free_shared_.end()) {
    const ir::Buffer* buffer = *unused;
    free_shared_.erase(unused);
    return buffer;
  }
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
  if (graph().limits.assumptions().narrow && !(is_step && constant_of(term->extent))) {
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

  using Parities = std::vector<std::pair<SizeExpr, bool>>;
  std::vector<std::pair<Launch, Parities>> ways = {{launch_, {}}};
  for (const StageId id : bound_) {
    const std::vector<VariantWriter::Home> homes = variant_.homes_of(id);
    for (const auto& way : std::exchange(ways, {})) {
      for (const VariantWriter::Home& home : homes) {
        auto [launch, parities] = way;
        launch.buffers.push_back(home.buffer);
        if (add_parities(parities, home.parities)) ways.emplace_back(std::move(launch), std::move(parities));
      }
    }
  }
  for (auto& [launch, parities] : ways) {
    for (const auto& [turn, is_odd] : parities) {
      const SizeExpr parity = SizeExpr::make(SizeOp::BitAnd, {turn, 1});
      launch.groups[0] =
          SizeExpr::make(SizeOp::Select, {parity, is_odd ? launch.groups[0] : 0, is_odd ? 0 : launch.groups[0]});
    }
    variant_.variant.launches.push_back(std::move(launch));
  }
}

}  // namespace lanecast::schedule
