#include <filesystem>
#include <map>

#include "command/bindings.h"
#include "command/output_files.h"
#include "command/values.h"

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

constexpr std::string_view kStandardOutput = "-";

bool names_folder(const std::string& path) {
  return path != kStandardOutput && (path.ends_with('/') || fs::is_directory(path));
}

void write_file(const std::string& path, const std::string& contents) {
  if (path == kStandardOutput) return fmt::print("{}", contents);
  write_files({}, {{path, contents}});
}

/// Kernel IR may be rewritten in place. Any other form would lose the source.
void refuse_replacing_source(const Request& request) {
  std::error_code absent;
  if (!fs::is_regular_file(request.output, absent) || !fs::equivalent(request.file, request.output, absent)) return;
  if (request.emit == "ir" && request.file.ends_with(".lcir")) return;
  refuse(ErrorKind::Usage, "-o {} would replace the source", request.output);
}

/// A bundle takes sizes and types by name, so a tensor's file gives its own that way.
void bind_by_name(const KernelInfo& kernel, const ParameterInfo& input, const HostArray& layout, Options& options) {
  if (!input.type) {
    const ScalarType known = options.types.emplace(input.type_variable, layout.type).first->second;
    if (known != layout.type) {
      refuse(ErrorKind::Data, "in kernel '{}', the type {} is {}, but {} from '{}'", kernel.name, input.type_variable,
             name_of(known), name_of(layout.type), input.name);
    }
  }
  if (layout.shape.size() != input.shape.size()) {
    // The file may be meant for another kernel's input of this name.
    return note(fmt::format("'{}' has rank {}, so it binds no size of kernel '{}', which declares rank {}", input.name,
                            layout.shape.size(), kernel.name, input.shape.size()));
  }
  for (std::size_t axis = 0; axis < input.shape.size(); ++axis) {
    if (!contains(kernel.sizes, input.shape[axis])) continue;
    const std::int64_t known = options.sizes.emplace(input.shape[axis], layout.shape[axis]).first->second;
    if (known != layout.shape[axis] && !contains(options.dynamic, input.shape[axis])) {
      refuse(ErrorKind::Data, "in kernel '{}', the size {} is {}, but {} from '{}'", kernel.name, input.shape[axis],
             known, layout.shape[axis], input.name);
    }
  }
}

Options options_for_bundle(const Request& request, const KernelInfo& kernel) {
  KernelBindings bound = read_bindings(request, kernel);
  for (std::size_t i = 0; i < kernel.inputs.size(); ++i) {
    const ParameterInfo& input = kernel.inputs[i];
    const Argument::Value& value = bound.inputs[i].argument.value;
    if (const auto* layout = std::get_if<HostArray>(&value)) {
      bind_by_name(kernel, input, *layout, bound.options);
    } else if (!std::holds_alternative<std::monostate>(value)) {
      note(fmt::format("a bundle keeps no scalar's value, so give '{}' to each call of '{}'", input.name, kernel.name));
    }
  }
  return bound.options;
}

void write_bundle(const Request& request, const Program& program) {
  if (request.print_passes) refuse(ErrorKind::Usage, "--print-passes takes one kernel and one target, not a bundle");
  std::vector<KernelInfo> infos;
  for (const std::string& name : request.kernels.empty() ? program.kernel_names() : request.kernels) {
    infos.push_back(program.kernel(name).info());
  }
  check_names(request, infos);
  std::optional<Device> device;
  if (!request.device.empty()) device = Device(request.device);
  std::vector<Kernel> kernels;
  for (const KernelInfo& info : infos) {
    Options options = options_for_bundle(request, info);
    options.device = device;
    const bool asked_for = !request.kernels.empty() || &info == &infos.back();
    if (!asked_for && options.types.size() < info.type_variables.size()) {
      note(fmt::format("kernel '{}' is left out, as its types are not bound", info.name));
    } else {
      kernels.push_back(program.kernel(info.name, options));
    }
  }
  fs::path path = request.output;
  if (path.empty() || names_folder(request.output)) path /= fs::path(request.file).stem().concat(".lcb");
  write_file(path.string(), make_bundle(kernels, request.targets, request.validate));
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
  if (request.lines && !request.emit.starts_with("spirv")) {
    note(fmt::format("--lines has no effect on --emit {}; it is for spirv and spirv-asm", request.emit));
  }
  refuse_replacing_source(request);
  const Program program = load_file(request.file);
  if (bundle) return write_bundle(request, program);

  const BoundKernel bound = bind_chosen_kernel(request, program);
  GenerateOptions options{.target = request.targets.empty() ? "" : request.targets[0],
                          .validate = request.validate,
                          .lines = request.lines};
  if (request.print_passes) {
    options.on_pass = [](std::string_view pass, std::string_view ir) {
      fmt::print(stderr, "# after {}\n{}\n", pass, ir);
    };
  }
  const Emit form = parse_form(request.emit);
  const auto files = generate(bound.kernel, form, bound.arguments, options);

  if (form == Emit::SpirV && request.output == kStandardOutput) {
    if (files.size() != 1) {
      refuse(ErrorKind::Usage, "standard output takes one SPIR-V module, but there are {}; give -o DIR", files.size());
    }
  } else if (form == Emit::SpirV || names_folder(request.output)) {
    make_folder(request.output, ".spv");  // Also for a kernel with no launch.
    return write_files(request.output, files);
  }
  std::string text;
  for (const GeneratedFile& file : files) text += (text.empty() ? "" : "\n") + file.contents;
  write_file(request.output.empty() ? std::string(kStandardOutput) : request.output, text);
}

}  // namespace lanecast::command
