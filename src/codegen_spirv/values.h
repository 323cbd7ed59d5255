#pragma once

// Spells pure expressions.

#include <map>
#include <unordered_map>
#include <utility>

#include "codegen_spirv/builder.h"
#include "ir/module.h"
#include "support/target.h"

namespace lanecast::codegen_spirv {

class Values {
 public:
  /// Reads the ids that the kernel uses, so it comes before any statement.
  Values(Builder& builder, const ir::Kernel& kernel, const Target& target);

  /// Any legal expression but a `Load`.
  Id emit(ir::Expr expr);
  /// Gives a variable its first value.
  void bind(const ir::Variable* variable, Id value);
  void assign(const ir::Variable* variable, Id value);

  /// Between numbers, a float to an integer excepted.
  Id convert(Id value, ir::Type from, ScalarType to);
  Id bitcast(Id value, ir::Type from, ir::Type to);
  Id slice(Id vector, ir::Type type, int first, int lanes);
  Id concat(ir::Type type, const Words& parts);

  /// The same addresses of buffers. A driver with `DriverFault::UniformLoads` cannot see that threads share them.
  Words as_varying(Words addresses);

  /// The kernel needs full subgroups. Its local ids are then numbered subgroup by subgroup.
  bool uses_subgroups() const { return subgroup_lane_ != 0; }
  /// `u32`: the thread's place in its subgroup.
  Id subgroup_lane() const { return subgroup_lane_; }
  /// Where the target can, has conversions to `f16` round to nearest, and keep subnormals and special values.
  void ask_for_exact_halves();

 private:
  Id read_builtin(spv::BuiltIn builtin, int lanes, std::string_view name);
  void read_ids(const ir::Kernel& kernel);
  Id id_in_subgroup_order(const ir::Kernel& kernel, int axis);

  Id emit_on(ir::Expr expr, const Words& operands);
  Id emit_float_test(ir::Expr test, Id operand);
  Id emit_f16_conversion(ir::Expr expr, Id operand);
  Id multiply_subtract_pairs(ir::Type words, const Words& operands);
  /// Forbids the driver to reassociate, fuse or drop the operation.
  Id exact(Id result);
  bool preserves_special_values(ScalarType type) const;
  void keep_special_values(ScalarType type);
  void ask_for_float_modes();

  Builder& builder_;
  const Target& target_;
  std::unordered_map<const ir::Variable*, Id> variables_;  ///< A pointer, for a mutable one.
  std::map<std::pair<ir::Op, std::uint64_t>, Id> ids_;
  std::map<spv::BuiltIn, Id> builtins_;
  Id subgroup_lane_ = 0;
};

}  // namespace lanecast::codegen_spirv
