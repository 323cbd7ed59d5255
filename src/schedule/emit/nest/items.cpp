#include "schedule/emit/nest/items.h"

#include <array>

namespace lanecast::schedule {
namespace {

class ItemWriter {
 public:
  ItemWriter(Lowering& lowering, const Tiling& tiling, ir::Expr slot,
             const std::function<void(std::span<const Copy>)>& visit)
      : lowering_(lowering),
        terms_(lowering.terms()),
        limits_(lowering.graph().limits),
        tiling_(tiling),
        grid_(terms_, tiling),
        visit_(visit),
        name_(tiling.axes.empty() ? "item" : tiling.axes.back()->name) {
    const int per_group = tiling.slots * tiling.repeat * tiling.rounds;
    group_ = limits_.chunk_axis("workgroup", grid_.workgroups, tiling.width ? 1 : per_group);
    lowering.bind(group_, lowering.launch().workgroup());
    slot_ = terms_.axis("slot", terms_.number(tiling.slots));
    lowering.bind(slot_, slot);
  }

  void write(bool converged) {
    if (tiling_.width > 0) {
      write_rectangle();
      return;
    }
    const int span = tiling_.slots * tiling_.repeat;
    const Term first = terms_.add(terms_.mul(group_, std::int64_t{span} * tiling_.rounds), slot_);
    if (tiling_.rounds == 1) {
      write_items(first, converged);
    } else {
      const auto number = [&](int value) { return ir::integer(lowering_.launch().pool(), {ScalarType::I32}, value); };
      lowering_.code().loop(
          "round", number(0), number(tiling_.rounds), 1,
          [&](ir::Expr position) {
            const Lowering::Scope scope(lowering_);
            const Term round = terms_.axis("round", terms_.number(tiling_.rounds));
            lowering_.bind(round, position);
            write_items(terms_.add(first, terms_.mul(round, span)), false);
          },
          1);
    }
    write_left_over();
  }

 private:
  /// Runs `body` where `condition` holds.
  void when(Term condition, const std::function<void()>& body) {
    lowering_.code().when(lowering_.value(condition), [&] {
      const Lowering::Scope scope(lowering_);
      body();
    });
  }

  /// `position` as an axis of its own, whose range is then known to be below `count`.
  Term named(const std::string& name, Term position, Term count, int lanes) {
    if (is_constant(count, 1)) return terms_.number(0);
    const Term axis = limits_.chunk_axis(name, count, lanes);
    lowering_.place(axis, lowering_.value_as(limits_.index_type(count), position));
    return axis;
  }

  Term clamped(Term position, Term count) {
    return terms_.min(position, terms_.max(terms_.add(count, -1), terms_.number(0)));
  }

  void write_items(Term first, bool converged) {
    const Term count = grid_.items;
    const auto write_all = [&] {
      std::vector<Copy> copies;
      for (int n = 0; n < tiling_.repeat; ++n) {
        const Term position = terms_.add(first, std::int64_t{n} * tiling_.slots);
        const bool may_overrun = converged || n > 0;
        const Term item = named(tiling_.down ? "tile" : name_, may_overrun ? clamped(position, count) : position, count,
                                tiling_.lanes);
        const std::vector<Term> at = terms_.unflatten(item, std::array{grid_.outer, grid_.down, grid_.across});
        add_copies(at[0], at[1], at[2], may_overrun ? terms_.less(position, count) : terms_.truth(true), copies);
      }
      visit_(copies);
    };
    if (converged) {
      write_all();
    } else {
      when(terms_.less(first, count), write_all);
    }
  }

  void write_rectangle() {
    const int height = tiling_.slots / tiling_.width;
    const std::array grid = {grid_.outer, terms_.ceil_div(grid_.down, height),
                             terms_.ceil_div(grid_.across, tiling_.width)};
    const std::vector<Term> tile = terms_.unflatten(group_, grid);
    const std::vector<Term> within =
        terms_.unflatten(slot_, std::array{terms_.number(height), terms_.number(tiling_.width)});
    const Term down = terms_.add(terms_.mul(tile[1], height), within[0]);
    const Term across = terms_.add(terms_.mul(tile[2], tiling_.width), within[1]);
    when(terms_.both(terms_.less(down, grid_.down), terms_.less(across, grid_.across)), [&] {
      const Term row = named(tiling_.axes[*tiling_.down]->name, down, grid_.down, tiling_.copies);
      const Term column = named(name_, across, grid_.across, tiling_.lanes);
      std::vector<Copy> copies;
      add_copies(tile[0], row, column, terms_.truth(true), copies);
      visit_(copies);
    });
  }

  void write_left_over() {
    if (is_constant(grid_.left_over, 0)) return;
    const Term first = terms_.mul(grid_.across, tiling_.lanes);
    when(terms_.less(group_, terms_.number(1)), [&] {
      const ir::Expr begin = lowering_.value_as(ScalarType::I32, slot_);
      lowering_.code().loop(
          "rest", begin, lowering_.value_as(ScalarType::I32, grid_.left_over), tiling_.slots, [&](ir::Expr at) {
            const Lowering::Scope scope(lowering_);
            const Term rest = terms_.axis("rest", terms_.number(tiling_.lanes));
            lowering_.bind(rest, at);
            const Term point = named(name_, terms_.add(first, rest), terms_.add(first, grid_.left_over), 1);
            std::vector<Copy> copies;
            add_unrolled({terms_.positions_at(point, grid_.across_axes), terms_.truth(true)}, copies);
            visit_(copies);
          });
    });
  }

  void add_copies(Term outer, Term down, Term across, Term valid, std::vector<Copy>& copies) {
    const Term point = terms_.add(terms_.mul(across, tiling_.lanes), terms_.lane(tiling_.lanes));
    Copy copy = {terms_.positions_at(point, grid_.across_axes), valid, tiling_.lanes};
    copy.axes.merge(terms_.positions_at(outer, grid_.outer_axes));
    if (!tiling_.down) return add_unrolled(copy, copies);
    const Term axis = tiling_.axes[*tiling_.down];
    const Term first = terms_.mul(down, tiling_.copies);
    const bool is_even = is_constant(terms_.mod(axis->extent, terms_.number(tiling_.copies)), 0);
    // Copies share work only as plain shifts of one another. So the last ones step back to end with the axis, and drop
    // what they repeat, unless those elements may have been overwritten.
    const bool steps_back = !is_even && axis->extent->low >= tiling_.copies && !lowering_.launch().may_alias();
    const Term starts = terms_.add(axis->extent, 1 - tiling_.copies);
    const Term start = steps_back ? named(axis->name, clamped(first, starts), starts, 1) : first;
    for (int n = 0; n < tiling_.copies; ++n) {
      const Term position = terms_.add(start, n);
      copy.axes[axis] = position;
      copy.valid = valid;
      if (steps_back) {
        if (n + 1 < tiling_.copies) copy.valid = terms_.both(valid, terms_.less(first, terms_.add(position, 1)));
      } else if (!is_even && n > 0) {
        copy.axes[axis] = clamped(position, axis->extent);
        copy.valid = terms_.both(valid, terms_.less(position, axis->extent));
      }
      add_unrolled(copy, copies);
    }
  }

  void add_unrolled(const Copy& copy, std::vector<Copy>& copies) {
    const std::vector<Term> extents = extents_of(tiling_.unrolled);
    for (std::int64_t n = 0; n < *constant_of(terms_.product(extents)); ++n) {
      copies.push_back(copy);
      copies.back().axes.merge(terms_.positions_at(terms_.number(n), tiling_.unrolled, extents));
    }
  }

  Lowering& lowering_;
  Terms& terms_;
  IndexLimits& limits_;
  const Tiling& tiling_;
  ItemGrid grid_;
  const std::function<void(std::span<const Copy>)>& visit_;
  std::string name_;
  Term group_;
  Term slot_;
};

}  // namespace

void for_each_item(Lowering& lowering, const Tiling& tiling, ir::Expr slot, bool converged,
                   const std::function<void(std::span<const Copy>)>& visit) {
  ItemWriter(lowering, tiling, slot, visit).write(converged);
}

std::vector<Store> stores_at(Terms& terms, const std::vector<Store>& stores, std::span<const Copy> copies) {
  std::vector<Store> all;
  for (const Copy& copy : copies) {
    for (Store store : substitute(terms, stores, copy.axes)) {
      store.predicate = terms.both(store.predicate, copy.valid);
      all.push_back(store);
    }
  }
  return all;
}

}  // namespace lanecast::schedule
