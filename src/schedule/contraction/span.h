#pragma once

#include <vector>

#include "schedule/term.h"

namespace lanecast::schedule::contraction {

/// Axes numbered as one, the last fastest.
struct Span {
  std::vector<Term> axes = {};
  Term size = nullptr;
};

Span span_of(Terms& terms, std::vector<Term> axes);
/// Adds the value of each of the span's axes at `position` to `axes`.
void locate(Terms& terms, const Span& span, Term position, TermMap& axes);
std::vector<Term> joined(std::vector<Term> first, const std::vector<Term>& second);
/// Those of the span's axes that `term` follows.
std::vector<Term> followed_by(Term term, const Span& span);

}  // namespace lanecast::schedule::contraction
