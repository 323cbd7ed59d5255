#include "support/size_expr.h"

#include <algorithm>
#include <utility>

#include "support/fail.h"
#include "support/scalar.h"

namespace lanecast {

struct SizeExpr::Node {
  SizeOp op = SizeOp::Symbol;
  std::vector<SizeExpr> operands = {};
  int position = 0;
  std::string name = {};
  int terms = 1;  ///< With shared operands counted each time.
  int depth = 1;
};

namespace {

// Formulas are walked as trees, on the caller's stack, at each call of a kernel.
constexpr int kMaxTerms = 100'000;
constexpr int kMaxDepth = 2'000;

constexpr int kPrimary = 10;

struct Spelling {
  std::string_view text;
  int precedence = kPrimary;  ///< `kPrimary` for a function.
};

Spelling spelling_of(SizeOp op) {
  using enum SizeOp;
  switch (op) {
    case Or: return {"||", 1};
    case And: return {"&&", 2};
    case Equal: return {"==", 3};
    case NotEqual: return {"!=", 3};
    case Less: return {"<", 3};
    case LessEqual: return {"<=", 3};
    case BitOr: return {"|", 4};
    case BitXor: return {"^", 5};
    case BitAnd: return {"&", 6};
    case ShiftLeft: return {"<<", 7};
    case ShiftRight: return {">>", 7};
    case Add: return {"+", 8};
    case Sub: return {"-", 8};
    case Mul: return {"*", 9};
    case Div: return {"//", 9};
    case Mod: return {"%", 9};
    case Min: return {"min"};
    case Max: return {"max"};
    case Select: return {"where"};
    default: return {};
  }
}

WideInt exact_result(SizeOp op, std::int64_t a, std::int64_t b) {
  using enum SizeOp;
  const bool count_fits = b >= 0 && b < 64;
  switch (op) {
    case Add: return WideInt{a} + b;
    case Sub: return WideInt{a} - b;
    case Mul: return WideInt{a} * b;
    case Div: return b == 0 ? 0 : (WideInt{a} - floor_mod(a, b)) / b;
    case Mod: return floor_mod(a, b);
    case Min: return std::min(a, b);
    case Max: return std::max(a, b);
    case ShiftLeft: return count_fits ? WideInt{a} << b : 0;
    case ShiftRight: return a >> (count_fits ? b : 63);
    case BitAnd: return a & b;
    case BitOr: return a | b;
    case BitXor: return a ^ b;
    case Equal: return a == b;
    case NotEqual: return a != b;
    case Less: return a < b;
    case LessEqual: return a <= b;
    case And: return a != 0 && b != 0;
    case Or: return a != 0 || b != 0;
    default: bug("a size operation is not binary");
  }
}

bool fits(WideInt value) { return value >= INT64_MIN && value <= INT64_MAX; }

std::int64_t checked_result(SizeOp op, std::int64_t a, std::int64_t b) {
  const WideInt result = exact_result(op, a, b);
  if (!fits(result)) {
    fail(ErrorKind::Data, "the sizes are too large: {} {} {} does not fit 64 bits", a, name_of(op), b);
  }
  return static_cast<std::int64_t>(result);
}

bool is_condition(const SizeExpr& e) { return e.op() >= SizeOp::Equal && e.op() <= SizeOp::Or; }

/// What `e` adds to its first operand, if it is a sum or difference with a constant.
std::optional<WideInt> constant_offset(SizeOp op, std::span<const SizeExpr> operands) {
  if ((op != SizeOp::Add && op != SizeOp::Sub) || !operands[1].constant()) return std::nullopt;
  const WideInt offset = *operands[1].constant();
  return op == SizeOp::Add ? offset : -offset;
}

/// Merges `x + 2 - 3`, so that a long chain of stencils keeps short extents.
std::optional<SizeExpr> merge_offsets(SizeOp op, std::span<const SizeExpr> operands) {
  const auto outer = constant_offset(op, operands);
  const auto inner = constant_offset(operands[0].op(), operands[0].operands());
  if (!outer || !inner) return std::nullopt;
  const WideInt total = *outer + *inner;
  if (!fits(total) || !fits(-total)) return std::nullopt;
  const SizeExpr& base = operands[0].operands()[0];
  return total < 0 ? base - static_cast<std::int64_t>(-total) : base + static_cast<std::int64_t>(total);
}

std::optional<SizeExpr> fold(SizeOp op, std::span<const SizeExpr> operands) {
  using enum SizeOp;
  const auto a = operands[0].constant();
  const auto b = operands[1].constant();
  if (op == Select) return a ? std::optional(operands[*a != 0 ? 1 : 2]) : std::nullopt;
  if (a && b) return checked_result(op, *a, *b);
  if ((op == Add && a == 0) || (op == Mul && a == 1)) return operands[1];
  if (((op == Add || op == Sub) && b == 0) || ((op == Mul || op == Div) && b == 1)) return operands[0];
  if ((op == Mul && (a == 0 || b == 0)) || (op == Mod && b == 1)) return 0;
  if ((op == And || op == Or) && (a || b)) {
    const bool known = (a ? *a : *b) != 0;
    const SizeExpr& other = operands[a ? 1 : 0];
    if (known == (op == Or)) return known ? 1 : 0;
    if (is_condition(other)) return other;
  }
  return merge_offsets(op, operands);
}

}  // namespace

std::string_view name_of(SizeOp op) { return spelling_of(op).text; }

SizeExpr::SizeExpr(std::int64_t constant) : constant_(constant) {}

SizeExpr SizeExpr::symbol(int position, std::string name) {
  SizeExpr result;
  result.node_ = std::make_shared<const Node>(Node{.position = position, .name = std::move(name)});
  return result;
}

SizeExpr SizeExpr::make(SizeOp op, std::vector<SizeExpr> operands) {
  if (op <= SizeOp::Symbol || op > SizeOp::Select || operands.size() != (op == SizeOp::Select ? 3U : 2U)) {
    bug("a size operation has the wrong number of operands");
  }
  if (auto folded = fold(op, operands)) return *folded;
  Node node{.op = op, .operands = std::move(operands)};
  for (const SizeExpr& operand : node.operands) {
    node.terms += operand.node_ ? operand.node_->terms : 1;
    node.depth = std::max(node.depth, operand.node_ ? operand.node_->depth + 1 : 1);
  }
  if (node.terms > kMaxTerms || node.depth > kMaxDepth) {
    fail(ErrorKind::Program, "a formula of dynamic sizes is past the limit of 100,000 terms, nested 2,000 deep");
  }
  SizeExpr result;
  result.node_ = std::make_shared<const Node>(std::move(node));
  return result;
}

SizeOp SizeExpr::op() const { return node_ ? node_->op : SizeOp::Constant; }

std::span<const SizeExpr> SizeExpr::operands() const {
  return node_ ? std::span<const SizeExpr>(node_->operands) : std::span<const SizeExpr>();
}

std::optional<std::int64_t> SizeExpr::constant() const { return node_ ? std::nullopt : std::optional(constant_); }

int SizeExpr::position() const {
  if (op() != SizeOp::Symbol) bug("the size {} is not a symbol", to_string());
  return node_->position;
}

std::int64_t SizeExpr::evaluate(std::span<const std::int64_t> sizes) const {
  if (!node_) return constant_;
  if (node_->op == SizeOp::Symbol) {
    if (static_cast<std::size_t>(node_->position) >= sizes.size()) bug("the size {} has no value", node_->name);
    return sizes[node_->position];
  }
  const std::int64_t first = node_->operands[0].evaluate(sizes);
  if (node_->op == SizeOp::Select) return node_->operands[first != 0 ? 1 : 2].evaluate(sizes);
  if (node_->op == SizeOp::And && first == 0) return 0;
  if (node_->op == SizeOp::Or && first != 0) return 1;
  return checked_result(node_->op, first, node_->operands[1].evaluate(sizes));
}

std::string SizeExpr::to_string() const {
  if (!node_) return std::to_string(constant_);
  if (node_->op == SizeOp::Symbol) return node_->name;
  const Spelling spelling = spelling_of(node_->op);
  const std::vector<SizeExpr>& operands = node_->operands;
  if (spelling.precedence == kPrimary) {
    std::string text = std::string(spelling.text) + "(";
    for (const SizeExpr& operand : operands) text += operand.to_string() + (&operand == &operands.back() ? ")" : ", ");
    return text;
  }
  const auto side = [](const SizeExpr& e, int loosest) {
    return spelling_of(e.op()).precedence < loosest ? "(" + e.to_string() + ")" : e.to_string();
  };
  const bool chains = spelling.precedence != spelling_of(SizeOp::Less).precedence;
  return fmt::format("{} {} {}", side(operands[0], spelling.precedence + (chains ? 0 : 1)), spelling.text,
                     side(operands[1], spelling.precedence + 1));
}

bool SizeExpr::operator==(const SizeExpr& other) const {
  if (node_ == other.node_) return constant_ == other.constant_;
  return node_ && other.node_ && node_->op == other.node_->op && node_->position == other.node_->position &&
         node_->terms == other.node_->terms && node_->operands == other.node_->operands;
}

SizeExpr operator+(const SizeExpr& a, const SizeExpr& b) { return SizeExpr::make(SizeOp::Add, {a, b}); }
SizeExpr operator-(const SizeExpr& a, const SizeExpr& b) { return SizeExpr::make(SizeOp::Sub, {a, b}); }
SizeExpr operator*(const SizeExpr& a, const SizeExpr& b) { return SizeExpr::make(SizeOp::Mul, {a, b}); }

SizeExpr ceil_div(const SizeExpr& a, const SizeExpr& b) { return SizeExpr::make(SizeOp::Div, {a + (b - 1), b}); }

SizeExpr product(std::span<const SizeExpr> factors) {
  // An empty tensor is never too large, whatever its other extents.
  if (std::find(factors.begin(), factors.end(), SizeExpr(0)) != factors.end()) return 0;
  SizeExpr result = 1;
  for (const SizeExpr& factor : factors) result = result * factor;
  return result;
}

}  // namespace lanecast
