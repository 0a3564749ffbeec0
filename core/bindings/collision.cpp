#include <nanobind/stl/function.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>

#include "bindings/bindings.hpp"
#include "collision/sweep.hpp"
#include "robot/detour.hpp"

namespace jw {
namespace {

using SolidRows = std::vector<std::tuple<std::shared_ptr<Convex>, int, std::array<double, 16>>>;  // shape, axis, pose

// A proximity crosses as one row: pair, distance, the two points, the normal, and then the gradient.
constexpr int kProximityWidth = 11;

std::vector<Vector> points_of(nb::handle source) {
  const Array array(source, "points");
  require(array.shape().size() == 2 && array.shape()[1] == 3, "points must have shape (n, 3)");
  std::vector<Vector> points(array.shape()[0]);
  for (std::size_t i = 0; i < points.size(); ++i) points[i] = Vector::load(array.data() + 3 * i);
  return points;
}

void build_convex(Convex* self, Form form, const Triple& half, nb::handle source) {
  new (self) Convex(form, Vector::load(half.data()), points_of(source));
}

std::shared_ptr<Convex> mesh_of(nb::handle source, const std::vector<int>& surfaces, nb::handle probes,
                                double rounding) {
  const std::vector<Vector> corners = points_of(source);
  require(corners.size() == 3 * surfaces.size(), "each triangle needs three corners");
  std::vector<TriangleTree::Triangle> triangles;
  for (std::size_t i = 0; i < surfaces.size(); ++i) {
    require_index(surfaces[i], 3, "surface");
    triangles.push_back({{corners[3 * i], corners[3 * i + 1], corners[3 * i + 2]}, TriangleTree::Surface(surfaces[i])});
  }
  return std::make_shared<Convex>(std::make_shared<TriangleTree>(std::move(triangles), points_of(probes)), rounding);
}

std::array<Triple, 2> bounds(const Convex& shape) {
  const Vector half = shape.half + Vector{1, 1, 1} * shape.rounding;
  std::array<Triple, 2> corners;
  (shape.centre - half).store(corners[0].data()), (shape.centre + half).store(corners[1].data());
  return corners;
}

void build_scene(CollisionScene* self, const Tree& tree, const SolidRows& rows,
                 const std::vector<std::array<int, 2>>& pairs, const std::vector<std::pair<int, double>>& allowances) {
  std::vector<CollisionScene::Solid> solids;
  for (const auto& [shape, axis, pose] : rows) solids.push_back({shape, {axis, Pose<double>::load(pose.data())}});
  for (const auto& allowance : allowances) require_index(allowance.first, pairs.size(), "pair");
  new (self) CollisionScene(tree, std::move(solids), pairs);
  for (const auto& [pair, allowance] : allowances) self->pairs[pair].allowance = allowance;
}

// NaN would compare as "not touching", and beyond this size rounding could hide a contact.
void require_moderate(const double* values, int count, const char* name) {
  for (int i = 0; i < count; ++i) {
    if (abs(values[i]) <= 1e9) continue;
    throw InputError(std::string(name) + " holds NaN, infinity or a number beyond 1e9, at index " + std::to_string(i));
  }
}

// This thread's workspaces, placed at q.
struct Posed {
  State<double>& state;
  CollisionWork& work;

  static Posed at(const CollisionScene& scene, const double* q) {
    auto& work = of_this_thread<CollisionWork>();
    require_moderate(q, scene.tree.nq, "q");
    const Posed posed{Scratch<double>::of(scene.tree), work};
    place_all(scene.tree, posed.state, q);
    posed.work.bind(scene);
    posed.work.place(posed.state);
    return posed;
  }
};

void prepare(const Lease<Sweep>& sweep, const CollisionScene& scene, const double* q, const double* step) {
  require_moderate(q, scene.tree.nq, "the start");
  require_moderate(step, scene.tree.nv, "the step");
  sweep->bind(scene);
}

void store(const CollisionScene& scene, const State<double>& state, const Proximity& found, double* row) {
  row[0] = found.pair, row[1] = found.distance;
  found.on_first.store(row + 2), found.on_second.store(row + 5), found.normal.store(row + 8);
  scene.gradient(state, found, row + kProximityWidth);
}

nb::object collides(const CollisionScene& scene, nb::handle q, double margin) {
  const auto kernel = [&](Inputs<double, 1> in, double* out) { *out = Posed::at(scene, in[0]).work.collides(margin); };
  const Array flags(map_samples<double>({positions(scene.tree, q)}, {}, kernel, &scene.tree), "flags");
  return flags.shape().empty() ? nb::bool_(*flags.data() != 0) : flags.object().attr("astype")("bool");
}

nb::object clearance(const CollisionScene& scene, nb::handle q) {
  const auto kernel = [&](Inputs<double, 1> in, double* out) {
    *out = Posed::at(scene, in[0]).work.closest().distance;
  };
  return map_samples<double>({positions(scene.tree, q)}, {}, kernel, &scene.tree);
}

nb::object distances(const CollisionScene& scene, nb::handle q) {
  const auto kernel = [&](Inputs<double, 1> in, double* out) {
    CollisionWork& work = Posed::at(scene, in[0]).work;
    for (int i = 0; i < count_of(scene.pairs); ++i) out[i] = work.distance(i);
  };
  return map_samples<double>({positions(scene.tree, q)}, {count_of(scene.pairs)}, kernel, &scene.tree);
}

nb::object closest(const CollisionScene& scene, nb::handle q) {
  const auto kernel = [&](Inputs<double, 1> in, double* out) {
    const auto [state, work] = Posed::at(scene, in[0]);
    scale_twists(scene.tree, state);
    store(scene, state, work.closest(), out);
  };
  return map_samples<double>({positions(scene.tree, q)}, {kProximityWidth + scene.tree.nv}, kernel, &scene.tree);
}

nb::object closer_than(const CollisionScene& scene, nb::handle source, double cutoff) {
  const Array q(source, "q");
  q.require_shape({scene.tree.nq}, "q");
  check_quaternions(scene.tree, q.data());
  const auto [state, work] = Posed::at(scene, q.data());
  scale_twists(scene.tree, state);
  const auto found = work.closer_than(cutoff);
  const int width = kProximityWidth + scene.tree.nv;
  const Array rows({}, {count_of(found), width});
  for (std::size_t i = 0; i < found.size(); ++i) store(scene, state, found[i], rows.data() + i * width);
  return rows.object();
}

nb::object travel(const CollisionScene& scene, nb::handle q, nb::handle step) {
  const auto kernel = [&](Inputs<double, 2> in, double* out) {
    const Lease<Sweep> sweep;
    prepare(sweep, scene, in[0], in[1]);
    std::ranges::copy(sweep->travel(in[0], in[1]), out);
  };
  const Tree& tree = scene.tree;
  return map_samples<double>({positions(tree, q), velocities(tree, step, "step")}, {count_of(scene.solids)}, kernel,
                             &tree);
}

nb::object sweep(const CollisionScene& scene, nb::handle q, nb::handle step, double margin) {
  const auto kernel = [&](Inputs<double, 2> in, double* out) {
    const Lease<Sweep> sweep;
    prepare(sweep, scene, in[0], in[1]);
    const SweepResult result = sweep->check(in[0], in[1], margin, {}, checkpoint);
    out[0] = result.pair, out[1] = result.fraction;
  };
  const Tree& tree = scene.tree;
  return map_samples<double>({positions(tree, q), velocities(tree, step, "step")}, {2}, kernel, &tree);
}

using Joints = DetourProblem::Pose;

nb::object detour(const CollisionScene& scene, std::vector<Joints> starts, std::vector<Joints> goals, Joints low,
                  Joints high, double margin, int attempts, std::uint64_t seed,
                  std::function<bool(const Joints&)> allows) {
  require(scene.tree.nq == scene.tree.nv && scene.tree.nq > 0 && !starts.empty() && !goals.empty(),
          "there is nothing to search");
  for (const auto& group : {starts, goals, {low, high}}) {
    for (const Joints& q : group) {
      require(count_of(q) == scene.tree.nq, "a pose has the wrong size");
      require_moderate(q.data(), scene.tree.nq, "q");
    }
  }
  const auto found = search_detour(scene, {starts, goals, low, high, margin, attempts, seed, allows});
  if (!found) return nb::none();
  return nb::make_tuple(found->start, found->goal, found->waypoints);
}

}  // namespace

void bind_collision(nb::module_& module) {
  nb::enum_<Form>(module, "Form")
      .value("CAPSULE", Form::kCapsule)
      .value("BOX", Form::kBox)
      .value("CYLINDER", Form::kCylinder)
      .value("ELLIPSOID", Form::kEllipsoid)
      .value("HULL", Form::kHull)
      .value("HALF_SPACE", Form::kHalfSpace);
  nb::class_<Convex>(module, "Convex").def("__init__", build_convex).def_static("mesh", mesh_of).def("bounds", bounds);
  nb::class_<CollisionScene>(module, "CollisionScene")
      .def("__init__", build_scene, nb::keep_alive<1, 2>())
      .def("collides", collides, kArray, kOther)
      .def("clearance", clearance, kArray)
      .def("distances", distances, kArray)
      .def("closest", closest, kArray)
      .def("closer_than", closer_than, kArray, kOther)
      .def("detour", detour, kOther, kOther, kOther, kOther, kOther, kOther, kOther, kArray)
      .def("travel", travel, kArray, kArray)
      .def("sweep", sweep, kArray, kArray, kOther);
}

}  // namespace jw
