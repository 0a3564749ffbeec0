// The roots of a trigonometric polynomial, by Aberth's iteration on z = exp(i theta).
#pragma once

#include <array>

#include "numerics/trigonometry.hpp"

namespace jw {

template <class T>
struct Complex {
  T re, im;
  JW_INLINE T norm2() const { return re * re + im * im; }
  JW_INLINE Complex conjugate() const { return {re, -im}; }
  JW_INLINE Complex operator+(const Complex& b) const { return {re + b.re, im + b.im}; }
  JW_INLINE Complex operator-(const Complex& b) const { return {re - b.re, im - b.im}; }
  JW_INLINE Complex operator*(const Complex& b) const { return {re * b.re - im * b.im, re * b.im + im * b.re}; }
  JW_INLINE Complex operator*(const T& factor) const { return {re * factor, im * factor}; }
  // Zero where b is.
  JW_INLINE Complex operator/(const Complex& b) const { return *this * b.conjugate() * (1.0 / (b.norm2() + 1e-300)); }
};

// The 2 * degree roots z of the real function c[0] + sum over k of 2 Re(c[k] z^k), four to a pack. Real angles lie on
// the unit circle. Needs 1 <= degree <= kMostDegree, and c[degree] other than zero.
template <int kMostDegree>
std::array<Complex<Pack>, kMostDegree / 2> circle_roots(const Complex<double>* c, int degree) noexcept {
  const int count = 2 * degree, packs = (count + kLanes - 1) / kLanes;
  const Pack offsets(0.0, 1.0, 2.0, 3.0);
  double size = 0;
  for (int k = 0; k <= degree; ++k) size += c[k].norm2();
  std::array<Complex<Pack>, kMostDegree / 2> z{};
  for (int p = 0; p < packs; ++p) {
    const auto [sin, cos] = sincos((offsets + (p * kLanes + 0.37)) * (2 * kPi / count));
    z[p] = Complex<Pack>{cos, sin} * Pack(1.3, 0.8, 1.2, 0.75);  // Off the circle, about which the roots are mirrored.
  }
  for (int sweep = 0, calm = 0; sweep < 80 && calm < 1; ++sweep) {
    Mask moving(false);
    for (int p = 0; p < packs; ++p) {
      Complex<Pack> value{0.0, 0.0}, slope{0.0, 0.0}, repulsion{0.0, 0.0};
      for (int k = degree; k >= -degree; --k) {
        slope = slope * z[p] + value;
        value = value * z[p] + Complex<Pack>{c[std::abs(k)].re, k < 0 ? -c[-k].im : c[k].im};
      }
      for (int j = 0; j < count; ++j) {
        const Complex<Pack>& other = z[j / kLanes];
        const Complex<Pack> apart = z[p] - Complex<Pack>{lane(other.re, j % kLanes), lane(other.im, j % kLanes)};
        repulsion = repulsion + Complex<Pack>{1.0, 0.0} / apart;
      }
      const Mask used = offsets < Pack(count - p * kLanes);
      const Complex<Pack> step = value / (slope - value * repulsion) * select(used, 1.0, 0.0);
      // A multiple root stops at the rounding of the polynomial, long before its step is small.
      const Mask at_rounding = value.norm2() < Pack(size * 1e-30) && z[p].norm2() > Pack(0.5);
      moving = moving || (step.norm2() > z[p].norm2() * 1e-16 && !at_rounding);
      z[p] = z[p] - step;
    }
    calm = !any(moving);
  }
  return z;
}

}  // namespace jw
