#pragma once

// What a command line says about one kernel's inputs.

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "command/commands.h"
#include "command/random_fill.h"
#include "npy/npy.h"

namespace lanecast::command {

struct InputBinding {
  /// A scalar's value, or the type and shape of a file's tensor. Otherwise empty.
  Argument argument;
  std::shared_ptr<npy::Reader> file;  ///< Of a tensor. Only its header is read so far.
  bool random = false;
  std::optional<RandomRange> range;
};

struct KernelBindings {
  Options options;  ///< Without a device.
  std::vector<InputBinding> inputs;

  /// For calls that need no tensor's data.
  std::vector<Argument> arguments() const;
};

/// Throws an `ErrorKind::Usage` for a binding or a `--dynamic` whose name none of the kernels has.
void check_names(const Request& request, const std::vector<KernelInfo>& kernels);

/// Passes over the names that the kernel lacks.
KernelBindings read_bindings(const Request& request, const KernelInfo& kernel);

/// Reads the file's elements as `type`, with a note if that converts them.
void read_elements(npy::Reader& file, const std::string& input, ScalarType type, void* to);

/// The one that `-k` names, or the last.
KernelInfo chosen_kernel(const Request& request, const Program& program);

/// What `compile` and `explain` take. The arguments have no tensor's data.
struct BoundKernel {
  Kernel kernel;
  std::vector<Argument> arguments;
};

/// The chosen kernel, with the request's bindings and any device that it names.
BoundKernel bind_chosen_kernel(const Request& request, const Program& program);

}  // namespace lanecast::command
