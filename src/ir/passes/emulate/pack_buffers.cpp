#include <algorithm>
#include <climits>
#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "ir/passes/emulate.h"
#include "ir/passes/emulate/lowering.h"
#include "ir/passes/emulate/words.h"
#include "support/code.h"

namespace lanecast::ir {
namespace {

constexpr int kWordsAtOnce = kBufferAlignment / 4;
constexpr int kCopyThreads = 64;
constexpr int kCopyGroups = 65535;
constexpr std::int64_t kMaxPackWords = std::int64_t{1} << 30;

/// The places, among a kernel's buffers, of those that share one: first the read-only ones, then the writable ones.
using Packs = std::array<std::vector<std::size_t>, 2>;

const Variable* word_count(Pool& pool, std::string name) {
  return pool.variable(std::move(name), {kWord}, false, Facts{0, kMaxPackWords, 2});
}

bool fits(const Kernel& kernel, const Packs& packs, const Target& target) {
  std::size_t buffers = kernel.buffers.size();
  std::vector<ScalarType> constants = constant_types(kernel);
  for (const std::vector<std::size_t>& pack : packs) {
    if (pack.size() < 2) continue;
    buffers -= pack.size() - 1;
    constants.insert(constants.end(), pack.size(), kWord);
  }
  Target unlimited = target;
  unlimited.max_buffers = INT_MAX;
  const ArgumentLayout layout = lay_out_arguments(buffers, constants, unlimited);
  return layout.by_address || static_cast<int>(buffers) + (layout.spilled ? 1 : 0) <= target.max_buffers;
}

/// Those that a buffer of words cannot stand for.
std::unordered_set<const Buffer*> unpackable_buffers(const Kernel& kernel) {
  std::unordered_set<const Buffer*> buffers;
  for_each_stmt(kernel.body, [&](const Stmt& stmt) {
    if (const MatrixStmt* matrix = stmt.as<MatrixStmt>())
      buffers.insert(matrix->buffers.begin(), matrix->buffers.end());
    if (const Atomic* atomic = stmt.as<Atomic>()) {
      const ScalarType type = atomic->at.buffer->element;
      const bool orders = atomic->op == AtomicOp::Min || atomic->op == AtomicOp::Max;
      if (type != kWord && (type != ScalarType::I32 || orders)) buffers.insert(atomic->at.buffer);
    }
  });
  return buffers;
}

/// As few buffers as will do, and read-only ones first, since they need no copy back.
Packs choose_packs(const Kernel& kernel, const Target& target) {
  const std::unordered_set<const Buffer*> unpackable = unpackable_buffers(kernel);
  Packs packs;
  for (const bool writable : {false, true}) {
    std::vector<std::size_t>& pack = packs[writable ? 1 : 0];
    for (std::size_t place = 0; place < kernel.buffers.size() && !fits(kernel, packs, target); ++place) {
      const Buffer* buffer = kernel.buffers[place];
      if (buffer->writable == writable && !unpackable.contains(buffer)) pack.push_back(place);
    }
    if (pack.size() < 2) pack.clear();
  }
  return packs;
}

/// Takes the packed ones out of a kernel's buffers, or a launch's.
template <typename Item>
void remove_packed(std::vector<Item>& items, const Packs& packs) {
  std::vector<bool> is_packed(items.size());
  for (const std::vector<std::size_t>& pack : packs) {
    for (const std::size_t place : pack) is_packed[place] = true;
  }
  std::vector<Item> kept;
  for (std::size_t place = 0; place < items.size(); ++place) {
    if (!is_packed[place]) kept.push_back(items[place]);
  }
  items = std::move(kept);
}

class Packer : public Lowering {
 public:
  Packer(Kernel& kernel, Pool& pool, const Target& target) : Lowering(kernel, pool), target_(target) {}

  /// Adds each pack after the kernel's other buffers, and its members' starts after the other constants.
  void apply(const Packs& packs) {
    const std::vector<const Buffer*> buffers = kernel().buffers;
    remove_packed(kernel().buffers, packs);
    for (const std::vector<std::size_t>& members : packs) {
      if (members.empty()) continue;
      const bool writable = buffers[members[0]]->writable;
      const Buffer* pack = pool().buffer(
          {.name = writable ? "packed_outputs" : "packed_inputs", .element = kWord, .writable = writable});
      kernel().buffers.push_back(pack);
      for (const std::size_t place : members) {
        const Variable* start = word_count(pool(), buffers[place]->name + "_start");
        kernel().constants.push_back(start);
        homes_[buffers[place]] = {pack, use(pool(), start)};
      }
    }
    run();
  }

 private:
  struct Home {
    const Buffer* pack = nullptr;
    Expr start;
  };

  std::optional<WordAccess> in_pack(const Access& old) {
    const auto home = homes_.find(old.buffer);
    if (home == homes_.end()) return std::nullopt;
    Access access = lowered(old);
    access.buffer = home->second.pack;
    return WordAccess(writer(), target_, access, home->second.start);
  }

  Parts load(const Access& from, Type type) override {
    const std::optional<WordAccess> access = in_pack(from);
    return access ? Parts{access->load(type)} : Lowering::load(from, type);
  }

  void store(const Access& to, Expr value) override {
    const std::optional<WordAccess> access = in_pack(to);
    access ? access->store(one(value)) : Lowering::store(to, value);
  }

  void atomic(const Atomic& old) override {
    const std::optional<WordAccess> access = in_pack(old.at);
    if (!access) return Lowering::atomic(old);
    Atomic update = {old.op, access->word(kWord, 0), cast(kWord, one(old.value))};
    if (old.expected) update.expected = cast(kWord, one(old.expected));
    if (old.previous != nullptr) {
      update.previous = pool().variable(old.previous->name, {kWord});
      substitute(old.previous, {cast(old.previous->type.scalar, use(pool(), update.previous))});
    }
    writer().add({update});
  }

  const Target& target_;
  std::unordered_map<const Buffer*, Home> homes_;
};

Kernel copy_kernel(Pool& pool) {
  Kernel kernel = {"copy_words", {kCopyThreads, 1, 1}};
  kernel.buffers = {pool.buffer({.name = "source", .element = kWord}),
                    pool.buffer({.name = "target", .element = kWord, .writable = true})};
  kernel.constants = {word_count(pool, "source_start"), word_count(pool, "target_start"), word_count(pool, "count")};
  const Expr first_thread = group_id(pool, 0, kCopyGroups) * kCopyThreads;
  const Expr first = cast(kWord, (first_thread + local_id(pool, 0, kCopyThreads)) * kWordsAtOnce);
  Writer writer(pool, kernel.body);
  writer.loop("i", first, use(pool, kernel.constants[2]), kCopyGroups * kCopyThreads * kWordsAtOnce, [&](Expr i) {
    const Expr words = writer.load({kernel.buffers[0], use(pool, kernel.constants[0]) + i, {}}, kWordsAtOnce);
    writer.store({kernel.buffers[1], use(pool, kernel.constants[1]) + i, {}}, words);
  });
  return kernel;
}

/// Rewrites the launches of one variant.
class LaunchPacker {
 public:
  LaunchPacker(Variant& variant, const Signature& signature, int copier)
      : variant_(variant), signature_(signature), copier_(copier) {}

  void apply(const std::vector<Packs>& packs_by_kernel) {
    std::vector<int> new_places = {0};
    for (Launch& launch : std::exchange(variant_.launches, {})) {
      const Packs& packs = packs_by_kernel[launch.kernel];
      const std::vector<BufferRef> buffers = launch.buffers;
      remove_packed(launch.buffers, packs);
      std::vector<Launch> afterwards;
      add_pack(launch, buffers, packs[0], nullptr);
      add_pack(launch, buffers, packs[1], &afterwards);
      variant_.launches.push_back(std::move(launch));
      variant_.launches.insert(variant_.launches.end(), afterwards.begin(), afterwards.end());
      new_places.push_back(static_cast<int>(variant_.launches.size()));
    }
    for (LaunchLoop& loop : variant_.loops)
      loop = {new_places[loop.first], new_places[loop.end], loop.count, loop.progress};
  }

 private:
  /// Up to the boundary that every buffer owns.
  SizeExpr words_of(BufferRef buffer) const {
    SizeExpr bytes = 4;
    if (buffer.kind == BufferRef::Kind::Scratch) {
      const Scratch& scratch = variant_.scratch[buffer.index];
      bytes = scratch.elements * byte_width(scratch.type);
    } else if (buffer.kind != BufferRef::Kind::Fault) {
      const Parameter& tensor =
          (buffer.kind == BufferRef::Kind::Input ? signature_.inputs : signature_.outputs)[buffer.index];
      bytes = product(tensor.shape) * byte_width(tensor.type);
    }
    return ceil_div(bytes, kBufferAlignment) * kWordsAtOnce;
  }

  Launch copy(BufferRef source, const SizeExpr& source_start, BufferRef target, const SizeExpr& target_start,
              const SizeExpr& count) const {
    const SizeExpr groups = SizeExpr::make(SizeOp::Min, {ceil_div(count, kCopyThreads * kWordsAtOnce), kCopyGroups});
    return {.kernel = copier_,
            .groups = {groups, 1, 1},
            .buffers = {source, target},
            .constants = {{.size = source_start}, {.size = target_start}, {.size = count}},
            .bytes = count * 8};
  }

  /// A writable member is copied in too, since the kernel may write only some of it.
  void add_pack(Launch& launch, const std::vector<BufferRef>& buffers, const std::vector<std::size_t>& members,
                std::vector<Launch>* copies_back) {
    if (members.empty()) return;
    const BufferRef pack = {BufferRef::Kind::Scratch, static_cast<int>(variant_.scratch.size())};
    SizeExpr end = 0;
    for (const std::size_t place : members) {
      const SizeExpr count = words_of(buffers[place]);
      variant_.launches.push_back(copy(buffers[place], 0, pack, end, count));
      if (copies_back != nullptr) copies_back->push_back(copy(pack, end, buffers[place], 0, count));
      launch.constants.push_back({.size = end});
      end = end + count;
    }
    launch.buffers.push_back(pack);
    variant_.scratch.push_back({"packed_" + std::to_string(pack.index), kWord, end});
    const SizeExpr is_in_reach = SizeExpr::make(SizeOp::LessEqual, {end, kMaxPackWords});
    variant_.condition = SizeExpr::make(SizeOp::And, {variant_.condition, is_in_reach});
  }

  Variant& variant_;
  const Signature& signature_;
  int copier_;
};

}  // namespace

void pack_buffers(Module& module, const Target& target) {
  std::vector<Packs> packs_by_kernel(module.kernels.size());
  bool is_needed = false;
  for (std::size_t place = 0; place < module.kernels.size(); ++place) {
    Kernel& kernel = module.kernels[place];
    if (fits(kernel, {}, target)) continue;
    packs_by_kernel[place] = choose_packs(kernel, target);
    Packer(kernel, *module.pool, target).apply(packs_by_kernel[place]);
    is_needed = true;
  }
  if (!is_needed) return;
  for (Variant& variant : module.plan.variants) {
    LaunchPacker(variant, module.plan.signature, static_cast<int>(module.kernels.size())).apply(packs_by_kernel);
  }
  module.kernels.push_back(copy_kernel(*module.pool));
}

}  // namespace lanecast::ir
