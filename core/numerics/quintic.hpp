// The slopes and curvatures, at its knots, of the natural quintic spline through samples.
//
// That spline has the least integral of its squared third derivative. Piece by piece this is a quadratic form in the
// values, slopes and curvatures at the two ends, so the unknowns solve a positive definite system of 2x2 blocks.
#pragma once

#include <cstddef>
#include <vector>

#include "base/require.hpp"

namespace jw {

// `values`, `slope` and `curvature` are (count, width), and count is at least 3.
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

}  // namespace jw
