#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "ir/expr.h"

namespace lanecast::ir::interpreter {

/// Stands for memory that nothing has written: as an integer or a float it is far from any likely answer.
constexpr std::byte kUnwritten{0x7B};

enum class Touch : std::uint8_t { Read, Write, Atomic };

/// One buffer as a workgroup sees it. Breaches of the rules are unplaced `ErrorKind::Program`s.
class Memory {
 public:
  /// A global buffer, over the caller's bytes.
  Memory(const Buffer& buffer, std::span<std::byte> bytes);
  /// A shared, private or constant one.
  Memory(const Buffer& buffer, int threads);
  static std::size_t bytes_of(const Buffer& buffer, int threads);

  void start_workgroup();
  void barrier() { ++interval_; }

  std::uint64_t read(int thread, WideInt index, Touch touch = Touch::Read);
  void write(int thread, WideInt index, std::uint64_t bits, Touch touch = Touch::Write);

 private:
  /// Which thread last touched a shared element in each way, since the last barrier.
  struct History {
    static constexpr int kNone = -1;
    static constexpr int kSeveral = -2;

    std::int64_t interval = -1;
    int reader = kNone;
    int writer = kNone;
    int updater = kNone;
  };

  std::byte* address(int thread, WideInt index);
  std::uint64_t peek(int thread, WideInt index);
  void poke(int thread, WideInt index, std::uint64_t bits);
  void record(int thread, WideInt index, Touch touch, bool changes);

  const Buffer& buffer_;
  std::int64_t elements_;
  std::vector<std::byte> owned_;
  std::byte* bytes_;
  std::vector<History> history_;
  std::int64_t interval_ = 0;
};

}  // namespace lanecast::ir::interpreter
