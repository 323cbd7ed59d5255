#include <algorithm>
#include <map>

#include "command/bindings.h"
#include "command/output_files.h"

namespace lanecast::command {
namespace {

namespace fs = std::filesystem;

void write_files(const fs::path& folder, const std::vector<GeneratedFile>& generated) {
  OutputFiles files;
  for (const GeneratedFile& file : generated) {
    files.add(folder / file.name,
              [&](const OutputFiles::Sink& sink) { sink(std::as_bytes(std::span(file.contents))); });
  }
  files.commit();
}

/// A bundle takes sizes and types by name, so files give theirs that way.
void name_what_files_bind(const KernelInfo& kernel, KernelBindings& bound) {
  for (std::size_t i = 0; i < kernel.inputs.size(); ++i) {
    const ParameterInfo& input = kernel.inputs[i];
    const auto* layout = std::get_if<HostArray>(&bound.inputs[i].argument.value);
    if (layout == nullptr) continue;
    if (!input.type) bound.options.types.emplace(input.type_variable, layout->type);
    for (std::size_t axis = 0; axis < std::min(input.shape.size(), layout->shape.size()); ++axis) {
      if (std::find(kernel.sizes.begin(), kernel.sizes.end(), input.shape[axis]) == kernel.sizes.end()) continue;
      bound.options.sizes.emplace(input.shape[axis], layout->shape[axis]);
    }
  }
}

void write_bundle(const Request& request, const Program& program, const std::optional<Device>& device) {
  if (request.print_passes) refuse(ErrorKind::Usage, "--print-passes takes one kernel and one target, not a bundle");
  std::vector<KernelInfo> infos;
  for (const std::string& name : request.kernels.empty() ? program.kernel_names() : request.kernels) {
    infos.push_back(program.kernel(name).info());
  }
  check_names(request, infos);
  std::vector<Kernel> kernels;
  for (const KernelInfo& info : infos) {
    KernelBindings bound = read_bindings(request, info);
    name_what_files_bind(info, bound);
    bound.options.device = device;
    const bool asked_for = !request.kernels.empty() || &info == &infos.back();
    if (!asked_for && bound.options.types.size() < info.type_variables.size()) {
      note(fmt::format("kernel '{}' is left out, as its types are not bound", info.name));
    } else {
      kernels.push_back(program.kernel(info.name, bound.options));
    }
  }
  const std::string path = request.output.empty() ? fs::path(request.file).stem().string() + ".lcb" : request.output;
  write_files({}, {{path, make_bundle(kernels, request.targets, request.validate)}});
}

Emit parse_form(const std::string& name) {
  const std::map<std::string, Emit> forms = {{"ir", Emit::Ir},
                                             {"opencl", Emit::OpenCl},
                                             {"spirv", Emit::SpirV},
                                             {"spirv-asm", Emit::SpirVAssembly},
                                             {"plan", Emit::Plan}};
  return forms.at(name);
}

}  // namespace

void compile_kernel(const Request& request) {
  const bool bundle = request.emit == "bundle";
  if (!bundle && request.targets.size() + (request.device.empty() ? 0 : 1) > 1) {
    refuse(ErrorKind::Usage, "--emit {} takes one --target or one -d; only a bundle holds several", request.emit);
  }
  const Program program = load_file(request.file);
  std::optional<Device> device;
  if (!request.device.empty()) device = Device(request.device);
  if (bundle) return write_bundle(request, program, device);

  const KernelInfo info = chosen_kernel(request, program);
  check_names(request, {info});
  KernelBindings bound = read_bindings(request, info);
  bound.options.device = device;
  GenerateOptions options{.target = request.targets.empty() ? "" : request.targets[0], .validate = request.validate};
  if (request.print_passes) {
    options.on_pass = [](std::string_view pass, std::string_view ir) {
      fmt::print(stderr, "# after {}\n{}\n", pass, ir);
    };
  }
  const Emit form = parse_form(request.emit);
  const auto files = generate(program.kernel(info.name, bound.options), form, bound.arguments(), options);

  if (form == Emit::SpirV || request.output.ends_with('/') || fs::is_directory(request.output)) {
    return write_files(request.output, files);
  }
  std::string text;
  for (const GeneratedFile& file : files) text += (text.empty() ? "" : "\n") + file.contents;
  if (request.output.empty()) return fmt::print("{}", text);
  write_files({}, {{request.output, text}});
}

}  // namespace lanecast::command
