// Helper threads are kept between calls: to wake one takes a third of the time to start one, and its workspaces stay.
#include "base/parallel.hpp"

#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#if !defined(_WIN32)
#include <pthread.h>
#endif

namespace jw {
namespace {

// Never destroyed, since its thread waits until the process ends.
class Helper {
 public:
  Helper() { std::thread(&Helper::serve, this).detach(); }

  void start(const std::function<void()>& job) {
    std::unique_lock lock(mutex_);
    job_ = &job;
    lock.unlock(), changed_.notify_all();
  }
  // Takes the job back if it was not begun. Returns false if it is still running after a while.
  bool finish() {
    std::unique_lock lock(mutex_);
    job_ = nullptr;
    return changed_.wait_for(lock, std::chrono::milliseconds(50), [&] { return !is_busy_; });
  }

 private:
  void serve() {
    for (std::unique_lock lock(mutex_);;) {
      changed_.wait(lock, [&] { return job_ != nullptr; });
      const auto& job = *std::exchange(job_, nullptr);
      is_busy_ = true;
      lock.unlock(), job(), lock.lock();
      is_busy_ = false;
      changed_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  const std::function<void()>* job_ = nullptr;
  bool is_busy_ = false;
};

// The idle helpers. Each call borrows its own, so calls from several threads do not wait for one another.
class Pool {
 public:
  static Pool*& current() {
    static Pool* pool = [] {
#if !defined(_WIN32)
      pthread_atfork(nullptr, nullptr, [] { current() = new Pool; });  // A forked process has none of the threads.
#endif
      return new Pool;
    }();
    return pool;
  }

  // Null if the system has no more threads to give.
  Helper* borrow() {
    const std::scoped_lock lock(mutex_);
    if (!idle_.empty()) {
      Helper* const helper = idle_.back();
      return idle_.pop_back(), helper;
    }
    try {
      idle_.reserve(++made_);
      return new Helper;
    } catch (const std::exception&) {
      return nullptr;
    }
  }
  void give_back(Helper* helper) {
    const std::scoped_lock lock(mutex_);
    idle_.push_back(helper);
  }

 private:
  std::mutex mutex_;
  std::vector<Helper*> idle_;
  std::size_t made_ = 0;
};

}  // namespace

void Workers::run(std::size_t pieces, const std::function<void(std::size_t)>& work) const {
  std::atomic<std::size_t> next = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
  const auto guarded = [&](auto&& action) {
    try {
      action();
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  };
  const auto drain = [&] {
    for (std::size_t piece; !failed && (piece = next++) < pieces;) work(piece), checkpoint();
  };
  const std::function<void()> help = [&] {
    job_is_abandoned = &failed;
    guarded(drain);
    job_is_abandoned = nullptr;
  };
  Pool& pool = *Pool::current();
  std::vector<Helper*> helpers;
  helpers.reserve(count - 1);
  for (std::size_t i = 1; i < pieces && i < static_cast<std::size_t>(count); ++i) {
    if (Helper* const helper = pool.borrow()) helpers.push_back(helper), helper->start(help);
  }
  guarded(drain);
  for (Helper* const helper : helpers) {
    while (!helper->finish()) guarded(checkpoint);
    pool.give_back(helper);
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace jw
