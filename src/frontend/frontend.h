#pragma once

// From `.lc` text to a `Program`. Each function switches to a deep stack where it needs one.

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "program/program.h"
#include "support/declaration.h"

namespace lanecast::frontend {

namespace syntax {
struct File;
}

/// Immutable, cheap to copy, and safe to share between threads.
struct ParsedFile {
  std::shared_ptr<const syntax::File> syntax;
  /// In the file's order. Never empty.
  std::shared_ptr<const std::vector<Declaration>> kernels;
};

/// `source.text` is the file's bytes as saved: UTF-8, or UTF-16 with a byte order mark.
ParsedFile parse(Source source);

/// One kernel with no name or body, from text such as "(x: f32[N]) -> (y: f32[N])".
ParsedFile parse_signature(Source source);

/// A list, with commas, of formulas of the kernel's sizes.
std::vector<SizeExpr> parse_size_formulas(const Declaration& kernel, Source source);

/// The file with one more kernel at its end. That takes the inputs of `kernel`, then a gradient `dy` for each float
/// output `y`, and gives a gradient `dx` for each float input `x`. A type variable counts as a float.
ParsedFile vjp(const ParsedFile& file, int kernel);

/// The place in `file.kernels` of the kernel of that name, or of the last one for an empty name.
/// Throws an `ErrorKind::Usage` that lists the kernels.
int find_kernel(const ParsedFile& file, std::string_view name);

/// Every type variable must be bound, or it throws an `ErrorKind::Usage`. Sizes left unbound are dynamic, and
/// become `Signature::sizes` in the declaration's order. Inputs and outputs keep their places. Static sizes that
/// break a `require` or an agreement of extents give an `ErrorKind::Data`.
Program elaborate(const ParsedFile& file, int kernel, const Bindings& bindings);

/// A scalar input's default, unless that depends on a size which is left unbound.
std::optional<std::uint64_t> scalar_default(const ParsedFile& file, int kernel, const Bindings& bindings,
                                            std::size_t input);

/// Throws a fault that no choice of sizes and types avoids, if any kernel has one.
void check(const ParsedFile& file);

}  // namespace lanecast::frontend
