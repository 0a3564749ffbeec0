#include "ik/differential/step.hpp"

#include "bindings/bindings.hpp"
#include "bindings/pose_requests.hpp"

namespace jw {
namespace {

using Kind = ServoProblem::Kind;
using TaskRow = std::tuple<Kind, int, Numbers, bool>;               // kind, frame, weights, in the target's axes
using LimitRow = std::tuple<double, double, double, double, bool>;  // lower, upper, velocity, acceleration, locked

// A step holds the GIL throughout. That lets threads share this, and spares a control loop the wait to get it back.
struct BoundSolver {
  DifferentialSolver servo;
  std::vector<Pose<double>> targets;
};

void build_servo(BoundSolver* self, const Tree& tree, const std::vector<TaskRow>& task_rows,
                 const std::vector<LimitRow>& limit_rows, double dt, double mass, const Triple& fixed_moment,
                 bool keeps_direction, const CollisionScene* scene, const Numbers& clearances) {
  std::vector<ServoProblem::Task> tasks;
  for (const auto& [kind, frame, weights, in_target_axes] : task_rows) {
    const Frame placed = kind == Kind::kFrame ? frame_at(tree, frame) : Frame{0, Pose<double>::identity()};
    tasks.push_back({kind, placed, {}, kind == Kind::kGiven ? weights : Numbers{}, in_target_axes});
    if (kind == Kind::kGiven) continue;
    require(weights.size() == 6, "a frame needs six weights");
    std::ranges::copy(weights, tasks.back().weights.begin());
  }
  std::vector<JointLimits> limits;
  for (const auto& [lower, upper, speed, acceleration, is_locked] : limit_rows) {
    limits.push_back({lower, upper, speed, acceleration * dt, is_locked});
  }
  ServoProblem problem(tree, std::move(tasks), std::move(limits), dt, mass, Vec3<double>::load(fixed_moment.data()));
  new (self) BoundSolver{{std::move(problem), keeps_direction, scene, clearances},
                         std::vector(task_rows.size(), Pose<double>::identity())};
}

void require_moderate(const Array& array, int count, const char* name) {
  if (!are_moderate(array.data(), count))
    throw InputError(std::string(name) + " holds NaN, infinity or a number beyond 1e12");
}

Array checked(nb::handle source, const char* name, int length) {
  const Array array(source, name);
  array.require_shape({length}, name);
  require_moderate(array, length, name);
  return array;
}

// (frames, ...), or for one frame just (...).
template <class... Length>
Array for_each_frame(nb::handle source, const char* name, int frames, Length... trailing) {
  const Array array(source, name);
  if (frames == 1 && array.shape().size() <= sizeof...(trailing)) {
    array.require_shape({trailing...}, name);
  } else {
    array.require_shape({frames, trailing...}, name);
  }
  require_moderate(array, (frames * ... * trailing), name);
  return array;
}

template <class T>
nb::object copied(const std::vector<T>& values, int type) {
  const Array array({}, {count_of(values)}, type);
  std::ranges::copy(values, array.data<T>());
  return array.object();
}

// An argument that is not given is None.
nb::object step(BoundSolver& self, nb::handle q_in, nb::handle v_in, nb::handle targets_in, nb::handle twists_in,
                nb::handle centre_in, nb::handle posture_in, nb::handle constraints_in, nb::handle given_in) {
  DifferentialSolver& servo = self.servo;
  const Tree& tree = servo.problem.tree;
  const int tasks = count_of(servo.problem.tasks), frames = servo.problem.frames;
  const Array q = checked(q_in, "q", tree.nq), v = checked(v_in, "v", tree.nv);
  check_quaternions(tree, q.data());
  ServoRequest request{q.data(), v.data(), self.targets.data(), !targets_in.is_none(), {}, {}, 0, {}, {}, {}, {}};
  Array targets, twists, centre, posture, matrix, lower, upper, given_error, given_jacobian;
  require(request.has_poses || !twists_in.is_none() || frames == 0,
          "the step has no targets and no twists. Give either, or both");
  require(centre_in.is_none() != servo.problem.has_mass_centre,
          "center_of_mass and center_of_mass_weight go together. Give the first to each step and the second to "
          "DifferentialIK, or neither");
  if (request.has_poses && frames > 0) targets = for_each_frame(targets_in, "targets", frames, 4, 4);
  if (!twists_in.is_none()) twists = for_each_frame(twists_in, "twists", frames, 6), request.twists = twists.data();
  if (servo.problem.has_mass_centre) centre = checked(centre_in, "center_of_mass", 3);
  if (!posture_in.is_none()) {
    posture = checked(posture_in, "posture", tree.nq), request.posture = posture.data();
    check_quaternions(tree, request.posture);
  }
  if (!constraints_in.is_none()) {
    matrix = Array(constraints_in[0], "A"), lower = Array(constraints_in[1], "lower"),
    upper = Array(constraints_in[2], "upper");
    require(matrix.shape().size() == 2, "A must be a matrix");
    const int rows = request.constraints = static_cast<int>(matrix.shape()[0]);
    matrix.require_shape({rows, tree.nv}, "A"), lower.require_shape({rows}, "lower"),
        upper.require_shape({rows}, "upper");
    require_moderate(matrix, rows * tree.nv, "A");
    request.matrix = matrix.data(), request.lower = lower.data(), request.upper = upper.data();
    servo.reserve(rows);
  }
  if (const int rows = servo.problem.given_rows) {
    given_error = checked(given_in[0], "a task's error", rows), given_jacobian = Array(given_in[1], "jacobian");
    given_jacobian.require_shape({rows, tree.nv}, "jacobian");
    require_moderate(given_jacobian, rows * tree.nv, "a task's Jacobian");
    request.given = {q.data(), given_error.data(), given_jacobian.data()};
  }
  const Array next_q({}, {tree.nq}), errors({}, {2, tasks});

  // No Python runs from here until the results are copied, so no other thread can get in.
  for (int t = 0; t < frames && request.has_poses; ++t) {
    const char* const fault = read_pose(targets.data() + 16 * t, self.targets[t]);
    if (fault) throw InputError("targets[" + std::to_string(t) + "] " + fault);
  }
  if (servo.problem.has_mass_centre) self.targets[frames].p = Vec3<double>::load(centre.data());
  const StepStatus status = servo.step(request, next_q.data());
  for (int t = 0; t < tasks; ++t) {
    const Six<double>& gap = servo.gaps()[t];
    errors.data()[t] = sqrt(dot(gap.linear, gap.linear)),
    errors.data()[tasks + t] = sqrt(dot(gap.angular, gap.angular));
  }
  const nb::object velocity = copied(servo.velocity, NPY_DOUBLE), met = copied(servo.met, NPY_INT);
  const double scale = servo.scale;
  return nb::make_tuple(next_q.object(), velocity, static_cast<int>(status), scale, errors.object(), met);
}

nb::object jacobian(BoundSolver& self, nb::handle source) {
  const Array q = checked(source, "q", self.servo.problem.tree.nq);
  return copied(self.servo.jacobian_at(q.data()), NPY_DOUBLE);
}

// Minimises x^T H x / 2 - b^T x with lower <= (x, A x) <= upper. None if that cannot hold.
nb::object solve_quadratic_program(nb::handle H_in, nb::handle b_in, nb::handle A_in, const Numbers& lower,
                                   const Numbers& upper) {
  const Array H(H_in, "H"), b(b_in, "b"), A(A_in, "A");
  require(A.shape().size() == 2, "A must be a matrix");
  const int rows = static_cast<int>(A.shape()[0]), n = static_cast<int>(A.shape()[1]);
  H.require_shape({n, n}, "H"), b.require_shape({n}, "b");
  require(count_of(lower) == n + rows && upper.size() == lower.size(), "each unknown and row needs its limits");
  Constraints constraints(n);
  constraints.reserve(rows);
  constraints.rows = rows, constraints.lower = lower, constraints.upper = upper;
  std::copy_n(A.data(), rows * n, constraints.matrix.begin());
  QuadraticProgram program(n);
  Numbers x(b.data(), b.data() + n);
  std::copy_n(H.data(), n * n, program.hessian());
  program.factor(), program.solve(x.data());
  return program.project(constraints, x.data()) ? copied(x, NPY_DOUBLE) : nb::none();
}

}  // namespace

void bind_differential(nb::module_& module) {
  nb::enum_<Kind>(module, "TaskKind")
      .value("FRAME", Kind::kFrame)
      .value("MASS_CENTRE", Kind::kMassCentre)
      .value("GIVEN", Kind::kGiven);
  nb::class_<BoundSolver>(module, "DifferentialSolver")
      .def("__init__", build_servo, kOther, kOther, kOther, kOther, kOther, kOther, kOther, nb::arg().none(), kOther,
           nb::keep_alive<1, 2>(), nb::keep_alive<1, 9>())
      .def("step", step, kArray, kArray, kArray, kArray, kArray, kArray, kArray, kArray)
      .def("jacobian", jacobian, kArray);
  module.def("solve_quadratic_program", solve_quadratic_program);
}

}  // namespace jw
