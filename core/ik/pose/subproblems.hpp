// The pieces of closed-form IK. Angles are kept as cosine and sine; a lane's `sign` picks one of two solutions.
#pragma once

#include "numerics/circle_roots.hpp"
#include "numerics/spatial.hpp"

namespace jw {

// Below this a circle's radius is taken to be zero, so that every angle is as good as any other.
inline constexpr double kNoRadius = 1e-7;

template <class T>
struct Angle {
  T cos, sin;
  JW_INLINE T radians() const { return angle_of(sin, cos); }
  JW_INLINE Angle operator-() const { return {cos, -sin}; }
  // Turns about z.
  JW_INLINE Vec3<T> operator*(const Vec3<T>& v) const { return {cos * v.x - sin * v.y, sin * v.x + cos * v.y, v.z}; }
  JW_INLINE Pose<T> operator*(const Pose<T>& X) const {
    return {{*this * X.R.x, *this * X.R.y, *this * X.R.z}, *this * X.p};
  }
};

// How near a chain of subproblems has come to having no solution, two that merge, or a whole circle of them.
template <class T>
struct Margins {
  T slack = T(kInfinity);   // Negative where there is no solution; the angles are then the nearest to one.
  T radius = T(kInfinity);  // The least of the circles.
};

// The direction of (x, y); angle 0 where it has none.
template <class T>
JW_INLINE Angle<T> direction_of(const T& x, const T& y, T* length = nullptr) noexcept {
  const T size = sqrt(x * x + y * y), scale = 1.0 / size;
  if (length) *length = size;
  const auto none = size < 1e-300;
  return {select(none, T(1.0), x * scale), select(none, T(0.0), y * scale)};
}

// Subproblem 1: the turn about z that brings `from` nearest `to`.
template <class T>
JW_INLINE Angle<T> turn_between(const Vec3<T>& from, const Vec3<T>& to, Margins<T>& margins) noexcept {
  T product;
  const Angle<T> angle = direction_of(from.x * to.x + from.y * to.y, from.x * to.y - from.y * to.x, &product);
  margins.radius = min(margins.radius, sqrt(product));
  const auto any_will_do = product < kNoRadius * kNoRadius;
  return {select(any_will_do, T(1.0), angle.cos), select(any_will_do, T(0.0), angle.sin)};
}

// The function constant + cos * cos(theta) + sin * sin(theta).
template <class T>
struct Wave {
  T constant, cos, sin;
  JW_INLINE T at(const Angle<T>& angle) const { return constant + cos * angle.cos + sin * angle.sin; }
};

// w . (v turned about z).
template <class T>
JW_INLINE Wave<T> wave_of(const Vec3<T>& w, const Vec3<T>& v) noexcept {
  return {w.z * v.z, w.x * v.x + w.y * v.y, w.y * v.x - w.x * v.y};
}

// Where a wave takes a value. Subproblems 2 and 3 come down to this.
template <class T>
JW_INLINE Angle<T> crossing(const Wave<T>& wave, const T& value, const T& sign, Margins<T>& margins) noexcept {
  T amplitude;
  const Angle<T> crest = direction_of(wave.cos, wave.sin, &amplitude);
  const T height = value - wave.constant, slack = amplitude - abs(height);
  margins.slack = min(margins.slack, slack), margins.radius = min(margins.radius, amplitude);
  // The root of a slack of mere rounding would part two equal solutions by 1e-8.
  const T across = select(slack > 1e-14 * amplitude, sqrt(slack * (amplitude + abs(height))), T(0.0));
  const Angle<T> offset = direction_of(height, across * sign);
  const auto any_will_do = amplitude < kNoRadius * kNoRadius * 100;
  return {select(any_will_do, T(1.0), crest.cos * offset.cos - crest.sin * offset.sin),
          select(any_will_do, T(0.0), crest.sin * offset.cos + crest.cos * offset.sin)};
}

}  // namespace jw
