// The engine's calls.

#include <algorithm>
#include <cstring>
#include <new>
#include <utility>

#include "runtime/execute/engine.h"
#include "runtime/execute/slices.h"

namespace lanecast::runtime {
namespace {

bool is_updated(std::size_t output, const Call& call) {
  const auto overlaps = [&](const Argument& input) {
    return input.buffer && input.buffer->overlaps(*call.outputs[output]);
  };
  return (!call.updated.empty() && call.updated[output]) ||
         std::any_of(call.inputs.begin(), call.inputs.end(), overlaps);
}

bool is_redundant(const Launch& launch, const Signature& signature, const Call& call) {
  if (!launch.initialises_output) return false;
  const std::optional<int> input = signature.outputs[*launch.initialises_output].in_place_of;
  return input && call.inputs[*input].buffer->has_same_bytes(*call.outputs[*launch.initialises_output]);
}

bool can_replay(const ResolvedPlan& plan, const DeviceRecord& device) {
  constexpr std::size_t kFewestLaunches = 4;
  constexpr std::size_t kMostLaunches = 4096;  // A driver keeps some memory for each.
  const auto is_short = [&](const ResolvedLaunch& launch) {
    return is_short_launch(launch.seconds, *launch.program, device);
  };
  return plan.launches.size() >= kFewestLaunches && plan.launches.size() <= kMostLaunches && plan.spill_bytes == 0 &&
         plan.open_loops.empty() && std::all_of(plan.launches.begin(), plan.launches.end(), is_short);
}

}  // namespace

void Engine::run(const std::shared_ptr<const Executable>& executable, const ResolvedPlan& plan, const Call& call,
                 std::unique_ptr<Recording>& recording, std::vector<LaunchTime>* times) {
  const Signature& signature = executable->plan.signature;
  const auto lock = enter();
  Bindings bindings{plan, call};
  const auto end_call = [&](const std::shared_ptr<Outcome>& of_results, const std::shared_ptr<Outcome>& of_updates) {
    for (std::size_t i = 0; i < call.outputs.size(); ++i) {
      const bool updates = is_updated(i, call) || !call.outputs[i]->is_whole();
      note_write(call.outputs[i]->allocation(), updates ? of_updates : of_results, updates);
    }
    // The pool gives the newest first, so the next such call gets the same arenas.
    for (; !bindings.arenas.empty(); bindings.arenas.pop_back()) pool_.give(std::move(bindings.arenas.back()));
  };
  try {
    guarded("run", signature.name, [&] {
      const std::shared_ptr<Outcome> outcome = begin_call(executable, bindings);
      if (times == nullptr && can_replay(plan, record_)) {
        replay(signature, bindings, recording);
      } else {
        launch_in_turn(signature, bindings, times);
      }
      queue_->offer();
      end_call(outcome, outcome);
    });
  } catch (const Error& error) {
    // This throw is the report, so what the call only updates stays readable.
    end_call(Outcomes::failed(error), nullptr);
    throw;
  } catch (const std::bad_alloc&) {
    // The arenas are about to be freed, and the launches so far may be using them.
    try_finish();
    throw;
  }

  // Exit must not pull the driver's compiler from under its threads, so let it start up, after which `finish` gets
  // ahead of it. An application's queue may be waiting for what its thread does next.
  for (const ResolvedLaunch& step : plan.launches) {
    driver_is_compiling_ |= std::exchange(step.program->compiles_at_launch, false);
  }
  if (driver_is_compiling_ && !record_.adapter->is_adopted()) finish();
}

/// Code with no estimate may be long, but a stream of short calls must not pay for a mark each.
double Engine::estimate_seconds(const Executable& executable, const ResolvedPlan& plan) {
  constexpr int kRepeatsBetweenMarks = 64;
  const bool repeats = std::exchange(last_executable_, &executable) == &executable;
  if (plan.seconds > 0 || plan.launches.empty()) return plan.seconds;
  return timeline_.long_seconds() / (repeats ? kRepeatsBetweenMarks : 1);
}

std::shared_ptr<Outcome> Engine::begin_call(const std::shared_ptr<const Executable>& executable, Bindings& bindings) {
  if (outcomes_.fault_words_in_use() == kFaultWords) finish();
  for (const Argument& input : bindings.call.inputs) {
    if (input.buffer) refresh(input.buffer->allocation());
  }
  for (const Buffer* output : bindings.call.outputs) refresh(output->allocation());
  const std::string& name = executable->plan.signature.name;
  for (const std::int64_t bytes : bindings.plan.arena_bytes) bindings.arenas.push_back(obtain(bytes, name));
  if (bindings.plan.spill_bytes > 0) bindings.arenas.push_back(obtain(bindings.plan.spill_bytes, name));
  // Whatever may finish the queue comes before the outcome exists, since that would settle it.
  const Tick tick = begin_command(estimate_seconds(*executable, bindings.plan));
  if (bindings.plan.can_fault) bindings.fault_word = &queue_->fault_word(outcomes_.fault_words_in_use());

  if (unfinished_kernels_.size() <= kMaxKernelsNamed &&
      std::find(unfinished_kernels_.begin(), unfinished_kernels_.end(), name) == unfinished_kernels_.end()) {
    unfinished_kernels_.push_back(name);
  }
  std::vector<std::shared_ptr<Outcome>> causes;
  for (const Argument& input : bindings.call.inputs) {
    if (!input.buffer) continue;
    input.buffer->allocation().memory->last_use = tick;
    input.buffer->allocation().provenance.add_doubts_to(causes);
  }
  return outcomes_.add(std::move(causes), bindings.plan.can_fault ? executable : nullptr);
}

Memory* Engine::memory_of(const BufferRef& buffer, const Bindings& bindings) const {
  switch (buffer.kind) {
    case BufferRef::Kind::Input: return bindings.call.inputs[buffer.index].buffer->for_launch(false);
    case BufferRef::Kind::Output: return bindings.call.outputs[buffer.index]->for_launch(true);
    case BufferRef::Kind::Scratch:
      if (const Buffer* table = bindings.plan.tables[buffer.index]) return table->for_launch(false);
      return bindings.arenas[bindings.plan.arena_of_scratch[buffer.index]].get();
    default: return bindings.fault_word;
  }
}

void Engine::bind(const ResolvedLaunch& launch, const Bindings& bindings) {
  const ArgumentLayout& layout = launch.code->arguments;
  block_.insert(block_.end(), launch.block.begin(), launch.block.end());
  const std::span<std::byte> block = std::span(block_).last(launch.block.size());
  for (std::size_t i = 0; i < launch.launch->buffers.size(); ++i) {
    Memory* memory = bound_.emplace_back(memory_of(launch.launch->buffers[i], bindings));
    memory->last_use = timeline_.now();
    if (layout.by_address) std::memcpy(&block[i * sizeof memory->address], &memory->address, sizeof memory->address);
  }
  for (std::size_t i = 0; i < launch.launch->constants.size(); ++i) {
    const std::optional<int> input = launch.launch->constants[i].input;
    if (input) place_constant(block, layout, i, bindings.call.inputs[*input].bits);
  }
}

void Engine::replay(const Signature& signature, const Bindings& bindings, std::unique_ptr<Recording>& recording) {
  block_.clear();
  bound_.clear();
  dispatches_.clear();
  for (const ResolvedLaunch& launch : bindings.plan.launches) {
    if (is_redundant(*launch.launch, signature, bindings.call)) continue;
    bind(launch, bindings);
    dispatches_.push_back({launch.program, launch.code, {}, {}, {}, launch.groups, launch.seconds});
  }
  std::span<Memory* const> buffers = bound_;
  std::span<const std::byte> blocks = block_;
  for (Dispatch& dispatch : dispatches_) {
    dispatch.buffers = buffers.first(dispatch.code->writes.size());
    dispatch.block = blocks.first(dispatch.code->arguments.block_bytes);
    buffers = buffers.subspan(dispatch.buffers.size());
    blocks = blocks.subspan(dispatch.block.size());
  }
  queue_->launch_all(dispatches_, recording);
  unfinished_commands_ += static_cast<int>(dispatches_.size());
}

void Engine::launch_in_turn(const Signature& signature, const Bindings& bindings, std::vector<LaunchTime>* times) {
  const ResolvedPlan& plan = bindings.plan;
  auto loop = plan.open_loops.begin();
  for (std::size_t i = 0; i < plan.launches.size(); ++i) {
    if (loop != plan.open_loops.end() && loop->first == i) {
      launch_rounds(*loop, signature, bindings, times);
      i = (loop++)->end - 1;
    } else if (!is_redundant(*plan.launches[i].launch, signature, bindings.call)) {
      launch(plan.launches[i], bindings, times);
    }
  }
}

void Engine::launch_rounds(const OpenLoop& loop, const Signature& signature, const Bindings& bindings,
                           std::vector<LaunchTime>* times) {
  // Beside a round of this estimate, waiting for the device costs little.
  constexpr double kLongRoundSeconds = 2e-3;
  const ResolvedPlan& plan = bindings.plan;
  const std::vector<Launch>& launches = plan.variant->launches;
  const LaunchLoop& whole = plan.variant->loops[loop.loop];
  std::vector<ResolvedLaunch> round(whole.end - whole.first);  // One that is always empty stays null.
  double seconds = 0;
  for (const ResolvedLaunch& each : std::span(plan.launches).subspan(loop.first, loop.end - loop.first)) {
    if (!is_redundant(*each.launch, signature, bindings.call)) round[each.launch - &launches[whole.first]] = each;
    seconds += each.seconds;
  }
  ProgressReader progress = {[&](int scratch) {
    // Not through `finish`, which would settle this call's outcome before its end.
    std::int64_t value = 0;
    const int arena = plan.arena_of_scratch[scratch];
    if (arena >= 0) transfers_.download(std::as_writable_bytes(std::span(&value, 1)), *bindings.arenas[arena], 0);
    return value;
  }};
  if (seconds > kLongRoundSeconds) progress.first_round = 0;
  const auto run_launch = [&](int place, std::span<const std::int64_t> sizes) {
    ResolvedLaunch& each = round[place - whole.first];
    if (each.launch && resolve_launch(each, signature, sizes, record_)) launch(each, bindings, times);
  };
  run_loop(*plan.variant, loop.loop, loop.sizes, run_launch, progress);
}

void Engine::launch(const ResolvedLaunch& launch, const Bindings& bindings, std::vector<LaunchTime>* times) {
  block_.clear();
  bound_.clear();
  bind(launch, bindings);
  if (launch.code->arguments.spilled) {
    bound_.push_back(bindings.arenas.back().get());
    bound_.back()->last_use = timeline_.now();
    transfers_.upload(block_, *bound_.back(), 0);
  }

  const double seconds = dispatch_in_slices(launch, times != nullptr);
  if (times) {
    const std::string& name = launch.launch->name;
    auto time = std::find_if(times->begin(), times->end(), [&](const auto& t) { return t.launch == launch.launch; });
    if (time == times->end()) {
      time = times->insert(time, {.name = name.empty() ? launch.code->entry : name, .launch = launch.launch});
    }
    time->seconds += seconds;
    time->operations += launch.operations;
    time->bytes += launch.bytes;
  }
  ++unfinished_commands_;
}

double Engine::dispatch_in_slices(const ResolvedLaunch& launch, bool timed) {
  Dispatch dispatch{launch.program, launch.code, bound_, block_, {}, launch.groups, launch.seconds};
  double seconds = 0;
  for (Slices slices(dispatch, record_); slices.next(dispatch);) {
    if (timed || slices.wants_time()) {
      const double taken = queue_->time(dispatch);
      slices.took(taken);
      seconds += taken;
    } else {
      queue_->launch(dispatch);
    }
    if (slices.is_part()) queue_->submit();
  }
  return seconds;
}

}  // namespace lanecast::runtime
