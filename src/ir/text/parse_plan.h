#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ir/text/tokens.h"
#include "support/plan.h"

namespace lanecast::ir::text {

/// Reads the parts of a launch plan: its signature first, then what refers to that.
class PlanParser {
 public:
  PlanParser(Tokens& tokens, Signature& signature) : tokens_(tokens), signature_(signature) {}

  /// `NAME<SIZES>(INPUTS) -> (OUTPUTS)`
  void signature();
  /// `CONDITION, "MESSAGE"`
  void requirement();
  SizeExpr size();
  /// Reads one of `groups(…)`, `operations(…)`, `bytes(…)` and `initialises(…)`, if it comes next.
  bool launch_attribute(Launch& launch);

  /// `NAME: TYPE[ELEMENTS]`, and for a table `= [VALUES]`
  void scratch(Variant& variant);
  void end_variant();
  /// `NAME < COUNT`, and perhaps `progress(SCRATCH)`. The name stands for the step until `end_loop`.
  LaunchLoop begin_loop();
  void end_loop();
  /// `(ARGUMENTS)`
  void arguments(Launch& launch);

 private:
  /// What a name in the plan stands for: exactly one of these.
  struct Meaning {
    std::optional<BufferRef> buffer = {};
    std::optional<int> scalar = {};
    std::optional<SizeExpr> size = {};
  };

  void define(const Token& name, const Meaning& meaning);
  SizeExpr dynamic_size(const Token& name);
  Parameter input();
  Parameter output();
  std::vector<SizeExpr> shape();
  int tensor(BufferRef::Kind kind);
  SizeExpr size_operand();
  SizeExpr size_call(const Token& name);
  SizeExpr make(Location where, SizeOp op, std::vector<SizeExpr> operands);

  Tokens& tokens_;
  Signature& signature_;
  std::unordered_map<std::string_view, Meaning> names_;
  std::vector<std::string_view> scratch_names_;
  std::vector<std::string_view> step_names_;
  bool in_inputs_ = false;  ///< Where a new name in an extent is a new size.
};

}  // namespace lanecast::ir::text
