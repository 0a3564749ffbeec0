// Runs independent pieces of work on several threads.
#pragma once

#include <atomic>
#include <cstddef>
#include <exception>
#include <functional>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

namespace jw {

struct Workers {
  int count = 1;
  // Called now and then on the calling thread; it throws to stop the work, as on Ctrl-C.
  std::function<void()> poll = [] {};

  // Calls work(i) for each i below `pieces`, in no fixed order. The first exception is passed on.
  void run(std::size_t pieces, const std::function<void(std::size_t)>& work) const {
    std::atomic<std::size_t> next = 0;
    std::exception_ptr failure;
    std::once_flag first_failure;
    const auto drain = [&](bool polls) {
      try {
        for (std::size_t piece; (piece = next++) < pieces;) {
          work(piece);
          if (polls) poll();
        }
      } catch (...) {
        next = pieces;
        std::call_once(first_failure, [&] { failure = std::current_exception(); });
      }
    };
    std::vector<std::thread> helpers;
    helpers.reserve(count);
    try {
      for (std::size_t i = 1; i < pieces && i < static_cast<std::size_t>(count); ++i)
        helpers.emplace_back(drain, false);
    } catch (const std::system_error&) {
      // The system has no more threads to give; those that we have do all the work.
    }
    drain(true);
    for (std::thread& helper : helpers) helper.join();
    if (failure) std::rethrow_exception(failure);
  }
};

}  // namespace jw
