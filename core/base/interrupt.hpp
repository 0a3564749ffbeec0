// Lets Ctrl-C stop a long loop.
#pragma once

#include <atomic>
#include <chrono>
#include <memory>

namespace jw {

// Runs the handlers of pending signals, and throws what they raise. The bindings define it.
void check_signals();

// On a helper thread: whether the job that it helps with has failed or was interrupted.
inline thread_local const std::atomic<bool>* job_is_abandoned = nullptr;
struct Abandoned {};

// Throws if the work is to stop. It reads the clock, so call it after some microseconds of work.
inline void checkpoint() {
  if (job_is_abandoned) {
    if (*job_is_abandoned) throw Abandoned();
    return;
  }
  using Clock = std::chrono::steady_clock;
  thread_local Clock::time_point due;
  if (Clock::now() < due) return;
  check_signals();
  due = Clock::now() + std::chrono::milliseconds(100);
}

// This thread's workspace, for work that passes a checkpoint. A signal handler that calls the core gets another.
template <class T>
class Lease {
 public:
  Lease() : own_(spare() ? std::move(spare()) : std::make_unique<T>()) {}
  ~Lease() { spare() = std::move(own_); }
  T* operator->() const noexcept { return own_.get(); }

 private:
  static std::unique_ptr<T>& spare() noexcept {
    thread_local std::unique_ptr<T> kept;
    return kept;
  }

  std::unique_ptr<T> own_;
};

}  // namespace jw
