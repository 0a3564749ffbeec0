// Lets Ctrl-C stop a long loop.
#pragma once

#include <atomic>
#include <chrono>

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

}  // namespace jw
