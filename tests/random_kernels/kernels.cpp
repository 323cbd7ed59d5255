#include "random_kernels/kernels.h"

#include <utility>

#include "algebra/random/expressions.h"
#include "ir/build.h"
#include "ir/single_kernel.h"

namespace lanecast::test {
namespace {

using namespace ir;

constexpr int threads = 8;
constexpr int groups = 2;
constexpr int input_elements = 256;
/// A thread's share of the digest: one slot for each value that it reports.
constexpr int slots = 16;
constexpr int slot_elements = 16;
constexpr int digest_elements = threads * groups * slots * slot_elements;
constexpr Type i32 = {ScalarType::I32, 1};

class KernelMaker {
 public:
  KernelMaker(std::uint64_t seed, bool minimal)
      : random_(seed),
        any_(pool(), random_, {types(minimal), true, [this](Type type) { return leaf(type); }}),
        share_(random_.pick({61, 64})) {
    declare_parameters();
    declare_locals();
  }

  Case make_case() && {
    block_ = &kernel().body;
    const Expr group = pool().make({.op = Op::GroupId, .type = i32, .count = groups});
    thread_ = let(make(Op::Add, {times(group, threads), lane_id()}));
    for (int count = random_.between(3, 6); count > 0; --count) random_.chance(8) ? exchange() : statement(2);
    for (const Variable* variable : std::vector(scope_)) {
      if (variable->is_mutable) report(read(variable));
    }
    return std::move(case_);
  }

 private:
  static std::vector<ScalarType> types(bool minimal) {
    std::vector<ScalarType> all = all_scalar_types();
    all.insert(all.end(), {ScalarType::I32, ScalarType::U32, ScalarType::F32});
    if (minimal) std::erase(all, ScalarType::F64);
    return all;
  }

  Pool& pool() { return *case_.module.pool; }
  Kernel& kernel() { return case_.module.kernels[0]; }
  Expr number(int value) { return integer(pool(), i32, value); }
  Expr read(const Variable* variable) {
    return pool().make({.op = Op::Variable, .type = variable->type, .variable = variable});
  }
  Expr lane_id() { return pool().make({.op = Op::LocalId, .type = i32, .count = threads}); }
  Expr always() { return boolean(pool(), true); }
  static Expr plus(Expr value, int number) { return make(Op::Add, {value, number_like(value, number)}); }
  static Expr times(Expr value, int number) { return make(Op::Mul, {value, number_like(value, number)}); }
  static Expr masked(Expr value, int mask) { return make(Op::BitAnd, {value, number_like(value, mask)}); }

  /// Inside a per-lane `if`, effects have its lanes.
  int lanes() { return branch_lanes_ > 1 ? branch_lanes_ : any_.lanes(); }
  Expr value(Type type) { return any_.any(type, random_.between(1, 3)); }
  Expr predicate(int count) {
    return random_.chance(50) ? always() : any_.any({ScalarType::Bool, random_.pick({1, count})}, 1);
  }

  void add_parameter(bool output, ScalarType type, int elements) {
    Signature& signature = case_.module.plan.signature;
    std::vector<Parameter>& list = output ? signature.outputs : signature.inputs;
    list.push_back({.name = (output ? "y" : "x") + std::to_string(list.size()), .type = type, .shape = {elements}});
    if (!output) case_.inputs.values.push_back(harness::pack(type, values(type, elements)));
  }

  std::vector<std::uint64_t> values(ScalarType type, int count) {
    std::vector<std::uint64_t> elements(count);
    for (std::uint64_t& element : elements) element = random_.value(type);
    return elements;
  }

  void declare_parameters() {
    Signature& signature = case_.module.plan.signature;
    signature.name = "random";
    for (int count = 4; count > 0; --count) add_parameter(false, any_.scalar_type(), input_elements);
    add_parameter(false, any_.scalar_type(), 1);
    signature.inputs.back().kind = ParameterKind::Scalar;
    signature.inputs.back().shape.clear();
    add_parameter(true, ScalarType::U32, digest_elements + 1);
    for (int count = 3; count > 0; --count) add_parameter(true, any_.scalar_type(), threads * groups * share_);

    case_.module.plan.variants = {variant_of(signature)};
    case_.module.plan.variants[0].launches[0].groups[0] = groups;
    case_.module.kernels = {kernel_of(signature, pool())};
    kernel().workgroup[0] = threads;
    scope_ = kernel().constants;
    for (const Buffer* buffer : kernel().buffers) (buffer->writable ? outputs_ : inputs_).push_back(buffer);
    digest_ = outputs_.front();
    outputs_.erase(outputs_.begin());
  }

  void declare_locals() {
    if (random_.chance(70)) return;
    const ScalarType type = any_.scalar_type();
    inputs_.push_back(
        pool().buffer({"table", type, Space::Constant, false, input_elements, values(type, input_elements)}));
    kernel().locals.push_back(inputs_.back());
  }

  Expr leaf(Type type) {
    for (int tries = 0; tries < 4; ++tries) {
      const Variable* variable = random_.pick(scope_);
      if (variable->type.lanes == type.lanes) return converted(type.scalar, read(variable));
    }
    const Buffer* buffer = random_.pick(inputs_);
    for (const Buffer* other : inputs_) {
      if (other->element == type.scalar && random_.chance(70)) buffer = other;
    }
    const Access from = input_access(type.lanes);
    const Type loaded = type.with_scalar(buffer->element);
    return converted(
        type.scalar,
        pool().make({.op = Op::Load, .type = loaded, .operands = {from.index, from.predicate}, .buffer = buffer}));
  }

  Access input_access(int count) {
    const int kind = random_.below(10);
    if (kind < 4) return {nullptr, times(thread_, 16), always()};
    if (kind < 7) return {nullptr, plus(times(thread_, 13), random_.below(40)), always()};
    const Expr wild = any_.any({any_.scalar_type(is_integer), random_.pick({1, count})}, 0);
    if (kind < 9) return {nullptr, masked(wild, 127), predicate(count)};
    // Out of range where the predicate is false.
    return {nullptr, wild,
            make(Op::LogicalAnd,
                 {make(Op::LessEqual, {number_like(wild, 0), wild}), make(Op::Less, {wild, number_like(wild, 100)})})};
  }

  /// Distinct elements of the thread's own share of an output.
  Access output_access(int count) {
    const Buffer* buffer = random_.pick(outputs_);
    const Expr offset = random_.chance(70) ? number(random_.pick({0, 4, 16, 23})) : masked(any_.any(i32, 1), 15);
    Expr index = make(Op::Add, {times(thread_, share_), offset});
    if (count > 1 && random_.chance(40)) {
      const int stride = random_.pick({1, 2, -1});
      index = make(Op::Ramp, i32.with_lanes(count), {plus(index, stride < 0 ? count : 0), number(stride)});
    }
    return {buffer, index, predicate(count)};
  }

  const Variable* declare(Type type, bool is_mutable, std::optional<Facts> facts = {}) {
    return scope_.emplace_back(pool().variable("v" + std::to_string(++names_), type, is_mutable, facts));
  }

  Expr let(Expr initial, bool is_mutable = false) {
    const Variable* variable =
        declare(initial->type, is_mutable, is_mutable ? Facts::of(initial->type.scalar) : initial->facts);
    block_->push_back({Let{variable, initial}});
    return read(variable);
  }

  Expr load_from(const Access& from, int count) {
    const Variable* variable = declare({from.buffer->element, count}, false);
    block_->push_back({Load{variable, from}});
    return read(variable);
  }

  /// Mixes all the bits of a value into the thread's digest.
  void report(Expr shown) {
    if (is_float(shown->type.scalar)) shown = settled_bits(shown);
    if (bit_width(shown->type.scalar) == 64) {
      shown = make(Op::Add, {shown, times(make(Op::ShiftRight, {shown, number_like(shown, 32)}), 77)});
    }
    shown = converted(ScalarType::U32, shown);
    const Access slot = {digest_, plus(times(thread_, slots * slot_elements), reports_++ % slots * slot_elements),
                         always()};
    if (loops_ > 0) shown = make(Op::Add, {times(load_from(slot, shown->type.lanes), 31), shown});
    block_->push_back({Store{slot, shown}});
  }

  Block nested(int depth) {
    Block block;
    Block* outer = std::exchange(block_, &block);
    const std::size_t visible = scope_.size();
    for (int count = random_.between(1, 3); count > 0; --count) statement(depth - 1);
    scope_.resize(visible);
    block_ = outer;
    return block;
  }

  void statement(int depth) {
    const int count = lanes();
    const Type type = {any_.scalar_type(), count};
    switch (random_.below(depth > 0 ? 13 : 9)) {
      case 0: return static_cast<void>(let(value(type)));
      case 1: return static_cast<void>(let(value(type), true));
      case 2: return report(load_from(output_access(count), count));
      case 3:
      case 4: return assign(type);
      case 5:
      case 6: {
        const Access to = output_access(count);
        return block_->push_back({Store{to, value({to.buffer->element, count})}});
      }
      case 7:
      case 8: return report(value(type));
      case 9:
      case 10: return branch(random_.pick({1, count, count}), depth);
      case 11: return counted_loop(depth);
      default: return branch_lanes_ > 1 ? counted_loop(depth) : random_.chance(50) ? while_loop(depth) : tally();
    }
  }

  void assign(Type otherwise) {
    for (const Variable* variable : std::vector(scope_)) {
      const bool fits = variable->is_mutable && (branch_lanes_ == 1 || variable->type.lanes == branch_lanes_);
      if (fits && variable != countdown_ && random_.chance(60))
        return block_->push_back({Assign{variable, value(variable->type)}});
    }
    report(value(otherwise));
  }

  void branch(int count, int depth) {
    if (count > 1 && random_.chance(60)) let(value({any_.scalar_type(), count}), true);
    If choice = {any_.condition(count, 2), {}, {}};
    const int outer = std::exchange(branch_lanes_, std::max(branch_lanes_, count));
    choice.then = nested(depth);
    if (random_.chance(50)) choice.otherwise = nested(depth);
    branch_lanes_ = outer;
    block_->push_back({std::move(choice)});
  }

  void counted_loop(int depth) {
    const Type type = {
        any_.scalar_type([](ScalarType scalar) { return is_integer(scalar) && bit_width(scalar) >= 32; })};
    const Expr begin = random_.chance(60) ? integer(pool(), type, 0) : masked(any_.any(type, 1), 3);
    const Expr end = random_.chance(50) ? integer(pool(), type, random_.below(5)) : masked(any_.any(type, 1), 7);
    const Expr step = integer(pool(), type, random_.pick({1, 1, 2, 4}));
    const Variable* variable = declare(type, false, loop_facts(begin, end, step));
    ++loops_;
    Block body = nested(depth);
    --loops_;
    scope_.pop_back();
    block_->push_back({For{variable, begin, end, step, std::move(body), random_.pick({0, 0, 1, 2})}});
  }

  void while_loop(int depth) {
    if (countdown_ != nullptr) return tally();
    const Expr left = let(masked(any_.any(i32, 1), 3), true);
    countdown_ = left->variable;
    ++loops_;
    Block body = nested(depth);
    --loops_;
    countdown_ = nullptr;
    body.push_back({Assign{left->variable, plus(left, -1)}});
    block_->push_back({While{make(Op::Less, {number(0), left}), std::move(body)}});
  }

  /// All threads add to the digest's last element.
  void tally() {
    const Access last = {digest_, number(digest_elements), predicate(1)};
    block_->push_back({Atomic{AtomicOp::Add, last, value({ScalarType::U32, 1})}});
  }

  /// Passes a value to another thread, by a shuffle or through shared memory.
  void exchange() {
    const Expr sent = value({any_.scalar_type(), any_.lanes()});
    const int width = random_.pick({2, threads});
    const Expr source = masked(plus(lane_id(), random_.between(1, 3)), width - 1);
    if (random_.chance(50)) {
      const Variable* received = declare(sent->type, false);
      block_->push_back({Shuffle{received, sent, source, width}});
      return report(read(received));
    }
    const int count = sent->type.lanes;
    const Buffer* shared =
        pool().buffer({"tile" + std::to_string(++names_), sent->type.scalar, Space::Shared, true, threads * count});
    kernel().locals.push_back(shared);
    block_->push_back({Store{{shared, times(lane_id(), count), always()}, sent}});
    block_->push_back({Barrier{}});
    report(load_from({shared, times(source, count), always()}, count));
  }

  Case case_;
  Random random_;
  Expressions any_;
  int share_;  ///< A thread's elements in each output but the digest.
  std::vector<const Buffer*> inputs_;
  std::vector<const Buffer*> outputs_;
  const Buffer* digest_ = nullptr;
  Expr thread_;
  Block* block_ = nullptr;
  std::vector<const Variable*> scope_;
  const Variable* countdown_ = nullptr;
  int branch_lanes_ = 1;
  int loops_ = 0;
  int reports_ = 0;
  int names_ = 0;
};

}  // namespace

Case random_case(std::uint64_t seed, bool minimal) { return KernelMaker(seed, minimal).make_case(); }

}  // namespace lanecast::test
