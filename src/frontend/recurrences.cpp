// The elaboration of a definition's reads of itself.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "frontend/expressions.h"

namespace lanecast::frontend {

using syntax::Expr;

/// How far the subscript lies past the index, if that is a formula of sizes.
std::optional<SizeExpr> ExpressionElaborator::offset_from(NodeId subscript, IndexId index) {
  const Node node = builder_.node(subscript);
  if (node.op == Op::Index && node.id == index) return 0;
  if (node.op != Op::Add && node.op != Op::Sub) return std::nullopt;
  const std::size_t moved = node.op == Op::Add && builder_.depends_only_on_sizes(node.operands[0]) ? 1 : 0;
  const std::optional<SizeExpr> by = builder_.as_size(node.operands[1 - moved]);
  const std::optional<SizeExpr> before = by ? offset_from(node.operands[moved], index) : std::nullopt;
  if (!before) return std::nullopt;
  return node.op == Op::Add ? *before + *by : *before - *by;
}

namespace {

/// Which way an offset points where the sizes in it are large.
bool points_ahead(const SizeExpr& offset) {
  const auto operands = offset.operands();
  if (offset.op() != SizeOp::Add && offset.op() != SizeOp::Sub) return is_never_negative(offset);
  if (!operands[0].constant()) return points_ahead(operands[0]);
  return points_ahead(operands[1]) == (offset.op() == SizeOp::Add);
}

}  // namespace

std::pair<Value, Formulas> ExpressionElaborator::elaborate_earlier(const Expr& read) {
  const syntax::Name name{read.id, read.location};
  const OwnTensor before = *scope_.own;
  check_subscript_count(name, before.indices.size(), read.operands.size());
  const std::vector<NodeId> written = elaborate_subscripts(name, before.declared.shape, read.operands, std::nullopt);
  OwnTensor& own = *scope_.own;
  const auto reject = [&](std::string_view problem) {
    builder_.reject(read.location,
                    fmt::format("'{0}' is read in its own definition, {1}; a recurrence reads its own elements at "
                                "constant distances along one axis, all earlier or all later, as in {0}[i - 1] ?\? 0",
                                text_of(name.id), problem));
  };
  Formulas subscripts = index_formulas(builder_, own.indices);
  bool is_moved = false;
  for (std::size_t axis = 0; axis < written.size(); ++axis) {
    const std::optional<SizeExpr> offset = offset_from(written[axis], own.indices[axis]);
    if (!offset) reject(fmt::format("at no constant distance from '{}'", index_at(own.indices[axis]).name));
    if (offset->constant() == 0) continue;
    if (own.along >= 0 && own.along != own.indices[axis]) reject("along two axes");
    const bool is_backward = points_ahead(*offset);
    if (own.along >= 0 && own.is_backward != is_backward) reject("both earlier and later");
    builder_.require(
        is_backward ? SizeExpr::make(SizeOp::Less, {0, *offset}) : SizeExpr::make(SizeOp::Less, {*offset, 0}),
        read.location,
        fmt::format("'{}' must read {} elements of itself here, but the distance is 0 or points the other way",
                    text_of(name.id), is_backward ? "later" : "earlier"));
    own.along = own.indices[axis];
    own.is_backward = is_backward;
    subscripts[axis] = subscripts[axis] + size_formula(builder_, *offset);
    is_moved = true;
  }
  if (!is_moved) reject("at the very element that is being defined");
  ++own.reads;
  Node earlier{.op = Op::Earlier, .type = own.declared.type, .id = own.along, .location = read.location};
  for (const Formula& subscript : subscripts) earlier.operands.push_back(subscript.id);
  return {Value::typed(builder_.add(std::move(earlier)), read.location), subscripts};
}

Value ExpressionElaborator::elaborate_own_read(const Expr& read) {
  const auto [element, subscripts] = elaborate_earlier(read);
  // Reading from another tensor of that name and shape checks the subscripts.
  const Array inside = add_map(builder_, text_of(read.id), scope_.own->declared.shape,
                               [&](const Formulas&) { return number(builder_, ScalarType::Bool, 1); });
  const Formula value{&builder_, typing_.settle(element)};
  const Formula checked = where(inside(subscripts, read.location), value, value);
  return Value::typed(checked.to(builder_.type_of(element.id)).id, read.location);
}

Value ExpressionElaborator::elaborate_own_fallback(const Expr& expr) {
  const auto [element, subscripts] = elaborate_earlier(expr_at(expr.operands[0]));
  const std::array sides = {element, elaborate_guarded(expr.operands[1])};
  const OwnTensor& own = *scope_.own;
  const auto axis = std::ranges::find(own.indices, own.along) - own.indices.begin();
  const Formula is_inside = own.is_backward ? less(subscripts[axis], size_formula(builder_, own.declared.shape[axis]))
                                            : at_most(0, subscripts[axis]);
  return typing_.apply({Op::Where, "?\?", expr.location},
                       std::array{Value::typed(is_inside.id, expr.location), sides[0], sides[1]});
}

}  // namespace lanecast::frontend
