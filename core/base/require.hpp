// Checks on what crosses into the core. After them, kernels index without looking.
#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>

namespace jw {

// Reaches Python as jointwise.InputError.
struct InputError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline void require(bool condition, const char* cause) {
  if (!condition) throw InputError(cause);
}

inline void require_index(std::ptrdiff_t index, std::size_t count, const char* kind) {
  if (index < 0 || static_cast<std::size_t>(index) >= count) {
    throw InputError(std::string(kind) + " index " + std::to_string(index) + " is out of range");
  }
}

template <class Container>
int count_of(const Container& items) noexcept {
  return static_cast<int>(items.size());
}

}  // namespace jw
