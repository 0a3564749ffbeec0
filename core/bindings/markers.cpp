#include "bindings/bindings.hpp"
#include "ik/markers/inspection.hpp"
#include "ik/markers/stream.hpp"

namespace jw {
namespace {

// Each row lists the fields of the struct of the same name in MarkerProblem.
using MarkerRows = std::vector<std::tuple<PointRow, int, double, bool>>;
using ClusterRows = std::vector<std::tuple<std::vector<int>, std::vector<double>>>;
using CoordinateTaskRows = std::vector<std::tuple<int, double, double>>;
using ClosureRows = std::vector<std::tuple<PointRow, PointRow>>;
using CoordinateRows = std::vector<std::tuple<double, double, int, bool, bool, bool>>;
using GimbalRows = std::vector<std::tuple<int, int, int, double>>;

void build(MarkerProblem* self, const Tree& tree, const MarkerRows& markers, const ClusterRows& clusters,
           bool normalizes, Loss loss, double loss_scale, const CoordinateTaskRows& tasks, const ClosureRows& closures,
           const CoordinateRows& coordinates, const GimbalRows& gimbals, const std::vector<double>& start) {
  MarkerProblem problem(tree);
  problem.normalizes = normalizes, problem.loss = loss, problem.loss_scale = loss_scale, problem.start = start;
  for (const auto& [point, column, weight, is_direction] : markers)
    problem.markers.push_back({to_point(point), column, weight, is_direction});
  for (const auto& [members, covariance] : clusters) problem.clusters.push_back({members, covariance, {}, {}});
  for (const auto& [node, weight, slack] : tasks) problem.tasks.push_back({node, weight, slack});
  for (const auto& [a, b] : closures) problem.closures.push_back({to_point(a), to_point(b), {}});
  for (const auto& [lower, upper, owner, is_angle, periodic, is_heading] : coordinates) {
    problem.coordinates.push_back({lower, upper, owner, is_angle, periodic, is_heading});
  }
  for (const auto& [first, middle, last, lock] : gimbals) problem.gimbals.push_back({first, middle, last, lock});
  problem.prepare();
  new (self) MarkerProblem(std::move(problem));
}

// Keeps the arrays that `trial` points into.
struct Measurements {
  Array positions, targets;
  MarkerTrial trial;
  npy_intp frames;

  Measurements(const MarkerProblem& problem, nb::handle positions_, nb::handle targets_)
      : positions(positions_, "positions"), targets(targets_, "targets") {
    const Shape shape = positions.shape();
    require(shape.size() == 3 && shape[2] == 3, "positions must have shape (frames, markers, 3)");
    for (const auto& marker : problem.markers) require_index(marker.column, shape[1], "marker column");
    frames = shape[0];
    const bool shared = targets.shape().size() == 2 && targets.shape()[0] == 1;
    targets.require_shape({shared ? 1 : frames, count_of(problem.tasks)}, "targets");
    trial = {static_cast<std::size_t>(frames), static_cast<std::size_t>(shape[1]), positions.data(), targets.data(),
             shared ? 0 : problem.tasks.size()};
  }

  Array poses(const MarkerProblem& problem, nb::handle source) const {
    const Array q(source, "q");
    q.require_shape({frames, problem.tree.nq}, "q");
    return q;
  }
};

nb::tuple fit(const MarkerProblem& problem, nb::handle positions, nb::handle targets) {
  const Measurements data(problem, positions, targets);
  const npy_intp n = data.frames;
  const Array q({}, {n, problem.tree.nq}), cost({}, {n}), iterations({}, {n}, NPY_INT32), status({}, {n}, NPY_UINT8);
  const MarkerFit result{q.data(), cost.data(), iterations.data<std::int32_t>(), status.data<FitStatus>()};
  const Workers workers = workers_for(n);
  {
    const nb::gil_scoped_release release;
    fit_trial(problem, data.trial, result, workers);
  }
  return nb::make_tuple(q.object(), cost.object(), iterations.object(), status.object());
}

nb::tuple measure_frames(const MarkerProblem& problem, nb::handle positions, nb::handle targets, nb::handle poses) {
  const Measurements data(problem, positions, targets);
  const bool robust = problem.loss != Loss::kSquared;
  const Array q = data.poses(problem, poses), distance({}, {data.frames, count_of(problem.markers)});
  const Array kept({}, {robust ? data.frames : 0, count_of(problem.markers)});
  const Workers workers = workers_for(data.frames);
  {
    const nb::gil_scoped_release release;
    measure(problem, data.trial, q.data(), distance.data(), robust ? kept.data() : nullptr, workers);
  }
  return nb::make_tuple(distance.object(), robust ? kept.object() : nb::none());
}

nb::object observe_frames(const MarkerProblem& problem, nb::handle positions, nb::handle targets, nb::handle poses) {
  const Measurements data(problem, positions, targets);
  const Array q = data.poses(problem, poses), result({}, {data.frames, problem.tree.nv}, NPY_UINT8);
  {
    const nb::gil_scoped_release release;
    observe(problem, data.trial, q.data(), result.data<Observation>());
  }
  return result.object();
}

nb::tuple expand_frames(const MarkerProblem& problem, nb::handle positions, nb::handle targets, nb::handle poses,
                        nb::handle loop_force, double stiffness, bool exact) {
  const Measurements data(problem, positions, targets);
  const npy_intp n = data.frames, nv = problem.tree.nv, loops = count_of(problem.closures);
  const Array q = data.poses(problem, poses), force(loop_force, "the loop forces");
  force.require_shape({n, loops, 3}, "the loop forces");
  const Array cost({}, {n}), gap({}, {n, loops, 3}), gradient({}, {n, nv}), hessian({}, {n, nv, nv});
  {
    const nb::gil_scoped_release release;
    expand(problem, data.trial, q.data(),
           {force.data(), stiffness, exact, cost.data(), gap.data(), gradient.data(), hessian.data()});
  }
  return nb::make_tuple(cost.object(), gap.object(), gradient.object(), hessian.object());
}

// Keeps the GIL, so that two threads cannot be in one stream at once.
nb::tuple step(MarkerStream& stream, nb::handle positions, nb::handle targets) {
  const Measurements data(stream.problem, positions, targets);
  require(data.frames == 1, "a stream takes one frame at a time");
  const npy_intp markers = count_of(stream.problem.markers);
  const Array q({}, {count_of(stream.q)}), distance({}, {markers}), kept({}, {markers});
  stream.step(data.trial, distance.data(), kept.data());
  std::ranges::copy(stream.q, q.data());
  return nb::make_tuple(q.object(), distance.object(), kept.object(), stream.iterations,
                        static_cast<int>(stream.status));
}

}  // namespace

void bind_markers(nb::module_& module) {
  nb::enum_<Loss>(module, "Loss")
      .value("SQUARED", Loss::kSquared)
      .value("HUBER", Loss::kHuber)
      .value("CAUCHY", Loss::kCauchy);
  nb::class_<MarkerProblem>(module, "MarkerProblem")
      .def("__init__", build, nb::keep_alive<1, 2>())
      .def("fit", fit)
      .def("measure", measure_frames)
      .def("observe", observe_frames)
      .def("expand", expand_frames);
  nb::class_<MarkerStream>(module, "MarkerStream")
      .def(nb::init<const MarkerProblem&>(), nb::keep_alive<1, 2>())
      .def("step", step);
}

}  // namespace jw
