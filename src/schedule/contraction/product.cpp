#include "schedule/contraction/product.h"

#include <algorithm>
#include <utility>

#include "schedule/contraction/factors.h"
#include "schedule/estimate.h"

namespace lanecast::schedule::contraction {
namespace {

constexpr std::size_t kMostOperands = 3;
constexpr std::size_t kMostReads = 16;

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

}  // namespace

Term stand_in(Terms& terms, int number, ScalarType type) {
  return terms.load(-1 - number, type, terms.number(0), terms.truth(true));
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
  product.body = terms.replace(body, std::move(stand_ins));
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

}  // namespace lanecast::schedule::contraction
