#pragma once

// From a kernel's text to device code.

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "driver/calls/definition.h"
#include "ir/passes/passes.h"
#include "lanecast/lanecast.h"
#include "schedule/schedule.h"

namespace lanecast::driver {

/// A kernel with its types and static sizes fixed. Immutable, and shared between threads.
class Instance {
 public:
  virtual ~Instance() = default;

  /// A digest of what it computes, which comments and the other kernels of its file do not change.
  virtual std::string identity() const = 0;
  /// Call it on a deep stack.
  virtual schedule::Scheduled lower(const Target& target, const schedule::Options& options) const = 0;
  /// Likewise. `sizes` has the values of the dynamic ones, where they are known.
  virtual Explanation explain(const Target& target, const schedule::Options& options,
                              std::span<const std::optional<std::int64_t>> sizes) const = 0;

  /// For `interpret`, which may allow less overlap than a device.
  virtual Signature host_signature() const = 0;
  virtual void interpret(const detail::HostCall& call) const = 0;
  /// Compares `call.outputs` with the interpreter's, spending about `effort` operations where a sample will do.
  virtual std::vector<Comparison> compare(const detail::HostCall& call, std::int64_t effort) const = 0;
  /// Where that would be too much work: a kernel of the same inputs, whose outputs `compare` takes after its own.
  virtual std::shared_ptr<const Instance> stages(std::span<const std::int64_t> /*sizes*/,
                                                 std::int64_t /*effort*/) const {
    return {};
  }
};

/// A kernel of `.lc` or `.lcir` text.
class Compilable : public detail::Definition {
 public:
  Compilable(Declaration declaration, std::string source_digest)
      : Definition(std::move(declaration)), source_digest_(std::move(source_digest)) {}

  /// Throws an `ErrorKind::Usage` if the kernel has no text, saying that `purpose` needs it.
  static const Compilable& of(const Kernel& kernel, std::string_view purpose);

  virtual std::shared_ptr<const Instance> instantiate(const Bindings& fixed) const = 0;
  detail::Specialisation specialise(const Bindings& fixed, const Device& device, const Options& options) const final;
  const std::string& source_digest() const { return source_digest_; }

 private:
  std::string source_digest_;
};

/// The caller's own knobs or, without any, what tuning found best on `device`, which may be null.
schedule::Options schedule_options(const Instance& instance, const Options& options, const Device* device);

/// A schedule ignores what it does not offer. This says so of the first such knob, or is empty.
std::string find_ignored(const Knobs& asked, const std::vector<schedule::Knob>& offered);

schedule::Scheduled lower(const Instance& instance, const Target& target, const schedule::Options& options);

Executable build(const Instance& instance, const Target& target, const schedule::Options& options,
                 const ir::PassObserver& observer = {}, bool with_lines = false);

}  // namespace lanecast::driver
