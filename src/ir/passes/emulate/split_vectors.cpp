#include <algorithm>

#include "ir/passes/emulate.h"
#include "ir/passes/emulate/lowering.h"
#include "ir/passes/emulate/words.h"

namespace lanecast::ir {
namespace {

using Parts = Lowering::Parts;

/// Lanes `first` and on of the vector that `pieces` make up.
Expr take_lanes(const Parts& pieces, int first, int lanes) {
  Parts taken;
  for (const Expr piece : pieces) {
    const int begin = std::max(first, 0);
    const int count = std::min(first + lanes, piece->type.lanes) - begin;
    if (is_lane_count(count)) {
      taken.push_back(slice(piece, begin, count));
    } else {
      for (int place = 0; place < count; ++place) taken.push_back(lane(piece, begin + place));
    }
    first -= piece->type.lanes;
  }
  return concat(taken);
}

class Splitter : public Lowering {
 public:
  Splitter(Kernel& kernel, Pool& pool, int max_lanes) : Lowering(kernel, pool), max_lanes_(max_lanes) {}

 private:
  /// A value of `lanes`, from what `piece(first, count)` gives for each run of them.
  Parts in_pieces(int lanes, const std::function<Expr(int, int)>& piece) const {
    Parts pieces;
    for (int first = 0; first < lanes; first += max_lanes_) pieces.push_back(piece(first, std::min(lanes, max_lanes_)));
    return pieces;
  }

  Parts regroup(const Parts& pieces, int start, int lanes) const {
    return in_pieces(lanes, [&](int first, int count) { return take_lanes(pieces, start + first, count); });
  }

  Parts lower(Expr node) override {
    const auto is_long = [&](Expr value) { return value->type.lanes > max_lanes_; };
    const bool is_affected = is_long(node) || std::ranges::any_of(node->operands, is_long);
    if (!is_affected || node->op == Op::Variable || node->op == Op::Load) return Lowering::lower(node);
    const Type type = node->type;
    switch (node->op) {
      case Op::Slice: return regroup(parts(node->operands[0]), static_cast<int>(node->bits), type.lanes);
      case Op::Concat: {
        Parts all;
        for (const Expr operand : node->operands) all.insert(all.end(), parts(operand).begin(), parts(operand).end());
        return regroup(all, 0, type.lanes);
      }
      case Op::Ramp: {
        const Parts ends = first_parts(node->operands);
        return in_pieces(type.lanes,
                         [&](int first, int count) { return ramp(ends[0] + ends[1] * first, ends[1], count); });
      }
      case Op::Bitcast:
      case Op::PackF16:
      case Op::PackBf16:
      case Op::UnpackF16: return resize_lanes(node->op, parts(node->operands[0]), node->operands[0]->type, type);
      default: break;
    }
    return in_pieces(type.lanes, [&](int first, int count) {
      Parts operands;
      for (const Expr operand : node->operands)
        operands.push_back(parts(operand)[is_long(operand) ? first / count : 0]);
      return with_type(node, type.with_lanes(count), std::move(operands));
    });
  }

  /// For the operations whose result has more or fewer lanes than their operand.
  Parts resize_lanes(Op op, const Parts& source, Type from, Type to) const {
    const int steps = std::max({from.lanes, to.lanes, max_lanes_}) / max_lanes_;
    if (steps > std::min(from.lanes, to.lanes)) {
      const Type words = {ScalarType::U32, from.lanes * bit_width(from.scalar) / 32};
      return resize_lanes(op, resize_lanes(op, source, from, words), words, to);
    }
    Parts pieces;
    for (int step = 0; step < steps; ++step) {
      const Expr operand = take_lanes(source, step * from.lanes / steps, from.lanes / steps);
      pieces.push_back(fold(pool(), {op, to.with_lanes(to.lanes / steps), {operand}}));
    }
    return regroup(pieces, 0, to.lanes);
  }

  Parts load(const Access& from, Type type) override {
    const Access start = lowered(from);
    return in_pieces(type.lanes, [&](int first, int count) { return writer().load(advanced(start, first), count); });
  }

  void store(const Access& to, Expr value) override {
    const Access start = lowered(to);
    const Type type = value->type;
    const int whole = std::min(type.lanes, kBufferAlignment * 8 / bit_width(type.scalar));
    const bool from_words = value->op == Op::Bitcast && value->operands[0]->type.scalar == ScalarType::U32;
    const bool is_aligned = 1 << std::min(start.index->facts.zero_bits, 4) >= whole;
    if (whole > max_lanes_ && from_words && is_aligned && to.buffer->space == Space::Global) {
      const int per_word = 32 / bit_width(type.scalar);
      for (int first = 0; first < type.lanes; first += whole) {
        const Expr words = take_lanes(parts(value->operands[0]), first / per_word, whole / per_word);
        writer().store(advanced(start, first), pool().make({Op::Bitcast, type.with_lanes(whole), {words}}));
      }
      return;
    }
    int first = 0;
    for (const Expr piece : parts(value)) {
      writer().store(advanced(start, first), piece);
      first += piece->type.lanes;
    }
  }

  int max_lanes_;
};

}  // namespace

void split_vectors(Module& module, const Target& target) {
  for (Kernel& kernel : module.kernels) {
    if (uses_type(kernel, [&](Type type) { return type.lanes > target.max_lanes; })) {
      Splitter(kernel, *module.pool, target.max_lanes).run();
    }
  }
}

}  // namespace lanecast::ir
