#include "schedule/contraction/product.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "schedule/estimate.h"
#include "schedule/nest.h"

namespace lanecast::schedule::contraction {
namespace {

constexpr std::size_t kMostFactors = 16;
constexpr std::size_t kMostOperands = 3;
constexpr std::size_t kMostReads = 16;

Term one(Terms& terms, ScalarType type) { return terms.identity(Reduction::Product, type); }

/// Gathers the factors of a sum of products by side, so that each side is one operand.
Term regroup(Terms& terms, Term body, const Span& rows, const Span& columns) {
  std::vector<Term> left;
  std::vector<Term> right;
  for (Term factor : factors_of(terms, body)) {
    if (depends_on(factor, rows.axes) && depends_on(factor, columns.axes)) return body;
    (depends_on(factor, columns.axes) ? right : left).push_back(factor);
  }
  const Term first = product_of(terms, body->type, left);
  return terms.apply(Op::Mul, body->type, {first, product_of(terms, body->type, right)});
}

/// How many positions along the span's last axis lie close together in memory.
double run_length(Term load, const Span& span) {
  constexpr double kLongRun = 32;
  const auto last =
      std::find_if(span.axes.rbegin(), span.axes.rend(), [](Term axis) { return !is_constant(axis->extent, 1); });
  if (last == span.axes.rend()) return 0;
  const std::int64_t stride = std::abs(stride_of(load->operands[0], *last).value_or(0));
  if (stride == 0) return 0;
  const auto step = static_cast<double>(stride);
  return std::min(typical((*last)->extent), kLongRun) / (step * step);
}

std::int64_t most_stored(const Planner& planner, ScalarType type) {
  constexpr std::int64_t kMostBytes = std::int64_t{4} << 30;
  return std::min(kMostBytes, planner.target().max_buffer_bytes) / static_cast<std::int64_t>(size_of(type));
}

}  // namespace

Span span_of(Terms& terms, std::vector<Term> axes) {
  const Term size = terms.product(extents_of(axes));
  return {std::move(axes), size};
}

void locate(Terms& terms, const Span& span, Term position, TermMap& axes) {
  axes.merge(positions_at(terms, position, span.axes, extents_of(span.axes)));
}

std::vector<Term> joined(std::vector<Term> first, const std::vector<Term>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Term stand_in(Terms& terms, int number, ScalarType type) {
  return terms.load(-1 - number, type, terms.number(0), terms.truth(true));
}

Term replace(Terms& terms, Term term, TermMap replacements) {
  return terms.rewrite(
      term, [](Term same) { return same; }, replacements);
}

bool holds(Term term, Term leaf) {
  bool found = false;
  walk({&term, 1}, [&](Term next) { return !(found |= next == leaf) && next->reads_memory; });
  return found;
}

bool Product::is_dot() const {
  return reduction == Reduction::Sum && left.size() == 1 && right.size() == 1 && is_op(body, Op::Mul) &&
         contains(body->operands, left[0].stand_in) && contains(body->operands, right[0].stand_in);
}

std::vector<Term> factors_of(Terms& terms, Term term) {
  std::vector<Term> factors;
  std::vector<Term> pending = {term};
  while (!pending.empty()) {
    const Term next = pending.back();
    pending.pop_back();
    const bool has_room = factors.size() + pending.size() < kMostFactors;
    if (has_room && is_op(next, Op::Mul)) {
      pending.insert(pending.end(), {next->operands[1], next->operands[0]});
    } else if (has_room && is_op(next, Op::Div) && next->operands[0] != one(terms, next->type)) {
      const Term reciprocal = terms.apply(Op::Div, next->type, {one(terms, next->type), next->operands[1]});
      pending.insert(pending.end(), {reciprocal, next->operands[0]});
    } else {
      factors.push_back(next);
    }
  }
  return factors;
}

Term product_of(Terms& terms, ScalarType type, const std::vector<Term>& factors) {
  Term total = nullptr;
  for (Term factor : factors) {
    const bool divides = is_op(factor, Op::Div) && factor->operands[0] == one(terms, type);
    total = !total ? factor
                   : terms.apply(divides ? Op::Div : Op::Mul, type, {total, divides ? factor->operands[1] : factor});
  }
  return total ? total : one(terms, type);
}

Term factor_out(Terms& terms, Term reduce) {
  if (reduce->reduction != Reduction::Sum) return reduce;
  std::vector<Term> inside;
  std::vector<Term> outside;
  for (Term factor : factors_of(terms, reduce->operands[0])) {
    (depends_on(factor, reduce->bound) ? inside : outside).push_back(factor);
  }
  if (outside.empty()) return reduce;
  std::vector<Term> operands = reduce->operands;
  operands[0] = product_of(terms, reduce->type, inside);
  return product_of(terms, reduce->type, joined({terms.rebuild(reduce, std::move(operands))}, outside));
}

std::optional<Product> product_over(Terms& terms, Term reduce, std::vector<Term> batch, std::vector<Term> rows,
                                    std::vector<Term> columns) {
  const std::vector<Term> extents = extents_of(reduce->bound);
  if (!std::equal(extents.begin(), extents.end(), bounds_of(reduce).begin())) return std::nullopt;
  if (reduce->operands[0]->has_reduction) return std::nullopt;
  Product product = {span_of(terms, std::move(batch)), span_of(terms, std::move(rows)),
                     span_of(terms, std::move(columns)), span_of(terms, reduce->bound), reduce->reduction};
  Term body = reduce->operands[0];
  if (product.reduction == Reduction::Sum) body = regroup(terms, body, product.rows, product.columns);

  TermMap stand_ins;
  bool comes_apart = true;
  walk({&body, 1}, [&](Term term) {
    if (term->axes.empty() && !term->reads_memory) return false;
    const bool is_right = depends_on(term, product.columns.axes);
    if (is_right && depends_on(term, product.rows.axes)) {
      comes_apart &= term->kind != Kind::Read;
      return true;
    }
    const Term leaf = stand_in(terms, static_cast<int>(stand_ins.size()), term->type);
    (is_right ? product.right : product.left).push_back({term, leaf});
    stand_ins[term] = leaf;
    return false;
  });
  const auto is_few = [](const std::vector<Operand>& side) { return !side.empty() && side.size() <= kMostOperands; };
  if (!comes_apart || !is_few(product.left) || !is_few(product.right)) return std::nullopt;
  product.body = replace(terms, body, std::move(stand_ins));
  if (product.body->has_check) return std::nullopt;
  return product;
}

std::optional<Product> find_product(Terms& terms, Term reduce, const std::vector<Term>& axes) {
  std::vector<Term> reads = find_all({&reduce->operands[0], 1}, Kind::Read);
  std::erase_if(reads, [&](Term read) { return !depends_on(read, reduce->bound); });
  reads.resize(std::min(reads.size(), kMostReads));
  const auto only_in = [&](Term read, Term other) {
    std::vector<Term> found = axes;
    std::erase_if(found, [&](Term axis) { return !depends_on(read, axis) || depends_on(other, axis); });
    return found;
  };

  std::vector<Term> rows;
  std::vector<Term> columns;
  double best = 0;
  for (Term a : reads) {
    for (Term b : reads) {
      std::vector<Term> own = only_in(a, b);
      std::vector<Term> others = only_in(b, a);
      const double reuse = 1 / (1 / typical_points(own) + 1 / typical_points(others));
      if (own.empty() || others.empty() || reuse <= best) continue;
      best = reuse;
      rows = std::move(own);
      columns = std::move(others);
    }
  }
  if (rows.empty()) return std::nullopt;

  std::vector<Term> batch;
  bool ends_in_rows = false;
  for (Term axis : axes) {
    if (!contains(rows, axis) && !contains(columns, axis)) {
      batch.push_back(axis);
    } else if (!is_constant(axis->extent, 1)) {
      ends_in_rows = contains(rows, axis);
    }
  }
  if (ends_in_rows) std::swap(rows, columns);
  return product_over(terms, reduce, std::move(batch), std::move(rows), std::move(columns));
}

bool suits_tiles(Planner& planner, const Product& product) {
  for (const Span* span : {&product.batch, &product.rows, &product.columns, &product.depth}) {
    if (span->size->high < 1 || planner.index_type(span->size) != ScalarType::I32) return false;
  }
  return product.depth.size->low >= 1;
}

bool lies_along_depth(Graph& graph, Term operand, const Span& side, const Span& depth) {
  const Term addressed = graph.address(operand);
  double balance = 0;
  for (Term load : find_all({&addressed, 1}, Kind::Load)) {
    if (!depends_on(load, side.axes) || !depends_on(load, depth.axes)) continue;
    balance += run_length(load, depth) - run_length(load, side);
  }
  return balance > 0;
}

bool loads_whole_runs(Planner& planner, Term load, const Span& span, int lanes) {
  Terms& terms = planner.terms();
  if (alignment_of(span.size) < lanes) return false;
  const Term run = planner.chunk_axis("run", terms.floor_div(span.size, lanes), lanes);
  const Term lane = terms.lane(lanes);
  TermMap axes;
  locate(terms, span, terms.add(terms.mul(run, lanes), lane), axes);
  const Term offset = terms.substitute(load->operands[0], axes);
  return stride_of(offset, lane) == 1 && !depends_on(terms.substitute(load->operands[1], axes), lane) &&
         alignment_of(terms.sub(offset, lane)) >= lanes;
}

bool can_store(const Planner& planner, const std::vector<Term>& axes, ScalarType type) {
  double least = 1;
  for (Term extent : extents_of(axes)) least *= static_cast<double>(std::max<WideInt>(extent->low, 1));
  return least <= static_cast<double>(most_stored(planner, type));
}

Term store_scratch(Planner& planner, const std::string& role, const std::vector<Term>& axes, Term value) {
  const Term elements = planner.terms().product(extents_of(axes));
  if (!constant_of(elements)) planner.require_at_most(elements, most_stored(planner, value->type));
  const StageId scratch = planner.add_scratch(planner.group_name() + "_" + role, value->type, extents_of(axes));
  schedule_nest(planner, {role, axes, {address(planner.graph(), Write{scratch, axes, value})}});
  return planner.terms().read(scratch, value->type, axes);
}

std::vector<Term> followed_by(Term term, const Span& span) {
  std::vector<Term> axes = span.axes;
  std::erase_if(axes, [&](Term axis) { return !depends_on(term, axis); });
  return axes;
}

}  // namespace lanecast::schedule::contraction
