#include "bindings/bindings.hpp"
#include "ik/marker_trial.hpp"

namespace jw {
namespace {

// Each row lists the fields of the struct of the same name in MarkerProblem.
using MarkerRows = std::vector<std::tuple<int, int, double>>;  // A marker of the tree stands for the point.
using TaskRows = std::vector<std::tuple<int, double>>;
using ClosureRows = std::vector<std::tuple<PointRow, PointRow>>;
using CoordinateRows = std::vector<std::tuple<double, double, int, bool, bool>>;
using GimbalRows = std::vector<std::tuple<int, int, int, double>>;

void build(MarkerProblem* self, const Tree& tree, const MarkerRows& markers, const TaskRows& tasks,
           const ClosureRows& closures, const CoordinateRows& coordinates, const GimbalRows& gimbals,
           const std::vector<double>& start) {
  MarkerProblem problem{tree, {}, {}, {}, {}, {}, start, {}, 0, {}};
  for (const auto& [marker, column, weight] : markers) {
    require_index(marker, tree.markers.size(), "marker");
    problem.markers.push_back({tree.markers[marker], column, weight});
  }
  for (const auto& [node, weight] : tasks) problem.tasks.push_back({node, weight});
  for (const auto& [a, b] : closures) problem.closures.push_back({to_point(a), to_point(b), {}});
  for (const auto& [lower, upper, owner, is_angle, periodic] : coordinates) {
    problem.coordinates.push_back({lower, upper, owner, is_angle, periodic});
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
};

nb::tuple fit(const MarkerProblem& problem, nb::handle positions, nb::handle targets) {
  const Measurements data(problem, positions, targets);
  const npy_intp n = data.frames;
  const Array q({}, {n, problem.tree.nq}), distance({}, {n, count_of(problem.markers)}), cost({}, {n});
  const Array iterations({}, {n}, NPY_INT32), status({}, {n}, NPY_UINT8);
  const MarkerFit result{q.data(), distance.data(), cost.data(), iterations.data<std::int32_t>(),
                         status.data<FitStatus>()};
  const Workers workers = workers_for(n);
  {
    const nb::gil_scoped_release release;
    fit_trial(problem, data.trial, result, workers);
  }
  return nb::make_tuple(q.object(), distance.object(), cost.object(), iterations.object(), status.object());
}

nb::object observe_frames(const MarkerProblem& problem, nb::handle positions, nb::handle targets, nb::handle poses) {
  const Measurements data(problem, positions, targets);
  const Array q(poses, "q"), result({}, {data.frames, problem.tree.nv}, NPY_UINT8);
  q.require_shape({data.frames, problem.tree.nq}, "q");
  {
    const nb::gil_scoped_release release;
    observe(problem, data.trial, q.data(), result.data<Observation>());
  }
  return result.object();
}

}  // namespace

void bind_markers(nb::module_& module) {
  nb::class_<MarkerProblem>(module, "MarkerProblem")
      .def("__init__", build, nb::keep_alive<1, 2>())
      .def("fit", fit)
      .def("observe", observe_frames);
}

}  // namespace jw
