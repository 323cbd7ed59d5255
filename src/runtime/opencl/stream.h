#pragma once

#include <deque>
#include <string>
#include <string_view>

#include "runtime/opencl/api.h"

namespace lanecast::runtime::opencl {

/// An in-order command queue, whose marks are events.
class ClStream final : public Stream {
 public:
  explicit ClStream(Owned<cl_command_queue> queue) : queue_(std::move(queue)) {}
  ~ClStream() override;
  ClStream(const ClStream&) = delete;
  ClStream& operator=(const ClStream&) = delete;

  /// For a command that is about to be queued.
  cl_command_queue for_command() {
    ends_in_event_ = false;
    return queue_.get();
  }

  void copy(const Region& from, const Region& to, std::int64_t row_bytes, std::int64_t rows) override;
  void submit() override;
  Mark mark() override;
  bool has_passed(Mark mark) override;
  void wait_for(Mark mark) override;
  void finish();

  /// After such a failure nobody knows which commands ran, whatever later calls answer.
  void check_queue(cl_int status, std::string_view function);

 private:
  void add_event(cl_int status, const cl_event& event, std::string_view function);
  void forget_up_to(Mark mark);

  Owned<cl_command_queue> queue_;
  std::string failure_;
  Mark passed_ = 0;
  std::deque<Owned<cl_event>> events_;  ///< Of the marks after that one.
  bool ends_in_event_ = false;
};

}  // namespace lanecast::runtime::opencl
