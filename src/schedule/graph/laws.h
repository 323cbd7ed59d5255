#pragma once

// Laws that take a late value, such as a row's maximum or mean, out of a sum. The sum is then made about a pivot that
// its own part of the row gives, and carries that pivot in its state. So the row is walked once.

#include <optional>

#include "schedule/graph/factors.h"

namespace lanecast::schedule {

using TermTest = std::function<bool(Term)>;

struct Addend {
  Term value = nullptr;
  bool is_negated = false;
  std::vector<Factor> scale = {};  ///< Each `is_scale`.
};

/// A formula that adds late values to the one part that varies along the row.
struct Shifted {
  Addend varying;
  std::vector<Addend> shifts;
};

/// Null unless `term` is such a formula. A late value never varies.
std::optional<Shifted> as_shifted(Term term, const TermTest& varies, const TermTest& is_late);

/// The addend is `scale` × `core`, which holds its sign, where `mask` holds, and elsewhere -inf.
struct Logit {
  Term core = nullptr;
  Term mask = nullptr;
  std::vector<Factor> scale = {};  ///< In one order, so that equal scales compare equal.
  Term bare = nullptr;             ///< `core` as it stands in the addend, without the sign.
  Term unmasked = nullptr;         ///< The addend's value without its mask.

  /// What `unmasked` is, to the bit, where `core` is `pivot`.
  Term at(Terms& terms, Term pivot) const;
};

Logit as_logit(Terms& terms, const Addend& addend);

/// exp(logit - shift) = 2^(rate × (core - pivot)) × exp(logit at the pivot - shift), for the most of `core` as pivot.
struct Exponential {
  Shifted argument;
  Logit logit;
  Term rate = nullptr;
  Term term = nullptr;

  /// The second factor, which no longer varies.
  Term at(Terms& terms, Term pivot) const;
};

std::optional<Exponential> as_exponential(Terms& terms, Term term, const TermTest& varies, const TermTest& is_late);

}  // namespace lanecast::schedule
