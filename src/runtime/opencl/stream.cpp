#include "runtime/opencl/stream.h"

#include <array>

#include "runtime/opencl/memory.h"

namespace lanecast::runtime::opencl {
namespace {

using Triple = std::array<std::size_t, 3>;

Triple origin_of(const Region& region) {
  return {static_cast<std::size_t>(region.offset % region.pitch),
          static_cast<std::size_t>(region.offset / region.pitch), 0};
}

}  // namespace

ClStream::~ClStream() { cl().clFinish(queue_.get()); }

void ClStream::copy(const Region& from, const Region& to, std::int64_t row_bytes, std::int64_t rows) {
  const ClMemory& source = ClMemory::of(from.memory);
  const ClMemory& target = ClMemory::of(to.memory);
  cl_event event = nullptr;
  if (source.is_pinned()) {
    add_event(cl().clEnqueueWriteBuffer(for_command(), target.buffer.get(), CL_FALSE, to.offset, row_bytes,
                                        source.host + from.offset, 0, nullptr, &event),
              event, "clEnqueueWriteBuffer");
  } else if (target.is_pinned()) {
    add_event(cl().clEnqueueReadBuffer(for_command(), source.buffer.get(), CL_FALSE, from.offset, row_bytes,
                                       target.host + to.offset, 0, nullptr, &event),
              event, "clEnqueueReadBuffer");
  } else if (rows == 1) {
    check(cl().clEnqueueCopyBuffer(for_command(), source.buffer.get(), target.buffer.get(), from.offset, to.offset,
                                   row_bytes, 0, nullptr, nullptr),
          "clEnqueueCopyBuffer");
  } else {
    const Triple size = {static_cast<std::size_t>(row_bytes), static_cast<std::size_t>(rows), 1};
    check(cl().clEnqueueCopyBufferRect(for_command(), source.buffer.get(), target.buffer.get(), origin_of(from).data(),
                                       origin_of(to).data(), size.data(), from.pitch, 0, to.pitch, 0, 0, nullptr,
                                       nullptr),
          "clEnqueueCopyBufferRect");
  }
}

void ClStream::submit() { check_queue(cl().clFlush(queue_.get()), "clFlush"); }

Mark ClStream::mark() {
  if (!ends_in_event_) {
    cl_event event = nullptr;
    add_event(cl().clEnqueueMarkerWithWaitList(queue_.get(), 0, nullptr, &event), event, "clEnqueueMarkerWithWaitList");
  }
  return passed_ + std::ssize(events_);
}

bool ClStream::has_passed(Mark mark) {
  if (mark <= passed_) return true;
  const auto status = query<cl_int>("clGetEventInfo", cl().clGetEventInfo, events_[mark - passed_ - 1].get(),
                                    CL_EVENT_COMMAND_EXECUTION_STATUS);
  if (status > CL_COMPLETE) return false;
  check_queue(status, "a command");
  forget_up_to(mark);
  return true;
}

void ClStream::wait_for(Mark mark) {
  if (mark <= passed_) return;
  cl_event event = events_[mark - passed_ - 1].get();
  check(cl().clWaitForEvents(1, &event), "clWaitForEvents");
  forget_up_to(mark);
}

void ClStream::finish() {
  if (!failure_.empty()) throw DriverError(failure_);
  check_queue(cl().clFinish(queue_.get()), "clFinish");
  forget_up_to(passed_ + std::ssize(events_));
}

void ClStream::check_queue(cl_int status, std::string_view function) try {
  check(status, function);
} catch (const DriverError& error) {
  failure_ = error.what();
  throw;
}

void ClStream::add_event(cl_int status, const cl_event& event, std::string_view function) {
  check(status, function);
  events_.emplace_back(event);
  ends_in_event_ = true;
}

void ClStream::forget_up_to(Mark mark) {
  for (; passed_ < mark; ++passed_) events_.pop_front();
}

}  // namespace lanecast::runtime::opencl
