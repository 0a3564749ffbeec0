// Limits on position, velocity and acceleration, as bounds on the next velocity.
//
// A step is q += v dt, with the new v. If a joint can stop before its limit, then after a step within these bounds it
// still can.
#pragma once

#include <algorithm>

#include "numerics/quadratic_program.hpp"

namespace jw {

// Bits that say which of a coordinate's limits a step met.
enum LimitKind { kLowerLimit = 1, kUpperLimit = 2, kVelocityLimit = 4, kAccelerationLimit = 8, kJerkLimit = 16 };

// A state that is past a limit by less than this is taken to be on it.
inline constexpr double kLimitTolerance = 1e-9;

// The greatest v with (v + (v - change) + (v - 2 change) + ...) dt <= distance, summed while the terms are positive.
inline double stopping_speed(double distance, double change, double dt) noexcept {
  const double at_once = distance / dt;
  if (at_once <= change || at_once == kInfinity) return at_once;
  const double steps = std::floor((sqrt(1 + 8 * at_once / change) - 1) / 2);
  return at_once / (steps + 1) + change * steps / 2;
}

struct JointLimits {
  double lower, upper, speed;
  double change;  // The acceleration limit times dt.
  double bend;    // The jerk limit times dt^2.
  bool is_locked;
};

// The steps that a joint needs to stop from a steady speed.
inline double steps_from(const JointLimits& limits, double speed) noexcept {
  if (limits.bend == kInfinity) return speed / limits.change;
  const bool is_held = speed * limits.bend > limits.change * limits.change;
  return is_held ? speed / limits.change + limits.change / limits.bend : 2 * sqrt(speed / limits.bend);
}

// Of the limits on acceleration and jerk, for nearing a target. The rest is for what the linear model misses.
inline constexpr double kBrakingShare = 0.5;
inline constexpr double kBendShare = 0.125;  // Less, as the velocity follows its goal with a lag of its own.

// The speed from which a joint stops in that distance, with its share of those limits.
inline double approach_speed(const JointLimits& limits, double distance, double dt) noexcept {
  const double change = kBrakingShare * limits.change, bend = kBendShare * limits.bend, at_once = distance / dt;
  const double speed = stopping_speed(distance, change, dt);
  if (bend == kInfinity || at_once == kInfinity) return speed;
  // An S-curve covers v sqrt(v / j), or v^2 / 2a + v a / 2j where it reaches a.
  const double held = change * change / bend, curved = std::cbrt(bend * at_once * at_once);
  return min(speed, curved <= held ? curved : (sqrt(held * held + 8 * change * at_once) - held) / 2);
}

// The velocities that one coordinate may take next.
struct SpeedRange {
  double low = 0, high = 0;
  double falling = -kInfinity, rising = kInfinity;  // What the position limits alone allow.
  bool is_outside = false;                          // Of its position or velocity limits.
  bool is_doomed = false;                           // Too fast to stop in time within its acceleration limit.

  SpeedRange() = default;
  SpeedRange(const JointLimits& limits, double q, double v, double dt) noexcept {
    if (limits.is_locked) return;
    const double below = q - limits.lower, above = limits.upper - q;
    is_outside = min(below, above) < -kLimitTolerance || abs(v) > limits.speed + kLimitTolerance;
    on_lower_ = below <= kLimitTolerance, on_upper_ = above <= kLimitTolerance;
    low = std::clamp(v - limits.change, -limits.speed, limits.speed);
    high = std::clamp(v + limits.change, -limits.speed, limits.speed);
    falling = -toward(below, limits, dt), rising = toward(above, limits, dt);
    if (rising < low) {
      low = high = brake(above, low, v, dt);
    } else if (falling > high) {
      low = high = -brake(below, -high, -v, dt);
    } else {
      high = min(high, rising), low = min(max(low, falling), high);
    }
  }

  int kinds_met(const JointLimits& limits, double v, double change, double next) const noexcept {
    if (limits.is_locked) return 0;
    return kLowerLimit * (next <= falling + kLimitTolerance || (on_lower_ && next <= 0)) +
           kUpperLimit * (next >= rising - kLimitTolerance || (on_upper_ && next >= 0)) +
           kVelocityLimit * (abs(next) >= limits.speed - kLimitTolerance) +
           kAccelerationLimit * (abs(next - v) >= limits.change * (1 - 1e-5)) +
           kJerkLimit * (abs(next - v - change) >= limits.bend * (1 - 1e-5));
  }

 private:
  bool on_lower_ = false, on_upper_ = false;

  // The greatest speed towards a limit. From beyond it, that is the return which ends on it.
  static double toward(double distance, const JointLimits& limits, double dt) noexcept {
    // Planning with a little less than the whole deceleration keeps rounding from adding up.
    const double speed = stopping_speed(abs(distance), limits.change * (1 - 1e-6), dt);
    return distance < 0 ? -speed : speed;
  }

  // Where even the `least` speed that acceleration allows is too much. A joint that is inside its limit stays inside,
  // with the least steady deceleration that does it.
  double brake(double distance, double least, double v, double dt) noexcept {
    const double room = max(distance, 0.0);
    if (distance < -kLimitTolerance || least <= 0) return least;
    if (least <= stopping_speed(room + 1e-13, max(v - least, 1e-300), dt)) return least;
    is_doomed = true;
    return std::clamp(v - v * v * dt / (2 * room + 1e-300), 0.0, min(least, room / dt));
  }
};

}  // namespace jw
