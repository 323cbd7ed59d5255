#include "runtime/store/archive.h"

#include "support/fail.h"

namespace lanecast::runtime {
namespace {

constexpr int kMaxFormulaDepth = 2000;

}  // namespace

void Archive::expect(bool holds, std::string_view otherwise) const {
  if (!holds) fail(reading_ ? ErrorKind::Data : ErrorKind::Internal, "it holds {}", otherwise);
}

void Archive::symbols(std::vector<std::string>& names) {
  transfer(names);
  symbols_ = names;
}

void Archive::transfer(std::uint64_t& value) {
  if (!reading_) {
    std::uint64_t rest = value;
    for (; rest >= 0x80; rest >>= 7) output_ += static_cast<char>(rest | 0x80);
    output_ += static_cast<char>(rest);
    return;
  }
  value = 0;
  for (int shift = 0;; shift += 7) {
    expect(!input_.empty() && shift < 64, "a number without an end");
    const auto byte = static_cast<std::uint8_t>(input_.front());
    input_.remove_prefix(1);
    value |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return;
  }
}

void Archive::transfer(std::int64_t& value) {
  std::uint64_t zigzag = static_cast<std::uint64_t>(value) << 1 ^ static_cast<std::uint64_t>(value >> 63);
  transfer(zigzag);
  value = static_cast<std::int64_t>(zigzag >> 1 ^ (0 - (zigzag & 1)));
}

void Archive::transfer(std::string& text) {
  std::uint64_t size = text.size();
  transfer(size);
  if (!reading_) {
    output_ += text;
    return;
  }
  expect(size <= input_.size(), "a string without an end");
  text = input_.substr(0, size);
  input_.remove_prefix(size);
}

void Archive::transfer(std::vector<bool>& flags) {
  std::string bytes(flags.begin(), flags.end());
  transfer(bytes);
  flags.assign(bytes.begin(), bytes.end());
}

void Archive::transfer(SizeExpr& formula) {
  if (reading_) {
    formula = read_formula(0);
  } else {
    write_formula(formula);
  }
}

void Archive::write_formula(const SizeExpr& formula) {
  SizeOp op = formula.op();
  enumerator(op, SizeOp::Select);
  if (op == SizeOp::Constant || op == SizeOp::Symbol) {
    std::int64_t value = op == SizeOp::Constant ? *formula.constant() : formula.position();
    transfer(value);
  }
  for (const SizeExpr& operand : formula.operands()) write_formula(operand);
}

SizeExpr Archive::read_formula(int depth) {
  expect(depth <= kMaxFormulaDepth, "a formula that is nested too deeply");
  SizeOp op{};
  enumerator(op, SizeOp::Select);
  if (op == SizeOp::Constant || op == SizeOp::Symbol) {
    std::int64_t value = 0;
    transfer(value);
    if (op == SizeOp::Constant) return value;
    expect(static_cast<std::uint64_t>(value) < symbols_.size(), "an unknown size");
    return SizeExpr::symbol(static_cast<int>(value), symbols_[value]);
  }
  std::vector<SizeExpr> operands(op == SizeOp::Select ? 3 : 2);
  for (SizeExpr& operand : operands) operand = read_formula(depth + 1);
  return SizeExpr::make(op, std::move(operands));
}

}  // namespace lanecast::runtime
