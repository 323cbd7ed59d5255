#pragma once

// Matching a caller's arguments and options to a kernel's parameters.

#include <span>
#include <string>
#include <vector>

#include "driver/calls/definition.h"

namespace lanecast::detail {

/// "a, b, c", or "none".
std::string list_names(std::span<const std::string> names);

KernelInfo describe_kernel(const Declaration& kernel, KernelInfo::Origin origin);

/// The place of a size in `kernel.sizes`. Throws an `ErrorKind::Usage` that lists them.
int find_size(const Declaration& kernel, const std::string& name);

inline bool is_given(Arguments inputs, std::size_t input) {
  return input < inputs.size() && !std::holds_alternative<std::monostate>(inputs[input].value);
}

/// The type and shape of a tensor or host array, or null.
const HostArray* layout_of(const Argument& argument);

/// Binds what the options and the arguments give. Every type variable must get bound, but sizes need not.
Bindings bind_arguments(const Definition& definition, const Options& options, Arguments inputs);

/// Throws unless every size is bound.
CallShapes shapes_of(const Declaration& kernel, const Bindings& bindings);

/// The values of `signature.sizes`. Throws if the sizes break a requirement, or are not those that it was made for.
std::vector<std::int64_t> dynamic_sizes(const Declaration& kernel, const Bindings& bindings,
                                        const Signature& signature);

/// A number, or a tensor of rank 0, as a value of `type`.
std::uint64_t scalar_bits(const Argument& argument, const std::string& name, ScalarType type);

}  // namespace lanecast::detail
