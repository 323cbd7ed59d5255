#include "program/random.h"

#include <array>

namespace lanecast::frontend {
namespace {

// Philox4x32-10, of Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3".
constexpr int kRounds = 10;
constexpr std::array<double, 2> kMultipliers = {0xD2511F53, 0xCD9E8D57};
constexpr std::array<double, 2> kKeySteps = {0x9E3779B9, 0xBB67AE85};

Formula low_word(Formula wide) { return wide.to(ScalarType::U32); }
Formula high_word(Formula wide) { return (wide >> 32).to(ScalarType::U32); }

}  // namespace

Formula random_number(Formula seed, Formula place) {
  // As index arithmetic, `//` and `%` let a schedule see that four neighbours share a block. The mask makes it
  // unsigned.
  const Formula block = floor_div(place, 4);
  const Formula zero = number(*seed.builder, ScalarType::U32, 0);
  std::array counter = {low_word(block), high_word(block) & 0x3FFFFFFF, zero, zero};
  std::array key = {low_word(seed), high_word(seed)};
  for (int round = 0; round < kRounds; ++round) {
    const Formula a = counter[0].to(ScalarType::U64) * kMultipliers[0];
    const Formula b = counter[2].to(ScalarType::U64) * kMultipliers[1];
    counter = {high_word(b) ^ counter[1] ^ key[0], low_word(b), high_word(a) ^ counter[3] ^ key[1], low_word(a)};
    key = {key[0] + kKeySteps[0], key[1] + kKeySteps[1]};
  }
  const Formula lane = place % 4;
  const Formula word =
      where(less(lane, 2), where(less(lane, 1), counter[0], counter[1]), where(less(lane, 3), counter[2], counter[3]));
  return (word >> 8).to(ScalarType::F32) * 0x1p-24;
}

}  // namespace lanecast::frontend
