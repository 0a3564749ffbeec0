// Piecewise polynomials: a path q(s), a time law s(t), and the motion that the two make.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace jw {

// A view. Piece i starts at breaks[i], and is in powers of x - breaks[i], lowest first. The end pieces go on for ever.
template <int kDegree>
struct Pieces {
  const double* breaks;        // count + 1
  const double* coefficients;  // (count, kDegree + 1, width)
  std::size_t count, width;

  const double* piece(std::size_t i) const noexcept { return coefficients + i * (kDegree + 1) * width; }
};
using PathCurve = Pieces<3>;
using Law = Pieces<5>;  // One wide, and never falling.

// s, (times), and q with its first three time derivatives, (4, times, width).
void follow(const PathCurve& path, const Law& law, std::span<const double> times, double* s, double* motion) noexcept;

// When the law passes each of `places`.
void passing_times(const Law& law, std::span<const double> places, double* times) noexcept;

// Times that cut each piece of the law into `parts` or more, until a parabola in each interval misses each joint's
// acceleration by about `tolerance` of its peak, or of its `limits`. The path's breaks are cut where that takes it.
std::vector<double> cut_motion(const PathCurve& path, const Law& law, int parts, double tolerance, bool every_break,
                               const double* limits);

// The highest and lowest of each column of `values`, (2 * intervals + 1, width), which holds the ends and middles of
// intervals. Unless an interval is `rough`, the parabola through its three values counts too. `out` is (4, width):
// the highest, its fractional row, the lowest, its row.
void extremes(const double* values, std::span<const double> rough, std::size_t width, double* out) noexcept;

}  // namespace jw
