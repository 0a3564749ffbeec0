#include "bindings/bindings.hpp"
#include "muscles/hill.hpp"
#include "muscles/paths.hpp"
#include "muscles/sharing.hpp"

namespace jw {
namespace {

using Matrix4 = std::array<double, 16>;
// body, axis, placement, and then the other fields of PathPoint or of PathWrap and its surface, in order.
using PathPointRow = std::tuple<int, int, Matrix4, Triple, std::array<int, 3>, int, double, double>;
using WrapRow = std::tuple<int, int, Matrix4, WrapShape, Triple, std::array<int, 2>, PlaneMethod, int, int>;
using PathRow = std::tuple<std::vector<PathPointRow>, std::vector<WrapRow>, int, std::vector<std::pair<int, int>>>;
using CurveRow = std::tuple<std::vector<double>, std::vector<std::array<double, 4>>>;
using MuscleRow = std::tuple<std::array<double, 9>, std::array<int, 4>>;  // The numbers of Muscle, and its curves.

void build_paths(PathSet* self, const Tree& tree, const Graph& graph, const std::vector<PathRow>& rows) {
  std::vector<Path> paths;
  for (const auto& [points, wraps, length, arms] : rows) {
    Path& path = paths.emplace_back();
    path.formula = {length, arms};
    for (const auto& [body, axis, placement, location, glide, condition, lower, upper] : points) {
      const Frame frame{axis, Pose<double>::load(placement.data())};
      path.points.push_back({body, frame, Vec3<double>::load(location.data()), glide, condition, lower, upper});
    }
    for (const auto& [body, axis, placement, shape, size, side, method, first, last] : wraps) {
      const WrapSurface surface{shape, Vec3<double>::load(size.data()), {side[0], side[1]}, method};
      path.wraps.push_back({body, {axis, Pose<double>::load(placement.data())}, surface, first, last});
    }
  }
  new (self) PathSet(tree, graph, std::move(paths));
}

// This thread's workspaces, with the tree placed at q.
std::pair<PathSolver&, State<double>&> placed(const PathSet& set, const double* q) {
  auto& solver = of_this_thread<PathSolver>();
  solver.prepare(set);
  State<double>& state = Scratch<double>::of(set.tree);
  place_all(set.tree, state, q);
  return {solver, state};
}

nb::object lengths(const PathSet& set, nb::handle q) {
  const auto kernel = [&](Inputs<double, 1> in, double* out) {
    const auto [solver, state] = placed(set, in[0]);
    solver.measure(set, state, out, nullptr);
  };
  return map_samples<double>({positions(set.tree, q)}, {count_of(set.paths)}, kernel, &set.tree);
}

// (..., paths * (1 + nv)): the lengths, then the moment arms.
nb::object measure_paths(const PathSet& set, nb::handle q) {
  const npy_intp count = count_of(set.paths);
  const auto kernel = [&](Inputs<double, 1> in, double* out) {
    const auto [solver, state] = placed(set, in[0]);
    solver.measure(set, state, out, out + count);
  };
  return map_samples<double>({positions(set.tree, q)}, {count * (1 + set.tree.nv)}, kernel, &set.tree);
}

// (..., frames, 6)
nb::object wrenches(const PathSet& set, nb::handle q, nb::handle tensions) {
  const int frames = count_of(set.tree.frames);
  const auto kernel = [&](Inputs<double, 2> in, double* out) {
    const auto [solver, state] = placed(set, in[0]);
    std::fill_n(out, 6 * frames, 0.0);
    solver.add_wrenches(set, state, in[1], out);
  };
  return map_samples<double>({positions(set.tree, q), {tensions, "the tensions", count_of(set.paths)}}, {frames, 6},
                             kernel, &set.tree);
}

void build_muscles(MuscleSet* self, const std::vector<CurveRow>& curves, const std::vector<MuscleRow>& rows) {
  for (const auto& [breaks, pieces] : curves) {
    require(!breaks.empty() && pieces.size() == breaks.size() + 1, "a curve's arrays do not match");
  }
  for (const auto& [numbers, own] : rows) {
    for (int curve : own) require_index(curve, curves.size(), "curve");
  }
  new (self) MuscleSet;
  for (const auto& [breaks, pieces] : curves) self->curves.push_back({breaks, pieces});
  const MuscleCurve* const first = self->curves.data();
  for (const auto& [n, c] : rows) {
    self->muscles.push_back({n[0],
                             n[1],
                             n[2],
                             n[3],
                             n[4],
                             n[5],
                             n[6],
                             n[7],
                             n[8],
                             {first + c[0], first + c[1], first + c[2], first + c[3]}});
  }
}

Argument each_muscle(const MuscleSet& set, nb::handle source, const char* name) {
  return {source, name, count_of(set.muscles), ": one number for each of model.muscle_names"};
}

// (..., 4, muscles): the fields of Tension.
nb::object tension(const MuscleSet& set, nb::handle length, nb::handle speed, nb::handle activation, bool with_passive,
                   const std::vector<bool>& elastic) {
  const int count = count_of(set.muscles);
  require(count_of(elastic) == count, "the tendons do not match the muscles");
  const auto kernel = [&](Inputs<double, 3> in, double* out) {
    for (int i = 0; i < count; ++i, ++out) {
      const auto law = elastic[i] ? &Muscle::balanced : &Muscle::rigid;
      const Tension t = (set.muscles[i].*law)(in[0][i], in[1][i], in[2][i], with_passive);
      out[0] = t.force, out[count] = t.by_activation, out[2 * count] = t.by_length, out[3 * count] = t.by_speed;
    }
  };
  return map_samples<double>({each_muscle(set, length, "the lengths"), each_muscle(set, speed, "the speeds"),
                              each_muscle(set, activation, "the activations")},
                             {4, count}, kernel);
}

int entries_of(int rows, int columns) {
  require(rows >= 0 && rows <= 10'000 && columns >= 0 && columns <= 10'000,
          "a load is shared among at most 10,000 actuators and coordinates");
  return rows * columns;
}

// (..., columns + 1): x, then the status. The matrix is flattened.
nb::object share(nb::handle matrix, nb::handle target, nb::handle lower, nb::handle upper, int rows, int columns,
                 double exponent) {
  require(exponent >= 1 && exponent < kInfinity, "the exponent is not a number from 1");
  const auto kernel = [&](Inputs<double, 4> in, double* out) {
    auto& sharing = of_this_thread<Sharing>();
    out[columns] = static_cast<int>(sharing.solve(in[0], in[1], in[2], in[3], rows, columns, exponent, out));
  };
  return map_samples<double>({{matrix, "the matrix", entries_of(rows, columns)},
                              {target, "the moments", rows},
                              {lower, "lower", columns},
                              {upper, "upper", columns}},
                             {columns + 1}, kernel);
}

// (..., 2, columns): the least and the greatest of each x that gives the same moments as `start`.
nb::object ranges(nb::handle matrix, nb::handle start, nb::handle lower, nb::handle upper, int rows, int columns) {
  const auto kernel = [&](Inputs<double, 4> in, double* out) {
    auto& simplex = of_this_thread<LinearProgram>();
    std::fill_n(out, 2 * columns, kNaN);
    for (int j = 0; j < columns; ++j) {
      if (!(in[2][j] <= in[1][j] && in[1][j] <= in[3][j])) return;
    }
    simplex.reset(in[0], rows, columns);
    simplex.find_ranges(in[1], in[2], in[3], out, out + columns);
  };
  return map_samples<double>({{matrix, "the matrix", entries_of(rows, columns)},
                              {start, "the start", columns},
                              {lower, "lower", columns},
                              {upper, "upper", columns}},
                             {2, columns}, kernel);
}

}  // namespace

void bind_muscles(nb::module_& module) {
  nb::enum_<WrapShape>(module, "WrapShape")
      .value("CYLINDER", WrapShape::kCylinder)
      .value("SPHERE", WrapShape::kSphere)
      .value("ELLIPSOID", WrapShape::kEllipsoid)
      .value("TORUS", WrapShape::kTorus);
  nb::enum_<PlaneMethod>(module, "PlaneMethod")
      .value("HYBRID", PlaneMethod::kHybrid)
      .value("MIDPOINT", PlaneMethod::kMidpoint)
      .value("AXIAL", PlaneMethod::kAxial);
  nb::class_<PathSet>(module, "PathSet")
      .def("__init__", build_paths, nb::keep_alive<1, 2>())
      .def("lengths", lengths, kArray)
      .def("measure", measure_paths, kArray)
      .def("wrenches", wrenches, kArray, kArray);
  nb::class_<MuscleSet>(module, "MuscleSet")
      .def("__init__", build_muscles)
      .def("tension", tension, kArray, kArray, kArray, kOther, kOther);
  module.def("share_load", share, kArray, kArray, kArray, kArray, kOther, kOther, kOther)
      .def("feasible_ranges", ranges, kArray, kArray, kArray, kArray, kOther, kOther);
}

}  // namespace jw
