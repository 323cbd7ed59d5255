#include "schedule/scatter.h"

#include <algorithm>
#include <bit>

#include "schedule/estimate.h"
#include "schedule/nest_shape.h"

namespace lanecast::schedule {
namespace {

/// With this many copies of a sum side by side, no two threads of a subgroup meet in one bank of shared memory.
constexpr std::int64_t kMostReplicas = 32;

void initialise(Planner& planner, StageId id) {
  Terms& terms = planner.terms();
  const Stage& stage = planner.graph().stages[id];
  const Term at = terms.axis("i", terms.product(stage.shape));
  const std::optional<StageId> initial = stage.scatter->initial;
  const Term value =
      initial
          ? terms.cast(stage.type, terms.load(*initial, planner.graph().stages[*initial].type, at, terms.truth(true)))
          : terms.constant(stage.type, 0);
  std::vector<Launch>& launches = planner.launches();
  const std::size_t first = launches.size();
  schedule_nest(planner, {"start", {at}, {{id, at, terms.truth(true), value}}});
  if (!stage.is_output() || !planner.module().plan.signature.outputs[stage.home->index].in_place_of) return;
  for (std::size_t n = first; n < launches.size(); ++n) launches[n].initialises_output = stage.home->index;
}

/// A workgroup's own sums of a small target, which it adds to the target at its end.
class PrivateSums {
 public:
  /// The copies of each sum that fit, or 0 if the workgroup's updates are too few to pay for them.
  static std::int64_t replicas(Planner& planner, const Nest& nest) {
    const Stage& stage = planner.graph().stages[nest.stores.front().stage];
    const std::optional<std::int64_t> elements = constant_of(planner.terms().product(stage.shape));
    if (planner.plain() || !stage.scatter->accumulates || !elements || *elements == 0) return 0;
    const std::int64_t room =
        std::min<std::int64_t>(planner.target().shared_bytes, 32768) / static_cast<std::int64_t>(size_of(stage.type));
    const double affordable = typical_points(nest.axes) / planner.target().compute_units / 8;
    const bool is_dynamic = !constant_of(planner.terms().product(extents_of(nest.axes)));
    const std::int64_t fitting =
        (is_dynamic ? room : std::min(room, static_cast<std::int64_t>(std::min(affordable, 1e9)))) / *elements;
    const auto most =
        static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(std::min(fitting, kMostReplicas))));
    if (most == 0) return 0;
    return planner.choose("replicas", planner.target().cpu ? 1 : most,
                          {0, 1, std::max<std::int64_t>(most / 4, 1), most});
  }

  PrivateSums(LaunchWriter& launch, StageId stage, std::int64_t replicas)
      : launch_(launch),
        stage_(stage),
        replicas_(replicas),
        type_(launch.planner().graph().stages[stage].type),
        elements_(*constant_of(launch.planner().terms().product(launch.planner().graph().stages[stage].shape))),
        sums_(launch.shared("sums", type_, elements_ * replicas)) {
    share_out(elements_ * replicas_, [&](ir::Expr at) { launch_.code().store({sums_, at, {}}, zero()); });
    launch_.code().barrier();
  }

  void add(ir::Expr index, ir::Expr predicate, ir::Expr value) {
    const ir::Access own = {sums_, ir::cast(ScalarType::I32, index) * replicas_ + launch_.thread() % replicas_,
                            predicate};
    if (launch_.threads() > 1) {
      launch_.code().atomic(ir::AtomicOp::Add, own, value);
    } else {
      launch_.code().store(own, launch_.code().load(own, 1) + value);
    }
  }

  void finish() {
    launch_.code().barrier();
    share_out(elements_, [&](ir::Expr at) {
      ir::Expr total = zero();
      for (std::int64_t n = 0; n < replicas_; ++n) {
        total = total + launch_.code().load({sums_, at * replicas_ + (at + n) % replicas_, {}}, 1);
      }
      launch_.code().atomic(ir::AtomicOp::Add, {launch_.destination(stage_), at, ir::not_equal(total, 0)}, total);
    });
  }

 private:
  ir::Expr zero() const { return ir::constant_bits(launch_.pool(), {type_}, 0); }

  void share_out(std::int64_t count, const std::function<void(ir::Expr)>& body) {
    launch_.code().loop("at", launch_.thread(), ir::integer(launch_.pool(), {ScalarType::I32}, count),
                        launch_.threads(), body);
  }

  LaunchWriter& launch_;
  StageId stage_;
  std::int64_t replicas_;
  ScalarType type_;
  std::int64_t elements_;
  const ir::Buffer* sums_;
};

/// Gives a workgroup enough updates to pay for clearing and adding up its sums, while there are workgroups to spare.
void lengthen_workgroups(Planner& planner, Tiling& tiling, double sums) {
  tiling.width = 0;
  // Shared memory limits how many workgroups run at once, so each needs many threads.
  if (!planner.target().cpu) tiling.slots = std::min(planner.most_threads(), 512);
  tiling.rounds = 1;
  if (!planner.target().cpu) tiling.repeat = std::max({tiling.repeat, 8 / tiling.lanes, 2});
  const Term groups = workgroup_count(planner.terms(), tiling);
  const double updates = tiling.slots * tiling.repeat * tiling.lanes * tiling.copies;
  const double spare = constant_of(groups) ? typical(groups) / planner.target().compute_units / 2 : 1e9;
  const double wanted = std::clamp(std::min((planner.target().cpu ? 256 : 16) * sums / updates, spare), 1.0, 8192.0);
  tiling.rounds =
      static_cast<int>(planner.choose("rounds", std::bit_floor(static_cast<unsigned>(wanted)), {2, 4, 8, 16, 32, 64}));
}

}  // namespace

void schedule_scatter(Planner& planner, const Group& group) {
  Terms& terms = planner.terms();
  const StageId id = group.writes.front().stage;
  const Stage& stage = planner.graph().stages[id];
  initialise(planner, id);
  Nest nest = address(planner.graph(), group);
  if (is_constant(terms.product(extents_of(nest.axes)), 0)) return;
  drop_single_axes(terms, nest);

  const Traffic traffic(planner, nest);
  const std::int64_t replicas = PrivateSums::replicas(planner, nest);
  // Lanes along the target would leave each atomic of a subgroup touching several times as many cache lines.
  const bool is_dense = !nest.axes.empty() && stride_of(nest.stores.front().offset, nest.axes.back()) == 1;
  Tiling tiling = shape_map(planner, nest, traffic).tiling;
  if (stage.scatter->accumulates && is_dense && !planner.target().cpu) tiling.lanes = 1;
  if (replicas > 0) lengthen_workgroups(planner, tiling, typical_product(stage.shape) * static_cast<double>(replicas));

  LaunchWriter launch(planner, "", workgroup_count(terms, tiling), tiling.slots);
  Lowering lowering(launch);
  std::optional<PrivateSums> sums;
  if (replicas > 0) sums.emplace(launch, id, replicas);
  for_each_tile(lowering, tiling, launch.thread(), false, [&](std::span<const Copy> copies) {
    const std::vector<Store> stores = stores_at(terms, nest.stores, copies);
    if (!stage.scatter->accumulates) {
      lowering.store(stores);
      return;
    }
    lowering.hoist(terms_of(stores));
    const int lanes = copies.front().lanes;
    for (const Store& store : stores) {
      const ir::Expr value = lowering.value(store.value);
      const ir::Access to = lowering.access(store);
      for (int n = 0; n < lanes; ++n) {
        const auto part = [&](ir::Expr vector) { return at_lane(vector, n); };
        if (sums) {
          sums->add(part(to.index), part(to.predicate), part(value));
        } else {
          launch.code().atomic(ir::AtomicOp::Add, {to.buffer, part(to.index), part(to.predicate)}, part(value));
        }
      }
    }
  });
  if (sums) sums->finish();
  launch.finish(operation_count(terms, nest.axes, terms_of(nest.stores)));
}

}  // namespace lanecast::schedule
