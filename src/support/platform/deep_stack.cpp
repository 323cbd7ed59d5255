#include "support/platform/deep_stack.h"

#include <pthread.h>
#include <sys/mman.h>

#include <cstddef>
#include <exception>
#include <new>

namespace lanecast {
namespace {

constexpr std::size_t kLargestStack = std::size_t{4} << 30;
constexpr std::size_t kSmallestStack = std::size_t{64} << 20;
constexpr std::size_t kGuardBytes = std::size_t{64} << 10;

thread_local bool on_deep_stack = false;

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
  const std::function<void()>& work;
  std::exception_ptr error;
};

void* run_job(void* argument) {
  auto& job = *static_cast<Job*>(argument);
  on_deep_stack = true;
  try {
    job.work();
  } catch (...) {
    job.error = std::current_exception();
  }
  return nullptr;
}

}  // namespace

void run_on_deep_stack(const std::function<void()>& work) {
  if (on_deep_stack) return work();
  const Stack stack;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  stack.give_to(attributes);
  Job job{work, nullptr};
  pthread_t thread;
  const int status = pthread_create(&thread, &attributes, run_job, &job);
  pthread_attr_destroy(&attributes);
  if (status != 0) throw std::bad_alloc();
  pthread_join(thread, nullptr);
  if (job.error) std::rethrow_exception(job.error);
}

}  // namespace lanecast
