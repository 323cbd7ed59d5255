#include <cstddef>
#include <utility>
#include <vector>

#include "ir/build.h"
#include "ir/passes/lower.h"
#include "ir/passes/rewriting.h"
#include "ir/writer.h"
#include "support/fault_record.h"

namespace lanecast::ir {
namespace {

/// The words of a `FaultRecord`.
constexpr int kGreatestWord = offsetof(FaultRecord, greatest) / 4;
constexpr int kFirstWithValueWord = offsetof(FaultRecord, first_with_value) / 4;
constexpr int kValueWord = offsetof(FaultRecord, value) / 4;

Expr first_failing_value(const Check& check) {
  Expr value = lane(check.value, check.value->type.lanes - 1);
  for (int place = check.value->type.lanes - 2; place >= 0; --place) {
    value = select(lane(check.condition, place), value, lane(check.value, place));
  }
  return value;
}

/// The upper word of a value as an `i64`, without 64-bit arithmetic unless it has that many bits.
Expr upper_word(Expr value) {
  if (bit_width(value->type.scalar) == 64) return binary(Op::NativeShiftRight, value, 32);
  return is_signed(value->type.scalar) ? cast(ScalarType::I32, value) >> 31 : integer(*value->pool, value->type, 0);
}

void record_fault(const Check& check, const Buffer* record, Writer& out) {
  Pool& pool = out.pool();
  const auto word = [&](int place) {
    return Access{record, integer(pool, {ScalarType::I32}, place), boolean(pool, true)};
  };
  const Expr number = integer(pool, {ScalarType::U32}, check.fault + 1);
  const Expr fails = any_lane(negation(check.condition));
  // The greatest number wins, so the fault that is reported does not depend on the threads' order.
  if (!check.value) return out.atomic(AtomicOp::Max, {record, word(kGreatestWord).index, fails}, number);
  out.when(fails, [&] {
    out.atomic(AtomicOp::Max, word(kGreatestWord), number);
    const Variable* earlier = pool.variable("earlier_fault", number->type);
    out.add({Atomic{AtomicOp::CompareExchange, word(kFirstWithValueWord), number, integer(pool, number->type, 0),
                    earlier}});
    out.when(equal(use(pool, earlier), 0), [&] {
      const Expr value = first_failing_value(check);
      out.store(word(kValueWord), cast(ScalarType::U32, value));
      out.store(word(kValueWord + 1), cast(ScalarType::U32, upper_word(value)));
    });
  });
}

/// Returns whether the kernel gained a fault buffer.
bool lower_kernel_checks(Kernel& kernel, Pool& pool) {
  const Buffer* record = nullptr;
  expand_statements(kernel.body, [&](Stmt stmt, Block& out) {
    const Check* check = stmt.as<Check>();
    if (!check) return out.push_back(std::move(stmt));
    if (!record) record = pool.buffer({.name = "fault", .element = ScalarType::U32, .writable = true});
    Writer writer(pool, out);
    record_fault(*check, record, writer);
  });
  if (record) kernel.buffers.push_back(record);
  return record != nullptr;
}

}  // namespace

void lower_checks(Module& module, const Target& /*target*/) {
  std::vector<bool> can_fault;
  for (Kernel& kernel : module.kernels) can_fault.push_back(lower_kernel_checks(kernel, *module.pool));
  for (Variant& variant : module.plan.variants) {
    for (Launch& launch : variant.launches) {
      if (can_fault[launch.kernel]) launch.buffers.push_back({BufferRef::Kind::Fault});
    }
  }
}

}  // namespace lanecast::ir
