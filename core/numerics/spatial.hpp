// Vectors, rotations, poses and six-vectors. Operands may mix a model's doubles with a sample's lanes.
//
// X_AB is the pose of B in A, so X_WB = X_WP * X_PB; W is the world. Six-vectors are linear first.
#pragma once

#include "numerics/lanes.hpp"

namespace jw {

template <class A, class B>
using Common = std::conditional_t<std::is_same_v<A, double>, B, A>;

template <class T>
struct Vec3 {
  T x, y, z;
  static JW_INLINE Vec3 zero() { return {T(0.0), T(0.0), T(0.0)}; }
  static JW_INLINE Vec3 load(const T* from) { return {from[0], from[1], from[2]}; }
  JW_INLINE void store(T* to, int stride = 1) const { to[0] = x, to[stride] = y, to[2 * stride] = z; }
  JW_INLINE const T& operator[](int i) const { return i == 0 ? x : i == 1 ? y : z; }
};

template <class A, class B>
JW_INLINE Vec3<Common<A, B>> operator+(const Vec3<A>& a, const Vec3<B>& b) {
  return {a.x + b.x, a.y + b.y, a.z + b.z};
}
template <class A, class B>
JW_INLINE Vec3<Common<A, B>> operator-(const Vec3<A>& a, const Vec3<B>& b) {
  return {a.x - b.x, a.y - b.y, a.z - b.z};
}
template <class T>
JW_INLINE Vec3<T> operator-(const Vec3<T>& a) {
  return {-a.x, -a.y, -a.z};
}
template <class A, class B>
JW_INLINE Vec3<Common<A, B>> operator*(const Vec3<A>& a, const B& factor) {
  return {a.x * factor, a.y * factor, a.z * factor};
}
template <class A, class B>
JW_INLINE Common<A, B> dot(const Vec3<A>& a, const Vec3<B>& b) {
  return a.x * b.x + a.y * b.y + a.z * b.z;
}
template <class A, class B>
JW_INLINE Vec3<Common<A, B>> cross(const Vec3<A>& a, const Vec3<B>& b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}
// sum + cross(a, b), ordered so that every product fuses with an addition.
template <class T>
JW_INLINE Vec3<T> add_cross(const Vec3<T>& sum, const Vec3<T>& a, const Vec3<T>& b) {
  return {sum.x + a.y * b.z - a.z * b.y, sum.y + a.z * b.x - a.x * b.z, sum.z + a.x * b.y - a.y * b.x};
}
template <class T>
JW_INLINE void operator+=(Vec3<T>& a, const Vec3<T>& b) {
  a = a + b;
}
template <class T>
JW_INLINE Vec3<T> select(const MaskOf<T>& mask, const Vec3<T>& a, const Vec3<T>& b) {
  return {select(mask, a.x, b.x), select(mask, a.y, b.y), select(mask, a.z, b.z)};
}

template <class T>
struct Mat3 {
  Vec3<T> x, y, z;  // Columns.
  static JW_INLINE Mat3 zero() { return {Vec3<T>::zero(), Vec3<T>::zero(), Vec3<T>::zero()}; }
  static JW_INLINE Mat3 identity() {
    const T o(0.0), i(1.0);
    return {{i, o, o}, {o, i, o}, {o, o, i}};
  }
  // To and from rows that lie `stride` apart.
  static JW_INLINE Mat3 load(const T* m, int stride) {
    const T *a = m, *b = m + stride, *c = m + 2 * stride;
    return {{a[0], b[0], c[0]}, {a[1], b[1], c[1]}, {a[2], b[2], c[2]}};
  }
  JW_INLINE void store(T* m, int stride) const { x.store(m, stride), y.store(m + 1, stride), z.store(m + 2, stride); }
  JW_INLINE const Vec3<T>& column(int i) const { return i == 0 ? x : i == 1 ? y : z; }
  JW_INLINE T trace() const { return x.x + y.y + z.z; }
};

template <class A, class B>
JW_INLINE Vec3<Common<A, B>> operator*(const Mat3<A>& m, const Vec3<B>& v) {
  return m.x * v.x + m.y * v.y + m.z * v.z;
}
template <class A, class B>
JW_INLINE Mat3<Common<A, B>> operator*(const Mat3<A>& a, const Mat3<B>& b) {
  return {a * b.x, a * b.y, a * b.z};
}
template <class A, class B>
JW_INLINE Vec3<Common<A, B>> transpose_times(const Mat3<A>& m, const Vec3<B>& v) {
  return {dot(m.x, v), dot(m.y, v), dot(m.z, v)};
}
template <class T>
JW_INLINE Mat3<T> transposed(const Mat3<T>& m) {
  return {{m.x.x, m.y.x, m.z.x}, {m.x.y, m.y.y, m.z.y}, {m.x.z, m.y.z, m.z.z}};
}
template <class T>
JW_INLINE void operator+=(Mat3<T>& a, const Mat3<T>& b) {
  a.x += b.x, a.y += b.y, a.z += b.z;
}

template <class T>
struct Symmetric3 {
  T xx, yy, zz, xy, xz, yz;
  static JW_INLINE Symmetric3 zero() { return {T(0.0), T(0.0), T(0.0), T(0.0), T(0.0), T(0.0)}; }
  // The inertia about the origin of a point mass m at p, given h = m p.
  static JW_INLINE Symmetric3 of_point(const Vec3<T>& h, const Vec3<T>& p) {
    const T x = h.x * p.x, y = h.y * p.y, z = h.z * p.z;
    return {y + z, x + z, x + y, -(h.x * p.y), -(h.x * p.z), -(h.y * p.z)};
  }
};

template <class A, class B>
JW_INLINE Vec3<Common<A, B>> operator*(const Symmetric3<A>& m, const Vec3<B>& v) {
  return {m.xx * v.x + m.xy * v.y + m.xz * v.z, m.xy * v.x + m.yy * v.y + m.yz * v.z,
          m.xz * v.x + m.yz * v.y + m.zz * v.z};
}
template <class T>
JW_INLINE void operator+=(Symmetric3<T>& a, const Symmetric3<T>& b) {
  a.xx += b.xx, a.yy += b.yy, a.zz += b.zz, a.xy += b.xy, a.xz += b.xz, a.yz += b.yz;
}

template <class T>
struct Pose {
  Mat3<T> R;
  Vec3<T> p;
  static JW_INLINE Pose identity() { return {Mat3<T>::identity(), Vec3<T>::zero()}; }
  // To and from a 4x4 matrix in rows.
  static JW_INLINE Pose load(const T* m) { return {Mat3<T>::load(m, 4), {m[3], m[7], m[11]}}; }
  JW_INLINE void store(T* m) const {
    R.store(m, 4), p.store(m + 3, 4);
    m[12] = m[13] = m[14] = T(0.0), m[15] = T(1.0);
  }
};

template <class A, class B>
JW_INLINE Vec3<Common<A, B>> operator*(const Pose<A>& X, const Vec3<B>& point) {
  return X.p + X.R.x * point.x + X.R.y * point.y + X.R.z * point.z;
}
template <class A, class B>
JW_INLINE Pose<Common<A, B>> operator*(const Pose<A>& a, const Pose<B>& b) {
  return {a.R * b.R, a * b.p};
}

template <class T>
JW_INLINE Pose<T> inverse(const Pose<T>& X) {
  return {transposed(X.R), -transpose_times(X.R, X.p)};
}

// The same in every lane.
template <class T>
JW_INLINE Vec3<T> spread(const Vec3<double>& v) {
  return {T(v.x), T(v.y), T(v.z)};
}
template <class T>
JW_INLINE Pose<T> spread(const Pose<double>& X) {
  return {{spread<T>(X.R.x), spread<T>(X.R.y), spread<T>(X.R.z)}, spread<T>(X.p)};
}

// A twist or a wrench. Unless said otherwise it is in world axes, taken at the world's origin.
template <class T>
struct Six {
  Vec3<T> linear, angular;
  static JW_INLINE Six zero() { return {Vec3<T>::zero(), Vec3<T>::zero()}; }
  static JW_INLINE Six load(const T* from) { return {Vec3<T>::load(from), Vec3<T>::load(from + 3)}; }
  JW_INLINE void store(T* to, int stride = 1) const {
    linear.store(to, stride), angular.store(to + 3 * stride, stride);
  }
  // For a twist: the velocity of the material point at p.
  JW_INLINE Vec3<T> at(const Vec3<T>& p) const { return add_cross(linear, angular, p); }
};

template <class T>
JW_INLINE Six<T> operator+(const Six<T>& a, const Six<T>& b) {
  return {a.linear + b.linear, a.angular + b.angular};
}
template <class T>
JW_INLINE Six<T> operator*(const Six<T>& a, const T& factor) {
  return {a.linear * factor, a.angular * factor};
}
template <class T>
JW_INLINE void operator+=(Six<T>& a, const Six<T>& b) {
  a = a + b;
}
template <class T>
JW_INLINE T dot(const Six<T>& twist, const Six<T>& wrench) {
  return dot(twist.linear, wrench.linear) + dot(twist.angular, wrench.angular);
}

// The mass distribution of one or more bodies about the world's origin: what composite-body recursions add
// up.
template <class T>
struct Composite {
  T mass;
  Vec3<T> moment;  // Mass times mass centre.
  Symmetric3<T> inertia;
  static JW_INLINE Composite zero() { return {T(0.0), Vec3<T>::zero(), Symmetric3<T>::zero()}; }
  static JW_INLINE Composite of_point(const T& mass, const Vec3<T>& p) {
    const Vec3<T> moment = p * mass;
    return {mass, moment, Symmetric3<T>::of_point(moment, p)};
  }
};

template <class T>
JW_INLINE void operator+=(Composite<T>& a, const Composite<T>& b) {
  a.mass += b.mass, a.moment += b.moment, a.inertia += b.inertia;
}
// The momentum under a twist.
template <class T>
JW_INLINE Six<T> operator*(const Composite<T>& c, const Six<T>& twist) {
  return {add_cross(twist.linear * c.mass, twist.angular, c.moment),
          add_cross(c.inertia * twist.angular, c.moment, twist.linear)};
}

}  // namespace jw
