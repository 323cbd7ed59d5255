#include "schedule/contraction/copy_source.h"

#include <algorithm>
#include <cmath>

#include "ir/matrix_layout.h"
#include "schedule/contraction/operand_memory.h"
#include "schedule/estimate.h"

namespace lanecast::schedule::contraction {
namespace {

int piece_of(ScalarType element) { return elements_in(kCopyBytes, element); }

/// The operand is `read` where `guard` holds, and otherwise 0.
struct GuardedRead {
  Term read = nullptr;
  Term guard = nullptr;
};

std::optional<GuardedRead> as_guarded_read(Terms& terms, Term operand, ScalarType element) {
  Term guard = terms.truth(true);
  while (!operand->has_check) {
    if (operand->kind == Kind::Read && operand->type == element) return GuardedRead{operand, guard};
    if (is_op(operand, Op::Where) && operand->operands[2] == terms.constant(operand->type, 0)) {
      guard = terms.both(guard, operand->operands[0]);
      operand = operand->operands[1];
    } else if (is_op(operand, Op::Cast) && is_float(operand->type) == is_float(element) &&
               (operand->type == element || size_of(operand->type) > size_of(element))) {
      operand = operand->operands[0];
    } else {
      break;
    }
  }
  return std::nullopt;
}

std::optional<CopySource> in_place(Planner& planner, const GuardedRead& source, const Span& side, const Span& depth) {
  Terms& terms = planner.terms();
  const ScalarType element = source.read->type;
  const Term read = planner.graph().address(source.read);
  if (read->kind != Kind::Load || planner.graph().stages[read->ref].table) return std::nullopt;
  const Term guard = planner.graph().address(source.guard);
  const Term load = terms.load(read->ref, element, read->operands[0], terms.both(guard, read->operands[1]));
  if (load->kind != Kind::Load) return std::nullopt;
  if (loads_whole_runs(planner, load, depth, piece_of(element))) return CopySource{side, depth, true, load};
  // Matrix units transpose only 16-bit elements.
  if (is_float(element) && loads_whole_runs(planner, load, side, piece_of(element)))
    return CopySource{side, depth, false, load};
  return std::nullopt;
}

/// A window reads each element many times, so it is cheaper to reorder its tensor than to store all that it reads.
std::optional<GuardedRead> reordered(Planner& planner, const std::string& role, const GuardedRead& source,
                                     const Span& depth) {
  Terms& terms = planner.terms();
  const Term read = source.read;
  const Term inner = depth.axes.back();
  const std::vector<Term> shape = planner.graph().stages[read->ref].shape;
  const auto follows = [&](Term subscript) { return depends_on(subscript, inner); };
  const auto place = std::find(read->operands.begin(), read->operands.end(), inner) - read->operands.begin();
  if (place == std::ssize(shape) || std::count_if(read->operands.begin(), read->operands.end(), follows) > 1 ||
      follows(source.guard) || alignment_of(shape[place]) < piece_of(read->type) ||
      alignment_of(inner->extent) < piece_of(read->type) || typical_points(read->axes) < 2 * typical_product(shape)) {
    return std::nullopt;
  }
  std::vector<Term> axes;
  for (Term extent : shape) axes.push_back(terms.axis("place", extent));
  const Term element = terms.read(read->ref, read->type, axes);
  std::vector<Term> subscripts = read->operands;
  for (std::vector<Term>* list : {&axes, &subscripts})
    std::rotate(list->begin() + place, list->begin() + place + 1, list->end());
  const Term stored = store_scratch(planner, role, axes, element);
  return GuardedRead{terms.read(stored->ref, read->type, std::move(subscripts)), source.guard};
}

/// Stores the operand as a matrix whose lines are padded with zeros to whole pieces.
CopySource staged(Planner& planner, const std::string& role, Term operand, const Span& batch, const Span& side,
                  const Span& depth, ScalarType element) {
  Terms& terms = planner.terms();
  const bool along_depth = !is_float(element) || lies_along_depth(planner.graph(), operand, side, depth);
  const Span& lines = along_depth ? side : depth;
  const Span& places = along_depth ? depth : side;
  const Term line = terms.axis("line", lines.size);
  const Term place = terms.axis("place", terms.mul(terms.ceil_div(places.size, piece_of(element)), piece_of(element)));
  TermMap axes;
  locate(terms, lines, line, axes);
  locate(terms, places, terms.min(place, terms.add(places.size, -1)), axes);
  const Term padded =
      terms.where(terms.less(place, places.size), terms.substitute(operand, axes), terms.constant(operand->type, 0));
  const Term stored =
      store_scratch(planner, role, joined(followed_by(operand, batch), {line, place}), terms.cast(element, padded));
  return {span_of(terms, {along_depth ? line : place}), span_of(terms, {along_depth ? place : line}), along_depth,
          planner.graph().address(stored)};
}

bool is_exact_float(Term term, ScalarType element, int depth) {
  if (term->type == element) return true;
  if (!is_float(term->type)) return term->low >= -256 && term->high <= 256;
  if (term->kind == Kind::Constant) {
    return convert_bits(element, term->type, convert_bits(term->type, element, term->bits)) == term->bits;
  }
  const auto is_exact_at = [&](std::size_t n) {
    return depth > 0 && is_exact_float(term->operands[n], element, depth - 1);
  };
  if (term->kind == Kind::Checked) return is_exact_at(0);
  if (term->kind != Kind::Apply) return false;
  switch (term->op) {
    case Op::Cast: return size_of(term->type) >= 4 && is_exact_at(0);
    case Op::Negate:
    case Op::Abs: return is_exact_at(0);
    case Op::Min:
    case Op::Max: return is_exact_at(0) && is_exact_at(1);
    case Op::Where: return is_exact_at(1) && is_exact_at(2);
    default: return false;
  }
}

}  // namespace

bool is_exact_in(Term term, ScalarType element) {
  constexpr int kDeepest = 8;
  if (is_float(element)) return term->type == ScalarType::F32 && is_exact_float(term, element, kDeepest);
  return term->type == ScalarType::I32 && term->low >= lowest_value(element) && term->high <= highest_value(element);
}

Span order_for_copies(Terms& terms, const Span& depth, ScalarType element) {
  std::vector<Term> axes = depth.axes;
  const auto divides = [&](Term axis) { return alignment_of(axis->extent) >= piece_of(element); };
  const auto last = std::find_if(axes.rbegin(), axes.rend(), divides);
  if (last != axes.rend()) std::rotate(axes.rbegin(), last, last + 1);
  return span_of(terms, std::move(axes));
}

bool can_copy(Planner& planner, Term operand, const Span& batch, const Span& side, const Span& depth,
              ScalarType element) {
  const std::optional<GuardedRead> source = as_guarded_read(planner.terms(), operand, element);
  return (source && in_place(planner, *source, side, depth)) ||
         can_store(planner, joined(joined(followed_by(operand, batch), side.axes), depth.axes), ScalarType::F32);
}

CopySource plan_copies(Planner& planner, const std::string& role, Term operand, const Span& batch, const Span& side,
                       const Span& depth, ScalarType element) {
  std::optional<GuardedRead> source = as_guarded_read(planner.terms(), operand, element);
  std::optional<CopySource> copies = source ? in_place(planner, *source, side, depth) : std::nullopt;
  if (source && !copies) source = reordered(planner, role, *source, depth);
  if (source && !copies) copies = in_place(planner, *source, side, depth);
  return copies ? *copies : staged(planner, role, operand, batch, side, depth, element);
}

}  // namespace lanecast::schedule::contraction
