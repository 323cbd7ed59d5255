// Kernels and their statements.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "codegen_opencl/opencl.h"
#include "codegen_opencl/printer.h"
#include "codegen_opencl/streaming.h"
#include "ir/build.h"
#include "ir/needs.h"
#include "ir/outline.h"
#include "support/fail.h"

namespace lanecast::codegen_opencl {
namespace {

class StatementPrinter {
 public:
  explicit StatementPrinter(Printer& printer) : printer_(printer) {}

  void print_indented(const ir::Block& block) {
    printer_.indented([&] {
      for (const ir::Stmt& stmt : block) std::visit([this](const auto& kind) { this->print(kind); }, stmt.kind);
    });
  }

 private:
  std::string code(ir::Expr expr) { return spell(printer_, expr).code; }

  void print(const ir::Let& let) { printer_.declare(let.variable, code(let.value)); }

  void print(const ir::Assign& assign) {
    const std::string value = code(assign.value);
    printer_.line(fmt::format("{} = {};", printer_.name(assign.variable), value));
  }

  void print(const ir::Load& load) {
    const ir::Type type = load.variable->type;
    printer_.declare(load.variable, spell_load(printer_, load.from, type.lanes, type).code);
  }

  void print(const ir::Store& store) { print_store(printer_, store); }
  void print(const ir::Atomic& atomic) { print_atomic(printer_, atomic); }

  void print(const ir::If& first) {
    const ir::If* branch = &first;
    printer_.line(fmt::format("if ({}) {{", code(branch->condition)));
    print_indented(branch->then);
    while (branch->otherwise.size() == 1 && branch->otherwise.front().as<ir::If>()) {
      branch = branch->otherwise.front().as<ir::If>();
      printer_.line(fmt::format("}} else if ({}) {{", code(branch->condition)));
      print_indented(branch->then);
    }
    if (!branch->otherwise.empty()) {
      printer_.line("} else {");
      print_indented(branch->otherwise);
    }
    printer_.line("}");
  }

  void print(const ir::For& loop) {
    const std::string& name = printer_.name(loop.variable);
    const std::string begin = code(loop.begin);
    const Text more = infix({name}, "<", Precedence::Comparison, spell(printer_, loop.end));
    const std::string next = constant_value(loop.step) == 1 ? "++" + name : name + " += " + code(loop.step);
    if (loop.unroll > 0) printer_.line(fmt::format("#pragma unroll {}", loop.unroll));
    printer_.line(
        fmt::format("for ({} {} = {}; {}; {}) {{", type_name(loop.variable->type), name, begin, more.code, next));
    print_indented(loop.body);
    printer_.line("}");
  }

  void print(const ir::While& loop) {
    printer_.line(fmt::format("while ({}) {{", code(loop.condition)));
    print_indented(loop.body);
    printer_.line("}");
  }

  void print(const ir::Barrier& barrier) {
    printer_.line(barrier.global ? "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);"
                                 : "barrier(CLK_LOCAL_MEM_FENCE);");
  }

  void print(const ir::Shuffle& shuffle) {
    const std::string function = shuffle_function(printer_, shuffle.value->type.scalar);
    const std::string value = code(shuffle.value);
    printer_.declare(shuffle.variable,
                     fmt::format("{}({}, {}, {})", function, value, code(shuffle.source), shuffle.width));
  }

  void print(const ir::Check& /*check*/) { bug("a check reached the OpenCL C emitter"); }
  void print(const ir::MatrixStmt& matrix) { print_matrix(printer_, matrix); }

  Printer& printer_;
};

bool has_global_barrier(const ir::Kernel& kernel) {
  bool found = false;
  for_each_stmt(kernel.body, [&](const ir::Stmt& stmt) {
    if (const auto* barrier = stmt.as<ir::Barrier>()) found = found || barrier->global;
  });
  return found;
}

/// The parameters that hold the kernel's constants, and the lines that give the constants their values.
struct ConstantArguments {
  std::vector<std::string> parameters;
  std::vector<std::pair<const ir::Variable*, Text>> values;
};

ConstantArguments pass_constants(Printer& printer) {
  const ArgumentLayout& layout = printer.code().arguments;
  const std::vector<const ir::Variable*>& constants = printer.kernel().constants;
  const std::string block = layout.spilled ? printer.fresh_name("arguments") : "";
  ConstantArguments arguments;
  if (layout.spilled) arguments.parameters.push_back(fmt::format("global const uint* restrict {}", block));
  for (std::size_t place = 0; place < constants.size(); ++place) {
    const ir::Variable* constant = constants[place];
    const ir::Type type = constant->type;
    const std::string& name = printer.name(constant);
    if (!layout.spilled) {
      arguments.parameters.push_back(fmt::format("{} {}", type_name(type), name));
      continue;
    }
    const ir::Type words{ScalarType::U32, static_cast<int>(layout.constant_bytes[place] / 4)};
    const std::uint32_t first = layout.constant_offsets[place] / 4;
    const std::string bits =
        words.lanes == 1 ? fmt::format("{}[{}]", block, first) : fmt::format("vload2(0, {} + {})", block, first);
    arguments.values.emplace_back(constant, reinterpret(words, type, {bits}));
  }
  return arguments;
}

std::vector<std::string> buffer_parameters(Printer& printer) {
  // `restrict` would let the compiler carry a value across a barrier, though another thread may have written it.
  const bool threads_share_writes = has_global_barrier(printer.kernel());
  std::vector<std::string> parameters;
  for (const ir::Buffer* buffer : printer.kernel().buffers) {
    parameters.push_back(fmt::format(
        "global {}{}* {}{}", buffer->writable ? "" : "const ", type_name({buffer->element}),
        buffer->may_alias || (buffer->writable && threads_share_writes) ? "" : "restrict ", printer.name(buffer)));
  }
  return parameters;
}

void print_signature(Printer& printer, const std::vector<std::string>& parameters) {
  const auto& workgroup = printer.kernel().workgroup;
  printer.line(
      fmt::format("__attribute__((reqd_work_group_size({}, {}, {})))", workgroup[0], workgroup[1], workgroup[2]));
  std::string head = fmt::format("kernel void {}(", printer.code().entry);
  const std::string separator = ",\n" + std::string(head.size(), ' ');
  for (const std::string& parameter : parameters)
    head += (&parameter == &parameters.front() ? "" : separator) + parameter;
  printer.line(head + ") {");
}

/// Under some compilers `NAN`, `INFINITY` and `as_float` are not constant expressions.
std::string table_entry(ScalarType type, std::uint64_t bits) {
  const double value = is_float(type) ? float_value(type, bits) : 0;
  if (std::isnan(value)) return "0.0f / 0.0f";
  if (std::isinf(value)) return value < 0 ? "-1.0f / 0.0f" : "1.0f / 0.0f";
  return literal({type}, bits).code;
}

void print_table_entries(Printer& printer, const ir::Buffer& table) {
  constexpr std::size_t kEntriesOnALine = 8;
  std::string entries;
  for (std::size_t place = 0; place < table.table.size(); ++place) {
    entries += (entries.empty() ? "" : " ") + table_entry(table.element, table.table[place]) + ",";
    if ((place + 1) % kEntriesOnALine == 0 || place + 1 == table.table.size()) printer.line(std::exchange(entries, {}));
  }
}

void declare_local(Printer& printer, const ir::Buffer* buffer) {
  const std::string array =
      fmt::format("{} {} {}[{}] __attribute__((aligned({})))", space_name(buffer->space), type_name({buffer->element}),
                  printer.name(buffer), buffer->elements,
                  buffer->space == ir::Space::Shared ? shared_alignment(printer.kernel()) : kBufferAlignment);
  if (buffer->space != ir::Space::Constant) return printer.line(array + ";");
  printer.line(array + " = {");
  printer.indented([&] { print_table_entries(printer, *buffer); });
  printer.line("};");
}

/// The text may be a user's, so nothing in it may end its comment, or carry that on to the next line.
void print_description(Printer& printer, std::string_view text) {
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of("\r\n"), text.size());
    std::string line(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
    std::ranges::replace_if(
        line, [](char c) { return static_cast<unsigned char>(c) < ' '; }, ' ');
    // A slash may end the trigraph for a backslash.
    line.erase(line.find_last_not_of(" \\/") + 1);
    if (!line.empty()) printer.line("// " + line);
  }
}

void print_kernel(Printer& printer) {
  const ir::Kernel& kernel = printer.kernel();
  print_description(printer, kernel.description);
  printer.fresh_name(printer.code().entry);
  if (ir::uses_f64(kernel)) printer.enable_extension("cl_khr_fp64");
  std::vector<std::string> parameters = buffer_parameters(printer);
  const ConstantArguments constants = pass_constants(printer);
  parameters.insert(parameters.end(), constants.parameters.begin(), constants.parameters.end());
  print_signature(printer, parameters);
  printer.indented([&] {
    for (const ir::Buffer* buffer : kernel.locals) declare_local(printer, buffer);
    for (const auto& constant : constants.values) printer.declare(constant.first, constant.second.code);
    declare_matrices(printer);
  });
  StatementPrinter(printer).print_indented(kernel.body);
  printer.line("}");
}

}  // namespace

std::string routine_function(Printer& printer, const ir::Routine& routine) {
  const std::string type = type_name(routine.type);
  const std::string name = fmt::format("lc_{}_{}", name_of(routine.op), type);
  return printer.define(name, [&] {
    const std::string text = printer.apart([&] {
      std::string parameters;
      for (const ir::Variable* parameter : routine.parameters) {
        parameters += fmt::format("{}{} {}", parameters.empty() ? "" : ", ", type, printer.name(parameter));
      }
      printer.line(fmt::format("static inline __attribute__((always_inline)) {} {}({}) {{", type, name, parameters));
      const ir::Block& body = routine.kernel.body;
      StatementPrinter(printer).print_indented({body.begin(), body.end() - 1});
      printer.line(fmt::format("  return {};", spell(printer, body.back().as<ir::Store>()->value).code));
    });
    return text + "}";
  });
}

Executable emit(const ir::Module& module, const Target& target) {
  Executable executable = ir::outline_executable(module, target);
  const std::vector<const ir::Store*> streamed = streaming_stores(module, target);
  for (std::size_t place = 0; place < module.kernels.size(); ++place) {
    Printer printer(module, module.kernels[place], target, streamed[place], executable.kernels[place]);
    print_kernel(printer);
    executable.kernels[place].code = printer.program(/*may_be_joined=*/module.kernels.size() > 1);
  }
  return executable;
}

}  // namespace lanecast::codegen_opencl
