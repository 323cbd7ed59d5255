#include <algorithm>
#include <map>
#include <unordered_set>
#include <utility>

#include "ir/complaint.h"
#include "ir/text/names.h"
#include "ir/text/syntax.h"
#include "ir/verify/parts.h"

namespace lanecast::ir {
namespace {

constexpr std::size_t kMaxRank = 8;

template <typename Item>
const Item& item_at(const std::vector<Item>& items, int index, std::string_view what) {
  demand(index >= 0 && index < std::ssize(items), "there is no {} {}", what, index);
  return items[index];
}

void verify_parameter(const Parameter& parameter, const Signature& signature) {
  demand(parameter.shape.size() <= kMaxRank, "'{}' is past the limit of rank {}", parameter.name, kMaxRank);
  for (const SizeExpr& extent : parameter.shape) {
    demand(parameter.kind != ParameterKind::Tensor || extent.constant().value_or(0) >= 0, "'{}' has a negative extent",
           parameter.name);
  }
  if (!parameter.in_place_of) return;
  const Parameter& input = item_at(signature.inputs, *parameter.in_place_of, "input");
  demand(input.type == parameter.type && input.shape.size() == parameter.shape.size(),
         "'{}' can share a buffer only with an input of its type and shape, which '{}' is not", parameter.name,
         input.name);
}

void verify_signature(const Signature& signature) {
  std::unordered_set<std::string_view> names;
  const auto define = [&](const std::string& name) {
    demand(text::is_name(name), "'{}' is not a name: use letters, digits and '_'", name);
    demand(names.insert(name).second, "'{}' is defined twice", name);
  };
  for (const std::string& size : signature.sizes) define(size);
  std::unordered_set<int> size_parameters;
  for (const auto* parameters : {&signature.inputs, &signature.outputs}) {
    for (const Parameter& parameter : *parameters) {
      if (parameter.kind == ParameterKind::Size && parameter.shape.at(0).op() == SizeOp::Symbol) {
        demand(size_parameters.insert(parameter.shape[0].position()).second, "'{}' is defined twice", parameter.name);
      } else {
        define(parameter.name);
      }
      verify_parameter(parameter, signature);
    }
  }
}

/// The least bound that a kernel's `GroupId`s promise along each axis.
std::array<std::int64_t, 3> promised_groups(const Kernel& kernel) {
  std::array<std::int64_t, 3> most = {INT32_MAX, INT32_MAX, INT32_MAX};
  for_each_node(kernel.body, [&](Expr node) {
    if (node->op == Op::GroupId && node->count > 0) most[node->bits] = std::min(most[node->bits], node->count);
  });
  return most;
}

class LaunchVerifier {
 public:
  LaunchVerifier(const Module& module, const Variant& variant, const Launch& launch)
      : signature_(module.plan.signature),
        variant_(variant),
        launch_(launch),
        kernel_(item_at(module.kernels, launch.kernel, "kernel")) {}

  void run(const std::array<std::int64_t, 3>& most_groups) const {
    demand(launch_.buffers.size() == kernel_.buffers.size() && launch_.constants.size() == kernel_.constants.size(),
           "'{}' takes {} buffers and {} constants, not {} and {}", kernel_.name, kernel_.buffers.size(),
           kernel_.constants.size(), launch_.buffers.size(), launch_.constants.size());
    buffers();
    for (std::size_t i = 0; i < launch_.constants.size(); ++i) constant(launch_.constants[i], *kernel_.constants[i]);
    for (std::size_t axis = 0; axis < 3; ++axis) {
      const std::int64_t groups = launch_.groups[axis].constant().value_or(0);
      demand(groups >= 0 && groups <= most_groups[axis], "'{}' takes 0 to {} workgroups along {}, not {}", kernel_.name,
             most_groups[axis], text::kAxisNames[axis], groups);
    }
    if (!launch_.initialises_output) return;
    const Parameter& output = item_at(signature_.outputs, *launch_.initialises_output, "output");
    demand(output.in_place_of.has_value(), "'{}' starts from no input, so no launch initialises it", output.name);
  }

 private:
  std::pair<std::string_view, ScalarType> describe(const BufferRef& given) const {
    if (given.kind == BufferRef::Kind::Fault) return {text::kFaultWord, ScalarType::U32};
    if (given.kind == BufferRef::Kind::Scratch) {
      const Scratch& scratch = item_at(variant_.scratch, given.index, "scratch buffer");
      return {scratch.name, scratch.type};
    }
    const bool is_input = given.kind == BufferRef::Kind::Input;
    const Parameter& tensor = item_at(is_input ? signature_.inputs : signature_.outputs, given.index, "parameter");
    demand(tensor.kind == ParameterKind::Tensor, "'{}' is not a tensor", tensor.name);
    return {tensor.name, tensor.type};
  }

  void buffers() const {
    std::map<std::pair<BufferRef::Kind, int>, const Buffer*> users;
    for (std::size_t i = 0; i < launch_.buffers.size(); ++i) {
      BufferRef given = launch_.buffers[i];
      const Buffer& buffer = *kernel_.buffers[i];
      const auto [name, type] = describe(given);
      // Integers may stand for any bytes, as they do where a target lacks the type.
      demand(buffer.element == type || is_integer(buffer.element), "'{}' holds {}, but the kernel's '{}' holds {}",
             name, name_of(type), buffer.name, name_of(buffer.element));
      demand(!buffer.writable || given.kind != BufferRef::Kind::Input,
             "'{}' is an input, but the kernel's '{}' is 'mut'", name, buffer.name);
      const bool is_table = given.kind == BufferRef::Kind::Scratch && variant_.scratch[given.index].is_table();
      demand(!buffer.writable || !is_table, "'{}' is a table, but the kernel's '{}' is 'mut'", name, buffer.name);
      if (given.kind == BufferRef::Kind::Output && launch_.initialises_output != given.index) {
        if (const auto input = signature_.outputs[given.index].in_place_of) given = {BufferRef::Kind::Input, *input};
      }
      const auto [first, is_new] = users.emplace(std::pair(given.kind, given.index), &buffer);
      demand(is_new || (!buffer.writable && !first->second->writable),
             "the kernel's '{}' and '{}' may be one buffer, and one of them is written", first->second->name,
             buffer.name);
    }
  }

  void constant(const ConstantRef& given, const Variable& variable) const {
    const Type type = variable.type;
    const bool is_wide = bit_width(type.scalar) * type.lanes == 64;
    demand(type.lanes == 1 || (is_wide && type.lanes == 2 && is_integer(type.scalar)),
           "the kernel's '{}' must be a scalar, not {}", variable.name, type);
    if (given.input) {
      const Parameter& input = item_at(signature_.inputs, *given.input, "input");
      demand(input.kind == ParameterKind::Scalar, "'{}' is not a scalar", input.name);
      const bool holds_bits = is_integer(type.scalar) && is_wide == (bit_width(input.type) == 64) &&
                              bit_width(type.scalar) * type.lanes >= bit_width(input.type);
      demand(type == Type{input.type} || holds_bits, "'{}' is {}, but the kernel's '{}' is {}", input.name,
             name_of(input.type), variable.name, type);
      demand(type != Type{input.type} || variable.facts == Facts::of(input.type) || is_float(input.type),
             "a caller may give '{}' any value, so the kernel's '{}' can promise nothing", input.name, variable.name);
      return;
    }
    demand(is_integer(type.scalar), "a size is an integer, but the kernel's '{}' is {}", variable.name, type);
    const std::optional<std::int64_t> value = given.size.constant();
    demand(!value || type.lanes > 1 || keeps(variable.facts, *value), "{} is given to '{}', which is promised to be {}",
           value.value_or(0), variable.name, variable.facts);
  }

  const Signature& signature_;
  const Variant& variant_;
  const Launch& launch_;
  const Kernel& kernel_;
};

}  // namespace

void verify_plan(const Module& module) {
  const Plan& plan = module.plan;
  const bool has_places = module.launch_locations.size() == plan.variants.size();
  placed(module, {}, plan.signature.name, [&] {
    verify_signature(plan.signature);
    for (const Variant& variant : plan.variants) {
      demand(has_sound_loops(variant, plan.signature),
             "loops must be nested or apart, hold launches, keep their step inside, and have any progress in an i64 "
             "scratch of "
             "theirs");
      for (const Alias& alias : variant.aliases) {
        const Parameter& output = item_at(plan.signature.outputs, alias.output, "output");
        const Parameter& input = item_at(plan.signature.inputs, alias.input, "input");
        demand(input.kind == ParameterKind::Tensor, "'{}' cannot be one buffer with '{}'", output.name, input.name);
      }
      for (const Scratch& scratch : variant.scratch) {
        demand(scratch.elements.constant().value_or(0) >= 0, "'{}' has a negative extent", scratch.name);
        demand(scratch.is_whole(), "the table '{}' does not have one value for each element", scratch.name);
      }
    }
  });
  std::vector<std::array<std::int64_t, 3>> most_groups;
  for (const Kernel& kernel : module.kernels) most_groups.push_back(promised_groups(kernel));
  for (std::size_t v = 0; v < plan.variants.size(); ++v) {
    const Variant& variant = plan.variants[v];
    for (std::size_t i = 0; i < variant.launches.size(); ++i) {
      const Location where =
          has_places && i < module.launch_locations[v].size() ? module.launch_locations[v][i] : Location{};
      placed(module, where, plan.signature.name, [&] {
        const LaunchVerifier verifier(module, variant, variant.launches[i]);
        verifier.run(most_groups[variant.launches[i].kernel]);
      });
    }
  }
}

}  // namespace lanecast::ir
