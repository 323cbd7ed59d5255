#include "program/builder.h"

#include <algorithm>

#include "program/arithmetic.h"
#include "program/size_ops.h"
#include "support/fail.h"
#include "support/scalar.h"

namespace lanecast::frontend {
namespace {

/// The parser has bounded the operations. This bounds what they expand to: casts, indices and copies of arguments.
constexpr std::size_t kMaxParts = 12'000'000;
constexpr std::size_t kCallsShown = 3;

std::uint64_t hash_of(const Node& node) {
  std::uint64_t hash = static_cast<std::uint64_t>(node.op) << 8 | static_cast<std::uint64_t>(node.type);
  const auto mix = [&](std::uint64_t word) { hash = (hash ^ (hash >> 29)) * 0x9E3779B97F4A7C15 + word; };
  mix(node.id);
  mix(node.bits);
  for (const NodeId operand : node.operands) mix(operand);
  for (const IndexId index : node.indices) mix(index);
  return hash;
}

bool same_value(const Node& a, const Node& b) {
  return a.op == b.op && a.type == b.type && a.reduction == b.reduction && a.id == b.id && a.bits == b.bits &&
         a.operands == b.operands && a.indices == b.indices;
}

/// `value` as an integer type of fewer than 64 bits holds it.
SizeExpr wrapped(const SizeExpr& value, ScalarType type) {
  if (type == ScalarType::Bool || bit_width(type) == 64) return value;
  const auto lowest = static_cast<std::int64_t>(lowest_value(type));
  return SizeExpr::make(SizeOp::Mod, {value - lowest, std::int64_t{1} << bit_width(type)}) + lowest;
}

}  // namespace

bool is_never_negative(const SizeExpr& size) {
  const auto operands = size.operands();
  switch (size.op()) {
    case SizeOp::Constant: return *size.constant() >= 0;
    case SizeOp::Sub: return false;
    case SizeOp::Mod: return is_never_negative(operands[1]);
    case SizeOp::Max:
    case SizeOp::BitAnd: return is_never_negative(operands[1]) || is_never_negative(operands[0]);
    default: return std::all_of(operands.begin(), operands.end(), is_never_negative);
  }
}

Builder::Builder(std::shared_ptr<const Source> source) { program_.source = std::move(source); }

Builder::Builder(Program program) : program_(std::move(program)) {
  for (const Node& made : program_.nodes) note_next_node(hash_of(made));
}

NodeId Builder::add(Node node) {
  if (const auto folded = fold(node)) return *folded;
  const std::uint64_t hash = hash_of(node);
  for (auto [twin, end] = nodes_by_hash_.equal_range(hash); twin != end; ++twin) {
    if (same_value(node, program_.nodes[twin->second])) return twin->second;
  }
  check_growth(node.location);
  program_.nodes.push_back(std::move(node));
  note_next_node(hash);
  return static_cast<NodeId>(program_.nodes.size() - 1);
}

void Builder::note_next_node(std::uint64_t hash) {
  const auto id = static_cast<NodeId>(only_sizes_.size());
  const Node& made = node(id);
  const bool is_formula = made.op == Op::Constant || made.op == Op::Size || is_operation(made.op);
  only_sizes_.push_back(is_formula && std::all_of(made.operands.begin(), made.operands.end(),
                                                  [&](NodeId operand) { return depends_only_on_sizes(operand); }));
  // Each read stays a node of its own, as its guards decide whether it may raise an error.
  if (made.op != Op::Read) nodes_by_hash_.emplace(hash, id);
}

std::optional<NodeId> Builder::fold(const Node& made) {
  if (!is_operation(made.op) || node(made.operands.front()).op != Op::Constant) return std::nullopt;
  const Node& a = node(made.operands.front());
  const Node& b = node(made.operands.back());
  if (made.op == Op::Where) return made.operands[a.bits != 0 ? 1 : 2];
  if (made.op == Op::And || made.op == Op::Or) return made.operands[(a.bits != 0) == (made.op == Op::And) ? 1 : 0];
  if (b.op != Op::Constant) return std::nullopt;
  const Cell result = compute({made.op, made.type, a.type, b.type}, to_cell(a.type, a.bits), to_cell(b.type, b.bits));
  return constant(made.type, to_bits(made.type, result));
}

NodeId Builder::constant(ScalarType type, std::uint64_t bits) { return add({.type = type, .bits = bits}); }

NodeId Builder::operation(Op op, ScalarType type, std::vector<NodeId> operands, Location where) {
  return add({.op = op, .type = type, .operands = std::move(operands), .location = where});
}

NodeId Builder::cast(NodeId value, ScalarType type, Location where) {
  const ScalarType from = type_of(value);
  if (from == type) return value;
  // `f32` holds every narrow value, but would round a wide one a first time.
  if ((is_half(from) && type != ScalarType::F32) || (is_half(type) && bit_width(from) < 32)) {
    return cast(cast(value, ScalarType::F32, where), type, where);
  }
  const Node& source = node(value);
  if (is_half(type) && source.op == Op::Cast && type_of(source.operands[0]) == type) return source.operands[0];
  return operation(Op::Cast, type, {value}, where);
}

NodeId Builder::read(TensorId tensor, std::vector<NodeId> subscripts, Location where) {
  const ScalarType type = program_.tensors[tensor].type;
  return add({.op = Op::Read, .type = type, .id = tensor, .operands = std::move(subscripts), .location = where});
}

NodeId Builder::index_node(IndexId index) { return add({.op = Op::Index, .type = ScalarType::I64, .id = index}); }

IndexId Builder::add_index(Index index) {
  check_growth({});
  program_.indices.push_back(std::move(index));
  return static_cast<IndexId>(program_.indices.size() - 1);
}

TensorId Builder::add_tensor(Tensor tensor) {
  check_growth(tensor.location);
  tensor.loop = loop_;
  program_.tensors.push_back(std::move(tensor));
  return static_cast<TensorId>(program_.tensors.size() - 1);
}

LoopId Builder::enter_loop(Loop loop) {
  loop.outer = loop_;
  program_.loops.push_back(std::move(loop));
  return loop_ = static_cast<LoopId>(program_.loops.size() - 1);
}

bool Builder::attempt(const std::function<void()>& build) {
  const std::size_t calls = calls_.size();
  const LoopId loop = loop_;
  const bool was_attempt = std::exchange(is_attempt_, true);
  bool is_built = true;
  try {
    build();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Program) throw;
    is_built = false;
  }
  calls_.resize(calls);
  loop_ = loop;
  is_attempt_ = was_attempt;
  return is_built;
}

void Builder::check_growth(Location where) const {
  if (program_.nodes.size() + program_.indices.size() + program_.tensors.size() > kMaxParts) {
    reject(where, "the kernel is past the limit of a million (1,000,000) operations after inlining");
  }
}

NodeId Builder::size_node(const SizeExpr& size) {
  if (const auto value = size.constant()) return constant(ScalarType::I64, static_cast<std::uint64_t>(*value));
  NodeId id = -1;
  if (size.op() == SizeOp::Symbol) {
    id = add({.op = Op::Size, .type = ScalarType::I64, .id = size.position()});
  } else {
    const Op op = op_of(size.op());
    const bool is_logical = op == Op::And || op == Op::Or;
    std::vector<NodeId> operands;
    for (const SizeExpr& operand : size.operands()) {
      const bool is_condition = is_logical || (op == Op::Where && operands.empty());
      operands.push_back(cast(size_node(operand), is_condition ? ScalarType::Bool : ScalarType::I64, {}));
    }
    const ScalarType type = is_logical || is_comparison(op) ? ScalarType::Bool : ScalarType::I64;
    id = cast(operation(op, type, std::move(operands), {}), ScalarType::I64, {});
  }
  sizes_.try_emplace(id, size);
  return id;
}

std::optional<SizeExpr> Builder::as_size(NodeId id) {
  if (!depends_only_on_sizes(id)) return std::nullopt;
  if (const auto known = sizes_.find(id); known != sizes_.end()) return known->second;
  std::optional<SizeExpr> size = translate_to_size(node(id));
  sizes_.emplace(id, size);
  return size;
}

std::optional<SizeExpr> Builder::translate_to_size(const Node& made) {
  if (is_float(made.type)) return std::nullopt;
  if (made.op == Op::Constant) {
    const WideInt value = integer_value(made.type, made.bits);
    return value > INT64_MAX ? std::nullopt : std::optional<SizeExpr>(static_cast<std::int64_t>(value));
  }
  if (made.op == Op::Size) return SizeExpr::symbol(made.id, program_.signature.sizes[made.id]);
  if (made.type == ScalarType::U64) return std::nullopt;
  std::vector<SizeExpr> operands;
  for (const NodeId operand : made.operands) {
    const std::optional<SizeExpr> size = as_size(operand);
    if (!size) return std::nullopt;
    operands.push_back(*size);
  }
  const bool gives_bool = made.type == ScalarType::Bool;
  const SizeExpr& a = operands.at(0);
  switch (made.op) {
    case Op::Cast: return gives_bool ? SizeExpr::make(SizeOp::NotEqual, {a, 0}) : wrapped(a, made.type);
    case Op::Not: return gives_bool ? SizeExpr::make(SizeOp::Equal, {a, 0}) : wrapped(-1 - a, made.type);
    case Op::Negate: return wrapped(0 - a, made.type);
    case Op::Abs: return wrapped(SizeExpr::make(SizeOp::Max, {a, 0 - a}), made.type);
    case Op::Sign: return SizeExpr::make(SizeOp::Min, {SizeExpr::make(SizeOp::Max, {a, -1}), 1});
    default: break;
  }
  const std::optional<SizeOp> op = size_op_of(made.op);
  return op ? std::optional(wrapped(SizeExpr::make(*op, std::move(operands)), made.type)) : std::nullopt;
}

void Builder::require(const SizeExpr& condition, Location where, std::string_view message) {
  if (is_attempt_) return;
  const bool is_new = !condition.constant() && required_.insert(condition.to_string()).second;
  if (condition.constant() == 0 || (is_new && !facts_.assume(condition))) {
    throw Error(has_static_sizes_ ? ErrorKind::Data : ErrorKind::Program, describe(where, message));
  }
  if (!is_new) return;
  program_.signature.requirements.push_back({condition, describe(where, message)});
}

void Builder::reject(Location where, std::string_view message) const {
  throw Error(ErrorKind::Program, describe(where, message));
}

std::string Builder::describe(Location where, std::string_view message) const {
  constexpr std::string_view kLabel = " error: ";
  const Source& source = *program_.source;
  std::string text = source.describe(where, message);
  for (std::size_t shown = 0; shown < std::min(calls_.size(), kCallsShown); ++shown) {
    const auto& [callee, place] = calls_[calls_.size() - 1 - shown];
    std::string note = source.describe(place, fmt::format("in this call of '{}'", callee));
    text += "\n" + note.replace(note.find(kLabel, source.name.size()), kLabel.size(), " note: ");
  }
  return text;
}

}  // namespace lanecast::frontend
