#include "algebra/sandbox.h"

#include <fmt/core.h>

#include <algorithm>

#include "ir/build.h"
#include "ir/text.h"

namespace lanecast::test {

using ir::Expr;
using ir::Facts;
using ir::Lanes;
using ir::Op;
using ir::Type;

namespace {

std::string show(Type type, const Lanes& value) {
  std::string text;
  for (int lane = 0; lane < type.lanes; ++lane) text += " " + format_scalar(type.scalar, value[lane]);
  return text;
}

/// What a buffer holds, or nothing outside it.
std::optional<std::uint64_t> element(const ir::Buffer& buffer, WideInt index) {
  const bool is_table = buffer.space == ir::Space::Constant;
  if (index < 0 || (is_table && index >= buffer.elements)) return std::nullopt;
  const auto place = static_cast<std::uint64_t>(index);
  return is_table ? buffer.table[place]
                  : integer_bits(unsigned_type(8), place * 37) % (buffer.element == ScalarType::Bool ? 2 : 251);
}

}  // namespace

Sandbox::Sandbox(ir::Pool& pool, std::uint64_t seed)
    : pool_(pool), random_(seed), expressions_(pool, random_, {.leaf = [this](Type type) { return leaf(type); }}) {}

Expr Sandbox::variable(Type type) {
  std::optional<Facts> facts;
  if (is_integer(type.scalar) && random_.chance(75)) {
    const WideInt a = random_.chance(60) ? 0 : integer_value(type.scalar, random_.value(type.scalar));
    const WideInt b = random_.chance(60) ? a + random_.pick({1, 3, 7, 20, 100})
                                         : integer_value(type.scalar, random_.value(type.scalar));
    facts = {std::min(a, b), std::max(a, b), random_.pick({0, 0, 0, 1, 2, 4})};
  }
  const ir::Variable* made = pool_.variable(fmt::format("v{}", pool_.node_count()), type, false, facts);
  return pool_.make({.op = Op::Variable, .type = type, .variable = made});
}

Expr Sandbox::load(Type type, Expr index, Expr predicate) {
  ir::Buffer buffer = {.name = "memory", .element = type.scalar};
  if (random_.chance(30)) {
    buffer.space = ir::Space::Constant;
    for (buffer.elements = 0; buffer.elements < 24; ++buffer.elements)
      buffer.table.push_back(random_.value(type.scalar));
  }
  return pool_.make({.op = Op::Load, .type = type, .operands = {index, predicate}, .buffer = pool_.buffer(buffer)});
}

Expr Sandbox::leaf(Type type) {
  for (Expr known : recent_) {
    if (known->type == type && random_.chance(40)) return known;
  }
  if (random_.chance(4)) {
    const Expr index = expressions_.any({expressions_.scalar_type(is_integer), random_.pick({1, type.lanes})}, 1);
    return load(type, index, expressions_.any({ScalarType::Bool, random_.pick({1, type.lanes})}, 0));
  }
  if (recent_.size() == 6) recent_.erase(recent_.begin());
  return recent_.emplace_back(variable(type));
}

Lanes Sandbox::choose(Type type, const Facts& facts) {
  Lanes value = {};
  for (int lane = 0; lane < type.lanes; ++lane) {
    value[lane] = random_.value(type.scalar);
    if (is_float(type.scalar)) continue;
    WideInt number = integer_value(type.scalar, value[lane]);
    if (number < facts.low || number > facts.high) number = facts.low + random_.next() % (facts.high - facts.low + 1);
    number = random_.pick({number, number, facts.low, facts.high});
    value[lane] = integer_bits(type.scalar, number >> facts.zero_bits << facts.zero_bits);
  }
  return value;
}

const Lanes& Sandbox::value_of(Expr node) {
  if (const auto known = values_.find(node); known != values_.end()) return known->second;
  std::vector<Lanes> operands;
  for (Expr operand : node->operands) operands.push_back(value_of(operand));
  Lanes value = {};
  if (node->op == Op::Variable) {
    value = choose(node->type, node->variable->facts);
  } else if (node->op == Op::Load) {
    const Type index = node->operands[0]->type;
    for (int lane = 0; lane < node->type.lanes; ++lane) {
      if (operands[1][lane % node->operands[1]->type.lanes] == 0) continue;
      const WideInt place = integer_value(index.scalar, operands[0][lane % index.lanes]) + lane / index.lanes;
      const std::optional<std::uint64_t> held = element(*node->buffer, place);
      out_of_range_ = out_of_range_ || !held;
      value[lane] = held.value_or(0);
    }
  } else {
    value = ir::evaluate(*node.get(), operands);
  }
  check_facts(node, value, operands);
  return values_[node] = value;
}

void Sandbox::check_facts(Expr node, const Lanes& value, std::span<const Lanes> operands) {
  const ScalarType type = node->type.scalar;
  if (is_float(type)) return;
  for (int lane = 0; lane < node->type.lanes; ++lane) {
    const WideInt number = integer_value(type, value[lane]);
    const Facts& facts = node->facts;
    bool holds = number >= facts.low && number <= facts.high && number % (WideInt{1} << facts.zero_bits) == 0;
    if (!node->may_wrap && (node->op == Op::Add || node->op == Op::Sub || node->op == Op::Mul)) {
      const WideInt a = integer_value(type, operands[0][lane]);
      const WideInt b = integer_value(type, operands[1][lane]);
      holds = holds && number == (node->op == Op::Add ? a + b : node->op == Op::Sub ? a - b : a * b);
    }
    if (!holds) broken_fact_ = fmt::format("{} breaks its facts:{}", ir::print(node), show(node->type, value));
  }
}

testing::AssertionResult Sandbox::agree(Expr before, Expr after, bool signed_zeros) {
  const auto failure = [&] {
    testing::AssertionResult result = testing::AssertionFailure();
    result << ir::to_string(before->type) << " " << ir::print(before) << "\nbecame " << ir::print(after) << "\n";
    for (const auto& [node, value] : values_) {
      if (node->op != Op::Variable) continue;
      result << node->variable->name << ": " << ir::to_string(node->type) << " =" << show(node->type, value) << "\n";
    }
    return result;
  };
  if (before->type != after->type) return failure() << "of type " << ir::to_string(after->type);
  for (int round = 0; round < 6; ++round) {
    values_.clear();
    out_of_range_ = false;
    broken_fact_.clear();
    const Lanes expected = value_of(before);
    if (out_of_range_) continue;
    const Lanes actual = value_of(after);
    if (out_of_range_) return failure() << "which reads out of range";
    if (!broken_fact_.empty()) return failure() << broken_fact_;
    for (int lane = 0; lane < before->type.lanes; ++lane) {
      if (same_value(before->type.scalar, expected[lane], actual[lane], signed_zeros)) continue;
      return failure() << "gives" << show(after->type, actual) << ", not" << show(before->type, expected);
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace lanecast::test
