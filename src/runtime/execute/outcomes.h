#pragma once

// Which buffers hold the results of a failed call.
//
// A kernel that meets a fault sets a word and goes on, and later calls may already have read its output. So every
// buffer carries the outcome of the call that wrote it, and a call inherits the outcomes of its inputs. A read then
// fails for just those buffers that depend on the fault, whichever thread made the calls or waited first.

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "lanecast/error.h"
#include "support/code.h"
#include "support/fault_record.h"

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

  bool is_good() const { return !pending && !failure; }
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

  /// Settles every pending outcome, now that the device has finished.
  void settle(std::span<const FaultRecord> fault_words);

  /// Throws the first fault that has not been thrown yet, and forgets the rest.
  void report();

 private:
  std::vector<std::shared_ptr<Outcome>> pending_;
  std::vector<std::shared_ptr<Failure>> unreported_;
  int fault_words_ = 0;
};

}  // namespace lanecast::runtime
