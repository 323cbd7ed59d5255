#include "schedule/planner.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "schedule/estimate.h"

namespace lanecast::schedule {
namespace {

constexpr std::int64_t kNarrowLimit = Assumptions::kNarrowLimit;

/// Tested in order, and nested only as deep as their logarithm.
SizeExpr conjunction(std::span<const SizeExpr> conditions) {
  if (conditions.size() <= 1) return conditions.empty() ? 1 : conditions.front();
  const std::size_t half = (conditions.size() + 1) / 2;
  return SizeExpr::make(SizeOp::And, {conjunction(conditions.first(half)), conjunction(conditions.subspan(half))});
}

}  // namespace

Planner::Planner(const frontend::Program& program, const Target& target, const Options& options,
                 Assumptions assumptions, Scheduled& result)
    : target_(target), options_(options), assumptions_(std::move(assumptions)), result_(result) {
  build_graph(program, assumptions_, graph_, result.module.plan.faults);
  conditions_ = conditions_for(program.signature, assumptions_);
}

Variant Planner::take_variant() {
  variant_.condition = conjunction(conditions_);
  return std::move(variant_);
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
  require_at_most(count, kNarrowLimit);
  if (count->low < -kNarrowLimit && count->kind != Kind::Product)
    conditions_.push_back(SizeExpr::make(SizeOp::LessEqual, {-kNarrowLimit, to_size_expr(count)}));
}

void Planner::require_at_most(Term count, std::int64_t most) {
  if (count->high > most && bounded_.emplace(count, most).second)
    conditions_.push_back(SizeExpr::make(SizeOp::LessEqual, {to_size_expr(count), most}));
}

Term Planner::as_one_size(const std::string& name, Term count, Term length, std::int64_t granule) {
  if (constant_of(count)) return count;
  limit(length);
  // Like groups share the leaf, and with it the conditions on it.
  Term& leaf = leaves_[{name, count, granule}];
  if (!leaf)
    leaf = terms().size(name, to_size_expr(count), count->low > 0 ? 1 : 0, assumptions_.index_limit() / granule,
                        typical(count));
  return leaf;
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
