// A limit on jerk, as bounds on the next velocity.
//
// A state is viable if the quickest stop from it, to zero velocity and acceleration, keeps every limit. That stop
// depends on the state alone, so its first step leads to a viable state again. The bounds are the steps that do.
// All is counted per step: `change` is the step in velocity, and `bend` the step in that.
#pragma once

#include "ik/differential/limits.hpp"

namespace jw {

class Ramp {
 public:
  Ramp(const JointLimits& limits, double dt) noexcept
      : limits_(limits), dt_(dt), most_(min(limits.change, kFinite)), bend_(min(limits.bend, 2 * most_)) {}

  // The change that brings the velocity to `goal` soonest, without overshoot.
  double towards(double goal, double v, double change) const noexcept {
    const double ideal = std::copysign(stopping_speed(abs(goal - v), bend_, 1), goal - v);
    return std::clamp(std::clamp(ideal, change - bend_, change + bend_), -most_, most_);
  }

  // `plain` is the range without a limit on jerk, which is kept where the state is too fast to be saved with one.
  SpeedRange range(SpeedRange plain, double q, double v, double change) const noexcept {
    if (limits_.is_locked || abs(v) > limits_.speed + kLimitTolerance) return plain;
    change = std::clamp(change, -most_, most_);
    const double below = (q - limits_.lower) / dt_, above = (limits_.upper - q) / dt_, slack = kLimitTolerance / dt_;
    double low = max(max(change - bend_, -most_), -stopping_speed(max(limits_.speed + v, 0.0), bend_, 1));
    double high = min(min(change + bend_, most_), stopping_speed(max(limits_.speed - v, 0.0), bend_, 1));
    double stop = towards(0, v, change);
    if (plain.is_outside) {
      const double back = min(approach_speed(limits_, (slack - min(below, above)) * dt_, dt_), limits_.speed);
      low = high = stop = towards(below < above ? back : -back, v, change);
    }
    const bool overshoots = !plain.is_outside && (rise(v, stop) > above + slack || rise(-v, -stop) > below + slack);
    if (overshoots || abs(v + run_out(stop)) > limits_.speed + kLimitTolerance) return plain.is_doomed = true, plain;

    plain.rising = kInfinity, plain.falling = -kInfinity;
    low = min(low, stop), high = max(high, stop);
    if (!plain.is_outside) {
      if (rise(v, high) > above) plain.rising = v + (high = steepest(v, stop, high, above));
      if (rise(-v, -low) > below) plain.falling = v + (low = -steepest(-v, -stop, -low, below));
    }
    plain.low = std::clamp(v + low, -limits_.speed, limits_.speed);
    plain.high = std::clamp(v + high, -limits_.speed, limits_.speed);
    return plain;
  }

 private:
  static constexpr double kFinite = 1e6;  // Stands in for no limit, so that no infinities are subtracted.

  // The sum of change, change - bend, change - 2 bend, ..., while the terms keep their sign.
  double run_out(double change) const noexcept {
    const double size = abs(change), steps = std::floor(size / bend_);
    return std::copysign((steps + 1) * (size - bend_ * steps / 2), change);
  }

  // The velocity after n steps in which the change falls by `bend` each, and the sum of those n velocities.
  double after(double v, double change, double n) const noexcept { return v + n * (change - bend_ * (n + 1) / 2); }
  double sum(double v, double change, double n) const noexcept {
    return n * (v + (n + 1) * (change / 2 - bend_ * (n + 2) / 6));
  }

  // How far the position rises, over dt, with this change and the quickest stop after it.
  double rise(double v, double change) const noexcept {
    const double next = v + change;
    if (v + run_out(change) >= 0) return next + stopping_sum(next, change);
    if (next <= 0) return next;
    // It is about to turn back, and eases its braking at once.
    const double half = -change / bend_ - 0.5;
    const double n = std::floor(half - sqrt(max(half * half - 2 * next / bend_, 0.0)));
    return next - sum(-next, -change, max(n, 0.0));
  }

  // The sum of the velocities of a stop from above: the change ramps down, is held, and runs out.
  double stopping_sum(double v, double change) const noexcept {
    const double deepest = min(sqrt(max(bend_ * v + change * (change - bend_) / 2, 0.0)), most_);
    double n = max(std::floor((deepest + change) / bend_), 0.0);
    while (n > 0 && change < n * bend_ && after(v, change, n - 1) + run_out(change - n * bend_) < 0) --n;
    double total = sum(v, change, n);
    v = after(v, change, n);
    const double held = max(std::floor((v - run_out(most_)) / most_) + 1, 0.0);
    total += held * (v - most_ * (held + 1) / 2), v = max(v - held * most_, 0.0);
    const double first = stopping_speed(v, bend_, 1);
    return total - sum(-v, first + bend_, std::floor(first / bend_));
  }

  // By bisection, the greatest change between `safe` and `unsafe` that rises by no more than `room`.
  double steepest(double v, double safe, double unsafe, double room) const noexcept {
    for (int halving = 0; halving < 24; ++halving) {
      const double middle = (safe + unsafe) / 2;
      (rise(v, middle) > room ? unsafe : safe) = middle;
    }
    return safe;
  }

  const JointLimits& limits_;
  const double dt_, most_, bend_;
};

}  // namespace jw
