#pragma once

// A binary encoding in which one function for each type serves both to write it and to read it.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "support/code.h"
#include "support/declaration.h"

namespace lanecast::runtime {

constexpr std::uint32_t kBundleVersion = 2;

/// Integers and enumerators are LEB128, signed ones in zigzag form. Strings and lists start with their length.
/// Reading throws an `ErrorKind::Data` for bytes that are cut short or stand for no value of the type.
class Archive {
 public:
  /// For writing.
  Archive() = default;
  Archive(std::string_view bytes, std::uint32_t version) : reading_(true), version_(version), input_(bytes) {}

  /// Of the bundle that is read or written.
  std::uint32_t version() const { return version_; }

  template <typename... T>
  void operator()(T&... values) {
    (transfer(values), ...);
  }

  template <typename Enum>
  void enumerator(Enum& value, Enum last) {
    auto number = static_cast<std::uint64_t>(value);
    transfer(number);
    expect(number <= static_cast<std::uint64_t>(last), "an unknown code");
    value = static_cast<Enum>(number);
  }

  /// The names of the sizes that the formulas which follow may use.
  void symbols(std::vector<std::string>& names);

  /// Transfers values whose formulas may also use the step of a loop.
  template <typename... T>
  void with_step(T&... values) {
    symbols_.insert(symbols_.end(), kMaxLoopDepth, "step");
    (transfer(values), ...);
    symbols_.resize(symbols_.size() - kMaxLoopDepth);
  }

  void expect(bool holds, std::string_view otherwise) const;
  bool at_end() const { return input_.empty(); }
  const std::string& written() const { return output_; }

 private:
  void transfer(std::uint64_t& value);
  void transfer(std::int64_t& value);
  void transfer(std::string& text);
  void transfer(ScalarType& type) { enumerator(type, ScalarType::F64); }
  void transfer(SizeExpr& formula);
  void write_formula(const SizeExpr& formula);
  SizeExpr read_formula(int depth);
  void transfer(std::vector<bool>& flags);

  template <typename T>
  void transfer(T& value) {
    if constexpr (std::is_integral_v<T>) {
      std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t> wide = value;
      transfer(wide);
      value = static_cast<T>(wide);
      expect(wide == static_cast<decltype(wide)>(value), "a number out of range");
    } else {
      fields(*this, value);
    }
  }

  template <typename T>
  void transfer(std::optional<T>& value) {
    bool present = value.has_value();
    transfer(present);
    if (present) transfer(reading_ ? value.emplace() : *value);
  }

  template <typename T, std::size_t N>
  void transfer(std::array<T, N>& values) {
    for (T& value : values) transfer(value);
  }

  template <typename T>
  void transfer(std::vector<T>& values) {
    std::uint64_t count = values.size();
    transfer(count);
    for (std::uint64_t i = 0; i < count; ++i) transfer(reading_ ? values.emplace_back() : values[i]);
  }

  bool reading_ = false;
  std::uint32_t version_ = kBundleVersion;
  std::string_view input_;
  std::string output_;
  std::vector<std::string> symbols_;
};

// Bundles hold these, so a change to any of them is a new `kBundleVersion`.
void fields(Archive& archive, Signature& signature);
/// Reading also checks that every index in it is in range.
void fields(Archive& archive, Executable& executable);
void fields(Archive& archive, Declaration& kernel);
void fields(Archive& archive, Bindings& bindings);

template <typename T>
std::string encode(T value) {
  Archive archive;
  archive(value);
  return archive.written();
}

template <typename T>
T decode(std::string_view bytes, std::uint32_t version = kBundleVersion) {
  Archive archive(bytes, version);
  T value;
  archive(value);
  archive.expect(archive.at_end(), "bytes past its end");
  return value;
}

}  // namespace lanecast::runtime
