#pragma once

// The ways to compute one tile of a product. The depth is taken in steps.

#include <functional>
#include <memory>
#include <optional>

#include "schedule/contraction/cells.h"

namespace lanecast::schedule::contraction {

/// Writes the code by which a workgroup computes tiles. The batch's axes are bound before it is made.
class Tiles {
 public:
  virtual ~Tiles() = default;

  virtual const CellLayout& layout() const = 0;
  /// Reduces over the steps from `first` up to `end`, of which there is at least one.
  virtual Cells reduce(const Corner& corner, ir::Expr first, ir::Expr end) = 0;
};

/// Tiles whose left operand may come from the cells of another tile, with the same rows.
class ChainedTiles : public Tiles {
 public:
  /// Those cells' columns are the depth of the next `reduce`.
  virtual void set_left(const CellLayout& layout, const std::vector<ir::Expr>& values) = 0;
};

struct TileSize {
  int rows = 1;
  int columns = 1;
  int depth = 1;
  int threads = 1;
};

/// An `f32` sum of n terms may be off by n × 2^-24 of their magnitudes, and the language allows 1e-4 in all.
constexpr int kLongestChain = 1024;
constexpr int kMostChains = 512;

struct TilePlan {
  TileSize size;
  std::function<std::unique_ptr<Tiles>(Lowering&)> start;
  int slices = 1;             ///< The best number of workgroups to share a tile's depth.
  int chain = kLongestChain;  ///< The depth that one running `f32` sum may take.
};

/// What tiles are for. A stream reduces along rows, and so wants each row in one subgroup.
enum class Purpose : std::uint8_t { Product, Stream };

/// These may launch nests that put operands in a better form. The first gives nothing unless the target's matrix
/// units compute the product; the others, only if it is too large for them.
std::optional<TilePlan> plan_matrix_tiles(Planner& planner, const Product& product, Purpose purpose);
std::optional<TilePlan> plan_shared_tiles(Planner& planner, const Product& product);
std::optional<TilePlan> plan_serial_tiles(Planner& planner, const Product& product);

/// Threads in a grid, each with `thread_rows` × `thread_columns` cells. All are powers of two, the cells from 4 up.
struct SharedShape {
  TileSize size;
  int thread_rows = 4;
  int thread_columns = 4;
};

// In these, `chained` is 0, or the depth of the cells that `set_left` will take.
std::int64_t shared_bytes_of(const Product& product, const SharedShape& shape, int chained);
std::unique_ptr<ChainedTiles> start_shared_tiles(Lowering& lowering, const Product& product, const SharedShape& shape,
                                                 int chained);

/// A product as one thread of a CPU wants it: its right operands in panels, a few vectors wide.
struct PackedProduct {
  Product product;
  TileSize size;
  int lanes = 1;
  Term panel = nullptr;  ///< The axes of the right operands.
  Term step = nullptr;
  Term place = nullptr;
};

bool can_pack(const Planner& planner, const Product& product);
/// A tile is as many panels as `least_columns` takes.
PackedProduct pack(Planner& planner, const std::string& role, Product product, int least_columns);
std::unique_ptr<ChainedTiles> start_serial_tiles(Lowering& lowering, const PackedProduct& packed, int chained);

/// As `Tiles::reduce` over at most `most_steps`, with long `f32` sums made of several chains.
Cells reduce_in_chains(Lowering& lowering, Tiles& tiles, const TilePlan& tiling, const Product& product,
                       const Corner& corner, ir::Expr first, ir::Expr end, Term most_steps);

/// A thread's cells of a plain product, while it runs.
class RunningCells {
 public:
  /// For each operand, its value at each of the thread's rows, or at each of its runs of columns.
  using Side = std::vector<std::vector<ir::Expr>>;

  RunningCells(Lowering& lowering, const Product& product, std::size_t count, int lanes, ir::Expr first_position);

  void add(const Side& left, const Side& right, ir::Expr position);
  Cells cells() const;

 private:
  Lowering& lowering_;
  const Product& product_;
  std::vector<Accumulator> cells_;
};

}  // namespace lanecast::schedule::contraction
