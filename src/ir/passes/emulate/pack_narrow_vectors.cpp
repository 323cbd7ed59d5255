#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "ir/passes/emulate.h"
#include "ir/passes/emulate/lowering.h"
#include "ir/passes/emulate/words.h"

namespace lanecast::ir {
namespace {

int bits_of(Type type) { return bit_width(type.scalar) * type.lanes; }
Type words_for(Type type) { return {kWord, static_cast<int>(ceil_div(bits_of(type), 32))}; }

Expr pack(Expr value) { return pack_lanes(value, bit_width(value->type.scalar)); }
Expr unpack(Expr words, Type type) {
  return cast(type.scalar, unpack_lanes(words, bit_width(type.scalar), type.lanes));
}

class NarrowVectors : public Lowering {
 public:
  NarrowVectors(Kernel& kernel, Pool& pool, const Target& target) : Lowering(kernel, pool), target_(target) {}

  void apply() {
    if (!uses_type(kernel(), [&](Type type) { return is_packed(type); })) return;
    choose_variables();
    run();
  }

 private:
  /// A CPU is better at moving lanes than at shifting them.
  bool is_packed(Type type) const {
    return is_narrow(type.scalar) && (!target_.cpu || is_widened(target_, type.scalar));
  }
  bool is_whole_words(Type type) const { return is_packed(type) && bits_of(type) % 32 == 0; }

  /// Whether the value is to hand as words, with no work on its lanes.
  bool is_moved(Expr old) {
    if (!is_whole_words(old->type)) return false;
    if (const auto known = moved_.find(old); known != moved_.end()) return known->second;
    const auto moved = [&](Expr operand) { return is_moved(operand); };
    const std::vector<Expr>& operands = old->operands;
    bool result = false;
    switch (old->op) {
      case Op::Constant: result = true; break;
      case Op::Variable: result = in_words_.contains(old->variable); break;
      case Op::Bitcast: result = !is_packed(operands[0]->type) || moved(operands[0]); break;
      case Op::Cast:
        result = size_of(operands[0]->type.scalar) == size_of(old->type.scalar) && moved(operands[0]);
        break;
      case Op::Concat: result = std::ranges::all_of(operands, moved); break;
      case Op::Slice: result = old->bits * bit_width(old->type.scalar) % 32 == 0 && moved(operands[0]); break;
      case Op::Select: result = operands[0]->type.lanes == 1 && moved(operands[1]) && moved(operands[2]); break;
      default: break;
    }
    return moved_[old] = result;
  }

  /// A variable holds words if it starts as moved ones, and is never given the result of arithmetic.
  void choose_variables() {
    std::unordered_set<const Variable*> computed;
    for_each_stmt(kernel().body, [&](const Stmt& stmt) {
      const Assign* assign = stmt.as<Assign>();
      if (assign == nullptr) return;
      const Expr value = assign->value;
      const bool chooses_whole = value->op == Op::Select && value->operands[0]->type.lanes == 1;
      if (is_lanewise(value->op) && !chooses_whole) computed.insert(assign->variable);
    });
    for_each_stmt(kernel().body, [&](const Stmt& stmt) {
      const Let* let = stmt.as<Let>();
      if (let != nullptr && !computed.contains(let->variable) && is_moved(let->value)) in_words_.insert(let->variable);
    });
  }

  Expr words(Expr old) {
    if (const auto known = words_.find(old); known != words_.end()) return known->second;
    const Expr result = find_words(old);
    return words_[old] = result;
  }

  Expr find_words(Expr old) {
    const Type type = words_for(old->type);
    if (!is_packed(old->type) && bits_of(old->type) % 32 == 0) return bitcast(type, one(old));
    if (old->op == Op::Bitcast) return words(old->operands[0]);
    if (!is_moved(old) || old->op == Op::Constant) return pack(one(old));
    const std::vector<Expr>& operands = old->operands;
    switch (old->op) {
      case Op::Variable: return Lowering::lower(old).front();
      case Op::Slice:
        return slice(words(operands[0]), static_cast<int>(old->bits) * bit_width(old->type.scalar) / 32, type.lanes);
      case Op::Select: return call(Op::Select, {one(operands[0]), words(operands[1]), words(operands[2])});
      default: break;
    }
    std::vector<Expr> pieces;
    for (const Expr operand : operands) pieces.push_back(words(operand));
    return concat(pieces);
  }

  Parts lower(Expr node) override {
    if (in_words_.contains(node->variable)) return {unpack(words(node), node->type)};
    if (node->op != Op::Bitcast) return Lowering::lower(node);
    const Expr source = node->operands[0];
    if (source->type.lanes == node->type.lanes || !(is_packed(source->type) || is_packed(node->type)))
      return Lowering::lower(node);
    return {is_packed(node->type) || bits_of(node->type) < 32 ? unpack(words(source), node->type)
                                                              : bitcast(node->type, words(source))};
  }

  Parts held(const Variable* old, Expr value) override {
    return in_words_.contains(old) ? Parts{words(value)} : parts(value);
  }

  std::optional<Facts> facts_of_part(const Variable& old, std::size_t place) override {
    return in_words_.contains(&old) ? std::nullopt : Lowering::facts_of_part(old, place);
  }

  void store(const Access& to, Expr value) override {
    const bool as_words = is_widened(target_, value->type.scalar) ? fills_words(to.index, value->type)
                                                                  : is_wide_access(to.index, value->type);
    if (!is_packed(value->type) || !as_words) return Lowering::store(to, value);
    const Access target = lowered(to);
    writer().store(target, bitcast(value->type, words(value)));
  }

  const Target& target_;
  std::unordered_set<const Variable*> in_words_;
  std::unordered_map<Expr, bool> moved_;
  std::unordered_map<Expr, Expr> words_;
};

}  // namespace

void pack_narrow_vectors(Module& module, const Target& target) {
  for (Kernel& kernel : module.kernels) NarrowVectors(kernel, *module.pool, target).apply();
}

}  // namespace lanecast::ir
