// Workspaces that a thread keeps from call to call.
#pragma once

#include <memory>

#if defined(__MINGW32__)
#include <cxxabi.h>
#endif

namespace jw {

// This thread's one T.
template <class T>
T& of_this_thread() {
#if defined(__MINGW32__)  // It frees a thread's own variables before it runs their destructors.
  thread_local T* own = nullptr;
  if (!own) abi::__cxa_thread_atexit([](void* old) { delete static_cast<T*>(old); }, own = new T(), nullptr);
  return *own;
#else
  thread_local T own;
  return own;
#endif
}

// For work that passes a checkpoint. A signal handler that calls the core gets another.
template <class T>
class Lease {
 public:
  Lease() : own_(spare() ? std::move(spare()) : std::make_unique<T>()) {}
  ~Lease() { spare() = std::move(own_); }
  T* operator->() const noexcept { return own_.get(); }

 private:
  static std::unique_ptr<T>& spare() { return of_this_thread<std::unique_ptr<T>>(); }

  std::unique_ptr<T> own_;
};

}  // namespace jw
