// Activation dynamics under an excitation that is held, forwards and backwards.
#pragma once

#include <cmath>

#include "muscles/hill.hpp"

namespace jw {

// The activation after `duration`. Each step decays towards the excitation with the time constant of its middle, so
// it never overshoots.
inline double activate(const Muscle& muscle, double activation, double excitation, double duration) noexcept {
  const int steps = static_cast<int>(std::ceil(duration / 5e-4));
  const auto decayed = [&](double at, double time) {
    if (at == excitation) return at;
    const double rate = muscle.activation_rate(excitation, at) / (excitation - at);
    return excitation + (activation - excitation) * std::exp(-rate * time);
  };
  for (int n = 0; n < steps; ++n) activation = decayed(decayed(activation, duration / steps / 2), duration / steps);
  return activation;
}

// The excitation within its bounds that brings the activation nearest to `wanted` in `duration`.
inline double excitation_for(const Muscle& muscle, double activation, double wanted, double duration, double lower,
                             double upper) noexcept {
  double low = activation, high = wanted > activation ? upper : lower;
  double short_by = wanted - activation, over_by = activate(muscle, activation, high, duration) - wanted;
  if (short_by == 0) return activation;
  if (!(short_by * over_by > 0)) return high;
  double excitation = high;
  for (int iteration = 0; iteration < 50; ++iteration) {  // False position; the map is all but straight.
    excitation = low + (high - low) * short_by / (short_by + over_by);
    const double miss = activate(muscle, activation, excitation, duration) - wanted;
    if (abs(miss) < 1e-10) break;
    if (miss * over_by > 0) {
      high = excitation, over_by = miss;
    } else {
      low = excitation, short_by = -miss;
    }
  }
  return excitation;
}

}  // namespace jw
