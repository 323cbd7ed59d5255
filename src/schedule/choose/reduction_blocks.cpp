#include "schedule/choose/reduction_blocks.h"

#include <algorithm>

#include "schedule/graph/cost.h"
#include "schedule/terms/typical.h"

namespace lanecast::schedule {
namespace {

constexpr std::int64_t kLargestBlock = 32;
/// Of a tap, in points: a dilation, or the channels of a pixel.
constexpr int kLongestStep = 4;
constexpr double kFewestPackedBlocks = 8;
constexpr double kFewestPoints = 8;
constexpr int kFewestTaps = 3;
/// For all of a thread's points together.
constexpr double kLeastTermsInSegment = 512;

/// The size of a block that holds whole periods of how integers are packed along `axis`, or 0.
std::int64_t packed_block(Term reduce, Term axis) {
  const auto is_packed = [&](Term load) {
    return !is_float(load->type) && divides_axis({&load->operands[0], 1}, axis);
  };
  if (reduce->bound.size() > 1 || std::ranges::none_of(find_all(reduce, Kind::Load), is_packed)) return 0;
  const std::int64_t size = std::min(alignment_of(axis->extent), kLargestBlock);
  const auto has_period = [&](Term term) {
    const std::int64_t divisor = has_positive_divisor(term) ? constant_of(term->operands[1]).value_or(0) : 0;
    return divisor > 0 && term->operands[0] == axis && size % divisor == 0;
  };
  const bool is_long = typical(axis->extent) >= kFewestPackedBlocks * static_cast<double>(size);
  return is_long && std::ranges::any_of(find_all(reduce, Kind::Apply), has_period) ? size : 0;
}

/// Whether a step of `axis` moves some load as a few of `point` do, either way.
bool slides(Terms& terms, Term reduce, Term axis, Term point) {
  return std::ranges::any_of(find_all(reduce, Kind::Load), [&](Term load) {
    const Term offset = load->operands[0];
    if (!depends_on(offset, axis) || !depends_on(offset, point)) return false;
    const Term moved = terms.substitute(offset, {{axis, terms.add(axis, 1)}});
    for (int step = -kLongestStep; step <= kLongestStep; ++step) {
      if (moved == terms.substitute(offset, {{point, terms.add(point, step)}})) return true;
    }
    return false;
  });
}

/// The last of the nest's axes along which the window slides. It has `least` points, or enough for lanes if it is last.
Term sliding_axis(Terms& terms, const Nest& nest, Term reduce, Term tap, double least) {
  if (!is_subset(nest.axes, reduce->axes)) return nullptr;
  const auto found = std::find_if(nest.axes.rbegin(), nest.axes.rend(), [&](Term axis) {
    return typical(axis->extent) >= (axis == nest.axes.back() ? 2 * kFewestPoints : least) &&
           slides(terms, reduce, tap, axis);
  });
  return found == nest.axes.rend() ? nullptr : *found;
}

/// Segments need one reduction, so the blocks must leave no rest to loop over.
std::int64_t block_for_segments(Term reduce) {
  const Term extent = reduce->bound.back()->extent;
  std::int64_t size = kLargestBlock / 2;
  if (reduce->bound.size() == 1 && constant_of(extent)) return size;
  while (constant_of(extent).value_or(alignment_of(extent)) % size != 0) --size;
  return size;
}

struct Blocks {
  std::int64_t size = 0;
  Term sliding = nullptr;
};

/// A thread can take several points if there are many, or if a long sum's segments make them many, as those of a
/// filter's gradient or of a correlation do.
Blocks blocks_of(const Chooser& chooser, const Nest& nest, Term reduce) {
  const Term axis = reduce->bound.back();
  const std::int64_t length = constant_of(axis->extent).value_or(INT64_MAX);
  const double points = typical_points(nest.axes);
  const double load = chooser.machine.full_load();
  if (points >= 2 * load) {
    if (const Term point = sliding_axis(chooser.terms, nest, reduce, axis, kFewestPoints))
      return {length <= kLargestBlock ? length : kLargestBlock / 2, point};
  } else if (nest.may_split && points * typical_points(reduce->bound) >= kLeastTermsInSegment * load) {
    const std::int64_t size = block_for_segments(reduce);
    const Term point = sliding_axis(chooser.terms, nest, reduce, axis, kFewestTaps);
    if (point && size > kFewestTaps) return {size, point};
  }
  return {packed_block(reduce, axis)};
}

/// Null if that would be too much code. What fills no block is a reduction of its own.
Term in_blocks(Terms& terms, Term reduce, Term axis, std::int64_t size) {
  const Term place = terms.axis(axis->name, terms.number(size));
  const auto over = [&](Term position, Term inner, std::vector<Term> outer) -> Term {
    const Term block =
        terms.reduce(reduce->reduction, terms.substitute(reduce->operands[0], {{axis, position}}), {inner});
    if (block->kind != Kind::Reduce) return nullptr;
    const bool is_fixed = constant_of(inner->extent).has_value();
    if (is_fixed && !suits_unrolling(block, kLargestBlock)) return nullptr;
    std::erase_if(outer, [](Term next) { return is_constant(next->extent, 1); });
    if (!is_fixed) return terms.reduce(reduce->reduction, block->operands[0], joined(outer, {inner}));
    return outer.empty() ? unroll(terms, block) : terms.reduce(reduce->reduction, unroll(terms, block), outer);
  };
  std::vector<Term> others = reduce->bound;
  std::erase(others, axis);
  const Term block = terms.axis("block", terms.floor_div(axis->extent, size));
  const Term start = is_constant(block->extent, 1) ? terms.number(0) : terms.mul(block, size);
  const Term whole = over(terms.add(start, place), place, joined(others, {block}));
  const Term rest = terms.axis(axis->name, terms.mod(axis->extent, terms.number(size)));
  if (!whole || is_constant(rest->extent, 0)) return whole;
  const Term tail = over(terms.add(terms.mul(block->extent, size), rest), rest, others);
  return tail ? terms.combine(reduce->reduction, whole, tail) : nullptr;
}

}  // namespace

void unroll_blocks(Chooser& chooser, Nest& nest) {
  if (nest.in_blocks) return;
  Terms& terms = chooser.terms;
  TermMap blocked;
  for (Term reduce : find_all(terms_of(nest.stores), Kind::Reduce)) {
    if (chooser.target.cpu || !has_whole_extents(reduce) || is_arg(reduce->reduction) ||
        reduce->operands[0]->has_reduction || reduce->has_loop || !is_subset(reduce->axes, nest.axes))
      continue;
    const auto [size, point] = blocks_of(chooser, nest, reduce);
    if (const Term found = size > 1 ? in_blocks(terms, reduce, reduce->bound.back(), size) : nullptr) {
      blocked[reduce] = found;
      nest.in_blocks = true;
      nest.sliding = point;
    }
  }
  for (Store& store : nest.stores) store.value = blocked.empty() ? store.value : terms.replace(store.value, blocked);
}

}  // namespace lanecast::schedule
