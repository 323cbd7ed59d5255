// `vloadN` promises only an element's alignment, so a GPU performs it element by element. Where more is proven, a
// pointer cast says so.

#include <algorithm>
#include <string>

#include "codegen_opencl/printer.h"
#include "ir/build.h"
#include "support/fail.h"

namespace lanecast::codegen_opencl {
namespace {

using ir::Access;
using ir::Expr;
using ir::Type;

int bytes_of(Type type) { return byte_width(type.scalar) * type.lanes; }

/// How consecutive elements move.
struct Transfer {
  Type whole;      ///< All their bytes.
  int pieces = 0;  ///< The aligned accesses that this takes; 0 for `vloadN` and `vstoreN`.

  Type piece() const { return whole.with_lanes(whole.lanes / pieces); }
};

Transfer plan_transfer(const Access& access, int lanes, const Target& target) {
  const Type type{access.buffer->element, lanes};
  const int element_bytes = bytes_of(type.with_lanes(1));
  const int alignment = element_bytes << std::min(access.index->facts.zero_bits, 4);
  const int piece_bytes = std::min({alignment, kBufferAlignment, bytes_of(type)});
  const int pieces = bytes_of(type) / piece_bytes;
  if (lanes == 3 || piece_bytes == element_bytes || (target.cpu && pieces > 1)) return {type};
  // GPU compilers split vectors of narrow elements, but not of words. A lone `uint` may not alias what is written
  // as another type, though a vector may.
  const bool as_words =
      !target.cpu && element_bytes < 4 && piece_bytes >= (access.buffer->writable || access.buffer->may_alias ? 8 : 4);
  return {as_words ? Type{ScalarType::U32, bytes_of(type) / 4} : type, pieces};
}

std::string pointer_type(const ir::Buffer* buffer, Type pointee, bool to_const) {
  const bool says_const = to_const && buffer->space != ir::Space::Constant;
  return fmt::format("{} {}{}*", space_name(buffer->space), says_const ? "const " : "", type_name(pointee));
}

std::string helper_name(std::string_view verb, const ir::Buffer* buffer, const Transfer& transfer) {
  return fmt::format("lc_{}_{}_{}_{}x{}", verb, space_name(buffer->space), type_name({buffer->element}),
                     type_name(transfer.piece()), transfer.pieces);
}

std::string piecewise_load_function(Printer& printer, const ir::Buffer* buffer, const Transfer& transfer) {
  const std::string name = helper_name("load", buffer, transfer);
  return printer.define(name, [&] {
    std::string pieces;
    for (int piece = 0; piece < transfer.pieces; ++piece) pieces += fmt::format("{}p[{}]", piece ? ", " : "", piece);
    return fmt::format("static inline {0} {1}({2} from) {{\n  {3} p = ({3})from;\n  return ({0})({4});\n}}",
                       type_name(transfer.whole), name, pointer_type(buffer, {buffer->element}, true),
                       pointer_type(buffer, transfer.piece(), true), pieces);
  });
}

std::string piecewise_store_function(Printer& printer, const ir::Buffer* buffer, const Transfer& transfer) {
  const std::string name = helper_name("store", buffer, transfer);
  return printer.define(name, [&] {
    const int lanes = transfer.piece().lanes;
    std::string stores;
    for (int piece = 0; piece < transfer.pieces; ++piece) {
      stores += fmt::format("  p[{}] = {};\n", piece, swizzle({"value"}, piece * lanes, lanes).code);
    }
    return fmt::format("static inline void {0}({1} value, {2} to) {{\n  {3} p = ({3})to;\n{4}}}", name,
                       type_name(transfer.whole), pointer_type(buffer, {buffer->element}, false),
                       pointer_type(buffer, transfer.piece(), false), stores);
  });
}

/// In pieces, since a buffer's start is aligned only to one.
std::string streaming_store_function(Printer& printer, Type type) {
  const std::string name = "lc_stream_" + type_name(type);
  return printer.define(name, [&] {
    const Type piece = type.with_lanes(kBufferAlignment / bytes_of(type.with_lanes(1)));
    std::string stores;
    for (int first = 0; first < type.lanes; first += piece.lanes) {
      stores += fmt::format("  __builtin_nontemporal_store({}, (global {}*)(to + {}));\n",
                            swizzle({"value"}, first, piece.lanes).code, type_name(piece), first);
    }
    return fmt::format(
        "static inline void {}({} value, global {}* to) {{\n#ifdef __clang__\n{}#else\n  vstore{}(value, 0, "
        "to);\n#endif\n}}",
        name, type_name(type), type_name(type.with_lanes(1)), stores, type.lanes);
  });
}

Text element(Printer& printer, const Access& access) {
  const std::string& buffer = printer.name(access.buffer);
  return {fmt::format("{}[{}]", buffer, spell(printer, access.index).code)};
}

Text aligned_vector(const Text& address, const ir::Buffer* buffer, Type type, bool to_const) {
  return {fmt::format("*({}){}", pointer_type(buffer, type, to_const), address.at(Precedence::Unary)),
          Precedence::Unary};
}

Text load_vector(Printer& printer, const Access& from, const Transfer& transfer) {
  const Text address = spell_address(printer, from.buffer, from.index);
  if (transfer.pieces == 0) return {fmt::format("vload{}(0, {})", transfer.whole.lanes, address.code)};
  if (transfer.pieces == 1) return aligned_vector(address, from.buffer, transfer.whole, true);
  return {fmt::format("{}({})", piecewise_load_function(printer, from.buffer, transfer), address.code)};
}

std::string store_vector(Printer& printer, const ir::Store& store) {
  const auto& [to, value] = store;
  const Transfer transfer = plan_transfer(to, value->type.lanes, printer.target());
  const Text address = spell_address(printer, to.buffer, to.index);
  const Expr bytes = value->op == ir::Op::Bitcast ? value->operands[0] : value;
  const std::string stored = reinterpret(bytes->type, transfer.whole, spell(printer, bytes)).code;
  if (printer.streams(store))
    return fmt::format("{}({}, {})", streaming_store_function(printer, transfer.whole), stored, address.code);
  if (transfer.pieces == 0) return fmt::format("vstore{}({}, 0, {})", transfer.whole.lanes, stored, address.code);
  if (transfer.pieces == 1) return aligned_vector(address, to.buffer, transfer.whole, false).code + " = " + stored;
  return fmt::format("{}({}, {})", piecewise_store_function(printer, to.buffer, transfer), stored, address.code);
}

/// What an access gives: 0 where its predicate is false.
Text guarded(Printer& printer, Expr predicate, Type type, const Text& value) {
  if (is_true(predicate)) return value;
  Text result = conditional(spell(printer, predicate), value, literal(type, 0));
  result.promoted = is_narrow_scalar(type);
  return result;
}

void print_guarded(Printer& printer, Expr predicate, std::string_view statement) {
  if (is_true(predicate)) return printer.line(fmt::format("{};", statement));
  printer.line(fmt::format("if ({}) {};", spell(printer, predicate).code, statement));
}

std::string atomic_function(Printer& printer, const ir::Atomic& atomic) {
  const ir::Buffer& buffer = *atomic.at.buffer;
  if (is_float(buffer.element) && atomic.op == ir::AtomicOp::Add)
    return float_atomic_add_function(printer, buffer.space);
  constexpr std::string_view kVerbs[] = {"add", "min", "max", "and", "or", "xchg", "cmpxchg"};
  const std::string_view verb = kVerbs[static_cast<int>(atomic.op)];
  if (bit_width(buffer.element) == 32) return fmt::format("atomic_{}", verb);
  const bool is_extended = atomic.op >= ir::AtomicOp::Min && atomic.op <= ir::AtomicOp::Or;
  printer.enable_extension(is_extended ? "cl_khr_int64_extended_atomics" : "cl_khr_int64_base_atomics");
  return fmt::format("atom_{}", verb);
}

}  // namespace

Text spell_address(Printer& printer, const ir::Buffer* buffer, Expr index) {
  Text start{printer.name(buffer)};
  if (constant_value(index) == 0) return start;
  return infix(start, "+", Precedence::Sum, spell(printer, index));
}

Text spell_load(Printer& printer, const Access& from, int lanes, Type wanted) {
  const Transfer transfer = plan_transfer(from, lanes, printer.target());
  const Text value = lanes == 1 ? element(printer, from) : load_vector(printer, from, transfer);
  return reinterpret(transfer.whole, wanted, guarded(printer, from.predicate, transfer.whole, value));
}

void print_store(Printer& printer, const ir::Store& store) {
  if (store.value->type.lanes > 1) {
    return print_guarded(printer, store.to.predicate, store_vector(printer, store));
  }
  const Text place = element(printer, store.to);
  print_guarded(printer, store.to.predicate, place.code + " = " + spell(printer, store.value).code);
}

void print_atomic(Printer& printer, const ir::Atomic& atomic) {
  std::string call = atomic_function(printer, atomic) + "(";
  call += spell_address(printer, atomic.at.buffer, atomic.at.index).code + ", ";
  if (atomic.expected) call += spell(printer, atomic.expected).code + ", ";
  call += spell(printer, atomic.value).code + ")";
  if (!atomic.previous) return print_guarded(printer, atomic.at.predicate, call);
  printer.declare(atomic.previous, guarded(printer, atomic.at.predicate, atomic.previous->type, {call}).code);
}

}  // namespace lanecast::codegen_opencl
