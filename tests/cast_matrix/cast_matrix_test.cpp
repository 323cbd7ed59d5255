// Every operation that meets two types, over every pair of types and every lane count, on every pair of edge values.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "harness/harness.h"
#include "support/scalar.h"

namespace lanecast {
namespace {

using enum ScalarType;

constexpr std::array kTypes = {Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64};
constexpr std::array kLaneCounts = {1, 2, 3, 4, 8, 16};
/// All 16 × 16 pairs of edge values, rounded up to a multiple of every lane count.
constexpr std::size_t kElements = 288;

/// Statements over `a_TYPE` and `b_TYPE` that set OUT. In them, LANES is a type's "x4", and NAME a name of their own.
struct Cell {
  ScalarType result;
  std::string text;
  int ulps = 0;
};
using Cells = std::vector<Cell>;

template <typename Visit>
void for_each_pair(const Visit& visit) {
  for (const ScalarType a : kTypes) {
    for (const ScalarType b : kTypes) visit(a, b, fmt::format("a_{}", name_of(a)), fmt::format("b_{}", name_of(b)));
  }
}

Cells comparisons() {
  Cells cells;
  for_each_pair([&](ScalarType left, ScalarType right, const std::string& a, const std::string& b) {
    if (is_float(left) != is_float(right) || (left == Bool) != (right == Bool)) return;
    for (const char* op : {"==", "!=", "<", "<="}) cells.push_back({Bool, fmt::format("OUT = {} {} {}", a, op, b)});
  });
  return cells;
}

Cells logic() {
  Cells cells;
  for_each_pair([&](ScalarType left, ScalarType right, const std::string& a, const std::string& b) {
    if (!is_float(left) && left == right) cells.push_back({Bool, "OUT = !" + a});
    if (is_float(left)) return;
    // With a comparison on the right, this is the fault that the project is named for.
    const std::string other = is_float(right) ? fmt::format("({} < a_{})", b, name_of(right)) : b;
    for (const char* op : {"&&", "||"}) cells.push_back({Bool, fmt::format("OUT = {} {} {}", a, op, other)});
  });
  return cells;
}

Cells selects() {
  Cells cells;
  for_each_pair([&](ScalarType condition, ScalarType value, const std::string& a, const std::string& b) {
    const auto add = [&](const std::string& test) {
      cells.push_back({value, fmt::format("OUT = select({}, a_{}, {})", test, name_of(value), b)});
    };
    add(fmt::format("{} < b_{}", a, name_of(condition)));
    if (is_float(condition)) return;
    add(a);
    add(fmt::format("b_{}[0]", name_of(condition)));
  });
  return cells;
}

Cells per_lane_ifs() {
  Cells cells;
  for_each_pair([&](ScalarType condition, ScalarType value, const std::string& a, const std::string& b) {
    const std::string test = is_float(condition) ? fmt::format("{} == b_{}", a, name_of(condition)) : a;
    cells.push_back(
        {value, fmt::format("var NAME = a_{}  if {} {{ NAME = {} }}  OUT = NAME", name_of(value), test, b)});
  });
  return cells;
}

Cells guarded_stores() {
  Cells cells;
  for_each_pair([&](ScalarType condition, ScalarType value, const std::string& a, const std::string& b) {
    if (condition == value) cells.push_back({value, fmt::format("if {} < {} {{ OUT = {} }}", a, b, b)});
  });
  return cells;
}

Cells casts() {
  Cells cells;
  for_each_pair([&](ScalarType from, ScalarType to, const std::string& a, const std::string& /*b*/) {
    cells.push_back({to, fmt::format("OUT = {}LANES({})", name_of(to), a)});
    // The bits of a NaN may change in passing through a float.
    if (from == to || from == Bool || to == Bool || size_of(from) != size_of(to)) return;
    const std::string source = is_float(from) ? fmt::format("select(is_nan({0}), 1, {0})", a) : a;
    cells.push_back({to, fmt::format("OUT = bitcast({}LANES, {})", name_of(to), source)});
  });
  return cells;
}

void add_calls(Cells& cells, ScalarType result, const std::string& arguments, std::vector<const char*> functions) {
  for (const char* function : functions) cells.push_back({result, fmt::format("OUT = {}({})", function, arguments)});
}

Cells arithmetic() {
  Cells cells;
  for_each_pair([&](ScalarType type, ScalarType other, const std::string& a, const std::string& b) {
    if (type != other) return;
    const std::string both = a + ", " + b;
    if (!is_float(type)) add_calls(cells, type, both, {"bit_and", "bit_or", "bit_xor"});
    if (!is_float(type)) add_calls(cells, type, a, {"bit_not"});
    if (type == Bool) return;
    add_calls(cells, type, both, {"add", "sub", "mul", "min", "max"});
    add_calls(cells, type, a, {"negate", "abs", "sign"});
    if (is_integer(type)) {
      add_calls(cells, type, both, {"floor_div", "mod"});
      add_calls(cells, type, a, {"popcount", "clz"});
    } else {
      add_calls(cells, type, a, {"round", "floor", "ceil", "trunc"});
      add_calls(cells, Bool, a, {"is_nan", "is_inf", "is_finite"});
      cells.push_back({type, fmt::format("OUT = {} / {}", a, b), type == F32 ? 3 : 1});
    }
  });
  return cells;
}

Cells shifts() {
  Cells cells;
  for_each_pair([&](ScalarType value, ScalarType count, const std::string& a, const std::string& b) {
    if (is_integer(value) && is_integer(count)) add_calls(cells, value, a + ", " + b, {"shift_left", "shift_right"});
  });
  return cells;
}

/// How a kernel fills its rows.
enum class Form : std::uint8_t {
  StoreEach,
  /// A thread computes every cell, but stores only that of its row. lavapipe compiles this many times faster.
  StoreOne,
};

struct Family {
  const char* name;
  Cells (*cells)();
  Form form = Form::StoreOne;
};

constexpr std::array<Family, 8> kFamilies = {{{"Comparisons", comparisons},
                                              {"Logic", logic},
                                              {"Selects", selects},
                                              {"PerLaneIfs", per_lane_ifs},
                                              {"GuardedStores", guarded_stores, Form::StoreEach},
                                              {"Casts", casts},
                                              {"Arithmetic", arithmetic},
                                              {"Shifts", shifts}}};

std::string replaced(std::string text, const std::string& word, const std::string& with) {
  for (std::size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + with.size())) {
    text.replace(at, word.size(), with);
  }
  return text;
}

/// For each type, the values of `a` and then those of `b`. Each lane meets several values of both.
harness::Inputs edge_pairs() {
  harness::Inputs inputs;
  for (const ScalarType type : kTypes) {
    const std::vector<std::uint64_t> edges = harness::edge_values(type);
    std::vector<std::uint64_t> bits(2 * kElements);
    for (std::size_t element = 0; element < kElements; ++element) {
      bits[element] = edges[(element + element / 16) % 16];
      bits[kElements + element] = edges[element / 16 % 16];
    }
    inputs.values.push_back(harness::pack(type, bits));
  }
  return inputs;
}

/// A kernel that has an output for each type of result, in which each cell has a row.
using Rows = std::map<ScalarType, Cells>;

std::string row_statements(ScalarType type, const Cells& cells, int lanes, Form form) {
  const std::string_view name = name_of(type);
  std::string statements;
  for (std::size_t row = 0; row < cells.size(); ++row) {
    const std::string out = form == Form::StoreEach ? fmt::format("y_{}[i + {} +: {}]", name, row * kElements, lanes)
                                                    : fmt::format("let cell_{}_{}", name, row);
    const std::string text = replaced(cells[row].text, "LANES", lanes > 1 ? fmt::format("x{}", lanes) : "");
    statements += replaced(replaced(text, "OUT", out), "NAME", fmt::format("own_{}_{}", name, row)) + "\n";
    if (form == Form::StoreEach) continue;
    statements += row == 0 ? fmt::format("var chosen_{0} = cell_{0}_0\n", name)
                           : fmt::format("chosen_{0} = select(row == {1}, cell_{0}_{1}, chosen_{0})\n", name, row);
  }
  if (form == Form::StoreEach) return statements;
  return statements +
         fmt::format("y_{0}[i + row * {1} +: {2} if row < {3}] = chosen_{0}\n", name, kElements, lanes, cells.size());
}

ir::Module kernel_of(const Rows& rows, int lanes, Form form) {
  std::string inputs;
  std::string body = fmt::format("  let i = group_id.x * {}  let row = group_id.y\n", lanes);
  for (const ScalarType type : kTypes) {
    inputs += fmt::format("x_{0}: {0}[{1}], ", name_of(type), 2 * kElements);
    body += fmt::format("  let a_{0} = x_{0}[i +: {1}]  let b_{0} = x_{0}[i + {2} +: {1}]\n", name_of(type), lanes,
                        kElements);
  }
  std::string outputs;
  std::size_t most_rows = 0;
  for (const auto& [type, cells] : rows) {
    outputs += fmt::format("y_{0}: {0}[{1}], ", name_of(type), cells.size() * kElements);
    body += row_statements(type, cells, lanes, form);
    most_rows = std::max(most_rows, cells.size());
  }
  return harness::parse(fmt::format("lcir 1\nkernel cells({}) -> ({}) workgroup(1) groups({}, {}) {{\n{}}}\n", inputs,
                                    outputs, kElements / lanes, form == Form::StoreEach ? 1 : most_rows, body));
}

/// Reports the first wrong element of each cell.
void compare(const Rows& rows, const std::vector<harness::Bytes>& expected, const std::vector<harness::Bytes>& actual) {
  std::size_t output = 0;
  for (const auto& [type, cells] : rows) {
    for (std::size_t row = 0; row < cells.size(); ++row) {
      for (std::size_t element = 0; element < kElements; ++element) {
        const std::uint64_t wanted = harness::bits_at(type, expected[output], row * kElements + element);
        const std::uint64_t found = harness::bits_at(type, actual[output], row * kElements + element);
        if (harness::same_value(type, wanted, found, cells[row].ulps)) continue;
        ADD_FAILURE() << fmt::format("{} gives {}, not {}, for edge values {} and {}", cells[row].text,
                                     format_scalar(type, found), format_scalar(type, wanted),
                                     (element + element / 16) % 16, element / 16 % 16);
        break;
      }
    }
    ++output;
  }
}

/// Drivers take more than twice as long over a kernel of twice the size.
std::vector<Rows> split_into_kernels(const Cells& cells, int lanes) {
  constexpr std::size_t kLanesInAKernel = 2000;
  const std::size_t cells_in_a_kernel = kLanesInAKernel / lanes;
  std::vector<Rows> kernels;
  for (std::size_t place = 0; place < cells.size(); ++place) {
    if (place % cells_in_a_kernel == 0) kernels.emplace_back();
    kernels.back()[cells[place].result].push_back(cells[place]);
  }
  return kernels;
}

class CastMatrix : public testing::TestWithParam<std::tuple<std::size_t, int>> {};

TEST_P(CastMatrix, AgreesWithTheInterpreter) {
  const auto [family, lanes] = GetParam();
  const harness::Inputs inputs = edge_pairs();
  for (const Rows& rows : split_into_kernels(kFamilies[family].cells(), lanes)) {
    const std::vector<harness::Bytes> expected = harness::interpret(kernel_of(rows, lanes, Form::StoreEach), inputs);
    const ir::Module module = kernel_of(rows, lanes, kFamilies[family].form);
    for (const auto& device : harness::devices()) {
      SCOPED_TRACE(device->record().label());
      const Executable executable = harness::compile(module, device->target());
      harness::validate(executable, device->target());
      compare(rows, expected, harness::run(device, executable, inputs));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(
    All, CastMatrix, testing::Combine(testing::Range<std::size_t>(0, kFamilies.size()), testing::ValuesIn(kLaneCounts)),
    [](const auto& test) {
      return fmt::format("{}_x{}", kFamilies[std::get<0>(test.param)].name, std::get<1>(test.param));
    });

TEST(CastMatrixSize, IsTheDocumentedOne) {
  std::size_t total = 0;
  for (const Family& family : kFamilies) {
    const std::size_t count = family.cells().size() * kLaneCounts.size();
    fmt::print("{:>12}: {} cells\n", family.name, count);
    total += count;
  }
  fmt::print("{:>12}: {} cells, each on {} pairs of values\n", "in all", total, 16 * 16);
  EXPECT_EQ(total, 10026U);
}

}  // namespace
}  // namespace lanecast
