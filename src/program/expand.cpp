#include "program/expand.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "program/arithmetic.h"
#include "program/long_loops.h"
#include "program/prune.h"
#include "program/rewriter.h"
#include "program/sort.h"
#include "support/scalar.h"

namespace lanecast::frontend {
namespace {

using enum ScalarType;

/// Reading at most this many ranks at one end of a sort is a selection.
constexpr std::int64_t kFewRanks = 256;

bool sorts(const Node& node) { return node.op == Op::Scan && is_sort(node.reduction); }
bool keeps_extreme(const Tensor& tensor) { return tensor.accumulates && tensor.combine != Reduction::Sum; }

/// The values that a subscript can have: `lengths` times the sorted axis's length, plus `low` to `high`.
struct Ranks {
  std::int64_t lengths = 0;
  std::int64_t low = 0;
  std::int64_t high = 0;
};

/// How many of the first, and of the last, ranks are read.
struct Demand {
  std::int64_t first = 0;
  std::int64_t last = 0;
};

class Expander {
 public:
  Expander(Program program, std::int64_t tile_bytes)
      : builder_(std::move(program)),
        rewriter_(builder_),
        reads_(builder_.program().tensors.size()),
        tile_bytes_(tile_bytes) {
    for (NodeId id = 0; id < std::ssize(builder_.program().nodes); ++id) {
      const Node& node = builder_.node(id);
      if (node.op == Op::Read || node.op == Op::ReadOr) reads_[node.id].push_back(id);
    }
  }

  Program run() {
    std::vector<TensorId> order;
    for (TensorId id = 0; id < std::ssize(reads_); ++id) {
      auto helper = static_cast<TensorId>(builder_.program().tensors.size());
      builder_.set_loop(tensor_at(id).loop);
      expand_tensor(id);
      for (; helper < std::ssize(builder_.program().tensors); ++helper) order.push_back(helper);
      order.push_back(id);
    }
    prune(builder_.program(), order);
    return std::move(builder_.program());
  }

 private:
  Tensor& tensor_at(TensorId id) { return builder_.program().tensors[id]; }
  Formula formula(NodeId id) { return {&builder_, id}; }

  void expand_tensor(TensorId id) {
    if (tensor_at(id).kind == TensorKind::Map || tensor_at(id).kind == TensorKind::Recurrence) {
      rewriter_.note_guards_of(id);
      const NodeId value = without_sorts(tensor_at(id).value, id, false);
      tensor_at(id).value = value;
    }
    if (tensor_at(id).kind != TensorKind::Scatter) return;
    Tensor scatter = tensor_at(id);
    if (scatter.condition >= 0) guard(scatter);
    const bool needs_keys = keeps_extreme(scatter) && (is_float(scatter.type) || bit_width(scatter.type) < 32);
    if (needs_keys || (scatter.condition >= 0 && scatter.shape.empty())) return scatter_apart(id, scatter, needs_keys);
    if (keeps_extreme(scatter) && !scatter.initial) {
      const Formula nothing = identity_of(builder_, scatter.combine, scatter.type);
      scatter.initial = add_map(builder_, scatter.name, scatter.shape, [&](const Formulas&) { return nothing; }).id;
    }
    tensor_at(id) = std::move(scatter);
  }

  void guard(Tensor& scatter) {
    const auto guarded = [&](NodeId id) {
      const Formula value = formula(id);
      if (value.node().operands.empty()) return id;
      const Formula computed = is_half(value.type()) ? value.to(F32) : value;
      return where(formula(scatter.condition), computed, computed.like(0)).to(value.type()).id;
    };
    scatter.value = guarded(scatter.value);
    for (NodeId& subscript : scatter.subscripts) subscript = guarded(subscript);
  }

  /// Flips what follows the sign of a negative number, which makes a float's bits order as integers do, and back.
  static Formula folded(Formula bits) {
    return bits ^ ((bits >> (bit_width(bits.type()) - 1)) & identity_of(*bits.builder, Reduction::Min, bits.type()));
  }

  /// Scatters into a temporary that has integers for its values, or an axis, and makes the tensor a map of that.
  void scatter_apart(TensorId id, Tensor scatter, bool needs_keys) {
    const ScalarType type = scatter.type;
    const ScalarType word = type == F64 ? I64 : I32;
    const ScalarType real = type == F64 ? F64 : F32;
    const auto encoded = [&](Formula value) {
      if (!needs_keys || !is_float(type)) return needs_keys ? value.to(word) : value;
      // Both ends of the integers are the bits of a NaN.
      const Formula winner =
          identity_of(builder_, scatter.combine == Reduction::Max ? Reduction::Min : Reduction::Max, word);
      const Formula is_nan = apply(Op::IsNan, value.to(real));
      return where(is_nan, winner, folded(value.to(real).bits_as(word)));
    };
    const std::vector<SizeExpr> shape = scatter.shape;
    const Formula zero = number(builder_, I64, 0);
    if (shape.empty()) {
      scatter.shape = {1};
      scatter.subscripts = {zero.id};
    }
    const Array start = add_map(builder_, scatter.name, scatter.shape, [&](const Formulas& at) {
      if (scatter.initial) return encoded(Array{&builder_, *scatter.initial}(shape.empty() ? Formulas() : at));
      return encoded(identity_of(builder_, scatter.combine, type));
    });
    scatter.initial = start.id;
    scatter.value = encoded(formula(scatter.value)).id;
    scatter.type = builder_.type_of(scatter.value);
    const std::optional<int> output = std::exchange(scatter.output, std::nullopt);
    const Array apart{&builder_, builder_.add_tensor(std::move(scatter))};

    Tensor map{.name = apart.tensor().name,
               .type = type,
               .shape = shape,
               .output = output,
               .indices = add_indices(builder_, shape),
               .location = apart.tensor().location,
               .loop = builder_.loop()};
    const Formula kept = apart(shape.empty() ? Formulas{zero} : index_formulas(builder_, map.indices));
    map.value = (needs_keys && is_float(type) ? folded(kept).bits_as(real) : kept).to(type).id;
    tensor_at(id) = std::move(map);
    if (output) builder_.program().signature.outputs[*output].in_place_of.reset();
  }

  /// Under a scan, a sort is needed at other ranks than its tensor's own.
  NodeId without_sorts(NodeId id, TensorId within, bool is_scanned) {
    const std::int64_t key = std::int64_t{id} * 2 + (is_scanned ? 1 : 0);
    if (const auto known = replaced_.find(key); known != replaced_.end()) return known->second;
    Node node = builder_.node(id);
    for (const IndexId index : node.indices) {
      if (rewriter_.index(index).varying_extent < 0) continue;
      const NodeId extent = without_sorts(rewriter_.index(index).varying_extent, within, true);
      builder_.program().indices[index].varying_extent = extent;
    }
    for (NodeId& operand : node.operands) operand = without_sorts(operand, within, is_scanned || node.op == Op::Scan);
    const bool is_sorted = sorts(node);
    NodeId made = node.operands == builder_.node(id).operands ? id : builder_.add(std::move(node));
    if (made != id) rewriter_.note_same_guards(id, made);
    if (is_sorted)
      made = expand_sort(formula(made), is_scanned ? std::nullopt : demand_of(within, builder_.node(id).id)).id;
    return replaced_[key] = made;
  }

  std::optional<Ranks> ranks_of(NodeId id, const SizeExpr& length, int depth = 4) {
    constexpr std::int64_t kLargest = std::int64_t{1} << 56;
    const Node node = builder_.node(id);
    const std::optional<SizeExpr> size = node.op == Op::Index ? rewriter_.index(node.id).extent : builder_.as_size(id);
    if (const auto known = size ? size->constant() : std::nullopt; known && *known > -kLargest && *known < kLargest)
      return node.op == Op::Index ? Ranks{0, 0, *known - 1} : Ranks{0, *known, *known};
    if (node.op != Op::Index && size == length) return Ranks{1};
    if ((node.op != Op::Add && node.op != Op::Sub) || depth == 0) return std::nullopt;
    const std::optional<Ranks> a = ranks_of(node.operands[0], length, depth - 1);
    const std::optional<Ranks> b = ranks_of(node.operands[1], length, depth - 1);
    if (!a || !b) return std::nullopt;
    if (node.op == Op::Add) return Ranks{a->lengths + b->lengths, a->low + b->low, a->high + b->high};
    return Ranks{a->lengths - b->lengths, a->low - b->high, a->high - b->low};
  }

  /// Nothing, unless only a few ranks at the ends are read.
  std::optional<Demand> demand_of(TensorId id, IndexId along) {
    const Tensor tensor = tensor_at(id);
    const auto starts_from_it = [&](const Tensor& other) { return other.initial == id || other.next == id; };
    if (tensor.output || tensor.along >= 0 || std::ranges::any_of(builder_.program().tensors, starts_from_it))
      return std::nullopt;
    const auto axis = std::ranges::find(tensor.indices, along) - tensor.indices.begin();
    const SizeExpr& length = tensor.shape[axis];
    Demand demand;
    for (const NodeId read : reads_[id]) {
      std::optional<Ranks> ranks = ranks_of(builder_.node(read).operands[axis], length);
      if (ranks && length.constant() && ranks->high >= kFewRanks) ranks = Ranks{1, ranks->low - *length.constant()};
      if (!ranks || ranks->lengths < 0 || ranks->lengths > 1) return std::nullopt;
      if (ranks->lengths == 0) demand.first = std::max({demand.first, ranks->high + 1, std::int64_t{1}});
      if (ranks->lengths == 1) demand.last = std::max({demand.last, -ranks->low, std::int64_t{1}});
    }
    const bool is_few = std::max(demand.first, demand.last) <= kFewRanks;
    return is_few && !reads_[id].empty() ? std::optional(demand) : std::nullopt;
  }

  /// Sorts the rows of a matrix, into which all the other indices are merged.
  Formula expand_sort(Formula sorted, const std::optional<Demand>& demand) {
    const IndexId along = sorted.node().id;
    const Indices across = without(rewriter_.free_indices(sorted), {along});
    const std::vector<SizeExpr> extents = rewriter_.extents_of(across);
    const std::vector<SizeExpr> shape = {product(extents), rewriter_.index(along).extent.value()};
    Formula term = sorted.operand(0);
    if (term.node().op == Op::Cast && is_widening(term.operand(0).type(), term.type())) term = term.operand(0);
    const Array terms = add_map(builder_, "unsorted", shape, [&](const Formulas& at) {
      Substitution substitution = rewriter_.binding({along}, {at[1]});
      Formula rest = at[0];
      for (std::size_t axis = across.size(); axis-- > 0;) {
        const Formula extent = size_formula(builder_, extents[axis]);
        substitution[builder_.index_node(across[axis])] = (axis == 0 ? rest : rest % extent).id;
        rest = floor_div(rest, extent);
      }
      return rewriter_.copy(term, std::move(substitution));
    });

    Formula row = number(builder_, I64, 0);
    for (std::size_t axis = 0; axis < across.size(); ++axis)
      row = row * size_formula(builder_, extents[axis]) + formula(builder_.index_node(across[axis]));
    const Formula rank = formula(builder_.index_node(along));
    const bool gives_places = sorted.node().reduction == Reduction::ArgSort;
    if (demand) {
      const Formula place = select(terms, *demand, row, rank);
      return gives_places ? place : terms.at_or({row, place}, sorted.like(0));
    }
    const SortedRows rows = sort_rows(terms, tile_bytes_);
    return (gives_places ? rows.places : rows.values).at_or({row, rank}, sorted.like(0));
  }

  /// The last ranks are the first of the reversed row in the reversed order.
  Formula select(Array terms, Demand demand, Formula row, Formula rank) {
    const Array keys =
        add_map(builder_, "key", terms.tensor().shape, [&](const Formulas& at) { return sort_key(terms(at)); });
    const Formula none = rank.like(0);
    const Formula early =
        demand.first > 0 ? order_least(keys, demand.first, tile_bytes_).at_or({row, rank}, none) : none;
    if (demand.last == 0) return early;
    const Formula end = size_formula(builder_, keys.tensor().shape[1]) - 1;
    const Array reversed = add_map(builder_, "key", keys.tensor().shape, [&](const Formulas& at) {
      return negation(keys({at[0], end - at[1]}));
    });
    const Formula late = end - order_least(reversed, demand.last, tile_bytes_).at_or({row, end - rank}, none);
    return where(less(rank, static_cast<double>(demand.first)), early, late);
  }

  Builder builder_;
  Rewriter rewriter_;
  std::vector<std::vector<NodeId>> reads_;  ///< Of each tensor that was there at the start.
  std::int64_t tile_bytes_;
  std::unordered_map<std::int64_t, NodeId> replaced_;
};

}  // namespace

Program expand_forms(Program program, std::int64_t sort_tile_bytes) {
  program = cut_long_loops(std::move(program));
  const auto is_special = [](const Tensor& tensor) { return tensor.condition >= 0 || keeps_extreme(tensor); };
  if (std::ranges::none_of(program.nodes, sorts) && std::ranges::none_of(program.tensors, is_special)) return program;
  return Expander(std::move(program), sort_tile_bytes).run();
}

}  // namespace lanecast::frontend
