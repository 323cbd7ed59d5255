#include "ir/text/parse_plan.h"

#include <utility>

#include "ir/text/literals.h"
#include "ir/text/parse_infix.h"

namespace lanecast::ir::text {

void PlanParser::define(const Token& name, const Meaning& meaning) {
  if (!names_.emplace(name.text, meaning).second) tokens_.reject(name.location, "'{}' is already defined", name.text);
}

SizeExpr PlanParser::dynamic_size(const Token& name) {
  SizeExpr symbol = SizeExpr::symbol(static_cast<int>(signature_.sizes.size()), std::string(name.text));
  define(name, {.size = symbol});
  signature_.sizes.emplace_back(name.text);
  return symbol;
}

void PlanParser::signature() {
  signature_.name = tokens_.name().text;
  if (tokens_.accept("<")) tokens_.list(">", [&] { dynamic_size(tokens_.name()); });
  tokens_.expect("(");
  in_inputs_ = true;
  tokens_.list(")", [&] { signature_.inputs.push_back(input()); });
  in_inputs_ = false;
  tokens_.expect("->");
  tokens_.expect("(");
  tokens_.list(")", [&] { signature_.outputs.push_back(output()); });
}

Parameter PlanParser::input() {
  const Token name = tokens_.name();
  const auto index = static_cast<int>(signature_.inputs.size());
  Parameter parameter = {std::string(name.text), ParameterKind::Size, ScalarType::I64};
  tokens_.expect(":");
  if (!tokens_.accept("size")) {
    parameter.type = parse_element_type(tokens_);
    if (tokens_.at("*")) tokens_.reject(tokens_.here(), "give a shape, as in f32[N]; '*' is for a program's kernels");
    parameter.kind = tokens_.at("[") ? ParameterKind::Tensor : ParameterKind::Scalar;
  }
  if (parameter.kind == ParameterKind::Tensor) {
    define(name, {BufferRef{BufferRef::Kind::Input, index}});
    parameter.shape = shape();
    return parameter;
  }
  if (parameter.kind == ParameterKind::Scalar) {
    define(name, {.scalar = index});
  } else if (tokens_.accept("==")) {
    parameter.shape = {static_cast<std::int64_t>(tokens_.integer(INT64_MIN, INT64_MAX))};
    define(name, {.size = parameter.shape[0]});
  } else {
    const auto found = names_.find(name.text);
    parameter.shape = {found != names_.end() && found->second.size ? *found->second.size : dynamic_size(name)};
  }
  if (tokens_.accept("=")) parameter.default_bits = parse_bits(tokens_, parameter.type);
  return parameter;
}

Parameter PlanParser::output() {
  const Token name = tokens_.name();
  define(name, {BufferRef{BufferRef::Kind::Output, static_cast<int>(signature_.outputs.size())}});
  tokens_.expect(":");
  Parameter parameter = {std::string(name.text), ParameterKind::Tensor, parse_element_type(tokens_)};
  if (tokens_.at("[")) parameter.shape = shape();
  if (tokens_.accept("=")) parameter.in_place_of = tensor(BufferRef::Kind::Input);
  return parameter;
}

std::vector<SizeExpr> PlanParser::shape() {
  std::vector<SizeExpr> extents;
  tokens_.expect("[");
  tokens_.list("]", [&] { extents.push_back(size()); });
  return extents;
}

int PlanParser::tensor(BufferRef::Kind kind) {
  const auto found = names_.find(tokens_.peek().text);
  if (found == names_.end() || !found->second.buffer || found->second.buffer->kind != kind) {
    if (kind == BufferRef::Kind::Scratch) tokens_.unexpected("a scratch buffer");
    tokens_.unexpected(kind == BufferRef::Kind::Input ? "an input tensor" : "an output");
  }
  tokens_.take();
  return found->second.buffer->index;
}

void PlanParser::requirement() {
  const SizeExpr condition = size();
  tokens_.expect(",");
  signature_.requirements.push_back({condition, tokens_.string()});
}

bool PlanParser::launch_attribute(Launch& launch) {
  const bool known =
      tokens_.at("groups") || tokens_.at("operations") || tokens_.at("bytes") || tokens_.at("initialises");
  if (!known) return false;
  const std::string_view word = tokens_.take().text;
  tokens_.expect("(");
  if (word == "operations") launch.operations = size();
  if (word == "bytes") launch.bytes = size();
  if (word == "initialises") launch.initialises_output = tensor(BufferRef::Kind::Output);
  if (word == "groups") {
    for (std::size_t axis = 0; axis < 3 && (axis == 0 || tokens_.accept(",")); ++axis) launch.groups[axis] = size();
  }
  tokens_.expect(")");
  return true;
}

void PlanParser::scratch(Variant& variant) {
  const Token name = tokens_.name();
  define(name, {BufferRef{BufferRef::Kind::Scratch, static_cast<int>(variant.scratch.size())}});
  scratch_names_.push_back(name.text);
  tokens_.expect(":");
  const ScalarType type = parse_element_type(tokens_);
  tokens_.expect("[");
  Scratch& scratch = variant.scratch.emplace_back(Scratch{std::string(name.text), type, size()});
  tokens_.expect("]");
  if (!tokens_.accept("=")) return;
  tokens_.expect("[");
  tokens_.list("]", [&] { scratch.add(parse_bits(tokens_, type)); });
  if (!scratch.is_table() || !scratch.is_whole()) {
    tokens_.reject(name.location, "'{}' has {} elements, but {} values", name.text, scratch.elements.to_string(),
                   scratch.contents.size() / size_of(type));
  }
}

void PlanParser::end_variant() {
  for (const std::string_view name : std::exchange(scratch_names_, {})) names_.erase(name);
}

LaunchLoop PlanParser::begin_loop() {
  const Token name = tokens_.name();
  tokens_.expect("<");
  LaunchLoop loop = {.count = size()};
  if (tokens_.accept("progress")) {
    tokens_.expect("(");
    loop.progress = tensor(BufferRef::Kind::Scratch);
    tokens_.expect(")");
  }
  if (step_names_.size() == kMaxLoopDepth)
    tokens_.reject(name.location, "loops nest past the limit of {} deep", kMaxLoopDepth);
  define(name, {.size = loop_step(signature_, static_cast<int>(step_names_.size()))});
  step_names_.push_back(name.text);
  return loop;
}

void PlanParser::end_loop() {
  names_.erase(step_names_.back());
  step_names_.pop_back();
}

void PlanParser::arguments(Launch& launch) {
  tokens_.expect("(");
  tokens_.list(")", [&] {
    if (tokens_.accept(kFaultWord)) return launch.buffers.push_back({BufferRef::Kind::Fault});
    const auto found = names_.find(tokens_.peek().text);
    if (found == names_.end() || found->second.size || tokens_.peek_second().text == "(") {
      return launch.constants.push_back({.size = size()});
    }
    tokens_.take();
    if (found->second.buffer) launch.buffers.push_back(*found->second.buffer);
    if (found->second.scalar) launch.constants.push_back({found->second.scalar});
  });
}

SizeExpr PlanParser::size() {
  const auto join = [&](const Infix& infix, Location where, const SizeExpr& a, const SizeExpr& b) {
    if (!infix.size_op) tokens_.reject(where, "sizes are integers; divide them with '//'");
    return make(where, *infix.size_op, {a, b});
  };
  return parse_infix(
      tokens_, [&] { return size_operand(); }, join);
}

SizeExpr PlanParser::size_operand() {
  const Tokens::Nesting nesting(tokens_);
  const Location where = tokens_.here();
  if ((tokens_.at("-") ? tokens_.peek_second() : tokens_.peek()).kind == TokenKind::Integer) {
    return static_cast<std::int64_t>(tokens_.integer(INT64_MIN, INT64_MAX));
  }
  if (tokens_.accept("-")) return make(where, SizeOp::Sub, {0, size_operand()});
  if (tokens_.accept("!")) return make(where, SizeOp::Equal, {size_operand(), 0});
  if (tokens_.accept("(")) {
    SizeExpr inner = size();
    tokens_.expect(")");
    return inner;
  }
  if (tokens_.peek().kind != TokenKind::Name) tokens_.unexpected("a size");
  const Token name = tokens_.name();
  if (tokens_.accept("(")) return size_call(name);
  const auto found = names_.find(name.text);
  if (found == names_.end() && in_inputs_) return dynamic_size(name);
  if (found == names_.end())
    tokens_.reject(where, "'{0}' is not defined; for a size, add the input '{0}: size'", name.text);
  if (!found->second.size) tokens_.reject(where, "'{}' is not a size", name.text);
  return *found->second.size;
}

SizeExpr PlanParser::size_call(const Token& name) {
  std::vector<SizeExpr> operands;
  tokens_.list(")", [&] { operands.push_back(size()); });
  if (name.text == "min" && operands.size() == 2) return make(name.location, SizeOp::Min, operands);
  if (name.text == "max" && operands.size() == 2) return make(name.location, SizeOp::Max, operands);
  if (name.text == "where" && operands.size() == 3) return make(name.location, SizeOp::Select, operands);
  tokens_.reject(name.location, "the functions of sizes are min(a, b), max(a, b) and where(condition, a, b)");
}

SizeExpr PlanParser::make(Location where, SizeOp op, std::vector<SizeExpr> operands) {
  return tokens_.located(where, [&] { return SizeExpr::make(op, std::move(operands)); });
}

}  // namespace lanecast::ir::text
