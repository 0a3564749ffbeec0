// Follows a person's motion with a robot, frame by frame, by sequential quadratic programming.
//
// A frame minimises the weighted errors of its goals, of the joints' offsets from a guiding pose, and of their
// velocity and acceleration. Position and velocity limits, the floor and the scene's clearances are constraints.
#pragma once

#include "collision/sweep.hpp"
#include "numerics/quadratic_program.hpp"

namespace jw {

// Constant once built. The tree and the scene must outlive it.
struct FollowProblem {
  enum class Kind { kPoint, kDirection, kMassCentre };
  struct Goal {
    Kind kind;
    Point to, from;  // A direction runs from one to the other; a point is `to`.
  };
  struct Joint {
    double lower, upper;
    double stride;  // The velocity limit times dt.
    double ease;    // The weight of its offset from the guide.
  };
  struct Ball {  // Of a foot. It stays above z = 0.
    Point centre;
    double radius;
  };

  const Tree& tree;
  std::vector<Goal> goals;
  std::vector<Joint> joints;  // (nv,)
  std::vector<Ball> balls;
  const CollisionScene* scene;  // May be null.
  Numbers clearances;           // By pair.
  double drag, inertia;         // The weights of a frame's step, and of the change in that.
  double fading;                // The share of a released point's offset that is left after a frame.
  double tolerance;             // Of the last iteration's step, rad or m.
  bool is_swept;                // Whether the way between two frames must be free too.
};

// One frame's wishes, by goal. A point that is held keeps the x and y that it had in the frame before.
struct FrameGoals {
  const double *targets, *weights;  // (goals, 3)
  const double* is_held;            // (goals,)
  const double* guide;              // (nq,)
};

class Follower {
 public:
  Follower(const FollowProblem& problem, const double* start);

  // The next pose, (nq,). The way to it from the last one is free, if that one was.
  const Numbers& follow(const FrameGoals& frame) noexcept;

 private:
  void place() noexcept;
  Vector find_columns(const FollowProblem::Goal& goal, const std::vector<int>& movers) noexcept;
  void add_goals(const FrameGoals& frame, bool is_cautious) noexcept;
  void add_joints(const double* guide) noexcept;
  double add_limits() noexcept;
  void descend(const FrameGoals& frame, int most_iterations, double tolerance) noexcept;
  void watch(int pair) noexcept;
  void secure(const FrameGoals& frame) noexcept;

  const FollowProblem& problem_;
  const Tree& tree_;
  const int n_;
  int frames_ = 0;  // That were followed.
  Numbers q_, last_, last_step_, moved_, astray_, step_;
  State<double> state_;
  CollisionWork work_;
  Sweep sweep_;
  std::vector<int> watched_;
  QuadraticProgram program_;
  Constraints limits_;
  std::vector<Vector> columns_, moment_, offsets_, reached_;
  std::vector<std::vector<int>> movers_;  // By goal: the coordinates that move it, rising.
  Numbers mass_;                          // By axis, of all that it carries.
};

}  // namespace jw
