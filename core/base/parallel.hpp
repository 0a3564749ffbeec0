// Runs independent pieces of work on several threads.
#pragma once

#include <cstddef>
#include <functional>

#include "base/interrupt.hpp"

namespace jw {

struct Workers {
  int count = 1;

  // Calls work(i) for each i below `pieces`, in no fixed order. The first exception is passed on, and stops the other
  // threads at their next checkpoint.
  void run(std::size_t pieces, const std::function<void(std::size_t)>& work) const;
};

}  // namespace jw
