// Code on demand, and bundles.

#include <algorithm>

#include "codegen_spirv/spirv.h"
#include "driver/backend/backend.h"
#include "driver/calls/binding.h"
#include "driver/calls/handles.h"
#include "driver/calls/kernel_state.h"
#include "driver/compiler/pipeline.h"
#include "ir/needs.h"
#include "ir/text.h"
#include "runtime/log.h"
#include "runtime/store/archive.h"
#include "runtime/store/bundle.h"
#include "support/driver_faults.h"
#include "support/fail.h"
#include "support/named_targets.h"
#include "support/platform/deep_stack.h"

namespace lanecast {
namespace {

constexpr std::string_view kDefaultFamily = "portable";

/// A named target, or that of a device, whose tuning results then count.
struct Destination {
  Target target;
  const Device* device = nullptr;
};

Destination destination_of(const Device& device) {
  if (!detail::opened(device)) fail(ErrorKind::Usage, "the host device interprets kernels, so it has no code");
  return {detail::opened(device)->target(), &device};
}

/// One target, or the two of a family with OpenCL's first.
std::vector<Destination> find_targets(std::string_view name) {
  std::vector<Destination> family;
  for (const NamedTarget& named : named_targets()) {
    if (named.target.name == fmt::format("{}-{}", name, api_name(named.target.format)))
      family.push_back({named.target});
  }
  return family.empty() ? std::vector<Destination>{{named_target(name)}} : family;
}

Destination choose_destination(Emit form, const std::string& name, const Options& options) {
  const std::vector<Destination> offered = name.empty() && options.device
                                               ? std::vector{destination_of(*options.device)}
                                               : find_targets(name.empty() ? kDefaultFamily : name);
  if (form == Emit::Ir || form == Emit::Plan) return offered.front();
  const CodeFormat format = form == Emit::OpenCl ? CodeFormat::OpenClC : CodeFormat::SpirV;
  for (const Destination& destination : offered) {
    if (destination.target.format == format) return destination;
  }
  fail(ErrorKind::Usage, "{} needs a target or device of {}, but '{}' is one of {}",
       format == CodeFormat::OpenClC ? "OpenCL C" : "SPIR-V", api_name(format),
       name.empty() ? options.device->info().id : name, api_name(offered.front().target.format));
}

/// A kernel with what its options and some arguments bind.
class Job {
 public:
  Job(const Kernel& kernel, Arguments inputs, std::string_view purpose)
      : name_(kernel.info().name), options_(detail::Access::state(kernel).options()) {
    const driver::Compilable& definition = driver::Compilable::of(kernel, purpose);
    const Bindings bindings = detail::bind_arguments(definition, options_, inputs);
    fixed_ = definition.fixed_bindings(bindings, options_, nullptr);
    for (std::size_t i = 0; i < fixed_.sizes.size(); ++i) {
      if (!fixed_.sizes[i]) dynamic_sizes_.push_back(bindings.sizes[i]);
    }
    instance_ = definition.instantiate(fixed_);
  }

  const Options& options() const { return options_; }
  const Bindings& fixed() const { return fixed_; }

  std::string print_ir(const Destination& to) const {
    std::string text;
    run_on_deep_stack([&] { text = ir::print(instance_->lower(to.target, schedule_for(to)).module); });
    return text;
  }

  Executable build(const Destination& to, const ir::PassObserver& observer = {}, bool with_lines = false) const {
    return driver::build(*instance_, to.target, schedule_for(to), observer, with_lines);
  }

  Explanation explain(const Destination& to) const {
    Explanation explanation;
    run_on_deep_stack([&] { explanation = instance_->explain(to.target, schedule_for(to), dynamic_sizes_); });
    return explanation;
  }

  void warn_of_ignored_knob(const Destination& to) const {
    if (options_.knobs.empty()) return;
    const std::string ignored =
        driver::find_ignored(options_.knobs, driver::lower(*instance_, to.target, schedule_for(to)).knobs);
    if (ignored.empty()) return;
    runtime::log(LogLevel::Warning, fmt::format("for kernel '{}' on {}, {}", name_, to.target.name, ignored));
  }

 private:
  schedule::Options schedule_for(const Destination& to) const {
    return driver::schedule_options(*instance_, options_, to.device);
  }

  const std::string& name_;
  const Options& options_;
  Bindings fixed_;
  std::vector<std::optional<std::int64_t>> dynamic_sizes_;
  std::shared_ptr<const driver::Instance> instance_;
};

/// Such code may meet any fault, and what avoids one is right on every other driver.
bool is_for_any_driver(const Destination& destination) {
  const std::string& name = destination.target.name;
  return destination.device == nullptr && (name.starts_with("portable-") || name.starts_with("minimal-"));
}

runtime::BundledKernel& entry_for(const Declaration& kernel, std::vector<runtime::BundledKernel>& bundle) {
  for (runtime::BundledKernel& entry : bundle) {
    if (entry.declaration.name != kernel.name) continue;
    if (runtime::encode(entry.declaration) == runtime::encode(kernel)) return entry;
    fail(ErrorKind::Usage, "a bundle cannot hold two different kernels called '{}'", kernel.name);
  }
  return bundle.emplace_back(runtime::BundledKernel{kernel});
}

}  // namespace

std::vector<TargetInfo> targets() {
  std::vector<TargetInfo> all;
  for (const NamedTarget& named : named_targets()) all.push_back({named.target.name, named.description});
  return all;
}

std::vector<GeneratedFile> generate(const Kernel& kernel, Emit form, Arguments inputs, const GenerateOptions& options) {
  const Job job(kernel, inputs, "generating code");
  const Destination destination = choose_destination(form, options.target, job.options());
  job.warn_of_ignored_knob(destination);
  Executable executable;
  if (form != Emit::Ir || options.validate || options.on_pass) {
    const auto observer = [&](std::string_view pass, const ir::Module& module) {
      options.on_pass(pass, ir::print(module));
    };
    executable = job.build(destination, options.on_pass ? observer : ir::PassObserver(), options.lines);
  }
  if (options.validate) driver::validate(executable, destination.target);
  if (form == Emit::Ir) return {{kernel.info().name + ".lcir", job.print_ir(destination)}};
  if (form == Emit::Plan) return {{kernel.info().name + ".json", driver::plan_json(executable)}};

  std::vector<GeneratedFile> files;
  for (const KernelCode& code : executable.kernels) {
    GeneratedFile file{driver::file_name(code, executable.format), code.code};
    if (form == Emit::SpirVAssembly) file = {file.name + "asm", codegen_spirv::disassemble(code.code)};
    files.push_back(std::move(file));
  }
  return files;
}

Explanation explain(const Kernel& kernel, Arguments inputs, const std::string& target) {
  const Job job(kernel, inputs, "explaining the schedule");
  const Destination destination = choose_destination(Emit::Plan, target, job.options());
  job.warn_of_ignored_knob(destination);
  return job.explain(destination);
}

std::string make_bundle(List<Kernel> kernels, List<std::string> targets, bool validate) {
  if (kernels.empty()) fail(ErrorKind::Usage, "a bundle needs at least one kernel");
  std::vector<runtime::BundledKernel> bundle;
  for (const Kernel& kernel : kernels) {
    const Job job(kernel, {}, "making a bundle");
    std::vector<Destination> destinations;
    if (job.options().device) destinations.push_back(destination_of(*job.options().device));
    for (const std::string& name : targets) {
      for (const Destination& destination : find_targets(name)) destinations.push_back(destination);
    }
    if (destinations.empty()) destinations = find_targets(kDefaultFamily);

    runtime::BundledKernel& entry = entry_for(detail::Access::state(kernel).declaration(), bundle);
    for (Destination& destination : destinations) {
      if (is_for_any_driver(destination)) {
        for (const DriverFault fault : possible_faults(destination.target.format))
          destination.target.faults.add({fault});
      }
      job.warn_of_ignored_knob(destination);
      Target used;
      Executable executable = job.build(destination, [&](std::string_view pass, const ir::Module& module) {
        if (pass == ir::kLastPass) used = ir::used_features(module, destination.target);
      });
      if (validate) driver::validate(executable, destination.target);
      entry.variants.push_back(runtime::make_variant(used, job.fixed(), std::move(executable)));
    }
  }
  return runtime::write_bundle(std::move(bundle));
}

}  // namespace lanecast
