// The tasks of differential IK, as weighted rows: their errors, and their Jacobian.
#pragma once

#include <array>

#include "ik/differential/limits.hpp"
#include "kinematics/poses.hpp"

namespace jw {

// The rows of tasks that the caller evaluates, in their order: near q their error is error + jacobian (q' - q).
struct GivenRows {
  const double *q = nullptr, *error = nullptr, *jacobian = nullptr;  // (nq,), (rows,) and (rows, nv)
};

// Constant once built. The tree must outlive it.
struct ServoProblem {
  enum class Kind { kFrame, kMassCentre, kGiven };  // Tasks come in this order.
  struct Task {
    Kind kind;
    Frame frame;
    std::array<double, 6> weights;  // An axis of weight 0 has no row.
    Numbers given_weights;          // In their place, one for each given row.
    bool in_target_axes;
    // Filled in by ServoProblem:
    int first_row = 0, end_row = 0;
    int free_turn = -1;             // The axis to turn about freely, if there is just one.
    std::vector<int> columns = {};  // The coordinates that move it, rising.
  };

  // `fixed_moment` is mass times mass centre of what is fixed to the world; `mass` includes that.
  ServoProblem(const Tree& tree, std::vector<Task> tasks, std::vector<JointLimits> limits, double dt, double mass,
               Vec3<double> fixed_moment);

  double position(const double* q, int i) const noexcept { return tree.position[i] < 0 ? 0 : q[tree.position[i]]; }

  const Tree& tree;
  std::vector<Task> tasks;
  std::vector<JointLimits> limits;  // (nv,)
  double dt, mass;
  Vec3<double> fixed_moment;
  int rows = 0, given_rows = 0, frames = 0;
  bool has_mass_centre = false, limits_jerk = false;
  double least_weight = kInfinity;
  bool has_limbs = false;  // There are several tasks, and no coordinate moves two of them.
};

// One configuration's workspace.
class TaskRows {
 public:
  explicit TaskRows(const ServoProblem& problem);

  void place(const double* q) noexcept;
  // After place(): the gaps and errors, from one target a task.
  void compare(const Pose<double>* targets) noexcept;
  // After compare(): the Jacobian and the curvature.
  void differentiate() noexcept;

  // Writes a task's weighted rows of a world-aligned twist. They lie `stride` apart.
  void weigh(int task, Six<double> twist, double* rows, int stride = 1) const noexcept;
  // The lower triangle of J^T J, with just enough on its diagonal to be factored. Returns how much that is.
  double normal_matrix(double* hessian) const noexcept;
  // result = J^T rows, over one task's rows or, for task -1, all.
  void pull_back(const Numbers& rows, Numbers& result, int task = -1) const noexcept;
  // result = rows - J x. Returns its length.
  double miss(const Numbers& rows, const Numbers& x, Numbers& result) const noexcept;

  GivenRows given;  // While it is unset, its rows are 0.
  State<double> state;
  std::vector<Pose<double>> poses;  // By task.
  std::vector<Six<double>> gaps;    // By task, in its axes: to the target, without weights, and 0 along free axes.
  Numbers error, jacobian;          // (rows,) and (rows, nv)
  // (nv,): a bound on the diagonal of the term that Gauss-Newton leaves out of the Hessian of |error|^2 / 2.
  Numbers curvature;

 private:
  Six<double> in_axes(int task, const Six<double>& twist) const noexcept;
  void find_columns(int task) noexcept;
  void compare_given(int task) noexcept;
  void differentiate_given(int task) noexcept;

  const ServoProblem& problem_;
  std::vector<Mat3<double>> axes_;    // By task: those of its target.
  std::vector<double> mass_;          // By axis, of all that it carries; and
  std::vector<Vec3<double>> moment_;  // that mass times its centre.
  std::vector<Six<double>> columns_;
  Numbers moved_;  // (nv,), from the given rows' q.
};

}  // namespace jw
