// The scalar types of the kernels: `double` for one sample, `Pack` for one sample a lane.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#if defined(_MSC_VER)
#define JW_INLINE __forceinline
#else
#define JW_INLINE inline __attribute__((always_inline))
#endif

namespace jw {
// The same on every instruction set, so that work is cut up the same way everywhere.
inline constexpr int kLanes = 4;
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
}  // namespace jw

#if defined(__AVX2__)
#include "numerics/pack_avx2.hpp"
#elif defined(__aarch64__) || defined(_M_ARM64)
#include "numerics/pack_neon.hpp"
#else
#include "numerics/pack_portable.hpp"
#endif

namespace jw {

JW_INLINE Pack& operator+=(Pack& a, const Pack& b) { return a = a + b; }
JW_INLINE Pack& operator-=(Pack& a, const Pack& b) { return a = a - b; }
JW_INLINE Pack& operator*=(Pack& a, const Pack& b) { return a = a * b; }
JW_INLINE Mask operator>(const Pack& a, const Pack& b) { return b < a; }
JW_INLINE Mask operator>=(const Pack& a, const Pack& b) { return b <= a; }
JW_INLINE bool any(const Mask& mask) { return bits(mask) != 0; }
JW_INLINE bool lane(const Mask& mask, int i) { return (bits(mask) >> i) & 1; }

// The same vocabulary for one sample.
using std::abs, std::sqrt;
JW_INLINE double select(bool mask, double a, double b) { return mask ? a : b; }
JW_INLINE double min(double a, double b) { return a < b ? a : b; }
JW_INLINE double max(double a, double b) { return a > b ? a : b; }
JW_INLINE bool any(bool mask) { return mask; }
JW_INLINE bool lane(bool mask, int) { return mask; }
JW_INLINE double lane(double x, int) { return x; }

template <class T>
inline constexpr int kWidth = std::is_same_v<T, Pack> ? kLanes : 1;
template <class T>
using MaskOf = std::conditional_t<std::is_same_v<T, Pack>, Mask, bool>;

// Builds a T whose lane i is value(i).
template <class T, class F>
JW_INLINE T gather(F&& value) {
  if constexpr (std::is_same_v<T, Pack>) {
    return Pack(value(0), value(1), value(2), value(3));
  } else {
    return value(0);
  }
}

JW_INLINE Pack lane_numbers() { return {0.0, 1.0, 2.0, 3.0}; }

// The value without any derivative that it carries; see dual.hpp.
JW_INLINE double primal(double x) { return x; }
JW_INLINE Pack primal(const Pack& x) { return x; }

}  // namespace jw
