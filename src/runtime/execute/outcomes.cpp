#include "runtime/execute/outcomes.h"

#include <algorithm>
#include <utility>

namespace lanecast::runtime {
namespace {

/// Only the first is ever thrown by a wait; the others stand by in case a read reports that one.
constexpr std::size_t kMaxUnreported = 256;

bool has_news(const std::shared_ptr<Outcome>& outcome) {
  return outcome && (outcome->pending || (outcome->failure && !outcome->failure->reported));
}

[[noreturn]] void report_failure(Failure& failure) {
  failure.reported = true;
  throw Error(failure.error);
}

}  // namespace

void Provenance::add_doubts_to(std::vector<std::shared_ptr<Outcome>>& causes) const {
  if (written && (written->pending || written->failure)) causes.push_back(written);
  if (has_news(updated)) causes.push_back(updated);
}

void Provenance::throw_if_failed() const {
  if (written && written->failure) report_failure(*written->failure);
  if (has_news(updated)) report_failure(*updated->failure);
}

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

void Outcomes::update(Provenance& buffer, std::shared_ptr<Outcome> outcome) {
  if (!outcome) return;
  if (outcome->failure && outcome->failure->reported) {
    // The update has taken in the results of a call that failed earlier, which is news.
    outcome = std::make_shared<Outcome>(Outcome{.pending = false, .failure = new_failure(outcome->failure->error)});
  }
  const auto& causes = outcome->causes;
  outcome->spoils_more |= std::any_of(causes.begin(), causes.end(),
                                      [](const auto& cause) { return cause->failure && cause->failure->reported; });
  const bool covers_earlier = !has_news(buffer.updated) || buffer.updated == outcome ||
                              std::find(causes.begin(), causes.end(), buffer.updated) != causes.end();
  buffer.updated = covers_earlier ? outcome : add({buffer.updated, outcome}, nullptr);
}

void Outcomes::settle(std::size_t count, const Queue& queue) {
  std::erase_if(unreported_, [](const auto& failure) { return failure->reported; });
  for (; settled_ < count; ++settled_) {
    Outcome& outcome = *pending_[settled_];
    std::shared_ptr<Failure> failure;
    for (const std::shared_ptr<Outcome>& cause : outcome.causes) {
      if (cause->failure && (!failure || failure->reported)) failure = cause->failure;
    }
    const FaultRecord record = outcome.fault_word ? queue.fault(*outcome.fault_word) : FaultRecord();
    if (failure && failure->reported && outcome.spoils_more) {
      failure = new_failure(failure->error);
    } else if (!failure && record.greatest != 0) {
      failure = new_failure({ErrorKind::Data, describe_fault(record, outcome.executable->plan.faults)});
    }
    outcome = {.pending = false, .failure = std::move(failure)};
  }
}

void Outcomes::start_afresh() {
  pending_.clear();
  settled_ = 0;
  fault_words_ = 0;
}

void Outcomes::report() {
  for (const std::shared_ptr<Failure>& failure : std::exchange(unreported_, {})) {
    if (!failure->reported) report_failure(*failure);
  }
}

std::shared_ptr<Failure> Outcomes::new_failure(const Error& error) {
  auto failure = std::make_shared<Failure>(Failure{error});
  if (unreported_.size() < kMaxUnreported) unreported_.push_back(failure);
  return failure;
}

}  // namespace lanecast::runtime
