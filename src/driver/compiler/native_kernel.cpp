// Hand-written OpenCL C and SPIR-V, called as any other kernel is.

#include <algorithm>

#include "driver/calls/definition.h"
#include "driver/calls/handles.h"
#include "driver/calls/kernel_state.h"
#include "frontend/frontend.h"
#include "lanecast/lanecast.h"
#include "support/fail.h"
#include "support/named_targets.h"

namespace lanecast {
namespace {

constexpr std::string_view kSpirvMagic = "\x03\x02\x23\x07";

std::array<SizeExpr, 3> parse_groups(const Declaration& kernel, const NativeCode& code) {
  const std::vector<SizeExpr> formulas = frontend::parse_size_formulas(kernel, {"<groups>", code.groups});
  std::array<SizeExpr, 3> groups = {1, 1, 1};
  if (formulas.size() > groups.size()) fail(ErrorKind::Usage, "the groups '{}' have more than 3 axes", code.groups);
  std::copy(formulas.begin(), formulas.end(), groups.begin());
  return groups;
}

class NativeKernel final : public detail::Definition {
 public:
  NativeKernel(Declaration named, frontend::ParsedFile signature, const NativeCode& code)
      : Definition(std::move(named)),
        signature_(std::move(signature)),
        code_(code),
        groups_(parse_groups(declaration(), code)) {}

  KernelInfo::Origin origin() const override { return KernelInfo::Origin::Native; }

  Device default_device() const override {
    return Device("", [this](const DeviceInfo& device) {
      return device.api == api_name(format()) ? std::optional(0.0) : std::nullopt;
    });
  }

  detail::Specialisation specialise(const Bindings& fixed, const Device& device,
                                    const Options& /*options*/) const override {
    if (device.info().api != api_name(format())) {
      fail(ErrorKind::Usage, "the code of kernel '{}' is for {}, and cannot run on {}", code_.entry, api_name(format()),
           device.info().id);
    }
    auto executable = std::make_shared<Executable>();
    executable->format = format();
    const Signature& signature = executable->plan.signature = make_signature(fixed);
    std::vector<ScalarType> constants;
    const Launch launch = make_launch(signature, constants);
    executable->plan.variants = {{.launches = {launch}}};

    Target target = detail::opened(device)->target();
    target.buffer_addresses = false;
    KernelCode& kernel = executable->kernels.emplace_back();
    kernel.entry = code_.entry;
    kernel.code = code_.code;
    kernel.workgroup = code_.workgroup;
    for (const BufferRef& buffer : launch.buffers) kernel.writes.push_back(buffer.kind == BufferRef::Kind::Output);
    kernel.arguments = lay_out_arguments(launch.buffers.size(), constants, target);
    if (kernel.arguments.spilled) {
      fail(ErrorKind::Usage, "the arguments of kernel '{}' are past the limit of {} bytes on {}", code_.entry,
           target.argument_bytes, device.info().id);
    }
    return detail::load_on(device, std::move(executable));
  }

  std::optional<std::uint64_t> default_for(const Bindings& call, std::size_t input) const override {
    return frontend::scalar_default(signature_, 0, call, input);
  }

 private:
  CodeFormat format() const {
    return code_.format == NativeCode::Format::OpenClC ? CodeFormat::OpenClC : CodeFormat::SpirV;
  }

  Signature make_signature(const Bindings& fixed) const {
    const auto compiled = [&](const DeclaredParameter& parameter) -> Parameter {
      const ScalarType type = parameter.type_variable ? *fixed.types[*parameter.type_variable] : parameter.type;
      return {parameter.name, parameter.kind, type, parameter.shape};
    };
    Signature signature;
    signature.name = code_.entry;
    signature.sizes = declaration().sizes;
    for (const DeclaredParameter& input : declaration().inputs) signature.inputs.push_back(compiled(input));
    for (const DeclaredParameter& output : declaration().outputs) signature.outputs.push_back(compiled(output));
    for (int i = 0; i < static_cast<int>(signature.sizes.size()); ++i) {
      signature.requirements.push_back(
          {SizeExpr::make(SizeOp::LessEqual, {SizeExpr::symbol(i, signature.sizes[i]), UINT32_MAX}),
           fmt::format("the size {} does not fit the 32 bits that kernel '{}' gets", signature.sizes[i], code_.entry)});
    }
    return signature;
  }

  Launch make_launch(const Signature& signature, std::vector<ScalarType>& constant_types) const {
    Launch launch{.groups = groups_};
    for (int i = 0; i < static_cast<int>(signature.inputs.size()); ++i) {
      if (signature.inputs[i].kind == ParameterKind::Tensor) launch.buffers.push_back({BufferRef::Kind::Input, i});
      if (signature.inputs[i].kind != ParameterKind::Scalar) continue;
      launch.constants.push_back({.input = i});
      constant_types.push_back(signature.inputs[i].type);
    }
    for (int i = 0; i < static_cast<int>(signature.outputs.size()); ++i) {
      launch.buffers.push_back({BufferRef::Kind::Output, i});
    }
    for (int i = 0; i < static_cast<int>(signature.sizes.size()); ++i) {
      launch.constants.push_back({.size = SizeExpr::symbol(i, signature.sizes[i])});
      constant_types.push_back(ScalarType::U32);
    }
    return launch;
  }

  frontend::ParsedFile signature_;
  NativeCode code_;
  std::array<SizeExpr, 3> groups_;
};

}  // namespace

Kernel native_kernel(const NativeCode& code, const Options& options) {
  if (code.format == NativeCode::Format::SpirV && (!code.code.starts_with(kSpirvMagic) || code.code.size() % 4 != 0)) {
    fail(ErrorKind::Data, "the code of kernel '{}' is not a SPIR-V binary", code.entry);
  }
  if (*std::min_element(code.workgroup.begin(), code.workgroup.end()) < 1) {
    fail(ErrorKind::Usage, "the workgroup of kernel '{}' needs at least 1 thread along each axis", code.entry);
  }
  const frontend::ParsedFile signature = frontend::parse_signature({"<signature>", code.signature});
  Declaration declaration = signature.kernels->front();
  declaration.name = code.entry;
  return detail::make_kernel(std::make_shared<const NativeKernel>(std::move(declaration), signature, code), options);
}

}  // namespace lanecast
