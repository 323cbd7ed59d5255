#pragma once

// A kernel laid out for the interpreter: every value has a register, and every statement knows what to work out first.

#include <cstddef>
#include <vector>

#include "ir/module.h"

namespace lanecast::ir::interpreter {

/// Where a value's first lane lies among a thread's words.
using Register = std::size_t;

struct Evaluation {
  Expr node;
  Register result = 0;
  std::vector<Register> operands = {};
};

struct Step {
  const Stmt* stmt = nullptr;
  std::vector<Evaluation> evaluations = {};
  std::vector<Register> operands = {};  ///< As `expressions_of` lists them.
  std::vector<Register> results = {};   ///< As `variables_of` lists them, or the variable that is assigned.
  std::vector<std::vector<Step>> blocks = {};
};

struct Steps {
  std::vector<Register> constants;
  std::vector<Step> body;
  std::size_t words = 0;  ///< For each thread.
};

Steps lay_out_steps(const Kernel& kernel);

}  // namespace lanecast::ir::interpreter
