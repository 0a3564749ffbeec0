// How much faster a motion can be played, place by place.
//
// With r the motion's own clock, the pace x(r) = (dr/dt)^2 is a quadratic B-spline on equal spans. Limits are linear in
// x, x' and x'', so each touches three coefficients c. The duration, about sum c^(-1/2), is minimised by Mehrotra's
// interior-point method, whose matrix has five bands: an iteration takes linear time.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "numerics/lanes.hpp"

namespace jw {

// -below <= by_pace x + by_slope x' <= above, each (points, width). Both rooms are positive, and may be infinite.
struct PaceLimits {
  const double *by_pace, *by_slope, *below, *above;
  std::size_t width;
};

class PaceProblem {
 public:
  PaceProblem(std::size_t spans, double step, double most);

  // Limits at `times`, where also x <= caps. Those that others imply are dropped.
  void add(std::span<const double> times, const double* caps, std::span<const PaceLimits> limits);
  // |jerk| <= 1, for a motion whose v, a and jerk, each (times, width), are given over the jerk limit.
  void add_jerk(std::span<const double> times, const double* v, const double* a, const double* jerk, std::size_t width);
  // Writes spans + 2 positive coefficients.
  void solve(double* c);

  std::size_t spans() const noexcept { return spans_; }

 private:
  using Triple = std::array<double, 3>;
  struct Basis {
    std::size_t span;
    Triple value, slope;
  };
  // Four rows g . c[span, span + 3) <= 1. Spare ones are zero.
  struct Rows {
    std::size_t span;
    std::array<std::array<double, kLanes>, 3> g;
  };

  Basis basis(double time) const noexcept;
  void push(const Basis& at, double by_pace, double by_slope, double by_bend = 0);

  std::size_t spans_;
  double step_, most_;
  std::vector<Rows> rows_;
  int filled_ = kLanes;  // Of the last `Rows`.
};

}  // namespace jw
