// A bitonic sorting network. The tiles lie in shared memory. In each round a thread takes the words whose places differ
// in a window of bits, makes the comparisons along those bits in its registers, and puts the words back.

#include <algorithm>
#include <bit>

#include "schedule/emit/product/cells.h"

namespace lanecast::schedule {
namespace {

int bits_of(int count) { return std::countr_zero(static_cast<unsigned>(count)); }

class Network {
 public:
  Network(Lowering& lowering, const SortLaunch& launch)
      : lowering_(lowering),
        code_(lowering.code()),
        launch_(launch),
        along_(launch.sort->operands[1]),
        length_(static_cast<int>(*constant_of(along_->extent))),
        places_(length_ * launch.together),
        words_(lowering.launch().shared("words", launch.sort->type, places_ + places_ / launch.words)) {}

  void write() {
    for_each_place([&](const TermMap& axes, const ir::Access& word, ir::Expr) {
      code_.store(word, lowering_.value(lowering_.terms().substitute(launch_.sort->operands[0], axes)));
    });
    const int window = bits_of(launch_.words);
    const int levels = bits_of(length_);
    round(0, 0, [&](std::vector<ir::Expr>& words) {
      for (int level = 1; level <= std::min(window, levels); ++level) merge(words, level, true);
    });
    for (int level = window + 1; level <= levels; ++level) {
      for (int end = level; end > 0; end -= window) {
        const int first = std::max(end - window, 0);
        round(first, end == level ? first : 0,
              [&](std::vector<ir::Expr>& words) { merge(words, end - first, end == level); });
      }
    }
    code_.barrier();
    Terms& terms = lowering_.terms();
    const Term sorted = terms.placeholder(launch_.sort->type);
    std::vector<Store> stores = launch_.stores;
    for (Store& store : stores) store.value = terms.replace(store.value, {{launch_.sort, sorted}});
    for_each_place([&](const TermMap& axes, const ir::Access& word, ir::Expr is_inside) {
      lowering_.bind(sorted, code_.load(word, 1));
      lowering_.store(substitute(terms, stores, axes), is_inside);
    });
  }

 private:
  /// One word of padding after each thread's worth keeps every window clear of bank conflicts.
  template <typename Place>
  Place padded(Place place) const {
    return place + place / launch_.words;
  }

  void share_out(int count, int unroll, const std::function<void(ir::Expr)>& body) {
    const LaunchWriter& launch = lowering_.launch();
    code_.loop(
        "turn", number(lowering_, 0), number(lowering_, count / launch.threads()), 1,
        [&](ir::Expr turn) {
          const Lowering::Scope scope(lowering_);
          body(code_.let("place", turn * launch.threads() + launch.thread()));
        },
        unroll);
  }

  /// Past the last row, the last is taken again.
  void for_each_place(const std::function<void(const TermMap&, const ir::Access& word, ir::Expr is_inside)>& visit) {
    constexpr int kLoadsInFlight = 8;
    Terms& terms = lowering_.terms();
    const Term rows = terms.points(launch_.rows);
    const Term row = lowering_.graph().limits.chunk_axis("row", rows, 1);
    const TermMap axes = terms.positions_at(row, launch_.rows);
    share_out(places_, lowering_.launch().machine().target.cpu ? 1 : kLoadsInFlight, [&](ir::Expr place) {
      const ScalarType type = lowering_.graph().limits.index_type(terms.add(rows, launch_.together));
      const ir::Expr count = lowering_.value_as(type, rows);
      const ir::Expr own =
          ir::cast(type, lowering_.launch().workgroup()) * launch_.together + ir::cast(type, place / length_);
      lowering_.place(row, ir::min(own, count - 1));
      lowering_.place(along_, place % length_);
      visit(axes, {words_, padded(place), {}}, own < count);
    });
  }

  /// The window starts at bit `first`. The upper half of the words have their lowest `mirrored` bits reversed.
  void round(int first, int mirrored, const std::function<void(std::vector<ir::Expr>&)>& compare) {
    code_.barrier();
    share_out(places_ / launch_.words, 1, [&](ir::Expr thread) {
      const ir::Expr low = thread % (1 << first);
      const ir::Expr high = (thread - low) * launch_.words;
      const std::array starts = {code_.let("lower", padded(high + low)),
                                 code_.let("upper", padded(high + (low ^ ((1 << mirrored) - 1))))};
      std::vector<ir::Access> at;
      std::vector<ir::Expr> words;
      for (int n = 0; n < launch_.words; ++n) {
        at.push_back({words_, starts[2 * n / launch_.words] + padded(n << first), {}});
        words.push_back(code_.load(at.back(), 1));
      }
      compare(words);
      for (std::size_t n = 0; n < words.size(); ++n) code_.store(at[n], words[n]);
    });
  }

  /// Compares along the lowest `bits` of the window, highest first. A merge that `starts` here has two rising runs, so
  /// its first comparison takes the second run backwards.
  void merge(std::vector<ir::Expr>& words, int bits, bool starts) {
    for (int bit = bits; bit-- > 0;) {
      const std::size_t gap = std::size_t{1} << bit;
      for (std::size_t low = 0; low < words.size(); ++low) {
        if ((low & gap) != 0) continue;
        const ir::Expr a = words[low];
        ir::Expr& b = words[low ^ (starts && bit == bits - 1 ? 2 * gap - 1 : gap)];
        if (size_of(a->type.scalar) == 8) {
          const ir::Expr is_ordered = code_.let("is_ordered", a < b);
          words[low] = code_.let("word", ir::select(is_ordered, a, b));
          b = code_.let("word", ir::select(is_ordered, b, a));
        } else {
          words[low] = code_.let("word", ir::min(a, b));
          b = code_.let("word", ir::max(a, b));
        }
      }
    }
  }

  Lowering& lowering_;
  ir::Writer& code_;
  const SortLaunch& launch_;
  Term along_;
  int length_;
  int places_;
  const ir::Buffer* words_;
};

}  // namespace

void emit(Lowering& lowering, const SortLaunch& launch) { Network(lowering, launch).write(); }

}  // namespace lanecast::schedule
