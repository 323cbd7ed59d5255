#include "ir/interpret/launch.h"

#include <algorithm>
#include <bit>
#include <unordered_map>
#include <utility>

#include "ir/complaint.h"
#include "ir/evaluate.h"
#include "ir/interpret/memory.h"
#include "ir/interpret/steps.h"
#include "ir/matrix_hooks.h"
#include "support/platform/deep_stack.h"

namespace lanecast::ir::interpreter {
namespace {

constexpr std::uint32_t kAllLanes = 0xFFFF;
constexpr std::size_t kMaxWorkgroupBytes = std::size_t{4} << 30;

/// A thread that runs a block, and which of its lanes do.
struct Runner {
  int thread = 0;
  std::uint32_t lanes = kAllLanes;
};

struct Runners {
  std::vector<Runner> list = {};
  int width = 0;  ///< The lanes of the per-lane `if` around the block, or 0.

  /// Values with other lanes than the `if`'s are not confined by it.
  bool takes(const Runner& runner, Type type, int lane) const {
    return type.lanes != width || (runner.lanes >> lane & 1) != 0;
  }
};

Op operation_of(AtomicOp op) {
  switch (op) {
    case AtomicOp::Add: return Op::Add;
    case AtomicOp::Min: return Op::Min;
    case AtomicOp::Max: return Op::Max;
    case AtomicOp::And: return Op::BitAnd;
    default: return Op::BitOr;
  }
}

class Machine final : private MatrixThreads {
 public:
  Machine(const Module& module, const Kernel& kernel, const LaunchValues& values, FaultRecord& faults)
      : module_(module),
        kernel_(kernel),
        faults_(faults),
        steps_(lay_out_steps(kernel)),
        threads_(kernel.workgroup[0] * kernel.workgroup[1] * kernel.workgroup[2]),
        registers_(checked_words()) {
    for (std::size_t i = 0; i < kernel.buffers.size(); ++i) {
      memories_.try_emplace(kernel.buffers[i], *kernel.buffers[i], values.buffers[i]);
    }
    for (const Buffer* buffer : kernel.locals) memories_.try_emplace(buffer, *buffer, threads_);
    for (int thread = 0; thread < threads_; ++thread) everyone_.list.push_back({thread});
    placed(module, kernel.location, kernel.name, [&] {
      for (std::size_t i = 0; i < kernel.constants.size(); ++i) {
        set_constant(*kernel.constants[i], steps_.constants[i], values.constants[i]);
      }
    });
  }

  void run_workgroup(const std::array<std::int64_t, 3>& group) {
    group_ = group;
    for (const Buffer* buffer : kernel_.locals) memories_.at(buffer).start_workgroup();
    matrix_cells_.assign(kernel_.matrices.size() * threads_, {});
    try {
      run(steps_.body, everyone_);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Program) throw;
      complain(
          module_, step_->stmt->location, kernel_.name,
          fmt::format("{} (thread {} of workgroup {}, {}, {})", error.what(), thread_, group[0], group[1], group[2]));
    }
  }

 private:
  std::size_t checked_words() const {
    const std::size_t words = steps_.words * threads_;
    std::size_t bytes = words * sizeof(std::uint64_t);
    for (const Buffer* buffer : kernel_.locals) bytes += Memory::bytes_of(*buffer, threads_);
    if (bytes > kMaxWorkgroupBytes) {
      complain(module_, kernel_.location, kernel_.name,
               fmt::format("a workgroup would take {} bytes in the interpreter, past its limit of 4 GiB", bytes));
    }
    return words;
  }

  /// A register holds the threads' values side by side.
  std::uint64_t* at(Register first, Type type, int thread) {
    return &registers_[first * threads_ + thread * type.lanes];
  }
  std::uint64_t* at(Register first, Expr expr, int thread) { return at(first, expr->type, thread); }
  WideInt integer_at(Register first, Expr expr, int thread) {
    return integer_value(expr->type.scalar, *at(first, expr, thread));
  }

  void set(const Variable& variable, Register first, const Runner& runner, const Runners& runners,
           const std::uint64_t* bits) {
    thread_ = runner.thread;
    const Type type = variable.type;
    std::copy_n(bits, type.lanes, at(first, type, runner.thread));
    for (int lane = 0; lane < type.lanes && !is_float(type.scalar); ++lane) {
      const WideInt value = integer_value(type.scalar, bits[lane]);
      demand(keeps(variable.facts, value) || !runners.takes(runner, type, lane), "'{}' is {}, but is promised to be {}",
             variable.name, value, variable.facts);
    }
  }

  void set_constant(const Variable& variable, Register first, std::uint64_t bits) {
    const int width = bit_width(variable.type.scalar);
    const std::uint64_t mask = ~std::uint64_t{0} >> (64 - width);
    Lanes lanes = {bits & mask, bits >> 32};
    if (variable.type.scalar == ScalarType::Bool) lanes[0] = lanes[0] != 0 ? 1 : 0;
    for (const Runner& runner : everyone_.list) set(variable, first, runner, everyone_, lanes.data());
  }

  /// Calls `touch(lane, element)` for each lane of an access that takes place. `operands` start with its registers.
  template <typename Visit>
  void for_each_element(const Access& access, const Register* operands, Type type, const Runner& runner,
                        const Runners& runners, const Visit& touch) {
    thread_ = runner.thread;
    const std::uint64_t* index = at(operands[0], access.index, runner.thread);
    const std::uint64_t* predicate = access.predicate ? at(operands[1], access.predicate, runner.thread) : nullptr;
    const Type index_type = access.index->type;
    for (int lane = 0; lane < type.lanes; ++lane) {
      if (!runners.takes(runner, type, lane)) continue;
      if (predicate && predicate[access.predicate->type.lanes == 1 ? 0 : lane] == 0) continue;
      touch(lane, index_type.lanes == 1 ? integer_value(index_type.scalar, index[0]) + lane
                                        : integer_value(index_type.scalar, index[lane]));
    }
  }

  Lanes load(const Access& from, const Register* operands, Type type, const Runner& runner, const Runners& runners) {
    Memory& memory = memories_.at(from.buffer);
    Lanes lanes = {};
    for_each_element(from, operands, type, runner, runners,
                     [&](int lane, WideInt element) { lanes[lane] = memory.read(runner.thread, element); });
    return lanes;
  }

  std::uint64_t id(Expr node, int thread) {
    const auto [x, y, z] = kernel_.workgroup;
    const std::array<std::int64_t, 3> local = {thread % x, thread / x % y, thread / (x * y)};
    const std::int64_t value = (node->op == Op::LocalId ? local : group_)[node->bits];
    thread_ = thread;
    demand(keeps(node->facts, value), "a {} is {}, but is promised to be {}", name_of(node->op), value, node->facts);
    return value;
  }

  void work_out(const Evaluation& evaluation, const Runners& runners) {
    const Expr node = evaluation.node;
    const Expr* operands = node->operands.data();
    const std::size_t count = node->operands.size();
    const int lanes = node->type.lanes;
    for (const Runner& runner : runners.list) {
      std::uint64_t* result = at(evaluation.result, node, runner.thread);
      if (node->op == Op::Constant) {
        std::fill_n(result, lanes, node->bits);
      } else if (node->op == Op::LocalId || node->op == Op::GroupId) {
        *result = id(node, runner.thread);
      } else if (node->op == Op::Load) {
        const Access from = {node->buffer, operands[0], operands[1]};
        std::copy_n(load(from, evaluation.operands.data(), node->type, runner, runners).data(), lanes, result);
      } else {
        for (std::size_t i = 0; i < count; ++i) {
          std::copy_n(at(evaluation.operands[i], operands[i], runner.thread), operands[i]->type.lanes,
                      inputs_[i].data());
        }
        std::copy_n(evaluate(*node.get(), {inputs_.data(), count}).data(), lanes, result);
      }
    }
  }

  void begin(const Step& step, const Runners& runners) {
    step_ = &step;
    for (const Evaluation& evaluation : step.evaluations) work_out(evaluation, runners);
  }

  void run(const std::vector<Step>& steps, const Runners& runners) {
    if (runners.list.empty()) return;
    throw_if_interrupted();
    for (const Step& step : steps) {
      begin(step, runners);
      std::visit([&](const auto& kind) { this->run(kind, step, runners); }, step.stmt->kind);
    }
  }

  void run(const Let& let, const Step& step, const Runners& runners) {
    if (let.variable->is_mutable) bound_under_[let.variable] = lane_depth_;
    for (const Runner& runner : runners.list) {
      set(*let.variable, step.results[0], runner, runners, at(step.operands[0], let.value, runner.thread));
    }
  }

  void run(const Assign& assign, const Step& step, const Runners& runners) {
    const Type type = assign.variable->type;
    const bool is_confined = lane_depth_ > 0 && bound_under_.at(assign.variable) < lane_depth_;
    for (const Runner& runner : runners.list) {
      Lanes lanes;
      for (int lane = 0; lane < type.lanes; ++lane) {
        const bool changes = !is_confined || runners.takes(runner, type, lane);
        lanes[lane] = at(changes ? step.operands[0] : step.results[0], type, runner.thread)[lane];
      }
      set(*assign.variable, step.results[0], runner, runners, lanes.data());
    }
  }

  void run(const Load& read, const Step& step, const Runners& runners) {
    for (const Runner& runner : runners.list) {
      const Lanes lanes = load(read.from, step.operands.data(), read.variable->type, runner, runners);
      set(*read.variable, step.results[0], runner, runners, lanes.data());
    }
  }

  void run(const Store& store, const Step& step, const Runners& runners) {
    Memory& memory = memories_.at(store.to.buffer);
    for (const Runner& runner : runners.list) {
      const std::uint64_t* value = at(step.operands.back(), store.value, runner.thread);
      for_each_element(store.to, step.operands.data(), store.value->type, runner, runners,
                       [&](int lane, WideInt element) { memory.write(runner.thread, element, value[lane]); });
    }
  }

  void run(const Atomic& atomic, const Step& step, const Runners& runners) {
    Memory& memory = memories_.at(atomic.at.buffer);
    const Type type = atomic.value->type;
    const NodeKey combine = {operation_of(atomic.op), type, {atomic.value, atomic.value}};
    for (const Runner& runner : runners.list) {
      std::uint64_t previous = 0;
      for_each_element(atomic.at, step.operands.data(), type, runner, runners, [&](int /*lane*/, WideInt element) {
        previous = memory.read(runner.thread, element, Touch::Atomic);
        std::uint64_t next = *at(step.operands[atomic.at.predicate ? 2 : 1], type, runner.thread);
        if (atomic.op == AtomicOp::CompareExchange) {
          if (previous != *at(step.operands.back(), type, runner.thread)) next = previous;
        } else if (atomic.op != AtomicOp::Exchange) {
          next = evaluate(combine, std::array<Lanes, 2>{Lanes{previous}, Lanes{next}})[0];
        }
        memory.write(runner.thread, element, next, Touch::Atomic);
      });
      if (atomic.previous) set(*atomic.previous, step.results[0], runner, runners, &previous);
    }
  }

  /// Those threads and lanes for which the condition is `wanted`.
  Runners where(Expr condition, Register first, bool wanted, const Runners& runners) {
    const int lanes = condition->type.lanes;
    Runners chosen = {{}, lanes > 1 ? lanes : runners.width};
    for (const Runner& runner : runners.list) {
      const std::uint64_t* value = at(first, condition, runner.thread);
      std::uint32_t mask = 0;
      for (int lane = 0; lane < lanes; ++lane) mask |= ((value[lane] != 0) == wanted ? 1U : 0U) << lane;
      mask = lanes == 1 ? mask * runner.lanes : mask & runner.lanes;
      if (mask != 0) chosen.list.push_back({runner.thread, mask});
    }
    return chosen;
  }

  void run(const If& branch, const Step& step, const Runners& runners) {
    const Runners taken = where(branch.condition, step.operands[0], true, runners);
    const Runners others = where(branch.condition, step.operands[0], false, runners);
    const int outer = std::exchange(lane_depth_, lane_depth_ + (branch.condition->type.lanes > 1 ? 1 : 0));
    run(step.blocks[0], taken);
    run(step.blocks[1], others);
    lane_depth_ = outer;
  }

  void run(const For& loop, const Step& step, const Runners& runners) {
    struct Range {
      WideInt next;
      WideInt end;
      WideInt stride;
    };
    const ScalarType type = loop.variable->type.scalar;
    std::vector<Range> ranges(threads_);
    for (const Runner& runner : runners.list) {
      const auto bound = [&](int place) { return integer_at(step.operands[place], loop.begin, runner.thread); };
      ranges[runner.thread] = {bound(0), bound(1), bound(2)};
    }
    for (Runners left = runners; !left.list.empty(); run(step.blocks[0], left)) {
      step_ = &step;
      std::erase_if(left.list,
                    [&](const Runner& runner) { return ranges[runner.thread].next >= ranges[runner.thread].end; });
      for (const Runner& runner : left.list) {
        Range& range = ranges[runner.thread];
        const std::uint64_t bits = integer_bits(type, range.next);
        set(*loop.variable, step.results[0], runner, left, &bits);
        range.next += range.stride;
        demand(range.stride > 0, "a loop's step must be above 0, not {}", range.stride);
        demand(range.next <= highest_value(type), "'{}' steps to {}, and so wraps", loop.variable->name, range.next);
      }
    }
  }

  void run(const While& loop, const Step& step, const Runners& runners) {
    Runners left = where(loop.condition, step.operands[0], true, runners);
    while (!left.list.empty()) {
      run(step.blocks[0], left);
      begin(step, left);
      left = where(loop.condition, step.operands[0], true, left);
    }
  }

  void demand_everyone(const Runners& runners) {
    thread_ = runners.list[0].thread;
    demand(std::ssize(runners.list) == threads_, "only {} of {} threads reach this", runners.list.size(), threads_);
  }

  void run(const Barrier& /*barrier*/, const Step& /*step*/, const Runners& runners) {
    demand_everyone(runners);
    for (const Buffer* buffer : kernel_.locals) memories_.at(buffer).barrier();
  }

  void run(const Shuffle& shuffle, const Step& step, const Runners& runners) {
    demand_everyone(runners);
    for (const Runner& runner : runners.list) {
      thread_ = runner.thread;
      const WideInt source = integer_at(step.operands[1], shuffle.source, runner.thread);
      demand(source >= 0 && source < shuffle.width, "a team of {} has no member {}", shuffle.width, source);
      const int member = runner.thread / shuffle.width * shuffle.width + static_cast<int>(source);
      set(*shuffle.variable, step.results[0], runner, runners, at(step.operands[0], shuffle.value, member));
    }
  }

  void run(const Check& check, const Step& step, const Runners& runners) {
    const Runners failing = where(check.condition, step.operands[0], false, runners);
    if (failing.list.empty()) return;
    const auto number = static_cast<std::uint32_t>(check.fault) + 1;
    faults_.greatest = std::max(faults_.greatest, number);
    if (!check.value || faults_.first_with_value != 0) return;
    const Runner& first = failing.list.front();
    const int lane = check.value->type.lanes == 1 ? 0 : std::countr_zero(first.lanes);
    const std::uint64_t bits = at(step.operands[1], check.value, first.thread)[lane];
    faults_.first_with_value = number;
    faults_.value = static_cast<std::int64_t>(integer_value(check.value->type.scalar, bits));
  }

  void run(const MatrixStmt& stmt, const Step& /*step*/, const Runners& runners) {
    matrix_threads_.clear();
    for (const Runner& runner : runners.list) matrix_threads_.push_back(runner.thread);
    interpret_matrix(stmt, kernel_, *this);
  }

  std::span<const int> active() const override { return matrix_threads_; }

  Lanes operand(int thread, int place) const override {
    const int count = step_->stmt->as<MatrixStmt>()->operands[place]->type.lanes;
    Lanes lanes = {};
    std::copy_n(&registers_[step_->operands[place] * threads_ + thread * count], count, lanes.data());
    return lanes;
  }

  void set_result(int thread, int place, const Lanes& value) override {
    set(*step_->stmt->as<MatrixStmt>()->results[place], step_->results[place], {thread}, everyone_, value.data());
  }

  std::uint64_t read(int thread, const Buffer* buffer, std::int64_t index) override {
    thread_ = thread;
    return memories_.at(buffer).read(thread, index);
  }

  void write(int thread, const Buffer* buffer, std::int64_t index, std::uint64_t bits) override {
    thread_ = thread;
    memories_.at(buffer).write(thread, index, bits);
  }

  std::vector<std::uint64_t>& cells(int thread, int matrix) override {
    return matrix_cells_[matrix * threads_ + thread];
  }

  const Module& module_;
  const Kernel& kernel_;
  FaultRecord& faults_;
  const Steps steps_;
  const int threads_;
  std::vector<std::uint64_t> registers_;
  std::unordered_map<const Buffer*, Memory> memories_;
  Runners everyone_;
  std::array<Lanes, 16> inputs_ = {};
  std::vector<int> matrix_threads_;
  std::vector<std::vector<std::uint64_t>> matrix_cells_;

  int lane_depth_ = 0;  ///< How many per-lane `if`s are around the present statement.
  std::unordered_map<const Variable*, int> bound_under_;

  // Where it is, for messages.
  std::array<std::int64_t, 3> group_ = {};
  const Step* step_ = nullptr;
  int thread_ = 0;
};

}  // namespace

void run_launch(const Module& module, const Kernel& kernel, const LaunchValues& values, FaultRecord& faults) {
  Machine machine(module, kernel, values, faults);
  for (std::int64_t z = 0; z < values.groups[2]; ++z) {
    for (std::int64_t y = 0; y < values.groups[1]; ++y) {
      for (std::int64_t x = 0; x < values.groups[0]; ++x) machine.run_workgroup({x, y, z});
    }
  }
}

}  // namespace lanecast::ir::interpreter
