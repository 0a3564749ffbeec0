// Runs independent pieces of work on several threads.
#pragma once

#include <atomic>
#include <cstddef>
#include <exception>
#include <functional>
#include <future>
#include <system_error>
#include <vector>

#include "base/interrupt.hpp"

namespace jw {

struct Workers {
  int count = 1;

  // Calls work(i) for each i below `pieces`, in no fixed order. The first exception is passed on, and stops the other
  // threads at their next checkpoint.
  void run(std::size_t pieces, const std::function<void(std::size_t)>& work) const {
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
    std::vector<std::future<void>> helpers;
    helpers.reserve(count);
    try {
      for (std::size_t i = 1; i < pieces && i < static_cast<std::size_t>(count); ++i) {
        helpers.push_back(std::async(std::launch::async, [&] {
          job_is_abandoned = &failed;
          guarded(drain);
          job_is_abandoned = nullptr;  // Some systems use the thread again.
        }));
      }
    } catch (const std::system_error&) {
      // The system has no more threads to give; those that we have do all the work.
    }
    guarded(drain);
    for (const std::future<void>& helper : helpers) {
      while (helper.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) guarded(checkpoint);
    }
    if (failure) std::rethrow_exception(failure);
  }
};

}  // namespace jw
