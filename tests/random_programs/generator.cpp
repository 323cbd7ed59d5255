// Random statements and loops, around the expressions of expressions.h.

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "expressions.h"

namespace lanecast::random_programs {
namespace {

constexpr std::int64_t kMostContractionPoints = 3'000'000;
constexpr std::int64_t kMostSerialPoints = 30'000;

class Generator : ExpressionGenerator {
 public:
  explicit Generator(std::uint64_t seed) : ExpressionGenerator(seed) {}

  Sample run() {
    choose_sizes();
    sample_.plain = dice_.chance(8);
    if (!sample_.plain && dice_.chance(25)) sample_.knob_seed = dice_.next();
    for (int count = 1 + dice_.below(4); count > 0; --count) {
      const int kind = dice_.below(130);
      add(kind < 58    ? definition()
          : kind < 72  ? contraction()
          : kind < 78  ? softmax()
          : kind < 92  ? scatter()
          : kind < 100 ? call()
          : kind < 110 ? recurrence()
          : kind < 120 ? element_loop()
                       : tensor_loop());
      if (kind >= 100 && kind < 110 && dice_.chance(50)) add(map_of(sample_.statements.back()));
    }
    if (!has_loop_ && dice_.chance(20)) add_gradient();
    sample_.statements.back().is_output = true;
    return std::move(sample_);
  }

 private:
  void choose_sizes() {
    const bool any_dynamic = dice_.chance(35);
    for (const Text name : {"A", "B", "C", "D"}) {
      const int kind = dice_.below(100);
      const std::int64_t value = kind < 1    ? 0
                                 : kind < 40 ? 1 + dice_.below(9)
                                 : kind < 65 ? dice_.pick({8, 16, 32, 64, 128, 256})
                                 : kind < 90 ? 10 + dice_.below(130)
                                             : dice_.pick({1000, 1024, 1031, 4096, 5003, 70001});
      sample_.sizes.push_back({name, value, any_dynamic && dice_.chance(70)});
    }
  }

  void add(Array statement) {
    statement.is_output = dice_.chance(40);
    statement.data_seed = dice_.next();
    sample_.statements.push_back(std::move(statement));
    open_.clear();
  }

  Array begin_definition(Type type, int rank, std::int64_t most_points = kMostPoints) {
    const std::string indices = open_indices(rank, true, most_points);
    Array array{.name = fresh_name('t'), .type = type};
    for (const OpenIndex& index : open_) array.axes.push_back(index.axis);
    array.definition.pattern = array.name + (indices.empty() ? "" : "[" + indices + "]") + " = $";
    return array;
  }

  Array definition() {
    const Type type = any_type();
    Array array = begin_definition(type, dice_.pick({0, 1, 1, 2, 2, 2, 3, 4}));
    array.is_declared = is_float(array.type) && !is_computed(array.type);
    array.definition.children = {value(array.type, 1 + dice_.below(4))};
    return array;
  }

  /// Two operands that each lack an output index: a matrix product, or with offsets a convolution.
  Array contraction() {
    const Type stored =
        dice_.pick({Type::F32, Type::F32, Type::F16, Type::F16, Type::BF16, Type::I8, Type::U8, Type::I32, Type::F64});
    const Type type = is_computed(stored) ? stored : is_float(stored) ? Type::F32 : Type::I32;
    Array array = begin_definition(type, dice_.pick({2, 2, 3}), 30'000);
    const std::size_t rank = open_.size();
    const std::string indices = open_indices(dice_.pick({1, 1, 2}), false, kMostContractionPoints);
    const auto operand = [&](std::size_t without) {
      std::vector<OpenIndex> seen = open_;
      if (without < rank) seen.erase(seen.begin() + static_cast<std::ptrdiff_t>(without));
      std::swap(seen, open_);
      Tree tree = read(stored, true);
      if (dice_.chance(15)) tree = {"max($, 1)", {tree}};
      open_ = seen;
      return tree;
    };
    const Text form = dice_.pick<Text>(
        {"sum[{}]($ * $)", "sum[{}]($ * $)", "sum[{}]($ * $)", "max[{}]($ + $)", "sum[{}](abs($ - $))"});
    Tree product{indices.empty() ? "($ * $)" : fmt::format(fmt::runtime(form), indices),
                 {operand(rank - 1), operand(rank - 2)},
                 type};
    open_.resize(rank);
    if (dice_.chance(40)) product = {"max($ + $, 0)", {product, value(type, 1)}, type};
    array.definition.children = {product};
    return array;
  }

  /// The weights of a row softmax, for later statements to read or for attention to take at once.
  Array softmax() {
    Array score = begin_definition(Type::F32, 2, 20'000);
    score.definition.children = {dice_.chance(50) ? read(Type::F32, true) : reduction(Type::F32, 2)};
    if (score.axes.size() != 2) return score;
    const std::string rows = "i < " + size(score.axes[0]).name;
    const std::string s = score.name;
    const std::string weight = fmt::format("exp({0}[i, j] - max[m]({0}[i, m]))", s);
    Array result{.name = fresh_name('t'), .axes = score.axes};
    add(std::move(score));
    const int width = dice_.below(sample_.sizes.size());
    if (extent_of(width) > 128 || dice_.chance(50)) {
      result.definition = {
          fmt::format("{0}[{1}, j] = {2} / sum[k](exp({3}[i, k] - max[m]({3}[i, m])))", result.name, rows, weight, s)};
      return result;
    }
    const std::string values = input(dice_.pick({Type::F16, Type::F32}), {result.axes[1], width}).name;
    result.axes[1] = width;
    result.definition = {fmt::format("{0}[{1}, k] = sum[j]({2}({3}) * {4}[j, k]) / sum[j]({3})", result.name, rows,
                                     dice_.pick<Text>({"f16", "f32"}), weight, values)};
    return result;
  }

  /// Of the last statement, if that holds floats, for a float input that some statement reads.
  void add_gradient() {
    const Array last = sample_.statements.back();
    std::vector<Array> variables = sample_.used_inputs();
    std::erase_if(variables, [](const Array& array) { return !is_float(array.type); });
    if (!is_float(last.type) || variables.empty()) return;
    const Array variable = dice_.pick(variables);
    std::string indices;
    for (const int axis : last.axes) {
      open_index(axis, false);
      indices += (indices.empty() ? "" : ", ") + open_.back().name;
    }
    const std::string loss = indices.empty() ? last.name : fmt::format("sum[{0}](sin({1}[{0}]))", indices, last.name);
    Array array{.name = fresh_name('t'), .type = variable.type, .axes = variable.axes};
    array.definition = {fmt::format("{} = grad({}, {})", array.name, loss, variable.name)};
    add(std::move(array));
  }

  Array scatter() {
    const std::string how = dice_.pick<Text>({"+=", "+=", "+=", "+=", "=", "=", "max=", "min="});
    const Type type = how == "+=" ? computed_type() : any_type();
    Array array = begin_definition(type, dice_.pick({1, 1, 2}));
    open_.clear();
    const bool is_empty =
        std::any_of(array.axes.begin(), array.axes.end(), [&](int axis) { return size(axis).value == 0; });
    if (is_empty || array.axes.empty()) return definition();
    if (dice_.chance(35)) array.initial = input(array.type, array.axes).name;
    const std::string indices = open_indices(dice_.pick({1, 1, 2}), false);
    array.definition = {array.name + "["};
    for (const int axis : array.axes) {
      array.definition.pattern += array.definition.children.empty() ? "$" : ", $";
      array.definition.children.push_back(subscript(axis, 50));
    }
    array.definition.pattern += fmt::format("] {} $ for {}", how, indices.empty() ? "z < 3" : indices);
    array.definition.children.push_back(value(array.type, dice_.below(3)));
    if (dice_.chance(25)) {
      array.definition.pattern += " if $";
      array.definition.children.push_back(value(Type::Bool, 1));
    }
    return array;
  }

  Array call() {
    std::vector<Array> choices;
    for (const Array& array : sample_.statements) {
      if (array.axes.size() == 1 || (array.axes.size() == 2 && size(array.axes[0]).value > 0)) choices.push_back(array);
    }
    if (choices.empty()) return definition();
    const Array from = dice_.pick(choices);
    Array array{.name = fresh_name('t'), .type = from.type, .axes = {from.axes.back()}};
    if (from.axes.size() == 2 && dice_.chance(60)) {
      array.type = dice_.pick({Type::F32, Type::F16});
      array.axes = from.axes;
      array.definition = {fmt::format("{} = centred({}, $)", array.name, from.name), {value(Type::F32, 1)}};
    } else if (from.axes.size() == 2) {
      array.definition = {fmt::format("{} = shifted({}[$])", array.name, from.name), {subscript(from.axes[0], 0)}};
    } else {
      array.definition = {
          fmt::format("{} = shifted({}, {})", array.name, from.name, dice_.pick<Text>({"2", "A // 2", "-1"}))};
    }
    return array;
  }

  Array recurrence() {
    const bool is_linear = dice_.chance(60);
    Array array =
        begin_definition(is_linear ? computed_type() : any_type(), dice_.pick({1, 1, 2, 2, 3}), kMostSerialPoints);
    if (open_.empty()) return definition();
    array.definition.children = {recurring_value(array.name, array.type, is_linear)};
    return array;
  }

  /// Reads each element once, perhaps summing over the last axis.
  Array map_of(const Array& from) {
    Array array{.name = fresh_name('t'), .type = Type::F32, .axes = from.axes};
    const bool sums = from.axes.size() > 1 && dice_.chance(50);
    if (sums) array.axes.pop_back();
    const std::string left = open_axes(array.name, array.axes);
    const std::string head = sums ? "sum[" + open_index(from.axes.back(), false) + "]" : "";
    std::vector<std::string> own;
    for (OpenIndex& index : open_) {
      index.can_scan = false;
      own.push_back(index.name);
    }
    array.definition = {left + " = " + head + "(f32($) * $)", {read_of(from, own), value(Type::F32, dice_.below(2))}};
    return array;
  }

  /// A formula of the open indices that reads `name` along one of them.
  Tree recurring_value(const std::string& name, Type type, bool is_linear) {
    const std::string along = dice_.pick(open_).name;
    const Text sign = dice_.pick<Text>({" - ", " - ", " + "});
    const auto earlier = [&] {
      std::string subscripts;
      for (const OpenIndex& index : open_) {
        subscripts += (subscripts.empty() ? "" : ", ") + index.name;
        if (index.name == along) subscripts += sign + std::to_string(dice_.pick({1, 1, 1, 1, 2, 2, 3, 8, 20}));
      }
      return Tree{fmt::format("({}[{}] ?\? $)", name, subscripts),
                  {dice_.chance(70) ? Tree{type == Type::Bool ? "false" : "0"} : read(type)},
                  type};
    };
    if (!is_linear) {
      return cast(type, {dice_.pick<Text>({"max($, $)", "min($, $)", "where($ < $, f32(1), -2)", "f32($) / 2 + f32($)",
                                           "sum[z < 17](sin(f32($) + z)) / 20 * f32($)"}),
                         {earlier(), value(type, dice_.below(3))}});
    }
    Tree total = value(type, dice_.below(3));
    for (int count = dice_.pick({1, 1, 2}); count > 0; --count) {
      const Text form = !is_float(type)
                            ? "($ + $ * $)"
                            : dice_.pick<Text>({"($ + sin($) / 2 * $)", "($ - (sigmoid($) * $) / 2)", "($ + $ * $)"});
      total = {
          form, {total, dice_.chance(75) ? value(type, dice_.below(2)) : cast(type, literal(type)), earlier()}, type};
    }
    if (dice_.chance(20)) total = {"where($, $, $)", {value(Type::Bool, 1), total, value(type, 0)}, type};
    return total;
  }

  /// `loop[step < extent]`, whose step comes into sight.
  Tree loop_head(const Tree& varying_extent) {
    has_loop_ = true;
    in_loops_.push_back({.name = fresh_name('k'), .type = Type::I64});
    const int kind = dice_.below(100);
    return {fmt::format("loop[{} < $]", in_loops_.back().name),
            {kind < 55   ? Tree{std::to_string(dice_.below(5))}
             : kind < 75 ? Tree{size(dice_.below(4)).name + " % 5"}
                         : varying_extent}};
  }

  /// Its first state has that type.
  Tree scalar_loop(Type type, int depth) {
    std::vector<Array> states = {{.name = fresh_name('s'), .type = type}};
    for (int more = dice_.below(3); more > 0; --more) states.push_back({.name = fresh_name('s'), .type = any_type()});
    Tree loop{"$("};
    for (const Array& state : states) {
      loop.pattern += state.name + " = $, ";
      loop.children.push_back(cast(state.type, value(state.type, 0)));
    }
    const std::size_t outer = in_loops_.size();
    loop.children.insert(loop.children.begin(), loop_head({"i32($) % 6 - 1", {value(Type::I32, 0)}}));
    in_loops_.insert(in_loops_.end(), states.begin(), states.end());
    const bool may_stop = dice_.chance(50);
    loop.pattern += may_stop ? ") while $ {" : ") {";
    if (may_stop) loop.children.push_back(value(Type::Bool, 1 + dice_.below(2)));
    for (const Array& state : states) {
      loop.pattern += fmt::format(" {}' = $;", state.name);
      loop.children.push_back(depth > 0 && dice_.chance(15) ? scalar_loop(state.type, depth - 1)
                                                            : value(state.type, 1 + dice_.below(2)));
      in_loops_.push_back({.name = state.name + "'", .type = state.type});
    }
    loop.pattern += " }";
    in_loops_.resize(outer);
    return loop;
  }

  Array element_loop() {
    const Type type = any_type();
    Array array = begin_definition(type, dice_.pick({0, 1, 1, 2, 2}), kMostSerialPoints);
    for (OpenIndex& index : open_) index.can_scan = false;
    spare_points_ = 16;
    array.definition.children = {scalar_loop(type, 1)};
    spare_points_ = 1;
    return array;
  }

  /// `name[i < A, ...]`, with those indices open.
  std::string open_axes(const std::string& name, const Axes& axes) {
    open_.clear();
    std::string indices;
    for (const int axis : axes) indices += (indices.empty() ? "" : ", ") + open_index(axis, true);
    return indices.empty() ? name : name + "[" + indices + "]";
  }

  Tree next_value(const Array& state, int depth) {
    const std::string next = state.name + "'";
    const int kind = dice_.below(100);
    const bool is_empty = std::ranges::any_of(state.axes, [&](int axis) { return size(axis).value == 0; });
    if (kind < 15 && depth > 0) return {next + " = $", {steps_from(state, depth - 1)}};
    if (kind < 45 && !state.axes.empty() && !is_empty) {
      open_.clear();
      const std::string indices = open_indices(1, false);
      Tree scatter{next + "["};
      for (const int axis : state.axes) {
        scatter.pattern += scatter.children.empty() ? "$" : ", $";
        scatter.children.push_back(subscript(axis, 70));
      }
      const Text how = is_computed(state.type) && dice_.chance(40) ? "+=" : dice_.pick<Text>({"=", "=", "max="});
      scatter.pattern += fmt::format("] {} $ for {}", how, indices.empty() ? "z < 2" : indices);
      scatter.children.push_back(value(state.type, dice_.below(2)));
      return scatter;
    }
    const std::string left = open_axes(next, state.axes);
    if (kind < 55 && !state.axes.empty())
      return {left + " = $", {recurring_value(next, state.type, is_computed(state.type))}};
    return {left + " = $", {value(state.type, 1 + dice_.below(3))}};
  }

  /// A loop over tensors whose first state starts from `first`.
  Tree steps_from(const Array& first, int depth) {
    open_.clear();
    std::vector<Array> states = {first};
    for (int more = dice_.below(3); more > 0; --more) {
      const Type type = any_type();
      states.push_back(input(type, dice_.chance(50) ? first.axes : Axes()));
    }
    const bool has_trailer = dice_.chance(30);
    if (has_trailer) states.push_back(input(first.type, first.axes));
    const std::size_t outer = in_loops_.size();
    Tree loop{"$(", {loop_head({"i32($) % 6 - 1", {value(Type::I32, 0)}})}};
    for (Array& state : states) {
      const std::string start = std::exchange(state.name, fresh_name('s'));
      loop.pattern +=
          fmt::format("{} = {}, ", state.name, state.axes.empty() ? cast(state.type, {start}).text() : start);
    }
    in_loops_.insert(in_loops_.end(), states.begin(), states.end());
    const bool may_stop = dice_.chance(35);
    loop.pattern += may_stop ? ") while $ {" : ") {";
    if (may_stop) loop.children.push_back(value(Type::Bool, 1 + dice_.below(2)));
    for (const Array& state : states) {
      if (has_trailer && &state == &states.back()) {
        loop.pattern += fmt::format("\n    {}' = {}", state.name, states[0].name);
        break;
      }
      if (dice_.chance(30)) {
        const Array temporary{.name = fresh_name('u'), .type = computed_type(), .axes = state.axes};
        loop.pattern += "\n    " + open_axes(temporary.name, temporary.axes) + " = $";
        loop.children.push_back(cast(temporary.type, value(temporary.type, 2)));
        in_loops_.push_back(temporary);
      }
      loop.pattern += "\n    $";
      loop.children.push_back(next_value(state, depth));
      in_loops_.push_back({.name = state.name + "'", .type = state.type, .axes = state.axes});
    }
    loop.pattern += " }";
    in_loops_.resize(outer);
    return loop;
  }

  Array tensor_loop() {
    const Type type = any_type();
    Array array = begin_definition(type, dice_.pick({1, 1, 2, 2}), kMostSerialPoints);
    if (array.axes.empty()) return definition();
    Array first = input(type, array.axes);
    for (const Array& earlier : sample_.statements) {
      if (earlier.axes == array.axes && earlier.is_declared) first = earlier;
    }
    array.type = first.type;
    spare_points_ = 8;
    array.definition = {array.name + " = $", {steps_from(first, 1)}};
    spare_points_ = 1;
    return array;
  }

  bool has_loop_ = false;
};

}  // namespace

Sample generate_sample(std::uint64_t seed) { return Generator(seed).run(); }

}  // namespace lanecast::random_programs
