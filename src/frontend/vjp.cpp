#include "frontend/vjp.h"

#include <set>
#include <utility>

#include "support/fail.h"

namespace lanecast::frontend {
namespace {

bool may_be_float(const syntax::Parameter& parameter) {
  return parameter.type.variable >= 0 || is_float(parameter.type.fixed);
}

}  // namespace

void add_vjp_kernel(syntax::File& file, int kernel) {
  const syntax::Kernel forward = file.kernels.at(kernel);
  // A name of its own cannot meet one that the body uses, however it is spelt.
  const auto new_name = [&](std::string text, Location where) {
    file.names.push_back(std::move(text));
    return syntax::Name{static_cast<syntax::NameId>(file.names.size() - 1), where};
  };
  const auto add = [&](syntax::Expr expr) {
    file.exprs.push_back(std::move(expr));
    return static_cast<syntax::ExprId>(file.exprs.size() - 1);
  };
  const auto mention = [&](syntax::Name name) {
    return add({.kind = syntax::ExprKind::Name, .id = name.id, .location = name.location});
  };
  std::set<std::string> taken;
  for (const syntax::Parameter& input : forward.inputs) taken.insert(file.names[input.name.id]);
  const auto gradient_of = [&](syntax::Parameter parameter) {
    std::string text = "d" + file.names[parameter.name.id];
    while (!taken.insert(text).second) text += "_";
    parameter.name = new_name(std::move(text), parameter.name.location);
    parameter.value.reset();
    return parameter;
  };

  const std::string name = file.names[forward.name.id];
  const Location where = forward.name.location;
  syntax::Kernel backward{new_name(name + "_vjp", where), forward.type_variables, forward.inputs};
  backward.cost = forward.cost;
  syntax::Expr call{.kind = syntax::ExprKind::Gradient, .location = where};
  std::vector<syntax::ExprId> seeds;
  for (const syntax::Parameter& output : forward.outputs) {
    syntax::Parameter temporary = output;
    if (temporary.kind == ParameterKind::Scalar) temporary.value.reset();
    backward.statements.push_back(
        {.kind = syntax::StatementKind::Declaration, .targets = {output.name}, .declared = temporary});
    if (!may_be_float(output)) continue;
    call.operands.push_back(mention(output.name));
    seeds.push_back(mention(backward.inputs.emplace_back(gradient_of(output)).name));
  }
  call.id = static_cast<std::int32_t>(seeds.size());
  call.operands.insert(call.operands.end(), seeds.begin(), seeds.end());
  syntax::Statement gradient{.kind = syntax::StatementKind::Gradient, .location = where};
  for (const syntax::Parameter& input : forward.inputs) {
    if (!may_be_float(input)) continue;
    call.operands.push_back(mention(input.name));
    gradient.targets.push_back(backward.outputs.emplace_back(gradient_of(input)).name);
  }
  if (seeds.empty() || backward.outputs.empty()) {
    fail(ErrorKind::Usage, "kernel '{}' has no float {}, so it has no gradient", name,
         seeds.empty() ? "output" : "input");
  }
  gradient.value = add(std::move(call));
  backward.statements.insert(backward.statements.end(), forward.statements.begin(), forward.statements.end());
  backward.statements.push_back(std::move(gradient));
  file.kernels.push_back(std::move(backward));
}

}  // namespace lanecast::frontend
