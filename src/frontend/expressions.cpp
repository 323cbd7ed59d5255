#include "frontend/expressions.h"

#include <algorithm>
#include <array>
#include <utility>

#include "program/random.h"
#include "support/fail.h"
#include "support/wording.h"

namespace lanecast::frontend {

using syntax::Expr;
using syntax::ExprId;
using syntax::ExprKind;

Value ExpressionElaborator::elaborate(ExprId id) {
  const Expr& expr = expr_at(id);
  switch (expr.kind) {
    case ExprKind::Number: return {.literal = file_.numbers[expr.id], .location = expr.location};
    case ExprKind::Bool: return Value::typed(builder_.constant(ScalarType::Bool, expr.id), expr.location);
    case ExprKind::Index:  // It turned out to name a scalar.
    case ExprKind::Name: return elaborate_name(expr);
    case ExprKind::Read: return elaborate_read(expr, true);
    case ExprKind::Fallback: return elaborate_fallback(expr);
    case ExprKind::FunctionCall: return elaborate_function_call(expr);
    case ExprKind::Reduction: return elaborate_reduction(expr);
    case ExprKind::Random: return elaborate_random(expr);
    case ExprKind::Lookup: return elaborate_lookup(expr);
    case ExprKind::Table:
      builder_.reject(expr.location,
                      "a table is a whole definition, as in w = [1, 2], or has subscripts, as in [a, b][i]");
    default: return elaborate_operation(expr);
  }
}

Value ExpressionElaborator::elaborate_guarded(ExprId id) {
  ++guard_depth_;
  const Value value = elaborate(id);
  --guard_depth_;
  return value;
}

Value ExpressionElaborator::elaborate_name(const Expr& expr) {
  const Entity* constant = find_constant({expr.id, expr.location});
  if (const Value* named = constant ? std::get_if<Value>(constant) : scope_.find<Value>(expr.id)) {
    Value value = *named;
    value.location = expr.location;
    return value;
  }
  if (const OpenIndex* index = scope_.find<OpenIndex>(expr.id)) {
    return Value::typed(builder_.index_node(index->id), expr.location);
  }
  return elaborate_read(expr, true);
}

Value ExpressionElaborator::elaborate_read(const Expr& expr, bool gives_clues) {
  if (is_own(expr)) return elaborate_own_read(expr);
  const syntax::Name name{expr.id, expr.location};
  const TensorId tensor = find_tensor(name);
  const std::vector<SizeExpr> shape = tensor_at(tensor).shape;
  check_subscript_count(name, shape.size(), expr.operands.size());
  const auto kind = gives_clues ? std::optional(ExtentClue::Kind::Plain) : std::nullopt;
  std::vector<NodeId> subscripts = elaborate_subscripts(name, shape, expr.operands, kind);
  return Value::typed(builder_.read(tensor, std::move(subscripts), expr.location), expr.location);
}

std::vector<NodeId> ExpressionElaborator::elaborate_subscripts(syntax::Name tensor, const std::vector<SizeExpr>& shape,
                                                               std::span<const ExprId> subscripts,
                                                               std::optional<ExtentClue::Kind> kind) {
  std::vector<NodeId> nodes;
  for (std::size_t axis = 0; axis < subscripts.size(); ++axis) {
    nodes.push_back(typing_.integer(elaborate(subscripts[axis]), "a subscript"));
    const Expr& subscript = expr_at(subscripts[axis]);
    OpenIndex* index = subscript.kind == ExprKind::Name ? scope_.find<OpenIndex>(subscript.id) : nullptr;
    if (!index || !kind) continue;
    index->clues.push_back(
        {guard_depth_ > index->guard_depth ? ExtentClue::Kind::Guarded : *kind, shape[axis], tensor, axis});
  }
  return nodes;
}

Value ExpressionElaborator::elaborate_fallback(const Expr& expr) {
  if (is_own(expr_at(expr.operands[0]))) return elaborate_own_fallback(expr);
  const std::array sides = {elaborate_read(expr_at(expr.operands[0]), false), elaborate_guarded(expr.operands[1])};
  const ScalarType type = typing_.meet(sides, expr.location);
  Node node = builder_.node(sides[0].id);
  if (node.operands.empty()) return typing_.cast(sides[0], type, expr.location);
  node.op = Op::ReadOr;
  node.type = type;
  node.operands.push_back(typing_.convert(sides[1], type));
  return Value::typed(builder_.add(std::move(node)), sides[0].location);
}

Value ExpressionElaborator::elaborate_operation(const Expr& expr) {
  const bool guards = expr.op == Op::Where || expr.op == Op::And || expr.op == Op::Or;
  std::vector<Value> operands;
  for (const ExprId operand : expr.operands) {
    operands.push_back(guards && !operands.empty() ? elaborate_guarded(operand) : elaborate(operand));
  }
  const Location where = expr.location;
  switch (expr.kind) {
    case ExprKind::Cast: return typing_.cast(operands[0], scope_.resolve(expr.type), where);
    case ExprKind::Bitcast: return typing_.bitcast(operands[0], scope_.resolve(expr.type), where);
    case ExprKind::Clamp: return typing_.clamp(operands, where);
    case ExprKind::LogicalNot: operands[0] = Value::typed(typing_.condition(operands[0], "!"), where); break;
    case ExprKind::Mirrored: std::swap(operands[0], operands[1]); break;
    case ExprKind::Operation: break;
    default: bug("a kernel call or an index stands where a value should");
  }
  return typing_.apply({expr.op, text_of(expr.id), where}, operands);
}

Value ExpressionElaborator::elaborate_random(const Expr& expr) {
  const auto argument = [&](std::size_t place, ScalarType type) {
    const Value value = elaborate(expr.operands[place]);
    typing_.check_integer(value, place == 0 ? "a seed" : "the place of a random number");
    return Formula{&builder_, typing_.convert(value, type)};
  };
  const Formula seed = argument(0, ScalarType::U64);
  return Value::typed(random_number(seed, argument(1, ScalarType::I64)).id, expr.location);
}

Value ExpressionElaborator::elaborate_function_call(const Expr& expr) {
  const syntax::Function& function = file_.functions[expr.id];
  ExpressionElaborator body(context_);
  for (std::size_t i = 0; i < expr.operands.size(); ++i)
    body.define(function.parameters[i], elaborate(expr.operands[i]));
  builder_.enter_call(text_of(function.name.id), expr.location);
  Value result = body.elaborate(function.body);
  builder_.leave_call();
  result.location = expr.location;
  return result;
}

SizeExpr ExpressionElaborator::elaborate_size(ExprId id, std::string_view role) {
  const Value value = elaborate(id);
  const NodeId node = typing_.integer(value, role);
  if (const auto size = builder_.as_size(node)) return *size;
  builder_.reject(value.location, fmt::format("{} must be an integer expression of sizes alone{}", role,
                                              builder_.depends_only_on_sizes(node)
                                                  ? ", with no float, u64 or bit count in it"
                                                  : "; a size that the caller gives is declared 'n: size'"));
}

SizeExpr ExpressionElaborator::elaborate_extent(ExprId id) {
  SizeExpr extent = elaborate_size(id, "an extent");
  if (!is_never_negative(extent)) {
    builder_.require(SizeExpr::make(SizeOp::LessEqual, {0, extent}), expr_at(id).location,
                     fmt::format("the extent {} is negative", extent.to_string()));
  }
  return extent;
}

std::vector<IndexId> ExpressionElaborator::open_indices(std::span<const ExprId> indices, Binding binding) {
  std::vector<IndexId> ids;
  for (const ExprId id : indices) {
    const Expr& written = expr_at(id);
    Index index{.name = text_of(written.id)};
    if (!written.operands.empty() && binding != Binding::Reduction) {
      index.extent = elaborate_extent(written.operands[0]);
    } else if (!written.operands.empty()) {
      const NodeId extent = typing_.integer(elaborate(written.operands[0]), "an extent");
      index.extent = builder_.as_size(extent);
      if (!index.extent) index.varying_extent = extent;
      if (index.extent && !is_never_negative(*index.extent))
        index.extent = SizeExpr::make(SizeOp::Max, {*index.extent, 0});
    }
    if (scope_.names.contains(written.id) || scope_.defining == written.id ||
        file_.find_constant({written.id, written.location})) {
      const bool may_scatter = binding == Binding::Definition && scope_.find<Value>(written.id) && indices.size() > 1;
      builder_.reject(written.location,
                      fmt::format("'{}' is already defined, and an index hides no other name; rename it{}", index.name,
                                  may_scatter ? ", or to store only there end with 'for' and the other indices" : ""));
    }
    ids.push_back(builder_.add_index(std::move(index)));
    define({written.id, written.location}, OpenIndex{ids.back(), binding == Binding::Definition, guard_depth_});
  }
  return ids;
}

void ExpressionElaborator::close_indices(std::span<const ExprId> indices) {
  for (const ExprId id : indices) {
    const Expr& written = expr_at(id);
    const OpenIndex& open = *scope_.find<OpenIndex>(written.id);
    if (written.operands.empty()) index_at(open.id).extent = extent_from_clues(written, open.clues);
    scope_.names.erase(written.id);
  }
}

SizeExpr ExpressionElaborator::extent_from_clues(const Expr& index, const std::vector<ExtentClue>& clues) {
  const std::string& name = text_of(index.id);
  if (clues.empty()) {
    builder_.reject(index.location, fmt::format("nothing gives the extent of '{0}'; write it, as in {0} < N", name));
  }
  const auto stronger = [](const ExtentClue& a, const ExtentClue& b) { return a.kind < b.kind; };
  const ExtentClue& first = *std::min_element(clues.begin(), clues.end(), stronger);
  for (const ExtentClue& clue : clues) {
    if (clue.kind != first.kind) continue;
    require_equal(first.extent, clue.extent, clue.tensor.location, [&] {
      return fmt::format(
          "the extents of '{0}' disagree: {1} from axis {2} of '{3}', but {4} from axis {5} of '{6}'; "
          "to run over a part, write {0} < ...",
          name, first.extent.to_string(), first.axis, text_of(first.tensor.id), clue.extent.to_string(), clue.axis,
          text_of(clue.tensor.id));
    });
  }
  return first.extent;
}

void ExpressionElaborator::define(syntax::Name name, Entity entity) {
  if (scope_.names.emplace(name.id, std::move(entity)).second) return;
  builder_.reject(name.location, fmt::format("'{}' is already defined, and a name is defined once", text_of(name.id)));
}

TensorId ExpressionElaborator::find_tensor(syntax::Name name) {
  const Entity* constant = find_constant(name);
  const DefinedTensor* tensor = constant ? std::get_if<DefinedTensor>(constant) : scope_.find<DefinedTensor>(name.id);
  if (!tensor) reject_name(name, "a tensor");
  return tensor->id;
}

void ExpressionElaborator::reject_name(syntax::Name name, std::string_view wanted) {
  const std::string& text = text_of(name.id);
  std::string message;
  if (scope_.find<Value>(name.id) || scope_.find<OpenIndex>(name.id) || find_constant(name)) {
    message =
        fmt::format("'{}' is {}, not {}", text, scope_.find<OpenIndex>(name.id) ? "an index" : "a scalar", wanted);
  } else if (scope_.find<TypeVariable>(name.id)) {
    message = fmt::format("'{0}' is a type; a cast is {0}(x)", text);
  } else if (scope_.defining == name.id) {
    message = fmt::format("'{0}' is read in its own definition; {1}", text,
                          scope_.find<DeclaredTensor>(name.id) || text.ends_with('\'')
                              ? "only a plain definition with indices can read its earlier elements"
                              : fmt::format("a running total is cumsum[i](...), and a recurrence is declared first, "
                                            "as in {}: f32[N]",
                                            text));
  } else if (text.ends_with('\'')) {
    message =
        fmt::format("{} is read before it is defined; the present value is {}", text, text.substr(0, text.size() - 1));
  } else if (scope_.find<DeclaredTensor>(name.id)) {
    message = fmt::format("'{}' is read before it is defined", text);
  } else {
    std::vector<std::string_view> known = {"true", "false", "inf", "nan"};
    for (const auto& entry : scope_.names) known.push_back(text_of(entry.first));
    for (const auto& entry : file_.constants) known.push_back(text_of(entry.first));
    std::string mend =
        file_.constants.contains(name.id) ? "; a constant is defined before its use" : did_you_mean(text, known);
    if (mend.empty() && scope_.lacks_for) {
      mend = "; a scatter ends with 'for' and its indices, as in h[bin[i]] += 1 for i, and a plain sum is sum[k](...)";
    }
    if (mend.empty() && text.size() == 1) {
      mend = scope_.defining ? fmt::format("; to sum over it, write sum[{}](...)", text)
                             : fmt::format("; if the caller gives it, declare the input '{}: size'", text);
    }
    message = fmt::format("unknown name '{}'{}", text, mend);
  }
  builder_.reject(name.location, message);
}

void ExpressionElaborator::check_subscript_count(syntax::Name tensor, std::size_t rank, std::size_t count) const {
  if (count == rank) return;
  const std::string& name = text_of(tensor.id);
  builder_.reject(tensor.location, fmt::format("'{}' has rank {}, but {} here; write {}", name, rank,
                                               counted(count, "subscript"), example_read(name, rank)));
}

}  // namespace lanecast::frontend
