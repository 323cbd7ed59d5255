// Spells statements, and whole modules.

#include <variant>

#include "codegen_spirv/arguments.h"
#include "codegen_spirv/matrices.h"
#include "codegen_spirv/memory.h"
#include "codegen_spirv/spirv.h"
#include "ir/build.h"
#include "ir/outline.h"
#include "support/fail.h"

namespace lanecast::codegen_spirv {
namespace {

using ir::Expr;

Words loop_control(const ir::For& loop, int version) {
  if (loop.unroll == 0) return {spv::LoopControlMaskNone};
  if (loop.unroll == 1) return {spv::LoopControlDontUnrollMask};
  const auto begin = constant_value(loop.begin);
  const auto end = constant_value(loop.end);
  const auto step = constant_value(loop.step);
  if (begin && end && step && *end - *begin <= *step * loop.unroll) return {spv::LoopControlUnrollMask};
  if (version >= 14) return {spv::LoopControlPartialCountMask, word(loop.unroll)};
  return {spv::LoopControlMaskNone};
}

class KernelEmitter {
 public:
  /// With a `source`, the code says which lines it comes from.
  KernelEmitter(const ir::Kernel& kernel, const ArgumentLayout& layout, const Target& target, const Source* source)
      : target_(target),
        source_(source),
        location_(kernel.location),
        builder_(target.spirv_version),
        values_(builder_, kernel, target),
        memory_(builder_, values_, kernel, values_.as_varying(read_arguments(builder_, values_, kernel, layout))),
        matrices_(builder_, values_, memory_, kernel) {}

  void fill(KernelCode& code, const ir::Block& body) {
    emit(body);
    code.code = builder_.finish(code.entry, code.workgroup);
    if (values_.uses_subgroups()) code.subgroup_size = target_.subgroup_size;
  }

 private:
  void emit(const ir::Block& block) {
    for (const ir::Stmt& stmt : block) {
      if (stmt.location.offset != Location::kNowhere) location_ = stmt.location;
      if (source_ != nullptr && location_.offset != Location::kNowhere) {
        const Source::Position position = source_->position_of(location_);
        builder_.mark_line(source_->name, position.line, position.column);
      }
      std::visit([&](const auto& kind) { emit(kind); }, stmt.kind);
    }
  }

  /// The value of a `Let`, the one place where a load may stand.
  Id bound_value(Expr value, ir::Type wanted) {
    if (value->op == ir::Op::Load)
      return memory_.load({value->buffer, value->operands[0], value->operands[1]}, value->type, wanted);
    if (value->op == ir::Op::Bitcast) return bound_value(value->operands[0], wanted);
    return values_.bitcast(values_.emit(value), value->type, wanted);
  }

  void emit(const ir::Let& let) { values_.bind(let.variable, bound_value(let.value, let.value->type)); }
  void emit(const ir::Assign& assign) { values_.assign(assign.variable, values_.emit(assign.value)); }
  void emit(const ir::Load& load) {
    values_.bind(load.variable, memory_.load(load.from, load.variable->type, load.variable->type));
  }
  void emit(const ir::Store& store) { memory_.store(store.to, store.value); }
  void emit(const ir::Barrier& barrier) { memory_.barrier(barrier); }
  void emit(const ir::MatrixStmt& stmt) { matrices_.emit(stmt); }
  void emit(const ir::Check& /*check*/) { bug("a check reached the SPIR-V emitter"); }

  void emit(const ir::Atomic& atomic) {
    const Id previous = memory_.atomic(atomic);
    if (atomic.previous != nullptr) values_.bind(atomic.previous, previous);
  }

  void emit(const ir::If& choice) {
    std::function<void()> otherwise;
    if (!choice.otherwise.empty()) otherwise = [&] { emit(choice.otherwise); };
    builder_.when(
        values_.emit(choice.condition), [&] { emit(choice.then); }, otherwise);
  }

  struct LoopBlocks {
    Id header;
    Id body;
    Id next;
    Id merge;
  };

  LoopBlocks enter_loop() {
    const LoopBlocks blocks = {builder_.new_id(), builder_.new_id(), builder_.new_id(), builder_.new_id()};
    builder_.emit_void(spv::OpBranch, {blocks.header});
    builder_.begin_block(blocks.header);
    return blocks;
  }

  /// Ends the header, and gives the body and the start of the block that follows each round.
  void emit_rounds(const LoopBlocks& blocks, Id condition, Words control, const ir::Block& body) {
    control.insert(control.begin(), {blocks.merge, blocks.next});
    builder_.emit_void(spv::OpLoopMerge, control);
    builder_.emit_void(spv::OpBranchConditional, {condition, blocks.body, blocks.merge});
    builder_.begin_block(blocks.body);
    emit(body);
    builder_.emit_void(spv::OpBranch, {blocks.next});
    builder_.begin_block(blocks.next);
  }

  void leave_loop(const LoopBlocks& blocks) {
    builder_.emit_void(spv::OpBranch, {blocks.header});
    builder_.begin_block(blocks.merge);
  }

  void emit(const ir::For& loop) {
    const Id type = builder_.type_of(loop.variable->type);
    const Id begin = values_.emit(loop.begin);
    const Id end = values_.emit(loop.end);
    const Id step = values_.emit(loop.step);
    const Id before = builder_.present_block();
    const LoopBlocks blocks = enter_loop();
    const Id stepped = builder_.new_id();
    const Id counter = builder_.emit(spv::OpPhi, type, {begin, before, stepped, blocks.next});
    values_.bind(loop.variable, counter);
    const spv::Op less = is_signed(loop.variable->type.scalar) ? spv::OpSLessThan : spv::OpULessThan;
    const Id condition = builder_.emit(less, builder_.type_of({ScalarType::Bool}), {counter, end});
    emit_rounds(blocks, condition, loop_control(loop, builder_.version()), loop.body);
    builder_.emit_as(stepped, spv::OpIAdd, type, {counter, step});
    leave_loop(blocks);
  }

  void emit(const ir::While& loop) {
    const LoopBlocks blocks = enter_loop();
    emit_rounds(blocks, values_.emit(loop.condition), {spv::LoopControlMaskNone}, loop.body);
    leave_loop(blocks);
  }

  void emit(const ir::Shuffle& shuffle) {
    builder_.require(spv::CapabilityGroupNonUniformShuffle);
    const Id value = values_.emit(shuffle.value);
    Id source = values_.convert(values_.emit(shuffle.source), shuffle.source->type, ScalarType::U32);
    if (shuffle.width < target_.subgroup_size) {
      const Id type = builder_.type_of(kU32);
      const Id team =
          builder_.emit(spv::OpBitwiseAnd, type, {values_.subgroup_lane(), builder_.u32(word(-shuffle.width))});
      source = builder_.emit(spv::OpBitwiseOr, type, {team, source});
    }
    const Words operands = {builder_.u32(spv::ScopeSubgroup), value, source};
    values_.bind(shuffle.variable,
                 builder_.emit(spv::OpGroupNonUniformShuffle, builder_.type_of(shuffle.value->type), operands));
  }

  const Target& target_;
  const Source* source_;
  Location location_;  ///< The last that was known.
  Builder builder_;
  Values values_;
  Memory memory_;
  Matrices matrices_;
};

}  // namespace

Executable emit(const ir::Module& module, const Target& target) {
  Executable executable = ir::outline_executable(module, target);
  for (std::size_t i = 0; i < module.kernels.size(); ++i) {
    KernelCode& code = executable.kernels[i];
    KernelEmitter(module.kernels[i], code.arguments, target, module.wants_source_lines ? module.source.get() : nullptr)
        .fill(code, module.kernels[i].body);
  }
  return executable;
}

}  // namespace lanecast::codegen_spirv
