// What the statements for boxes do. The first thread does it all, at once. A map holds the values that described it,
// and a signal counts its batches that were committed and awaited.

#include "ir/matrix_hooks.h"
#include "ir/matrix_layout.h"
#include "support/fail.h"

namespace lanecast::ir {
namespace {

class Boxes {
 public:
  Boxes(const MatrixStmt& stmt, MatrixThreads& threads) : stmt_(stmt), threads_(threads) {}

  void run() {
    switch (stmt_.op) {
      case MatrixOp::Describe: return describe();
      case MatrixOp::StartBoxes: return start();
      case MatrixOp::CopyBox: return copy();
      case MatrixOp::CommitBoxes: return commit();
      default: return await();
    }
  }

 private:
  enum Field : std::uint8_t { kStart, kPlaces, kLines, kPitch, kBoxLines, kFields };
  enum Count : std::uint8_t { kCommitted, kAwaited };

  std::int64_t value(int place) const { return static_cast<std::int32_t>(threads_.operand(0, place)[0]); }

  std::int64_t word(std::size_t buffer, std::int64_t index) {
    return static_cast<std::int32_t>(threads_.read(0, stmt_.buffers[buffer], index));
  }

  void set_word(std::int64_t index, std::int64_t value) {
    threads_.write(0, stmt_.buffers[0], index, static_cast<std::uint32_t>(value));
  }

  void need(bool holds, std::string_view complaint) const {
    if (!holds) fail(ErrorKind::Data, "matrix_{} {}", name_of(stmt_.op), complaint);
  }

  void describe() {
    for (int field = 0; field < kMapWords; ++field)
      set_word(value(0) * kMapWords + field, field < kFields ? value(1 + field) : 0);
  }

  void start() {
    for (std::int64_t index = 0; index < value(0) * kSignalWords; ++index) set_word(index, 0);
  }

  void commit() {
    const std::int64_t signal = value(0) * kSignalWords;
    need(word(0, signal + kCommitted) == word(0, signal + kAwaited), "comes before the last batch was awaited");
    set_word(signal + kCommitted, word(0, signal + kCommitted) + 1);
  }

  void await() {
    const std::int64_t signal = value(0) * kSignalWords;
    const std::int64_t committed = word(0, signal + kCommitted);
    need(committed > 0 && (committed - 1) % 2 == value(1), "waits for a batch that was not committed");
    set_word(signal + kAwaited, committed);
  }

  void copy() {
    constexpr int kLinePieces = kLineBytes / kCopyBytes;
    const auto field = [&](Field which) { return word(2, value(2) * kMapWords + which); };
    need(value(0) % (kLinePieces * kSwizzledLines) == 0, "needs a place that is a multiple of 1,024 bytes");
    need(value(3) == field(kBoxLines), "has other lines in a box than its map");
    const std::int64_t start = field(kStart) + value(6);
    for (std::int64_t own_line = 0; own_line < value(3); ++own_line) {
      const std::int64_t line = value(5) + own_line;
      const bool has_line = value(6) >= 0 && line >= 0 && line < field(kLines);
      for (std::int64_t own_place = 0; own_place < kLinePieces; ++own_place) {
        const std::int64_t place = value(4) + own_place;
        const bool is_inside = has_line && place >= 0 && place < field(kPlaces);
        copy_piece(value(0) + own_line * kLinePieces + (own_place ^ own_line % kSwizzledLines),
                   is_inside ? std::optional(start + line * field(kPitch) + place) : std::nullopt);
      }
    }
  }

  /// The two buffers' elements may differ in width.
  void copy_piece(std::int64_t to, std::optional<std::int64_t> from) {
    const Buffer* source = stmt_.buffers[3];
    const int source_bytes = byte_width(source->element);
    const int bytes = byte_width(stmt_.buffers[0]->element);
    const int step = std::min(bytes, source_bytes);
    for (int done = 0; done < kCopyBytes; done += bytes) {
      std::uint64_t element = 0;
      for (int part = 0; from && part < bytes; part += step) {
        const std::int64_t byte = *from * kCopyBytes + done + part;
        const std::uint64_t whole = threads_.read(0, source, byte / source_bytes) >> (byte % source_bytes * 8);
        element |= (whole & (~std::uint64_t{0} >> (64 - step * 8))) << (part * 8);
      }
      threads_.write(0, stmt_.buffers[0], (to * kCopyBytes + done) / bytes, element);
    }
  }

  const MatrixStmt& stmt_;
  MatrixThreads& threads_;
};

}  // namespace

void interpret_boxes(const MatrixStmt& stmt, MatrixThreads& threads) { Boxes(stmt, threads).run(); }

}  // namespace lanecast::ir
