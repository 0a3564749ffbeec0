// Sine, cosine and their inverse, without a branch on the quadrant, so that they run in lanes.
#pragma once

#include <numbers>

#include "numerics/lanes.hpp"

namespace jw {

inline constexpr double kPi = std::numbers::pi;

template <class T>
struct SinCos {
  T sin, cos;
};

// Adding 1.5 * 2^52 pushes the fraction out of the mantissa. Needs |x| < 2^51.
template <class T>
JW_INLINE T nearest_integer(const T& x) {
  return (x + 0x1.8p52) - 0x1.8p52;
}

template <class T>
JW_INLINE SinCos<T> sincos_moderate(const T& x) {
  // x = r + k pi/2. The first part of pi/2 has 33 bits, so its product with k < 2^20 is exact.
  const T k = nearest_integer(x * (2 / kPi));
  const T r = (x - k * 0x1.921fb544p0) - k * 0x1.0b4611a626331p-34;
  // Taylor series: for |r| <= pi/4 the first term left out is below 5e-17. Grouped for short dependency
  // chains.
  const T z = r * r, z2 = z * z, z4 = z2 * z2;
  const T odd = (-1. / 6 + z * (1. / 120)) + z2 * (-1. / 5040 + z * (1. / 362880)) +
                z4 * ((-1. / 39916800 + z * (1. / 6227020800)) + z2 * (-1. / 1307674368000));
  const T even = (-1. / 2 + z * (1. / 24)) + z2 * (-1. / 720 + z * (1. / 40320)) +
                 z4 * ((-1. / 3628800 + z * (1. / 479001600)) + z2 * (-1. / 87178291200 + z * (1. / 20922789888000)));
  const T sin_r = r + r * z * odd, cos_r = 1.0 + z * even;
  const T quadrant = k - 4.0 * nearest_integer(k * 0.25);  // -2 .. 2
  const T sin_k = quadrant * (2.0 - abs(quadrant)), cos_k = 1.0 - abs(quadrant);
  return {sin_r * cos_k + cos_r * sin_k, cos_r * cos_k - sin_r * sin_k};
}

template <class T>
  requires std::is_same_v<T, double> || std::is_same_v<T, Pack>
JW_INLINE SinCos<T> sincos(const T& x) {
  SinCos<T> result = sincos_moderate(x);
  if (const auto huge = abs(x) > 1e6; any(huge)) [[unlikely]] {
    result.sin = select(huge, gather<T>([&](int i) { return std::sin(lane(x, i)); }), result.sin);
    result.cos = select(huge, gather<T>([&](int i) { return std::cos(lane(x, i)); }), result.cos);
  }
  return result;
}

// atan2(y, x), for finite arguments. It is 0 at the origin.
template <class T>
JW_INLINE T angle_of(const T& y, const T& x) {
  const auto steep = abs(x) < abs(y);
  const T low = select(steep, abs(x), abs(y)), high = select(steep, abs(y), abs(x));
  // Turning back by pi/4 keeps |t| below tan(pi/8), where the first term left out is below 2e-17.
  const auto turned = low > high * (std::numbers::sqrt2 - 1);
  const T t = select(turned, low - high, low) / select(turned, low + high, high + 0x1p-1022);
  const T z = t * t, z2 = z * z, z4 = z2 * z2;
  T series(0.0);
  for (int n = 35; n > 0; n -= 8) {
    series = series * z4 + ((-1. / n + z * (1. / (n + 2))) + z2 * (-1. / (n + 4) + z * (1. / (n + 6))));
  }
  T angle = (t + t * z * series) + select(turned, T(kPi / 4), T(0.0));
  angle = select(steep, kPi / 2 - angle, angle);
  angle = select(x < 0.0, kPi - angle, angle);
  return select(y < 0.0, -angle, angle);
}

}  // namespace jw
