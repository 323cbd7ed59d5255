#pragma once

// Terms are the schedule's own expressions: scalar, pure and interned, with index arithmetic in a normal form,
// so that a stride or an alignment can be read off an offset.

#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "program/program.h"
#include "support/intern_table.h"
#include "support/scalar.h"

namespace lanecast::schedule {

using frontend::is_arg;
using frontend::Op;
using frontend::Reduction;
using StageId = int;

struct TermNode;
using Term = const TermNode*;
using TermMap = std::unordered_map<Term, Term>;

/// New kinds go last, since the order of a sum's parts follows from these numbers.
enum class Kind : std::uint8_t {
  Constant,     ///< `bits`
  Size,         ///< An `i64` that the host computes: `size`.
  Scalar,       ///< `Signature::inputs[ref]`
  Axis,         ///< An `i64` from 0 up to `extent`.
  Linear,       ///< The sum of each operand times its factor, and `bits`. All `i64`.
  Product,      ///< Of `i64` operands, all but one of which depend on sizes alone.
  Read,         ///< Stage `ref` at the operands. Out of range it gives an arbitrary value.
  Load,         ///< Stage `ref` at the offset operands[0] if operands[1] holds; otherwise an arbitrary value.
  Checked,      ///< operands[0], after recording fault `ref`, with any integer operands[2], unless operands[1] holds.
  Reduce,       ///< `reduction` of operands[0] over `bound`, whose extents are the other operands.
  Scan,         ///< `reduction` of operands[0] along the axis operands[1], inclusive.
  Apply,        ///< `op`, as the front end defines it, except that all operands are evaluated.
  Step,         ///< An `i64` below `extent` that the host computes for each step of a loop over launches: `size`.
  Placeholder,  ///< A value that a launch computes in its own way, and binds.
  Variable,     ///< A value that changes from step to step of a `Loop` or a recurrence. It counts among the axes.
  Loop,         ///< Has no value of its own: see `LoopTerm`.
  Result,       ///< The last value of state `ref` of the `Loop` operands[0].
};

/// What tells one term from another.
struct TermKey {
  Kind kind = Kind::Constant;
  ScalarType type = ScalarType::I64;
  std::vector<Term> operands = {};
  Op op = Op::Constant;
  Reduction reduction = Reduction::Sum;
  int ref = 0;
  std::uint64_t bits = 0;
  std::vector<std::int64_t> factors = {};
  std::vector<Term> bound = {};

  bool operator==(const TermKey&) const = default;
};

/// The values of an integer or `bool`, both ends included.
struct Interval {
  WideInt low = 0;
  WideInt high = 0;

  WideInt magnitude() const { return -low > high ? -low : high; }
};

struct TermNode : TermKey, Interval {
  std::uint64_t hash = 0;   ///< Of the structure, and so the same in every run.
  std::vector<Term> axes;   ///< The free ones, oldest first.
  bool sizes_only = false;  ///< The host can compute it.
  bool has_reduction = false;
  bool has_check = false;
  bool has_scan = false;
  bool has_loop = false;
  bool reads_memory = false;     ///< Or a placeholder.
  bool lanes_from_data = false;  ///< Its lanes differ by what is loaded, reduced or scanned.

  std::string name;                 ///< Of an axis or a size.
  Term extent = nullptr;            ///< Of an axis: a bound of sizes alone, or null if none is known.
  bool is_lane = false;             ///< The axis runs along a vector's lanes.
  bool is_bounded_by_data = false;  ///< The axis's loop ends where data say, perhaps long before `extent`.
  SizeExpr size;
  double guess = 0;  ///< Of a size: the value that cost models assume.
  /// The first statement whose value it was found to be, if any. It gives only names and lines to generated code.
  mutable const frontend::Tensor* statement = nullptr;
};

/// A sum being gathered: factors of atoms, and a constant. It wraps, as `i64` does.
struct Sum {
  std::vector<std::pair<Term, std::int64_t>> parts;
  std::int64_t constant = 0;

  Sum() = default;
  explicit Sum(Term term) { add(term, 1); }
  void add(Term term, std::int64_t factor);
};

/// Owns terms, and simplifies them as they are built. Simplifications assume that every axis is in range.
class Terms {
 public:
  Term constant(ScalarType type, std::uint64_t bits);
  Term number(std::int64_t value) { return constant(ScalarType::I64, static_cast<std::uint64_t>(value)); }
  Term truth(bool value) { return constant(ScalarType::Bool, value ? 1 : 0); }
  Term size(std::string name, SizeExpr value, std::int64_t low, std::int64_t high, double guess);
  Term scalar(int input, ScalarType type);
  /// A new axis. It also stays below `limit`, which matters where the extent is dynamic.
  Term axis(std::string name, Term extent, std::int64_t limit = INT64_MAX);
  /// The axis of a loop of `count` steps, which may depend on other axes and on data, up to `most`.
  Term varying_axis(std::string name, Term count, Term most);
  Term step(std::string name, SizeExpr value, Term extent);
  Term placeholder(ScalarType type);
  /// It is a vector if it follows a lane axis.
  Term variable(std::string name, ScalarType type, Term lane = nullptr);
  /// The one axis that runs along vectors of this many lanes; the number 0 for one lane.
  Term lane(int lanes);

  Term read(StageId stage, ScalarType type, std::vector<Term> subscripts);
  Term load(StageId stage, ScalarType type, Term offset, Term predicate);
  Term checked(Term value, Term ok, Term subscript, int fault);
  Term reduce(Reduction reduction, Term body, std::vector<Term> bound, std::vector<Term> extents);
  /// Over the whole of each axis.
  Term reduce(Reduction reduction, Term body, const std::vector<Term>& bound);
  Term scan(Reduction reduction, Term body, Term along);
  Term loop(std::vector<Term> operands, std::vector<Term> bound);
  Term result(Term loop, int state);
  Term apply(Op op, ScalarType type, std::vector<Term> operands);
  /// A float `Add` or `Sub` in which a product, the second operand if both are, is not rounded first.
  Term fused(Op op, Term a, Term b);
  /// `term` with other operands.
  Term rebuild(Term term, std::vector<Term> operands);

  Term real(ScalarType type, double value) { return constant(type, float_bits(type, value)); }
  Term unary(Op op, Term a) { return apply(op, a->type, {a}); }
  Term binary(Op op, Term a, Term b) { return apply(op, a->type, {a, b}); }
  Term test(Op op, std::vector<Term> operands) { return apply(op, ScalarType::Bool, std::move(operands)); }
  Term cast(ScalarType type, Term value) { return apply(Op::Cast, type, {value}); }
  Term where(Term condition, Term a, Term b) { return apply(Op::Where, a->type, {condition, a, b}); }
  Term both(Term a, Term b) { return apply(Op::And, ScalarType::Bool, {a, b}); }
  Term either(Term a, Term b) { return apply(Op::Or, ScalarType::Bool, {a, b}); }
  Term negation(Term a) { return apply(Op::Not, ScalarType::Bool, {a}); }
  /// One step of a reduction that is not an `Arg` one, and the value that changes nothing.
  Term combine(Reduction reduction, Term a, Term b);
  Term identity(Reduction reduction, ScalarType type);

  // Index arithmetic, all in `i64`.
  Term sum(Sum sum);
  Term add(Term a, Term b);
  Term add(Term a, std::int64_t b) { return add(a, number(b)); }
  Term sub(Term a, Term b);
  Term mul(Term a, Term b);
  Term mul(Term a, std::int64_t b) { return mul(a, number(b)); }
  Term product(std::span<const Term> factors);
  Term floor_div(Term a, Term b);
  Term floor_div(Term a, std::int64_t b) { return floor_div(a, number(b)); }
  Term ceil_div(Term a, Term b) { return floor_div(add(a, add(b, -1)), b); }
  Term ceil_div(Term a, std::int64_t b) { return ceil_div(a, number(b)); }
  Term mod(Term a, Term b);
  Term min(Term a, Term b);
  Term max(Term a, Term b);
  Term less(Term a, Term b);
  Term in_range(std::span<const Term> subscripts, std::span<const Term> shape);
  /// Row-major, and back. Flattening what was unflattened gives the same term again.
  Term flatten(std::span<const Term> subscripts, std::span<const Term> shape);
  std::vector<Term> unflatten(Term offset, std::span<const Term> shape);
  /// Where each axis stands at `offset` in a row-major walk of `extents`.
  TermMap positions_at(Term offset, std::span<const Term> axes, std::span<const Term> extents);
  TermMap positions_at(Term offset, std::span<const Term> axes);
  /// The product of the axes' extents.
  Term points(std::span<const Term> axes);
  /// The most that `term` can be, in sizes alone.
  Term upper_bound(Term term);

  /// Replaces free axes, all at once. Pass the same `done` again to share work between terms.
  Term substitute(Term term, const TermMap& axes);
  Term substitute(Term term, const TermMap& axes, TermMap& done);
  /// Rebuilds from the leaves up, passing each rebuilt term through `change`. Terms in `done` are replaced whole.
  Term rewrite(Term term, const std::function<Term(Term)>& change, TermMap& done);
  /// Replaces whole terms of any kind.
  Term replace(Term term, TermMap replacements);

 private:
  Term intern(TermKey key);
  Term with_operands(Term term, std::vector<Term> operands);
  Term simplify_index(Op op, std::span<const Term> operands);
  Term simplify_logic(Op op, ScalarType type, std::span<const Term> operands);
  Term monomial(Term a, Term b);
  Term divide(Op op, Term a, Term b, bool positive);
  Term divide_by_sizes(Op op, Term a, Term b);
  Term divide_small_remainder(Op op, const Sum& sum, Term b, bool positive);
  Term change_low_bits(Op op, Term a, std::int64_t mask);
  bool recombine(Sum& sum);
  Term extreme(Term term, bool upper);
  bool is_negative(Term term);

  std::deque<TermNode> nodes_;
  InternTable<TermNode> interned_;
  std::unordered_map<int, Term> lanes_;
  std::array<TermMap, 2> extremes_;
  int leaves_ = 0;
  bool has_sizes_ = false;
};

/// The parts of a `Loop`, which means what `frontend::LoopNode` does.
struct LoopTerm {
  Term term;

  Term step() const { return term->bound[0]; }
  /// A `bool` that holds while a step is taken. Checks follow it, so that none is moved out of the loop.
  Term is_running() const { return term->bound[1]; }
  std::span<const Term> states() const { return std::span(term->bound).subspan(2); }
  Term first() const { return term->operands[0]; }
  Term count() const { return term->operands[1]; }
  Term condition() const { return term->operands[2]; }
  std::span<const Term> starts() const { return std::span(term->operands).subspan(3, states().size()); }
  std::span<const Term> nexts() const { return std::span(term->operands).last(states().size()); }
};

/// One step of a hash.
inline std::uint64_t mix(std::uint64_t hash, std::uint64_t value) {
  hash = (hash ^ value) * 0x9E3779B97F4A7C15U;
  return hash ^ (hash >> 29);
}

inline bool is_op(Term term, Op op) { return term->kind == Kind::Apply && term->op == op; }
/// A `FloorDiv` or `Mod` whose divisor is positive wherever its value matters. `bits` records it.
inline bool has_positive_divisor(Term term) {
  return (is_op(term, Op::FloorDiv) || is_op(term, Op::Mod)) && term->bits != 0;
}
/// Made by `Terms::fused`. `bits` records it.
inline bool is_fused(Term term) { return (is_op(term, Op::Add) || is_op(term, Op::Sub)) && term->bits != 0; }
/// An `i64` that is far from wrapping, so that the laws of the integers hold for it.
bool is_exact(Term term);
std::uint64_t identity_bits(Reduction reduction, ScalarType type);
/// The value of an integer or `bool` constant.
std::optional<std::int64_t> constant_of(Term term);
inline bool is_constant(Term term, std::int64_t value) { return constant_of(term) == value; }
bool are_constant(std::span<const Term> terms);
bool depends_on(Term term, Term axis);
bool depends_on(Term term, std::span<const Term> axes);
bool contains(std::span<const Term> terms, Term term);
/// Whether `part` is among the terms that `term` is made of.
bool holds(Term term, Term part);
bool is_subset(std::span<const Term> some, std::span<const Term> all);
std::vector<Term> joined(std::vector<Term> first, const std::vector<Term>& second);
/// Those of `axes` that `term` depends on.
std::vector<Term> followed_by(Term term, std::vector<Term> axes);
/// `axes` in the order in which the subscripts in `term` name them, which does not depend on how they were listed.
std::vector<Term> in_subscript_order(std::vector<Term> axes, Term term);
/// Whether the terms divide a formula of `axis`.
bool divides_axis(std::span<const Term> roots, Term axis);
/// The lane axis that `term` depends on, or null.
Term lane_of(Term term);
/// The lanes along a lane axis; 1 for null.
inline int lanes_in(Term lane) { return lane ? static_cast<int>(lane->high) + 1 : 1; }
/// The largest known power of two, up to 2^30, that divides an `i64`.
std::int64_t alignment_of(Term term);
/// How far an `i64` moves when `axis` grows by 1, if that is a constant.
std::optional<std::int64_t> stride_of(Term term, Term axis);
std::vector<Term> extents_of(std::span<const Term> axes);
/// A `Reduce`'s extents.
inline std::span<const Term> bounds_of(Term reduce) { return std::span(reduce->operands).subspan(1); }
/// A `Reduce` that runs over the whole of each of its axes.
bool has_whole_extents(Term reduce);
/// The factors of one part of a `Sum`.
std::vector<Term> atoms_of(Term part);
/// The host's formula for a term of sizes alone.
SizeExpr to_size_expr(Term term);

/// Visits each distinct term once, users first. Operands are visited only where `visit` returns true.
void walk(std::span<const Term> roots, const std::function<bool(Term)>& visit);
/// The distinct terms of one kind, in the order that `walk` meets them.
std::vector<Term> find_all(std::span<const Term> roots, Kind kind);
inline std::vector<Term> find_all(Term root, Kind kind) { return find_all({&root, 1}, kind); }
/// The reductions for which `is_candidate` holds, in waves: none depends on another of its own wave or a later one.
std::vector<std::vector<Term>> reduction_waves(std::span<const Term> roots,
                                               const std::function<bool(Term)>& is_candidate);

}  // namespace lanecast::schedule
