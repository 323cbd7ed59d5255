// The order of the work:
//
//   parse        once for a text                       source_kernel.cpp, ir_kernel.cpp
//   instantiate  for each set of types, static sizes   the same
//   lower        for each target: schedule to IR
//   share        for a device only: one kernel for launches that are alike
//   legalise     ir/passes/legalise.cpp lists the passes
//   emit         OpenCL C or SPIR-V
//   load         the driver builds it when it is first called
//
// The kernel cache stands in for the steps from lower to emit; the runtime keeps the driver's binaries there too.

#include "driver/compiler/pipeline.h"

#include <algorithm>
#include <bit>

#include "driver/backend/backend.h"
#include "driver/calls/handles.h"
#include "driver/calls/kernel_state.h"
#include "driver/compiler/code_cache.h"
#include "driver/compiler/tuning_store.h"
#include "ir/share_kernels.h"
#include "support/fail.h"
#include "support/platform/deep_stack.h"

namespace lanecast::driver {
namespace {

/// Code that people read, and bundles, keep a kernel for each launch, under the names of its own tensors.
Executable build_to_run(const Instance& instance, const Target& target, const schedule::Options& options) {
  Executable executable;
  run_on_deep_stack([&] {
    ir::Module module = instance.lower(target, options).module;
    ir::share_kernels(module);
    executable = generate_code(std::move(module), target);
  });
  return executable;
}

detail::Specialisation load_scheduled(Executable executable, const std::shared_ptr<const Instance>& instance,
                                      const Device& device, const schedule::Options& options) {
  const bool is_opencl = executable.format == CodeFormat::OpenClC;
  detail::Specialisation code = detail::load_on(device, std::make_shared<const Executable>(std::move(executable)));
  code.writes_every_element = true;
  if (!is_opencl || detail::opened(device)->target().cpu) return code;
  code.with_fewer_threads = [instance, device, options](int threads) {
    Target target = detail::opened(device)->target();
    target.max_workgroup_threads = static_cast<int>(std::bit_floor(static_cast<unsigned>(threads)));
    try {
      return load_scheduled(build_to_run(*instance, target, options), instance, device, options);
    } catch (const Error& error) {
      // No tile may suit so few threads.
      if (error.kind() != ErrorKind::Program) throw;
      return load_scheduled(build_to_run(*instance, target, {.plain = true}), instance, device, {.plain = true});
    }
  };
  return code;
}

}  // namespace

const Compilable& Compilable::of(const Kernel& kernel, std::string_view purpose) {
  const auto* compilable = dynamic_cast<const Compilable*>(detail::Access::state(kernel).definition().get());
  if (compilable == nullptr) {
    fail(ErrorKind::Usage, "{} needs the .lc or .lcir text of kernel '{}', which is already compiled", purpose,
         kernel.info().name);
  }
  return *compilable;
}

schedule::Options schedule_options(const Instance& instance, const Options& options, const Device* device) {
  if (options.plain || !options.knobs.empty() || device == nullptr) return {options.plain, options.knobs};
  return {false, load_tuning(instance, *device)};
}

std::string find_ignored(const Knobs& asked, const std::vector<schedule::Knob>& offered) {
  for (const auto& choice : asked) {
    const auto taken = [&](const schedule::Knob& knob) {
      return knob.name == choice.first && knob.chosen == choice.second;
    };
    if (std::none_of(offered.begin(), offered.end(), taken)) {
      return fmt::format("the schedule does not offer {}={}", choice.first, choice.second);
    }
  }
  return {};
}

schedule::Scheduled lower(const Instance& instance, const Target& target, const schedule::Options& options) {
  schedule::Scheduled scheduled;
  run_on_deep_stack([&] { scheduled = instance.lower(target, options); });
  return scheduled;
}

Executable build(const Instance& instance, const Target& target, const schedule::Options& options,
                 const ir::PassObserver& observer, bool with_lines) {
  Executable executable;
  run_on_deep_stack([&] {
    ir::Module module = instance.lower(target, options).module;
    module.wants_source_lines = with_lines;
    if (observer) observer("schedule", module);
    executable = generate_code(std::move(module), target, observer);
  });
  return executable;
}

detail::Specialisation Compilable::specialise(const Bindings& fixed, const Device& device,
                                              const Options& options) const {
  const std::shared_ptr<const Instance> instance = instantiate(fixed);
  const auto& opened = detail::opened(device);
  if (!opened) {
    return {.signature = instance->host_signature(),
            .interpret = [instance](const detail::HostCall& call) { instance->interpret(call); }};
  }
  const schedule::Options schedule = schedule_options(*instance, options, &device);
  const auto compile = [&] { return build_to_run(*instance, opened->target(), schedule); };
  // A caller's own knobs are for one measurement, and would only push other code out of the cache.
  Executable executable = options.knobs.empty()
                              ? cached_code({source_digest_, declaration().name, fixed, schedule, *opened}, compile)
                              : compile();
  if (origin() == KernelInfo::Origin::Language)
    return load_scheduled(std::move(executable), instance, device, schedule);
  return detail::load_on(device, std::make_shared<const Executable>(std::move(executable)));
}

}  // namespace lanecast::driver
