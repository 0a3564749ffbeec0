// Exponential and logarithm on SO(3) and SE(3). They go through quaternions, which stay well conditioned from
// no rotation to half a turn.
#pragma once

#include "numerics/spatial.hpp"
#include "numerics/trigonometry.hpp"

namespace jw {

template <class T>
struct Quaternion {
  Vec3<T> v;
  T w;
  static JW_INLINE Quaternion load(const T* xyzw) { return {Vec3<T>::load(xyzw), xyzw[3]}; }
  JW_INLINE void store(T* xyzw) const { v.store(xyzw), xyzw[3] = w; }
  JW_INLINE T norm2() const { return dot(v, v) + w * w; }
  JW_INLINE Quaternion conjugate() const { return {-v, w}; }
  JW_INLINE Quaternion normalized() const {
    const T scale = 1.0 / sqrt(norm2());
    return {v * scale, w * scale};
  }
};

template <class T>
JW_INLINE Quaternion<T> operator*(const Quaternion<T>& a, const Quaternion<T>& b) {
  return {add_cross(b.v * a.w + a.v * b.w, a.v, b.v), a.w * b.w - dot(a.v, b.v)};
}

// Any length but zero will do.
template <class T>
Mat3<T> to_matrix(const Quaternion<T>& q) noexcept {
  const Vec3<T> s = q.v * (T(2.0) / q.norm2());
  const T one(1.0), xx = s.x * q.v.x, yy = s.y * q.v.y, zz = s.z * q.v.z;
  const T xy = s.x * q.v.y, xz = s.x * q.v.z, yz = s.y * q.v.z;
  const Vec3<T> w = s * q.w;
  return {
      {one - yy - zz, xy + w.z, xz - w.y}, {xy - w.z, one - xx - zz, yz + w.x}, {xz + w.y, yz - w.x, one - xx - yy}};
}

// Each row of the matrix 4 q q^T is a multiple of q; the one with the largest diagonal entry is the most
// exact.
template <class T>
JW_INLINE Quaternion<T> scaled_quaternion(const Mat3<T>& R) noexcept {
  const T trace = R.trace(), xy = R.x.y + R.y.x, xz = R.x.z + R.z.x, yz = R.y.z + R.z.y;
  const Vec3<T> skew{R.y.z - R.z.y, R.z.x - R.x.z, R.x.y - R.y.x};
  const Vec3<T> diagonal{1.0 + 2.0 * R.x.x - trace, 1.0 + 2.0 * R.y.y - trace, 1.0 + 2.0 * R.z.z - trace};
  const Vec3<T> rows[] = {{diagonal.x, xy, xz}, {xy, diagonal.y, yz}, {xz, yz, diagonal.z}};
  Quaternion<T> best{skew, 1.0 + trace};
  T largest = best.w;
  for (int i = 0; i < 3; ++i) {
    const auto better = diagonal[i] > largest;
    best = {select(better, rows[i], best.v), select(better, skew[i], best.w)};
    largest = select(better, diagonal[i], largest);
  }
  return best;
}

template <class T>
Quaternion<T> to_quaternion(const Mat3<T>& R) noexcept {
  return scaled_quaternion(R).normalized();
}

// Keeps ratios such as sin(x) / x defined at zero, where they then take their limit to the last bit.
inline constexpr double kTinyAngle = 1e-150;

template <class T>
Quaternion<T> exp_rotation(const Vec3<T>& rotation) noexcept {
  const T angle = sqrt(dot(rotation, rotation)) + kTinyAngle;
  const auto [sin, cos] = sincos(angle * 0.5);
  return {rotation * (sin / angle), cos};
}

// The rotation vector, at most pi long. q and -q give the same rotation.
template <class T>
JW_INLINE Vec3<T> log_rotation(const Quaternion<T>& q) noexcept {
  const T length = sqrt(dot(q.v, q.v)) + kTinyAngle * abs(q.w);
  const T half = angle_of(length, abs(q.w));
  return q.v * (select(q.w < 0.0, T(-2.0), T(2.0)) * half / length);
}

// Below this squared angle the closed forms that follow cancel, and their series are exact to rounding.
inline constexpr double kSeriesBelow = 1e-2;

// The translation of exp(twist): (I + (1 - cos t) / t^2 W + (t - sin t) / t^3 W^2) v.
template <class T>
Vec3<T> exp_translation(const Six<T>& twist) noexcept {
  const Vec3<T>& w = twist.angular;
  const T z = dot(w, w), angle = sqrt(z) + kTinyAngle;
  const auto [sin, cos] = sincos(angle * 0.5);
  const T ratio = sin / angle;
  const T series = 1. / 6 + z * (-1. / 120 + z * (1. / 5040 + z * (-1. / 362880 + z * (1. / 39916800))));
  const T second = select(z < kSeriesBelow, series, (1.0 - 2.0 * ratio * cos) / max(z, T(kSeriesBelow)));
  const Vec3<T> turned = cross(w, twist.linear);
  return twist.linear + turned * (2.0 * ratio * ratio) + cross(w, turned) * second;
}

// The twist whose exponential is (q, p); its linear part is (I - W / 2 + (1 - t/2 cot t/2) / t^2 W^2) p.
template <class T>
Six<T> log_motion(const Quaternion<T>& q, const Vec3<T>& p) noexcept {
  const Vec3<T> w = log_rotation(q);
  const T z = dot(w, w), safe = max(z, T(kSeriesBelow)), half = 0.5 * sqrt(safe);
  const auto [sin, cos] = sincos(half);
  const T series = 1. / 12 + z * (1. / 720 + z * (1. / 30240 + z * (1. / 1209600 + z * (1. / 47900160))));
  const T second = select(z < kSeriesBelow, series, (1.0 - half * cos / sin) / safe);
  const Vec3<T> turned = cross(w, p);
  return {p - turned * 0.5 + cross(w, turned) * second, w};
}

}  // namespace jw
