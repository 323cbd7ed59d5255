#include <bit>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "ir/complaint.h"
#include "ir/matrix_hooks.h"
#include "ir/text/syntax.h"
#include "ir/verify.h"
#include "ir/verify/parts.h"
#include "support/fault_record.h"

namespace lanecast::ir {
namespace {

constexpr WideInt kMaxThreads = 4096;
constexpr std::int64_t kMaxLocalElements = std::int64_t{1} << 20;

class KernelVerifier {
 public:
  KernelVerifier(const Module& module, const Kernel& kernel) : module_(module), kernel_(kernel) {}

  void run() {
    placed(module_, kernel_.location, kernel_.name, [&] { declarations(); });
    block(kernel_.body);
  }

 private:
  struct Binding {
    bool in_scope = true;
    int place = 0;       ///< In order of binding.
    int lane_depth = 0;  ///< How many per-lane `if`s are around it.
  };

  void declarations() {
    const auto [x, y, z] = kernel_.workgroup;
    demand(x >= 1 && y >= 1 && z >= 1 && WideInt{x} * y * z <= kMaxThreads,
           "a workgroup has 1 to {} threads, not {} by {} by {}", kMaxThreads, x, y, z);
    for (const Buffer* buffer : kernel_.buffers) {
      demand(buffer->space == Space::Global, "the parameter '{}' must be a global buffer", buffer->name);
      demand(buffers_.insert(buffer).second, "'{}' is declared twice", buffer->name);
    }
    for (const Buffer* buffer : kernel_.locals) local(*buffer);
    for (const Variable* constant : kernel_.constants) {
      demand(!constant->is_mutable, "the parameter '{}' cannot be mutable", constant->name);
      bind(constant);
    }
  }

  void local(const Buffer& buffer) {
    demand(buffer.space != Space::Global, "the global buffer '{}' must be a parameter", buffer.name);
    demand(buffers_.insert(&buffer).second, "'{}' is declared twice", buffer.name);
    demand(buffer.elements >= 1 && buffer.elements <= kMaxLocalElements, "'{}' must have 1 to {} elements, not {}",
           buffer.name, kMaxLocalElements, buffer.elements);
    const bool is_table = buffer.space == Space::Constant;
    demand(buffer.writable != is_table, "'{}': shared and private buffers are writable, and tables are not",
           buffer.name);
    demand(std::ssize(buffer.table) == (is_table ? buffer.elements : 0), "'{}' has {} elements, but {} values",
           buffer.name, buffer.elements, buffer.table.size());
  }

  void bind(const Variable* variable) {
    const Binding binding = {true, static_cast<int>(bindings_.size()), lane_depth_};
    demand(bindings_.emplace(variable, binding).second, "'{}' is bound twice", variable->name);
    scope_.push_back(variable);
  }

  void leave_scope(std::size_t outer) {
    for (; scope_.size() > outer; scope_.pop_back()) bindings_.at(scope_.back()).in_scope = false;
  }

  const Binding& binding_of(const Variable* variable) const {
    const auto found = bindings_.find(variable);
    demand(found != bindings_.end() && found->second.in_scope, "'{}' is used outside its scope", variable->name);
    return found->second;
  }

  void declared(const Buffer* buffer) const {
    demand(buffers_.contains(buffer), "the buffer '{}' is not one of this kernel's", buffer->name);
  }

  /// Scopes nest, so a node is in scope wherever the last bound of its variables is.
  void expression(Expr root) {
    const auto is_new = [&](Expr node) { return !newest_variable_.contains(node); };
    walk_nodes(root, is_new, [&](Expr node) {
      leaf(node);
      const Variable* newest = node->variable;
      for (Expr operand : node->operands) {
        const Variable* other = newest_variable_.at(operand);
        if (!other) continue;
        const int place = binding_of(other).place;
        if (!newest || place > binding_of(newest).place) newest = other;
      }
      newest_variable_.emplace(node, newest);
    });
    if (const Variable* newest = newest_variable_.at(root)) binding_of(newest);
  }

  void leaf(Expr node) const {
    demand(node->pool == module_.pool.get(), "an expression belongs to another module");
    if (node->buffer) declared(node->buffer);
    if (node->op != Op::LocalId || node->count == 0) return;
    demand(node->count >= kernel_.workgroup[node->bits], "local_id.{} is promised to be below {}, in a workgroup of {}",
           text::kAxisNames[node->bits], node->count, kernel_.workgroup[node->bits]);
  }

  void block(const Block& statements) {
    const std::size_t outer = scope_.size();
    for (const Stmt& stmt : statements) statement(stmt);
    leave_scope(outer);
  }

  void statement(const Stmt& stmt) {
    const std::size_t outer = scope_.size();
    placed(module_, stmt.location, kernel_.name, [&] {
      for (Expr expr : expressions_of(stmt)) expression(expr);
      std::visit([this](const auto& kind) { this->check(kind); }, stmt.kind);
      for (const Variable* variable : variables_of(stmt)) {
        demand(!variable->is_mutable || stmt.as<Let>(), "only 'var' can bind the mutable '{}'", variable->name);
        bind(variable);
      }
    });
    const If* branch = stmt.as<If>();
    const bool per_lane = branch && branch->condition->type.lanes > 1;
    const int outer_lanes = std::exchange(lanes_, per_lane ? branch->condition->type.lanes : lanes_);
    lane_depth_ += per_lane ? 1 : 0;
    for (const Block* inner : blocks_of(stmt)) block(*inner);
    lane_depth_ -= per_lane ? 1 : 0;
    lanes_ = outer_lanes;
    if (stmt.as<For>()) leave_scope(outer);
  }

  static Type type_of(Expr expr) {
    demand(static_cast<bool>(expr), "a statement lacks an expression");
    return expr->type;
  }

  static void takes(const Variable* variable, Type type) {
    demand(variable->type == type, "'{}' is {}, but this value is {}", variable->name, variable->type, type);
  }

  void as_many_lanes(std::string_view what, Type type) const {
    demand(lane_depth_ == 0 || type.lanes == lanes_, "under an 'if' on {0} lanes, {1} needs {0} lanes, not {2}", lanes_,
           what, type);
  }

  void not_per_lane(std::string_view what) const {
    demand(lane_depth_ == 0, "{} cannot stand under an 'if' on a vector", what);
  }

  void access(const Access& access, Type value) const {
    const Buffer& buffer = *access.buffer;
    declared(&buffer);
    demand(buffer.writable, "'{}' is read-only", buffer.name);
    demand(value.scalar == buffer.element, "'{}' holds {}, but this value is {}", buffer.name, name_of(buffer.element),
           value);
    const Type index = type_of(access.index);
    demand(is_integer(index.scalar), "an index is an integer, not {}", index);
    const Type predicate = access.predicate ? access.predicate->type : Type{ScalarType::Bool};
    demand(predicate.scalar == ScalarType::Bool, "a predicate is bool, not {}", predicate);
    for (const Type part : {index, predicate}) {
      demand(part.lanes == 1 || part.lanes == value.lanes,
             "the index and the predicate must be scalars or have the lanes of {}, not be {}", value, part);
    }
  }

  void check(const Let& let) const { takes(let.variable, type_of(let.value)); }

  void check(const Assign& assign) const {
    const Binding& binding = binding_of(assign.variable);
    demand(assign.variable->is_mutable, "'{}' cannot change; bind it with 'var'", assign.variable->name);
    takes(assign.variable, type_of(assign.value));
    if (binding.lane_depth < lane_depth_) as_many_lanes("a variable from outside", assign.variable->type);
  }

  void check(const Load& load) const { access(load.from, load.variable->type); }

  void check(const Store& store) const {
    access(store.to, type_of(store.value));
    as_many_lanes("a store", store.value->type);
  }

  void check(const Atomic& atomic) const {
    const Type type = type_of(atomic.value);
    access(atomic.at, type);
    not_per_lane("an atomic");
    demand(type.lanes == 1 && bit_width(type.scalar) >= 32, "an atomic takes one 32- or 64-bit value, not {}", type);
    demand(atomic.at.buffer->space != Space::Private, "an atomic needs a global or shared buffer");
    demand(!is_float(type.scalar) || atomic.op == AtomicOp::Add || atomic.op == AtomicOp::Exchange,
           "the only atomics on floats are atomic_add and atomic_exchange");
    demand(atomic.op == AtomicOp::CompareExchange ? type_of(atomic.expected) == type : !atomic.expected,
           "atomic_compare_exchange, and no other atomic, expects a value of the buffer's type");
    if (atomic.previous) takes(atomic.previous, type);
  }

  static void condition(Type type) {
    demand(!is_float(type.scalar), "a condition is bool or an integer, not {}; compare it with 0", type);
  }

  void check(const If& branch) const {
    condition(type_of(branch.condition));
    if (branch.condition->type.lanes > 1) as_many_lanes("a vector condition", branch.condition->type);
  }

  static void check(const For& loop) {
    const Type type = loop.variable->type;
    demand(is_integer(type.scalar) && type.lanes == 1, "a loop counts in a scalar integer, not {}", type);
    for (Expr bound : {loop.begin, loop.end, loop.step}) takes(loop.variable, type_of(bound));
    demand(loop.step->facts.high > 0, "a loop's step must be above 0");
    demand(loop.unroll >= 0, "a loop cannot be unrolled {} times", loop.unroll);
  }

  static void check(const While& loop) {
    condition(type_of(loop.condition));
    demand(loop.condition->type.lanes == 1, "'while' takes a scalar condition, not {}", loop.condition->type);
  }

  void check(const Barrier& /*barrier*/) const { not_per_lane("a barrier"); }

  void check(const Shuffle& shuffle) const {
    not_per_lane("a shuffle");
    takes(shuffle.variable, type_of(shuffle.value));
    const Type source = type_of(shuffle.source);
    demand(source == Type{ScalarType::I32}, "a shuffle's source is an i32, not {}", source);
    const auto [x, y, z] = kernel_.workgroup;
    demand(y == 1 && z == 1, "a shuffle needs a one-dimensional workgroup");
    demand(shuffle.width > 0 && std::has_single_bit(static_cast<unsigned>(shuffle.width)) && x % shuffle.width == 0,
           "a shuffle's width is a power of two that divides the workgroup's {} threads, not {}", x, shuffle.width);
  }

  void check(const Check& check) const {
    const Type type = type_of(check.condition);
    demand(type.scalar == ScalarType::Bool, "a check takes a bool, not {}", type);
    demand(check.fault >= 0 && check.fault < std::ssize(module_.plan.faults), "the plan has no fault {}", check.fault);
    as_many_lanes("a check", type);
    if (!check.value) return;
    const Type value = type_of(check.value);
    demand(is_integer(value.scalar) && (value.lanes == 1 || value.lanes == type.lanes),
           "a check's value is an integer, scalar or with the condition's lanes, not {}", value);
    demand(has_place_for_value(module_.plan.faults[check.fault]),
           "the message of a check with a value needs {{}} in its place");
  }

  void check(const MatrixStmt& stmt) const {
    not_per_lane("a matrix statement");
    for (const Buffer* buffer : stmt.buffers) declared(buffer);
    verify_matrix(stmt, kernel_);
  }

  const Module& module_;
  const Kernel& kernel_;
  std::unordered_set<const Buffer*> buffers_;
  std::unordered_map<const Variable*, Binding> bindings_;
  std::vector<const Variable*> scope_;
  std::unordered_map<Expr, const Variable*> newest_variable_;
  int lanes_ = 1;  ///< Of the per-lane `if` around the present statement.
  int lane_depth_ = 0;
};

}  // namespace

void verify_kernel(const Module& module, const Kernel& kernel) { KernelVerifier(module, kernel).run(); }

void verify(const Module& module) {
  for (const Kernel& kernel : module.kernels) {
    verify_kernel(module, kernel);
    verify_uniformity(module, kernel);
  }
  verify_plan(module);
}

}  // namespace lanecast::ir
