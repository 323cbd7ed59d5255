#include "algebra/random/expressions.h"

#include <algorithm>

#include "ir/build.h"

namespace lanecast::test {

using ir::Expr;
using ir::Op;
using ir::Type;

std::vector<ScalarType> all_scalar_types() {
  using enum ScalarType;
  return {Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64};
}

Expr make(Op op, std::vector<Expr> operands) { return make(op, ir::result_type(op, operands), operands); }

Expr make(Op op, Type type, std::vector<Expr> operands, std::uint64_t bits) {
  ir::Pool& pool = *operands[0]->pool;
  return pool.make({op, type, std::move(operands), bits});
}

Expr number_like(Expr example, double value) {
  if (is_float(example->type.scalar)) return ir::real(*example->pool, example->type, value);
  return ir::integer(*example->pool, example->type, static_cast<WideInt>(value));
}

Expr converted(ScalarType type, Expr value) {
  return value->type.scalar == type ? value : make(Op::Cast, value->type.with_scalar(type), {value});
}

Expr settled_bits(Expr real) {
  const Expr settled = make(Op::Less, {number_like(real, 0), make(Op::Abs, {real})});
  return make(Op::Bitcast, real->type.with_scalar(unsigned_type(bit_width(real->type.scalar))),
              {make(Op::Select, {settled, real, number_like(real, 1)})});
}

ScalarType Expressions::scalar_type(bool (*accepts)(ScalarType)) {
  while (true) {
    const ScalarType type = random_.pick(options_.types);
    if (accepts == nullptr || accepts(type)) return type;
  }
}

Expr Expressions::constant(Type type) { return ir::constant_bits(pool_, type, random_.value(type.scalar)); }

Expr Expressions::condition(int lanes, int depth) {
  return any({random_.chance(70) ? ScalarType::Bool : scalar_type(is_integer), lanes}, depth);
}

Expr Expressions::any(Type type, int depth) {
  if (depth <= 0 || random_.chance(8)) {
    const Expr leaf = random_.chance(85) ? options_.leaf(type) : Expr();
    return leaf ? leaf : constant(type);
  }
  --depth;
  const int kind = random_.below(100);
  if (kind < 12) return rearranged(type, depth);
  if (kind < 24) return make(Op::Cast, type, {any(type.with_scalar(scalar_type()), depth)});
  if (kind < 34) {
    return make(Op::Select,
                {condition(random_.chance(25) ? 1 : type.lanes, depth), any(type, depth), any(type, depth)});
  }
  if (type.scalar == ScalarType::Bool) return truth(type, depth);
  if (kind < 39) return reinterpreted(type, depth);
  if (is_float(type.scalar)) return kind < 55 ? inexact(type, depth) : real(type, depth);
  return kind < 60 ? index(type, depth) : integer(type, depth);
}

Expr Expressions::rearranged(Type type, int depth) {
  const Type scalar = type.with_lanes(1);
  const int kind = type.lanes == 1 ? 0 : random_.below(4);
  if (kind == 1) return make(Op::Broadcast, type, {any(scalar, depth)});
  if (kind == 2 && is_integer(type.scalar)) return make(Op::Ramp, type, {any(scalar, depth), any(scalar, 0)});

  const Expr whole = any(type.with_lanes(std::max(type.lanes, random_.pick({2, 3, 4, 8, 16}))), depth);
  const int first = random_.between(0, whole->type.lanes - type.lanes);
  if (kind == 0) return make(Op::Slice, type, {whole}, first);
  std::vector<Expr> parts;
  for (int done = 0; done < type.lanes; done += parts.back()->type.lanes) {
    Type part = type.with_lanes(std::max(lanes(), type.lanes / 4));
    if (done + part.lanes > type.lanes) part.lanes = 1;
    parts.push_back(random_.chance(70) ? make(Op::Slice, part, {whole}, first + done) : any(part, 0));
  }
  return make(Op::Concat, parts);
}

Expr Expressions::reinterpreted(Type type, int depth) {
  const int bytes = static_cast<int>(size_of(type.scalar)) * type.lanes;
  Type from = {scalar_type([](ScalarType scalar) { return scalar != ScalarType::Bool; })};
  from.lanes = bytes / static_cast<int>(size_of(from.scalar));
  if (bytes % size_of(from.scalar) != 0 || !ir::is_lane_count(from.lanes)) from = type;
  Expr source = any(from, depth);
  if (is_float(from.scalar)) source = settled_bits(source);
  if (!is_float(type.scalar)) return make(Op::Bitcast, type, {source});

  // One bit of the exponent is set, to keep away from subnormals.
  const Expr pattern = make(Op::Bitcast, type.with_scalar(unsigned_type(bit_width(type.scalar))), {source});
  const Expr bit = ir::integer(pool_, pattern->type, WideInt{1} << (bit_width(type.scalar) - 2));
  return make(Op::Bitcast, type, {make(Op::BitOr, {pattern, bit})});
}

Expr Expressions::apply(Op op, const std::function<Expr()>& operand) {
  std::vector<Expr> operands(ir::info_of(op).arity);
  for (Expr& each : operands) each = operand();
  return make(op, operands);
}

Expr Expressions::truth(Type type, int depth) {
  using enum Op;
  const int kind = random_.below(10);
  if (kind < 3)
    return apply(random_.pick({LogicalAnd, LogicalOr, LogicalNot}), [&] { return condition(type.lanes, depth); });
  if (kind < 4) return apply(random_.pick({BitAnd, BitOr, BitXor, BitNot}), [&] { return any(type, depth); });
  if (kind < 5) {
    return apply(random_.pick({IsNan, IsInf, IsFinite}),
                 [&] { return any(type.with_scalar(scalar_type(is_float)), depth); });
  }
  const Expr left = any(type.with_scalar(scalar_type()), depth);
  Type other = left->type;
  if (other.scalar != ScalarType::Bool && random_.chance(40)) {
    other.scalar = scalar_type(is_float(other.scalar) ? is_float : is_integer);
  }
  return make(random_.pick({Equal, NotEqual, Less, Less, LessEqual}), {left, any(other, depth)});
}

/// The shapes that subscripts take, with small bounds for range analysis to work on.
Expr Expressions::index(Type type, int depth) {
  using enum Op;
  if (type.lanes > 1 && random_.chance(30)) {
    const Expr base = index(type.with_lanes(1), depth - 1);
    return make(Ramp, type, {base, number_like(base, random_.pick({1, 1, 1, 2, 0, -1}))});
  }
  const Expr left = depth > 0 && random_.chance(60) ? index(type, depth - 1) : any(type, depth);
  if (depth > 0 && random_.chance(25)) return make(random_.pick({Add, Add, Sub}), {left, index(type, depth - 1)});
  const Op op = random_.pick({Add, Sub, Mul, Mul, Mul, FloorDiv, Mod, Mod, Min, Max, BitAnd});
  return make(op, {left, number_like(left, random_.pick({1, 2, 3, 4, 4, 6, 8, 12, 15, 16, 64}))});
}

Expr Expressions::integer(Type type, int depth) {
  using enum Op;
  if (random_.chance(15)) {
    const Op shift = random_.pick({ShiftLeft, ShiftRight});
    return make(shift, {any(type, depth), any(type.with_scalar(scalar_type(is_integer)), depth)});
  }
  const Op op = random_.pick(
      {BitAnd, BitOr, BitXor, BitNot, Popcount, Clz, Negate, Abs, Sign, Add, Add, Sub, Mul, FloorDiv, Mod, Min, Max});
  return apply(op, [&] { return any(type, depth); });
}

Expr Expressions::real(Type type, int depth) {
  using enum Op;
  const Op op = random_.pick({Negate, Abs, Sign, Add, Add, Sub, Min, Max, Round, Floor, Ceil, Trunc});
  return apply(op, [&] { return any(type, depth); });
}

Expr Expressions::inexact(Type type, int depth) {
  using enum Op;
  const auto maths = static_cast<Op>(random_.between(static_cast<int>(Sqrt), static_cast<int>(Pow)));
  const Op op = random_.pick({Mul, Mul, Fma, Div, FloorDiv, Mod, maths, maths});
  if (!options_.portable) return apply(op, [&] { return any(type, depth); });

  // Whole numbers from -8 to 7 have exact products in every float type.
  const auto tame = [&] {
    const Expr source = any(type.with_scalar(ScalarType::I32), depth);
    return converted(type.scalar, make(Sub, {make(BitAnd, {source, number_like(source, 15)}), number_like(source, 8)}));
  };
  if (op == Mul || op == Fma) return apply(op, tame);
  if (op == FloorDiv || op == Mod) return make(op, {tame(), ir::real(pool_, type, random_.pick({0.5, 2.0, -4.0}))});
  // For so few arguments, no result lies on the edge between two steps.
  const Expr result = converted(ScalarType::F32, apply(op, tame));
  const Expr bounded = make(Max, {make(Min, {result, number_like(result, 9)}), number_like(result, -9)});
  return converted(type.scalar, make(Floor, {make(Add, {bounded, number_like(result, 0.3917)})}));
}

}  // namespace lanecast::test
