#include "sample.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>
#include <utility>

#include "support/scalar.h"

namespace lanecast::random_programs {
namespace {

constexpr std::pair<std::string_view, std::string_view> kLibrary[] = {
    {"blend(", "fn blend(c, a, b) = where(c, a + b, a * b)\n"},
    {"shifted(", "kernel shifted<T>(x: T[L], by: size = 1) -> (y: T[L]) { y[i] = x[i + by] ?\? x[i] }\n"},
    {"centred(",
     "kernel centred(x: f32[R, S], gain: f32 = 2) -> (y: f32[R, S]) {\n"
     "  m[r] = mean[s](x[r, s]); y[r, s] = (x[r, s] - m[r]) * gain\n}\n"},
};

std::string body_of(const Sample& sample) {
  std::string text;
  for (const Array& statement : sample.statements) text += statement.initial + " " + statement.definition.text() + " ";
  return text;
}

std::string declare(const Sample& sample, const Array& array) {
  std::string extents;
  for (const int axis : array.axes) extents += (extents.empty() ? "" : ", ") + sample.sizes[axis].name;
  return fmt::format("{}: {}{}{}", array.name, name_of(array.type), extents.empty() ? "" : "[" + extents + "]",
                     array.initial.empty() ? "" : " = " + array.initial);
}

double random_real(Random& dice, int style) {
  if (style == 0) return dice.below(9) - 4;
  if (style == 1) return (dice.below(65) - 32) / 8.0;
  if (style == 2 && dice.chance(3))
    return dice.pick<double>({0, 1, -1, 0.5, 65504, -3e9, 1e-3, INFINITY, -INFINITY, NAN});
  return (dice.below(2'000'001) - 1'000'000) / 333'333.0;
}

WideInt random_integer(Random& dice, ScalarType type, int style) {
  if (type == ScalarType::Bool) return dice.chance(style == 0 ? 97 : style == 1 ? 3 : 50);
  if (style == 2 && dice.chance(20)) {
    return dice.pick<WideInt>({lowest_value(type), highest_value(type), -1, 0, WideInt{1} << (bit_width(type) - 1)});
  }
  if (style == 3) return dice.next();
  return dice.below(style == 0 ? 8 : 100) - (is_signed(type) ? 3 : 0);
}

class Shrinker {
 public:
  Shrinker(Sample sample, const std::function<bool(const Sample&)>& fails, double seconds)
      : sample_(std::move(sample)), fails_(fails), seconds_(seconds) {}

  Sample run() {
    for (std::string before; before != sample_.source();) {
      before = sample_.source();
      attempt(sample_.knob_seed, std::uint64_t{0});
      attempt(sample_.plain, false);
      shrink_statements();
      for (Array& statement : sample_.statements) shrink_tree(statement.definition);
      for (Size& size : sample_.sizes) {
        attempt(size.dynamic, false);
        if (!attempt(size.value, std::min<std::int64_t>(size.value, 1))) attempt(size.value, size.value / 2 + 1);
      }
    }
    return sample_;
  }

 private:
  bool still_fails() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count() < seconds_ &&
           fails_(sample_);
  }

  template <typename T>
  bool attempt(T& part, T simpler) {
    if constexpr (std::is_arithmetic_v<T>) {
      if (part == simpler) return true;
    }
    std::swap(part, simpler);
    if (still_fails()) return true;
    part = std::move(simpler);
    return false;
  }

  void shrink_statements() {
    for (std::size_t i = sample_.statements.size(); i-- > 0;) {
      std::vector<Array> fewer = sample_.statements;
      fewer.erase(fewer.begin() + static_cast<std::ptrdiff_t>(i));
      if (fewer.empty()) return;
      fewer.back().is_output = true;
      if (attempt(sample_.statements, fewer)) continue;
      // Perhaps an input can stand in for it.

      if (sample_.statements[i].is_output) continue;
      sample_.inputs.push_back(sample_.statements[i]);
      sample_.inputs.back().initial.clear();
      if (!attempt(sample_.statements, fewer)) sample_.inputs.pop_back();
    }
  }

  void shrink_tree(Tree& tree) {
    if (tree.type && !tree.children.empty()) {
      const std::string type(name_of(*tree.type));
      if (attempt(tree, Tree{type + "(1)"})) return;
      for (const Tree& child : std::vector(tree.children)) {
        if (!child.type || (tree.children.size() == 1 && child.type != tree.type)) continue;
        if (attempt(tree, child.type == tree.type ? child : Tree{type + "($)", {child}, tree.type}))
          return shrink_tree(tree);
      }
    }
    for (Tree& child : tree.children) shrink_tree(child);
  }

  Sample sample_;
  const std::function<bool(const Sample&)>& fails_;
  double seconds_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace

std::string Tree::text() const {
  std::string result;
  auto child = children.begin();
  for (const char c : pattern) result += c == '$' ? (child++)->text() : std::string(1, c);
  return result;
}

std::vector<Array> Sample::used_inputs() const {
  const std::string body = body_of(*this);
  std::vector<Array> used;
  for (const Array& input : inputs) {
    if (body.find(input.name) != std::string::npos) used.push_back(input);
  }
  return used;
}

std::string Sample::source() const {
  std::string library;
  std::string parameters;
  std::string outputs;
  std::string body;
  for (const auto& [call, definition] : kLibrary) {
    if (body_of(*this).find(call) != std::string::npos) library += definition;
  }
  for (const Array& input : used_inputs()) parameters += declare(*this, input) + ", ";
  for (const Size& size : sizes) parameters += fmt::format("{}: size = {}, ", size.name, size.value);
  for (const Array& statement : statements) {
    if (statement.is_output) outputs += (outputs.empty() ? "" : ", ") + declare(*this, statement);
    if (!statement.is_output && statement.is_declared) body += "  " + declare(*this, statement) + "\n";
    body += "  " + statement.definition.text() + "\n";
  }
  return fmt::format("{}kernel sample({}) -> ({}) {{\n{}}}\n", library, parameters, outputs, body);
}

Sample shrink(Sample sample, const std::function<bool(const Sample&)>& fails, double seconds) {
  return Shrinker(std::move(sample), fails, seconds).run();
}

std::vector<std::byte> make_data(const Array& input, std::int64_t elements) {
  Random dice(input.data_seed);
  const int style = dice.below(4);
  const std::size_t width = size_of(input.type);
  std::vector<std::byte> bytes(elements * width);
  for (std::size_t offset = 0; offset < bytes.size(); offset += width) {
    const std::uint64_t bits = is_float(input.type) ? float_bits(input.type, random_real(dice, style))
                                                    : integer_bits(input.type, random_integer(dice, input.type, style));
    std::memcpy(&bytes[offset], &bits, width);
  }
  return bytes;
}

}  // namespace lanecast::random_programs
