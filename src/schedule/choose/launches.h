#pragma once

// The schedule as plain data: all that is decided about each launch. Its terms are addressed, but for a product's.

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "schedule/choose/knobs.h"
#include "schedule/choose/nest_layout.h"
#include "schedule/choose/tile_plan.h"
#include "schedule/graph/affine.h"
#include "schedule/graph/group.h"
#include "schedule/graph/stream.h"

namespace lanecast::schedule {

/// Each team makes its row's reductions, and then the stores at the row's points along `spread`.
struct NestLaunch {
  std::vector<Store> stores;
  std::vector<Term> spread;
  NestLayout layout;
};

/// Each workgroup takes one point of `tiles`, and there makes every part in turn. All but the last fill shared memory.
struct StencilLaunch {
  std::vector<Term> tiles;
  std::vector<NestLaunch> parts = {};
};

/// The nest's one axis counts parts. Each team takes its part of the `rows` in turn, `loop.unroll` at once.
struct BandLaunch {
  /// In a part. A longer sum would need more than one register.
  static constexpr int kMostRows = 1024;

  NestLaunch nest;
  std::vector<Term> rows;
  /// Each stores the reduction of its value over the part.
  std::vector<std::pair<Reduction, Store>> totals = {};
};

/// Each workgroup scans one segment, which is the last axis of the nest, and waits for the totals of those before it.
/// No API promises that they ever come. So it waits only so long, and a launch of one workgroup then mends what is
/// left.
struct LookBackLaunch {
  static constexpr int kRadix = 32;
  static constexpr int kPieceBytes = 2;

  /// Has a total for each `kRadix` of the level below.
  struct Level {
    Term start = nullptr;   ///< Of the row's totals on the board.
    Term prefix = nullptr;  ///< The placeholder for what the segment adds for this level.
  };

  NestLaunch nest;
  Term scan = nullptr;
  Term is_inside = nullptr;  ///< The stores' test for the row's end.
  /// Cleared words: whether any workgroup gave up, whether each did, and the levels.
  StageId board = 0;
  std::vector<Level> levels = {};
  int patience = 0;  ///< How often a thread looks.
  bool mends = false;
};

/// A float sum that many terms meet in would drift. So one update in each `kPeriod`, chosen by a hash of its position,
/// takes its element's sum so far and leaves 0. A later launch adds what was taken.
struct Handover {
  static constexpr std::int64_t kPeriod = 1024;

  Term count = nullptr;
  StageId amounts = 0;
  StageId places = 0;
};

struct ScatterLaunch {
  Store store;
  bool accumulates = false;
  Reduction combine = Reduction::Sum;
  Tiling tiling = {};
  /// Copies of the target in shared memory, which a workgroup adds to the target at its end; 0 for none.
  std::int64_t replicas = 0;
  std::optional<Handover> handover = {};
  Term position = nullptr;  ///< Of an update among all.
  ScalarType position_type = ScalarType::I32;
};

/// The workgroups that share a tile's steps. With dynamic sizes the launch itself finds whether there are several.
struct Slices {
  Term steps = nullptr;
  Term length = nullptr;
  Term count = nullptr;
  Term slice = nullptr;  ///< The axis of the partial results.

  bool may_be_several() const { return count->high > 1; }
};

/// Each workgroup computes a tile, and then either the whole writes from it or its slice's part.
struct ProductLaunch {
  TilePlan tiles;
  Slices slices;
  std::vector<Store> whole;
  std::vector<Store> partial = {};
  /// If not 0, a workgroup takes up to `kMostTilesInTurn` tiles, this far apart, and loads each while it stores the
  /// last.
  std::int64_t stride = 0;
};

/// Few enough that a launch can still be cut into short ones.
constexpr int kMostTilesInTurn = 8;

/// Describes the tensors that a later launch copies in boxes.
struct MapsLaunch {
  std::vector<OperandSource> sources;
};

/// A mask holds only for keys from each of `firsts` up to each of `ends`, which are terms of the batch and of one row.
struct KeyRange {
  std::vector<Term> firsts = {};
  std::vector<Term> ends = {};
  bool is_whole = true;  ///< It holds for all of those.
};

/// Each workgroup takes a tile of rows along a slice of the keys.
struct StreamLaunch {
  Stream stream;
  StreamPlan tiles;
  Slices slices;
  Slices parts = {};  ///< Of the partial results: one for each slice and each of its key teams.
  KeyRange keys = {};
  /// Tiles that the mask rules out are skipped, unless this `bool` of the batch holds. Null if none are.
  Term takes_all = nullptr;
  int together = 1;              ///< Then, the members of the batch whose tiles start in one order, longest first.
  std::vector<Term> bests = {};  ///< For each `Arg` statistic, a placeholder for the value that it has found.
  std::vector<Store> whole = {};
  std::vector<Store> partial = {};
};

/// A row's `states` become their `nexts` at each `step`, for `count` steps from the `first`.
struct RecurrenceLaunch {
  Term step = nullptr;
  std::vector<Term> states = {};
  std::vector<Term> nexts = {};
  std::vector<Store> stores = {};  ///< At each step, of the states before it.
  std::vector<Term> starts = {};
  Term first = nullptr;
  Term count = nullptr;
  NestLayout layout = {};  ///< Each member of a team takes `loop.unroll` consecutive steps at a time.

  /// If not empty, the `nexts` again. Members then start at once, from what their parts of this map make of the states.
  /// The steps may run past the row's end.
  std::vector<Affine> map = {};
  /// Gets 1 if a float is so large that those parts may have overflowed, or lost what matters.
  std::optional<StageId> trouble = {};
  /// In place of the `stores`: the map over all the steps, row by row, each with its offset last. Values are ignored.
  std::vector<Store> totals = {};
  std::vector<Store> lasts = {};  ///< Where the states go after the last step, if anywhere. Values are ignored.
};

/// One workgroup takes `count` steps of a loop over tensors from the `first`, and at each of them every part in turn.
struct ResidentLaunch {
  struct Part {
    NestLaunch nest;
    std::int64_t workgroups = 1;
    bool sets_progress = false;
  };

  StepLoop loop;
  std::vector<Part> parts = {};
  Term first = nullptr;
  Term count = nullptr;
};

/// Each workgroup sorts the tiles of some rows, and makes the stores from them.
struct SortLaunch {
  Term sort = nullptr;
  std::vector<Store> stores;
  std::vector<Term> rows;
  int together = 1;  ///< Rows in a workgroup.
  int words = 2;     ///< That a thread holds at once.
};

struct ChosenLaunch {
  std::variant<NestLaunch, ScatterLaunch, ProductLaunch, StreamLaunch, RecurrenceLaunch, ResidentLaunch, SortLaunch,
               MapsLaunch, StencilLaunch, BandLaunch, LookBackLaunch>
      work;
  std::string role;  ///< Tells apart the launches of one group.
  /// A term of sizes, which is 0 for those that another launch serves.
  Term workgroups = nullptr;
  int threads = 1;
  Term operations = nullptr;
  double seconds = 0;  ///< Estimated, at typical sizes.
  /// For a product: how many times matrix units go over it, and why that is not once.
  std::optional<int> matrix_passes = {};
  std::string note = {};
  Term guard = nullptr;   ///< As its group's, which must hold too.
  Term rounds = nullptr;  ///< If not null, it runs this many times, in a loop of its own.

  // `Chooser::add` sets these.
  std::string name = {};
  std::size_t group = 0;
  std::vector<StageId> reads = {};
  std::vector<StageId> writes = {};
  Term bytes = nullptr;
};

/// One variant of the plan.
struct Schedule {
  std::unique_ptr<Graph> graph;
  std::vector<Group> groups = {};
  std::vector<ChosenLaunch> launches = {};
  std::vector<Knob> knobs = {};
  std::vector<Alias> aliases = {};
  /// For each output whose start only copies an input, that input.
  std::map<int, int> updates = {};
};

}  // namespace lanecast::schedule
