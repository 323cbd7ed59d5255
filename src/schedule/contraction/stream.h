#pragma once

// Reductions along the rows of a product, made tile by tile so that the product is never stored. Attention is one:
// its keys are the product's columns, and one of its reductions is itself a product, of weights and values.

#include <memory>
#include <optional>
#include <vector>

#include "schedule/contraction/tiles.h"
#include "schedule/group.h"

namespace lanecast::schedule::contraction {

/// `top` is the row's most of `scale` × `logit` where `mask` holds, and `power` is exp(`sharpness` × (that − top)).
/// Sums that are proportional to `power` start before `top` is known, and are rescaled as it grows.
struct Softmax {
  Term top = nullptr;  ///< This and `power` are stand-ins.
  Term power = nullptr;
  Term logit = nullptr;
  Term mask = nullptr;
  Term scale = nullptr;  ///< Positive, as `sharpness` is, and the same for all rows.
  Term sharpness = nullptr;
};

struct RowReduction {
  Term result = nullptr;  ///< A stand-in.
  Reduction reduction = Reduction::Sum;
  Term body = nullptr;  ///< A formula of `score` and `power`; for a weighted sum, the weight.
  bool follows_top = false;
};

struct Stream {
  Product scores;
  Term score = nullptr;  ///< The stand-in for a cell of `scores`.
  std::optional<Softmax> softmax = {};
  std::vector<RowReduction> statistics = {};
  std::optional<RowReduction> weighted = {};
  Product values = {};    ///< Of the weights, which are its left operand. It has no column axes without them.
  Term result = nullptr;  ///< A formula of the reductions' stand-ins.
};

/// Null unless `value`, at `axes`, is such a formula.
std::optional<Stream> find_stream(Terms& terms, Term value, const std::vector<Term>& axes);

/// What one tile of scores does to the weighted sums.
struct Weights {
  std::vector<ir::Expr> cells;
  std::vector<ir::Expr> rescaling;  ///< For each of a thread's rows, or none.
};

/// Writes the loop over a row's tiles.
class StreamTiles {
 public:
  using Weigh = std::function<Weights(ir::Expr tile, const std::vector<ir::Expr>& scores)>;

  virtual ~StreamTiles() = default;

  virtual const CellLayout& score_layout() const = 0;
  /// It has the same rows.
  virtual const CellLayout& value_layout() const = 0;
  /// Gives the weighted sums, whose tile starts at `corner`, over the tiles of scores from `first` up to `end`.
  virtual std::vector<ir::Expr> run(const Corner& corner, ir::Expr first, ir::Expr end, const Weigh& weigh) = 0;
};

struct StreamTilePlan {
  TileSize size;  ///< Of scores.
  int value_columns = 1;
  int most_tiles = kLongestChain;  ///< That one workgroup may take.
  std::function<std::unique_ptr<StreamTiles>(Lowering&)> start = {};
};

/// For streams in which both products suit the matrix units.
std::optional<StreamTilePlan> plan_matrix_stream(Planner& planner, const Stream& stream);
std::optional<StreamTilePlan> plan_chained_stream(Planner& planner, const Stream& stream);

/// Multiplies each run by its row's factor, if there are any.
std::vector<ir::Expr> rescaled(std::vector<ir::Expr> runs, const std::vector<ir::Expr>& factors);

bool schedule_stream(Planner& planner, const Group& group);

}  // namespace lanecast::schedule::contraction
