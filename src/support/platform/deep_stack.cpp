#include "support/platform/deep_stack.h"

#include <pthread.h>
#include <sys/mman.h>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <exception>
#include <future>
#include <new>
#include <utility>

namespace lanecast {
namespace {

constexpr std::size_t kLargestStack = std::size_t{4} << 30;
constexpr std::size_t kSmallestStack = std::size_t{64} << 20;
constexpr std::size_t kGuardBytes = std::size_t{64} << 10;
constexpr std::chrono::milliseconds kTimeBetweenChecks(20);

/// Address space only: pages arrive as they are touched.
class Stack {
 public:
  Stack() {
    // A process with a limit on its address space gets what there is room for.
    for (; bytes_ >= kSmallestStack; bytes_ /= 4) {
      base_ =
          mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
      if (base_ == MAP_FAILED) continue;
      mprotect(base_, kGuardBytes, PROT_NONE);
      return;
    }
    throw std::bad_alloc();
  }
  Stack(const Stack&) = delete;
  Stack& operator=(const Stack&) = delete;
  ~Stack() { munmap(base_, bytes_); }

  void give_to(pthread_attr_t& attributes) const {
    pthread_attr_setstack(&attributes, static_cast<char*>(base_) + kGuardBytes, bytes_ - kGuardBytes);
  }

 private:
  void* base_ = nullptr;
  std::size_t bytes_ = kLargestStack;
};

struct Job {
  std::packaged_task<void()> work;
  std::atomic<bool> interrupted = false;
};

/// Unwinds an interrupted job. It is no `Error`, so nothing on the way takes it for a fault.
struct Interrupted : std::exception {};

thread_local const Job* present_job = nullptr;
thread_local const std::function<void()>* present_check = nullptr;

void* run_job(void* argument) {
  auto& job = *static_cast<Job*>(argument);
  present_job = &job;
  job.work();
  return nullptr;
}

void run_and_check(const std::function<void()>& work, const std::function<void()>* check) {
  if (present_job != nullptr) return work();
  const Stack stack;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  stack.give_to(attributes);
  Job job{std::packaged_task<void()>(std::cref(work))};
  std::future<void> result = job.work.get_future();
  pthread_t thread;
  const int status = pthread_create(&thread, &attributes, run_job, &job);
  pthread_attr_destroy(&attributes);
  if (status != 0) throw std::bad_alloc();
  try {
    while (check != nullptr && result.wait_for(kTimeBetweenChecks) == std::future_status::timeout) (*check)();
  } catch (...) {
    job.interrupted = true;
    pthread_join(thread, nullptr);
    throw;
  }
  pthread_join(thread, nullptr);
  result.get();
}

}  // namespace

const std::function<void()>* exchange_interrupt_check(const std::function<void()>* check) {
  return std::exchange(present_check, check);
}

void run_on_deep_stack(const std::function<void()>& work) { run_and_check(work, nullptr); }

void run_interruptibly(const std::function<void()>& work) { run_and_check(work, present_check); }

void throw_if_interrupted() {
  if (present_job != nullptr && present_job->interrupted.load(std::memory_order_relaxed)) throw Interrupted();
}

}  // namespace lanecast
