#pragma once

// The `.lcir` text form, which docs/kernel-ir.md describes. Printing what was parsed from printed text gives that text.

#include <string>

#include "ir/module.h"

namespace lanecast::ir {

constexpr int kTextVersion = 2;

/// Builds exactly what is written: it neither folds nor verifies. Throws a located `ErrorKind::Program`.
Module parse(Source source);

std::string print(const Module& module);
/// For messages and tests: variables and buffers go by their own names.
std::string print(Expr expr);

}  // namespace lanecast::ir
