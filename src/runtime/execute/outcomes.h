#pragma once

// Which buffers hold the results of a failed call.
//
// A kernel that meets a fault sets a word and goes on, and later calls may already have read its output. So every
// buffer carries the outcome of the call that wrote it, and a call inherits the outcomes of its inputs. A read then
// fails for just those buffers that depend on the fault, whichever thread made the calls or waited first.
//
// A buffer that the call only updated holds more than its results, so it gives the error once and is then good again.

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "lanecast/error.h"
#include "runtime/backend.h"
#include "support/code.h"

namespace lanecast::runtime {

struct Failure {
  Error error;
  bool reported = false;
};

struct Outcome {
  bool pending = true;
  std::shared_ptr<Failure> failure = {};

  /// While it is pending: the call's fault word and whose messages it indexes, and the outcomes of its inputs.
  std::optional<int> fault_word = {};
  std::shared_ptr<const Executable> executable = {};
  std::vector<std::shared_ptr<Outcome>> causes = {};
  /// It updates a buffer from results whose failure was reported before it began, so it must be reported again.
  bool spoils_more = false;
};

/// The outcomes that a buffer's contents depend on. Either may be null.
struct Provenance {
  std::shared_ptr<Outcome> written;  ///< Of the last call that wrote all of it.
  std::shared_ptr<Outcome> updated;  ///< Of those that have changed it since.

  /// Adds those that have failed, or yet may.
  void add_doubts_to(std::vector<std::shared_ptr<Outcome>>& causes) const;
  /// Once they are settled.
  void throw_if_failed() const;
};

/// The outcomes of a device's calls since it last finished.
class Outcomes {
 public:
  int fault_words_in_use() const { return fault_words_; }
  std::size_t pending() const { return pending_.size(); }

  /// For a call that takes the next fault word if `faulting` is given. Null if the call cannot fail.
  std::shared_ptr<Outcome> add(std::vector<std::shared_ptr<Outcome>> causes,
                               const std::shared_ptr<const Executable>& faulting);
  /// For a call that has just thrown `error`.
  static std::shared_ptr<Outcome> failed(const Error& error);

  /// Notes that a call or a copy with this outcome, which may be null, has changed a buffer but not replaced it.
  void update(Provenance& buffer, std::shared_ptr<Outcome> outcome);

  /// Settles the first `count`, whose faults the queue has fetched.
  void settle(std::size_t count, const Queue& queue);
  /// Once all are settled.
  void start_afresh();

  /// Throws the first fault that has not been thrown yet, and forgets the rest.
  void report();

 private:
  std::shared_ptr<Failure> new_failure(const Error& error);

  std::vector<std::shared_ptr<Outcome>> pending_;
  std::vector<std::shared_ptr<Failure>> unreported_;
  std::size_t settled_ = 0;
  int fault_words_ = 0;
};

}  // namespace lanecast::runtime
