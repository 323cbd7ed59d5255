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

/// Consecutive elements of a tensor, in row-major order.
struct Run {
  std::int64_t first = 0;
  std::int64_t count = 0;
};

/// Computes elements on demand, a node at a time over a batch of points. A temporary is computed only where it is
/// read, and is remembered if it may be read again. Recurses as deep as the program: see `run_on_deep_stack`.
class Evaluator {
 public:
  /// With a device's outputs as `observed` it also works out radii.
  Evaluator(const Program& program, const Arguments& arguments, std::span<const void* const> observed);

  /// The most elements to ask for at once.
  std::size_t batch() const { return batch_; }
  std::int64_t operations_spent() const { return spent_; }
  const std::vector<std::int64_t>& shape_of(TensorId tensor) const { return tensors_[tensor].shape; }
  std::int64_t count_elements(TensorId tensor) const;

  /// Throws the first fault among them.
  SharedColumn needed_elements(TensorId tensor, std::span<const Run> runs);
  /// From now on the tensor is read from there.
  void note_stored(TensorId tensor, const void* memory);

 private:
  /// A batch of points. A child frame takes each lane from a lane of its parent, and binds one more index or none.
  struct Frame {
    std::size_t lanes = 1;
    std::size_t rank = 0;  ///< How many indices it and its parents bind.
    Frame* parent = nullptr;
    std::span<const std::int32_t> parent_lanes = {};
    std::optional<IndexId> own_index = {};
    std::unordered_map<IndexId, SharedColumn> indices = {};
    std::unordered_map<NodeId, SharedColumn> known = {};
  };

  struct TensorState {
    std::vector<std::int64_t> shape;
    const void* memory = nullptr;
    std::optional<Column> whole;  ///< A table's or a scatter's elements.
    std::optional<Cache> cache;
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

  /// `origins` gives each lane's lane in the frame where the walk began.
  struct Walk {
    std::function<void(Frame& frame, std::span<const std::int32_t> origins)> on_points;
    std::function<void(std::int32_t origin, const Element& extent)> on_varying_extent = {};
  };

  // Nodes, in evaluator.cpp.
  bool bounded() const { return !observed_.empty(); }
  static Frame frame_at(std::span<const IndexId> indices, const Points& points, std::size_t lanes);
  static SharedColumn index_column(IndexId index, Frame& frame);
  SharedColumn evaluate(NodeId id, Frame& frame, bool keep = false);
  SharedColumn evaluate_here(NodeId id, Frame& frame);
  SharedColumn evaluate_guarded(NodeId id, Frame& frame, const std::function<bool(std::size_t)>& needed);
  Column evaluate_choice(const Node& node, Frame& frame);
  Column evaluate_operation(NodeId id, Frame& frame);
  [[noreturn]] void raise(Fault fault) const;

  // Reductions and scans, in folds.cpp.
  void walk(std::span<const IndexId> indices, Frame& frame, std::span<const std::int32_t> origins, const Walk& visit);
  Column evaluate_reduction(NodeId id, Frame& frame);
  Column reduce(NodeId id, Frame& frame);
  Column evaluate_scan(NodeId id, Frame& frame);
  void extend_scan(NodeId id, ScanLine& line, const Points& points, std::size_t lane, std::size_t length);

  // Tensors, in tensors.cpp.
  Places locate(TensorId tensor, std::span<const NodeId> subscripts, Frame& frame);
  SharedColumn evaluate_read(NodeId id, Frame& frame);
  Column finish_read(NodeId id, Frame& frame, const Places& places, Column values);
  SharedColumn fetch(TensorId tensor, const Places& places, bool first_time);
  SharedColumn elements(TensorId tensor, std::span<const Run> runs);
  const Column& whole(TensorId tensor);

  // In scatter.cpp.
  class Scatter;
  Column scatter(TensorId tensor);

  const Program& program_;
  const Arguments& arguments_;
  std::span<const void* const> observed_;
  Survey survey_;
  std::size_t batch_;
  std::vector<std::optional<std::int64_t>> extents_;
  std::vector<TensorState> tensors_;
  std::unordered_set<NodeId> output_values_;
  std::unordered_map<NodeId, Cache> reductions_;
  std::unordered_map<NodeId, std::unordered_map<std::string, ScanLine>> scans_;
  std::int64_t spent_ = 0;
};

}  // namespace lanecast::frontend
