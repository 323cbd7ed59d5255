#pragma once

// affine(x: u32[N], a: u32) -> y: u32[N], which gives y = a * x + 1 and may run in place.

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "runtime/execute/loaded_executable.h"
#include "support/code.h"

namespace lanecast::runtime {

/// At every fourth place of `x`, this value is a fault.
constexpr std::uint32_t kPoison = 0xdeadbeef;

struct AffineOptions {
  /// How often the formula is applied. Between launches the values lie in temporaries.
  int launches = 1;
  bool can_fault = false;
  bool spilled = false;
  /// The most workgroups along the grid's first axis.
  std::int64_t width = 32768;
  std::int64_t operations_per_element = 2;
};

std::shared_ptr<Executable> affine_executable(const Target& target, const AffineOptions& options = {});

/// The arguments of one call, with N taken from `x`.
class AffineCall {
 public:
  AffineCall(Buffer& x, std::uint32_t a, Buffer& y) : size_(x.bytes() / 4), inputs_{{&x, 0}, {nullptr, a}}, y_(&y) {}

  operator Call() const { return {{&size_, 1}, inputs_, {&y_, 1}}; }  // NOLINT(google-explicit-constructor)

 private:
  std::int64_t size_;
  Argument inputs_[2];
  Buffer* y_;
};

using Words = std::vector<std::uint32_t>;

/// 0, 1, 2 and so on.
Words counting(std::size_t count);
/// What the kernel should give.
Words affine(Words x, std::uint32_t a, int launches = 1);

std::shared_ptr<Buffer> uploaded(Device& device, const Words& words);
Words downloaded(const Buffer& buffer);

}  // namespace lanecast::runtime
