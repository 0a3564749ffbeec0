// A geared robot under a sampled controller, whose torque is held for a step.
#pragma once

#include <array>
#include <vector>

#include "dynamics/mass.hpp"

namespace jw {

// Friction on the speed s = direction . v: dry * tanh(s / onset) + viscous * s. Each pair is forwards, backwards.
struct Drag {
  std::vector<double> direction;
  std::array<double, 2> dry, viscous;
  double onset;
};

// The robot as it is. It has no quaternion joint, so q and v have one size.
struct Plant {
  const Tree& tree;
  std::vector<double> rotors;  // (nv, nv), added to the mass matrix
  std::vector<double> offset;  // (nv,): torque that is lost whatever the motion
  std::vector<Drag> drags;
  std::vector<LoadSite> sites;
  std::vector<double> loads;
  std::vector<int> locked;
};

// The correction is stiffness * (q_d - q) + damping * (v_d - v). Without a model it is a torque. With one it is an
// acceleration, and the torque is computed from the measured state.
struct JointController {
  const Tree* model;
  std::vector<double> stiffness, damping;
  double step;  // s
  double lost;  // The run ends when a coordinate is this far off.
};

// Each is (steps, nv), in rows.
struct Plan {
  int steps;
  const double *q, *v, *a, *feedforward, *lower, *upper;
};

// Starts on the plan. Writes q, and the torque that is asked for before saturation, until the run ends.
void follow(const Plant& plant, const JointController& servo, const Plan& plan, double* q, double* asked);

}  // namespace jw
