// A scan in one pass. Each workgroup scans a segment from nothing, publishes its total, and adds those before it.
//
// Totals form a tree, and each level's are added in order, so the bits do not depend on which workgroup comes first.
// A word of a total holds 16 of its bits and a mark, so that no fence is needed.

#include "schedule/emit/nest/items.h"
#include "schedule/emit/nest/running_scans.h"
#include "schedule/emit/nest/team.h"
#include "schedule/emit/product/cells.h"

namespace lanecast::schedule {
namespace {

constexpr int kPieceBits = 8 * LookBackLaunch::kPieceBytes;
constexpr unsigned kPublished = 1U << kPieceBits;
constexpr int kTotals = LookBackLaunch::kRadix;

class LookBackWriter {
 public:
  LookBackWriter(Lowering& lowering, const LookBackLaunch& launch)
      : lowering_(lowering),
        code_(lowering.code()),
        launch_(launch),
        type_(launch.scan->type),
        pieces_(static_cast<int>(size_of(type_)) / LookBackLaunch::kPieceBytes),
        thread_(lowering.launch().thread()),
        board_(lowering.launch().destination(launch.board)) {}

  void write() {
    if (!launch_.mends) return write_segment(ir::cast(ScalarType::I32, lowering_.launch().workgroup()));
    code_.loop(
        "item", number(lowering_, 0),
        lowering_.value_as(ScalarType::I32, lowering_.terms().points(launch_.nest.layout.tiling.axes)), 1,
        [&](ir::Expr item) {
          code_.when(ir::not_equal(code_.load({board_, item + 1, {}}, 1), 0), [&] {
            const Lowering::Scope scope(lowering_);
            code_.barrier();
            write_segment(item);
          });
        },
        1);
  }

 private:
  ir::Expr word(unsigned value) const { return ir::integer(code_.pool(), {ScalarType::U32}, value); }

  void write_segment(ir::Expr item) {
    Terms& terms = lowering_.terms();
    const NestLayout& layout = launch_.nest.layout;
    const Term place = lowering_.graph().limits.chunk_axis("item", terms.points(layout.tiling.axes), 1);
    lowering_.place(place, item);
    const TermMap positions = terms.positions_at(place, layout.tiling.axes);
    for (Term axis : layout.tiling.axes) lowering_.place(axis, lowering_.value_as(ScalarType::I32, positions.at(axis)));
    gave_up_ = lowering_.launch().shared("gave_up", ScalarType::U32, 1);
    code_.store({gave_up_, number(lowering_, 0), ir::equal(thread_, 0)}, word(0));

    Team team(lowering_, layout.team, true);
    const TeamLoop loop = {layout.loop, &team};
    const Term within = launch_.nest.spread[0];
    RunningScans scans(lowering_, loop, within->extent);
    scans.follow(launch_.scan, within);
    sweep(lowering_, loop, within->extent, within->name, true, [&](std::span<const Step> steps, ir::Expr) {
      scans.advance(steps, {});
      const ir::Expr is_whole = look_back(scans.total());
      std::vector<Copy> copies;
      for (const Step& step : steps) copies.push_back({{{within, step.position}}, step.valid});
      code_.when(
          is_whole, [&] { store(copies); },
          [&] {
            if (!launch_.mends) code_.atomic(ir::AtomicOp::Or, {board_, thread_ * (item + 1), thread_ < 2}, word(1));
          });
    });
  }

  /// Where the row may end within a vector, the segments before its last still store whole ones.
  void store(const std::vector<Copy>& copies) {
    Terms& terms = lowering_.terms();
    const auto store_all = [&](const std::vector<Store>& stores) {
      const Lowering::Scope scope(lowering_);
      lowering_.store(stores_at(terms, stores, copies));
    };
    const Term within = launch_.nest.spread[0];
    const Term lane = terms.lane(launch_.nest.layout.loop.lanes);
    if (!lane_of(terms.substitute(launch_.is_inside, {{within, lane}}))) return store_all(launch_.nest.stores);
    std::vector<Store> unguarded = launch_.nest.stores;
    for (Store& next : unguarded)
      next.predicate = terms.replace(next.predicate, {{launch_.is_inside, terms.truth(true)}});
    code_.when(
        lowering_.value(terms.substitute(launch_.is_inside, {{within, terms.add(within->extent, -1)}})),
        [&] { store_all(unguarded); }, [&] { store_all(launch_.nest.stores); });
  }

  /// Binds the prefixes, and gives whether they are whole.
  ir::Expr look_back(ir::Expr total) {
    const Reduction kind = launch_.scan->reduction;
    ir::Expr place = lowering_.value_as(ScalarType::I32, launch_.nest.layout.tiling.axes.back());
    ir::Expr is_whole = ir::boolean(code_.pool(), true);
    ir::Expr is_last = is_whole;
    for (const LookBackLaunch::Level& level : launch_.levels) {
      const ir::Expr own = code_.let("own", lowering_.value_as(ScalarType::I32, level.start) + place * pieces_);
      const ir::Expr earlier = code_.let("earlier", place % kTotals);
      publish(own, total, ir::both(is_last, is_whole));
      const ir::Buffer* totals = lowering_.launch().shared("totals", type_, kTotals);
      code_.when(thread_ < kTotals, [&] {
        const ir::Expr found = code_.var("found", identity_of(code_.pool(), kind, {type_}));
        code_.when(thread_ < earlier, [&] { code_.assign(found, await(own + (thread_ - earlier) * pieces_)); });
        code_.store({totals, thread_, {}}, found);
      });
      code_.barrier();
      ir::Expr prefix = identity_of(code_.pool(), kind, {type_});
      for (int first = 0; first < kTotals; first += 4) {
        const ir::Expr four = code_.load({totals, number(lowering_, first), {}}, 4);
        for (int n = 0; n < 4; ++n) prefix = merge(kind, {prefix}, {ir::lane(four, n)}).value;
        prefix = code_.let("prefix", prefix);
      }
      is_whole = code_.let("is_whole", ir::equal(code_.load({gave_up_, number(lowering_, 0), {}}, 1), 0));
      if (&level != &launch_.levels.back()) code_.barrier();
      lowering_.bind(level.prefix, prefix);
      total = merge(kind, {prefix}, {total}).value;
      is_last = ir::both(is_last, ir::equal(earlier, kTotals - 1));
      place = place / kTotals;
    }
    return is_whole;
  }

  void publish(ir::Expr at, ir::Expr total, ir::Expr condition) {
    const ir::Expr words = code_.let("words", ir::bitcast({ScalarType::U32, pieces_ / 2}, total));
    for (int n = 0; n < pieces_; ++n) {
      const ir::Expr piece = (at_lane(words, n / 2) >> (n % 2 * kPieceBits)) & (kPublished - 1);
      code_.atomic(ir::AtomicOp::Or, {board_, at + n, ir::both(condition, ir::equal(thread_, 0))}, piece | kPublished);
    }
  }

  ir::Expr await(ir::Expr at) {
    std::vector<ir::Expr> pieces;
    while (std::ssize(pieces) < pieces_) pieces.push_back(code_.var("piece", word(0)));
    const ir::Expr tries = code_.var("tries", number(lowering_, 0));
    ir::Expr marks = word(kPublished);
    for (const ir::Expr piece : pieces) marks = marks & piece;
    code_.loop_while(ir::both(ir::equal(marks, 0), tries < launch_.patience), [&] {
      for (int n = 0; n < pieces_; ++n)
        code_.assign(pieces[n], code_.fetching_atomic(ir::AtomicOp::Or, {board_, at + n, {}}, word(0)));
      code_.assign(tries, tries + 1);
    });
    code_.atomic(ir::AtomicOp::Or, {gave_up_, number(lowering_, 0), ir::equal(marks, 0)}, word(1));
    std::vector<ir::Expr> words;
    for (int n = 0; n < pieces_; n += 2)
      words.push_back((pieces[n] & (kPublished - 1)) | (pieces[n + 1] << kPieceBits));
    return ir::bitcast({type_}, ir::concat(std::move(words)));
  }

  Lowering& lowering_;
  ir::Writer& code_;
  const LookBackLaunch& launch_;
  ScalarType type_;
  int pieces_;
  ir::Expr thread_;
  const ir::Buffer* board_;
  const ir::Buffer* gave_up_ = nullptr;
};

}  // namespace

void emit(Lowering& lowering, const LookBackLaunch& launch) { LookBackWriter(lowering, launch).write(); }

}  // namespace lanecast::schedule
