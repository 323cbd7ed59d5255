#include "ir/interpret/memory.h"

#include <algorithm>
#include <cstring>

#include "ir/complaint.h"

namespace lanecast::ir::interpreter {

Memory::Memory(const Buffer& buffer, std::span<std::byte> bytes)
    : buffer_(buffer),
      elements_(static_cast<std::int64_t>(bytes.size() / size_of(buffer.element))),
      bytes_(bytes.data()) {}

Memory::Memory(const Buffer& buffer, int threads)
    : buffer_(buffer),
      elements_(buffer.elements),
      owned_(bytes_of(buffer, threads)),
      bytes_(owned_.data()),
      history_(buffer.space == Space::Shared ? elements_ : 0) {
  for (std::size_t i = 0; i < buffer.table.size(); ++i) poke(0, i, buffer.table[i]);
}

std::size_t Memory::bytes_of(const Buffer& buffer, int threads) {
  return buffer.elements * size_of(buffer.element) * (buffer.space == Space::Private ? threads : 1);
}

void Memory::start_workgroup() {
  if (buffer_.writable) std::fill(owned_.begin(), owned_.end(), kUnwritten);
  barrier();
}

std::byte* Memory::address(int thread, WideInt index) {
  demand(index >= 0 && index < elements_, "element {} is outside '{}', which has room for {}", index, buffer_.name,
         elements_);
  const std::int64_t first = buffer_.space == Space::Private ? thread * elements_ : 0;
  return bytes_ + (first + static_cast<std::int64_t>(index)) * size_of(buffer_.element);
}

std::uint64_t Memory::peek(int thread, WideInt index) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, address(thread, index), size_of(buffer_.element));
  return buffer_.element == ScalarType::Bool && bits != 0 ? 1 : bits;
}

void Memory::poke(int thread, WideInt index, std::uint64_t bits) {
  std::memcpy(address(thread, index), &bits, size_of(buffer_.element));
}

std::uint64_t Memory::read(int thread, WideInt index, Touch touch) {
  const std::uint64_t bits = peek(thread, index);
  if (!history_.empty()) record(thread, index, touch, false);
  return bits;
}

void Memory::write(int thread, WideInt index, std::uint64_t bits, Touch touch) {
  if (!history_.empty()) record(thread, index, touch, peek(thread, index) != bits);
  poke(thread, index, bits);
}

void Memory::record(int thread, WideInt index, Touch touch, bool changes) {
  History& history = history_[static_cast<std::size_t>(index)];
  if (history.interval != interval_) history = {interval_};
  const auto is_other = [&](int party) { return party != History::kNone && party != thread; };
  // Threads may all store one value, as they do to raise a flag.
  const bool after_write = is_other(history.writer) && (touch != Touch::Write || changes);
  const bool after_read = is_other(history.reader) && touch != Touch::Read;
  const bool after_update = is_other(history.updater) && touch != Touch::Atomic;
  demand(!after_write && !after_read && !after_update,
         "a race: another thread {} element {} of '{}' since the last barrier", after_read ? "read" : "wrote", index,
         buffer_.name);
  int& party = touch == Touch::Read ? history.reader : touch == Touch::Write ? history.writer : history.updater;
  party = is_other(party) ? History::kSeveral : thread;
}

}  // namespace lanecast::ir::interpreter
