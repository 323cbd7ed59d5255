// The gradient of a read: which of the reader's points touch each element of the tensor.

#include <algorithm>
#include <map>
#include <utility>

#include "program/gradient/adjoint.h"
#include "program/gradient/readers.h"

namespace lanecast::frontend {
namespace {

/// A subscript as indices times formulas of sizes, and a rest.
struct Linear {
  std::map<IndexId, SizeExpr> factors;
  Formula rest;
};

/// Solves "subscripts == axes" for as many of the reader's indices as it can. The others are left to be summed over.
class Solver {
 public:
  Solver(Rewriter& rewriter, const Formulas& subscripts, const Indices& axes, Indices open)
      : rewriter_(rewriter),
        builder_(rewriter.builder()),
        open_(std::move(open)),
        must_gather_(rewriter.any_varies(open_)) {
    const Formulas places = index_formulas(builder_, axes);
    for (std::size_t axis = 0; axis < axes.size(); ++axis)
      equations_.push_back({rewriter.copy(subscripts[axis], {}, true), places[axis]});
  }

  /// False if a gather would search all the points for each element. A scatter cannot run over extents that vary, so
  /// with those it does.
  bool solve() {
    while (!equations_.empty()) {
      const auto next =
          std::min_element(equations_.begin(), equations_.end(),
                           [&](const Equation& a, const Equation& b) { return difficulty(a) < difficulty(b); });
      const Equation equation = *next;
      equations_.erase(next);
      if (split_division(equation) || solve_linear(equation)) continue;
      if (!open_in(equation.left).empty() && !must_gather_) return false;
      unsolved_.push_back(equal(equation.left, equation.right));
    }
    for (const IndexId id : Indices(open_)) {
      if (!rewriter_.index(id).extent) bind(id, open_index(rewriter_.copy_index(id, solution_)));
    }
    return true;
  }

  /// `check` is a condition that holds but may raise an error, for a subscript that was not solved.
  Adjoint gather(const Adjoint& adjoint, const std::function<Formula()>& check) {
    // Each part is copied on its own, as a read that two of them shared would stand under the guards of neither.
    Adjoint result{rewriter_.copy(adjoint.value, solution_), ranges_, open_, adjoint.is_sparse};
    for (const Formula& guard : adjoint.guards) result = result.only_if(rewriter_.copy(guard, solution_));
    if (!unsolved_.empty()) result = result.only_if(rewriter_.copy(check(), solution_));
    for (const Formula& condition : unsolved_) result = result.only_if(condition);
    std::erase_if(result.guards, [](Formula guard) { return guard.is(1); });
    return summed(rewriter_, result);
  }

 private:
  struct Equation {
    Formula left;
    Formula right;  ///< Has no open index.
  };

  Indices open_in(Formula formula) { return without(open_, without(open_, rewriter_.free_indices(formula))); }

  /// A quotient goes before its remainder, which it solves too.
  std::pair<bool, std::size_t> difficulty(const Equation& equation) {
    return {equation.left.node().op == Op::Mod, open_in(equation.left).size()};
  }

  Formula open_index(IndexId id) {
    open_.push_back(id);
    return {&builder_, builder_.index_node(id)};
  }
  Formula open_index(const SizeExpr& extent) { return open_index(builder_.add_index({.name = "t", .extent = extent})); }

  void replace(Formula node, Formula value) {
    const auto update = [&](Formula& formula) { formula = rewriter_.copy(formula, {{node.id, value.id}}); };
    for (Equation& equation : equations_) update(equation.left);
    for (Formula& condition : ranges_) update(condition);
    for (Formula& condition : unsolved_) update(condition);
    for (auto& entry : solution_) entry.second = rewriter_.copy({&builder_, entry.second}, {{node.id, value.id}}).id;
  }

  void bind(IndexId id, Formula value) {
    const Formula index{&builder_, builder_.index_node(id)};
    replace(index, value);
    solution_[index.id] = value.id;
    std::erase(open_, id);
  }

  void bind_in_range(IndexId id, Formula value) {
    const Index index = rewriter_.index(id);
    const bool is_plain =
        value.node().op == Op::Index && index.extent && rewriter_.index(value.node().id).extent == index.extent;
    if (!is_plain) {
      ranges_.push_back(at_most(0, value));
      ranges_.push_back(less(value, index.extent ? size_formula(builder_, *index.extent)
                                                 : rewriter_.copy({&builder_, index.varying_extent}, solution_, true)));
    }
    bind(id, value);
  }

  /// `e // c == p` is `e == c * p + t` for some t below c, and `i % c == p` is `i == p + c * t`.
  bool split_division(const Equation& equation) {
    const Op op = equation.left.node().op;
    if ((op != Op::FloorDiv && op != Op::Mod) || open_in(equation.left).empty()) return false;
    const Formula dividend = equation.left.operand(0);
    const Formula divisor = equation.left.operand(1);
    const std::optional<SizeExpr> size = builder_.as_size(divisor.id);
    if (!size || size->constant().value_or(0) <= 0) return false;
    if (op == Op::FloorDiv) {
      const Formula remainder = open_index(*size);
      replace(dividend % divisor, remainder);
      const Equation whole{dividend - remainder, equation.right * divisor};
      if (!solve_for(dividend, equation.right * divisor + remainder)) equations_.push_back(whole);
      return true;
    }
    if (dividend.node().op != Op::Index || !rewriter_.index(dividend.node().id).extent) return false;
    const Formula turns = open_index(ceil_div(*rewriter_.index(dividend.node().id).extent, *size));
    ranges_.push_back(less(equation.right, divisor));
    return solve_for(dividend, equation.right + turns * divisor);
  }

  bool solve_for(Formula index, Formula value) {
    if (index.node().op != Op::Index) return false;
    bind_in_range(index.node().id, value);
    return true;
  }

  void collect(Formula formula, const SizeExpr& factor, Linear& sum) {
    const Op op = formula.node().op;
    if (!open_in(formula).empty() && ++terms_seen_ < kMostTerms) {
      if (op == Op::Index) {
        SizeExpr& total = sum.factors[formula.node().id];
        total = total + factor;
        return;
      }
      if (op == Op::Negate) return collect(formula.operand(0), 0 - factor, sum);
      if (op == Op::Add || op == Op::Sub) {
        collect(formula.operand(0), factor, sum);
        return collect(formula.operand(1), op == Op::Add ? factor : 0 - factor, sum);
      }
      for (std::size_t side = 0; op == Op::Mul && side < 2; ++side) {
        if (const auto size = builder_.as_size(formula.operand(side).id))
          return collect(formula.operand(1 - side), factor * *size, sum);
      }
    }
    sum.rest = sum.rest + formula * size_formula(builder_, factor);
  }

  bool solve_linear(const Equation& equation) {
    Linear sum{{}, equation.left.like(0)};
    collect(equation.left, 1, sum);
    const Indices hidden = open_in(sum.rest);
    if (!hidden.empty() && !must_gather_) return false;
    std::erase_if(sum.factors, [](const auto& term) { return term.second.constant() == 0; });
    if (sum.factors.empty()) {
      unsolved_.push_back(equal(sum.rest, equation.right));
      return true;
    }
    Indices unknowns;
    for (const auto& [id, factor] : sum.factors) {
      if (!std::binary_search(hidden.begin(), hidden.end(), id)) unknowns.push_back(id);
    }
    // An index cannot be found from one whose extent may depend on it, so only the innermost that varies will do.
    Indices varying = open_in(equation.left);
    std::erase_if(varying, [&](IndexId id) { return rewriter_.index(id).extent.has_value(); });
    if (!varying.empty()) std::erase_if(unknowns, [&](IndexId id) { return id != varying.back(); });
    if (unknowns.empty()) return false;
    Indices digits = as_digits(unknowns, sum);
    if (digits.empty()) {
      const auto length = [&](IndexId id) {
        return rewriter_.index(id).extent.value_or(INT64_MAX).constant().value_or(INT64_MAX);
      };
      digits = {*std::max_element(unknowns.begin(), unknowns.end(),
                                  [&](IndexId a, IndexId b) { return length(a) < length(b); })};
    }
    Formula left = equation.right - sum.rest;
    for (const auto& [id, factor] : sum.factors) {
      if (std::find(digits.begin(), digits.end(), id) != digits.end()) continue;
      left = left - Formula{&builder_, builder_.index_node(id)} * size_formula(builder_, factor);
    }
    for (; !digits.empty(); digits.pop_back())
      left = solve_digit(digits.back(), sum.factors[digits.back()], left, digits.size() == 1);
    return true;
  }

  /// Gives what is left of `total` for the smaller digits.
  Formula solve_digit(IndexId id, const SizeExpr& factor, Formula total, bool is_last) {
    if (factor.constant() == 1 || factor.constant() == -1) {
      bind_in_range(id, factor.constant() == 1 ? total : -total);
      return total.like(0);
    }
    const Formula step = size_formula(builder_, factor);
    Formula value = floor_div(total, step);
    if (is_last && !factor.constant()) {
      // With a step of 0, every value of the index reads the same element.
      ranges_.push_back(equal(value * step, total));
      const SizeExpr extent = rewriter_.index(id).extent.value_or(1);
      value =
          value + open_index(SizeExpr::make(SizeOp::Select, {SizeExpr::make(SizeOp::Equal, {factor, 0}), extent, 1}));
    } else if (is_last) {
      ranges_.push_back(equal(total % step, 0));
    }
    bind_in_range(id, value);
    return total % step;
  }

  /// The indices from the smallest step to the largest, if each steps past all before it, as in `i * W + j`.
  Indices as_digits(Indices unknowns, Linear& sum) const {
    if (rewriter_.any_varies(unknowns)) return {};
    const auto step_of = [&](IndexId id) { return sum.factors[id].constant().value_or(INT64_MAX); };
    std::stable_sort(unknowns.begin(), unknowns.end(), [&](IndexId a, IndexId b) { return step_of(a) < step_of(b); });
    if (step_of(unknowns[0]) < 1 || step_of(unknowns[0]) == INT64_MAX) return {};
    for (auto next = unknowns.begin() + 1; next != unknowns.end(); ++next) {
      const SizeExpr step = sum.factors[next[-1]];
      const SizeExpr extent = *rewriter_.index(next[-1]).extent;
      const auto found = std::find_if(next, unknowns.end(), [&](IndexId id) {
        const SizeExpr& factor = sum.factors[id];
        const std::optional<std::int64_t> span = (step * extent).constant();
        return factor == step * extent || factor == extent * step || (span && factor.constant() >= span);
      });
      if (found == unknowns.end()) return {};
      std::rotate(next, found, found + 1);
    }
    return unknowns;
  }

  /// Shared parts count at each use, so a subscript could have exponentially many.
  static constexpr int kMostTerms = 1000;

  Rewriter& rewriter_;
  Builder& builder_;
  Indices open_;
  bool must_gather_;
  int terms_seen_ = 0;
  std::vector<Equation> equations_;
  Substitution solution_;
  Formulas ranges_;
  Formulas unsolved_;
};

}  // namespace

Adjoint transposed(Rewriter& rewriter, Formula read, const Adjoint& given, const Indices& axes) {
  Builder& builder = rewriter.builder();
  Adjoint adjoint = with_reductions_stored(rewriter, read, given);
  fix_varying_extents(rewriter, read, adjoint);
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): new nodes move the old ones.
  const Node node = read.node();
  const Array source{&builder, node.id};
  const std::string name = source.tensor().name;
  const std::vector<SizeExpr> shape = source.tensor().shape;
  adjoint.value = adjoint.value.to(gradient_type(source.tensor().type));
  const Indices readers = rewriter.free_indices(read);
  Formulas subscripts;
  for (std::size_t axis = 0; axis < axes.size(); ++axis) subscripts.push_back(read.operand(axis));

  if (Solver solver(rewriter, subscripts, axes, united(readers, adjoint.pending)); solver.solve()) {
    // A subscript out of range would match no element, and pass in silence.
    return solver.gather(adjoint, [&] {
      const Formula always = number(builder, ScalarType::Bool, 1);
      if (node.op == Op::ReadOr) return always;
      return add_map(builder, name, shape, [&](const Formulas&) { return always; })(subscripts, node.location);
    });
  }
  Adjoint share = summed(rewriter, adjoint);
  if (node.op == Op::ReadOr) share = share.only_if(source.holds(subscripts));
  const Array sums =
      add_scatter(builder, name, shape, Reduction::Sum, rewriter.extents_of(readers), [&](const Formulas& at) {
        const Substitution substitution = rewriter.binding(readers, at);
        Store store{{}, rewriter.copy(share.value, substitution)};
        for (const Formula& subscript : subscripts) store.subscripts.push_back(rewriter.copy(subscript, substitution));
        store.condition = rewriter.copy(all_of(builder, share.guards), substitution);
        return store;
      });
  builder.program().tensors[sums.id].location = node.location;
  return {.value = sums(index_formulas(builder, axes)), .is_sparse = true};
}

}  // namespace lanecast::frontend
