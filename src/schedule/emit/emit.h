#pragma once

#include "ir/module.h"
#include "schedule/choose/launches.h"
#include "schedule/graph/machine.h"

namespace lanecast::schedule {

/// Adds the schedule's kernels to the module, and gives the variant that launches them. It decides nothing.
Variant emit_variant(const Schedule& schedule, const Machine& machine, ir::Module& module);

class Lowering;

void emit(Lowering& lowering, const NestLaunch& launch);
void emit(Lowering& lowering, const StencilLaunch& launch);
void emit(Lowering& lowering, const BandLaunch& launch);
void emit(Lowering& lowering, const LookBackLaunch& launch);
void emit(Lowering& lowering, const ScatterLaunch& scatter);
void emit(Lowering& lowering, const ProductLaunch& launch);
void emit(Lowering& lowering, const StreamLaunch& launch);
void emit(Lowering& lowering, const RecurrenceLaunch& launch);
void emit(Lowering& lowering, const ResidentLaunch& launch);
void emit(Lowering& lowering, const SortLaunch& launch);
void emit(Lowering& lowering, const MapsLaunch& launch);

}  // namespace lanecast::schedule
