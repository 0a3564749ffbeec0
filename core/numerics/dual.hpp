// Forward differentiation: run a kernel on Dual, and it returns exact derivatives too.
#pragma once

#include "numerics/trigonometry.hpp"

namespace jw {

// Dual<double, Pack> is one sample with four directions; Dual<Pack, Pack> is four samples with one each.
template <class V, class D>
struct Dual {
  V value;
  D slope;

  Dual() = default;
  JW_INLINE Dual(double constant) : value(constant), slope(0.0) {}
  JW_INLINE Dual(const V& v, const D& d) : value(v), slope(d) {}

  friend JW_INLINE Dual operator+(const Dual& a, const Dual& b) { return {a.value + b.value, a.slope + b.slope}; }
  friend JW_INLINE Dual operator-(const Dual& a, const Dual& b) { return {a.value - b.value, a.slope - b.slope}; }
  friend JW_INLINE Dual operator-(const Dual& a) { return {-a.value, -a.slope}; }
  friend JW_INLINE Dual operator*(const Dual& a, const Dual& b) {
    return {a.value * b.value, a.slope * b.value + b.slope * a.value};
  }
  friend JW_INLINE Dual operator/(const Dual& a, const Dual& b) {
    const V ratio = a.value / b.value;
    return {ratio, (a.slope - b.slope * ratio) / b.value};
  }
  friend JW_INLINE Dual operator+(const Dual& a, const V& b) { return {a.value + b, a.slope}; }
  friend JW_INLINE Dual operator*(const Dual& a, const V& b) { return {a.value * b, a.slope * b}; }
  friend JW_INLINE Dual operator*(const V& a, const Dual& b) { return b * a; }
  // Without these, a constant could become either a V or a Dual.
  friend JW_INLINE Dual operator+(const Dual& a, double b)
    requires(!std::is_same_v<V, double>)
  {
    return a + V(b);
  }
  friend JW_INLINE Dual operator*(const Dual& a, double b)
    requires(!std::is_same_v<V, double>)
  {
    return a * V(b);
  }
  friend JW_INLINE Dual operator*(double a, const Dual& b)
    requires(!std::is_same_v<V, double>)
  {
    return b * V(a);
  }
  friend JW_INLINE Dual& operator+=(Dual& a, const Dual& b) { return a = a + b; }
  friend JW_INLINE Dual& operator-=(Dual& a, const Dual& b) { return a = a - b; }

  friend JW_INLINE V primal(const Dual& x) { return x.value; }
};

template <class V, class D>
JW_INLINE SinCos<Dual<V, D>> sincos(const Dual<V, D>& x) {
  const auto [sin, cos] = sincos(x.value);
  return {{sin, x.slope * cos}, {cos, -(x.slope * sin)}};
}

}  // namespace jw
