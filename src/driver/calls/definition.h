#pragma once

// Where a kernel's code comes from: source text, kernel IR, a bundle, or a caller's own code.

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "driver/calls/placement.h"
#include "lanecast/kernel.h"
#include "runtime/execute/loaded_executable.h"
#include "support/declaration.h"

namespace lanecast::detail {

/// A call in host memory. Each list is parallel to the signature's.
struct HostCall {
  std::vector<std::int64_t> sizes = {};
  std::vector<std::span<const std::byte>> inputs = {};  ///< A tensor's bytes or a scalar's.
  std::vector<std::span<std::byte>> outputs = {};
};

/// A kernel for one device, with its types and static sizes fixed.
struct Specialisation {
  Signature signature;
  std::shared_ptr<runtime::LoadedExecutable> loaded = {};
  std::function<void(const HostCall&)> interpret = {};  ///< Instead, on `host`.
  bool writes_every_element = false;
  /// The same kernel in workgroups of at most so many threads, where a driver may ask for that.
  std::function<Specialisation(int)> with_fewer_threads = {};
};

/// For any device but `host`.
Specialisation load_on(const Device& device, std::shared_ptr<const Executable> executable);

/// Immutable, and shared between threads.
class Definition {
 public:
  explicit Definition(Declaration declaration) : declaration_(std::move(declaration)) {}
  virtual ~Definition() = default;

  const Declaration& declaration() const { return declaration_; }

  virtual KernelInfo::Origin origin() const = 0;
  virtual Device default_device() const { return Device(); }
  /// The types and sizes that it has code for, where there is no choice; a call need not give them.
  virtual Bindings implied_bindings() const { return {}; }
  /// Those of a call's bindings that its code is made for. Calls that give the same ones share a specialisation.
  /// `device` is null only where text is compiled for a named target.
  virtual Bindings fixed_bindings(Bindings call, const Options& options, const Device* device) const;
  virtual Specialisation specialise(const Bindings& fixed, const Device& device, const Options& options) const = 0;
  /// Whether `with_placements` can make code for views and for scalars on the device.
  virtual bool takes_placements() const { return false; }
  virtual std::shared_ptr<const Definition> with_placements(const Placements& /*placements*/) const { return {}; }
  /// Null unless it can be differentiated.
  virtual std::shared_ptr<const Definition> vjp() const { return {}; }
  /// The default of a scalar input that depends on dynamic sizes, if it can be worked out.
  virtual std::optional<std::uint64_t> default_for(const Bindings& /*call*/, std::size_t /*input*/) const { return {}; }

 private:
  Declaration declaration_;
};

Program make_program(std::vector<std::shared_ptr<const Definition>> kernels);

}  // namespace lanecast::detail
