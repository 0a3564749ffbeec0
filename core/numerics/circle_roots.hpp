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

template <int kMost>
struct Roots {
  std::array<Complex<Pack>, kMost / kLanes> packs;
  int count;
  Complex<double> operator[](int n) const {
    return {lane(packs[n / kLanes].re, n % kLanes), lane(packs[n / kLanes].im, n % kLanes)};
  }
};

JW_INLINE Complex<Pack> spread(const Complex<double>& z) { return {z.re, z.im}; }

// A polynomial and its derivative, up to a common factor.
struct PolynomialAt {
  Complex<Pack> value, slope;
  Pack rounding2;  // A multiple root reaches this squared value long before its step is small.
};

template <int kMost, class Polynomial>
void converge(Roots<kMost>& roots, Polynomial&& polynomial) noexcept {
  Mask moving(true);
  for (int sweep = 0; sweep < 80 && any(moving); ++sweep) {
    moving = Mask(false);
    for (int first = 0; first < roots.count; first += kLanes) {
      Complex<Pack>& z = roots.packs[first / kLanes];
      const auto [value, slope, rounding2] = polynomial(z);
      Complex<Pack> repulsion{0.0, 0.0};
      for (int n = 0; n < roots.count; ++n) repulsion = repulsion + Complex<Pack>{1.0, 0.0} / (z - spread(roots[n]));
      const Complex<Pack> step =
          value / (slope - value * repulsion) * select(lane_numbers() < Pack(roots.count - first), 1.0, 0.0);
      moving = moving || (step.norm2() > z.norm2() * 1e-16 && value.norm2() > rounding2);
      z = z - step;
    }
  }
}

// The 2 * degree roots z of the real function c[0] + sum over k of 2 Re(c[k] z^k). Real angles lie on the unit circle.
// Needs 1 <= 2 * degree <= kMost, and c[degree] other than zero.
template <int kMost>
Roots<kMost> circle_roots(const Complex<double>* c, int degree) noexcept {
  Roots<kMost> roots{{}, 2 * degree};
  for (int first = 0; first < roots.count; first += kLanes) {
    const auto [sin, cos] = sincos((lane_numbers() + (first + 0.37)) * (kPi / degree));
    // Off the circle, about which the roots are mirrored.
    roots.packs[first / kLanes] = Complex<Pack>{cos, sin} * Pack(1.3, 0.8, 1.2, 0.75);
  }
  converge(roots, [&](const Complex<Pack>& z) {
    PolynomialAt at{{0.0, 0.0}, {0.0, 0.0}, 0.0};
    for (int k = degree; k >= -degree; --k) {
      at.slope = at.slope * z + at.value;
      at.value = at.value * z + spread(k < 0 ? c[-k].conjugate() : c[k]);
      at.rounding2 = at.rounding2 * z.norm2() + c[std::abs(k)].norm2() * 1e-30;
    }
    return at;
  });
  return roots;
}

// Roots that crowd together are lost in the rounding of the coefficients. This samples the function again, at an angle
// beside each root and at one more, and finds the roots of the Lagrange form through those samples.
template <int kMost, class Function>
void sharpen(Roots<kMost>& roots, double spare_angle, Function&& function) noexcept {
  const int nodes = roots.count + 1;
  double angles[kMost + kLanes] = {};
  for (int n = 0; n < roots.count; ++n) {
    const double size2 = roots[n].norm2();  // Parts the two of a mirrored pair, and the last term equal roots.
    angles[n] = angle_of(roots[n].im, roots[n].re) + (size2 - 1) / (size2 + 1) + 1e-6 * (n + 1);
  }
  angles[roots.count] = spare_angle;
  Roots<kMost + kLanes> node{{}, nodes}, weight{{}, nodes};
  for (int first = 0; first < nodes; first += kLanes) {
    const Pack angle = gather<Pack>([&](int l) { return angles[first + l]; });
    const SinCos<Pack> at = sincos(angle), shift = sincos(angle * (roots.count / 2.0));
    node.packs[first / kLanes] = {at.cos, at.sin};
    weight.packs[first / kLanes] = Complex<Pack>{shift.cos, shift.sin} * function(at);
  }
  for (int first = 0; first < nodes; first += kLanes) {
    Complex<Pack> product{1.0, 0.0};
    for (int n = 0; n < nodes; ++n) {
      Complex<Pack> apart = node.packs[first / kLanes] - spread(node[n]);
      apart.re = select(lane_numbers() == Pack(n - first), 1.0, apart.re);
      product = product * apart;
    }
    weight.packs[first / kLanes] = weight.packs[first / kLanes] / product;
  }
  converge(roots, [&](const Complex<Pack>& z) {
    PolynomialAt at{{0.0, 0.0}, {0.0, 0.0}, 0.0};
    Complex<Pack> reciprocals{0.0, 0.0};
    for (int n = 0; n < nodes; ++n) {
      const Complex<Pack> reciprocal = Complex<Pack>{1.0, 0.0} / (z - spread(node[n])),
                          term = spread(weight[n]) * reciprocal;
      at.value = at.value + term, at.slope = at.slope - term * reciprocal, reciprocals = reciprocals + reciprocal;
      at.rounding2 += term.norm2() * 1e-30;
    }
    at.slope = at.slope + at.value * reciprocals;
    return at;
  });
}

}  // namespace jw
