// Follows what adding some d to a maximum does to the values after it.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <unordered_map>

#include "program/gradient/adjoint.h"
#include "support/scalar.h"

namespace lanecast::frontend {
namespace {

struct Shift {
  enum class Kind : std::uint8_t {
    None,
    Added,   ///< `rate * d` is added.
    Scaled,  ///< It is multiplied by `exp(rate * d)`.
    Unknown,
  };
  Kind kind = Kind::None;
  double rate = 0;
  std::vector<NodeId> row = {};  ///< Each row has a d of its own. These say which.

  bool is(Kind other) const { return kind == other; }
};

using enum Shift::Kind;

bool are_close(double a, double b) { return std::abs(a - b) <= 1e-12 * std::abs(a); }

Shift changed(Shift shift, Shift::Kind from, Shift::Kind to, double factor) {
  if (shift.is(None)) return shift;
  return shift.is(from) ? Shift{to, shift.rate * factor, shift.row} : Shift{Unknown};
}

/// Of a sum of values that are added to, or a product of those that are scaled.
Shift joined(const Shift& a, const Shift& b, Shift::Kind kind) {
  if (a.is(None) || b.is(None)) return changed(a.is(None) ? b : a, kind, kind, 1);
  if (!a.is(kind) || !b.is(kind) || a.row != b.row) return {Unknown};
  return are_close(a.rate, -b.rate) ? Shift() : Shift{kind, a.rate + b.rate, a.row};
}

Shift alike(const Shift& a, const Shift& b) {
  return a.kind == b.kind && a.row == b.row && are_close(a.rate, b.rate) ? a : Shift{Unknown};
}

class ShiftTracer {
 public:
  ShiftTracer(Rewriter& rewriter, Formula extreme, TensorId within)
      : rewriter_(rewriter), builder_(rewriter.builder()), within_(within) {
    Shift& start = known_[extreme.id] = {Added, 1};
    for (const Formula& index : index_formulas(builder_, rewriter.free_indices(extreme))) start.row.push_back(index.id);
  }

  Shift of_tensor(TensorId id) {
    if (id < within_) return {};
    const Tensor& tensor = builder_.program().tensors[id];
    if (tensor.kind == TensorKind::Map) return of(tensor.value);
    if (tensor.kind == TensorKind::Final) return {Unknown};
    std::vector<NodeId> parts = tensor.subscripts;
    parts.insert(parts.end(), {tensor.value, tensor.condition});
    return {is_unmoved(parts) && (!tensor.initial || of_tensor(*tensor.initial).is(None)) ? None : Unknown};
  }

 private:
  bool is_unmoved(std::span<const NodeId> nodes) {
    return std::all_of(nodes.begin(), nodes.end(), [&](NodeId id) { return id < 0 || of(id).is(None); });
  }

  Shift of(NodeId id) {
    if (const auto known = known_.find(id); known != known_.end()) return known->second;
    const Shift shift = find(builder_.node(id));
    return known_[id] = shift;
  }

  Shift of_read(const Node& read) {
    Shift shift = of_tensor(read.id);
    if (!is_unmoved(read.operands) || (read.op == Op::ReadOr && !shift.is(None))) return {Unknown};
    const std::vector<IndexId>& axes = builder_.program().tensors[read.id].indices;
    for (NodeId& subscript : shift.row) {
      const Node& written = builder_.node(subscript);
      if (written.op != Op::Index) return {Unknown};
      subscript = read.operands[std::find(axes.begin(), axes.end(), written.id) - axes.begin()];
    }
    return shift;
  }

  Shift of_reduction(const Node& node) {
    const Shift shift = of(node.operands[0]);
    const Indices bound = node.op == Op::Scan ? Indices{node.id} : node.indices;
    for (const IndexId index : bound) {
      if (!is_unmoved({&rewriter_.index(index).varying_extent, 1})) return {Unknown};
    }
    for (const NodeId subscript : shift.row) {
      if (without(bound, rewriter_.free_indices({&builder_, subscript})) != bound) return {Unknown};
    }
    const bool keeps = node.reduction == Reduction::Max || node.reduction == Reduction::Min ||
                       (node.reduction == Reduction::Sum && shift.is(Scaled));
    return shift.is(None) || keeps ? shift : Shift{Unknown};
  }

  std::optional<double> constant_of(NodeId id) const {
    const Node& node = builder_.node(id);
    return node.op == Op::Constant ? std::optional(float_value(node.type, node.bits)) : std::nullopt;
  }

  /// A mask's 0 takes any scale, and its infinity any addition.
  Shift of_choice(const Node& node) {
    for (const std::size_t side : {1, 2}) {
      const Shift other = of(node.operands[3 - side]);
      const std::optional<double> mask = constant_of(node.operands[side]);
      if (mask && ((other.is(Scaled) && *mask == 0) || (other.is(Added) && std::isinf(*mask)))) return other;
    }
    return alike(of(node.operands[1]), of(node.operands[2]));
  }

  Shift find(const Node& node) {
    using std::numbers::ln2;
    if (node.op == Op::Read || node.op == Op::ReadOr) return of_read(node);
    if (node.op == Op::Reduce || node.op == Op::Scan) return of_reduction(node);
    if (is_unmoved(node.operands)) return {};
    if (!is_float(node.type)) return {Unknown};
    const Shift a = of(node.operands.front());
    const Shift b = of(node.operands.back());
    const bool has_scale = a.is(Scaled) || b.is(Scaled);
    switch (node.op) {
      case Op::Cast: return a;
      case Op::Where: return a.is(None) ? of_choice(node) : Shift{Unknown};
      case Op::Negate: return has_scale ? a : changed(a, Added, Added, -1);
      case Op::Add: return has_scale ? alike(a, b) : joined(a, b, Added);
      case Op::Sub: return has_scale ? alike(a, b) : joined(a, changed(b, Added, Added, -1), Added);
      case Op::Mul:
        if (has_scale) return joined(a, b, Scaled);
        if (const auto factor = constant_of(node.operands[0])) return changed(b, Added, Added, *factor);
        if (const auto factor = constant_of(node.operands[1])) return changed(a, Added, Added, *factor);
        return {Unknown};
      case Op::Div:
        if (const auto divisor = constant_of(node.operands[1]); divisor && !has_scale)
          return changed(a, Added, Added, 1 / *divisor);
        return joined(a, changed(b, Scaled, Scaled, -1), Scaled);
      case Op::Exp: return changed(a, Added, Scaled, 1);
      case Op::Exp2: return changed(a, Added, Scaled, ln2);
      case Op::Log: return changed(a, Scaled, Added, 1);
      case Op::Log2: return changed(a, Scaled, Added, 1 / ln2);
      default: return {Unknown};
    }
  }

  Rewriter& rewriter_;
  Builder& builder_;
  TensorId within_;
  std::unordered_map<NodeId, Shift> known_;
};

}  // namespace

bool cancels_out(Rewriter& rewriter, Formula extreme, TensorId within, std::span<const TensorId> results) {
  ShiftTracer tracer(rewriter, extreme, within);
  return std::all_of(results.begin(), results.end(), [&](TensorId id) { return tracer.of_tensor(id).is(None); });
}

}  // namespace lanecast::frontend
