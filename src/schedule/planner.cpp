#include "schedule/planner.h"

#include <algorithm>
#include <bit>

#include "support/fail.h"

namespace lanecast::schedule {
namespace {

constexpr std::int64_t kNarrowLimit = Assumptions::kNarrowLimit;

}  // namespace

Planner::Planner(const frontend::Program& program, const Target& target, const Options& options,
                 Assumptions assumptions, Scheduled& result)
    : target_(target), options_(options), assumptions_(std::move(assumptions)), result_(result) {
  build_graph(program, assumptions_, graph_, result.module.plan.faults);
}

int Planner::most_threads() const {
  return static_cast<int>(
      std::bit_floor(static_cast<unsigned>(std::min(target_.max_workgroup_threads, target_.max_workgroup[0]))));
}

void Planner::start_group(const std::string& name) {
  const int earlier = group_names_[name]++;
  group_name_ = earlier == 0 ? name : fmt::format("{}{}", name, earlier + 1);
}

std::int64_t Planner::choose(const std::string& knob, std::int64_t preferred, std::vector<std::int64_t> values) {
  if (plain()) return preferred;
  if (std::find(values.begin(), values.end(), preferred) == values.end()) values.push_back(preferred);
  if (values.size() == 1) return preferred;
  const std::string name = group_name_ + "." + knob;
  const auto choice = options_.choices.find(name);
  const bool is_set =
      choice != options_.choices.end() && std::find(values.begin(), values.end(), choice->second) != values.end();
  const std::int64_t chosen = is_set ? choice->second : preferred;
  // Knobs of later variants would set the first one's too, where its cost model has already spoken.
  if (module().plan.variants.empty() && offered_.insert(name).second)
    result_.knobs.push_back({name, chosen, std::move(values)});
  return chosen;
}

StageId Planner::add_scratch(std::string name, ScalarType type, std::vector<Term> shape) {
  graph_.stages.push_back({.name = std::move(name), .type = type, .shape = std::move(shape)});
  return static_cast<StageId>(graph_.stages.size()) - 1;
}

BufferRef Planner::home_of(StageId id) {
  Stage& stage = graph_.stages[id];
  if (!stage.home) {
    stage.home = BufferRef{BufferRef::Kind::Scratch, static_cast<int>(variant_.scratch.size())};
    variant_.scratch.push_back({stage.name, stage.type, to_size_expr(terms().product(stage.shape))});
    if (stage.table) {
      for (const std::uint64_t bits : *stage.table) variant_.scratch.back().add(bits);
    }
  }
  return *stage.home;
}

void Planner::limit(Term count) {
  if (!assumptions_.narrow || count->kind == Kind::Constant || !limited_.insert(count).second) return;
  // A grid is often a count under a long condition, and bounding the count alone is as good.
  const Term atom =
      count->kind == Kind::Linear && count->operands.size() == 1 && count->bits == 0 ? count->operands[0] : count;
  if (is_op(atom, Op::Where) && is_constant(atom->operands[2], 0)) {
    limit(terms().mul(atom->operands[1], atom == count ? 1 : count->factors[0]));
    return;
  }
  const auto require = [&](SizeExpr less, SizeExpr more) {
    const SizeExpr holds = SizeExpr::make(SizeOp::LessEqual, {std::move(less), std::move(more)});
    variant_.condition = SizeExpr::make(SizeOp::And, {variant_.condition, holds});
  };
  if (count->high > kNarrowLimit) require(to_size_expr(count), kNarrowLimit);
  if (count->low < -kNarrowLimit && count->kind != Kind::Product) require(-kNarrowLimit, to_size_expr(count));
}

void Planner::require_at_most(Term count, std::int64_t most) {
  if (count->high <= most) return;
  const SizeExpr holds = SizeExpr::make(SizeOp::LessEqual, {to_size_expr(count), most});
  variant_.condition = SizeExpr::make(SizeOp::And, {variant_.condition, holds});
}

ScalarType Planner::index_type(Term count) {
  if (count->high <= kNarrowLimit) return ScalarType::I32;
  const Term most = terms().upper_bound(count);
  if (!assumptions_.narrow || most->kind == Kind::Constant) return ScalarType::I64;
  limit(most);
  return ScalarType::I32;
}

Term Planner::chunk_axis(std::string name, Term count, int lanes) {
  const Term most = terms().upper_bound(count);
  if (most->kind == Kind::Constant) return terms().axis(std::move(name), most);
  limit(terms().mul(most, lanes));
  return terms().axis(std::move(name), most, assumptions_.index_limit() / lanes);
}

}  // namespace lanecast::schedule
