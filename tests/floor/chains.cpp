#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "floor/generators.h"

namespace lanecast::floor_tests {
namespace {

/// Its axes are letters: n and m are long, d and e short. Each one's extent is its capital.
struct Value {
  std::string name;
  std::string axes;

  std::string read() const { return axes.empty() ? name : fmt::format("{}[{}]", name, fmt::join(axes, ", ")); }
  bool has(char axis) const { return axes.find(axis) != std::string::npos; }
  bool is_table() const { return has('n') && has('m'); }
};

class Chain {
 public:
  explicit Chain(Dice& dice) : dice_(dice) {}

  std::string write() {
    values_ = {{"a", "nd"}, {"b", "md"}, {"c", "me"}, {"w", "de"}, {"g", "en"}};
    product(values_[0], values_[1], 'd');
    for (std::size_t steps = 2 + dice_.below(6); steps > 0; --steps) add_step();
    std::vector<std::string> outputs;
    for (std::size_t count = 1 + dice_.below(2); count > 0; --count) {
      Value value = count == 1 ? values_.back() : pick();
      if (value.is_table()) value = dice_.toss() ? reduce(value) : product(value, values_[2], 'm');
      const Value output = {fmt::format("y{}", count), value.axes};
      body_ += fmt::format("  {} = {}\n", output.read(), value.read());
      std::string shape = value.axes;
      for (char& axis : shape) axis = static_cast<char>(axis - 'a' + 'A');
      outputs.push_back(fmt::format("{}: f32{}", output.name, Value{"", shape}.read()));
    }
    return fmt::format("kernel k<T>(a: T[N, D], b: T[M, D], c: T[M, E], w: T[D, E], g: T[E, N]) -> ({}) {{\n{}}}\n",
                       fmt::join(outputs, ", "), body_);
  }

 private:
  /// Mostly one of the latest.
  Value pick() { return values_[values_.size() - 1 - dice_.below(dice_.toss() ? 2 : values_.size())]; }

  Value define(std::string axes, const std::string& formula) {
    if (axes.size() == 2 && dice_.below(4) == 0) std::swap(axes[0], axes[1]);
    values_.push_back({fmt::format("t{}", values_.size()), axes});
    body_ += fmt::format("  {} = {}\n", values_.back().read(), formula);
    return values_.back();
  }

  Value product(const Value& a, const Value& b, char depth) {
    std::string axes;
    for (const char axis : a.axes + b.axes) {
      if (axis != depth && axes.find(axis) == std::string::npos) axes += axis;
    }
    const auto operand = [&](const Value& value) { return dice_.toss() ? "T(" + value.read() + ")" : value.read(); };
    const std::string left = operand(a);
    return define(axes, fmt::format("mean[{}]({})", depth, dice_.times(left, operand(b))));
  }

  Value reduce(const Value& value) {
    std::string kept = value.axes;
    const char axis = kept[dice_.below(kept.size())];
    std::erase(kept, axis);
    const bool is_whole = dice_.below(5) == 0;
    const std::string bound = is_whole ? fmt::format("{}", fmt::join(value.axes, ", ")) : std::string(1, axis);
    return define(is_whole ? "" : kept,
                  fmt::format("{}[{}]({})", dice_.one_of({"mean", "max", "min"}), bound, value.read()));
  }

  void softmax(const Value& value) {
    const char axis = value.axes[dice_.below(2)];
    std::string rows = value.axes;
    std::erase(rows, axis);
    const Value top = define(rows, fmt::format("max[{}]({})", axis, value.read()));
    const Value power = define(value.axes, fmt::format("exp({} - {})", value.read(), top.read()));
    const Value total = define(rows, fmt::format("mean[{}]({})", axis, power.read()));
    define(value.axes, power.read() + " / " + total.read());
  }

  void add_step() {
    const Value a = pick();
    const Value b = values_[dice_.below(values_.size())];
    const auto shared = std::ranges::find_if(a.axes, [&](char axis) { return b.has(axis); });
    const std::size_t kind = dice_.below(8);
    if (kind < 3 && shared != a.axes.end()) {
      product(a, b, *shared);
    } else if (kind == 3 && !a.axes.empty()) {
      reduce(a);
    } else if (kind == 4 && a.axes.size() == 2) {
      softmax(a);
    } else if (kind == 5 && !a.axes.empty() && !a.is_table()) {
      define(a.axes, fmt::format("cummax[{}]({})", a.axes.back(), a.read()));
    } else if (std::ranges::all_of(b.axes, [&](char axis) { return a.has(axis); })) {
      const std::string combined = a.read() + dice_.one_of({" + ", " - ", " * "});
      define(a.axes, combined + b.read());
    } else {
      define(a.axes, dice_.one_of({"tanh", "sigmoid", "abs", "erf"}) + "(" + a.read() + ")");
    }
  }

  Dice& dice_;
  std::vector<Value> values_;
  std::string body_;
};

}  // namespace

std::string random_chain(Dice& dice) { return Chain(dice).write(); }

}  // namespace lanecast::floor_tests
