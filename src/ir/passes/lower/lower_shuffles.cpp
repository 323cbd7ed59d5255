#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "ir/needs.h"
#include "ir/passes/lower.h"
#include "ir/passes/rewriting.h"
#include "ir/writer.h"
#include "support/fail.h"

namespace lanecast::ir {
namespace {

constexpr Type kWord{ScalarType::U32};
constexpr std::int64_t kWordBytes = 4;

int word_count(Type type) { return type.lanes * (bit_width(type.scalar) == 64 ? 2 : 1); }

/// Each lane as one 32-bit value, or two.
std::vector<Expr> to_words(Expr value) {
  const ScalarType type = value->type.scalar;
  std::vector<Expr> words;
  for (int index = 0; index < value->type.lanes; ++index) {
    const Expr element = lane(value, index);
    if (bit_width(type) == 64) {
      const Expr halves = bitcast(kWord.with_lanes(2), element);
      words.insert(words.end(), {lane(halves, 0), lane(halves, 1)});
    } else if (bit_width(type) == 32) {
      words.push_back(element);
    } else {
      words.push_back(cast(kWord.scalar, is_float(type) ? bitcast({ScalarType::U16}, element) : element));
    }
  }
  return words;
}

Expr from_words(Type type, const std::vector<Expr>& words) {
  std::vector<Expr> elements;
  for (int index = 0; index < type.lanes; ++index) {
    if (bit_width(type.scalar) == 64) {
      elements.push_back(bitcast({type.scalar}, concat({words[2 * index], words[2 * index + 1]})));
    } else if (bit_width(type.scalar) == 16 && is_float(type.scalar)) {
      elements.push_back(bitcast({type.scalar}, cast(ScalarType::U16, words[index])));
    } else {
      elements.push_back(cast(type.scalar, words[index]));
    }
  }
  return concat(std::move(elements));
}

/// A shared buffer with room for as many of each thread's `words` as fit.
const Buffer* add_exchange_buffer(Kernel& kernel, Pool& pool, const Target& target, int words) {
  const std::int64_t free_bytes = shared_bytes_allowed(target) - shared_bytes_used(kernel, kBufferAlignment);
  const std::int64_t threads = kernel.workgroup[0];
  const std::int64_t rows = std::min<std::int64_t>(words, free_bytes / (threads * kWordBytes));
  if (rows < 1) {
    fail(ErrorKind::Program, "the shuffles of kernel '{}' need {} more bytes of shared memory than target '{}' has",
         kernel.name, threads * kWordBytes - free_bytes, target.name);
  }
  return kernel.locals.emplace_back(pool.buffer({"exchange", kWord.scalar, Space::Shared, true, rows * threads}));
}

void exchange_through_memory(Writer& writer, const Buffer* exchange, int threads, const Shuffle& shuffle,
                             std::span<Expr> words) {
  const Expr thread = local_id(writer.pool(), 0, threads);
  const Expr partner = (thread & -shuffle.width) + shuffle.source;
  const auto rows = static_cast<std::size_t>(exchange->elements / threads);
  while (!words.empty()) {
    const auto count = static_cast<int>(std::min(rows, words.size()));
    for (int row = 0; row < count; ++row) {
      writer.store({exchange, thread + row * threads, {}}, bitcast(kWord, words[row]));
    }
    writer.barrier();
    for (int row = 0; row < count; ++row) {
      words[row] = bitcast(words[row]->type, writer.load({exchange, partner + row * threads, {}}, 1));
    }
    writer.barrier();
    words = words.subspan(count);
  }
}

void lower_kernel_shuffles(Kernel& kernel, Pool& pool, const Target& target) {
  const bool has_full_subgroups = target.subgroup_size > 0 && kernel.workgroup[0] % target.subgroup_size == 0;
  const int widest_team = has_full_subgroups ? target.subgroup_size : 1;
  const auto needs_memory = [&](const Shuffle& shuffle) { return shuffle.width > widest_team; };
  int most_words = 0;
  for_each_stmt(kernel.body, [&](Stmt& stmt) {
    const Shuffle* shuffle = stmt.as<Shuffle>();
    if (shuffle && needs_memory(*shuffle)) most_words = std::max(most_words, word_count(shuffle->value->type));
  });
  const Buffer* exchange = most_words > 0 ? add_exchange_buffer(kernel, pool, target, most_words) : nullptr;

  expand_statements(kernel.body, [&](Stmt stmt, Block& out) {
    const Shuffle* shuffle = stmt.as<Shuffle>();
    if (!shuffle) return out.push_back(std::move(stmt));
    const Type type = shuffle->value->type;
    if (shuffle->width == 1) return out.push_back({Let{shuffle->variable, shuffle->value}, stmt.location});
    if (!needs_memory(*shuffle) && type.lanes == 1 && bit_width(type.scalar) == 32) {
      return out.push_back(std::move(stmt));
    }
    Writer writer(pool, out);
    std::vector<Expr> words = to_words(shuffle->value);
    if (needs_memory(*shuffle)) {
      exchange_through_memory(writer, exchange, kernel.workgroup[0], *shuffle, words);
    } else {
      for (Expr& word : words) word = writer.shuffle(word, shuffle->source, shuffle->width);
    }
    out.push_back({Let{shuffle->variable, from_words(type, words)}, stmt.location});
  });
}

}  // namespace

void lower_shuffles(Module& module, const Target& target) {
  for (Kernel& kernel : module.kernels) lower_kernel_shuffles(kernel, *module.pool, target);
}

}  // namespace lanecast::ir
