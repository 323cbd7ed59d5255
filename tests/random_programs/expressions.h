#pragma once

// Well-typed expressions whose reads are in range by construction. Children are drawn inside braces, where C++ fixes
// the order of evaluation, so that a seed means the same under every compiler.

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "sample.h"
#include "support/scalar.h"

namespace lanecast::random_programs {

using Type = ScalarType;
using Text = const char*;

/// The most points that the indices open at one place may have, and the most elements of an input.
constexpr std::int64_t kMostPoints = 200'000;
constexpr std::size_t kMostAxes = 8;

inline bool is_computed(Type type) { return bit_width(type) >= 32; }

struct OpenIndex {
  std::string name;
  int axis = -1;  ///< -1 where the extent is not a size.
  std::int64_t extent = 1;
  bool can_scan = false;
};

class ExpressionGenerator {
 protected:
  explicit ExpressionGenerator(std::uint64_t seed) : dice_(seed) {}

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
  std::vector<Array> in_loops_;    ///< The steps, states and temporaries of the loops around the present place.
  std::int64_t spare_points_ = 1;  ///< Each point counts as this many, for the steps of loops.
  int names_ = 0;
  int depth_of_reads_ = 0;
};

}  // namespace lanecast::random_programs
