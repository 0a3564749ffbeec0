// Arms with one hinge to spare. Their solutions form curves, which are cut at values of a redundancy parameter: a
// coordinate that is held, or the elbow's swivel about the line from a spherical shoulder to a spherical wrist.
#pragma once

#include "ik/pose/solver.hpp"

namespace jw {

struct Redundancy {
  const BranchMethod& whole;
  const PoseSolver& exact;   // Finds one more solution, since a curve can be too short for the grid to cut it.
  const BranchMethod* rest;  // With the coordinate held. Null for the swivel.
  int held;                  // Its place in q.
  std::vector<double> grid;
};

class RedundantSearch {
 public:
  // The swivel is 0 where the elbow is on the side to which the first axis points.
  double value_at(const Redundancy& arm, const double* q);
  // Without `values`: at the grid's, the start's and that of the nearest solution. `start` must be within the limits.
  const BranchSearch& find(const Redundancy& arm, const Pose<double>& target, const double* start,
                           std::span<const double> values, bool wants_outside);

 private:
  struct Skeleton {
    std::array<Vec3<double>, 7> axis;
    Vec3<double> shoulder, elbow, wrist;
    Pose<double> tool;
  };

  Skeleton skeleton_at(const PoseProblem& problem, const double* q);
  void add_swivels(const PoseProblem& problem, const Pose<double>& target, const double* start, bool wants_outside);

  BranchSearch found_, part_;
  PoseSearch nearest_;
  State<double> state_;
  std::uint64_t tree_ = 0;
  std::vector<double> values_, seeds_, q_, jacobian_;
};

}  // namespace jw
