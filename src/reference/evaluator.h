#pragma once

#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "reference/accumulator.h"
#include "reference/cache.h"
#include "reference/reference.h"
#include "reference/survey.h"

namespace lanecast::frontend {

/// Computes elements on demand, a node at a time over a batch of points. A temporary is computed only where it is
/// read, and is remembered if it may be read again. Recurses as deep as the program: see `run_on_deep_stack`.
class Evaluator {
 public:
  /// With a device's outputs as `observed` it also works out radii.
  Evaluator(const Program& program, const Arguments& arguments, std::span<const void* const> observed);

  /// The most elements to ask for at once.
  std::size_t batch() const { return batch_; }
  const std::vector<std::int64_t>& shape_of(TensorId tensor) const { return tensors_[tensor].shape; }
  std::int64_t count_elements(TensorId tensor) const;

  /// Thrown once the work passes its limit. The evaluator can still be used.
  struct OutOfWork {};
  std::int64_t work_done() const { return spent_; }
  void limit_work(std::int64_t total) { limit_ = total; }
  void spend(std::int64_t work) {
    if ((spent_ += work) > limit_) throw OutOfWork();
  }

  /// Throws the first fault among them.
  SharedColumn needed_elements(TensorId tensor, std::span<const Run> runs);
  /// From now on the tensor is read from there, and has such errors.
  void note_stored(TensorId tensor, const void* memory, const SampledError& error = {});

 private:
  /// A batch of points. A child frame takes each lane from a lane of its parent, and may bind more indices.
  struct Frame {
    std::size_t lanes = 1;
    std::size_t rank = 0;  ///< How many indices it and its parents bind.
    Frame* parent = nullptr;
    std::span<const std::int32_t> parent_lanes = {};
    std::span<const IndexId> own_indices = {};
    std::unordered_map<IndexId, SharedColumn> indices = {};
    std::unordered_map<NodeId, SharedColumn> known = {};
    std::unordered_map<NodeId, std::vector<Column>> loops = {};  ///< The last values of their states.
    bool is_step_of_recurrence = false;                          ///< Its parent holds a stretch of steps.
  };

  /// A recurrence's elements so far, in the order in which they are made, for one value of its other indices.
  struct Line {
    Column elements;
    double peak = 0;
  };

  struct TensorState {
    std::vector<std::int64_t> shape;
    const void* memory = nullptr;
    SampledError error = {};           ///< Of what is in `memory`.
    std::optional<Column> whole = {};  ///< The elements of a table, a scatter or a loop's state.
    std::optional<Cache> cache = {};
    std::unordered_map<Cell, Line> lines = {};  ///< By the offset of their first element in memory.
  };

  /// A scan's results so far, for one value of its other indices.
  struct ScanLine {
    Accumulator accumulator;
    Column results;
  };

  /// Where a batch of subscripts falls in a tensor.
  struct Places {
    Points points;
    std::vector<Cell> offsets;
    std::vector<char> outside;  ///< Empty if none is.
  };

  /// The first axis on which a lane is outside a tensor.
  std::size_t axis_outside(TensorId tensor, const Points& points, std::size_t lane) const;

  /// `origins` gives each lane's lane in the frame where the walk began.
  struct Walk {
    std::function<void(Frame& frame, std::span<const std::int32_t> origins)> on_points;
    std::function<void(std::int32_t origin, const Element& extent)> on_varying_extent = {};
  };

  // Nodes, in evaluator.cpp.
  bool bounded() const { return tracking_ != Tracking::Values; }
  static Frame frame_at(std::span<const IndexId> indices, const Points& points, std::size_t lanes);
  static SharedColumn index_column(IndexId index, Frame& frame);
  SharedColumn evaluate(NodeId id, Frame& frame, bool keep = false);
  SharedColumn evaluate_here(NodeId id, Frame& frame);
  SharedColumn evaluate_guarded(NodeId id, Frame& frame, const std::function<bool(std::size_t)>& needed);
  Column evaluate_choice(NodeId id, Frame& frame);
  SharedColumn evaluate_operation(NodeId id, Frame& frame);
  std::int64_t cost_per_lane(const Node& node) const;
  [[noreturn]] void raise(Fault fault) const;

  // Reductions and scans, in folds.cpp.
  void walk(std::span<const IndexId> indices, Frame& frame, std::span<const std::int32_t> origins, const Walk& visit);
  Column evaluate_reduction(NodeId id, Frame& frame);
  Column reduce(NodeId id, Frame& frame);
  Column evaluate_scan(NodeId id, Frame& frame);
  void extend_scan(NodeId id, ScanLine& line, const Points& points, std::size_t lane, std::size_t length);

  // Sums of products, in products.cpp.
  using Rows = std::unordered_map<Cell, SharedRow>;
  std::optional<std::int64_t> count_points(std::span<const IndexId> indices) const;
  bool is_sum_of_products(NodeId id) const;
  void add_products(NodeId id, Frame& frame, std::span<Accumulator> accumulators);
  std::vector<SharedRow> factor_rows(NodeId sum, int side, Frame& frame, Run part);
  SharedColumn evaluate_rows(NodeId id, Frame& parent, std::span<const IndexId> indices, Run part);

  // Tensors, in tensors.cpp.
  Places locate(TensorId tensor, std::span<const NodeId> subscripts, Frame& frame);
  SharedColumn evaluate_read(NodeId id, Frame& frame);
  Column finish_read(NodeId id, Frame& frame, const Places& places, Column values);
  SharedColumn fetch(TensorId tensor, const Places& places, bool first_time);
  SharedColumn elements(TensorId tensor, std::span<const Run> runs);
  const Column& whole(TensorId tensor);

  // Loops, in loops.cpp.
  Column evaluate_result(NodeId id, Frame& frame);
  std::vector<Column> run_element_loop(NodeId id, Frame& frame);
  Column all_elements(TensorId tensor);
  /// Gives the loop's `Final` tensors their elements.
  void run_tensor_loop(LoopId loop);
  void begin_step(LoopId loop, std::int64_t step);

  // Recurrences, in recurrences.cpp.
  /// For each point, its line and how many elements come before it there.
  std::vector<std::pair<Line*, Cell>> find_lines(TensorId tensor, const Points& points, std::size_t lanes);
  Column fetch_recurrence(TensorId tensor, const Points& points, std::size_t lanes);
  void extend_lines(TensorId tensor, const Points& points, std::span<const std::int32_t> lanes,
                    std::span<Line* const> lines, Cell length);
  Column evaluate_earlier(NodeId id, Frame& frame);

  // In scatter.cpp.
  class Scatter;
  Column scatter(TensorId tensor);

  const Program& program_;
  const Arguments& arguments_;
  std::span<const void* const> observed_;
  Survey survey_;
  Tracking tracking_;
  std::size_t batch_;
  std::vector<std::optional<std::int64_t>> extents_;
  std::vector<TensorState> tensors_;
  std::unordered_set<NodeId> output_values_;
  std::unordered_map<NodeId, Cache> reductions_;
  std::unordered_map<NodeId, std::unordered_map<std::string, ScanLine>> scans_;
  std::unordered_map<std::int64_t, Rows> rows_;        ///< For each factor of each sum.
  std::unordered_map<IndexId, TensorId> recurrences_;  ///< By the index along which they run.
  std::vector<std::int64_t> steps_;                    ///< Of the loops over tensors.
  std::size_t row_bytes_ = 0;
  std::int64_t spent_ = 0;
  std::int64_t limit_ = INT64_MAX;
};

}  // namespace lanecast::frontend
