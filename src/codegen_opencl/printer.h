#pragma once

// One kernel's program as it is being written, and the functions that spell its parts.

#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "codegen_opencl/names.h"
#include "codegen_opencl/text.h"
#include "ir/module.h"
#include "support/code.h"

namespace lanecast::codegen_opencl {

class Printer {
 public:
  Printer(const ir::Module& module, const ir::Kernel& kernel, const Target& target, const ir::Store* streamed,
          KernelCode& code)
      : module_(module), kernel_(kernel), target_(target), streamed_(streamed), code_(code) {}

  const ir::Module& module() const { return module_; }
  const ir::Kernel& kernel() const { return kernel_; }
  const Target& target() const { return target_; }
  KernelCode& code() const { return code_; }
  /// See streaming.h.
  bool streams(const ir::Store& store) const { return &store == streamed_; }

  /// Each gets its identifier when it is first asked for.
  const std::string& name(const ir::Variable* variable) { return name(variable, variable->name); }
  const std::string& name(const ir::Buffer* buffer) { return name(buffer, buffer->name); }
  const std::string& name(const ir::Matrix* matrix) { return name(matrix, matrix->name); }
  std::string fresh_name(std::string_view hint) { return names_.fresh(hint); }

  /// Appends an indented line to the kernel.
  void line(std::string_view text);
  /// The lines that `body` appends go one level deeper.
  void indented(const std::function<void()>& body);
  /// Gives the lines that `body` appends, as those of a function with names of its own, and leaves the kernel as it
  /// was.
  std::string apart(const std::function<void()>& body);
  /// "const TYPE NAME = VALUE;"
  void declare(const ir::Variable* variable, std::string_view value);

  /// Puts `definition()` before the kernel, once, after any that it asks for itself. Returns `name`, which must start
  /// with "lc_".
  std::string define(std::string name, const std::function<std::string()>& definition);
  void enable_extension(std::string_view extension);

  /// If `may_be_joined`, the programs of one module can be put in one file, though they define the same helpers.
  std::string program(bool may_be_joined) const;

 private:
  const std::string& name(const void* owner, std::string_view hint);

  const ir::Module& module_;
  const ir::Kernel& kernel_;
  const Target& target_;
  const ir::Store* streamed_;
  KernelCode& code_;
  Names names_;
  std::unordered_map<const void*, std::string> identifiers_;
  std::set<std::string> extensions_;
  std::set<std::string> defined_;
  std::vector<std::pair<std::string, std::string>> definitions_;  ///< Names and texts.
  std::string lines_;
  int depth_ = 0;
};

// emit.cpp
/// Defines the routine, and gives the name to call.
std::string routine_function(Printer& printer, const ir::Routine& routine);

// expressions.cpp
Text spell(Printer& printer, ir::Expr expr);

// memory.cpp
/// `buffer + index`, a pointer to an element.
Text spell_address(Printer& printer, const ir::Buffer* buffer, ir::Expr index);
/// The bytes of `lanes` elements, as a `wanted`.
Text spell_load(Printer& printer, const ir::Access& from, int lanes, ir::Type wanted);
void print_store(Printer& printer, const ir::Store& store);
void print_atomic(Printer& printer, const ir::Atomic& atomic);

// intrinsics.cpp: each defines a helper function where OpenCL C has none that is fast, and gives the name to call.
std::string unpack_f16_function(Printer& printer, int words);
std::string pack_halves_function(Printer& printer, ScalarType half, int words);
std::string multiply_subtract_function(Printer& printer, ScalarType half, int words);
std::string native_maths_function(Printer& printer, ir::Op op, int lanes);
std::string min_max_function(Printer& printer, ir::Op op, ir::Type type);
/// Takes the value, the source and the width.
std::string shuffle_function(Printer& printer, ScalarType type);
std::string float_atomic_add_function(Printer& printer, ir::Space space);

// matrix.cpp
/// In bytes, for each of the kernel's shared buffers.
int shared_alignment(const ir::Kernel& kernel);
/// Called once, at the start of the kernel's body.
void declare_matrices(Printer& printer);
void print_matrix(Printer& printer, const ir::MatrixStmt& stmt);

// boxes.cpp
void print_boxes(Printer& printer, const ir::MatrixStmt& stmt);

}  // namespace lanecast::codegen_opencl
