#pragma once

// Rebuilds a kernel with another representation of some values or buffers. A pass overrides what it changes.

#include <functional>
#include <optional>
#include <unordered_map>
#include <vector>

#include "ir/module.h"
#include "ir/needs.h"
#include "ir/writer.h"

namespace lanecast::ir {

/// The operation of `node` on other operands, with a result of `type`.
Expr with_type(Expr node, Type type, std::vector<Expr> operands);

class Lowering {
 public:
  /// The new values that stand for an old one.
  using Parts = std::vector<Expr>;

  Lowering(Kernel& kernel, Pool& pool) : kernel_(kernel), pool_(pool) {}
  virtual ~Lowering() = default;

  void run();

 protected:
  // Each of these takes old expressions. By default they change nothing but their operands.
  virtual Parts lower(Expr node);
  virtual Parts load(const Access& from, Type type);
  virtual void store(const Access& to, Expr value);
  virtual void atomic(const Atomic& old);
  /// What is known of one of a variable's parts; by default what is known of the variable.
  virtual std::optional<Facts> facts_of_part(const Variable& old, std::size_t place);
  /// The parts that a variable holds when it is given `value`.
  virtual Parts held(const Variable* /*old*/, Expr value) { return parts(value); }

  const Parts& parts(Expr old);
  /// The first part.
  Expr one(Expr old) { return parts(old).front(); }
  std::vector<Expr> first_parts(const std::vector<Expr>& old);
  Access lowered(const Access& old);
  /// Makes every use of a variable these parts.
  void substitute(const Variable* old, Parts value) { variables_[old] = std::move(value); }

  /// Gives the kernel `description` in place of a buffer.
  void replace_buffer(const Buffer* old, Buffer description);
  /// The same, for one that holds the same bytes as elements of another type.
  void reinterpret_buffer(const Buffer* old, ScalarType element);
  bool is_replaced(const Buffer* old) const { return buffers_.contains(old); }
  /// The kernel's own and its local ones.
  std::vector<const Buffer*> all_buffers() const;

  Kernel& kernel() const { return kernel_; }
  Pool& pool() const { return pool_; }
  /// Appends to the block that is being built.
  Writer& writer() const { return *writer_; }

 private:
  const Buffer* replacement(const Buffer* old) const;
  Block lower_block(const Block& old);

  void lower_stmt(const Let& old);
  void lower_stmt(const Assign& old);
  void lower_stmt(const Load& old);
  void lower_stmt(const Store& old) { store(old.to, old.value); }
  void lower_stmt(const Atomic& old) { atomic(old); }
  void lower_stmt(const If& old);
  void lower_stmt(const For& old);
  void lower_stmt(const While& old);
  void lower_stmt(const Barrier& old) { writer().add({old}); }
  void lower_stmt(const Shuffle& old);
  void lower_stmt(const Check& old);
  void lower_stmt(const MatrixStmt& old);

  Kernel& kernel_;
  Pool& pool_;
  Writer* writer_ = nullptr;
  std::unordered_map<Expr, Parts> parts_;
  std::unordered_map<const Variable*, Parts> variables_;
  std::unordered_map<const Buffer*, const Buffer*> buffers_;
};

}  // namespace lanecast::ir
