// See choose/recurrence.cpp.

#include "schedule/emit/nest/items.h"
#include "schedule/emit/nest/sweep.h"
#include "schedule/emit/nest/team.h"

namespace lanecast::schedule {
namespace {

using Values = std::vector<ir::Expr>;
/// An affine map, a column at a time, with the offsets last. Or only that column: the states themselves.
using Columns = std::vector<Values>;

/// One row's recurrence, or one for each lane.
class RowWriter {
 public:
  RowWriter(Lowering& lowering, const RecurrenceLaunch& launch, const Team& team, const Copy& row)
      : lowering_(lowering),
        terms_(lowering.terms()),
        code_(lowering.code()),
        launch_(launch),
        team_(team),
        row_(row),
        steps_(launch.layout.loop.unroll),
        first_(terms_.substitute(launch.first, row.axes)) {}

  void walk() {
    const Values states = variables(starts());
    const auto take = [&](Term first, int count) {
      std::vector<Step> steps;
      for (int n = 0; n < count; ++n) steps.push_back({terms_.add(first, n), terms_.truth(true)});
      assign(states, take_steps(steps, states));
    };
    const Term rounds = terms_.floor_div(launch_.count, steps_);
    count_up("round", rounds, steps_, [&](Term round) { take(terms_.add(first_, terms_.mul(round, steps_)), steps_); });
    const Term done = terms_.add(first_, terms_.mul(rounds, steps_));
    count_up("rest", terms_.mod(launch_.count, terms_.number(steps_)), 1,
             [&](Term rest) { take(terms_.add(done, rest), 1); });
    std::vector<Store> lasts = stores_at(terms_, launch_.lasts, {&row_, 1});
    for (std::size_t n = 0; n < lasts.size(); ++n) lasts[n].value = bound(code_.let("last", states[n]));
    lowering_.store(lasts);
  }

  void share() {
    const std::size_t states = launch_.states.size();
    Columns carried;
    for (std::size_t column = 0; !launch_.totals.empty() && column < states; ++column) {
      Values unit(states, number(0));
      unit[column] = number(1);
      carried.push_back(variables(unit));
    }
    carried.push_back(variables(starts()));
    const ir::Expr has_trouble = launch_.trouble ? code_.var("trouble", ir::boolean(code_.pool(), false)) : ir::Expr();
    const int span = team_.size() * steps_;
    count_up("round", terms_.ceil_div(launch_.count, span), span, [&](Term round) {
      const std::vector<Step> steps = own_steps(round);
      const Values own = pass_along(map_over(steps), carried);
      if (!launch_.totals.empty()) return;
      const Values ends = take_steps(steps, own);
      if (has_trouble)
        code_.assign(has_trouble,
                     ir::either(has_trouble, ir::both(lowering_.value(steps[0].valid), is_out_of_range(own, ends))));
    });
    if (has_trouble) {
      const ir::Expr one = ir::integer(code_.pool(), {ScalarType::I32}, 1);
      code_.atomic(ir::AtomicOp::Max, {lowering_.launch().destination(*launch_.trouble), one - 1, has_trouble}, one);
    }
    std::vector<Store> totals = stores_at(terms_, launch_.totals, {&row_, 1});
    for (std::size_t n = 0; n < totals.size(); ++n) {
      totals[n].value = bound(code_.let("total", carried[n % (states + 1)][n / (states + 1)]));
      totals[n].predicate = terms_.both(totals[n].predicate, terms_.less(team_.member(), terms_.number(1)));
    }
    lowering_.store(totals);
  }

 private:
  ScalarType type() const { return launch_.states[0]->type; }
  ir::Expr number(int value) const { return ir::integer(code_.pool(), {type()}, value); }

  Values starts() {
    std::vector<Term> starts;
    for (Term start : launch_.starts) starts.push_back(terms_.substitute(start, row_.axes));
    return lowering_.values(starts);
  }

  Values variables(Values values) {
    for (ir::Expr& value : values) value = code_.var("state", ir::broadcast(value, row_.lanes));
    return values;
  }

  void assign(const Values& variables, const Values& values) {
    for (std::size_t n = 0; n < variables.size(); ++n) code_.assign(variables[n], values[n]);
  }

  /// A term that stands for the value.
  Term bound(ir::Expr value) {
    const Term variable = terms_.variable("earlier", type(), terms_.lane(row_.lanes));
    lowering_.bind(variable, value);
    return variable;
  }

  void count_up(const std::string& name, Term count, int steps, const std::function<void(Term)>& body) {
    IndexLimits& limits = lowering_.graph().limits;
    const ScalarType type = limits.index_type(count);
    const Term axis = limits.chunk_axis(name, count, steps);
    const auto write = [&](ir::Expr position) {
      const Lowering::Scope scope(lowering_);
      lowering_.place(axis, position);
      body(axis);
    };
    code_.loop(name, ir::integer(code_.pool(), {type}, 0), lowering_.value_as(type, count), 1, write, 1);
  }

  TermMap at(const Step& step) const {
    TermMap axes = row_.axes;
    axes[launch_.step] = step.position;
    return axes;
  }

  /// Makes the stores of consecutive steps, with all their loads first. Gives the states after them.
  Values take_steps(std::span<const Step> steps, const Values& before) {
    std::vector<Term> states;
    for (const ir::Expr value : before) states.push_back(bound(code_.let("earlier", value)));
    std::vector<Store> stores;
    for (const Step& step : steps) {
      Copy copy = {at(step), terms_.both(row_.valid, step.valid)};
      for (std::size_t n = 0; n < states.size(); ++n) copy.axes[launch_.states[n]] = states[n];
      for (const Store& store : stores_at(terms_, launch_.stores, {&copy, 1})) stores.push_back(store);
      for (std::size_t n = 0; n < states.size(); ++n) states[n] = terms_.substitute(launch_.nexts[n], copy.axes);
    }
    lowering_.hoist(joined(terms_of(stores), states));
    Values after = lowering_.values(states);
    for (ir::Expr& value : after) value = code_.let("later", value);
    lowering_.store(stores);
    return after;
  }

  /// This member's steps in a round. Those past the row's end take an earlier one's position.
  std::vector<Step> own_steps(Term round) {
    IndexLimits& limits = lowering_.graph().limits;
    const Term length = launch_.step->extent;
    const Term parts = terms_.ceil_div(length, steps_);
    const Term wanted =
        terms_.add(terms_.add(terms_.floor_div(first_, steps_), terms_.mul(round, team_.size())), team_.member());
    const Term part = limits.chunk_axis("part", parts, steps_);
    lowering_.place(part, lowering_.value_as(limits.index_type(parts), terms_.min(wanted, terms_.add(parts, -1))));
    const bool are_whole = is_constant(terms_.mod(length, terms_.number(steps_)), 0);
    std::vector<Step> steps;
    for (int n = 0; n < steps_; ++n) {
      Step& step = steps.emplace_back(Step{terms_.add(terms_.mul(part, steps_), n), terms_.less(wanted, parts)});
      if (are_whole || n == 0) continue;
      step = {terms_.min(step.position, terms_.add(length, -1)),
              terms_.both(step.valid, terms_.less(step.position, length))};
    }
    return steps;
  }

  /// `map` after `columns`. A null entry of the map is 0.
  Columns applied(const Columns& map, Columns columns) {
    for (Values& column : columns) {
      const Values before = column;
      for (std::size_t row = 0; row < before.size(); ++row) {
        ir::Expr total = &column == &columns.back() ? map.back()[row] : ir::Expr();
        for (std::size_t from = 0; from < before.size(); ++from) {
          const ir::Expr factor = map[from][row];
          if (!factor) continue;
          const ir::Expr product = factor == number(1) ? before[from] : factor * before[from];
          total = !total ? product : is_float(type()) ? ir::fma(factor, before[from], total) : product + total;
        }
        column[row] = code_.let("mapped", total ? total : number(0));
      }
    }
    return columns;
  }

  Columns map_over(std::span<const Step> steps) {
    const std::size_t states = launch_.map.size();
    std::vector<Term> entries;  // Step by step, as `Columns`.
    for (const Step& step : steps) {
      const TermMap axes = at(step);
      TermMap done;
      for (std::size_t n = 0; n < states * (states + 1); ++n) {
        const Affine& row = launch_.map[n % states];
        const Term entry = n / states < states ? row.factors[n / states] : row.offset;
        entries.push_back(entry ? terms_.substitute(entry, axes, done) : nullptr);
      }
    }
    std::vector<Term> present = entries;
    std::erase(present, nullptr);
    lowering_.hoist(present);
    Columns whole;
    for (auto entry = entries.begin(); entry != entries.end();) {
      Columns map(states + 1, Values(states));
      for (Values& column : map) {
        for (ir::Expr& value : column) {
          const Term term = *entry++;
          value = term ? lowering_.value(term) : whole.empty() ? number(0) : ir::Expr();
        }
      }
      whole = whole.empty() ? map : applied(map, whole);
    }
    return whole;
  }

  /// Takes `carried` through every member's map in turn. Gives the states with which this member starts.
  Values pass_along(const Columns& own, const Columns& carried) {
    LaunchWriter& launch = lowering_.launch();
    const int members = team_.size();
    const auto states = static_cast<int>(launch_.map.size());
    const ir::Buffer* maps =
        members > 1 ? launch.shared("maps", type(), launch.threads() * states * (states + 1)) : nullptr;
    const auto entry = [&](int n, ir::Expr thread) { return ir::Access{maps, thread + n * launch.threads(), {}}; };
    if (maps) {
      code_.barrier();
      for (int n = 0; n < states * (states + 1); ++n)
        code_.store(entry(n, launch.thread()), own[n / states][n % states]);
      code_.barrier();
    }
    Columns passed = carried;
    for (Values& column : passed) {
      for (ir::Expr& value : column) value = code_.let("carried", value);
    }
    Values start = passed.back();
    const ir::Expr own_place = lowering_.value_as(ScalarType::I32, team_.member());
    for (int member = 0; member < members; ++member) {
      const ir::Expr thread = launch_.layout.adjacent ? team_.slot() * members + member
                                                      : team_.slot() + member * launch_.layout.tiling.slots;
      Columns map = own;
      for (int n = 0; maps && n < states * (states + 1); ++n)
        map[n / states][n % states] = code_.load(entry(n, thread), 1);
      for (int n = 0; member > 0 && n < states; ++n)
        start[n] = ir::select(ir::equal(own_place, member), passed.back()[n], start[n]);
      passed = applied(map, passed);
    }
    for (std::size_t column = 0; column < carried.size(); ++column) assign(carried[column], passed[column]);
    return start;
  }

  /// A product that underflowed has lost at most 2^-126 of a state, which below this bound is next to nothing.
  ir::Expr is_out_of_range(const Values& starts, const Values& ends) {
    ir::Expr is_inside = ir::boolean(code_.pool(), true);
    for (const Values* values : {&starts, &ends}) {
      for (const ir::Expr value : *values)
        is_inside =
            ir::both(is_inside, ir::call(ir::Op::Abs, {value}) <= (type() == ScalarType::F32 ? 0x1p60 : 0x1p500));
    }
    return ir::negation(is_inside);
  }

  Lowering& lowering_;
  Terms& terms_;
  ir::Writer& code_;
  const RecurrenceLaunch& launch_;
  const Team& team_;
  const Copy& row_;
  int steps_;
  Term first_;
};

}  // namespace

void emit(Lowering& lowering, const RecurrenceLaunch& launch) {
  const NestLayout& layout = launch.layout;
  const Team team(lowering, layout.team, layout.adjacent);
  for_each_item(lowering, layout.tiling, team.slot(), layout.team > 1, [&](std::span<const Copy> rows) {
    RowWriter row(lowering, launch, team, rows.front());
    launch.map.empty() ? row.walk() : row.share();
  });
}

}  // namespace lanecast::schedule
