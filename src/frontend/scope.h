#pragma once

#include <optional>
#include <unordered_map>
#include <variant>
#include <vector>

#include "frontend/syntax.h"
#include "frontend/typing.h"

namespace lanecast::frontend {

/// A tensor that has its values.
struct DefinedTensor {
  TensorId id = 0;
};

/// An output or declared temporary whose definition is yet to come.
struct DeclaredTensor {
  const syntax::Parameter* parameter = nullptr;
  ScalarType type = ScalarType::F32;
  std::vector<SizeExpr> shape = {};
  std::optional<int> output = {};
  int loop_depth = 0;  ///< It must be defined in as many loops of its kernel as it was declared in.
};

/// The definition being elaborated, where it may read its own elements.
struct OwnTensor {
  syntax::NameId name = 0;
  DeclaredTensor declared;
  std::vector<IndexId> indices;
  IndexId along = -1;  ///< Once it does.
  bool is_backward = false;
  int reads = 0;
};

/// What one use of an index says of its extent.
struct ExtentClue {
  /// Only the clues of the first kind that is present count, and they must agree.
  enum class Kind : std::uint8_t { Plain, ScatterTarget, Guarded };
  Kind kind = Kind::Plain;
  SizeExpr extent;
  syntax::Name tensor;
  std::size_t axis = 0;
};

/// An index inside the statement or reduction that binds it.
struct OpenIndex {
  IndexId id = 0;
  bool can_scan = false;  ///< It is on a definition's left side.
  int guard_depth = 0;    ///< A read is guarded, for this index, if it stands under more guards than this.
  std::vector<ExtentClue> clues = {};
};

struct TypeVariable {};

using Entity = std::variant<Value, DefinedTensor, DeclaredTensor, OpenIndex, TypeVariable>;

/// The names of one use of a kernel or function.
struct Scope {
  std::unordered_map<syntax::NameId, Entity> names;
  std::vector<ScalarType> types;  ///< Of the type variables.
  std::optional<syntax::NameId> defining;
  std::optional<OwnTensor> own;
  int loop_depth = 0;
  bool lacks_for = false;  ///< The statement is a scatter with no indices.

  ScalarType resolve(syntax::TypeName type) const { return type.variable < 0 ? type.fixed : types[type.variable]; }

  /// Null if the name is unknown or stands for something else.
  template <typename Kind>
  Kind* find(syntax::NameId name) {
    const auto found = names.find(name);
    return found == names.end() ? nullptr : std::get_if<Kind>(&found->second);
  }
};

}  // namespace lanecast::frontend
