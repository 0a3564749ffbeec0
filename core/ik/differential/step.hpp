// One step of differential IK: the velocity nearest to what the tasks want, among those that are safe.
#pragma once

#include <optional>

#include "ik/differential/aim.hpp"
#include "ik/differential/guard.hpp"

namespace jw {

enum class StepStatus { kSolved, kScaled, kDeflected, kRecovering, kStuck, kNoSolution, kInvalidTarget };

// All of it is finite, but for the limits of constraints.
struct ServoRequest {
  const double *q, *v;
  const double* a;              // Null is zero. Only a limit on jerk needs it.
  double time_left;             // s, from dt: in which to reach the targets.
  const Pose<double>* targets;  // By task; for the mass centre only the position counts.
  bool has_poses;               // If not, the frames' targets are not read.
  const double* twists;         // (frames, 6), or null
  const double* posture;        // (nq,), or null
  int constraints;              // lower <= matrix v <= upper
  const double *matrix, *lower, *upper;
  GivenRows given;
};

// It remembers nothing from one step to the next, and is one thread's workspace.
class DifferentialSolver {
 public:
  // The scene may be null. If not, it must outlive the servo, and each of its pairs has a clearance.
  DifferentialSolver(ServoProblem problem, bool keeps_direction, const CollisionScene* scene, Numbers clearances);
  DifferentialSolver(const DifferentialSolver&) = delete;

  // Allocates, if there are more constraints than ever before. step() does not.
  void reserve(int constraints);
  StepStatus step(const ServoRequest& request, double* next_q) noexcept;
  // In place of a step whose command cannot be read. Only the state of the request counts.
  StepStatus brake(const ServoRequest& request, double* next_q) noexcept;
  // The weighted Jacobian, (rows, nv), with each frame as its own target. Given rows are 0.
  const Numbers& jacobian_at(const double* q) noexcept;

  const ServoProblem problem;

  // Of the last step:
  Numbers velocity;
  double scale = 0;  // How much of the command it achieved, along the command.
  const std::vector<Six<double>>& gaps() const noexcept { return rows_.gaps; }  // At its end.
  // The limits that it met. With i a coordinate, row of the constraints or pair of the scene, each is 8 i plus: 0 to 4
  // for the bits of LimitKind, 5 for a constraint, 6 for a collision.
  std::vector<int> met;

 private:
  void read_command(const ServoRequest& request) noexcept;
  void find_ranges(const ServoRequest& request) noexcept;
  double change(const ServoRequest& request, int i) const noexcept { return request.a ? request.a[i] * problem.dt : 0; }
  void allow(const ServoRequest& request, bool is_goal) noexcept;
  bool keep_direction(double most) noexcept;
  bool choose_velocity(const ServoRequest& request, double share, bool is_goal) noexcept;
  double ease(const ServoRequest& request) noexcept;
  bool list_limits(const ServoRequest& request) noexcept;
  StepStatus judge(const ServoRequest& request, bool is_feasible) noexcept;
  bool has_arrived(const ServoRequest& request) const noexcept;
  void advance(const double* q, double* next_q) noexcept;

  const int n_;
  const bool keeps_direction_;
  TaskRows rows_;
  Aim aim_;
  std::optional<CollisionGuard> guard_;
  std::vector<Pose<double>> targets_;
  std::vector<SpeedRange> ranges_;
  Constraints allowed_, directed_;  // On the velocity; and on that and its speed along the command.
  QuadraticProgram straight_;
  Numbers twist_, error_, command_, missed_;  // (rows,)
  Numbers braking_, rest_, move_, extended_;
};

}  // namespace jw
