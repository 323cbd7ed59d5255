#include "runtime/execute/timeline.h"

namespace lanecast::runtime {
namespace {

/// A GPU's estimates are up to a hundred times too high, and its marks cost some microseconds.
constexpr double kLongOnGpu = 20e-3;
constexpr double kLongOnCpu = 0.2e-3;

}  // namespace

Timeline::Timeline(Queue& queue, Outcomes& outcomes, DeviceType type)
    : queue_(queue), outcomes_(outcomes), long_seconds_(type == DeviceType::Cpu ? kLongOnCpu : kLongOnGpu) {}

Tick Timeline::advance(double seconds) {
  if (seconds > 0 && unmarked_seconds_ + seconds >= long_seconds_) {
    add_checkpoint();
    last_long_work_ = now_ + 1;
  }
  unmarked_seconds_ += seconds;
  return ++now_;
}

void Timeline::add_checkpoint() {
  if (now_ == (checkpoints_.empty() ? passed_ : checkpoints_.back().tick)) return;
  fetch_new_faults();
  const Mark mark = queue_.mark();
  queue_.submit();
  checkpoints_.push_back({now_, mark, outcomes_.pending()});
  unmarked_seconds_ = 0;
}

void Timeline::poll() {
  while (!checkpoints_.empty() && queue_.has_passed(checkpoints_.front().mark)) pass_first_checkpoint();
}

bool Timeline::reach(Tick tick) {
  if (has_passed(tick)) return true;
  if (checkpoints_.empty() || checkpoints_.back().tick < tick) return false;
  while (!has_passed(tick)) {
    queue_.wait_for(checkpoints_.front().mark);
    pass_first_checkpoint();
  }
  return true;
}

void Timeline::finish() {
  fetch_new_faults();
  queue_.finish();
  outcomes_.settle(outcomes_.pending(), queue_);
  for (int slot = 0; slot < fetched_faults_; ++slot) {
    if (queue_.fault(slot).greatest == 0) continue;
    queue_.clear_faults(fetched_faults_);
    break;
  }
  outcomes_.start_afresh();
  checkpoints_.clear();
  fetched_faults_ = 0;
  unmarked_seconds_ = 0;
  passed_ = now_;
}

void Timeline::fetch_new_faults() {
  if (fetched_faults_ == outcomes_.fault_words_in_use()) return;
  queue_.fetch_faults(fetched_faults_, outcomes_.fault_words_in_use());
  fetched_faults_ = outcomes_.fault_words_in_use();
}

void Timeline::pass_first_checkpoint() {
  outcomes_.settle(checkpoints_.front().outcomes, queue_);
  passed_ = checkpoints_.front().tick;
  checkpoints_.pop_front();
}

}  // namespace lanecast::runtime
