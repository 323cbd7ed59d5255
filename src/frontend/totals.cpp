#include "frontend/totals.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "support/scalar.h"

namespace lanecast::frontend {
namespace {

/// Exact wherever it matters, near 2^32.
struct Interval {
  double low = 0;
  double high = 0;

  static Interval of(ScalarType type) {
    return {static_cast<double>(lowest_value(type)), static_cast<double>(highest_value(type))};
  }
  double reach() const { return std::max(-low, high); }
  bool within(const Interval& other) const { return low >= other.low && high <= other.high; }
  Interval with(const Interval& other) const { return {std::min(low, other.low), std::max(high, other.high)}; }
  Interval times(const Interval& other) const {
    const auto [least, most] = std::minmax({low * other.low, low * other.high, high * other.low, high * other.high});
    return {least, most};
  }
};

bool is_word(ScalarType type) { return type == ScalarType::I32 || type == ScalarType::U32; }
bool is_wider_than_word(ScalarType type) { return is_float(type) || bit_width(type) == 64; }
bool is_read(const Node& node) { return node.op == Op::Read || node.op == Op::ReadOr; }

bool is_total(const Node& node) {
  return (node.op == Op::Reduce || node.op == Op::Scan) &&
         (node.reduction == Reduction::Sum || node.reduction == Reduction::Product);
}

/// The operands whose size a node hands on. What works on bits, or takes a remainder, hands on none.
std::span<const NodeId> carried_operands(const Node& node) {
  const std::span<const NodeId> all = node.operands;
  switch (node.op) {
    case Op::ReadOr: return all.last(1);
    case Op::Where: return all.last(2);
    case Op::Reduce:
    case Op::Scan:
    case Op::Negate:
    case Op::Abs:
    case Op::Add:
    case Op::Sub:
    case Op::Mul:
    case Op::FloorDiv:
    case Op::Min:
    case Op::Max: return all;
    default: return {};
  }
}

class TotalWidener {
 public:
  explicit TotalWidener(Program& program)
      : program_(program), facts_(program.nodes.size()), keeps_type_(program.tensors.size()) {
    for (const Tensor& tensor : program.tensors) {
      if (tensor.initial) keeps_type_[*tensor.initial] = true;
      if (tensor.next >= 0) keeps_type_[tensor.next] = true;
    }
  }

  void run() {
    for (NodeId id = 0; id < std::ssize(facts_); ++id) survey(id);
    for (auto id = static_cast<NodeId>(facts_.size()); id-- > 0;) demand(id);
    rewrite();
  }

 private:
  struct Facts {
    Interval range;
    bool holds_total = false;
    bool may_wrap = false;  ///< At or after a total.
    bool is_wide = false;
  };

  /// The value of the temporary that a node reads, if that takes its type from it.
  std::optional<NodeId> value_behind(const Node& node) const {
    if (!is_read(node) || keeps_type_[node.id]) return std::nullopt;
    const Tensor& tensor = program_.tensors[node.id];
    return tensor.kind == TensorKind::Map && is_word(tensor.type) ? std::optional(tensor.value) : std::nullopt;
  }

  double most_points(std::span<const IndexId> indices) const {
    constexpr double kAny = 0x1p63;
    double count = 1;
    for (const IndexId id : indices) {
      const Index& index = program_.indices[id];
      const double extent = index.extent ? static_cast<double>(index.extent->constant().value_or(INT64_MAX))
                                         : std::max(facts_[index.varying_extent].range.high, 0.0);
      count = std::min(count * extent, kAny);
    }
    return count;
  }

  /// Before it wraps.
  Interval range_of(const Node& node) const {
    const Interval any = Interval::of(node.type);
    if (node.op == Op::Constant) {
      const auto value = static_cast<double>(integer_value(node.type, node.bits));
      return {value, value};
    }
    if (node.op == Op::Index) return {0, most_points({&node.id, 1})};
    if (is_read(node)) {
      const Tensor& tensor = program_.tensors[node.id];
      const Interval held = tensor.kind == TensorKind::Map ? facts_[tensor.value].range : Interval::of(tensor.type);
      return node.op == Op::Read ? held : held.with(facts_[node.operands.back()].range);
    }
    if (node.operands.empty() || is_float(program_.nodes[node.operands.front()].type) || node.type == ScalarType::Bool)
      return any;
    const Interval a = facts_[node.operands.front()].range;
    const Interval b = facts_[node.operands.back()].range;
    switch (node.op) {
      case Op::Reduce:
      case Op::Scan: {
        if (!is_total(node)) return any;
        const double count = most_points(node.op == Op::Scan ? std::span(&node.id, 1) : std::span(node.indices));
        if (node.reduction == Reduction::Sum) return a.times({0, count});
        const double most = std::pow(std::max(a.reach(), 1.0), count);
        return {a.low < 0 ? -most : 0, most};
      }
      case Op::Cast: return a;
      case Op::Where: return facts_[node.operands[1]].range.with(b);
      case Op::Negate: return {-a.high, -a.low};
      case Op::Abs: return {0, a.reach()};
      case Op::Add: return {a.low + b.low, a.high + b.high};
      case Op::Sub: return {a.low - b.high, a.high - b.low};
      case Op::Mul: return a.times(b);
      case Op::FloorDiv: return b.low >= 0 ? a.with({}) : Interval{-a.reach(), a.reach()};
      case Op::ShiftRight: return a.with({});
      case Op::Mod: return b.with({});
      case Op::Min: return {std::min(a.low, b.low), std::min(a.high, b.high)};
      case Op::Max: return {std::max(a.low, b.low), std::max(a.high, b.high)};
      case Op::BitAnd: return b.low >= 0 ? b.with({}) : a.low >= 0 ? a.with({}) : any;
      case Op::Sign: return a.low < 0 ? Interval{-1, 1} : Interval{0, 1};
      case Op::Popcount:
      case Op::Clz: return {0, 64};
      default: return any;
    }
  }

  void survey(NodeId id) {
    const Node& node = program_.nodes[id];
    if (is_float(node.type)) return;
    Facts& facts = facts_[id];
    const Interval exact = range_of(node);
    const bool fits = exact.within(Interval::of(node.type));
    facts.range = fits ? exact : Interval::of(node.type);
    if (!is_word(node.type)) return;
    facts.holds_total = is_total(node);
    const auto inherit = [&](NodeId from) {
      facts.holds_total = facts.holds_total || facts_[from].holds_total;
      facts.may_wrap = facts.may_wrap || facts_[from].may_wrap;
    };
    for (const NodeId operand : carried_operands(node)) inherit(operand);
    if (const auto value = value_behind(node)) inherit(*value);
    facts.may_wrap = facts.may_wrap || (facts.holds_total && !fits);
  }

  void demand(NodeId id) {
    const Node& node = program_.nodes[id];
    const auto widen = [&](NodeId operand) { facts_[operand].is_wide = facts_[operand].may_wrap; };
    if (node.op == Op::Cast && is_wider_than_word(node.type)) widen(node.operands[0]);
    if (const auto value = value_behind(node); value && (facts_[id].is_wide || is_wider_than_word(node.type)))
      widen(*value);
    if (!facts_[id].is_wide) return;
    for (const NodeId operand : carried_operands(node)) widen(operand);
  }

  void rewrite() {
    std::vector<Node> nodes;
    std::vector<NodeId> narrow(facts_.size());  // In the type that it had.
    std::vector<NodeId> full(facts_.size());    // In `i64` if it is wide.
    const auto add = [&](Node node) {
      nodes.push_back(std::move(node));
      return static_cast<NodeId>(nodes.size() - 1);
    };
    const auto cast = [&](NodeId value, ScalarType type) {
      if (nodes[value].type == type) return value;
      return add({.op = Op::Cast, .type = type, .operands = {value}, .location = nodes[value].location});
    };
    for (NodeId id = 0; id < std::ssize(facts_); ++id) {
      Node node = std::move(program_.nodes[id]);
      const ScalarType type = node.type;
      const std::optional<NodeId> behind = value_behind(node);
      const bool is_wide = facts_[id].is_wide || (node.op == Op::Read && behind && facts_[*behind].is_wide);
      const std::size_t first_carried = node.operands.size() - (is_wide ? carried_operands(node).size() : 0);
      for (std::size_t place = 0; place < node.operands.size(); ++place) {
        NodeId& operand = node.operands[place];
        const bool takes_all = node.op == Op::Cast && is_wider_than_word(type);
        operand = place >= first_carried ? cast(full[operand], ScalarType::I64) : (takes_all ? full : narrow)[operand];
      }
      if (is_wide) node.type = ScalarType::I64;
      const bool changes_nothing = node.op == Op::Cast && nodes[node.operands[0]].type == type;
      full[id] = changes_nothing ? node.operands[0] : add(std::move(node));
      narrow[id] = cast(full[id], type);
    }
    for (TensorId id = 0; id < std::ssize(program_.tensors); ++id) {
      Tensor& tensor = program_.tensors[id];
      for (NodeId& subscript : tensor.subscripts) subscript = narrow[subscript];
      if (tensor.condition >= 0) tensor.condition = narrow[tensor.condition];
      if (tensor.value < 0) continue;
      const bool is_wide = tensor.kind == TensorKind::Map && !keeps_type_[id] && facts_[tensor.value].is_wide;
      tensor.value = (is_wide ? full : narrow)[tensor.value];
      if (is_wide) tensor.type = ScalarType::I64;
    }
    for (Index& index : program_.indices) {
      if (index.varying_extent >= 0) index.varying_extent = narrow[index.varying_extent];
    }
    program_.nodes = std::move(nodes);
  }

  Program& program_;
  std::vector<Facts> facts_;
  std::vector<bool> keeps_type_;  ///< Another tensor takes on its elements as they are.
};

}  // namespace

void widen_totals(Program& program) { TotalWidener(program).run(); }

}  // namespace lanecast::frontend
