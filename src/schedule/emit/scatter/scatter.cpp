#include <optional>

#include "schedule/emit/nest/items.h"

namespace lanecast::schedule {
namespace {

/// Adds to the target's element. Update number `position` may then hand the element's sum over, if it `is_own`.
void add_to_target(LaunchWriter& launch, const ScatterLaunch& scatter, const ir::Access& to, ir::Expr value,
                   const std::function<ir::Expr()>& position, ir::Expr is_own) {
  ir::Writer& code = launch.code();
  using enum ir::AtomicOp;
  code.atomic(scatter.combine == Reduction::Sum ? Add : scatter.combine == Reduction::Max ? Max : Min, to, value);
  if (!scatter.handover) return;
  const ir::Expr number = code.let("update", position());
  const ir::Expr period = code.let("period", number / Handover::kPeriod);
  // Two rounds of a multiplicative hash, so that no stride in the subscripts keeps clear of the chosen updates.
  ir::Expr hash = ir::cast(ScalarType::U32, period) * 0x9E3779B1U;
  hash = (hash ^ (hash >> 15)) * 0x85EBCA6BU;
  const ir::Expr is_chosen =
      ir::equal(ir::cast(ScalarType::U32, number) % Handover::kPeriod, (hash >> 16) % Handover::kPeriod);
  code.when(ir::both(ir::both(is_own, is_chosen), period < launch.size(scatter.handover->count)), [&] {
    const ir::Expr zero = ir::constant_bits(launch.pool(), value->type, 0);
    const ir::Expr taken = code.var("taken", zero);
    code.when(to.predicate, [&] {
      code.assign(taken, code.fetching_atomic(ir::AtomicOp::Exchange, {to.buffer, to.index, {}}, zero));
    });
    const ir::Buffer* places = launch.destination(scatter.handover->places);
    code.store({launch.destination(scatter.handover->amounts), period, {}}, taken);
    code.store({places, period, {}}, ir::cast(places->element, to.index));
  });
}

/// A workgroup's own sums of a small target, which it adds to the target at its end.
class PrivateSums {
 public:
  PrivateSums(LaunchWriter& launch, const ScatterLaunch& scatter)
      : launch_(launch),
        scatter_(scatter),
        replicas_(scatter.replicas),
        elements_(*constant_of(launch.graph().terms.product(launch.graph().stages[scatter.store.stage].shape))),
        sums_(launch.shared("sums", scatter.store.value->type, elements_ * replicas_)) {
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
      const ScalarType type = scatter_.position_type;
      const auto position = [&] { return ir::cast(type, launch_.workgroup()) * elements_ + ir::cast(type, at); };
      add_to_target(launch_, scatter_, {launch_.destination(scatter_.store.stage), at, ir::not_equal(total, 0)}, total,
                    position, ir::boolean(launch_.pool(), true));
    });
  }

 private:
  ir::Expr zero() const { return ir::constant_bits(launch_.pool(), {sums_->element}, 0); }

  void share_out(std::int64_t count, const std::function<void(ir::Expr)>& body) {
    launch_.code().loop("at", launch_.thread(), ir::integer(launch_.pool(), {ScalarType::I32}, count),
                        launch_.threads(), body);
  }

  LaunchWriter& launch_;
  const ScatterLaunch& scatter_;
  std::int64_t replicas_;
  std::int64_t elements_;
  const ir::Buffer* sums_;
};

}  // namespace

void emit(Lowering& lowering, const ScatterLaunch& scatter) {
  LaunchWriter& launch = lowering.launch();
  Terms& terms = lowering.terms();
  std::optional<PrivateSums> sums;
  if (scatter.replicas > 0) sums.emplace(launch, scatter);
  for_each_item(lowering, scatter.tiling, launch.thread(), false, [&](std::span<const Copy> copies) {
    const std::vector<Store> stores = stores_at(terms, {scatter.store}, copies);
    if (!scatter.accumulates) {
      lowering.store(stores);
      return;
    }
    lowering.hoist(terms_of(stores));
    for (std::size_t n = 0; n < copies.size(); ++n) {
      const ir::Expr value = lowering.value(stores[n].value);
      const ir::Access to = lowering.access(stores[n]);
      for (int lane = 0; lane < copies[n].lanes; ++lane) {
        const auto part = [&](ir::Expr vector) { return at_lane(vector, lane); };
        const auto position = [&] {
          return part(lowering.value_as(scatter.position_type, terms.substitute(scatter.position, copies[n].axes)));
        };
        if (sums) {
          sums->add(part(to.index), part(to.predicate), part(value));
        } else {
          add_to_target(launch, scatter, {to.buffer, part(to.index), part(to.predicate)}, part(value), position,
                        lowering.value(copies[n].valid));
        }
      }
    }
  });
  if (sums) sums->finish();
}

}  // namespace lanecast::schedule
