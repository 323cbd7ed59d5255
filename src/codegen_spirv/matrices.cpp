#include "codegen_spirv/matrices.h"

#include <bit>

#include "ir/build.h"
#include "ir/matrix_hooks.h"
#include "ir/matrix_layout.h"
#include "support/fail.h"

namespace lanecast::codegen_spirv {
namespace {

// Debian 12's headers predate SPV_KHR_cooperative_matrix and SPV_KHR_bfloat16.
constexpr auto kCooperativeMatrix = static_cast<spv::Capability>(6022);
constexpr auto kBFloat16Type = static_cast<spv::Capability>(5116);
constexpr auto kBFloat16Matrix = static_cast<spv::Capability>(5118);
constexpr auto kOpTypeMatrix = static_cast<spv::Op>(4456);
constexpr auto kOpMatrixLoad = static_cast<spv::Op>(4457);
constexpr auto kOpMatrixStore = static_cast<spv::Op>(4458);
constexpr auto kOpMatrixMulAdd = static_cast<spv::Op>(4459);
constexpr std::uint32_t kBFloat16Encoding = 0;
constexpr std::uint32_t kAllSigned = 0xf;

static_assert(word(ir::MatrixUse::Left) == 0 && word(ir::MatrixUse::Right) == 1, "as SPIR-V numbers them");

}  // namespace

Matrices::Matrices(Builder& builder, Values& values, Memory& memory, const ir::Kernel& kernel)
    : builder_(builder), values_(values), memory_(memory), kernel_(kernel), declared_(kernel.matrices.size()) {}

Id Matrices::element_type(ScalarType element) {
  if (element != ScalarType::BF16) return builder_.type_of({element});
  builder_.require(kBFloat16Type, "SPV_KHR_bfloat16");
  builder_.require(kBFloat16Matrix);
  return builder_.type(spv::OpTypeFloat, {16, kBFloat16Encoding});
}

const Matrices::Declared& Matrices::declared(const ir::MatrixStmt& stmt, std::size_t place) {
  Declared& entry = declared_[stmt.matrices[place]];
  if (entry.matrix != nullptr) return entry;
  const ir::Matrix& matrix = kernel_.matrices[stmt.matrices[place]];
  builder_.require(kCooperativeMatrix, "SPV_KHR_cooperative_matrix");
  entry.matrix = &matrix;
  entry.element = element_type(matrix.element);
  entry.type =
      builder_.type(kOpTypeMatrix, {entry.element, builder_.u32(spv::ScopeSubgroup), builder_.u32(word(matrix.rows)),
                                    builder_.u32(word(matrix.columns)), builder_.u32(word(matrix.use))});
  entry.variable = builder_.variable(spv::StorageClassFunction, entry.type, matrix.name);
  return entry;
}

Id Matrices::value_of(const Declared& matrix) { return builder_.emit(spv::OpLoad, matrix.type, {matrix.variable}); }

Id Matrices::filled(const Declared& matrix, Id element) {
  return builder_.emit(spv::OpCompositeConstruct, matrix.type, {element});
}

Words Matrices::place_in_memory(const ir::MatrixStmt& stmt) {
  const ScalarType element = declared(stmt, 0).matrix->element;
  const Pointer pointer = memory_.matrix_pointer(stmt.buffers[0], stmt.operands[0], element);
  // The stride counts what the pointer points at.
  const auto packed = word(pointer.pointee.lanes * size_of(pointer.pointee.scalar) / size_of(element));
  const ir::Expr elements = stmt.operands[1];
  Id stride = 0;
  if (const auto known = constant_value(elements)) {
    stride = builder_.u32(word(*known) / packed);
  } else {
    const Id whole = values_.convert(values_.emit(elements), elements->type, ScalarType::U32);
    const Id shift = builder_.u32(word(std::countr_zero(packed)));
    stride = builder_.emit(spv::OpShiftRightLogical, builder_.type_of(kU32), {whole, shift});
  }
  Words operands = {pointer.id, builder_.u32(word(stmt.column_major)), stride};
  operands.insert(operands.end(), pointer.access.begin(), pointer.access.end());
  return operands;
}

Id Matrices::product(const ir::MatrixStmt& stmt) {
  const Declared& sum = declared(stmt, 0);
  const ScalarType type = sum.matrix->element;
  Words operands = {value_of(declared(stmt, 1)), value_of(declared(stmt, 2))};
  operands.push_back(stmt.op == ir::MatrixOp::Multiply ? filled(sum, builder_.constant({type}, 0)) : value_of(sum));
  if (is_integer(type)) operands.push_back(kAllSigned);
  return builder_.emit(kOpMatrixMulAdd, sum.type, operands);
}

// Where the layout is known, the driver numbers a thread's cells row by row, or a right matrix's column by column.
Id Matrices::cell_pointer(const Declared& matrix, std::size_t place) {
  const int rows = ir::rows_per_thread(*matrix.matrix);
  const int pair = static_cast<int>(place) / kCellPair;
  const int pairs_in_row = ir::cells_per_thread(*matrix.matrix) / kCellPair / rows;
  const int element = (pair % rows * pairs_in_row + pair / rows) * kCellPair + static_cast<int>(place) % kCellPair;
  const Id type = builder_.pointer_type(spv::StorageClassFunction, matrix.element);
  return builder_.emit(spv::OpAccessChain, type, {matrix.variable, builder_.u32(word(element))});
}

void Matrices::pack(const ir::MatrixStmt& stmt) {
  const Declared& target = declared(stmt, 0);
  if (target.matrix->element == ScalarType::F16) values_.ask_for_exact_halves();
  std::size_t place = 0;
  const auto set_next = [&](Id cell) {
    // The whole is set first, so that nothing of its earlier value stays alive.
    if (place == 0) builder_.emit_void(spv::OpStore, {target.variable, filled(target, cell)});
    builder_.emit_void(spv::OpStore, {cell_pointer(target, place++), cell});
  };
  const bool narrows = target.matrix->use != ir::MatrixUse::Accumulator;
  for (const ir::Expr operand : stmt.operands) {
    const Id value = values_.emit(operand);
    if (!ir::packs_words(stmt)) {
      set_next(narrows ? builder_.emit(spv::OpFConvert, target.element, {value}) : value);
      continue;
    }
    const Id pair = builder_.emit(spv::OpBitcast, builder_.type(spv::OpTypeVector, {target.element, 2}), {value});
    for (const int half : {0, 1}) set_next(builder_.emit(spv::OpCompositeExtract, target.element, {pair, word(half)}));
  }
}

void Matrices::emit(const ir::MatrixStmt& stmt) {
  using enum ir::MatrixOp;
  const auto set = [&](Id value) { builder_.emit_void(spv::OpStore, {declared(stmt, 0).variable, value}); };
  switch (stmt.op) {
    case Fill: {
      const Id value = values_.emit(stmt.operands[0]);
      return set(filled(declared(stmt, 0), value));
    }
    case Load: {
      const Words operands = place_in_memory(stmt);
      return set(builder_.emit(kOpMatrixLoad, declared(stmt, 0).type, operands));
    }
    case Store: {
      Words operands = place_in_memory(stmt);
      operands.insert(operands.begin() + 1, value_of(declared(stmt, 0)));
      return builder_.emit_void(kOpMatrixStore, operands);
    }
    case Multiply:
    case MultiplyAdd: return set(product(stmt));
    case Pack: return pack(stmt);
    case Unpack: {
      const Declared& source = declared(stmt, 0);
      for (std::size_t place = 0; place < stmt.results.size(); ++place) {
        values_.bind(stmt.results[place], builder_.emit(spv::OpLoad, source.element, {cell_pointer(source, place)}));
      }
      return;
    }
    default: fail(ErrorKind::Program, "SPIR-V has nothing for matrix_{}", name_of(stmt.op));
  }
}

}  // namespace lanecast::codegen_spirv
