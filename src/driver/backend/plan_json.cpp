#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <span>

#include "driver/backend/backend.h"
#include "support/named_targets.h"

namespace lanecast::driver {
namespace {

using Json = nlohmann::ordered_json;

template <typename Items, typename Convert>
Json list_of(const Items& items, const Convert& convert) {
  Json list = Json::array();
  for (const auto& item : items) list.push_back(convert(item));
  return list;
}

/// A number, a size's name, or a list of an operator and its operands: a host evaluates it with no parser.
Json formula_with_step(const SizeExpr& size, int step) {
  if (const auto constant = size.constant()) return *constant;
  if (size.op() == SizeOp::Symbol)
    return size.position() < step ? Json(size.to_string()) : Json::array({"step", size.position() - step});
  Json node = Json::array({name_of(size.op())});
  for (const SizeExpr& operand : size.operands()) node.push_back(formula_with_step(operand, step));
  return node;
}

Json formula(const SizeExpr& size) { return formula_with_step(size, INT32_MAX); }

Json describe_parameter(const Parameter& parameter, const Signature& signature) {
  Json json = {{"name", parameter.name}};
  if (parameter.kind == ParameterKind::Size) {
    json["kind"] = "size";
    json["value"] = formula(parameter.shape[0]);
    return json;
  }
  json["kind"] = parameter.kind == ParameterKind::Tensor ? "tensor" : "scalar";
  json["type"] = name_of(parameter.type);
  if (parameter.kind == ParameterKind::Tensor) json["shape"] = list_of(parameter.shape, formula);
  if (parameter.default_bits) json["default_bits"] = *parameter.default_bits;
  if (parameter.in_place_of) json["in_place_of"] = signature.inputs[*parameter.in_place_of].name;
  return json;
}

Json describe_buffer(const BufferRef& buffer) {
  constexpr std::array kKinds = {"input", "output", "scratch", "fault"};
  return {{"kind", kKinds.at(static_cast<std::size_t>(buffer.kind))}, {"index", buffer.index}};
}

Json describe_launch(const Launch& launch, const Executable& executable) {
  const KernelCode& kernel = executable.kernels[launch.kernel];
  const ArgumentLayout& layout = kernel.arguments;
  const int step = loop_step(executable.plan.signature).position();
  const auto stepped = [step](const SizeExpr& size) { return formula_with_step(size, step); };
  Json buffers = list_of(launch.buffers, describe_buffer);
  for (std::size_t i = 0; i < buffers.size(); ++i) buffers[i]["written"] = static_cast<bool>(kernel.writes[i]);
  Json constants = Json::array();
  for (std::size_t i = 0; i < launch.constants.size(); ++i) {
    const ConstantRef& constant = launch.constants[i];
    Json json = constant.input ? Json{{"input", *constant.input}} : Json{{"value", stepped(constant.size)}};
    json["offset"] = layout.constant_offsets[i];
    json["bytes"] = layout.constant_bytes[i];
    constants.push_back(std::move(json));
  }
  Json json = {{"entry", kernel.entry},
               {"file", file_name(kernel, executable.format)},
               {"workgroup", kernel.workgroup},
               {"groups", list_of(launch.groups, stepped)},
               {"buffers", std::move(buffers)},
               {"constants", std::move(constants)},
               {"block_bytes", layout.block_bytes},
               {"by_address", layout.by_address},
               {"spilled", layout.spilled},
               {"subgroup_size", kernel.subgroup_size}};
  if (launch.initialises_output) json["initialises_output"] = *launch.initialises_output;
  if (kernel.needs_ptx_retarget) json["ptx_retarget"] = true;
  return json;
}

Json describe_scratch(const Scratch& scratch) {
  Json json = {{"name", scratch.name}, {"type", name_of(scratch.type)}, {"elements", formula(scratch.elements)}};
  if (scratch.is_table())
    json["contents"] = fmt::format("{:02x}", fmt::join(std::as_bytes(std::span(scratch.contents)), ""));
  return json;
}

Json describe_loop(const LaunchLoop& loop) {
  Json json = {{"first", loop.first}, {"end", loop.end}, {"count", formula(loop.count)}};
  if (loop.progress) json["progress"] = *loop.progress;
  return json;
}

Json describe_alias(const Alias& alias) { return {{"output", alias.output}, {"input", alias.input}}; }

Json describe_requirement(const Requirement& requirement) {
  return {{"condition", formula(requirement.condition)}, {"message", requirement.message}};
}

}  // namespace

std::string plan_json(const Executable& executable) {
  const Signature& signature = executable.plan.signature;
  const auto parameter = [&](const Parameter& item) { return describe_parameter(item, signature); };
  const auto launch = [&](const Launch& item) { return describe_launch(item, executable); };
  const auto variant = [&](const Variant& item) -> Json {
    Json json = {{"condition", formula(item.condition)},
                 {"scratch", list_of(item.scratch, describe_scratch)},
                 {"launches", list_of(item.launches, launch)}};
    if (!item.loops.empty()) json["loops"] = list_of(item.loops, describe_loop);
    if (!item.aliases.empty()) json["aliases"] = list_of(item.aliases, describe_alias);
    return json;
  };
  // A host of version 1 would run a loop's launches once.
  const bool loops = std::ranges::any_of(executable.plan.variants, [](const Variant& v) { return !v.loops.empty(); });
  const Json plan = {{"version", loops ? 2 : 1},
                     {"kernel", signature.name},
                     {"api", api_name(executable.format)},
                     {"sizes", signature.sizes},
                     {"inputs", list_of(signature.inputs, parameter)},
                     {"outputs", list_of(signature.outputs, parameter)},
                     {"requirements", list_of(signature.requirements, describe_requirement)},
                     {"variants", list_of(executable.plan.variants, variant)},
                     {"faults", executable.plan.faults}};
  return plan.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace lanecast::driver
