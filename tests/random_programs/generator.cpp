// Well-typed programs whose reads are in range by construction. Children are drawn inside braces, where C++ fixes
// the order of evaluation, so that a seed means the same under every compiler.

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "sample.h"
#include "support/scalar.h"

namespace lanecast::random_programs {
namespace {

using Type = ScalarType;
using Text = const char*;

/// The most points that the indices open at one place may have, and the most elements of an input.
constexpr std::int64_t kMostPoints = 200'000;
constexpr std::int64_t kMostContractionPoints = 3'000'000;
constexpr std::int64_t kMostSerialPoints = 30'000;
constexpr std::size_t kMostAxes = 8;

bool is_computed(Type type) { return bit_width(type) >= 32; }

struct OpenIndex {
  std::string name;
  int axis = -1;  ///< -1 where the extent is not a size.
  std::int64_t extent = 1;
  bool can_scan = false;
};

class Generator {
 public:
  explicit Generator(std::uint64_t seed) : dice_(seed) {}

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

  Type any_type() { return dice_.chance(30) ? Type::F32 : static_cast<Type>(dice_.below(13)); }
  Type computed_type() {
    return dice_.pick(
        {Type::F32, Type::F32, Type::F32, Type::I32, Type::I32, Type::I64, Type::U32, Type::U64, Type::F64});
  }
  Type integer_type() { return static_cast<Type>(1 + dice_.below(8)); }
  const Size& size(int axis) const { return sample_.sizes[axis]; }
  std::int64_t extent_of(int axis) const { return std::max<std::int64_t>(size(axis).value, 1); }

  /// Names have one length, so that none is part of another.
  std::string fresh_name(char letter) { return fmt::format("{}{:03}", letter, names_++); }

  void add(Array statement) {
    statement.is_output = dice_.chance(40);
    statement.data_seed = dice_.next();
    sample_.statements.push_back(std::move(statement));
    open_.clear();
  }

  std::int64_t points() const {
    std::int64_t count = spare_points_;
    for (const OpenIndex& index : open_) count *= index.extent;
    return count;
  }

  /// Opens up to `count` indices, and gives them as they are written.
  std::string open_indices(int count, bool can_scan, std::int64_t most_points = kMostPoints) {
    std::string text;
    for (int tries = 0; count > 0 && tries < 8; ++tries) {
      const int axis = dice_.below(sample_.sizes.size());
      if (points() * extent_of(axis) > most_points) continue;
      text += (text.empty() ? "" : ", ") + open_index(axis, can_scan);
      --count;
    }
    return text;
  }

  std::string open_index(int axis, bool can_scan) {
    open_.push_back({std::string(1, static_cast<char>('i' + open_.size())), axis, extent_of(axis), can_scan});
    return open_.back().name + " < " + size(axis).name;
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

  Array input(Type type, const Axes& axes) {
    for (const Array& known : sample_.inputs) {
      if (known.type == type && known.axes == axes && dice_.chance(60)) return known;
    }
    sample_.inputs.push_back({.name = fresh_name('x'), .type = type, .axes = axes, .data_seed = dice_.next()});
    return sample_.inputs.back();
  }

  std::string index_on(int axis) {
    std::vector<std::string> names;
    for (const OpenIndex& index : open_) {
      if (index.axis == axis) names.push_back(index.name);
    }
    return names.empty() ? "" : dice_.pick(names);
  }

  std::string any_index() { return open_.empty() ? size(dice_.below(4)).name : dice_.pick(open_).name; }

  Tree affine() {
    return {dice_.pick<Text>(
                {"($ + $ - 1)", "(2 * $ + $)", "($ - $)", "($ // 2 + $ % 3)", "($ + 1 + 0 * $)", "($ * 4 + 3 - $)"}),
            {{any_index()}, {any_index()}}};
  }

  /// In range, unless the axis is empty.
  Tree subscript(int axis, int plain_chance) {
    const std::string index = index_on(axis);
    const std::string& extent = size(axis).name;
    if (!index.empty() && dice_.chance(plain_chance)) return {index};
    if (!index.empty() && dice_.chance(40)) return {fmt::format("{} - 1 - {}", extent, index)};
    if (depth_of_reads_ > 0 || dice_.chance(50)) {
      return {dice_.chance(50) ? "$ % " + extent : "clamp($, 0, " + extent + " - 1)", {affine()}};
    }
    ++depth_of_reads_;
    Tree gathered{"i64($) % " + extent, {read(integer_type())}};
    --depth_of_reads_;
    return gathered;
  }

  /// A read of a tensor of that type. If `full`, a new one that has each open index as an axis.
  Tree read(Type type, bool full = false) {
    Axes axes;
    std::vector<std::string> own;
    std::int64_t elements = 1;
    for (const OpenIndex& index : open_) {
      if (axes.size() == kMostAxes) break;
      if (index.axis < 0 || (!full && dice_.chance(20)) || elements * index.extent > kMostPoints) continue;
      const int place = dice_.chance(75) ? static_cast<int>(axes.size()) : dice_.below(axes.size() + 1);
      axes.insert(axes.begin() + place, index.axis);
      own.insert(own.begin() + place, index.name);
      elements *= index.extent;
    }
    if (!full && !in_loops_.empty() && dice_.chance(45)) {
      const Array known = dice_.pick(in_loops_);
      return known.type == type ? read_of(known, {}) : cast(type, read_of(known, {}));
    }
    if (!full && !sample_.statements.empty() && dice_.chance(50)) {
      const Array& earlier = sample_.statements[dice_.below(sample_.statements.size())];
      const Tree tree = read_of(earlier, {});
      return earlier.type == type ? tree : cast(type, tree);
    }
    return read_of(input(type, axes), own);
  }

  Tree read_of(const Array& array, const std::vector<std::string>& own) {
    if (array.axes.empty()) return {array.name, {}, array.type};
    const bool is_empty =
        std::any_of(array.axes.begin(), array.axes.end(), [&](int axis) { return size(axis).value == 0; });
    const int style = dice_.below(100);
    const bool falls_back = style < 15 || (is_empty && own.empty());
    const bool guarded = !falls_back && style < 23 && !is_empty;
    const auto loose = static_cast<std::size_t>(dice_.below(array.axes.size()));
    Tree tree{array.name + "[", {}, array.type};
    for (std::size_t i = 0; i < array.axes.size(); ++i) {
      tree.pattern += i == 0 ? "$" : ", $";
      if ((falls_back || guarded) && i == loose) {
        tree.children.push_back(affine());
      } else {
        tree.children.push_back(!own.empty() && (is_empty || dice_.chance(88)) ? Tree{own[i]}
                                                                               : subscript(array.axes[i], 85));
      }
    }
    tree.pattern += "]";
    if (!falls_back && !guarded) return tree;
    const std::string other = array.type == Type::Bool ? "true" : dice_.pick<Text>({"0", "0", "1"});
    const std::string at = tree.children[loose].text();
    const std::string text = falls_back ? fmt::format("({} ?\? {})", tree.text(), other)
                                        : fmt::format("where({0} >= 0 && {0} < {1}, {2}, {3})", at,
                                                      size(array.axes[loose]).name, tree.text(), other);
    return {"$", {{text}}, array.type};
  }

  static Tree cast(Type type, Tree from) { return {fmt::format("{}($)", name_of(type)), {std::move(from)}, type}; }

  Tree literal(Type type) {
    if (type == Type::Bool) return {dice_.pick<Text>({"true", "false"})};
    if (is_float(type)) return {dice_.pick<Text>({"0", "1", "2", "0.5", "-1.5", "0.1", "3", "100"})};
    if (dice_.chance(12))
      return {format_scalar(type, integer_bits(type, dice_.pick({lowest_value(type), highest_value(type)})))};
    const int magnitude = dice_.pick({0, 1, 2, 3, 4, 5, 7, 8, 16, 31, 100});
    return {std::to_string(is_signed(type) && dice_.chance(25) ? -magnitude : magnitude)};
  }

  /// A second operand, which meets one of `type` in that type.
  Tree partner(Type type, int depth) {
    if (dice_.chance(25)) return literal(type);
    if (is_computed(type) && dice_.chance(15)) {
      return value(dice_.pick({Type::Bool, Type::U8, Type::U16,
                               is_float(type)    ? Type::F16
                               : is_signed(type) ? Type::I8
                                                 : Type::U32}),
                   depth);
    }
    return value(type, depth);
  }

  Tree value(Type type, int depth) {
    if (depth <= 0) return dice_.chance(88) ? read(type) : cast(type, dice_.chance(70) ? affine() : literal(type));
    const int kind = dice_.below(100);
    --depth;
    if (kind < 10) return cast(type, value(any_type(), depth));
    if (kind < 20)
      return {"where($, $, $)",
              {value(dice_.chance(80) ? Type::Bool : integer_type(), depth), value(type, depth), partner(type, depth)},
              type};
    if (kind < 36) return reduction(type, depth);
    if (kind < 41) return scan(type, depth);
    if (type == Type::Bool) return condition(depth);
    if (kind < 43) return {"[$, $, $][$ % 3]", {value(type, depth), partner(type, depth), read(type), affine()}, type};
    if (kind < 48)
      return {dice_.pick<Text>({"min($, $)", "max($, $)", "clamp($, 1, $)"}),
              {value(type, depth), partner(type, depth)},
              type};
    if (!is_computed(type)) {
      if (is_float(type) || kind < 80)
        return cast(type, value(is_float(type) ? Type::F32 : computed_type(), depth + 1));
      return {dice_.pick<Text>({"($ & $)", "($ | $)", "($ ^ $)"}), {value(type, depth), partner(type, depth)}, type};
    }
    if (kind < 51) return {"blend($, $, $)", {value(Type::Bool, depth), value(type, depth), value(type, depth)}, type};
    if (kind < 74)
      return {dice_.pick<Text>({"($ + $)", "($ - $)", "($ * $)"}), {value(type, depth), partner(type, depth)}, type};
    if (kind < 79) return {dice_.pick<Text>({"(-$)", "abs($)", "sign($)"}), {value(type, depth)}, type};
    return is_float(type) ? real_operation(type, depth) : integer_operation(type, depth);
  }

  Tree real_operation(Type type, int depth) {
    if (dice_.chance(8)) return cast(type, {"random($, $)", {value(integer_type(), 0), affine()}});
    if (dice_.chance(35)) {
      return {dice_.pick<Text>({"($ / $)", "($ / $)", "($ // $)", "($ % $)", "pow($, $)", "atan2($, $)"}),
              {value(type, depth), partner(type, depth)},
              type};
    }
    return {dice_.pick<Text>({"round($)", "floor($)",   "ceil($)",  "trunc($)",    "sqrt(abs($))", "rsqrt(abs($) + 1)",
                              "exp($)",   "exp2($)",    "expm1($)", "log(abs($))", "log2($)",      "log1p(abs($))",
                              "sin($)",   "cos($)",     "tan($)",   "asin($ / 4)", "acos($ / 4)",  "atan($)",
                              "tanh($)",  "sigmoid($)", "erf($)"}),
            {value(type, depth)},
            type};
  }

  Tree integer_operation(Type type, int depth) {
    const int kind = dice_.below(100);
    if (kind < 15) return {dice_.pick<Text>({"(~$)", "popcount($)", "clz($)"}), {value(type, depth)}, type};
    if (kind < 20)
      return {fmt::format("bitcast_{}($)", name_of(type)), {read(bit_width(type) == 32 ? Type::F32 : Type::F64)}, type};
    if (kind < 40)
      return {dice_.pick<Text>({"($ << $)", "($ >> $)"}), {value(type, depth), partner(integer_type(), depth)}, type};
    if (kind < 75) return {dice_.pick<Text>({"($ // $)", "($ % $)"}), {value(type, depth), partner(type, depth)}, type};
    return {dice_.pick<Text>({"($ & $)", "($ | $)", "($ ^ $)"}),
            {value(type, depth), dice_.chance(30) ? literal(type) : value(type, depth)},
            type};
  }

  Tree condition(int depth) {
    const int kind = dice_.below(100);
    const Type type = any_type();
    if (kind < 8)
      return {dice_.pick<Text>({"isnan($)", "isinf($)", "isfinite($)"}), {value(Type::F32, depth)}, Type::Bool};
    if (kind < 15) return {"(!$)", {value(is_float(type) ? Type::Bool : type, depth)}, Type::Bool};
    if (kind < 32)
      return {dice_.pick<Text>({"($ && $)", "($ || $)"}),
              {value(is_float(type) ? Type::Bool : type, depth), value(Type::Bool, depth)},
              Type::Bool};
    if (kind < 40)
      return {dice_.pick<Text>({"($ & $)", "($ | $)", "($ ^ $)"}),
              {value(Type::Bool, depth), value(Type::Bool, depth)},
              Type::Bool};
    const Text form = dice_.pick<Text>({"($ < $)", "($ <= $)", "($ > $)", "($ >= $)", "($ == $)", "($ != $)"});
    if (kind < 55) return {form, {affine(), {any_index()}}, Type::Bool};
    return {form, {value(type, depth), dice_.chance(40) ? value(any_type(), depth) : partner(type, depth)}, Type::Bool};
  }

  Tree reduction(Type type, int depth) {
    const std::size_t outer = open_.size();
    const bool finds_place = type == Type::I64 && dice_.chance(50);
    std::string indices =
        finds_place || dice_.chance(80) ? open_indices(finds_place ? 1 : dice_.pick({1, 1, 1, 2}), false) : "";
    Tree tree{.type = type};
    if (indices.empty() || (finds_place && size(open_.back().axis).value == 0)) {
      open_.resize(outer);
      if (points() * 5 > kMostPoints) return value(type, 0);
      tree.children = {finds_place || dice_.chance(40) ? Tree{dice_.pick<Text>({"1", "3", "4"})}
                                                       : Tree{"i64($) % 7 - 1", {value(Type::I32, 0)}}};
      open_.push_back({std::string(1, static_cast<char>('i' + outer)), -1, 5, false});
      indices = open_.back().name + " < $";
    }
    Text name = dice_.pick<Text>({"max", "min"});
    if (type == Type::Bool) name = dice_.pick<Text>({"any", "all"});
    if (is_computed(type) && dice_.chance(70))
      name = dice_.chance(8) ? "prod" : is_float(type) && dice_.chance(25) ? "mean" : "sum";
    if (finds_place) name = dice_.pick<Text>({"argmax", "argmin"});
    tree.pattern = fmt::format("{}[{}]($)", name, indices);
    tree.children.push_back(value(finds_place ? any_type() : type, depth));
    open_.resize(outer);
    return tree;
  }

  Tree scan(Type type, int depth) {
    if (open_.empty()) return value(type, depth);
    const OpenIndex index = dice_.pick(open_);
    if (!index.can_scan) return value(type, depth);
    const bool may_sort =
        std::all_of(open_.begin(), open_.end(), [](const OpenIndex& other) { return other.axis >= 0; });
    if (may_sort && dice_.chance(type == Type::I64 ? 30 : 15)) {
      const bool finds_places = type == Type::I64;
      return {fmt::format("{}[{}]($)", finds_places ? "argsort" : "sort", index.name),
              {value(finds_places ? any_type() : type, depth)},
              type};
    }
    const Text total = dice_.chance(10) ? "cumprod" : "cumsum";
    const Text name = is_computed(type) && dice_.chance(70) ? total : dice_.pick<Text>({"cummax", "cummin"});
    return {fmt::format("{}[{}]($)", name, index.name), {value(type, depth)}, type};
  }

  Random dice_;
  Sample sample_;
  std::vector<OpenIndex> open_;
  std::vector<Array> in_loops_;  ///< The steps, states and temporaries of the loops around the present place.
  bool has_loop_ = false;
  std::int64_t spare_points_ = 1;  ///< Each point counts as this many, for the steps of loops.
  int names_ = 0;
  int depth_of_reads_ = 0;
};

}  // namespace

Sample generate_sample(std::uint64_t seed) { return Generator(seed).run(); }

}  // namespace lanecast::random_programs
