// The elaboration of reductions and scans.

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "frontend/expressions.h"
#include "program/rewriter.h"

namespace lanecast::frontend {

using syntax::Expr;
using syntax::ExprId;
using syntax::Reducer;

Value ExpressionElaborator::elaborate_reduction(const Expr& expr) {
  const auto reducer = static_cast<Reducer>(expr.id);
  if (is_scan(reducer)) return elaborate_scan(expr);
  const Location where = expr.location;
  const auto written = std::span(expr.operands).first(expr.operands.size() - 1);
  const bool finds_place = reducer == Reducer::ArgMax || reducer == Reducer::ArgMin;
  if (finds_place && written.size() != 1) {
    builder_.reject(
        where,
        "argmax and argmin take one index; for a place in a matrix, run over k < M * N and read x[k // N, k % N]");
  }
  const std::vector<IndexId> indices = open_indices(written, Binding::Reduction);
  const Value body = elaborate(expr.operands.back());
  close_indices(written);

  if (reducer == Reducer::Any || reducer == Reducer::All) {
    const bool is_any = reducer == Reducer::Any;
    const NodeId operand = typing_.condition(body, is_any ? "any" : "all");
    return Value::typed(reduce(is_any ? Reduction::Max : Reduction::Min, operand, indices, where), where);
  }
  const ScalarType type = typing_.meet({&body, 1}, body.location);
  const auto reduce_as = [&](Reduction reduction, ScalarType as) {
    return Value::typed(reduce(reduction, typing_.convert(body, as), indices, where), where);
  };
  if (finds_place) {
    if (const auto extent = index_at(indices[0]).extent) {
      builder_.require(SizeExpr::make(SizeOp::Less, {0, *extent}), where,
                       fmt::format("argmax or argmin of an empty range has no answer: the extent of '{}' is 0",
                                   index_at(indices[0]).name));
    }
    return reduce_as(reducer == Reducer::ArgMax ? Reduction::ArgMax : Reduction::ArgMin,
                     type == ScalarType::Bool ? ScalarType::I32 : type);
  }
  switch (reducer) {
    case Reducer::Sum: return reduce_as(Reduction::Sum, widened(type));
    case Reducer::Prod: return reduce_as(Reduction::Product, widened(type));
    case Reducer::Max: return reduce_as(Reduction::Max, type);
    case Reducer::Min: return reduce_as(Reduction::Min, type);
    default: break;
  }
  const ScalarType real = type == ScalarType::F64 ? type : ScalarType::F32;
  const NodeId total = reduce_as(Reduction::Sum, real).id;
  const NodeId count = builder_.cast(count_points(written, indices, where), real, where);
  return Value::typed(builder_.operation(Op::Div, real, {total, count}, where), where);
}

NodeId ExpressionElaborator::reduce(Reduction reduction, NodeId operand, std::vector<IndexId> indices, Location where) {
  return builder_.add({.op = Op::Reduce,
                       .type = is_arg(reduction) ? ScalarType::I64 : builder_.type_of(operand),
                       .reduction = reduction,
                       .operands = {operand},
                       .indices = std::move(indices),
                       .location = where});
}

NodeId ExpressionElaborator::count_points(std::span<const ExprId> written, const std::vector<IndexId>& indices,
                                          Location where) {
  constexpr ScalarType kI64 = ScalarType::I64;
  const auto varies = [&](IndexId index) { return !index_at(index).extent; };
  if (std::any_of(indices.begin() + 1, indices.end(), varies)) {
    // An inner extent may use an outer index, so the points are counted one by one, over indices of their own.
    const std::vector<IndexId> twins = open_indices(written, Binding::Reduction);
    for (std::size_t i = 0; i < twins.size(); ++i) {
      index_at(twins[i]).extent = index_at(indices[i]).extent;
      scope_.names.erase(expr_at(written[i]).id);
    }
    return reduce(Reduction::Sum, builder_.constant(kI64, 1), twins, where);
  }
  NodeId count = -1;
  for (const IndexId id : indices) {
    const Index index = index_at(id);
    const NodeId extent =
        index.extent ? builder_.size_node(*index.extent)
                     : builder_.operation(Op::Max, kI64, {index.varying_extent, builder_.constant(kI64, 0)}, where);
    count = count < 0 ? extent : builder_.operation(Op::Mul, kI64, {count, extent}, where);
  }
  return count;
}

Value ExpressionElaborator::elaborate_scan(const Expr& expr) {
  // In the order of `Reducer`.
  constexpr std::pair<std::string_view, Reduction> kScans[] = {
      {"cumsum", Reduction::Sum}, {"cummax", Reduction::Max}, {"cumprod", Reduction::Product},
      {"cummin", Reduction::Min}, {"sort", Reduction::Sort},  {"argsort", Reduction::ArgSort}};
  const auto [spelling, reduction] = kScans[expr.id - static_cast<int>(Reducer::CumSum)];
  const Expr& written = expr_at(expr.operands[0]);
  const OpenIndex* index = scope_.find<OpenIndex>(written.id);
  if (expr.operands.size() != 2 || !written.operands.empty() || !index || !index->can_scan) {
    builder_.reject(written.location,
                    fmt::format("'{0}' runs along one index of a definition's left side, outside any loop, as in "
                                "y[i, j] = {0}[j](x[i, j])",
                                spelling));
  }
  const IndexId along = index->id;
  const int own_reads = scope_.own ? scope_.own->reads : 0;
  const Value body = elaborate(expr.operands[1]);
  if (scope_.own && scope_.own->reads != own_reads) {
    builder_.reject(expr.location, fmt::format("'{}' would take other elements of '{}' than earlier ones of the same "
                                               "row; write the steps as a loop over tensors",
                                               spelling, text_of(scope_.own->name)));
  }
  const ScalarType met = typing_.meet({&body, 1}, body.location);
  const bool is_total = reduction == Reduction::Sum || reduction == Reduction::Product;
  const ScalarType type = is_total || (met == ScalarType::Bool && !is_sort(reduction)) ? widened(met) : met;
  const NodeId operand = typing_.convert(body, type);
  if (Rewriter rewriter(builder_); is_sort(reduction)) {
    for (const IndexId used : rewriter.free_indices({&builder_, operand})) {
      if (index_at(used).varying_extent < 0) continue;
      builder_.reject(expr.location,
                      fmt::format("what is sorted depends on '{}', whose extent varies; sort into a temporary first",
                                  index_at(used).name));
    }
  }
  const bool gives_places = reduction == Reduction::ArgSort;
  const NodeId scan = builder_.add({.op = Op::Scan,
                                    .type = gives_places ? ScalarType::I64 : type,
                                    .reduction = reduction,
                                    .id = along,
                                    .operands = {operand},
                                    .location = expr.location});
  return Value::typed(is_total || gives_places ? scan : builder_.cast(scan, met, expr.location), expr.location);
}

}  // namespace lanecast::frontend
