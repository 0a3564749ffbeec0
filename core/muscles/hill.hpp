// A Hill-type muscle: fibres of constant height, at an angle to a tendon. Its curves are tables, so one kernel
// serves every family of them.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "numerics/lanes.hpp"

namespace jw {

// Piece i holds from breaks[i - 1] to breaks[i], and is a cubic in x - origin. The outer two are straight.
struct MuscleCurve {
  struct Value {
    double value, slope;
  };
  std::vector<double> breaks;
  std::vector<std::array<double, 4>> pieces;  // Highest power first.

  Value operator()(double x) const noexcept {
    const auto piece = std::ranges::upper_bound(breaks, x) - breaks.begin();
    const auto& [a, b, c, d] = pieces[piece];
    const double u = x - breaks[piece ? piece - 1 : 0];
    return {((a * u + b) * u + c) * u + d, (3 * a * u + 2 * b) * u + c};
  }
};

// A force along the tendon, N, and its derivatives.
struct Tension {
  double force, by_activation, by_length, by_speed;
};

struct Muscle {
  enum Curve { kActive, kVelocity, kPassive, kTendon };

  double max_force;
  double optimal_length, slack_length;
  double height;     // Of the fibres across the tendon's line.
  double shortest;   // At or below this length the fibres give no force.
  double max_speed;  // m/s
  double damping;    // Of max_force, at max_speed.
  double activation_time, deactivation_time;
  std::array<const MuscleCurve*, 4> curves;

  // The least span of the fibres along the tendon.
  double least_span() const noexcept { return sqrt(max(shortest * shortest - height * height, 0.0)); }

  // Of fibres that span `span` along the tendon, which grows at `rate`. The derivatives are by those two.
  Tension fibres(double span, double rate, double activation, bool with_passive) const noexcept {
    const double length = sqrt(span * span + height * height);
    if (span <= 0 || length <= shortest) return {0, 0, 0, 0};
    const double cos = span / length, cos_by_span = (1 - cos * cos) / length, speed = rate * cos / max_speed;
    const auto active = (*curves[kActive])(length / optimal_length), velocity = (*curves[kVelocity])(speed);
    double force = activation * active.value * velocity.value, by_length = activation * active.slope * velocity.value;
    double by_speed = activation * active.value * velocity.slope;
    if (with_passive) {
      const auto passive = (*curves[kPassive])(length / optimal_length);
      if (const double pull = passive.value + damping * speed; pull > 0) {  // Damping never makes a muscle push.
        force += pull, by_length += passive.slope, by_speed += damping;
      }
    }
    const double by_span = by_length * cos / optimal_length + by_speed * rate * cos_by_span / max_speed;
    return {max_force * force * cos, max_force * active.value * velocity.value * cos,
            max_force * (by_span * cos + force * cos_by_span), max_force * by_speed * cos * cos / max_speed};
  }

  // The force and the stiffness of the tendon at a length.
  MuscleCurve::Value tendon(double length) const noexcept {
    const auto [force, slope] = (*curves[kTendon])(length / slack_length);
    return {max_force * force, max_force * slope / slack_length};
  }

  // Of a path of this length and lengthening speed, with a rigid tendon. It is linear in the activation.
  Tension rigid(double length, double speed, double activation, bool with_passive) const noexcept {
    return fibres(length - slack_length, speed, activation, with_passive);
  }

  // The same with a tendon that stretches until it balances the fibres, which take up all of the path's speed.
  Tension balanced(double length, double speed, double activation, bool with_passive) const noexcept {
    double low = least_span(), high = length - slack_length, span = high;
    Tension pull = fibres(span, speed, activation, with_passive);
    if (!(high > low)) return pull;
    MuscleCurve::Value spring = tendon(slack_length);
    for (int iteration = 0; iteration < 100; ++iteration) {  // Newton's method, kept inside a bracket.
      const double excess = pull.force - spring.value;
      if (!(abs(excess) > 1e-12 * max_force) || high - low < 1e-15) break;
      (excess > 0 ? high : low) = span;
      span -= excess / (pull.by_length + spring.slope);
      if (!(span > low && span < high)) span = (low + high) / 2;
      pull = fibres(span, speed, activation, with_passive), spring = tendon(length - span);
    }
    // Fibres at their shortest hold what the tendon pulls, whatever the activation.
    if (abs(pull.force - spring.value) > 1e-6 * max_force) return {spring.value, 0, spring.slope, 0};
    const double stiffness = spring.slope + pull.by_length;
    const double share = spring.slope > 0 && stiffness > 0 ? spring.slope / stiffness : 1.0;
    return {pull.force, share * pull.by_activation, share * pull.by_length, share * pull.by_speed};
  }

  // First-order activation dynamics, 1/s (Thelen 2003).
  double activation_rate(double excitation, double activation) const noexcept {
    const double factor = 0.5 + 1.5 * activation;
    return (excitation - activation) /
           (excitation > activation ? activation_time * factor : deactivation_time / factor);
  }
};

// Its muscles point into its curves, so it is not copied.
struct MuscleSet {
  MuscleSet() = default;
  MuscleSet(const MuscleSet&) = delete;

  std::vector<MuscleCurve> curves;
  std::vector<Muscle> muscles;
};

}  // namespace jw
