#pragma once

// How a workgroup computes one tile of a product, or a stream's row of tiles. The depth is taken in steps.

#include <array>
#include <optional>
#include <variant>
#include <vector>

#include "schedule/graph/product.h"
#include "support/matrix_units.h"

namespace lanecast::schedule {

struct TileSize {
  int rows = 1;
  int columns = 1;
  int depth = 1;
  int threads = 1;
};

/// An operand whose tiles are whole boxes of one tensor. Its terms count elements, and follow only the batch.
struct Box {
  StageId maps = 0;
  int map = 0;
  int lines = 0;
  Term start = nullptr;  ///< Of sizes, as the pitch is.
  Term pitch = nullptr;
  Term base = nullptr;  ///< A `Load` of the first element, less the start.
};

/// What the loader fills an operand's tiles from, in pieces of `lanes` elements.
struct OperandSource {
  AxisGroup side = {};
  AxisGroup depth = {};
  bool along_depth = true;  ///< The direction of the pieces.
  int lanes = 1;
  Term value = nullptr;  ///< Addressed.
  /// The value is a `Load` of which each piece is one aligned block, or else 0.
  bool is_copy = false;
  std::optional<Box> box = {};

  const AxisGroup& lines() const { return along_depth ? side : depth; }
  const AxisGroup& places() const { return along_depth ? depth : side; }
};

struct PipelineShape {
  int slots = 2;
  bool in_background = false;
  /// For background copies, how many earlier steps may still be reading their slots.
  int lag = 0;
};

/// The products that one team computes.
struct Unit {
  MatrixShape shape;  ///< For background products, `n` is the step by which their width may grow.
  int team = 0;
  bool in_background = false;

  /// A line of a tile is padded by what four threads read of it, to spread the lines over the banks. Views swizzle them
  /// instead.
  int padding() const { return in_background ? 0 : std::max(elements_in(kCopyBytes, shape.operand), kRowTeam); }
};

/// How a thread's cells make runs of neighbouring columns. Longer runs make wider stores.
enum class RunOrder : std::uint8_t {
  Pairs,        ///< As the unit holds them.
  Traded,       ///< Fours, for which neighbouring threads trade pairs.
  Spread,       ///< Ones, for which 32 threads trade cells until they all lie in one row.
  Interleaved,  ///< Eights, where the right operand's tile is interleaved.
};

constexpr int kInterleavedColumns = 32;
constexpr int kSpreadColumns = 32;

/// The workgroup's teams form a grid, and each keeps a block of accumulators on its matrix unit.
struct MatrixTiling {
  /// Teams that share the depth merge their sums in runs of this many cells, and as many pad each row of them.
  static constexpr int kMergedLanes = 4;

  Unit unit;
  int teams_across = 1;
  PipelineShape pipeline = {};
  RunOrder order = RunOrder::Pairs;
  /// Of the left and the right operand: 1, or 2 for a high and a low one. The two low ones do not meet.
  std::array<int, 2> parts = {1, 1};
  int products = 1;  ///< With two, the parts are those of twins, and each has sums of its own.
  /// If not 0, there are no tiles in shared memory. Each team has the whole block and a share of the depth, and at each
  /// step a thread computes its operands in registers, at this many consecutive positions.
  int direct_run = 0;

  int passes() const { return parts[0] + parts[1] - products; }
};

/// For a GPU's ordinary arithmetic: threads in a grid, each with a block of cells. The grid's sides are powers of two.
struct SharedTiling {
  /// A thread takes runs of at most this many elements of each operand, and as many pad each line of a tile.
  static constexpr int kRun = 4;
  static constexpr int kSlots = 2;

  int thread_rows = kRun;
  int thread_columns = kRun;
  int run = kRun;  ///< The same in all the tiles of a stream, which share their rows.

  static ScalarType stored_type(ScalarType type) { return size_of(type) >= 4 ? type : cell_type(type); }
};

/// For a CPU: one thread keeps a few rows in its registers, and reads the right operands from packed panels.
struct SerialTiling {
  static constexpr int kPanelVectors = 2;

  int lanes = 1;
  Term panel = nullptr;  ///< The axes of the packed operands.
  Term step = nullptr;
  Term place = nullptr;
};

/// An `f32` sum of n terms may be off by n × 2^-24 of their magnitudes, and the language allows 1e-4 in all.
constexpr int kLongestChain = 1024;
/// A unit rounds once for each of its products, not for each term, so it takes longer chains.
constexpr int kLongestMatrixChain = 8192;
constexpr int kMostChains = 512;

struct TilePlan {
  Product product;
  TileSize size;
  std::variant<MatrixTiling, SharedTiling, SerialTiling> tiling;
  std::vector<OperandSource> left = {};
  std::vector<OperandSource> right = {};
  int chain = kLongestChain;  ///< The depth that one running `f32` sum may take.
  int slices = 1;             ///< The best number of workgroups to share a tile's depth.
  int resident = 1;           ///< Workgroups that a compute unit holds at once.
  int cell_bytes = 0;         ///< Of the widest element that is stored or loaded for each cell.
  double seconds = 0;         ///< Estimated, for the whole product.
};

/// Both the scores and the weighted sum on matrix units, with the queries and the weights in registers.
struct MatrixStreamTiling {
  Unit unit;
  Unit value_unit;               ///< The same, but perhaps for its operands' type.
  std::vector<int> depths = {};  ///< Of each score, padded.
  PipelineShape pipeline = {};
  /// The weights are not exact in the unit's type, so each goes in as its rounded value and the remainder.
  bool has_remainders = false;
  bool clamps_weights = false;  ///< They may be past that type's range.
  int value_parts = 1;          ///< With two, the low one meets only the rounded weights.
  std::vector<OperandSource> keys = {};
  std::vector<OperandSource> values = {};  ///< The parts, or those of each sum.
  int sums = 1;                            ///< Twins have no remainders or parts.
  /// Teams that have the same rows, and each a share of a tile's keys. Their results are merged as slices' are.
  int key_teams = 1;

  int value_passes() const { return value_parts + (has_remainders ? 1 : 0); }

  /// Views take whole lines.
  int padded(int places) const {
    return static_cast<int>(round_up(places, unit.in_background ? elements_in(kLineBytes, unit.shape.operand) : 16));
  }
};

/// Ordinary tiles for the scores, whose weights are the left operand of others.
struct ChainedTiling {
  std::vector<TilePlan> scores;
  std::optional<TilePlan> values = {};
};

struct StreamPlan {
  TileSize size;  ///< Of scores.
  int value_columns = 1;
  int most_tiles = kLongestChain;  ///< That one workgroup may take.
  std::variant<MatrixStreamTiling, ChainedTiling> tiling;

  int key_teams() const {
    const auto* on_units = std::get_if<MatrixStreamTiling>(&tiling);
    return on_units ? on_units->key_teams : 1;
  }
};

}  // namespace lanecast::schedule
