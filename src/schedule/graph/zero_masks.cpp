#include "schedule/graph/zero_masks.h"

#include <algorithm>
#include <cfloat>

#include "schedule/terms/real_range.h"

namespace lanecast::schedule {
namespace {

/// Products of a few such inputs are still finite.
constexpr double kModerateInput = 0x1p24;
constexpr int kDeepestSearch = 8;

bool is_positive_scale(Term term) {
  const RealRange range = real_range(term);
  return !range.may_be_nan && range.low > 0x1p-24 && range.high < 0x1p24;
}

class ZeroMaskFinder {
 public:
  ZeroMaskFinder(Terms& terms, const Stream& stream) : terms_(terms), stream_(stream) {}

  std::vector<Term> inputs;

  /// A condition outside which `term` is `value`, which is 0 or -inf. Null if none is found.
  Term mask_of(Term term, double value, int depth = kDeepestSearch) {
    if (stream_.softmax && term == stream_.softmax->power && value == 0) return stream_.softmax->mask;
    if (term->kind != Kind::Apply || term->type != ScalarType::F32 || depth == 0) return nullptr;
    const std::vector<Term>& operands = term->operands;
    const auto beside = [&](std::size_t own, bool is_scale) -> Term {
      const Term mask = mask_of(operands[own], value, depth - 1);
      return mask && (is_scale ? is_positive_scale(operands[1 - own]) : most_of(operands[1 - own], depth) < FLT_MAX)
                 ? mask
                 : nullptr;
    };
    const auto either_side = [&](bool is_scale) {
      const Term mask = beside(0, is_scale);
      return mask ? mask : beside(1, is_scale);
    };
    switch (term->op) {
      case Op::Where:
        if (operands[2] == terms_.real(term->type, value)) return operands[0];
        return operands[1] == terms_.real(term->type, value) ? terms_.negation(operands[0]) : nullptr;
      case Op::Cast: {
        const bool is_rounding = is_float(operands[0]->type) && is_op(operands[0], Op::Cast);
        if (is_rounding) return mask_of(operands[0]->operands[0], value, depth - 1);
        return value == 0 && operands[0]->type == ScalarType::Bool ? operands[0] : nullptr;
      }
      case Op::Exp:
      case Op::Exp2: return value == 0 ? mask_of(operands[0], -HUGE_VAL, depth - 1) : nullptr;
      case Op::Mul: return either_side(value != 0);
      case Op::Div: return beside(0, true);
      case Op::Add: return value != 0 ? either_side(false) : nullptr;
      case Op::Sub: return value != 0 ? beside(0, false) : nullptr;
      default: return nullptr;
    }
  }

 private:
  /// Infinite where nothing is known.
  double most_of(Term term, int depth) {
    if (const RealRange range = real_range(term); !range.may_be_nan && std::max(-range.low, range.high) < FLT_MAX)
      return std::max(-range.low, range.high);
    for (const Product& score : stream_.scores) {
      if (term != score.result || !score.is_dot()) continue;
      inputs.insert(inputs.end(), {score.left[0].value, score.right[0].value});
      return kModerateInput * kModerateInput * static_cast<double>(score.depth.size->high);
    }
    const bool is_of_cell = depends_on(term, stream_.rows().axes) && depends_on(term, stream_.keys().axes);
    if (!is_of_cell && find_all(term, Kind::Placeholder).empty()) {
      inputs.push_back(term);
      return kModerateInput;
    }
    if (term->kind != Kind::Apply || depth == 0) return HUGE_VAL;
    const auto operand = [&](std::size_t n) { return 2 * std::max(most_of(term->operands[n], depth - 1), 1.0); };
    switch (term->op) {
      case Op::Negate: return operand(0);
      case Op::Add:
      case Op::Sub: return operand(0) + operand(1);
      case Op::Mul: return operand(0) * operand(1);
      default: return HUGE_VAL;
    }
  }

  Terms& terms_;
  const Stream& stream_;
};

}  // namespace

std::optional<ZeroMask> find_zero_mask(Terms& terms, const Stream& stream) {
  ZeroMaskFinder finder(terms, stream);
  Term mask = stream.softmax ? stream.softmax->mask : nullptr;
  if (mask && stream.softmax->logit->has_check) return std::nullopt;
  for (const Field& field : stream.fields()) {
    const Term own =
        field.reduction == Reduction::Sum && !field.body->has_check ? finder.mask_of(field.body, 0) : nullptr;
    if (!own || (mask && own != mask)) return std::nullopt;
    mask = own;
  }
  if (!mask) return std::nullopt;
  ZeroMask found = {mask, {}, finder.inputs.empty() ? FLT_MAX : kModerateInput};
  for (Term input : joined(stream.weighted_values(), finder.inputs)) {
    if (input->has_check) return std::nullopt;
    if (!contains(found.inputs, input)) found.inputs.push_back(input);
  }
  return found;
}

}  // namespace lanecast::schedule
