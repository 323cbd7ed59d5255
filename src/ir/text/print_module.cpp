#include <algorithm>
#include <cstring>
#include <unordered_set>

#include "ir/single_kernel.h"
#include "ir/text.h"
#include "ir/text/literals.h"
#include "ir/text/names.h"
#include "ir/text/print_expr.h"
#include "ir/text/print_kernel.h"

namespace lanecast::ir {
namespace text {
namespace {

/// Whether the inputs name every dynamic size, and first name them in order.
bool inputs_imply_sizes(const Signature& signature) {
  int named = 0;
  const std::function<bool(const SizeExpr&)> in_order = [&](const SizeExpr& size) {
    if (size.op() != SizeOp::Symbol) return std::all_of(size.operands().begin(), size.operands().end(), in_order);
    if (size.position() == named) ++named;
    return size.position() < named;
  };
  for (const Parameter& input : signature.inputs) {
    if (!std::all_of(input.shape.begin(), input.shape.end(), in_order)) return false;
  }
  return named == std::ssize(signature.sizes);
}

std::string print_parameter(const Parameter& parameter, const Signature& signature) {
  std::string text =
      fmt::format("{}: {}", parameter.name, parameter.kind == ParameterKind::Size ? "size" : name_of(parameter.type));
  if (parameter.kind == ParameterKind::Size && parameter.shape.at(0).constant())
    text += " == " + parameter.shape[0].to_string();
  if (parameter.kind == ParameterKind::Tensor) {
    std::vector<std::string> extents;
    for (const SizeExpr& extent : parameter.shape) extents.push_back(extent.to_string());
    text += "[" + comma_list(extents) + "]";
  }
  const ScalarType type = parameter.kind == ParameterKind::Size ? ScalarType::I64 : parameter.type;
  if (parameter.default_bits) text += " = " + print_bits(type, *parameter.default_bits);
  if (parameter.in_place_of) text += " = " + signature.inputs.at(*parameter.in_place_of).name;
  return text;
}

std::string print_signature(const Signature& signature) {
  const auto list = [&](const std::vector<Parameter>& parameters) {
    std::vector<std::string> items;
    items.reserve(parameters.size());
    for (const Parameter& parameter : parameters) items.push_back(print_parameter(parameter, signature));
    return comma_list(items);
  };
  const std::string sizes = inputs_imply_sizes(signature) ? "" : "<" + comma_list(signature.sizes) + ">";
  return fmt::format("{}{}({}) -> ({})", Names().claim(signature.name), sizes, list(signature.inputs),
                     list(signature.outputs));
}

std::string print_requirements(const Signature& signature) {
  std::string text;
  for (const Requirement& requirement : signature.requirements) {
    text += fmt::format("  require {}, {}\n", requirement.condition.to_string(), quote(requirement.message));
  }
  return text;
}

std::string print_attributes(const Launch& launch, const Signature& signature) {
  std::vector<std::string> groups;
  for (const SizeExpr& count : launch.groups) groups.push_back(count.to_string());
  std::string text = launch.groups == Launch{}.groups ? "" : print_axes("groups", groups, "1");
  if (launch.initialises_output)
    text += fmt::format(" initialises({})", signature.outputs.at(*launch.initialises_output).name);
  if (launch.operations != 0) text += fmt::format(" operations({})", launch.operations.to_string());
  if (launch.bytes != 0) text += fmt::format(" bytes({})", launch.bytes.to_string());
  return text;
}

/// Whether reading the kernel's checks gives back exactly the plan's faults.
bool checks_imply_faults(const Kernel& kernel, const std::vector<std::string>& faults) {
  int seen = 0;
  bool in_order = std::unordered_set(faults.begin(), faults.end()).size() == faults.size();
  for_each_stmt(kernel.body, [&](const Stmt& stmt) {
    const Check* check = stmt.as<Check>();
    if (check && check->fault == seen) ++seen;
    in_order = in_order && (!check || check->fault < seen);
  });
  return in_order && seen == std::ssize(faults);
}

bool is_single_kernel(const Module& module) {
  const Plan& plan = module.plan;
  if (module.kernels.size() != 1 || plan.variants.size() != 1 || plan.variants[0].launches.size() != 1) return false;
  const auto same_buffer = [](const Buffer* a, const Buffer* b) {
    return a->name == b->name && a->element == b->element && a->writable == b->writable;
  };
  const auto same_variable = [](const Variable* a, const Variable* b) {
    return a->name == b->name && a->type == b->type && a->facts == b->facts;
  };
  const auto same_value = [](const ConstantRef& a, const ConstantRef& b) {
    return a.input == b.input && a.size == b.size;
  };
  Pool pool;
  const Kernel& kernel = module.kernels[0];
  const Kernel plain_kernel = kernel_of(plan.signature, pool);
  const Variant& variant = plan.variants[0];
  const Variant plain = variant_of(plan.signature);
  return kernel.name == plain_kernel.name && std::ranges::equal(kernel.buffers, plain_kernel.buffers, same_buffer) &&
         std::ranges::equal(kernel.constants, plain_kernel.constants, same_variable) &&
         variant.condition == plain.condition && variant.scratch.empty() && variant.loops.empty() &&
         variant.launches[0].buffers == plain.launches[0].buffers &&
         std::ranges::equal(variant.launches[0].constants, plain.launches[0].constants, same_value) &&
         checks_imply_faults(kernel, plan.faults);
}

std::string print_single_kernel(const Module& module) {
  const Signature& signature = module.plan.signature;
  const Launch& launch = module.plan.variants[0].launches[0];
  const KernelText kernel = print_kernel(module.kernels[0], module.plan, implied_counts(launch.groups));
  return fmt::format("kernel {}{}{}{}{}", print_signature(signature), kernel.attributes,
                     print_attributes(launch, signature),
                     signature.requirements.empty() ? " " : "\n" + print_requirements(signature), kernel.body);
}

std::string print_contents(const Scratch& scratch) {
  const std::size_t bytes = size_of(scratch.type);
  std::vector<std::string> values;
  for (std::size_t at = 0; at + bytes <= scratch.contents.size(); at += bytes) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &scratch.contents[at], bytes);
    values.push_back(print_bits(scratch.type, bits));
  }
  return values.empty() ? "" : fmt::format(" = [{}]", comma_list(values));
}

/// The launch with `steps` for the sizes at their positions, whose usual name a parameter may have taken.
Launch with_steps_named(Launch launch, std::span<const SizeExpr> steps) {
  if (steps.empty()) return launch;
  const std::function<SizeExpr(const SizeExpr&)> renamed = [&](const SizeExpr& formula) {
    for (const SizeExpr& step : steps) {
      if (formula.op() == SizeOp::Symbol && formula.position() == step.position()) return step;
    }
    std::vector<SizeExpr> operands;
    for (const SizeExpr& operand : formula.operands()) operands.push_back(renamed(operand));
    return operands.empty() ? formula : SizeExpr::make(formula.op(), std::move(operands));
  };
  for (SizeExpr& groups : launch.groups) groups = renamed(groups);
  for (ConstantRef& constant : launch.constants) constant.size = renamed(constant.size);
  launch.operations = renamed(launch.operations);
  launch.bytes = renamed(launch.bytes);
  return launch;
}

class ProgramPrinter {
 public:
  explicit ProgramPrinter(const Module& module) : module_(module), signature_(module.plan.signature) {
    Names kernels;
    for (const Kernel& kernel : module.kernels) kernel_names_.push_back(kernels.claim(kernel.name));
    for (const Parameter& input : signature_.inputs) names_.claim(input.name);
    for (const Parameter& output : signature_.outputs) names_.claim(output.name);
    for (const std::string& size : signature_.sizes) names_.claim(size);
  }

  std::string run() {
    const Plan& plan = module_.plan;
    std::string text = fmt::format("program {} {{\n{}", print_signature(signature_), print_requirements(signature_));
    for (const std::string& fault : plan.faults) text += fmt::format("  fault {}\n", quote(fault));
    for (const Variant& variant : plan.variants) {
      if (plan.variants.size() == 1 && variant.condition == 1 && !variant.launches.empty()) {
        text += contents(variant, "  ");
      } else {
        const std::string condition = variant.condition == 1 ? "" : "if " + variant.condition.to_string() + " ";
        text += fmt::format("  variant {}{{\n{}  }}\n", condition, contents(variant, "    "));
      }
    }
    text += "}\n";
    for (std::size_t i = 0; i < module_.kernels.size(); ++i) {
      const KernelText kernel = print_kernel(module_.kernels[i], plan, {});
      text += fmt::format("\nkernel {}({}){} {}", kernel_names_[i], kernel.parameters, kernel.attributes, kernel.body);
    }
    return text;
  }

 private:
  std::string contents(const Variant& variant, std::string_view indent) {
    const std::size_t outer_names = names_.count();
    std::string text;
    std::vector<std::string> scratch_names;
    for (const Scratch& scratch : variant.scratch) {
      scratch_names.push_back(names_.claim(scratch.name));
      text += fmt::format("{}scratch {}: {}[{}]{}\n", indent, scratch_names.back(), name_of(scratch.type),
                          scratch.elements.to_string(), print_contents(scratch));
    }
    std::vector<SizeExpr> steps;
    std::vector<int> ends;  // Of the loops around the present launch.
    const auto margin = [&] { return std::string(indent) + std::string(2 * ends.size(), ' '); };
    auto loop = variant.loops.begin();
    for (int place = 0; place < std::ssize(variant.launches); ++place) {
      for (; loop != variant.loops.end() && loop->first == place; ends.push_back((loop++)->end)) {
        const auto depth = static_cast<int>(ends.size());
        if (depth == std::ssize(steps))
          steps.push_back(SizeExpr::symbol(loop_step(signature_, depth).position(), names_.claim("step")));
        text += fmt::format("{}for {} < {}{} {{\n", margin(), steps[depth].to_string(), loop->count.to_string(),
                            loop->progress ? fmt::format(" progress({})", scratch_names.at(*loop->progress)) : "");
      }
      const Launch launch = with_steps_named(variant.launches[place], std::span(steps).first(ends.size()));
      text += fmt::format("{}launch {}({}){}\n", margin(), kernel_names_.at(launch.kernel),
                          arguments(launch, scratch_names), print_attributes(launch, signature_));
      while (!ends.empty() && ends.back() == place + 1) {
        ends.pop_back();
        text += margin() + "}\n";
      }
    }
    names_.release_from(outer_names);
    return text;
  }

  std::string arguments(const Launch& launch, const std::vector<std::string>& scratch_names) const {
    std::vector<std::string> items;
    for (const BufferRef& buffer : launch.buffers) {
      switch (buffer.kind) {
        case BufferRef::Kind::Input: items.push_back(signature_.inputs.at(buffer.index).name); break;
        case BufferRef::Kind::Output: items.push_back(signature_.outputs.at(buffer.index).name); break;
        case BufferRef::Kind::Scratch: items.push_back(scratch_names.at(buffer.index)); break;
        case BufferRef::Kind::Fault: items.emplace_back(kFaultWord); break;
      }
    }
    for (const ConstantRef& constant : launch.constants) {
      items.push_back(constant.input ? signature_.inputs.at(*constant.input).name : constant.size.to_string());
    }
    return comma_list(items);
  }

  const Module& module_;
  const Signature& signature_;
  Names names_;
  std::vector<std::string> kernel_names_;
};

}  // namespace
}  // namespace text

std::string print(const Module& module) {
  const bool is_single = text::is_single_kernel(module);
  // The lowest version that has all that the text uses, so that older readers take what they can.
  const bool loops = std::ranges::any_of(module.plan.variants, [](const Variant& each) { return !each.loops.empty(); });
  return fmt::format("lcir {}\n\n{}", loops ? 2 : 1,
                     is_single ? text::print_single_kernel(module) : text::ProgramPrinter(module).run());
}

}  // namespace lanecast::ir
