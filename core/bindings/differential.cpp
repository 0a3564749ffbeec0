#include "ik/differential/step.hpp"

#include "bindings/bindings.hpp"
#include "bindings/pose_requests.hpp"

namespace jw {
namespace {

using Kind = ServoProblem::Kind;
using TaskRow = std::tuple<Kind, int, Numbers, bool>;  // kind, frame, weights, in the target's axes
// lower, upper, velocity, acceleration, jerk, locked
using LimitRow = std::tuple<double, double, double, double, double, bool>;

// One thread's workspace.
struct Servo {
  Servo(const ServoProblem& problem, bool keeps_direction, const CollisionScene* scene, const Numbers& clearances)
      : solver(problem, keeps_direction, scene, clearances), targets(problem.tasks.size(), Pose<double>::identity()) {}

  DifferentialSolver solver;
  std::vector<Pose<double>> targets;
};

// A single step holds the GIL throughout. That lets threads share this, and spares a control loop the wait to get it
// back. A batch makes its own workspaces.
struct BoundSolver {
  Servo servo;
  bool keeps_direction;
  const CollisionScene* scene;
  Numbers clearances;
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
  for (const auto& [lower, upper, speed, acceleration, jerk, is_locked] : limit_rows) {
    limits.push_back({lower, upper, speed, acceleration * dt, jerk * dt * dt, is_locked});
  }
  const ServoProblem problem(tree, std::move(tasks), std::move(limits), dt, mass,
                             Vec3<double>::load(fixed_moment.data()));
  new (self) BoundSolver{{problem, keeps_direction, scene, clearances}, keeps_direction, scene, clearances};
}

template <class T>
nb::object copied(const std::vector<T>& values, int type) {
  const Array array({}, {count_of(values)}, type);
  std::ranges::copy(values, array.data<T>());
  return array.object();
}

// An argument of one shape for each step. It may have a batch axis in front, and may be None.
struct PerStep {
  PerStep() = default;
  // With `is_by_frame`, the first axis may be left out where its length is 1.
  PerStep(nb::handle source, const char* name_, std::initializer_list<npy_intp> shape, bool is_by_frame = false)
      : name(name_) {
    if (source.is_none()) return;
    array = Array(source, name);
    const Shape found = array.shape(), one(shape.begin(), shape.size());
    for (const npy_intp length : shape) size *= static_cast<int>(length);
    fits = std::ranges::equal(found, one) || (is_by_frame && one[0] == 1 && std::ranges::equal(found, one.subspan(1)));
    if (!fits && !found.empty() && std::ranges::equal(found.subspan(1), one)) rows = found[0], stride = size;
    data = array.data();
  }

  const double* at(std::size_t row) const noexcept { return data ? data + row * stride : nullptr; }
  bool is_usable(std::size_t row) const { return !data || are_moderate(at(row), size); }
  [[noreturn]] void refuse() const {
    throw InputError(std::string(name) + " holds NaN, infinity or a number beyond 1e12");
  }

  Array array;
  const char* name = "";
  const double* data = nullptr;
  int size = 1;
  std::size_t stride = 0, rows = 0;
  bool fits = true;  // As one step's.
};

struct Steps {
  Steps(const ServoProblem& problem, const nb::tuple& given)
      : q(given[0], "q", {problem.tree.nq}),
        v(given[1], "v", {problem.tree.nv}),
        a(given[2], "a", {problem.tree.nv}),
        targets(problem.frames ? given[3] : nb::none(), "targets", {problem.frames, 4, 4}, true),
        twists(given[4], "twists", {problem.frames, 6}, true),
        centre(given[5], "center_of_mass", {3}),
        posture(given[6], "posture", {problem.tree.nq}),
        time_left(given[7], "age", {}),
        has_poses(!given[3].is_none()) {
    require(q.data && v.data, "the step needs q and v");
    require(has_poses || twists.data || problem.frames == 0,
            "the step has no targets and no twists. Give either, or both");
    require(!centre.data != problem.has_mass_centre,
            "center_of_mass and center_of_mass_weight go together. Give the first to each step and the second to "
            "DifferentialIK, or neither");
    if (const nb::object rows = given[8]; !rows.is_none()) {
      constraints = nb::cast<int>(rows[0]);
      matrix = {rows[1], "A", {constraints, problem.tree.nv}};
      lower = {rows[2], "lower", {constraints}}, upper = {rows[3], "upper", {constraints}};
      require(matrix.data && lower.data && upper.data, "a constraint needs its row and its limits");
    }
    if (problem.given_rows) {
      error = {given[9][0], "a task's error", {problem.given_rows}};
      jacobian = {given[9][1], "a task's Jacobian", {problem.given_rows, problem.tree.nv}};
      require(error.data && jacobian.data, "a task needs its error and its Jacobian");
    }
  }

  auto all() const {
    return std::array{&q,         &v,      &a,     &targets, &twists, &centre,  &posture,
                      &time_left, &matrix, &lower, &upper,   &error,  &jacobian};
  }

  // In a batch, a command that is not finite makes its row brake. Any other fault is refused.
  StepStatus take(Servo& servo, std::size_t row, bool is_batch, double* next_q, double* next_a, double* errors) const {
    DifferentialSolver& solver = servo.solver;
    const ServoProblem& problem = solver.problem;
    for (const PerStep* part : {&q, &v, &a, &posture, &time_left, &matrix, &error, &jacobian}) {
      if (!part->is_usable(row)) part->refuse();
    }
    check_quaternions(problem.tree, q.at(row));
    if (posture.data) check_quaternions(problem.tree, posture.at(row));
    bool is_valid = true;
    for (const PerStep* part : {&targets, &twists, &centre}) {
      if (!(is_valid &= part->is_usable(row)) && !is_batch) part->refuse();
    }
    for (int t = 0; is_valid && targets.data && t < problem.frames; ++t) {
      if (const char* const fault = read_pose(targets.at(row) + 16 * t, servo.targets[t])) {
        throw InputError("targets[" + (is_batch ? std::to_string(row) + ", " : "") + std::to_string(t) + "] " + fault);
      }
    }
    if (centre.data) servo.targets[problem.frames].p = Vec3<double>::load(centre.at(row));
    const ServoRequest request{.q = q.at(row),
                               .v = v.at(row),
                               .a = a.at(row),
                               .time_left = time_left.data ? max(*time_left.at(row), problem.dt) : problem.dt,
                               .targets = servo.targets.data(),
                               .has_poses = has_poses,
                               .twists = twists.at(row),
                               .posture = posture.at(row),
                               .constraints = constraints,
                               .matrix = matrix.at(row),
                               .lower = lower.at(row),
                               .upper = upper.at(row),
                               .given = {error.data ? q.at(row) : nullptr, error.at(row), jacobian.at(row)}};
    solver.reserve(constraints);
    const StepStatus status = is_valid ? solver.step(request, next_q) : solver.brake(request, next_q);
    for (int i = 0; i < problem.tree.nv; ++i) next_a[i] = (solver.velocity[i] - request.v[i]) / problem.dt;
    const int tasks = count_of(problem.tasks);
    for (int t = 0; t < tasks; ++t) {
      const Six<double>& gap = solver.gaps()[t];
      errors[t] = sqrt(dot(gap.linear, gap.linear)), errors[tasks + t] = sqrt(dot(gap.angular, gap.angular));
    }
    return status;
  }

  PerStep q, v, a, targets, twists, centre, posture, time_left, matrix, lower, upper, error, jacobian;
  bool has_poses;
  int constraints = 0;
};

// None if a shape is not that of one step.
nb::object step_once(BoundSolver& self, const nb::tuple& given) {
  const DifferentialSolver& solver = self.servo.solver;
  const Steps steps(solver.problem, given);
  if (!std::ranges::all_of(steps.all(), &PerStep::fits)) return nb::none();
  const Array next_q({}, {solver.problem.tree.nq}), a({}, {solver.problem.tree.nv}),
      errors({}, {2, count_of(solver.problem.tasks)});
  // No Python runs from here until the results are copied, so no other thread can get in.
  const StepStatus status = steps.take(self.servo, 0, false, next_q.data(), a.data(), errors.data());
  const nb::object velocity = copied(solver.velocity, NPY_DOUBLE), met = copied(solver.met, NPY_INT);
  const double scale = solver.scale;
  return nb::make_tuple(next_q.object(), velocity, a.object(), static_cast<int>(status), scale, errors.object(), met);
}

// The limits that are met come as pairs of a row and a code.
nb::object step_all(const BoundSolver& self, const nb::tuple& given, std::size_t count) {
  const ServoProblem& problem = self.servo.solver.problem;
  const Steps steps(problem, given);
  for (const PerStep* part : steps.all())
    require(part->fits || (part->stride && part->rows == count), "the batch axes do not match");
  const npy_intp rows = static_cast<npy_intp>(count), nq = problem.tree.nq, nv = problem.tree.nv,
                 tasks = count_of(problem.tasks);
  const Array q({}, {rows, nq}), v({}, {rows, nv}), a({}, {rows, nv}), status({}, {rows}, NPY_INT), scale({}, {rows}),
      errors({}, {rows, 2, tasks});
  constexpr std::size_t kPiece = 256;
  std::vector<std::vector<int>> met((count + kPiece - 1) / kPiece);
  const Workers workers = workers_for(met.size());
  {
    const nb::gil_scoped_release release;
    workers.run(met.size(), [&](std::size_t piece) {
      Servo servo(problem, self.keeps_direction, self.scene, self.clearances);
      for (std::size_t row = piece * kPiece; row < std::min(count, (piece + 1) * kPiece); ++row) {
        status.data<int>()[row] = static_cast<int>(
            steps.take(servo, row, true, q.data() + row * nq, a.data() + row * nv, errors.data() + row * 2 * tasks));
        std::ranges::copy(servo.solver.velocity, v.data() + row * nv);
        scale.data()[row] = servo.solver.scale;
        for (const int code : servo.solver.met) met[piece].insert(met[piece].end(), {static_cast<int>(row), code});
      }
    });
  }
  std::vector<int> all;
  for (const std::vector<int>& part : met) all.insert(all.end(), part.begin(), part.end());
  return nb::make_tuple(q.object(), v.object(), a.object(), status.object(), scale.object(), errors.object(),
                        copied(all, NPY_INT));
}

nb::object task_jacobian(BoundSolver& self, nb::handle source) {
  const Array q(source, "q");
  q.require_shape({self.servo.solver.problem.tree.nq}, "q");
  return copied(self.servo.solver.jacobian_at(q.data()), NPY_DOUBLE);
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
      .def("step", step_once)
      .def("step_all", step_all)
      .def("jacobian", task_jacobian, kArray);
  module.def("solve_quadratic_program", solve_quadratic_program);
}

}  // namespace jw
