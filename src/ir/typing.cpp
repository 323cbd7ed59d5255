#include "ir/typing.h"

#include <algorithm>

#include "support/fail.h"

namespace lanecast::ir {
namespace {

bool is_bool(ScalarType type) { return type == ScalarType::Bool; }
bool is_condition(ScalarType type) { return !is_float(type); }
bool is_number(ScalarType type) { return !is_bool(type); }
bool is_f32(ScalarType type) { return type == ScalarType::F32; }

/// One use of an operation, checked for its count of operands.
class Application {
 public:
  Application(Op op, std::span<const Expr> operands, std::optional<Type> stated = {})
      : op_(op), operands_(operands), stated_(stated) {
    if (std::ranges::find(operands, Expr()) != operands.end()) {
      fail(ErrorKind::Program, "{}: an operand is missing", name_of(op));
    }
    const int arity = info_of(op).arity;
    const int count = static_cast<int>(operands.size());
    if (arity < 0) require(count > 0, "it takes at least one operand");
    if (arity >= 0 && count != arity) refuse(fmt::format("it takes {} operand{}", arity, arity == 1 ? "" : "s"));
  }

  Type operator[](std::size_t place) const { return operands_[place]->type; }

  void require(bool holds, std::string_view rule) const {
    if (!holds) refuse(rule);
  }

  /// The one type of all the operands.
  Type common(bool (*accepts)(ScalarType), std::string_view rule) const {
    for (Expr operand : operands_) require(accepts(operand->type.scalar), rule);
    for (Expr operand : operands_) {
      require(operand->type == (*this)[0], "the operands must have one type; cast or broadcast one of them");
    }
    return (*this)[0];
  }

  int common_lanes() const {
    for (Expr operand : operands_) {
      require(operand->type.lanes == (*this)[0].lanes, "the operands must have the same lanes");
    }
    return (*this)[0].lanes;
  }

  Type vector(ScalarType scalar, int lanes) const {
    if (!is_lane_count(lanes)) refuse(fmt::format("a value has 1, 2, 3, 4, 8 or 16 lanes, not {}", lanes));
    return {scalar, lanes};
  }

  [[noreturn]] void refuse(std::string_view rule) const {
    std::string types;
    for (Expr operand : operands_) types += (types.empty() ? "" : ", ") + to_string(operand->type);
    fail(ErrorKind::Program, "{}({}){}: {}", name_of(op_), types, stated_ ? " as " + to_string(*stated_) : "", rule);
  }

 private:
  Op op_;
  std::span<const Expr> operands_;
  std::optional<Type> stated_;
};

void check_load(const Application& in, const NodeKey& node) {
  in.require(node.buffer != nullptr, "it needs a buffer");
  in.require(!node.buffer->writable, "a load from a writable buffer is a statement, not an expression");
  in.require(node.buffer->element == node.type.scalar, "the result must have the buffer's element type");
  in.require(is_integer(in[0].scalar), "the index must be an integer");
  in.require(is_bool(in[1].scalar), "the predicate must be bool");
  for (Expr operand : node.operands) {
    in.require(operand->type.lanes == 1 || operand->type.lanes == node.type.lanes,
               "the index and the predicate must be scalars or have the result's lanes");
  }
}

void check_stated(const NodeKey& node) {
  const Application in(node.op, node.operands, node.type);
  const Type type = in.vector(node.type.scalar, node.type.lanes);
  switch (node.op) {
    case Op::Constant: {
      const int width = is_bool(type.scalar) ? 1 : bit_width(type.scalar);
      return in.require(width == 64 || node.bits >> width == 0, "the bits must fit the type");
    }
    case Op::Variable:
      return in.require(node.variable != nullptr && node.variable->type == type, "it must have its variable's type");
    case Op::LocalId:
    case Op::GroupId:
      in.require(node.bits < 3, "the axis must be 0, 1 or 2");
      return in.require(type == Type{ScalarType::I32, 1}, "an id is an i32");
    case Op::Load: return check_load(in, node);
    case Op::Broadcast: return in.require(in[0] == type.with_lanes(1), "it takes a scalar of the result's type");
    case Op::Ramp:
      return in.require(in.common(is_integer, "it takes integers") == type.with_lanes(1),
                        "it takes two scalars of the result's type");
    case Op::Slice:
      in.require(in[0].scalar == type.scalar, "it keeps the scalar type");
      if (node.bits < 16 && static_cast<int>(node.bits) + type.lanes <= in[0].lanes) return;
      in.refuse(fmt::format("the lanes from {} on run past the operand's end", node.bits));
    case Op::Bitcast:
      in.require(is_number(in[0].scalar) && is_number(type.scalar), "a bool has no bits to reinterpret");
      return in.require(size_of(in[0].scalar) * in[0].lanes == size_of(type.scalar) * type.lanes,
                        "both types must have the same size");
    case Op::NativeFloatToInt:
      in.require(is_float(in[0].scalar) && is_integer(type.scalar), "it takes a float to an integer");
      [[fallthrough]];
    default: return in.require(in[0].lanes == type.lanes, "it keeps the lanes");
  }
}

}  // namespace

Type result_type(Op op, std::span<const Expr> operands) {
  const Application in(op, operands);
  switch (info_of(op).typing) {
    case Typing::Stated: break;
    case Typing::Concat: {
      int lanes = 0;
      for (Expr part : operands) {
        in.require(part->type.scalar == in[0].scalar, "the parts must have one scalar type");
        lanes += part->type.lanes;
      }
      return in.vector(in[0].scalar, lanes);
    }
    case Typing::Logical:
      for (Expr operand : operands) in.require(is_condition(operand->type.scalar), "it takes bools or integers");
      return {ScalarType::Bool, in.common_lanes()};
    case Typing::Select:
      in.require(is_condition(in[0].scalar), "the condition must be bool or an integer");
      in.require(in[1] == in[2], "the two values must have one type");
      in.require(in[0].lanes == 1 || in[0].lanes == in[1].lanes,
                 "the condition must be a scalar or have the values' lanes");
      return in[1];
    case Typing::Comparison:
      in.require(is_float(in[0].scalar) == is_float(in[1].scalar) && is_bool(in[0].scalar) == is_bool(in[1].scalar),
                 "it takes two integers, two floats or two bools");
      return {ScalarType::Bool, in.common_lanes()};
    case Typing::Bitwise: return in.common(is_condition, "it takes integers or bools");
    case Typing::Shift:
      in.require(is_integer(in[0].scalar) && is_integer(in[1].scalar), "it takes integers");
      return {in[0].scalar, in.common_lanes()};
    case Typing::Integer: return in.common(is_integer, "it takes integers");
    case Typing::Number: return in.common(is_number, "it takes integers or floats, not bools");
    case Typing::Float: return in.common(is_float, "it takes floats");
    case Typing::FloatTest: return in.common(is_float, "it takes a float").with_scalar(ScalarType::Bool);
    case Typing::F32: return in.common(is_f32, "it takes f32");
    case Typing::Words: return in.common([](ScalarType type) { return type == ScalarType::U32; }, "it takes u32");
    case Typing::UnpackF16:
      in.require(in[0].scalar == ScalarType::U32, "it takes u32");
      return in.vector(ScalarType::F32, in[0].lanes * 2);
    case Typing::PackF16:
      in.require(is_f32(in[0].scalar) && in[0].lanes % 2 == 0, "it takes f32 with an even count of lanes");
      return {ScalarType::U32, in[0].lanes / 2};
    case Typing::MaskComparison:
      in.require(in.common(is_number, "it takes integers or floats").lanes > 1, "it takes vectors");
      return in[0].with_scalar(signed_type(bit_width(in[0].scalar)));
    case Typing::MaskSelect:
      in.require(in[1] == in[2] && is_number(in[1].scalar), "the two values must have one type, and not bool");
      in.require(in.common_lanes() > 1, "it takes vectors");
      in.require(in[0].scalar == signed_type(bit_width(in[1].scalar)),
                 "the mask must be a signed integer as wide as the values");
      return in[1];
  }
  in.refuse("its type must be stated");
}

void check_types(const NodeKey& node) {
  if (info_of(node.op).typing == Typing::Stated) return check_stated(node);
  const Type type = result_type(node.op, node.operands);
  if (type != node.type) Application(node.op, node.operands, node.type).refuse("it gives " + to_string(type));
}

}  // namespace lanecast::ir
