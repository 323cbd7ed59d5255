// Matrix statements as inline PTX. A matrix is an array of registers, and a view is a descriptor.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "codegen_opencl/printer.h"
#include "ir/matrix_hooks.h"
#include "ir/matrix_layout.h"
#include "ir/needs.h"

namespace lanecast::codegen_opencl {
namespace {

using ir::Matrix;
using ir::MatrixForm;
using ir::MatrixOp;
using ir::MatrixUse;

/// Hides an instruction from the first build, which is for sm_90. The runtime takes it out when it retargets.
constexpr std::string_view kRetargeted = "//sm_90a ";

bool is_view(const Matrix& matrix) { return matrix.form != MatrixForm::Held; }
bool is_packed(const Matrix& matrix) { return byte_width(matrix.element) < 4; }
int registers_of(const Matrix& matrix) {
  return ir::cells_per_thread(matrix) * std::min(byte_width(matrix.element), 4) / 4;
}

char constraint_of(const Matrix& matrix) {
  if (matrix.element == ScalarType::F64) return 'd';
  return matrix.element == ScalarType::F32 ? 'f' : 'r';
}

std::string register_type(const Matrix& matrix) { return is_packed(matrix) ? "uint" : type_name({matrix.element}); }

std::string_view ptx_type(ScalarType type) {
  if (is_float(type)) return name_of(type);
  return type == ScalarType::I8 ? "s8" : "s32";
}

bool is_transposed(const Matrix& matrix, bool column_major) { return column_major == (matrix.use == MatrixUse::Left); }

/// One `asm` statement. Outputs must be added before inputs.
class Assembly {
 public:
  /// Each gives what stands for the operand in the instruction.
  std::string add(std::string_view constraint, std::string_view value) {
    std::string& list = constraint.size() > 1 ? outputs_ : inputs_;
    const char* separator = count_ % kOperandsOnALine == 0 ? ",\n      " : ", ";
    list += fmt::format("{}\"{}\"({})", list.empty() ? " " : separator, constraint, value);
    return fmt::format("%{}", count_++);
  }

  /// `mode` is "=", "+" or nothing.
  std::string add_registers(std::string_view mode, const Matrix& matrix, std::string_view array, int first, int count) {
    const std::string constraint = fmt::format("{}{}", mode, constraint_of(matrix));
    std::string list;
    for (int place = first; place < first + count; ++place) {
      list += (list.empty() ? "{" : ", ") + add(constraint, fmt::format("{}[{}]", array, place));
    }
    return list + "}";
  }

  std::string statement(std::string_view instruction, bool touches_memory) const {
    return fmt::format("  __asm__ volatile(\"{}\"\n    :{}\n    :{}{});\n", instruction, outputs_, inputs_,
                       touches_memory ? " : \"memory\"" : "");
  }

 private:
  static constexpr int kOperandsOnALine = 8;

  std::string outputs_;
  std::string inputs_;
  int count_ = 0;
};

class MatrixPrinter {
 public:
  MatrixPrinter(Printer& printer, const ir::MatrixStmt& stmt) : printer_(printer), stmt_(stmt) {}

  void print() {
    switch (stmt_.op) {
      case MatrixOp::Fill: return fill();
      case MatrixOp::Load: return is_packed(matrix(0)) ? load() : move_cells();
      case MatrixOp::Store: return move_cells();
      case MatrixOp::Multiply:
      case MatrixOp::MultiplyAdd: return is_view(matrix(2)) ? multiply_in_background() : multiply();
      case MatrixOp::Unpack: return unpack();
      case MatrixOp::Pack: return pack();
      case MatrixOp::View: return view();
      case MatrixOp::StartProducts: pin_registers(); return retargeted("wgmma.fence.sync.aligned;");
      case MatrixOp::CommitProducts: return retargeted("wgmma.commit_group.sync.aligned;");
      case MatrixOp::AwaitProducts:
        retargeted(fmt::format("wgmma.wait_group.sync.aligned {};", operand(0)));
        return pin_registers();
      case MatrixOp::Copy: return copy();
      case MatrixOp::CommitCopies: return instruction("cp.async.commit_group;");
      case MatrixOp::AwaitCopies: return await_copies();
      default: return print_boxes(printer_, stmt_);
    }
  }

 private:
  const Matrix& matrix(std::size_t place) const { return printer_.kernel().matrices[stmt_.matrices[place]]; }
  const std::string& name(std::size_t place) { return printer_.name(&matrix(place)); }
  std::string operand(std::size_t place) { return spell(printer_, stmt_.operands[place]).code; }

  std::string in_bytes(std::size_t place) {
    const Text count = spell(printer_, stmt_.operands[place]);
    return fmt::format("{} * {}L", count.at(Precedence::Product), byte_width(matrix(0).element));
  }

  /// Buffer number `place`, at the offset that is operand number `place`.
  std::string address(std::size_t place) {
    const ir::Buffer* buffer = stmt_.buffers[place];
    const Text offset = spell(printer_, stmt_.operands[place]);
    const ScalarType unit = unsigned_type(bit_width(matrix(0).element));
    return fmt::format("({} {}*){} + {}", space_name(buffer->space), type_name({unit}), printer_.name(buffer),
                       offset.at(Precedence::Product));
  }

  /// Registers stay registers only if the function is inlined.
  std::string function(std::string name, std::string_view result, std::string_view parameters,
                       const std::function<std::string()>& body) {
    return printer_.define(name, [&] {
      return fmt::format("__attribute__((always_inline))\nstatic inline {} {}({}) {{\n{}}}", result, name, parameters,
                         body());
    });
  }

  void call(std::string_view function, const std::vector<std::string>& arguments) {
    std::string list;
    for (const std::string& argument : arguments) list += (list.empty() ? "" : ", ") + argument;
    printer_.line(fmt::format("{}({});", function, list));
  }

  void instruction(std::string_view text) {
    printer_.line(fmt::format("__asm__ volatile(\"{}\" ::: \"memory\");", text));
  }

  void retargeted(std::string_view text) {
    printer_.code().needs_ptx_retarget = true;
    instruction(fmt::format("{}{}", kRetargeted, text));
  }

  /// A function that does `step` for each `i` below the matrix's count of registers.
  std::string for_each_register(std::string_view verb, const Matrix& held, std::string_view more_parameters,
                                std::string_view step) {
    const int count = registers_of(held);
    return function(fmt::format("lc_{}_{}x{}", verb, register_type(held), count), "void",
                    fmt::format("{}* cells{}", register_type(held), more_parameters),
                    [&] { return fmt::format("  #pragma unroll\n  for (int i = 0; i < {}; ++i) {}\n", count, step); });
  }

  void fill() {
    const std::string value = fmt::format(", {} value", register_type(matrix(0)));
    call(for_each_register("fill", matrix(0), value, "cells[i] = value;"), {name(0), operand(0)});
  }

  /// Keeps the compiler from moving the registers' uses across the statement beside this.
  void pin_registers() {
    for (std::size_t place = 0; place < stmt_.matrices.size(); ++place) {
      if (is_view(matrix(place))) continue;
      const std::string step =
          fmt::format(R"(__asm__ volatile("" : "+{}"(cells[i]) :: "memory");)", constraint_of(matrix(place)));
      call(for_each_register("pin", matrix(place), "", step), {name(place)});
    }
  }

  /// The row and the column of a thread's register `i`, in a matrix that has a register for each cell.
  static std::pair<std::string, std::string> place_of_register(MatrixUse use) {
    const std::string quad = "((int)get_local_id(0) % 32 / 4 + ";
    const std::string member = "((int)get_local_id(0) % 4 ";
    if (use == MatrixUse::Left) return {quad + "i % 2 * 8)", member + "+ i / 2 * 4)"};
    if (use == MatrixUse::Right) return {member + "+ i % 2 * 4)", quad + "i / 2 * 8)"};
    return {quad + "i / 2 % 2 * 8)", member + "* 2 + i / 4 * 8 + i % 2)"};
  }

  /// Loads or stores such a matrix, cell by cell.
  void move_cells() {
    const auto [row, column] = place_of_register(matrix(0).use);
    const std::string cell = fmt::format("((local {}*)at)[{} * stride + {}]", register_type(matrix(0)),
                                         stmt_.column_major ? column : row, stmt_.column_major ? row : column);
    const std::string step = stmt_.op == MatrixOp::Load ? "cells[i] = " + cell + ";" : cell + " = cells[i];";
    const std::string verb =
        fmt::format("{}_{}{}", name_of(stmt_.op), std::array{"left_", "right_", ""}[static_cast<int>(matrix(0).use)],
                    stmt_.column_major ? "columns" : "rows");
    call(for_each_register(verb, matrix(0), ", local void* at, int stride", step), {name(0), address(0), operand(1)});
  }

  /// Each thread names one line of one of the four 8 × 16-byte quarters.
  void load() {
    const bool transposed = is_transposed(matrix(0), stmt_.column_major);
    const std::string loader =
        function(fmt::format("lc_load_{}{}", stmt_.column_major ? "columns" : "rows", transposed ? "_transposed" : ""),
                 "void", "uint* cells, local void* at, uint stride", [&] {
                   Assembly assembly;
                   const std::string cells = assembly.add_registers("=", matrix(0), "cells", 0, 4);
                   const std::string line = assembly.add("r", "(uint)(size_t)at + line");
                   const std::string text = fmt::format("ldmatrix.sync.aligned.m8n8.x4{}.shared.b16 {}, [{}];",
                                                        transposed ? ".trans" : "", cells, line);
                   return fmt::format("  const uint lane = (uint)get_local_id(0) % 32;\n  const uint line = {};\n{}",
                                      stmt_.column_major ? "(lane % 8 + lane / 16 * 8) * stride + lane / 8 % 2 * 16"
                                                         : "lane % 16 * stride + lane / 16 * 16",
                                      assembly.statement(text, true));
                 });
    call(loader, {name(0), address(0), in_bytes(1)});
  }

  /// The instruction takes eight columns at a time.
  void multiply() {
    const std::string_view sum = ptx_type(matrix(0).element);
    const std::string_view factor = ptx_type(matrix(1).element);
    const std::string parameters =
        fmt::format("{0}* sum, const {1}* left, const {1}* right", register_type(matrix(0)), register_type(matrix(1)));
    const std::string product = function(fmt::format("lc_multiply_add_{}", factor), "void", parameters, [&] {
      std::string body;
      for (int half = 0; half < 2; ++half) {
        Assembly assembly;
        const std::string cells = assembly.add_registers("+", matrix(0), "sum", half * 4, 4);
        const std::string left = assembly.add_registers("", matrix(1), "left", 0, 4);
        const std::string right = assembly.add_registers("", matrix(2), "right", half * 2, 2);
        body += assembly.statement(fmt::format("mma.sync.aligned.m16n8k{0}.row.col.{1}.{2}.{2}.{1} {3}, {4}, {5}, {3};",
                                               matrix(1).columns, sum, factor, cells, left, right),
                                   false);
      }
      return body;
    });
    if (stmt_.op == MatrixOp::Multiply) {
      printer_.line(fmt::format("{0}[0] = {0}[1] = {0}[2] = {0}[3] = {0}[4] = {0}[5] = {0}[6] = {0}[7] = 0;", name(0)));
    }
    call(product, {name(0), name(1), name(2)});
  }

  void multiply_in_background() {
    const Matrix& sum = matrix(0);
    const Matrix& left = matrix(1);
    const bool adds = stmt_.op == MatrixOp::MultiplyAdd;
    const auto transposes = [](const Matrix& view) {
      return is_transposed(view, view.form == MatrixForm::ColumnMajorView) ? 1 : 0;
    };
    const std::string_view factor = ptx_type(left.element);
    const std::string key = fmt::format("lc_{}_{}x{}_{}{}", name_of(stmt_.op), factor, sum.columns,
                                        is_view(left) ? "nt"[transposes(left)] : 'r', "nt"[transposes(matrix(2))]);
    const std::string parameters =
        fmt::format("{}* sum, {} left, ulong right", register_type(sum), is_view(left) ? "ulong" : "const uint*");
    const std::string product = function(key, "void", parameters, [&] {
      Assembly assembly;
      std::string operands = assembly.add_registers(adds ? "+" : "=", sum, "sum", 0, registers_of(sum));
      operands += ", " + (is_view(left) ? assembly.add("l", "left") : assembly.add_registers("", left, "left", 0, 4));
      operands += fmt::format(", {}, {}", assembly.add("l", "right"), adds ? 1 : 0);
      if (is_float(left.element)) {
        const std::string left_order = is_view(left) ? fmt::format(", {}", transposes(left)) : "";
        operands += fmt::format(", 1, 1{}, {}", left_order, transposes(matrix(2)));
      }
      return assembly.statement(fmt::format("{0}wgmma.mma_async.sync.aligned.m64n{1}k{2}.{3}.{4}.{4} {5};", kRetargeted,
                                            sum.columns, left.columns, ptx_type(sum.element), factor, operands),
                                true);
    });
    printer_.code().needs_ptx_retarget = true;
    call(product, {name(0), name(1), name(2)});
  }

  /// The descriptor's fields: 128-byte swizzling, 1,024 bytes for eight lines, the stride and the start.
  void view() {
    const std::string describe = function("lc_view", "ulong", "local void* at, uint stride", [] {
      return "  return upsample(1u << 30 | 1024u >> 4, stride >> 4 << 16 | ((uint)(size_t)at & 0x3ffff) >> 4);\n";
    });
    const std::string start = address(0);
    printer_.line(fmt::format("{} = {}({}, {});", name(0), describe, start, in_bytes(1)));
  }

  void unpack() {
    for (std::size_t place = 0; place < stmt_.results.size(); ++place) {
      printer_.declare(stmt_.results[place], fmt::format("{}[{}]", name(0), place));
    }
  }

  void pack() {
    const bool narrows = matrix(0).use != MatrixUse::Accumulator && !packs_words(stmt_);
    for (int place = 0; place < registers_of(matrix(0)); ++place) {
      // A right matrix's registers go column by column.
      const int pair = matrix(0).use == MatrixUse::Right ? place % 2 * 2 + place / 2 : place;
      std::string value = operand(narrows ? pair * 2 : pair);
      if (narrows) {
        const std::string high = operand(pair * 2 + 1);
        value = fmt::format("{}({}, {})", pair_function(), value, high);
      }
      printer_.line(fmt::format("{}[{}] = {};", name(0), place, value));
    }
  }

  std::string pair_function() {
    const std::string_view type = ptx_type(matrix(0).element);
    return function(fmt::format("lc_pair_{}", type), "uint", "float low, float high", [&] {
      return fmt::format(R"(  uint pair;
  __asm__("cvt.rn.{}x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(low), "f"(high));
  return pair;
)",
                         type);
    });
  }

  void copy() {
    const std::string copier = function("lc_copy", "void", "local void* to, global void* from, bool wanted", [] {
      return R"(  __asm__ volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
    :: "r"((uint)(size_t)to), "l"(from), "r"(wanted ? 16 : 0) : "memory");
)";
    });
    call(copier, {address(0), address(1), operand(2)});
  }

  void await_copies() {
    instruction(fmt::format("cp.async.wait_group {};", operand(0)));
    // Background products read shared memory by another route than the one that wrote it.
    const std::vector<Matrix>& all = printer_.kernel().matrices;
    if (std::any_of(all.begin(), all.end(), is_view)) retargeted("fence.proxy.async.shared::cta;");
  }

  Printer& printer_;
  const ir::MatrixStmt& stmt_;
};

}  // namespace

int shared_alignment(const ir::Kernel& kernel) {
  const bool has_views = std::any_of(kernel.matrices.begin(), kernel.matrices.end(), is_view);
  return has_views || ir::uses_boxes(kernel) ? kLineBytes * kSwizzledLines : kBufferAlignment;
}

void declare_matrices(Printer& printer) {
  for (const Matrix& matrix : printer.kernel().matrices) {
    const std::string& name = printer.name(&matrix);
    printer.line(is_view(matrix) ? fmt::format("ulong {};", name)
                                 : fmt::format("{} {}[{}];", register_type(matrix), name, registers_of(matrix)));
  }
}

void print_matrix(Printer& printer, const ir::MatrixStmt& stmt) { MatrixPrinter(printer, stmt).print(); }

}  // namespace lanecast::codegen_opencl
