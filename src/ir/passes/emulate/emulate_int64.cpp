// A 64-bit integer is held as its low words and its high words. `lower_storage` has left none in memory.

#include <algorithm>

#include "ir/passes/emulate.h"
#include "ir/passes/emulate/lowering.h"
#include "ir/passes/emulate/word_pair.h"
#include "ir/passes/emulate/words.h"
#include "ir/passes/rewriting.h"
#include "support/fail.h"

namespace lanecast::ir {
namespace {

using word_pair::Pair;

/// Makes a loop over a 64-bit variable count in 32 bits, or else makes it a `While`.
void lower_loop(For loop, Writer& writer) {
  constexpr ScalarType kCounter = ScalarType::I32;
  Pool& pool = writer.pool();
  const Variable* variable = loop.variable;
  const bool fits = loop.begin->facts.fits(kCounter) && loop.end->facts.fits(kCounter) &&
                    loop.step->facts.fits(kCounter) &&
                    loop.end->facts.high + loop.step->facts.high <= highest_value(kCounter);
  if (fits) {
    for (Expr* bound : {&loop.begin, &loop.end, &loop.step}) *bound = cast(kCounter, *bound);
    loop.variable = pool.variable(variable->name, {kCounter}, false, loop_facts(loop.begin, loop.end, loop.step));
    loop.body.insert(loop.body.begin(), {Let{variable, cast(variable->type.scalar, use(pool, loop.variable))}});
    return writer.add({std::move(loop)});
  }
  const Expr end = writer.let("end", loop.end);
  const Expr step = writer.let("stride", loop.step);
  const Expr counter = writer.var("counter", loop.begin);
  loop.body.insert(loop.body.begin(), {Let{variable, counter}});
  loop.body.push_back({Assign{counter->variable, counter + step}});
  writer.add({While{counter < end, std::move(loop.body)}});
}

class Int64 : public Lowering {
 public:
  using Lowering::Lowering;

 private:
  Pair pair(Expr old) { return {parts(old)[0], parts(old)[1]}; }

  std::optional<Facts> facts_of_part(const Variable& old, std::size_t place) override {
    if (!is_int64(old.type)) return Lowering::facts_of_part(old, place);
    if (place == 1) return std::nullopt;
    return old.facts.fits(kWord) ? old.facts : Facts{0, highest_value(kWord), std::min(old.facts.zero_bits, 31)};
  }

  Parts lower(Expr node) override {
    if (is_int64(node->type)) {
      if (node->op == Op::Variable && node->variable->is_mutable) return Lowering::lower(node);
      Pair result = lower_wide(node);
      if (node->facts.fits(ScalarType::I32)) result.high = word_pair::extend(cast(ScalarType::I32, result.low)).high;
      if (node->facts.fits(kWord)) result.high = integer(pool(), result.low->type, 0);
      return {result.low, result.high};
    }
    // An index needs only its low word, which is its first part.
    if (node->op == Op::Load || node->operands.empty() || !is_int64(node->operands[0]->type))
      return Lowering::lower(node);
    return {lower_from_wide(node)};
  }

  Expr lower_from_wide(Expr node) {
    const Pair a = pair(node->operands[0]);
    const bool has_sign = is_signed(node->operands[0]->type.scalar);
    const ScalarType to = node->type.scalar;
    switch (node->op) {
      case Op::Cast: return is_float(to) ? word_pair::to_float(a, has_sign, to) : cast(to, a.low);
      case Op::Bitcast: return join_bits(a, node->type);
      case Op::Equal: return word_pair::equal(a, pair(node->operands[1]));
      case Op::NotEqual: return negation(word_pair::equal(a, pair(node->operands[1])));
      case Op::Less: return word_pair::less(a, pair(node->operands[1]), has_sign);
      case Op::LessEqual: return negation(word_pair::less(pair(node->operands[1]), a, has_sign));
      default: bug("'{}' of a 64-bit integer cannot be emulated", name_of(node->op));
    }
  }

  static Expr join_bits(Pair value, Type type) {
    const int count = value.low->type.lanes;
    std::vector<Expr> pieces;
    for (int place = 0; place < count; ++place) {
      pieces.push_back(
          bitcast(type.with_lanes(type.lanes / count), concat({lane(value.low, place), lane(value.high, place)})));
    }
    return concat(pieces);
  }

  static Pair split_bits(Expr value, int count) {
    const int lanes = value->type.lanes / count;
    std::vector<Expr> lows;
    std::vector<Expr> highs;
    for (int place = 0; place < count; ++place) {
      const Expr words = bitcast({kWord, 2}, slice(value, place * lanes, lanes));
      lows.push_back(lane(words, 0));
      highs.push_back(lane(words, 1));
    }
    return {concat(lows), concat(highs)};
  }

  /// For an operation that treats each word alike.
  Pair word_by_word(Expr node) {
    std::vector<Expr> lows;
    std::vector<Expr> highs;
    for (const Expr operand : node->operands) {
      lows.push_back(parts(operand).front());
      highs.push_back(parts(operand).back());
    }
    const Type type = node->type.with_scalar(kWord);
    return {with_type(node, type, lows), with_type(node, type, highs)};
  }

  Pair lower_ramp(Expr node) {
    const Pair stride = pair(node->operands[1]);
    Pair value = pair(node->operands[0]);
    std::vector<Expr> lows;
    std::vector<Expr> highs;
    for (int place = 0; place < node->type.lanes; ++place, value = word_pair::add(value, stride)) {
      lows.push_back(value.low);
      highs.push_back(value.high);
    }
    return {concat(lows), concat(highs)};
  }

  Pair lower_wide(Expr node) {
    const Type words = node->type.with_scalar(kWord);
    switch (node->op) {
      case Op::Constant:
        return {constant_bits(pool(), words, node->bits & 0xffffffff), constant_bits(pool(), words, node->bits >> 32)};
      case Op::Variable: {
        const Parts held = Lowering::lower(node);
        return {held[0], held[1]};
      }
      case Op::Broadcast:
      case Op::Concat:
      case Op::Slice:
      case Op::Select:
      case Op::BitAnd:
      case Op::BitOr:
      case Op::BitXor:
      case Op::BitNot: return word_by_word(node);
      case Op::Ramp: return lower_ramp(node);
      case Op::NativeFloatToInt: return word_pair::from_float(one(node->operands[0]));
      case Op::Cast:
      case Op::Bitcast: {
        const Expr source = node->operands[0];
        if (is_int64(source->type)) return pair(source);
        return node->op == Op::Cast ? word_pair::extend(one(source)) : split_bits(one(source), node->type.lanes);
      }
      default: return compute(node);
    }
  }

  Pair compute(Expr node) {
    const bool has_sign = is_signed(node->type.scalar);
    const Pair a = pair(node->operands.front());
    const Pair b = pair(node->operands.back());
    switch (node->op) {
      case Op::Negate: return word_pair::negate(a);
      case Op::Abs: {
        const Pair negated = word_pair::negate(a);
        return has_sign ? word_pair::choose(word_pair::is_negative(a), negated, a) : a;
      }
      case Op::Add: return word_pair::add(a, b);
      case Op::Sub: return word_pair::subtract(a, b);
      case Op::Mul: return word_pair::multiply(a, b);
      case Op::Min: return word_pair::choose(word_pair::less(a, b, has_sign), a, b);
      case Op::Max: return word_pair::choose(word_pair::less(a, b, has_sign), b, a);
      case Op::NativeShiftLeft: return word_pair::shift_left(a, b.low & 63);
      case Op::NativeShiftRight: return word_pair::shift_right(a, b.low & 63, has_sign);
      default: bug("'{}' of a 64-bit integer cannot be emulated", name_of(node->op));
    }
  }
};

}  // namespace

void emulate_int64(Module& module, const Target& target) {
  if (target.int64) return;
  for (Kernel& kernel : module.kernels) {
    if (!uses_type(kernel, is_int64)) continue;
    expand_statements(kernel.body, [&](Stmt stmt, Block& out) {
      Writer writer(*module.pool, out);
      For* loop = stmt.as<For>();
      if (loop != nullptr && is_int64(loop->variable->type)) return lower_loop(std::move(*loop), writer);
      writer.add(std::move(stmt));
    });
    Int64(kernel, *module.pool).run();
  }
}

}  // namespace lanecast::ir
