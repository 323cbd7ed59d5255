#include "schedule/emit/nest/team.h"

#include <algorithm>
#include <array>
#include <utility>

namespace lanecast::schedule {
namespace {

/// How many values a thread reads after one barrier.
constexpr int kRadix = 8;

ir::Expr widened(ir::Expr value) { return size_of(value->type.scalar) < 4 ? ir::cast(ScalarType::I32, value) : value; }

}  // namespace

Team::Team(Lowering& lowering, int size, bool adjacent)
    : launch_(lowering.launch()), size_(size), stride_(adjacent ? 1 : launch_.threads() / size) {
  Terms& terms = lowering.terms();
  member_ = size == 1 ? terms.number(0) : terms.axis("member", terms.number(size));
  slot_ = adjacent ? launch_.thread() / size : launch_.thread() % stride_;
  if (size > 1) lowering.place(member_, adjacent ? launch_.thread() % size : launch_.thread() / stride_);
}

int Team::shuffle_width() const {
  return stride_ == 1 ? std::clamp(launch_.machine().target.subgroup_size, 1, size_) : 1;
}

ir::Expr Team::shuffle(ir::Expr value, ir::Expr source, int width) {
  return value ? ir::cast(value->type.scalar, launch_.code().shuffle(widened(value), source, width)) : value;
}

std::vector<std::vector<Partial>> Team::exchange(std::span<const Partial> own, ir::Expr first, int stride, int count) {
  ir::Writer& code = launch_.code();
  const int width = shuffle_width();
  const ir::Expr thread = launch_.thread();
  constexpr std::array kFields = {&Partial::value, &Partial::position};
  const auto buffer_for = [&](const Partial& partial, int field) {
    const ir::Type type = widened(partial.*kFields[field])->type;
    const ir::Buffer*& buffer = exchanges_[{type.scalar, type.lanes, field}];
    if (!buffer) buffer = launch_.shared("exchange", type.scalar, std::int64_t{launch_.threads()} * type.lanes);
    return buffer;
  };
  if (std::exchange(is_exchanging_, true)) code.barrier();
  // A group's nth result lies in the place of its nth thread.
  const ir::Expr is_first = width > 1 ? ir::equal(thread % width, 0) : ir::Expr();
  for (int n = 0; n < std::ssize(own); ++n) {
    for (int field = 0; field < (own[n].position ? 2 : 1); ++field) {
      const ir::Expr value = widened(own[n].*kFields[field]);
      code.store({buffer_for(own[n], field), (thread + n) * value->type.lanes, is_first}, value);
    }
  }
  code.barrier();
  std::vector<std::vector<Partial>> all(own.size(), std::vector<Partial>(count));
  for (int other = 0; other < count; ++other) {
    const ir::Expr group = first / width * width + other * stride;
    for (int n = 0; n < std::ssize(own); ++n) {
      for (int field = 0; field < (own[n].position ? 2 : 1); ++field) {
        const ir::Type type = (own[n].*kFields[field])->type;
        const ir::Expr value = code.load({buffer_for(own[n], field), (group + n) * type.lanes, {}}, type.lanes);
        all[n][other].*kFields[field] = ir::cast(type.scalar, value);
      }
    }
  }
  return all;
}

void Team::reduce(std::span<const Reduction> kinds, std::span<Partial> partials) {
  const ir::Expr thread = launch_.thread();
  const int width = shuffle_width();
  if (const auto most = static_cast<std::size_t>(width); partials.size() > most) {
    for (std::size_t n = 0; n < partials.size(); n += most)
      reduce(kinds.subspan(n), partials.subspan(n, std::min(most, partials.size() - n)));
    return;
  }
  for (int distance = width / 2; distance > 0; distance /= 2) {
    const ir::Expr source = (thread % width) ^ distance;
    for (std::size_t n = 0; n < partials.size(); ++n) {
      const ir::Expr value = shuffle(partials[n].value, source, width);
      partials[n] = merge(kinds[n], partials[n], {value, shuffle(partials[n].position, source, width)});
    }
  }
  for (int done = width; done < size_;) {
    const int count = std::min(size_ / done, kRadix);
    const int stride = stride_ * done;
    const ir::Expr first = thread / (stride * count) * (stride * count) + thread % stride;
    const std::vector<std::vector<Partial>> all = exchange(partials, first, stride, count);
    for (std::size_t n = 0; n < partials.size(); ++n) {
      partials[n] = all[n].front();
      for (int other = 1; other < count; ++other) partials[n] = merge(kinds[n], partials[n], all[n][other]);
    }
    done *= count;
  }
}

Team::Prefixes Team::scan(Reduction reduction, ir::Expr own) {
  ir::Writer& code = launch_.code();
  const ir::Expr thread = launch_.thread();
  const auto join = [&](ir::Expr a, ir::Expr b) { return code.let("total", merge(reduction, {a}, {b}).value); };
  const ir::Expr identity = identity_of(launch_.pool(), reduction, own->type);
  enter_loop();
  Prefixes prefixes = {{}, own};
  if (const int width = shuffle_width(); width > 1) {
    const ir::Expr place = thread % width;
    for (int half = 1; half < width; half *= 2) {
      const ir::Expr earlier = shuffle(own, place / (2 * half) * (2 * half) + (half - 1), width);
      prefixes.before.push_back(code.let("before", ir::select(ir::not_equal(place & half, 0), earlier, identity)));
      own = join(prefixes.before.back(), own);
    }
    prefixes.total = shuffle(own, ir::integer(launch_.pool(), {ScalarType::I32}, width - 1), width);
  }
  for (int done = shuffle_width(); done < size_;) {
    const int count = std::min(size_ / done, kRadix);
    const int stride = stride_ * done;
    const ir::Expr first = thread / (stride * count) * (stride * count) + thread % stride_;
    const std::vector<Partial> totals = exchange(std::array{Partial{prefixes.total}}, first, stride, count).front();
    ir::Expr earlier = identity;
    prefixes.total = totals.front().value;
    for (int other = 1; other < count; ++other) {
      earlier = ir::select(thread / stride % count >= other, prefixes.total, earlier);
      prefixes.total = join(prefixes.total, totals[other].value);
    }
    prefixes.before.push_back(code.let("before", earlier));
    done *= count;
  }
  return prefixes;
}

}  // namespace lanecast::schedule
