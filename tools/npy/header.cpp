#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <set>

#include "lanecast/error.h"
#include "npy/npy.h"

namespace lanecast::npy {
namespace {

constexpr std::size_t kMaxRank = 64;

/// NumPy's kind and size: "f4". `ml_dtypes` saves `bf16` as two bytes of no kind.
std::string code_of(ScalarType type) {
  return type == ScalarType::BF16 ? "V2" : fmt::format("{}{}", name_of(type).front(), size_of(type));
}

std::string foreign_name(std::string_view code) {
  if (code == "c8") return "complex64";
  if (code == "c16") return "complex128";
  if (code == "f16") return "float128";
  if (code.starts_with('U') || code.starts_with('S')) return "strings";
  if (code.starts_with('O')) return "Python objects";
  std::string shown(code.substr(0, 16));
  std::replace_if(
      shown.begin(), shown.end(), [](char c) { return c < ' ' || c > '~'; }, '?');
  return fmt::format("NumPy's type '{}'", shown);
}

void set_type(Header& header, std::string_view code) {
  header.big_endian = code.starts_with('>');
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  header.type_name = foreign_name(code);
  for (int i = 0; i <= static_cast<int>(ScalarType::F64); ++i) {
    const auto type = static_cast<ScalarType>(i);
    if (code != code_of(type)) continue;
    header.type = type;
    header.type_name = name_of(type);
  }
}

class Parser {
 public:
  Parser(std::string_view text, const std::string& name) : rest_(text), name_(name) {}

  Header parse() {
    Header header;
    std::set<std::string_view> keys;
    expect("{");
    while (!take("}")) {
      const std::string_view key = string();
      if (!keys.insert(key).second) refuse("a key comes twice");
      expect(":");
      value(key, header);
      if (!take(",") && !rest_.starts_with('}')) refuse("a ',' or '}' is missing");
    }
    if (keys.size() != 3) refuse("it needs 'descr', 'fortran_order' and 'shape'");
    return header;
  }

 private:
  void value(std::string_view key, Header& header) {
    if (key == "descr" && take("[")) {
      skip_list();
      header.type_name = "records with fields";
    } else if (key == "descr") {
      set_type(header, string());
    } else if (key == "fortran_order") {
      header.fortran_order = take("True");
      if (!header.fortran_order) expect("False");
    } else if (key == "shape") {
      header.shape = shape();
    } else {
      refuse("it has an unknown key");
    }
  }

  Shape shape() {
    Shape extents;
    expect("(");
    while (!take(")")) {
      std::int64_t extent = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extent);
      if (error != std::errc() || extent < 0) refuse("an extent is not a whole number from 0 to 2^63");
      if (extents.size() == kMaxRank) refuse("it has more than 64 dimensions");
      extents.push_back(extent);
      rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
      take("L");  // Python 2 wrote it.
      if (!take(",") && !rest_.starts_with(')')) refuse("a ',' or ')' is missing");
    }
    return extents;
  }

  std::string_view string() {
    const char quote = take("\"") ? '"' : '\'';
    if (quote == '\'') expect("'");
    const std::size_t end = rest_.find(quote);
    if (end == std::string_view::npos) refuse("a string has no end");
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  void skip_list() {
    for (int depth = 1; depth > 0; rest_.remove_prefix(1)) {
      if (rest_.empty()) refuse("a list has no end");
      depth += (rest_.front() == '[') - (rest_.front() == ']');
    }
  }

  bool take(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.size(), rest_.find_first_not_of(" \t\r\n")));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!take(token)) refuse(fmt::format("\"{}\" is missing", token));
  }

  [[noreturn]] void refuse(std::string_view why) const {
    throw Error(ErrorKind::Data, fmt::format("{} has a damaged header: {}", name_, why));
  }

  std::string_view rest_;
  const std::string& name_;
};

}  // namespace

Header parse_header(std::string_view text, const std::string& name) { return Parser(text, name).parse(); }

std::string format_header(ScalarType type, const Shape& shape) {
  constexpr std::size_t kPrefixBytes = 10;
  constexpr std::size_t kAlignment = 64;
  std::string text =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}", size_of(type) == 1 ? '|' : '<',
                  code_of(type), fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  text.append(kAlignment - 1 - (kPrefixBytes + text.size()) % kAlignment, ' ').push_back('\n');
  const std::string version = {1, 0};
  const std::string length = {static_cast<char>(text.size()), static_cast<char>(text.size() >> 8)};
  return std::string(kMagic) + version + length + text;
}

}  // namespace lanecast::npy
