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

std::vector<Partial> Team::exchange(const Partial& own, ir::Expr first, int stride, int count) {
  ir::Writer& code = launch_.code();
  const int lanes = own.value->type.lanes;
  const int fields = own.position ? 2 : 1;
  const auto field = [](auto& partial, int n) -> auto& { return n == 0 ? partial.value : partial.position; };
  std::array<const ir::Buffer*, 2> buffers = {};
  if (std::exchange(is_exchanging_, true)) code.barrier();
  for (int n = 0; n < fields; ++n) {
    const ir::Expr value = widened(field(own, n));
    const ir::Buffer*& buffer = exchanges_[{value->type.scalar, lanes, n}];
    if (!buffer) buffer = launch_.shared("exchange", value->type.scalar, std::int64_t{launch_.threads()} * lanes);
    buffers[n] = buffer;
    code.store({buffer, launch_.thread() * lanes, {}}, value);
  }
  code.barrier();
  std::vector<Partial> others(count);
  for (int other = 0; other < count; ++other) {
    for (int n = 0; n < fields; ++n) {
      const ir::Expr value = code.load({buffers[n], (first + other * stride) * lanes, {}}, lanes);
      field(others[other], n) = ir::cast(field(own, n)->type.scalar, value);
    }
  }
  return others;
}

Partial Team::reduce(Reduction reduction, Partial own) {
  const ir::Expr thread = launch_.thread();
  const int width = shuffle_width();
  for (int distance = width / 2; distance > 0; distance /= 2) {
    const ir::Expr source = (thread % width) ^ distance;
    const ir::Expr value = shuffle(own.value, source, width);
    own = merge(reduction, own, {value, shuffle(own.position, source, width)});
  }
  for (int done = width; done < size_;) {
    const int count = std::min(size_ / done, kRadix);
    const int stride = stride_ * done;
    const ir::Expr first = thread / (stride * count) * (stride * count) + thread % stride;
    const std::vector<Partial> all = exchange(own, first, stride, count);
    own = all.front();
    for (int other = 1; other < count; ++other) own = merge(reduction, own, all[other]);
    done *= count;
  }
  return own;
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
    const std::vector<Partial> totals =
        exchange({prefixes.total}, thread / (stride * count) * (stride * count) + thread % stride_, stride, count);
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
