// Kernels in the language.

#include "driver/calls/binding.h"
#include "driver/calls/handles.h"
#include "driver/compiler/pipeline.h"
#include "driver/compiler/placed_arguments.h"
#include "frontend/frontend.h"
#include "reference/stages.h"
#include "runtime/store/archive.h"
#include "runtime/store/store.h"
#include "schedule/explain.h"

namespace lanecast {
namespace {

frontend::Arguments reference_arguments(const detail::HostCall& call) {
  frontend::Arguments arguments{call.sizes, {}};
  for (const auto& input : call.inputs) arguments.inputs.push_back(input.data());
  return arguments;
}

std::vector<void*> output_addresses(const detail::HostCall& call) {
  std::vector<void*> addresses;
  for (const auto& output : call.outputs) addresses.push_back(output.data());
  return addresses;
}

class SourceInstance final : public driver::Instance {
 public:
  explicit SourceInstance(frontend::Program program) : program_(std::move(program)) {}

  std::string identity() const override {
    runtime::Archive archive;
    const auto add = [&archive](auto... values) { archive(values...); };
    add(program_.signature.sizes);
    for (const frontend::Tensor& tensor : program_.tensors) {
      add(static_cast<int>(tensor.kind), tensor.type, tensor.shape, tensor.input, tensor.output, tensor.table,
          tensor.indices, tensor.value, tensor.subscripts, tensor.accumulates, tensor.initial);
      if (tensor.condition >= 0 || tensor.combine != frontend::Reduction::Sum)
        add(tensor.condition, static_cast<int>(tensor.combine));
      if (tensor.loop >= 0 || tensor.along >= 0) add(tensor.loop, tensor.next, tensor.along, tensor.is_backward);
    }
    for (const frontend::Loop& loop : program_.loops) add(loop.extent, loop.outer, loop.condition);
    for (const frontend::Index& index : program_.indices) add(index.extent, index.varying_extent);
    for (const frontend::Node& node : program_.nodes) {
      add(static_cast<int>(node.op), node.type, static_cast<int>(node.reduction), node.id, node.bits, node.operands,
          node.indices);
    }
    return runtime::digest({archive.written()});
  }

  schedule::Scheduled lower(const Target& target, const schedule::Options& options) const override {
    return schedule::schedule(program_, target, options);
  }

  Explanation explain(const Target& target, const schedule::Options& options,
                      std::span<const std::optional<std::int64_t>> sizes) const override {
    return schedule::explain(program_, target, options, sizes);
  }

  Signature host_signature() const override {
    Signature signature = program_.signature;
    for (Parameter& output : signature.outputs) output.in_place_of.reset();
    return signature;
  }

  void interpret(const detail::HostCall& call) const override {
    frontend::run_reference(program_, reference_arguments(call), output_addresses(call));
  }

  std::vector<Comparison> compare(const detail::HostCall& call, std::int64_t effort) const override {
    const std::vector<void*> outputs = output_addresses(call);
    std::vector<Comparison> all;
    for (const frontend::Comparison& found : frontend::compare_with_reference(
             program_, reference_arguments(call), std::span<const void* const>(outputs), effort)) {
      all.push_back({found.elements, found.compared, found.wrong, found.first_wrong, found.undecided});
    }
    return all;
  }

  std::shared_ptr<const Instance> stages(std::span<const std::int64_t> sizes, std::int64_t effort) const override {
    const std::vector<frontend::TensorId> tensors = frontend::choose_stages(program_, sizes, effort);
    if (tensors.empty()) return {};
    return std::make_shared<const SourceInstance>(frontend::with_outputs(program_, tensors));
  }

 private:
  frontend::Program program_;
};

class SourceKernel final : public driver::Compilable {
 public:
  SourceKernel(const frontend::ParsedFile& file, int index, std::string source_digest,
               detail::Placements placements = {})
      : Compilable((*file.kernels)[index], std::move(source_digest)),
        file_(file),
        index_(index),
        placements_(std::move(placements)) {}

  const frontend::ParsedFile& file() const { return file_; }

  KernelInfo::Origin origin() const override { return KernelInfo::Origin::Language; }

  Bindings fixed_bindings(Bindings call, const Options& options, const Device* /*device*/) const override {
    for (const std::string& name : options.dynamic) call.sizes[detail::find_size(declaration(), name)].reset();
    return call;
  }

  std::optional<std::uint64_t> default_for(const Bindings& call, std::size_t input) const override {
    return frontend::scalar_default(file_, index_, call, input);
  }

  std::shared_ptr<const driver::Instance> instantiate(const Bindings& fixed) const override {
    return std::make_shared<const SourceInstance>(
        driver::place_arguments(frontend::elaborate(file_, index_, fixed), placements_));
  }

  std::shared_ptr<const detail::Definition> vjp() const override {
    const frontend::ParsedFile extended = frontend::vjp(file_, index_);
    return std::make_shared<const SourceKernel>(extended, static_cast<int>(extended.kernels->size() - 1),
                                                runtime::digest({source_digest(), "vjp", declaration().name}));
  }

  bool takes_placements() const override { return true; }

  std::shared_ptr<const detail::Definition> with_placements(const detail::Placements& placements) const override {
    runtime::Archive archive;
    for (detail::Placement each : placements)
      archive(each.is_output, each.parameter, each.type, each.lead, each.pitch, each.updated_input);
    return std::make_shared<const SourceKernel>(file_, index_, runtime::digest({source_digest(), archive.written()}),
                                                placements);
  }

 private:
  frontend::ParsedFile file_;
  int index_;
  detail::Placements placements_;
};

}  // namespace

Program parse(std::string_view source, std::string_view name) {
  const frontend::ParsedFile file = frontend::parse({std::string(name), std::string(source)});
  const std::string digest = runtime::digest({"lc", name, source});
  std::vector<std::shared_ptr<const detail::Definition>> kernels;
  for (int i = 0; i < static_cast<int>(file.kernels->size()); ++i) {
    kernels.push_back(std::make_shared<const SourceKernel>(file, i, digest));
  }
  return detail::make_program(std::move(kernels));
}

void check(const Program& program) {
  // Kernel IR and bundles are checked as they are read.
  const detail::Definition* first = detail::Access::state(program).kernels.front().get();
  if (const auto* kernel = dynamic_cast<const SourceKernel*>(first)) frontend::check(kernel->file());
}

Kernel compile(std::string_view source, const Options& options) { return parse(source).kernel({}, options); }

}  // namespace lanecast
