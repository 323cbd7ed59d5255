#include <optional>
#include <unordered_map>
#include <utility>

#include "ir/single_kernel.h"
#include "ir/text.h"
#include "ir/text/literals.h"
#include "ir/text/parse_kernel.h"
#include "ir/text/parse_plan.h"
#include "support/characters.h"
#include "support/platform/deep_stack.h"

namespace lanecast::ir {
namespace text {
namespace {

class ModuleParser {
 public:
  explicit ModuleParser(Module& module)
      : module_(module), tokens_(*module.source), plan_(tokens_, module.plan.signature) {}

  void run() {
    if (!tokens_.accept("lcir")) tokens_.unexpected("the version line 'lcir 1'");
    const Location where = tokens_.here();
    if (const WideInt version = tokens_.integer(1, INT32_MAX); version > kTextVersion) {
      tokens_.reject(where, "this is version {} of kernel IR, and this Lanecast reads up to {}", version, kTextVersion);
    }
    if (tokens_.accept("kernel")) return single_kernel();
    if (!tokens_.accept("program")) tokens_.unexpected("'kernel' or 'program'");
    program();
    while (tokens_.peek().kind != TokenKind::End) kernel();
    resolve_launches();
  }

 private:
  /// Reads `workgroup(…)` or `max_groups(…)`, if it comes next.
  bool kernel_attribute(Kernel& kernel, std::optional<GroupCounts>& max_groups) {
    if (!tokens_.at("workgroup") && !tokens_.at("max_groups")) return false;
    const bool is_workgroup = tokens_.take().text == "workgroup";
    if (!is_workgroup) max_groups = GroupCounts{};
    tokens_.expect("(");
    for (std::size_t axis = 0; axis < 3 && (axis == 0 || tokens_.accept(",")); ++axis) {
      if (is_workgroup) {
        kernel.workgroup[axis] = static_cast<int>(tokens_.integer(1, INT32_MAX));
      } else {
        (*max_groups)[axis] = static_cast<std::int64_t>(tokens_.integer(0, INT64_MAX));
      }
    }
    tokens_.expect(")");
    return true;
  }

  void single_kernel() {
    const Location where = tokens_.here();
    plan_.signature();
    Kernel& kernel = module_.kernels.emplace_back(kernel_of(module_.plan.signature, *module_.pool));
    kernel.location = where;
    module_.launch_locations = {{where}};
    Launch& launch = module_.plan.variants.emplace_back(variant_of(module_.plan.signature)).launches[0];
    std::optional<GroupCounts> max_groups;
    while (!tokens_.at("{")) {
      if (tokens_.accept("require")) {
        plan_.requirement();
      } else if (!kernel_attribute(kernel, max_groups) && !plan_.launch_attribute(launch)) {
        tokens_.unexpected("'workgroup', 'groups', 'require' or '{'");
      }
    }
    parse_kernel_body(tokens_, module_, kernel, max_groups.value_or(implied_counts(launch.groups)), faults_);
    if (tokens_.at("kernel"))
      tokens_.reject(tokens_.here(), "several kernels need a 'program' before them, to launch them");
    if (tokens_.peek().kind != TokenKind::End) tokens_.unexpected("the end of the text");
  }

  void program() {
    plan_.signature();
    tokens_.expect("{");
    while (tokens_.at("require") || tokens_.at("fault")) {
      if (tokens_.take().text == "require") {
        plan_.requirement();
      } else {
        module_.plan.faults.push_back(tokens_.string());
        faults_.emplace(module_.plan.faults.back(), static_cast<int>(module_.plan.faults.size() - 1));
      }
    }
    if (tokens_.at("scratch") || tokens_.at("launch") || tokens_.at("for")) return rest_of_variant(1);
    while (!tokens_.accept("}")) {
      if (!tokens_.accept("variant")) tokens_.unexpected("'scratch', 'launch', 'variant' or '}'");
      const SizeExpr condition = tokens_.accept("if") ? plan_.size() : 1;
      tokens_.expect("{");
      rest_of_variant(condition);
    }
  }

  void rest_of_variant(const SizeExpr& condition) {
    Variant& variant = module_.plan.variants.emplace_back(Variant{condition});
    module_.launch_locations.emplace_back();
    while (!tokens_.accept("}")) {
      if (tokens_.accept("scratch")) {
        plan_.scratch(variant);
      } else if (tokens_.accept("for")) {
        loop(variant);
      } else {
        if (!tokens_.at("launch")) tokens_.unexpected("'scratch', 'launch', 'for' or '}'");
        launch(variant);
      }
    }
    plan_.end_variant();
  }

  void loop(Variant& variant) {
    const std::size_t place = variant.loops.size();
    variant.loops.emplace_back(plan_.begin_loop()).first = static_cast<int>(variant.launches.size());
    tokens_.expect("{");
    do {
      tokens_.accept("for") ? loop(variant) : launch(variant);
    } while (!tokens_.accept("}"));
    plan_.end_loop();
    variant.loops[place].end = static_cast<int>(variant.launches.size());
  }

  void launch(Variant& variant) {
    tokens_.expect("launch");
    launched_.push_back(tokens_.name());
    module_.launch_locations.back().push_back(launched_.back().location);
    Launch& launch = variant.launches.emplace_back();
    plan_.arguments(launch);
    while (plan_.launch_attribute(launch)) continue;
  }

  void kernel() {
    tokens_.expect("kernel");
    const Token name = tokens_.name();
    if (!kernel_numbers_.emplace(name.text, static_cast<int>(module_.kernels.size())).second) {
      tokens_.reject(name.location, "there is already a kernel '{}'", name.text);
    }
    Kernel& kernel = module_.kernels.emplace_back();
    kernel.name = name.text;
    kernel.location = name.location;
    tokens_.expect("(");
    tokens_.list(")", [&] { kernel_parameter(kernel); });
    std::optional<GroupCounts> max_groups;
    while (kernel_attribute(kernel, max_groups)) continue;
    parse_kernel_body(tokens_, module_, kernel, max_groups.value_or(GroupCounts{}), faults_);
  }

  void kernel_parameter(Kernel& kernel) {
    const std::string name(tokens_.name().text);
    tokens_.expect(":");
    const bool may_alias = tokens_.accept("may_alias");
    const bool writable = tokens_.accept("mut");
    if (tokens_.peek_second().text == "[") {
      tokens_.reject(tokens_.here(), "a program's kernel takes flat buffers: write {}*", tokens_.peek().text);
    }
    if (may_alias || writable || tokens_.peek_second().text == "*") {
      kernel.buffers.push_back(module_.pool->buffer(
          {.name = name, .element = parse_element_type(tokens_), .writable = writable, .may_alias = may_alias}));
      tokens_.expect("*");
      return;
    }
    const Type type = parse_type(tokens_);
    const Facts facts = parse_promise(tokens_, type, Facts::of(type.scalar));
    kernel.constants.push_back(module_.pool->variable(name, type, false, facts));
  }

  void resolve_launches() {
    auto name = launched_.begin();
    for (Variant& variant : module_.plan.variants) {
      for (Launch& launch : variant.launches) {
        const auto found = kernel_numbers_.find(name->text);
        if (found == kernel_numbers_.end()) tokens_.reject(name->location, "there is no kernel '{}'", name->text);
        launch.kernel = found->second;
        ++name;
      }
    }
  }

  Module& module_;
  Tokens tokens_;
  PlanParser plan_;
  FaultNumbers faults_;
  std::unordered_map<std::string_view, int> kernel_numbers_;
  std::vector<Token> launched_;  ///< The kernel's name in each launch, which comes before the kernel.
};

}  // namespace
}  // namespace text

Module parse(Source source) {
  decode(source);
  Module module;
  module.source = std::make_shared<const Source>(std::move(source));
  run_on_deep_stack([&] { text::ModuleParser(module).run(); });
  return module;
}

}  // namespace lanecast::ir
