// Quintic splines, which keep the integral of the squared third derivative small. Tables are (count, width).
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <vector>

#include "base/require.hpp"

namespace jw {

// The slopes and curvatures of the natural spline through three or more samples. On each piece the integral is a
// quadratic form in the values, slopes and curvatures at its ends, which gives a system of 2x2 blocks.
inline void differentiate_quintic(std::size_t count, std::size_t width, const double* time, const double* values,
                                  double* slope, double* curvature) {
  struct Block {
    double a, b, c, d;
    Block operator*(const Block& o) const {
      return {a * o.a + b * o.c, a * o.b + b * o.d, c * o.a + d * o.c, c * o.b + d * o.d};
    }
    Block transposed() const { return {a, c, b, d}; }
  };
  const auto per_step = [&](std::size_t piece) { return piece < count - 1 ? 1 / (time[piece + 1] - time[piece]) : 0; };
  const auto coupling = [](double r) { return Block{56 * r * r * r, -8 * r * r, 8 * r * r, -r}; };
  std::vector<Block> inverse(count);  // Of each pivot.
  for (std::size_t n = 0; n < count; ++n) {
    const std::size_t before = n ? n - 1 : 0, after = n + 1 < count ? n + 1 : n;
    const double l = n ? per_step(before) : 0, r = per_step(n), l3 = l * l * l, r3 = r * r * r;
    const Block factor = n ? coupling(l).transposed() * inverse[before] : Block{}, used = factor * coupling(l);
    const double a = 64 * (l3 + r3) - used.a, b = 12 * (r * r - l * l) - used.b, d = 3 * (l + r) - used.d;
    const double determinant = a * d - b * b;
    require(a > 0 && determinant > 0,
            "the time steps are too unequal for a spline. Remove frames that nearly repeat a time");
    inverse[n] = {d / determinant, -b / determinant, -b / determinant, a / determinant};
    for (std::size_t j = 0, at = n * width; j < width; ++j, ++at) {
      const double left = (values[at] - values[before * width + j]) * l3;
      const double right = (values[after * width + j] - values[at]) * r3;
      const double x = n ? slope[at - width] : 0, y = n ? curvature[at - width] : 0;
      slope[at] = 120 * (left * l + right * r) - factor.a * x - factor.b * y;
      curvature[at] = 20 * (right - left) - factor.c * x - factor.d * y;
    }
  }
  for (std::size_t n = count; n-- > 0;) {
    const Block next = coupling(per_step(n)), &pivot = inverse[n];
    for (std::size_t at = n * width; at < (n + 1) * width; ++at) {
      const double u = n + 1 < count ? slope[at + width] : 0, w = n + 1 < count ? curvature[at + width] : 0;
      const double x = slope[at] - next.a * u - next.b * w, y = curvature[at] - next.c * u - next.d * w;
      slope[at] = pivot.a * x + pivot.b * y, curvature[at] = pivot.c * x + pivot.d * y;
    }
  }
}

// The six B-splines that are not zero at u, from 0 to 1, of a piece between even knots.
inline std::array<double, 6> quintic_basis(double u) noexcept {
  std::array<double, 6> b{1};
  for (int k = 1; k <= 5; ++k) {
    for (int j = k; j >= 0; --j) b[j] = ((j ? (u + k - j) * b[j - 1] : 0) + (j + 1 - u) * b[j]) / k;
  }
  return b;
}

// At the samples: the spline on knots 0, 1 ... pieces with the least sum of squared errors + weight * integral.
inline void smooth_quintic(std::size_t count, std::size_t width, const double* x, const double* values, int pieces,
                           double weight, double* smooth) {
  // The third derivative is the quadratic spline on the third differences of the coefficients.
  constexpr double kQuadratics[3][3] = {{6, 13, 1}, {13, 54, 13}, {1, 13, 6}}, kDifference[] = {-1, 3, -3, 1};
  double roughness[6][6] = {};
  for (int i = 0; i < 12; ++i) {
    for (int j = 0; j < 12; ++j) {
      roughness[i / 4 + i % 4][j / 4 + j % 4] +=
          kDifference[i % 4] * kDifference[j % 4] * kQuadratics[i / 4][j / 4] * (weight / 120);
    }
  }
  const int size = pieces + 5;
  std::vector<std::array<double, 6>> band(size);  // band[i][k] is the entry (i, i + k).
  std::vector<double> c(size * width);
  const auto add_row = [&](double* to, double factor, const double* from) {
    for (std::size_t j = 0; j < width; ++j) to[j] += factor * from[j];
  };
  const auto piece_of = [&](double at) { return at >= 1 ? static_cast<int>(std::min<double>(at, pieces - 1)) : 0; };
  for (int piece = 0; piece < pieces; ++piece) {
    for (int i = 0; i < 6; ++i) {
      for (int j = i; j < 6; ++j) band[piece + i][j - i] += roughness[i][j];
    }
  }
  for (std::size_t n = 0; n < count; ++n) {
    const int piece = piece_of(x[n]);
    const auto b = quintic_basis(x[n] - piece);
    for (int i = 0; i < 6; ++i) {
      for (int j = i; j < 6; ++j) band[piece + i][j - i] += b[i] * b[j];
      add_row(c.data() + (piece + i) * width, b[i], values + n * width);
    }
  }
  for (int i = 0; i < size; ++i) {
    require(band[i][0] > 0, "the samples are too few or too uneven for a smoothing spline at this cut-off");
    for (int k = 1; k < std::min(6, size - i); ++k) {
      const double factor = band[i][k] / band[i][0];
      for (int j = k; j < 6; ++j) band[i + k][j - k] -= factor * band[i][j];
      add_row(c.data() + (i + k) * width, -factor, c.data() + i * width);
    }
  }
  for (int i = size - 1; i >= 0; --i) {
    double* const row = c.data() + i * width;
    for (int k = 1; k < std::min(6, size - i); ++k) add_row(row, -band[i][k], row + k * width);
    for (std::size_t j = 0; j < width; ++j) row[j] /= band[i][0];
  }
  std::fill_n(smooth, count * width, 0.0);
  for (std::size_t n = 0; n < count; ++n) {
    const int piece = piece_of(x[n]);
    const auto b = quintic_basis(x[n] - piece);
    for (int i = 0; i < 6; ++i) add_row(smooth + n * width, b[i], c.data() + (piece + i) * width);
  }
}

}  // namespace jw
