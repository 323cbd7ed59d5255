#include "ir/text/print_kernel.h"

#include <utility>

#include "ir/build.h"
#include "ir/complaint.h"
#include "ir/facts.h"
#include "ir/matrix_hooks.h"
#include "ir/text/literals.h"
#include "ir/text/names.h"
#include "ir/text/print_expr.h"

namespace lanecast::ir::text {
namespace {

/// The bound that the first `GroupId` on each axis has.
GroupCounts group_counts(const Kernel& kernel, GroupCounts counts) {
  std::array<bool, 3> seen = {};
  for_each_node(kernel.body, [&](Expr node) {
    if (node->op == Op::GroupId && !std::exchange(seen[node->bits], true)) counts[node->bits] = node->count;
  });
  return counts;
}

template <typename Number>
std::vector<std::string> texts_of(const std::array<Number, 3>& numbers) {
  return {std::to_string(numbers[0]), std::to_string(numbers[1]), std::to_string(numbers[2])};
}

/// What the variable promises, if that is not what the reader would assume.
std::string promise_of(const Variable& variable, const Facts& assumed) {
  const ScalarType scalar = variable.type.scalar;
  return is_float(scalar) || variable.facts == tighten(assumed, scalar) ? "" : fmt::format(" {}", variable.facts);
}

class KernelPrinter {
 public:
  KernelPrinter(const Kernel& kernel, const Plan& plan, const GroupCounts& groups, bool keeps_names)
      : kernel_(kernel), plan_(plan), keeps_names_(keeps_names), exprs_(kernel.body, kernel.workgroup, groups) {}

  std::string parameters() {
    std::vector<std::string> items;
    for (const Buffer* buffer : kernel_.buffers) {
      items.push_back(fmt::format("{}: {}{}{}*", define(buffer), buffer->may_alias ? "may_alias " : "",
                                  buffer->writable ? "mut " : "", name_of(buffer->element)));
    }
    for (const Variable* constant : kernel_.constants) items.push_back(typed_binding(constant));
    return comma_list(items);
  }

  std::string body() {
    out_ = "{\n";
    ++depth_;
    for (const Buffer* buffer : kernel_.locals) declare(buffer);
    for (const Matrix& matrix : kernel_.matrices) declare(matrix);
    --depth_;
    block(kernel_.body);
    return std::move(out_) + "}\n";
  }

 private:
  template <typename Named>
  const std::string& define(const Named* named) {
    return exprs_.names[named] = names_.claim(keeps_names_ ? named->name : "");
  }

  std::string typed_binding(const Variable* variable) {
    const std::string promise = promise_of(*variable, Facts::of(variable->type.scalar));
    return fmt::format("{}: {}{}", define(variable), to_string(variable->type), promise);
  }

  std::string binding(const Variable* variable, std::optional<Facts> assumed = {}) {
    const std::string promise = promise_of(*variable, assumed.value_or(Facts::of(variable->type.scalar)));
    if (promise.empty()) return define(variable);
    return fmt::format("{}: {}{}", define(variable), to_string(variable->type), promise);
  }

  void declare(const Buffer* buffer) {
    std::string text = fmt::format("{} {}: {}[{}]", kSpaceNames[static_cast<int>(buffer->space)], define(buffer),
                                   name_of(buffer->element), buffer->elements);
    std::vector<std::string> values;
    for (const std::uint64_t bits : buffer->table) values.push_back(print_bits(buffer->element, bits));
    line(buffer->space == Space::Constant ? fmt::format("{} = [{}]", text, comma_list(values)) : text);
  }

  void declare(const Matrix& matrix) {
    const std::string_view form = kMatrixFormNames[static_cast<int>(matrix.form)];
    line(fmt::format("matrix {}: {} {}[{}, {}] team({}){}{}", define(&matrix),
                     kMatrixUseNames[static_cast<int>(matrix.use)], name_of(matrix.element), matrix.rows,
                     matrix.columns, matrix.team, form.empty() ? "" : " ", form));
  }

  void line(const std::string& text) {
    for (const std::string& definition : std::exchange(exprs_.definitions, {})) line(definition);
    out_.append(2 * depth_, ' ').append(text) += '\n';
  }

  void block(const Block& statements) {
    const std::size_t outer_names = names_.count();
    ++depth_;
    for (const Stmt& stmt : statements) std::visit([this](const auto& kind) { this->print(kind); }, stmt.kind);
    --depth_;
    names_.release_from(outer_names);
  }

  void print(const Let& let) {
    const std::string value = exprs_.text(let.value);
    if (let.variable->is_mutable) return line(fmt::format("var {} = {}", binding(let.variable), value));
    line(fmt::format("let {} = {}", binding(let.variable, let.value->facts), value));
  }

  void print(const Assign& assign) {
    line(fmt::format("{} = {}", exprs_.name(assign.variable), exprs_.text(assign.value, assign.variable->type)));
  }

  void print(const Load& load) {
    const std::string from = exprs_.access(load.from, load.variable->type.lanes);
    line(fmt::format("let {} = {}", binding(load.variable), from));
  }

  void print(const Store& store) {
    const int lanes = store.value->type.lanes;
    const std::string to = exprs_.access(store.to, lanes);
    line(fmt::format("{} = {}", to, exprs_.text(store.value, {store.to.buffer->element, lanes})));
  }

  void print(const Atomic& atomic) {
    const Type type = {atomic.at.buffer->element};
    std::vector<std::string> arguments = {exprs_.access(atomic.at, 1)};
    if (atomic.expected) arguments.push_back(exprs_.text(atomic.expected, type));
    arguments.push_back(exprs_.text(atomic.value, type));
    const std::string call = fmt::format("{}({})", kAtomicNames[static_cast<int>(atomic.op)], comma_list(arguments));
    line(atomic.previous ? fmt::format("let {} = {}", binding(atomic.previous), call) : call);
  }

  void print(const If& branch) {
    line(fmt::format("if {} {{", exprs_.text(branch.condition)));
    block(branch.then);
    if (!branch.otherwise.empty()) {
      line("} else {");
      block(branch.otherwise);
    }
    line("}");
  }

  void print(const For& loop) {
    std::vector<Expr> bounds = {loop.begin, loop.end};
    if (constant_value(loop.step) != 1) bounds.push_back(loop.step);
    const std::vector<std::string> texts = exprs_.peers(bounds);
    const std::size_t outer_names = names_.count();
    const std::string counter = binding(loop.variable, loop_facts(loop.begin, loop.end, loop.step));
    std::string head = fmt::format("for {} in {}..{}", counter, texts[0], texts[1]);
    if (texts.size() > 2) head += " step " + texts[2];
    if (loop.unroll != 0) head += fmt::format(" unroll {}", loop.unroll);
    line(head + " {");
    block(loop.body);
    line("}");
    names_.release_from(outer_names);
  }

  void print(const While& loop) {
    line(fmt::format("while {} {{", exprs_.text(loop.condition)));
    block(loop.body);
    line("}");
  }

  void print(const Barrier& barrier) { line(barrier.global ? "barrier(global)" : "barrier()"); }

  void print(const Shuffle& shuffle) {
    const std::string value = exprs_.text(shuffle.value);
    const std::string source = exprs_.text(shuffle.source);
    line(fmt::format("let {} = shuffle({}, {}, {})", binding(shuffle.variable), value, source, shuffle.width));
  }

  void print(const Check& check) {
    // Tests print kernels that have no plan yet.
    const bool is_known = check.fault >= 0 && check.fault < std::ssize(plan_.faults);
    const std::string message = is_known ? plan_.faults[check.fault] : fmt::format("fault {}", check.fault);
    const std::string condition = exprs_.text(check.condition);
    line(fmt::format("check({}, {}{})", condition, quote(message), check.value ? ", " + exprs_.text(check.value) : ""));
  }

  void print(const MatrixStmt& stmt) {
    std::vector<std::string> arguments;
    for (const int matrix : stmt.matrices) arguments.push_back(exprs_.name(&kernel_.matrices.at(matrix)));
    for (const Buffer* buffer : stmt.buffers) arguments.push_back(exprs_.name(buffer));
    for (Expr operand : stmt.operands) arguments.push_back(exprs_.text(operand));
    std::string text = fmt::format("{}{}({})", kMatrixPrefix, name_of(stmt.op), comma_list(arguments));
    if (stmt.column_major) text += " column_major";
    std::vector<std::string> results;
    for (const Variable* result : stmt.results) results.push_back(typed_binding(result));
    line(results.empty() ? text : fmt::format("{} -> ({})", text, comma_list(results)));
  }

  const Kernel& kernel_;
  const Plan& plan_;
  bool keeps_names_;
  ExprPrinter exprs_;
  Names names_;
  std::string out_;
  std::size_t depth_ = 0;
};

}  // namespace

std::string print_axes(std::string_view name, std::vector<std::string> axes, std::string_view usual) {
  while (axes.size() > 1 && axes.back() == usual) axes.pop_back();
  return fmt::format(" {}({})", name, comma_list(axes));
}

KernelText print_kernel(const Kernel& kernel, const Plan& plan, const GroupCounts& implied) {
  const GroupCounts groups = group_counts(kernel, implied);
  KernelPrinter printer(kernel, plan, groups, /*keeps_names=*/true);
  KernelText text;
  text.parameters = printer.parameters();
  if (kernel.workgroup != std::array{1, 1, 1})
    text.attributes = print_axes("workgroup", texts_of(kernel.workgroup), "1");
  if (groups != implied) text.attributes += print_axes("max_groups", texts_of(groups), "0");
  text.body = printer.body();
  return text;
}

std::string print_without_names(const Kernel& kernel, const Plan& plan) {
  KernelPrinter printer(kernel, plan, {}, /*keeps_names=*/false);
  const std::string head = printer.parameters() + print_axes("workgroup", texts_of(kernel.workgroup), "1");
  return head + printer.body();
}

}  // namespace lanecast::ir::text
