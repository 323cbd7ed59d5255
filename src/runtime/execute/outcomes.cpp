#include "runtime/execute/outcomes.h"

#include <utility>

namespace lanecast::runtime {
namespace {

/// Only the first is ever thrown by a wait; the others stand by in case a read reports that one.
constexpr std::size_t kMaxUnreported = 256;

}  // namespace

std::shared_ptr<Outcome> Outcomes::add(std::vector<std::shared_ptr<Outcome>> causes,
                                       const std::shared_ptr<const Executable>& faulting) {
  if (!faulting && causes.size() <= 1) return causes.empty() ? nullptr : causes[0];
  auto outcome = std::make_shared<Outcome>();
  outcome->causes = std::move(causes);
  outcome->executable = faulting;
  if (faulting) outcome->fault_word = fault_words_++;
  pending_.push_back(outcome);
  return outcome;
}

std::shared_ptr<Outcome> Outcomes::failed(const Error& error) {
  return std::make_shared<Outcome>(
      Outcome{.pending = false, .failure = std::make_shared<Failure>(Failure{error, true})});
}

void Outcomes::settle(std::span<const FaultRecord> fault_words) {
  std::erase_if(unreported_, [](const auto& failure) { return failure->reported; });
  for (const std::shared_ptr<Outcome>& outcome : pending_) {
    std::shared_ptr<Failure> failure;
    for (const std::shared_ptr<Outcome>& cause : outcome->causes) {
      if (!failure) failure = cause->failure;
    }
    const FaultRecord record = outcome->fault_word ? fault_words[*outcome->fault_word] : FaultRecord();
    if (!failure && record.greatest != 0) {
      failure = std::make_shared<Failure>(
          Failure{{ErrorKind::Data, describe_fault(record, outcome->executable->plan.faults)}});
      if (unreported_.size() < kMaxUnreported) unreported_.push_back(failure);
    }
    *outcome = {.pending = false, .failure = std::move(failure)};
  }
  pending_.clear();
  fault_words_ = 0;
}

void Outcomes::report() {
  for (const std::shared_ptr<Failure>& failure : std::exchange(unreported_, {})) {
    if (!std::exchange(failure->reported, true)) throw Error(failure->error);
  }
}

}  // namespace lanecast::runtime
