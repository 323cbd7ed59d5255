// The names and the rules of matrix statements.

#include <algorithm>
#include <array>
#include <bit>

#include "ir/matrix_hooks.h"
#include "ir/matrix_layout.h"
#include "support/fail.h"

namespace lanecast::ir {
namespace {

constexpr int kAny = -1;

struct Form {
  std::string_view name;
  int matrices;
  int buffers;
  int operands;
};

constexpr std::array<Form, 19> kForms = {{
    {"fill", 1, 0, 1},
    {"load", 1, 1, 2},
    {"store", 1, 1, 2},
    {"multiply", 3, 0, 0},
    {"multiply_add", 3, 0, 0},
    {"unpack", 1, 0, 0},
    {"pack", 1, 0, kAny},
    {"view", 1, 1, 2},
    {"start_products", kAny, 0, 0},
    {"commit_products", 0, 0, 0},
    {"await_products", kAny, 0, 1},
    {"copy", 1, 2, 3},
    {"commit_copies", 0, 0, 0},
    {"await_copies", 0, 0, 1},
    {"describe", 0, 2, 6},
    {"start_boxes", 0, 2, 2},
    {"copy_box", 0, 4, 7},
    {"commit_boxes", 0, 1, 1},
    {"await_boxes", 0, 1, 2},
}};

bool is_product(MatrixOp op) { return op == MatrixOp::Multiply || op == MatrixOp::MultiplyAdd; }
bool is_view(const Matrix& matrix) { return matrix.form != MatrixForm::Held; }

/// Its rows or columns that lie along the product's depth are consecutive in memory.
bool lies_along_depth(const Matrix& matrix, bool column_major) {
  return column_major == (matrix.use == MatrixUse::Right);
}

class Rules {
 public:
  Rules(const MatrixStmt& stmt, const Kernel& kernel) : stmt_(stmt), kernel_(kernel) {}

  void check() const {
    const Form& form = kForms[static_cast<std::size_t>(stmt_.op)];
    check_count("matrices", stmt_.matrices.size(), form.matrices);
    check_count("buffers", stmt_.buffers.size(), form.buffers);
    check_count("values", stmt_.operands.size(), form.operands);
    for (const int place : stmt_.matrices) {
      need(place >= 0 && place < std::ssize(kernel_.matrices), "names a matrix that the kernel does not declare");
      check_declaration(kernel_.matrices[place]);
    }
    check_count("results", stmt_.results.size(), stmt_.op == MatrixOp::Unpack ? cells_per_thread(matrix(0)) : 0);
    need(!stmt_.column_major || stmt_.op == MatrixOp::Load || stmt_.op == MatrixOp::Store, "takes no column_major");
    is_box_op(stmt_.op) ? check_boxes() : check_operation();
  }

  void check_legal(const Target& target) const {
    using enum MatrixOp;
    const MatrixOp op = stmt_.op;
    if (is_box_op(op)) {
      need(target.box_copies, "needs box copies, which the target lacks");
      return need(kernel_.workgroup[0] % target.subgroup_size == 0 && kernel_.workgroup[1] * kernel_.workgroup[2] == 1,
                  "needs a one-dimensional workgroup of whole subgroups");
    }
    if (op == Copy || op == CommitCopies || op == AwaitCopies) {
      return need(target.background_copies, "needs background copies, which the target lacks");
    }
    const auto is_wide = [&](int place) { return kernel_.matrices[place].team != target.subgroup_size; };
    if (op == View || op == StartProducts || op == CommitProducts || op == AwaitProducts) {
      need(target.background_products, "needs background products, which the target lacks");
      need(std::all_of(stmt_.matrices.begin(), stmt_.matrices.end(), is_wide), "needs teams of 128 threads");
    }
    need((op != Pack && op != Unpack) || target.known_matrix_layout, "needs a known layout of cells");
    for (const int place : stmt_.matrices) {
      const Matrix& used = kernel_.matrices[place];
      if (is_wide(place) ? !suits_background(used, target) : !suits_subgroup(used, target)) {
        fail(ErrorKind::Program, "target '{}' has no matrix unit for '{}', {}[{}, {}] in a team of {}", target.name,
             used.name, name_of(used.element), used.rows, used.columns, used.team);
      }
    }
    if (op == Load || op == Store) {
      need(!is_wide(stmt_.matrices[0]), "needs a team of one subgroup");
      need(target.quirks.inline_ptx == 0 || matrix(0).element != ScalarType::I8 ||
               lies_along_depth(matrix(0), stmt_.column_major),
           "cannot transpose i8 on this target");
    }
    if (is_product(op) && !is_wide(stmt_.matrices[0])) {
      const MatrixShape shape{matrix(0).rows, matrix(0).columns, matrix(1).columns, matrix(1).element,
                              matrix(0).element};
      need(std::count(target.matrix_shapes.begin(), target.matrix_shapes.end(), shape) > 0,
           "has a shape that the target lacks");
    }
  }

 private:
  const Matrix& matrix(std::size_t place) const { return kernel_.matrices[stmt_.matrices[place]]; }

  void need(bool holds, std::string_view complaint) const {
    if (!holds) fail(ErrorKind::Program, "matrix_{} {}", name_of(stmt_.op), complaint);
  }

  void check_count(std::string_view what, std::size_t given, int wanted) const {
    if (wanted == kAny || given == static_cast<std::size_t>(wanted)) return;
    fail(ErrorKind::Program, "the count of {} in matrix_{} must be {}, not {}", what, name_of(stmt_.op), wanted, given);
  }

  void check_declaration(const Matrix& declared) const {
    using enum ScalarType;
    const auto rule = [&](bool holds, std::string_view text) {
      if (!holds) fail(ErrorKind::Program, "matrix '{}' {}", declared.name, text);
    };
    const ScalarType type = declared.element;
    if (declared.use == MatrixUse::Accumulator) {
      rule(type == cell_type(type) && !is_view(declared), "is an accumulator, so it must hold f32, f64 or i32");
    } else {
      rule(type == F16 || type == BF16 || type == F64 || type == I8, "must hold f16, bf16, f64 or i8");
    }
    const int team = declared.team;
    rule(team >= kRowTeam && std::has_single_bit(static_cast<unsigned>(team)), "needs a team of 4, 8, 16, … threads");
    rule(kernel_.workgroup[0] % team == 0 && kernel_.workgroup[1] * kernel_.workgroup[2] == 1,
         "needs a one-dimensional workgroup of whole teams");
    rule(declared.rows > 0 && declared.columns > 0 && declared.columns % kColumnBlock == 0,
         "needs a multiple of 8 columns");
    rule(declared.use == MatrixUse::Right || declared.rows * kRowTeam % team == 0,
         "needs a whole number of rows for every four threads");
  }

  void check_place(std::size_t buffer, Space space) const {
    need(stmt_.buffers[buffer]->space == space,
         space == Space::Shared ? "needs a shared buffer" : "copies from a global buffer");
    for (const Expr operand : {stmt_.operands[0], stmt_.operands[1]}) {
      need(operand->type.lanes == 1 && is_integer(operand->type.scalar), "takes scalar integers as offsets");
    }
  }

  void check_cells(bool in_words) const {
    const Type cell{in_words ? ScalarType::U32 : cell_type(matrix(0).element)};
    for (const Expr operand : stmt_.operands)
      need(operand->type == cell,
           in_words ? "takes every pair as a u32, or none" : "takes cells as f32 or i32 scalars");
    for (const Variable* result : stmt_.results) need(result->type == cell, "gives cells as f32 or i32 scalars");
  }

  void check_product() const {
    const Matrix& sum = matrix(0);
    const Matrix& left = matrix(1);
    const Matrix& right = matrix(2);
    need(sum.use == MatrixUse::Accumulator && left.use == MatrixUse::Left && right.use == MatrixUse::Right,
         "takes an accumulator, a left and a right matrix");
    need(left.rows == sum.rows && right.columns == sum.columns && left.columns == right.rows,
         "has shapes that disagree");
    need(left.element == right.element && cell_type(left.element) == sum.element, "has types that disagree");
    need(left.team == sum.team && right.team == sum.team, "has teams that disagree");
  }

  void check_operation() const {
    using enum MatrixOp;
    const MatrixOp op = stmt_.op;
    if (op == Fill || op == Store || op == Unpack) {
      need(matrix(0).use == MatrixUse::Accumulator, "takes an accumulator");
    }
    const bool in_words = op == Pack && matrix(0).use != MatrixUse::Accumulator && packs_words(stmt_);
    if (op == Pack) {
      const Matrix& packed = matrix(0);
      need(packed.use == MatrixUse::Accumulator || (size_of(packed.element) == 2 && !is_view(packed)),
           "takes an accumulator, or an operand of 16-bit floats");
      need(packed.use != MatrixUse::Right ||
               (packed.rows % kColumnBlock == 0 && packed.columns * kRowTeam % packed.team == 0),
           "needs a right matrix with a multiple of 8 rows, and whole columns for every four threads");
      check_count("values", stmt_.operands.size(), cells_per_thread(packed) / (in_words ? kCellPair : 1));
    }
    if (op == Fill || op == Pack || op == Unpack) check_cells(in_words);
    if (is_product(op)) check_product();
    if (!stmt_.buffers.empty()) check_place(0, Space::Shared);
    if (op == Load) need(!is_view(matrix(0)), "cannot fill a view");
    if (op == View) need(is_view(matrix(0)), "takes a view");
    if (op == Copy) {
      check_place(1, Space::Global);
      need(stmt_.operands[2]->type == Type{ScalarType::Bool}, "takes a scalar bool as its condition");
    }
    if (op == AwaitProducts || op == AwaitCopies) {
      const Expr count = stmt_.operands[0];
      need(count->type == Type{ScalarType::I32} && constant_value(count) && count->facts.within(0, 7),
           "takes a constant from 0 to 7");
    }
  }

  void check_boxes() const {
    using enum MatrixOp;
    const MatrixOp op = stmt_.op;
    const std::vector<const Buffer*>& buffers = stmt_.buffers;
    for (const Expr operand : stmt_.operands)
      need(operand->type == Type{ScalarType::I32}, "takes i32 scalars as its values");
    const auto holds_words = [&](std::size_t place, Space space) {
      return buffers[place]->space == space && buffers[place]->element == ScalarType::U32;
    };
    const std::size_t signals = op == CopyBox ? 1 : 0;
    if (op != Describe) need(holds_words(signals, Space::Shared), "keeps its signals in a shared buffer of u32");
    if (op == CommitBoxes || op == AwaitBoxes) return;
    need(holds_words(op == Describe ? 0 : signals + 1, Space::Global), "keeps its maps in a global buffer of u32");
    if (op == StartBoxes) return;
    need(buffers.back()->space == Space::Global, "copies from a global buffer");
    need(buffers[0]->writable && (op == Describe || buffers[0]->space == Space::Shared),
         op == Describe ? "needs maps that it can write" : "needs a shared buffer");
    need(stmt_.operands[op == Describe ? 5 : 3]->facts.within(1, kMostBoxLines), "takes boxes of 1 to 256 lines");
  }

  static bool suits_subgroup(const Matrix& used, const Target& target) {
    const auto fits = [&](const MatrixShape& shape) {
      return used.rows == (used.use == MatrixUse::Right ? shape.k : shape.m) &&
             used.columns == (used.use == MatrixUse::Left ? shape.k : shape.n) &&
             used.element == (used.use == MatrixUse::Accumulator ? shape.accumulator : shape.operand);
    };
    return !is_view(used) && std::any_of(target.matrix_shapes.begin(), target.matrix_shapes.end(), fits);
  }

  static bool suits_background(const Matrix& used, const Target& target) {
    if (!target.background_products || used.team != kBackgroundTeam || used.element == ScalarType::F64) return false;
    const int depth = elements_in(2 * kCopyBytes, used.element);
    if (used.element == ScalarType::I8 && !lies_along_depth(used, used.form == MatrixForm::ColumnMajorView)) {
      return false;
    }
    if (used.use == MatrixUse::Left) return used.rows == kBackgroundRows && used.columns == depth;
    if (used.columns > kBackgroundColumns || used.columns % (2 * kColumnBlock) != 0) return false;
    return used.use == MatrixUse::Right ? is_view(used) && used.rows == depth : used.rows == kBackgroundRows;
  }

  const MatrixStmt& stmt_;
  const Kernel& kernel_;
};

}  // namespace

std::string_view name_of(MatrixOp op) { return kForms[static_cast<std::size_t>(op)].name; }

std::optional<MatrixOp> parse_matrix_op(std::string_view name) {
  for (std::size_t place = 0; place < kForms.size(); ++place) {
    if (kForms[place].name == name) return static_cast<MatrixOp>(place);
  }
  return std::nullopt;
}

void verify_matrix(const MatrixStmt& stmt, const Kernel& kernel) { Rules(stmt, kernel).check(); }

void verify_matrix_legal(const MatrixStmt& stmt, const Kernel& kernel, const Target& target) {
  Rules(stmt, kernel).check_legal(target);
}

}  // namespace lanecast::ir
