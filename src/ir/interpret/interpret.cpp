#include "ir/interpret.h"

#include <algorithm>
#include <cstring>

#include "ir/complaint.h"
#include "ir/interpret/launch.h"
#include "ir/interpret/memory.h"
#include "support/fault_record.h"

namespace lanecast::ir {
namespace {

using Bytes = std::vector<std::byte>;

constexpr std::int64_t kMaxBufferBytes = std::int64_t{1} << 36;

/// A buffer as the plan describes it, which owns its bytes up to the next boundary.
Bytes padded(std::size_t size, std::span<const std::byte> contents = {}) {
  Bytes bytes(std::max<std::int64_t>(round_up(static_cast<std::int64_t>(size), kBufferAlignment), kBufferAlignment),
              interpreter::kUnwritten);
  std::copy(contents.begin(), contents.end(), bytes.begin());
  return bytes;
}

class Call {
 public:
  Call(const Module& module, const Arguments& arguments)
      : module_(module), signature_(module.plan.signature), arguments_(arguments) {}

  void run() {
    check_arguments();
    const Variant& variant = choose_variant();
    variant_ = &variant;
    for (const auto& input : arguments_.inputs) inputs_.push_back(padded(input.size(), input));
    for (const auto& output : arguments_.outputs) outputs_.push_back(padded(output.size(), output));
    for (const Scratch& scratch : variant.scratch) {
      scratch_.push_back(
          padded(bytes_of(scratch.name, scratch.type, scratch.elements), std::as_bytes(std::span(scratch.contents))));
    }
    const PlanVisitor run_launch = [&](int launch, auto sizes) { run(variant.launches[launch], sizes); };
    for_each_launch(variant, arguments_.sizes, run_launch, [&](int loop, auto sizes) {
      run_loop(variant, loop, sizes, run_launch, {[&](int scratch) { return progress_in(scratch); }});
    });
    if (faults_.greatest > module_.plan.faults.size())
      fail(ErrorKind::Program, "the fault word is {}, which names no fault", faults_.greatest);
    if (faults_.greatest > 0) fail(ErrorKind::Data, "{}", describe_fault(faults_, module_.plan.faults));
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      std::copy_n(buffer({BufferRef::Kind::Output, static_cast<int>(i)}).begin(), arguments_.outputs[i].size(),
                  arguments_.outputs[i].begin());
    }
  }

 private:
  std::int64_t value_of(const SizeExpr& size) const { return size.evaluate(arguments_.sizes); }

  std::size_t bytes_of(const std::string& name, ScalarType type, const SizeExpr& elements) const {
    const WideInt bytes = WideInt{value_of(elements)} * size_of(type);
    if (bytes < 0 || bytes > kMaxBufferBytes) {
      fail(ErrorKind::Data, "'{}' would take {} bytes, and the interpreter holds 0 to {}", name, bytes,
           kMaxBufferBytes);
    }
    return static_cast<std::size_t>(bytes);
  }

  void check_size(const Parameter& parameter, std::size_t given) const {
    if (parameter.kind == ParameterKind::Size) return;
    const std::size_t wanted = bytes_of(parameter.name, parameter.type, product(parameter.shape));
    if (given != wanted) fail(ErrorKind::Data, "'{}' takes {} bytes, not {}", parameter.name, wanted, given);
  }

  void check_arguments() const {
    if (arguments_.sizes.size() != signature_.sizes.size() || arguments_.inputs.size() != signature_.inputs.size() ||
        arguments_.outputs.size() != signature_.outputs.size()) {
      fail(ErrorKind::Usage, "'{}' takes {} sizes, {} inputs and {} outputs", signature_.name, signature_.sizes.size(),
           signature_.inputs.size(), signature_.outputs.size());
    }
    for (const Requirement& requirement : signature_.requirements) {
      if (value_of(requirement.condition) == 0) fail(ErrorKind::Data, "{}", requirement.message);
    }
    for (std::size_t i = 0; i < signature_.inputs.size(); ++i)
      check_size(signature_.inputs[i], arguments_.inputs[i].size());
    for (std::size_t i = 0; i < signature_.outputs.size(); ++i)
      check_size(signature_.outputs[i], arguments_.outputs[i].size());
  }

  const Variant& choose_variant() const {
    for (const Variant& variant : module_.plan.variants) {
      if (value_of(variant.condition) != 0) return variant;
    }
    fail(ErrorKind::Data, "the sizes are too large for '{}': no variant takes them", signature_.name);
  }

  bool is_in_place(int output) const {
    const std::optional<int> input = signature_.outputs[output].in_place_of;
    return input && arguments_.inputs[*input].data() == arguments_.outputs[output].data();
  }

  std::span<std::byte> buffer(const BufferRef& ref) {
    switch (ref.kind) {
      case BufferRef::Kind::Input:
        for (int output = 0; output < std::ssize(outputs_); ++output) {
          const bool same = arguments_.inputs[ref.index].data() == arguments_.outputs[output].data();
          if (same && may_alias(signature_, *variant_, {output, ref.index})) return outputs_[output];
        }
        return inputs_[ref.index];
      case BufferRef::Kind::Output: return outputs_[ref.index];
      case BufferRef::Kind::Scratch: return scratch_[ref.index];
      default: return std::as_writable_bytes(std::span(&faults_, 1));
    }
  }

  std::uint64_t constant(const ConstantRef& ref, const Kernel& kernel, const Variable& variable,
                         std::span<const std::int64_t> sizes) const {
    std::uint64_t bits = 0;
    if (ref.input) {
      std::memcpy(&bits, arguments_.inputs[*ref.input].data(), arguments_.inputs[*ref.input].size());
      return bits;
    }
    const std::int64_t value = ref.size.evaluate(sizes);
    if (variable.type.lanes == 1 && !keeps(variable.facts, value)) {
      complain(module_, kernel.location, kernel.name,
               fmt::format("'{}' is {}, but is promised to be {}", variable.name, value, variable.facts));
    }
    return static_cast<std::uint64_t>(value);
  }

  std::int64_t progress_in(int scratch) const {
    std::int64_t progress = 0;
    std::memcpy(&progress, scratch_[scratch].data(), sizeof progress);
    return progress;
  }

  void run(const Launch& launch, std::span<const std::int64_t> sizes) {
    if (launch.initialises_output && is_in_place(*launch.initialises_output)) return;
    const Kernel& kernel = module_.kernels[launch.kernel];
    interpreter::LaunchValues values;
    for (std::size_t axis = 0; axis < 3; ++axis) {
      const std::int64_t groups = values.groups[axis] = launch.groups[axis].evaluate(sizes);
      if (groups == 0) return;
      if (groups < 0 || groups > INT32_MAX) fail(ErrorKind::Data, "'{}' cannot run {} workgroups", kernel.name, groups);
    }
    for (const BufferRef& ref : launch.buffers) values.buffers.emplace_back(buffer(ref));
    for (std::size_t i = 0; i < launch.constants.size(); ++i) {
      values.constants.push_back(constant(launch.constants[i], kernel, *kernel.constants[i], sizes));
    }
    interpreter::run_launch(module_, kernel, values, faults_);
  }

  const Module& module_;
  const Signature& signature_;
  const Arguments& arguments_;
  const Variant* variant_ = nullptr;
  std::vector<Bytes> inputs_;
  std::vector<Bytes> outputs_;
  std::vector<Bytes> scratch_;
  FaultRecord faults_;
};

}  // namespace

void interpret(const Module& module, const Arguments& arguments) { Call(module, arguments).run(); }

}  // namespace lanecast::ir
