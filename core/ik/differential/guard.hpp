// Keeps differential IK off obstacles.
//
// Linear constraints steer round the near pairs, but prove nothing. The proof is by induction: a velocity is taken only
// if the whole way to rest from it is free. Failing that the step brakes, and so stays on the
// way that was proved before.
#pragma once

#include "collision/sweep.hpp"
#include "ik/differential/tasks.hpp"

namespace jw {

// The steps that the slowest joint needs to stop from v. Slowing all joints in that proportion keeps the way straight.
double steps_to_rest(const ServoProblem& problem, const double* v) noexcept;

class CollisionGuard {
 public:
  static constexpr int kMostRows = 48;  // The nearest pairs steer. The proof covers all.

  // The scene must outlive it. There is a clearance for each of its pairs.
  CollisionGuard(const ServoProblem& problem, const CollisionScene& scene, Numbers clearances);

  // Finds the near pairs, and adds a row for each to `room`, a set of displacements. `state` has its twists scaled.
  void look(const State<double>& state, const double* q, const double* v, Constraints& room) noexcept;
  // Adds their rows to a set of velocities that holds `braking`, and tightens its bounds. `urge`, from 0 to 1, is how
  // much more than braking they may demand.
  void steer(const Numbers& braking, double urge, Constraints& allowed) noexcept;
  // Moves a velocity towards `braking` until it is proved safe. Returns false if not even braking is.
  bool secure(const Numbers& braking, Numbers& velocity) noexcept;

  bool is_too_close() const noexcept { return is_too_close_; }
  int pair_of_row(int row) const noexcept { return near_[row].pair; }
  int stopped_by() const noexcept { return stopped_by_; }  // The pair that secure() last met, or -1.

 private:
  bool can_stop(const Numbers& velocity, double margin) noexcept;
  bool can_ramp_down(const Numbers& velocity, double margin) noexcept;
  bool gains_distance(const Numbers& velocity) noexcept;

  const ServoProblem& problem_;
  const CollisionScene& scene_;
  const Numbers clearances_;
  const double widest_;  // Of those.
  const int n_;
  CollisionWork work_;
  Sweep sweep_;
  State<double> state_;
  std::vector<Proximity> near_;
  std::vector<Proximity> tight_;  // The pairs that are too close for a way to be proved free of them.
  Numbers floors_;                // By pair: its clearance, or less while it is tight.
  Numbers gradients_, way_, next_q_, speed_, change_, stray_;
  const double *q_ = nullptr, *v_ = nullptr;
  bool is_too_close_ = false;
  double horizon_ = 0, travel_ = 0;
  double ramp_time_ = 0;  // s: what a limit on jerk may add to a stop.
  int stopped_by_ = -1;
};

}  // namespace jw
