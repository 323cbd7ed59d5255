// Kernels in the text form of the kernel IR.

#include <algorithm>
#include <cmath>
#include <cstring>

#include "driver/compiler/pipeline.h"
#include "ir/interpret.h"
#include "ir/text.h"
#include "ir/verify.h"
#include "runtime/store/store.h"
#include "support/fail.h"
#include "support/platform/deep_stack.h"
#include "support/scalar.h"

namespace lanecast {
namespace {

/// IR has no error bounds of its own, so floats get a fixed allowance, relative to 1 or to the value if that is more.
double tolerance_of(ScalarType type) {
  switch (type) {
    case ScalarType::BF16: return 1e-2;
    case ScalarType::F16: return 2e-3;
    case ScalarType::F32: return 1e-4;
    default: return 1e-10;
  }
}

bool agree(ScalarType type, std::uint64_t got, std::uint64_t want) {
  if (got == want || !is_float(type)) return got == want;
  const double a = float_value(type, got);
  const double b = float_value(type, want);
  if (!std::isfinite(b)) return std::isnan(a) && std::isnan(b);
  return std::abs(a - b) <= tolerance_of(type) * std::max(1.0, std::abs(b));
}

Comparison compare_output(const Parameter& output, std::span<const std::byte> got, std::span<const std::byte> want) {
  const std::size_t size = size_of(output.type);
  Comparison comparison;
  comparison.elements = comparison.compared = static_cast<std::int64_t>(want.size() / size);
  for (std::size_t at = 0; at < want.size(); at += size) {
    std::uint64_t a = 0;
    std::uint64_t b = 0;
    std::memcpy(&a, &got[at], size);
    std::memcpy(&b, &want[at], size);
    if (agree(output.type, a, b) || comparison.wrong++ > 0) continue;
    comparison.first_wrong = fmt::format("element {} of {} is {}, but the interpreter gives {}", at / size, output.name,
                                         format_scalar(output.type, a), format_scalar(output.type, b));
  }
  return comparison;
}

class IrInstance final : public driver::Instance {
 public:
  explicit IrInstance(Source source) : source_(std::move(source)) {
    run_on_deep_stack([&] {
      module_ = ir::parse(source_);
      ir::verify(module_);
    });
  }

  std::string identity() const override { return runtime::digest({source_.text}); }

  /// Passes add to a module's pool, so each gets a module of its own.
  schedule::Scheduled lower(const Target& /*target*/, const schedule::Options& /*options*/) const override {
    return {ir::parse(source_), {}};
  }

  Explanation explain(const Target& /*target*/, const schedule::Options& /*options*/,
                      std::span<const std::optional<std::int64_t>> /*sizes*/) const override {
    fail(ErrorKind::Usage, "'{}' is kernel IR, which states its own launches; only .lc text has a schedule to explain",
         module_.plan.signature.name);
  }

  Signature host_signature() const override { return module_.plan.signature; }

  void interpret(const detail::HostCall& call) const override {
    run_on_deep_stack([&] { ir::interpret(module_, {call.sizes, call.inputs, call.outputs}); });
  }

  std::vector<Comparison> compare(const detail::HostCall& call, std::int64_t /*effort*/) const override {
    std::vector<std::vector<std::byte>> wanted;
    for (const auto& output : call.outputs) wanted.emplace_back(output.size());
    interpret({call.sizes, call.inputs, {wanted.begin(), wanted.end()}});
    std::vector<Comparison> all;
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      all.push_back(compare_output(module_.plan.signature.outputs[i], call.outputs[i], wanted[i]));
    }
    return all;
  }

 private:
  Source source_;
  ir::Module module_;
};

DeclaredParameter declare(const Parameter& parameter, std::vector<std::string>& sizes) {
  DeclaredParameter declared{.name = parameter.name,
                             .kind = parameter.kind,
                             .type = parameter.type,
                             .shape = parameter.shape,
                             .has_default = parameter.default_bits.has_value()};
  if (parameter.kind != ParameterKind::Size) return declared;
  if (parameter.default_bits) declared.default_size = static_cast<std::int64_t>(*parameter.default_bits);
  if (parameter.shape[0].op() != SizeOp::Symbol) {
    declared.has_default = true;
    declared.default_size = parameter.shape[0];
    declared.shape = {SizeExpr::symbol(static_cast<int>(sizes.size()), parameter.name)};
    sizes.push_back(parameter.name);
  }
  return declared;
}

Declaration declare(const Signature& signature) {
  Declaration kernel;
  kernel.name = signature.name;
  kernel.sizes = signature.sizes;
  for (const Parameter& input : signature.inputs) kernel.inputs.push_back(declare(input, kernel.sizes));
  for (const Parameter& output : signature.outputs) kernel.outputs.push_back(declare(output, kernel.sizes));
  return kernel;
}

class IrKernel final : public driver::Compilable {
 public:
  IrKernel(std::shared_ptr<const IrInstance> instance, std::string source_digest)
      : Compilable(declare(instance->host_signature()), std::move(source_digest)), instance_(std::move(instance)) {}

  KernelInfo::Origin origin() const override { return KernelInfo::Origin::Ir; }

  std::shared_ptr<const driver::Instance> instantiate(const Bindings& /*fixed*/) const override { return instance_; }

 private:
  std::shared_ptr<const IrInstance> instance_;
};

}  // namespace

Program parse_ir(std::string_view source, std::string_view name) {
  auto instance = std::make_shared<const IrInstance>(Source{std::string(name), std::string(source)});
  return detail::make_program(
      {std::make_shared<const IrKernel>(std::move(instance), runtime::digest({"lcir", name, source}))});
}

}  // namespace lanecast
