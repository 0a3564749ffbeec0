// The scalar that carries a wrapped path's derivatives, and the functions that wrapping needs of it.
#pragma once

#include "numerics/dual.hpp"
#include "numerics/spatial.hpp"

namespace jw::wrapping {

using Slopes = Dual<double, Pack>;  // One sample, four directions.

// The square root of what is positive, and zero otherwise.
inline double root(double x) noexcept { return std::sqrt(max(x, 0.0)); }
inline Slopes root(const Slopes& x) noexcept {
  const double value = root(x.value);
  return {value, x.slope * (value > 0 ? 0.5 / value : 0.0)};
}

inline double angle_of(double x, double y) noexcept { return std::atan2(y, x); }
inline Slopes angle_of(const Slopes& x, const Slopes& y) noexcept {
  return {angle_of(x.value, y.value),
          (y.slope * x.value - x.slope * y.value) * (1 / (x.value * x.value + y.value * y.value))};
}

template <class T>
T magnitude(const T& x) noexcept {
  return primal(x) < 0 ? -x : x;
}
template <class T>
T clamped(const T& x, double lower, double upper) noexcept {
  return primal(x) < lower ? T(lower) : primal(x) > upper ? T(upper) : x;
}

template <class T>
T length_of(const Vec3<T>& v) noexcept {
  return root(dot(v, v));
}
template <class T>
Vec3<T> direction_of(const Vec3<T>& v) noexcept {
  const T length = length_of(v);
  return primal(length) > 0 ? v * (T(1.0) / length) : v;
}
template <class T>
Vec3<T> flat(const Vec3<T>& v) noexcept {
  return {v.x, v.y, T(0.0)};
}
template <class T>
Vec3<double> value_of(const Vec3<T>& v) noexcept {
  return {primal(v.x), primal(v.y), primal(v.z)};
}
template <class T>
Vec3<T> constant(const Vec3<double>& v) noexcept {
  return {T(v.x), T(v.y), T(v.z)};
}
template <class T>
T& part(Vec3<T>& v, int axis) noexcept {
  return axis == 0 ? v.x : axis == 1 ? v.y : v.z;
}

}  // namespace jw::wrapping
