#include "robot/curves.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace jw {
namespace {

// The last of `count` pieces whose start(i) is at most x, or else the first. Quickest where that is `guess`.
template <class Start>
std::size_t find_piece(std::size_t count, double x, std::size_t guess, Start start) noexcept {
  for (std::size_t i = guess; i < std::min(guess + 3, count) && start(i) <= x; ++i) {
    if (i + 1 == count || x < start(i + 1)) return i;
  }
  std::size_t low = 0, high = count;
  while (high - low > 1) {
    const std::size_t middle = (low + high) / 2;
    (start(middle) <= x ? low : high) = middle;
  }
  return low;
}

std::array<double, 4> quintic(const double* c, double t) noexcept {
  return {c[0] + t * (c[1] + t * (c[2] + t * (c[3] + t * (c[4] + t * c[5])))),
          c[1] + t * (2 * c[2] + t * (3 * c[3] + t * (4 * c[4] + t * 5 * c[5]))),
          2 * c[2] + t * (6 * c[3] + t * (12 * c[4] + t * 20 * c[5])), 6 * c[3] + t * (24 * c[4] + t * 60 * c[5])};
}

}  // namespace

void follow(const PathCurve& path, const Law& law, std::span<const double> times, double* places,
            double* motion) noexcept {
  const std::size_t width = path.width, block = times.size() * width;
  std::size_t span = 0, piece = 0;
  for (std::size_t n = 0; n < times.size(); ++n) {
    span = find_piece(law.count, times[n], span, [&](std::size_t i) { return law.breaks[i]; });
    const auto [s, speed, acceleration, jerk] = quintic(law.piece(span), times[n] - law.breaks[span]);
    piece = find_piece(path.count, s, piece, [&](std::size_t i) { return path.breaks[i]; });
    // Just before a corner, rounding must not carry s past it.
    if (piece && span + 1 < law.count && path.breaks[piece] >= *law.piece(span + 1)) --piece;
    places[n] = s;
    const double x = s - path.breaks[piece], *c = path.piece(piece);
    double* const out = motion + n * width;
    for (std::size_t j = 0; j < width; ++j) {
      const double c1 = c[width + j], c2 = c[2 * width + j], c3 = c[3 * width + j];
      const double slope = c1 + x * (2 * c2 + 3 * x * c3), bend = 2 * c2 + 6 * x * c3;
      out[j] = c[j] + x * (c1 + x * (c2 + x * c3));
      out[block + j] = slope * speed;
      out[2 * block + j] = slope * acceleration + bend * (speed * speed);
      out[3 * block + j] = slope * jerk + bend * (3 * speed * acceleration) + c3 * (6 * speed * speed * speed);
    }
  }
}

void passing_times(const Law& law, std::span<const double> places, double* times) noexcept {
  std::size_t span = 0;
  for (std::size_t n = 0; n < places.size(); ++n) {
    span = find_piece(law.count, places[n], span, [&](std::size_t i) { return *law.piece(i); });
    const double *c = law.piece(span), length = law.breaks[span + 1] - law.breaks[span];
    double low = 0, high = length, t = places[n] > c[0] ? length / 2 : 0;
    for (int step = 0; step < 60; ++step) {  // Newton's method, kept within a bracket.
      const auto at = quintic(c, t);
      const double error = at[0] - places[n], next = t - error / at[1];
      if (std::abs(error) <= 1e-10 * length * at[1] || error == 0) break;
      (error < 0 ? low : high) = t;
      t = low < next && next < high ? next : (low + high) / 2;
    }
    times[n] = law.breaks[span] + t;
  }
}

std::vector<double> cut_motion(const PathCurve& path, const Law& law, int parts, double tolerance, bool every_break,
                               const double* limits) {
  constexpr double kMostTravel = 0.1;  // rad or m in one interval, so that gravity too is a parabola there.
  constexpr double kMostCuts = 32;
  const std::size_t width = path.width;
  std::vector<double> breaks(path.count - 1), weights(width, 0.0), motion(4 * 4 * width), edges{law.breaks[0]};
  passing_times(law, {path.breaks + 1, breaks.size()}, breaks.data());
  std::array<double, 4> times, s;
  const double *q = motion.data(), *a = q + 2 * 4 * width;

  for (std::size_t i = 0; i < law.count; i += 4) {
    for (std::size_t k = 0; k < 4; ++k) times[k] = law.breaks[std::min(i + k, law.count)];
    follow(path, law, times, s.data(), motion.data());
    for (std::size_t k = 0; k < 4; ++k) {
      for (std::size_t j = 0; j < width; ++j) weights[j] = std::max(weights[j], std::abs(a[k * width + j]));
    }
  }
  const double least = width ? 0.3 * std::ranges::max(weights) + 1e-100 : 0;
  for (std::size_t j = 0; j < width; ++j)
    weights[j] = 1 / (tolerance * std::min(std::max(weights[j], least), limits[j]));

  // The jump of the jerk at breaks[k], in tolerances. Over a time t it bends the acceleration by up to t / 8 of that.
  const auto kink = [&](std::size_t k, std::size_t span) {
    const double speed = quintic(law.piece(span), breaks[k] - law.breaks[span])[1];
    const double *before = path.piece(k) + 3 * width, *after = path.piece(k + 1) + 3 * width;
    double most = 0;
    for (std::size_t j = 0; j < width; ++j) most = std::max(most, std::abs(after[j] - before[j]) * weights[j]);
    return 6 * most * speed * speed * speed;
  };

  std::size_t next = 0;  // The first break ahead, and so the current piece of the path.
  for (std::size_t i = 0; i < law.count; ++i) {
    const Law own{law.breaks + i, law.piece(i), 1, 1};
    const double last = law.breaks[i + 1], length = last - law.breaks[i], near = 1e-6 * length;
    const double density =
        (i < 3 || i + 3 >= law.count ? parts + 3 : parts) / length;  // Paces change fast at the ends.
    const auto inside = [&](std::size_t k) { return k < breaks.size() && breaks[k] < last - near; };
    for (double start = law.breaks[i], end; start < last; start = end) {
      while (next < breaks.size() && breaks[next] <= start + near) ++next;
      const std::size_t first = next;
      for (double kinks = 0; !every_break && inside(next); ++next) {
        kinks += kink(next, i);
        if (kinks * ((inside(next + 1) ? breaks[next + 1] : last) - start) > 8) break;
      }
      end = inside(next) ? breaks[next] : last;
      for (int k = 0; k < 4; ++k) times[k] = start + (end - start) * k / 3;
      follow({path.breaks + first, path.piece(first), next - first + 1, width}, own, times, s.data(), motion.data());
      double miss = 0, travel = 0;
      for (std::size_t j = 0; j < width; ++j) {
        const double early = a[j] - 2 * a[width + j] + a[2 * width + j];
        const double late = a[width + j] - 2 * a[2 * width + j] + a[3 * width + j];
        // The first term is exact for a cubic. The second stands for what is of higher order.
        miss = std::max(miss, (0.22 * std::abs(late - early) + 0.02 * std::abs(late + early)) * weights[j]);
        travel = std::max(travel, std::abs(q[3 * width + j] - q[j]));
      }
      const double wanted =
          std::max({miss > 1 ? std::cbrt(miss) : 1, travel / kMostTravel, (end - start) * density - 0.01});
      const int cuts = int(wanted < kMostCuts ? std::ceil(wanted) : kMostCuts);
      for (int k = 1; k < cuts; ++k) edges.push_back(start + (end - start) * k / cuts);
      edges.push_back(end);
    }
  }
  return edges;
}

void extremes(const double* values, std::span<const double> rough, std::size_t width, double* out) noexcept {
  for (std::size_t j = 0; j < width; ++j) {
    double highest = values[j], lowest = highest, highest_row = 0, lowest_row = 0;
    const auto consider = [&](double value, double row) {
      if (value > highest) highest = value, highest_row = row;
      if (value < lowest) lowest = value, lowest_row = row;
    };
    for (std::size_t i = 0; i < rough.size(); ++i) {
      const double *first = values + 2 * i * width + j, middle = first[width], last = first[2 * width];
      const double slope = (last - *first) / 2, bend = *first + last - 2 * middle, row = 2.0 * i + 1;
      consider(middle, row);
      consider(last, row + 1);
      if (std::abs(slope) < std::abs(bend) && !rough[i]) {
        consider(middle - slope * slope / (2 * bend), row - slope / bend);
      }
    }
    out[j] = highest, out[width + j] = highest_row, out[2 * width + j] = lowest, out[3 * width + j] = lowest_row;
  }
}

}  // namespace jw
