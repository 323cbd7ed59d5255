#include "frontend/frontend.h"

#include <exception>
#include <functional>
#include <utility>

#include "frontend/kernels.h"
#include "frontend/parser.h"
#include "frontend/totals.h"
#include "frontend/vjp.h"
#include "program/prune.h"
#include "support/fail.h"
#include "support/platform/deep_stack.h"

namespace lanecast::frontend {
namespace {

/// One of each kind that the rules of types tell apart, the likeliest first.
constexpr ScalarType kTrialTypes[] = {ScalarType::F32, ScalarType::I32, ScalarType::I64, ScalarType::U32,
                                      ScalarType::U8,  ScalarType::F16, ScalarType::F64, ScalarType::U64,
                                      ScalarType::I8,  ScalarType::I16, ScalarType::U16, ScalarType::Bool};
constexpr std::size_t kMaxTrials = 2'000;
/// Trials of a long kernel stop once they have come to this many terms.
constexpr std::int64_t kTrialTerms = 20'000'000;

/// First each type for all the variables at once, then every mixture. False when there is no further trial.
bool choose_trial_types(std::size_t trial, Bindings& bindings) {
  constexpr std::size_t kCount = std::size(kTrialTypes);
  std::size_t digits = trial < kCount ? 0 : trial - kCount;
  for (auto& type : bindings.types) {
    type = kTrialTypes[trial < kCount ? trial : digits % kCount];
    digits /= kCount;
  }
  return digits == 0 && trial < (bindings.types.empty() ? 1 : kMaxTrials);
}

void check_kernel(const ParsedFile& file, int kernel) {
  const Declaration& declaration = (*file.kernels)[kernel];
  const std::int64_t terms = file.syntax->kernels[kernel].cost.terms;
  Bindings bindings;
  bindings.types.resize(declaration.type_variables.size());
  bindings.sizes.resize(declaration.sizes.size());
  std::exception_ptr first_fault;
  for (std::size_t trial = 0; choose_trial_types(trial, bindings); ++trial) {
    try {
      elaborate(file, kernel, bindings);
      return;
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::Internal) throw;
      if (!first_fault) first_fault = std::current_exception();
    }
    if (static_cast<std::int64_t>(trial) * terms > kTrialTerms) break;
  }
  std::rethrow_exception(first_fault);
}

ParsedFile declare_kernels(const std::function<syntax::File()>& read) {
  ParsedFile parsed;
  run_on_deep_stack([&] {
    parsed.syntax = std::make_shared<const syntax::File>(read());
    std::vector<Declaration> kernels;
    for (const syntax::Kernel& kernel : parsed.syntax->kernels) {
      Context context(*parsed.syntax);
      kernels.push_back(KernelElaborator(context, kernel).declare());
    }
    parsed.kernels = std::make_shared<const std::vector<Declaration>>(std::move(kernels));
  });
  return parsed;
}

void require_types(const Declaration& declaration, const Bindings& bindings) {
  for (std::size_t i = 0; i < declaration.type_variables.size(); ++i) {
    if (bindings.types.at(i)) continue;
    fail(ErrorKind::Usage, "nothing gives the type {0} of kernel '{1}'; bind it, as in {0}=f32",
         declaration.type_variables[i], declaration.name);
  }
}

}  // namespace

ParsedFile parse(Source source) {
  return declare_kernels([&] { return parse_syntax(std::move(source), Grammar::File); });
}

ParsedFile parse_signature(Source source) {
  return declare_kernels([&] { return parse_syntax(std::move(source), Grammar::Signature); });
}

std::vector<SizeExpr> parse_size_formulas(const Declaration& kernel, Source source) {
  std::vector<SizeExpr> formulas;
  run_on_deep_stack([&] {
    const syntax::File file = parse_syntax(std::move(source), Grammar::Extents);
    Context context(file);
    formulas = KernelElaborator(context, file.kernels[0]).elaborate_formulas(kernel.sizes);
  });
  return formulas;
}

ParsedFile vjp(const ParsedFile& file, int kernel) {
  return declare_kernels([&] {
    syntax::File extended = *file.syntax;
    add_vjp_kernel(extended, kernel);
    return extended;
  });
}

int find_kernel(const ParsedFile& file, std::string_view name) {
  const std::vector<Declaration>& kernels = *file.kernels;
  if (name.empty()) return static_cast<int>(kernels.size() - 1);
  std::string names;
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    if (kernels[i].name == name) return static_cast<int>(i);
    names += (i == 0 ? "" : ", ") + kernels[i].name;
  }
  fail(ErrorKind::Usage, "{} has no kernel '{}'; it has {}", file.syntax->source->name, name, names);
}

std::optional<std::uint64_t> scalar_default(const ParsedFile& file, int kernel, const Bindings& bindings,
                                            std::size_t input) {
  require_types(file.kernels->at(kernel), bindings);
  Context context(*file.syntax);
  run_on_deep_stack([&] { KernelElaborator(context, file.syntax->kernels[kernel]).elaborate_signature(bindings); });
  return context.builder.program().signature.inputs[input].default_bits;
}

Program elaborate(const ParsedFile& file, int kernel, const Bindings& bindings) {
  require_types(file.kernels->at(kernel), bindings);
  Context context(*file.syntax);
  run_on_deep_stack([&] { KernelElaborator(context, file.syntax->kernels[kernel]).elaborate_as_program(bindings); });
  prune(context.builder.program());
  widen_totals(context.builder.program());
  prune(context.builder.program());
  return std::move(context.builder.program());
}

void check(const ParsedFile& file) {
  // A kernel that another calls is checked there. Checking it again would make a chain of calls quadratic.
  std::vector<bool> called(file.kernels->size());
  for (const syntax::Expr& expr : file.syntax->exprs) {
    if (expr.kind == syntax::ExprKind::KernelCall) called[expr.id] = true;
  }
  run_on_deep_stack([&] {
    Context context(*file.syntax);
    for (const auto& constant : file.syntax->constants)
      ExpressionElaborator(context).find_constant({constant.first, {UINT32_MAX}});
    for (std::size_t kernel = 0; kernel < called.size(); ++kernel) {
      if (!called[kernel]) check_kernel(file, static_cast<int>(kernel));
    }
  });
}

}  // namespace lanecast::frontend
