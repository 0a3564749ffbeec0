#include "ik/differential/tasks.hpp"

#include "kinematics/configuration.hpp"

namespace jw {
namespace {

using enum ServoProblem::Kind;
using Vector = Vec3<double>;

double size_of(const Vector& v) noexcept { return sqrt(dot(v, v)); }

Vector times(const Vector& v, const double* factors) noexcept {
  return {v.x * factors[0], v.y * factors[1], v.z * factors[2]};
}

// The shortest rotation that takes one unit vector to another. If they are opposite it turns about `spare`.
Vector swing(const Vector& from, const Vector& to, const Vector& spare) noexcept {
  const Vector axis = cross(from, to);
  const double sine = size_of(axis), angle = std::atan2(sine, dot(from, to));
  return sine > 1e-14 ? axis * (angle / sine) : spare * angle;
}

// The rotation vector, in the world, that a frame still has to turn through.
Vector turn_to(const ServoProblem::Task& task, const Mat3<double>& R_WF, const Mat3<double>& R_WT) noexcept {
  if (task.free_turn < 0) return log_rotation(to_quaternion(R_WT * transposed(R_WF)));
  const Mat3<double> axes = task.in_target_axes ? R_WT : Mat3<double>::identity();
  const Vector& free = axes.column(task.free_turn);
  return swing(R_WF * transpose_times(R_WT, free), free, axes.column((task.free_turn + 1) % 3));
}

}  // namespace

ServoProblem::ServoProblem(const Tree& tree_, std::vector<Task> tasks_, std::vector<JointLimits> limits_, double dt_,
                           double mass_, Vector fixed_moment_)
    : tree(tree_),
      tasks(std::move(tasks_)),
      limits(std::move(limits_)),
      dt(dt_),
      mass(mass_),
      fixed_moment(fixed_moment_) {
  require(count_of(limits) == tree.nv, "each coordinate needs its limits");
  require(std::ranges::is_sorted(tasks, {}, &Task::kind), "the tasks are out of order");
  std::vector<int> served(tree.nv);
  for (Task& task : tasks) {
    task.first_row = rows;
    for (const double weight :
         task.kind == kGiven ? std::span<double>(task.given_weights) : std::span<double>(task.weights)) {
      if (weight > 0) ++rows, least_weight = min(least_weight, weight);
    }
    task.end_row = rows;
    frames += task.kind == kFrame, has_mass_centre |= task.kind == kMassCentre;
    if (task.kind == kGiven) {
      require(rows - task.first_row == count_of(task.given_weights), "a given row needs a weight above 0");
      given_rows += count_of(task.given_weights);
    } else {
      const auto turns = std::span(task.weights).last(3);
      if (std::ranges::count(turns, 0.0) == 1)
        task.free_turn = static_cast<int>(std::ranges::find(turns, 0.0) - turns.begin());
    }
    std::vector<char> moves(tree.nv, task.kind != kFrame);
    for_terms_above(tree, task.frame.axis, [&](int t) { moves[tree.terms[t].coordinate] = 1; });
    for (int i = 0; i < tree.nv; ++i) {
      if (moves[i] && !limits[i].is_locked) task.columns.push_back(i), ++served[i];
    }
  }
  limits_jerk = std::ranges::any_of(limits, [](const JointLimits& joint) { return joint.bend < kInfinity; });
  has_limbs = tasks.size() > 1 && std::ranges::all_of(served, [](int count) { return count < 2; });
  require(rows > 0, "there is no task");
}

TaskRows::TaskRows(const ServoProblem& problem)
    : poses(problem.tasks.size(), Pose<double>::identity()),
      gaps(problem.tasks.size()),
      error(problem.rows),
      jacobian(problem.rows * problem.tree.nv),
      curvature(problem.tree.nv),
      problem_(problem),
      axes_(problem.tasks.size()),
      mass_(problem.tree.axes.size()),
      moment_(problem.tree.axes.size()),
      columns_(problem.tree.nv),
      moved_(problem.tree.nv) {
  const Tree& tree = problem.tree;
  state.resize(tree);
  for (int k = count_of(tree.axes) - 1; k > 0; --k) mass_[tree.axes[k].parent] += mass_[k] += tree.axes[k].inertia.mass;
}

void TaskRows::place(const double* q) noexcept {
  const Tree& tree = problem_.tree;
  place_all(tree, state, q);
  if (given.q) difference(tree, given.q, q, moved_.data());
  for (int t = 0; t < count_of(poses); ++t) {
    const ServoProblem::Task& task = problem_.tasks[t];
    if (task.kind != kMassCentre) {
      poses[t] = state.pose[task.frame.axis] * task.frame.placement;
      continue;
    }
    std::ranges::fill(moment_, Vector::zero());
    for (int k = count_of(tree.axes) - 1; k > 0; --k) {
      const Axis& axis = tree.axes[k];
      moment_[k] += (state.pose[k] * axis.inertia.centre) * axis.inertia.mass;
      moment_[axis.parent] += moment_[k];
    }
    poses[t].p = (moment_[0] + problem_.fixed_moment) * (1 / problem_.mass);
  }
}

Six<double> TaskRows::in_axes(int task, const Six<double>& twist) const noexcept {
  if (!problem_.tasks[task].in_target_axes) return twist;
  return {transpose_times(axes_[task], twist.linear), transpose_times(axes_[task], twist.angular)};
}

void TaskRows::weigh(int task, Six<double> twist, double* rows, int stride) const noexcept {
  double entries[6];
  in_axes(task, twist).store(entries);
  rows += problem_.tasks[task].first_row * stride;
  for (int i = 0; i < 6; ++i) {
    if (const double weight = problem_.tasks[task].weights[i]; weight > 0) *rows = weight * entries[i], rows += stride;
  }
}

void TaskRows::compare(const Pose<double>* targets) noexcept {
  for (int t = 0; t < count_of(poses); ++t) {
    const ServoProblem::Task& task = problem_.tasks[t];
    if (task.kind == kGiven) {
      compare_given(t);
      continue;
    }
    const Six<double> gap{targets[t].p - poses[t].p, turn_to(task, poses[t].R, targets[t].R)};
    axes_[t] = targets[t].R;
    weigh(t, gap, error.data());
    double entries[6];
    in_axes(t, gap).store(entries);
    for (int i = 0; i < 6; ++i) entries[i] *= task.weights[i] > 0;
    gaps[t] = Six<double>::load(entries);
  }
}

// Its gap is the length of its error.
void TaskRows::compare_given(int t) noexcept {
  const ServoProblem::Task& task = problem_.tasks[t];
  const int n = problem_.tree.nv, first = problem_.rows - problem_.given_rows;
  double size2 = 0;
  for (int r = task.first_row; r < task.end_row; ++r) {
    const int row = r - first;
    const double left = given.q ? given.error[row] + inner(given.jacobian + row * n, moved_.data(), n) : 0;
    error[r] = -task.given_weights[r - task.first_row] * left, size2 += left * left;
  }
  gaps[t] = {{sqrt(size2), 0, 0}, Vector::zero()};
}

// As for a frame on turning joints, the second derivative is taken to be no larger than the first.
void TaskRows::differentiate_given(int t) noexcept {
  const ServoProblem::Task& task = problem_.tasks[t];
  const int n = problem_.tree.nv, first = problem_.rows - problem_.given_rows;
  const int count = task.end_row - task.first_row;
  const double error2 = inner(error.data() + task.first_row, error.data() + task.first_row, count);
  for (const int i : task.columns) {
    double column2 = 0;
    for (int r = task.first_row; r < task.end_row; ++r) {
      jacobian[r * n + i] = given.q ? task.given_weights[r - task.first_row] * given.jacobian[(r - first) * n + i] : 0;
      column2 += jacobian[r * n + i] * jacobian[r * n + i];
    }
    curvature[i] += sqrt(error2 * column2);
  }
}

// The task's world-aligned twist for each coordinate that moves it.
void TaskRows::find_columns(int t) noexcept {
  const Tree& tree = problem_.tree;
  const ServoProblem::Task& task = problem_.tasks[t];
  std::ranges::fill(columns_, Six<double>::zero());
  if (task.kind == kMassCentre) {
    for (int index = 0; index < count_of(tree.terms); ++index) {
      const Tree::Term& term = tree.terms[index];
      const Six<double>& S = state.term_twist[index];
      const Vector momentum = add_cross(S.linear * mass_[term.axis], S.angular, moment_[term.axis]);
      columns_[term.coordinate].linear += momentum * (1 / problem_.mass);
    }
    return;
  }
  for_terms_above(tree, task.frame.axis, [&](int index) {
    const Six<double>& S = state.term_twist[index];
    columns_[tree.terms[index].coordinate] += Six<double>{S.at(poses[t].p), S.angular};
  });
}

void TaskRows::differentiate() noexcept {
  scale_twists(problem_.tree, state);
  std::ranges::fill(curvature, 0.0);
  for (int t = 0; t < count_of(poses); ++t) {
    const ServoProblem::Task& task = problem_.tasks[t];
    if (task.kind == kGiven) {
      differentiate_given(t);
      continue;
    }
    const double* const w = task.weights.data();
    const double force = size_of(times(times(gaps[t].linear, w), w));
    const double torque = size_of(times(times(gaps[t].angular, w + 3), w + 3));
    find_columns(t);
    for (const int i : task.columns) {
      weigh(t, columns_[i], &jacobian[i], problem_.tree.nv);
      curvature[i] += force * size_of(columns_[i].linear) + 0.5 * torque * size_of(columns_[i].angular);
    }
  }
}

double TaskRows::normal_matrix(double* hessian) const noexcept {
  const int n = problem_.tree.nv;
  std::fill_n(hessian, n * n, 0.0);
  for (const ServoProblem::Task& task : problem_.tasks) {
    const int count = count_of(task.columns);
    for (int a = 0; a < count; ++a) {
      const int i = task.columns[a];
      for (int b = 0; b <= a; ++b) {
        const int j = task.columns[b];
        double sum = 0;
        for (int r = task.first_row; r < task.end_row; ++r) sum += jacobian[r * n + i] * jacobian[r * n + j];
        hessian[i * n + j] += sum;
      }
    }
  }
  double floor = 1e-8 * problem_.least_weight * problem_.least_weight;
  for (int i = 0; i < n; ++i) floor = max(floor, 1e-12 * hessian[i * n + i]);
  for (int i = 0; i < n; ++i) hessian[i * n + i] += floor;
  return floor;
}

void TaskRows::pull_back(const Numbers& rows, Numbers& result, int task) const noexcept {
  const int n = problem_.tree.nv;
  const int first = task < 0 ? 0 : problem_.tasks[task].first_row;
  const int end = task < 0 ? problem_.rows : problem_.tasks[task].end_row;
  std::ranges::fill(result, 0.0);
  for (int r = first; r < end; ++r) add_scaled(result.data(), jacobian.data() + r * n, rows[r], n);
}

double TaskRows::miss(const Numbers& rows, const Numbers& x, Numbers& result) const noexcept {
  const int n = problem_.tree.nv;
  for (int r = 0; r < problem_.rows; ++r) result[r] = rows[r] - inner(jacobian.data() + r * n, x.data(), n);
  return norm(result);
}

}  // namespace jw
